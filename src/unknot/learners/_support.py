"""Where the source's readings lie, taken together."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unknot._storable import storable
from unknot._typing import Floats, Ints
from unknot.learners._embedding import winsorised
from unknot.learners._watched import Watched

_RIDGE, _HELD_OUT, _MOST_ROWS = 1e-3, 4, 5_000


@storable("learners.support", shapes={"centre": "n", "scale": "n", "correlation": "n n"})
@dataclass(frozen=True, eq=False)
class Support:
    """The mean and covariance of the watched numbers. Another instrument breaks the ties between
    them, and so lands far off, where another population does not.

    Attributes
    ----------
    usual : the median squared distance of the source's own rows, per column.
    """

    columns: Ints
    centre: Floats
    scale: Floats
    correlation: Floats
    usual: float = 1.0

    @classmethod
    def learn(cls, watched: Watched, values: Floats) -> Self:
        columns = np.flatnonzero([b.are_edges and b.feature.kind == "number" for b in watched.bins])
        rows = np.random.default_rng(0).permutation(len(values))[:_MOST_ROWS]
        tested, learnt = np.split(values[rows].astype(float), [len(rows) // _HELD_OUT])
        known = np.ma.masked_invalid(winsorised(learnt[:, columns]))
        centre, scale = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
        scale[scale == 0] = np.inf
        standard = ((known - centre) / scale).filled(0)
        parts = columns, centre, scale, standard.T @ standard / len(standard)
        return cls(*parts, cls(*parts).distance(tested, columns))

    def distance(self, values: Floats, given: Ints) -> float:
        """The median squared Mahalanobis distance over the usual one, in the ``given`` columns."""
        if not len(at := np.flatnonzero(np.isin(self.columns, given))) or not len(values):
            return 1.0
        cells = values[:: 1 + len(values) // _MOST_ROWS, self.columns[at]].astype(float)
        standard = np.nan_to_num((cells - self.centre[at]) / self.scale[at])
        precision = np.linalg.inv(self.correlation[np.ix_(at, at)] + _RIDGE * np.eye(len(at)))
        squares = np.sum(standard @ precision * standard, axis=1)
        return float((np.median(squares) / len(at) + 1e-3) / self.usual)
