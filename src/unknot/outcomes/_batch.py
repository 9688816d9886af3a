"""Rows of a model's log, in the form that the estimates work on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata

from unknot._storable import storable
from unknot._typing import Floats, Ints
from unknot.data._sampling import sample_rows
from unknot.outcomes._metrics import Predictions, label_mass

_SAMPLED_CELLS, _FEWEST_SAMPLED, _MOST_SAMPLED = 1_000_000, 5_000, 50_000
_OF_EACH_ROW = ("outputs", "decisions", "bins", "values", "predicted", "actual")
UNSEEN = -1
"""The bin of a feature that was not given."""


@storable(
    "outcomes.batch",
    shapes={
        "outputs": "rows classes",
        "decisions": "rows",
        "weights": "rows",
        "bins": "rows width",
        "predicted": "rows",
        "actual": "rows",
    },
    indices={"decisions": "classes"},
)
@dataclass(frozen=True, eq=False)
class Batch:
    """Weighted rows: what the model said of each, and the bin of each feature that is watched.

    Attributes
    ----------
    outputs : ndarray of shape (n_rows, n_classes)
        Probabilities; or the predicted class as a one-hot row, if ``has_scores`` is false.
    positive : int or None
        The class that two-class metrics are for.
    values : ndarray or None
        The features that ``bins`` are of, in which faults show. No reference keeps them.
    predicted, actual : ndarray or None
        A regressor's numbers, and the outcomes or NaN. Its classes are then strata of the outcome.
    """

    outputs: Floats
    decisions: Ints
    weights: Floats
    bins: Ints
    has_scores: bool
    positive: int | None
    values: Floats | None = None
    predicted: Floats | None = None
    actual: Floats | None = None

    @classmethod
    def of(
        cls, outputs: Floats, decisions: Ints, positive: int = 1, has_scores: bool = True
    ) -> Self:
        """``positive`` applies only where there are two classes."""
        bins = np.empty((len(outputs), 0), np.int8)
        own = positive if outputs.shape[1] == 2 else None
        return cls(outputs, decisions, np.ones(len(outputs)), bins, has_scores, own)

    def __len__(self) -> int:
        return len(self.decisions)

    @property
    def n_classes(self) -> int:
        return self.outputs.shape[1]

    @property
    def predictions(self) -> Predictions:
        return Predictions(self.decisions, self.outputs if self.has_scores else None, self.positive)

    @property
    def confidence(self) -> Floats:
        # NumPy is far quicker along the long axis.
        return np.asfortranarray(self.outputs).max(axis=1)

    @cached_property
    def ranks(self) -> Floats:
        """Of each column of the outputs, as shares of the rows."""
        return rankdata(self.outputs, axis=0) / len(self)

    @property
    def amounts(self) -> Floats:
        assert self.predicted is not None
        return self.predicted

    @property
    def outcomes(self) -> Floats:
        assert self.actual is not None
        return self.actual

    @property
    def errors(self) -> Floats:
        return self.amounts - self.outcomes

    def take(self, rows: Ints, factors: Floats | float = 1.0) -> Self:
        arrays = {name: vars(self)[name] for name in _OF_EACH_ROW}
        taken = {name: array[rows] for name, array in arrays.items() if array is not None}
        return replace(self, weights=self.weights[rows] * factors, **taken)

    def sample(self) -> tuple[Self, Ints]:
        """Enough of the rows for any estimate, with rare decisions kept, and their positions."""
        size = int(np.clip(_SAMPLED_CELLS // self.n_classes, _FEWEST_SAMPLED, _MOST_SAMPLED))
        if len(self) <= size:
            return self, np.arange(len(self))
        rows, factors = sample_rows(self.decisions, size, seed=0)
        return self.take(rows, factors), rows

    def joined(self, *others: Self) -> Self:
        if not others:
            return self
        parts = {
            n: [vars(batch)[n] for batch in (self, *others)] for n in (*_OF_EACH_ROW, "weights")
        }
        whole: dict[str, Any] = {
            name: None if any(array is None for array in arrays) else np.concatenate(arrays)
            for name, arrays in parts.items()
        }
        return replace(self, **whole)

    def shared_features(self, other: Self) -> Ints:
        """The columns of ``bins`` that every row of both batches has."""
        return np.flatnonzero(
            (self.bins != UNSEEN).all(axis=0) & (other.bins != UNSEEN).all(axis=0)
        )

    def mass(self, y: Ints) -> Floats:
        """The rows' weights, on their labels. A label beyond the classes gets one more column."""
        n_columns = self.n_classes + int(y.max() >= self.n_classes)
        return label_mass(np.minimum(y, self.n_classes), n_columns, self.weights)
