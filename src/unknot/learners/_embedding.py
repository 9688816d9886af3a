"""Rows as points with comparable coordinates, for the learners that measure distances."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from unknot._storable import storable
from unknot._typing import Array, Floats, Ints
from unknot.data._matrix import Matrix

_INDICATORS, _TOPICS = 32, 16


@storable("learners.embedding", shapes={"rooted": "n", "centre": "n", "scale": "n"})
@dataclass
class Embedding:
    """Standardised numbers, with the mean for a missing one, then indicators of categories."""

    cardinalities: Ints
    rooted: Array
    """The numbers of one sign, such as counts and amounts. Their square roots are used."""
    centre: Floats
    scale: Floats
    common: list[Ints]
    """For each category, the codes that have an indicator. -1 is a missing cell."""
    limit: float = 8.0
    rare_scale: float = 0.25
    most_indicators: int = _INDICATORS

    @classmethod
    def fit(cls, X: Matrix, cardinalities: Ints) -> Self:
        numbers = winsorised(X.dense[:, cardinalities == 0])
        rooted = np.sum(numbers < 0, axis=0) * np.sum(numbers > 0, axis=0) == 0
        known = np.ma.masked_invalid(_roots(numbers, rooted))
        # A nearly constant column, like an image's corner, must not make outliers of a few rows.
        scale = np.maximum(known.std(axis=0), (known.max(axis=0) - known.min(axis=0)) / 8).filled(0)
        centre = known.mean(axis=0).filled(0)
        scale[scale <= 1e-12 * np.abs(centre)] = np.inf
        counts = (np.bincount(codes + 1) for codes in _codes(X, cardinalities))
        common: list[Ints] = [
            np.argsort(-n, kind="stable")[: min(_INDICATORS, sum(n > 0))] - 1 for n in counts
        ]
        return cls(cardinalities, rooted, centre, scale, common)

    def points(self, X: Matrix) -> Floats:
        numbers = _roots(X.dense[:, self.cardinalities == 0], self.rooted)
        standard = np.clip((numbers - self.centre) / self.scale, -self.limit, self.limit)
        pairs = zip(_codes(X, self.cardinalities), self.common, strict=True)
        indicators = [codes[:, None] == common for codes, common in pairs]
        return np.hstack([np.nan_to_num(standard, copy=False), *indicators], dtype=np.float32)

    @property
    def _has_many_values(self) -> Array:
        return self.cardinalities > self.most_indicators + 1

    def wide(self, X: Matrix) -> list[sparse.csr_array]:
        """What only a linear model can use: sparse input, and categories with many values."""
        blocks = []
        if X.sparse is not None:
            counts = X.sparse.copy()
            size = np.abs(counts.data)
            counts.data *= (1 + np.log(np.maximum(size, 1))) / np.maximum(size, 1)
            blocks.append(sparse.csr_array(normalize(counts)))
        for j in np.flatnonzero(self._has_many_values):
            codes = np.nan_to_num(X.dense[:, j], nan=self.cardinalities[j] - 1).astype(int)
            cells = np.full(len(X), self.rare_scale), codes, np.arange(len(X) + 1)
            blocks.append(sparse.csr_array(cells, (len(X), self.cardinalities[j])))
        return blocks


@storable("learners.topics", shapes={"axes": "words n", "centre": "n"})
@dataclass(frozen=True, eq=False)
class Topics:
    """The leading axes of the sparse part of both domains."""

    embedding: Embedding
    axes: Floats
    centre: Floats

    @classmethod
    def fit(cls, embedding: Embedding, source: Matrix, target: Matrix, seed: int) -> Self:
        # Every row helps to find the axes, or those that did would look more spread out.
        stacked = sparse.vstack([embedding.wide(source)[0], embedding.wide(target)[0]])
        # ARPACK fails where many axes tie, as they do for texts made from one template.
        axes = randomized_svd(stacked, min(_TOPICS, *stacked.shape), n_iter=4, random_state=seed)[2]
        return cls(embedding, axes.T.astype(np.float32), stacked.mean(axis=0) @ axes.T)

    def of(self, X: Matrix) -> Floats:
        return self.embedding.wide(X)[0] @ self.axes - self.centre


def on_sphere(points: Floats, lift: float) -> Floats:
    """Rows of length 1. With many columns this keeps direction alone, which shifts disturb least;
    with few, the extra coordinate ``lift`` keeps the length too."""
    lifted = np.column_stack([points, np.full(len(points), lift, points.dtype)])
    return lifted / np.sqrt(np.einsum("ij,ij->i", lifted, lifted))[:, None]


def winsorised(numbers: Floats) -> Floats:
    """Each column's most extreme cells, one in a thousand or at least one, pulled in."""
    ordered, known = np.sort(numbers, axis=0), np.sum(~np.isnan(numbers), axis=0)
    cut, columns = np.minimum(1 + known // 1000, known // 10), np.arange(numbers.shape[1])
    low, high = ordered[cut, columns], ordered[known - 1 - cut, columns]
    return np.where(low < high, np.clip(numbers, low, high), numbers)


def _roots(numbers: Floats, rooted: Array) -> Floats:
    return np.where(rooted, np.copysign(np.sqrt(np.abs(numbers)), numbers), numbers)


def _codes(X: Matrix, cardinalities: Ints) -> Ints:
    return np.nan_to_num(X.dense[:, cardinalities > 0], nan=-1).astype(int).T
