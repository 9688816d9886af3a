"""The entanglement bounds in a summary."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

import unknot
from unknot._labels import MISSING
from unknot._typing import Floats, Ints
from unknot.bounds import Diagnosis

_MOST_UNKNOWN = 5


def diagnose_outputs(
    source: Floats,
    source_codes: Ints,
    target: Floats,
    target_codes: Ints | None,
    classes: list[str],
    places: tuple[Callable[[int], str], Callable[[int], str]],
    **options: Any,
) -> tuple[Diagnosis, list[tuple[str, str]]]:
    """``unknot.diagnose`` with the classes' names, and each entangled pair's places in its files.

    ``classes`` may end with labels that only the target has. The model gives those probability 0.
    """
    known = source.shape[1]
    if target_codes is not None and len(classes) > known + _MOST_UNKNOWN:
        classes, target_codes = [*classes[:known], "(others)"], np.minimum(target_codes, known)

    def widen(values: Floats) -> Floats:
        return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, len(classes) - known)])

    options = {name: widen(x) if isinstance(x, np.ndarray) else x for name, x in options.items()}
    found = unknot.diagnose(
        widen(source),
        source_codes,
        widen(target),
        None if target_codes is None else np.where(target_codes == MISSING, np.nan, target_codes),
        classes=np.arange(len(classes)),
        **options,
    )
    pairs = [
        replace(p, source_label=classes[p.source_label], target_label=classes[p.target_label])
        for p in found.entangled_pairs
    ]
    where = [(places[0](pair.source_row), places[1](pair.target_row)) for pair in pairs]
    return replace(found, classes=np.array(classes, object), entangled_pairs=pairs), where
