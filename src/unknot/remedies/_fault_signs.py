"""Ways to tell, from one row, whether it has the fault that a remedy is for."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from unknot._storable import storable
from unknot._typing import Array, Floats
from unknot.data._matrix import Matrix
from unknot.learners._embedding import Embedding
from unknot.learners._linear import Linear

_MISSED, _FOLDS, _SHRINKAGE = 0.005, 3, 0.05


@storable("remedies.has_gaps")
@dataclass
class HasGaps:
    columns: list[int]
    is_exact: ClassVar[bool] = True

    def shows(self, X: Matrix) -> Array:
        return np.asarray(np.isnan(X.dense[:, self.columns]).any(axis=1))


@storable("remedies.unlike_source")
@dataclass
class UnlikeSource:
    """A linear score of how much more a row is like the target's than like the source's."""

    embedding: Embedding
    slopes: Floats
    cut: float
    is_exact: ClassVar[bool] = False

    @classmethod
    def fit(cls, embedding: Embedding, source: Matrix, target: Matrix) -> Self:
        """The cut lies halfway, or nearer the source where nearly every target row needs that."""
        old, new = embedding.points(source), embedding.points(target)

        def discriminant(new: Floats) -> tuple[Floats, float]:
            sides = np.repeat(np.eye(2), [len(old), len(new)], axis=0)
            slopes = Linear.discriminant(np.vstack([old, new]), sides, _SHRINKAGE).coefficients
            slopes = slopes[:, 1] - slopes[:, 0]
            return slopes, float((old.mean(axis=0) + new.mean(axis=0)) @ slopes / 2)

        folds, held_out = np.arange(len(new)) % _FOLDS, np.empty(len(new))
        for fold in range(_FOLDS):
            slopes, halfway = discriminant(new[folds != fold])
            held_out[folds == fold] = new[folds == fold] @ slopes - halfway
        slopes, halfway = discriminant(new)
        return cls(embedding, slopes, halfway + min(float(np.quantile(held_out, _MISSED)), 0))

    def shows(self, X: Matrix) -> Array:
        return self.embedding.points(X) @ self.slopes >= self.cut - 1e-6
