"""The entanglement bounds in a summary."""

from collections.abc import Callable, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np

import unknot
from unknot._labels import MISSING
from unknot._plain import plain
from unknot._typing import Floats, Ints
from unknot.estimate.few_labels._entanglement import entanglement_from_labels, risk_from_labels
from unknot.estimate.few_labels._labelled import Labelled

_MOST_UNKNOWN = 5


def diagnose_outputs(
    source: Floats,
    source_codes: Ints,
    target: Floats,
    target_codes: Ints | None,
    classes: Sequence[str],
    places: tuple[Callable[[int], str], Callable[[int], str]],
    *,
    keep_rows: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """``unknot.diagnose`` as a record, with each entangled row's place in its file.

    ``classes`` may end with labels that only the target has. The model gives those probability 0.
    """
    known = source.shape[1]
    if target_codes is not None and len(classes) > known + _MOST_UNKNOWN:
        classes, target_codes = [*classes[:known], "(others)"], np.minimum(target_codes, known)
    extra = len(classes) - known

    def widen(values: Floats) -> Floats:
        return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, extra)])

    options = {name: widen(x) if isinstance(x, np.ndarray) else x for name, x in options.items()}
    record = unknot.diagnose(
        widen(source),
        source_codes,
        widen(target),
        None if target_codes is None else np.where(target_codes == MISSING, np.nan, target_codes),
        classes=np.arange(len(classes)),
        **options,
    ).to_dict()
    for pair in record["entangled_pairs"]:
        for side, place in zip(("source", "target"), places, strict=True):
            pair[f"{side}_label"] = classes[pair[f"{side}_label"]]
            pair[f"{side}_place"] = place(pair[f"{side}_row"])
            if not keep_rows:
                del pair[f"{side}_row"]
    return record | {"classes": list(classes)}


def with_few_labels(
    record: dict[str, Any],
    source: Floats,
    source_codes: Ints,
    target: Floats,
    labelled: Labelled,
    loss: str = "euclidean",
) -> dict[str, Any]:
    """The terms that need labels, by the design that drew them, and not as a plain sample."""
    entanglement = entanglement_from_labels(source, source_codes, target, labelled, loss)
    risk, accuracy = risk_from_labels(target, labelled, loss)
    scale = record["kappa"] ** 2
    terms: dict[str, Any] = {
        "target_risk": astuple(risk),
        "target_accuracy": astuple(accuracy),
        "label_entanglement": astuple(entanglement),
        "oracle_bound": [record["wrr"] + scale * end for end in astuple(entanglement)],
    }
    return (
        record
        | {name: value for name, (value, _, _) in terms.items()}
        | {"intervals": {name: [low, high] for name, (_, low, high) in terms.items()}}
        | {"low_joint_error": record["source_risk"] + risk.value}
        | {"kl_oracle_bound": plain(float(record["kl_wrr"]) + scale * entanglement.value)}
    )
