"""Read a regressor's numbers, and cut them into strata."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from unknot._errors import InputError
from unknot._labels import MISSING, as_labels, is_missing
from unknot._storable import storable
from unknot._typing import Floats, Ints
from unknot.outcomes._batch import Batch

_MOST_STRATA, _ROWS_PER_STRATUM = 5, 40
_LARGEST = 1e60


def as_amounts(values: Any, name: str, may_be_missing: bool = False) -> Floats:
    """Finite numbers, with NaN for None and the like."""
    cells = as_labels(values, name)
    missing, amounts = is_missing(cells), np.full(len(cells), np.nan)
    if cells.dtype.kind == "c":
        raise InputError(f"Complex data not supported: {name} must hold real numbers.")
    if cells.dtype.kind not in "biuf":
        for row in np.flatnonzero(~missing):
            if not (isinstance(cell := cells[row], Real) or hasattr(cell, "as_integer_ratio")):
                raise InputError(
                    f"{name} holds {str(cell)!r} in row {row}, which is not a number. Convert it, "
                    "or for classes use AutoAdapter or Monitor(task='classification')."
                )
    amounts[~missing] = cells[~missing]
    if (infinite := np.isinf(amounts)).any():
        raise InputError(f"{name} is infinite in row {infinite.argmax()}. Correct or remove it.")
    if (huge := np.abs(amounts) > _LARGEST).any():
        raise InputError(f"{name} is too large to square in row {huge.argmax()}. Change its unit.")
    if missing.any() and not may_be_missing:
        raise InputError(
            f"{name} has no value (None, NaN or masked) in row {missing.argmax()}. Leave it out."
        )
    return amounts


@storable("outcomes.amounts")
@dataclass(frozen=True, eq=False)
class Amounts:
    """A stratum is a range of the outcome. To the tests of shift, a regressor is then a classifier
    of strata, whose scores spread around its prediction by ``spread``."""

    edges: Floats
    spread: float

    @classmethod
    def learn(cls, y: Floats, name: str = "y") -> Self:
        """Strata of about one size. A very common value, such as 0, has one to itself."""
        values, counts = np.unique(y, return_counts=True)
        if len(values) < 2:
            found = "1 sample" if len(y) == 1 else f"only one value ({y[0]:g})"
            raise InputError(f"{name} has {found}, so there is nothing to predict.")
        size = len(y) / np.clip(len(y) // _ROWS_PER_STRATUM, 2, _MOST_STRATA)
        below = counts.cumsum()[:-1]
        cuts = np.unique([np.abs(below - at).argmin() for at in np.arange(size, len(y) - 1, size)])
        cuts = cuts.astype(int) if len(cuts) else np.zeros(1, int)
        spread = np.abs(y - np.median(y)).mean() / 2
        return cls((values[cuts] + values[cuts + 1]) / 2, float(spread))

    def strata(self, y: Floats) -> Ints:
        return np.where(np.isnan(y), MISSING, np.searchsorted(self.edges, y))

    def chances(self, predicted: Floats) -> Floats:
        """From a curve with heavy tails, so that no two predictions have the same."""
        gaps = (self.edges - predicted[:, None]) / self.spread
        return np.diff((1 + gaps / np.hypot(1, gaps)) / 2, prepend=0, append=1).clip(0)

    def batch(self, predicted: Floats, actual: Floats | None = None) -> Batch:
        batch = Batch.of(self.chances(predicted), self.strata(predicted))
        actual = np.full(len(predicted), np.nan) if actual is None else actual
        return replace(batch, positive=None, predicted=predicted, actual=actual)
