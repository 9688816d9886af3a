"""A class mix with its intervals, and what the ways of estimating one share."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from unknot._errors import AssumptionWarning, UnknotWarning
from unknot._interval import Interval
from unknot._plain import plain
from unknot._typing import Array, Floats, Ints
from unknot.estimate._proportion_intervals import replayed_margin
from unknot.evidence._shift import Shift
from unknot.label_shift._from_outputs import black_box_mix, em_mix
from unknot.report import Comparison, Line, Readable

ON_OUTPUTS: dict[str, Callable[[Floats, Ints, Floats], Floats]] = {
    "em": em_mix,
    "em_plain": partial(em_mix, calibrate=False),
    "bbse": black_box_mix,
}
OUTPUT_REPLAYS = 60
FEATURE_SHIFT = (
    "The features have shifted, not only the class mix, so the proportions cannot be pinned down. "
)


@dataclass(frozen=True, eq=False)
class Proportions(Readable):
    """The target's estimated class mix, with a 95% interval for each class.

    Arrays are in the order of ``classes``. The intervals have that coverage under label shift.
    Under feature shift no interval can, and a warning says so.
    """

    classes: Array
    values: Floats
    low: Floats
    high: Floats
    method: str
    source_values: Floats = field(repr=False)
    shift: Shift | None = field(repr=False)
    """The kind of shift, which the method "auto" finds."""
    warnings: list[str] = field(default_factory=list, repr=False)

    @classmethod
    def of(
        cls,
        classes: Array,
        shares: list[Interval],
        method: str,
        source: Floats,
        shift: Shift | None,
    ) -> Self:
        values, low, high = np.array([(m.value, m.low, m.high) for m in shares]).T
        return cls(classes, values, low, high, method, source, shift)

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self) | {"shift": self.shift and self.shift.to_dict()})

    @property
    def intervals(self) -> list[Interval]:
        return [Interval(*ends) for ends in np.c_[self.values, self.low, self.high].tolist()]

    def compared(self, measured: Sequence[Interval] = (), most: int | None = None) -> Comparison:
        """Beside the source's shares and any ``measured``, for the ``most`` that moved most."""
        best = np.array([share.value for share in measured]) if measured else self.values
        moved = np.argsort(-np.abs(best - self.source_values), kind="stable")[:most]
        found: Sequence[Interval | None] = measured or [None for _ in best]
        sides = self.source_values.tolist(), self.intervals, found
        lines = list(map(Line, map(str, self.classes.tolist()), *sides))
        title = "Class" if len(moved) == len(lines) else "Classes that moved most"
        # Under feature shift no level can be promised.
        kind = "likely range" if self.shift and self.shift.kind == "feature" else "95% interval"
        return Comparison(title, [lines[c] for c in sorted(moved)], f"estimated ({kind})")

    def __str__(self) -> str:
        return f"{self.shift or 'The estimated class mix.'}\n\n{self.compared()}"

    def _table(self) -> dict[str, Any]:
        shares = {"value": self.values, "low": self.low, "high": self.high}
        return {"class": self.classes.tolist(), **shares, "source": self.source_values}


def output_margin(
    estimator: Callable[..., Floats], source: Floats, y: Ints, mix: Floats, n_target: int, seed: int
) -> Floats:
    replay = partial(_replay_outputs, estimator, source, y)
    return replayed_margin(replay, y, mix, n_target, OUTPUT_REPLAYS, seed, apart=False)


def _replay_outputs(
    estimator: Callable[..., Floats], outputs: Floats, y: Ints, source: Ints, target: Ints
) -> Floats:
    return estimator(outputs[source], y[source], outputs[target])


def warn_of_assumption() -> None:
    message = 'This method and its intervals assume otherwise; "auto" does not.'
    warnings.warn(FEATURE_SHIFT + message, AssumptionWarning, stacklevel=2)


def proportions_within(
    classes: Array, values: Floats, margin: Floats, method: str, source: Floats, shift: Shift | None
) -> Proportions:
    low, high = np.maximum(values - margin, 0), np.minimum(values + margin, 1)
    return Proportions(classes, values, low, high, method, source, shift)


def recording_warnings(estimate: Callable[[], Proportions]) -> Proportions:
    """Give each distinct warning once, and keep unknot's own in the result."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = estimate()
    distinct = {str(warning.message): warning for warning in caught}
    for warning in distinct.values():
        warnings.warn(warning.message, stacklevel=3)
    ours = [
        text for text, warning in distinct.items() if issubclass(warning.category, UnknotWarning)
    ]
    return replace(result, warnings=ours)
