"""Learn a regressor's errors on the target from a few labels.

The errors are a Gaussian process: a sum of an offset, a slope, the rival models' opinions, the
columns and a smooth bump. The labels decide how much of each there is, so ten labels find little
but an offset, and a hundred can recalibrate a spectrometer.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve
from scipy.optimize import minimize
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils.extmath import randomized_svd

from unknot._storable import storable
from unknot._typing import Floats, Ints
from unknot.data._containers import take_rows
from unknot.data._matrix import Matrix
from unknot.learners._embedding import Embedding
from unknot.learners._kernel_ridge import local_means
from unknot.remedies._adapted import predict

_SEEN_ROWS, _TUNED_ROWS, _MOST_AXES, _LANDMARK_ROWS = 3_000, 200, 100, 1_000
_FOLDS = 10
_PRIOR_SPREAD, _EFFICIENT_ERROR, _FEWEST_FOR_OUTLIERS = 2.0, 0.8, 5


@storable("remedies.correction")
@dataclass
class Corrected:
    """``models`` starts with the one that is corrected. ``landmarks`` are means of several rows."""

    models: list[Any]
    embedding: Embedding
    centre: Floats
    axes: Floats
    landmarks: Floats
    width: float
    limits: tuple[float, float]
    coefficients: Floats
    bounds: Floats
    """The least and most of each term among the target's rows. None is extrapolated."""

    @classmethod
    def fit(
        cls,
        models: list[Any],
        embedding: Embedding,
        limits: tuple[float, float],
        target: tuple[Matrix, Any],
        labelled: Ints,
        y: Floats,
        seed: int,
    ) -> tuple[Self, Floats]:
        """Also gives each labelled row's prediction, from a fit that did not see its label."""
        rng, (X, rows) = np.random.default_rng(seed), target
        seen = rng.permutation(len(X))[:_SEEN_ROWS]
        points = embedding.points(X[seen]).astype(float)
        points = points if points.shape[1] else np.zeros((len(seen), 1))
        centre, scale = points.mean(axis=0), points.std(axis=0) + 0.1
        _, sizes, axes = randomized_svd(
            (points - centre) / scale, min(_MOST_AXES, *points.shape), random_state=seed
        )
        axes = axes.T / scale[:, None]
        some = (points[:_LANDMARK_ROWS] - centre) @ axes
        landmarks = local_means(some, np.zeros(len(some), int))
        between = euclidean_distances(landmarks, squared=True)
        width = float(np.median(euclidean_distances(some[:200], squared=True))) + 1e-9
        parts = models, embedding, centre, axes, landmarks, width, limits
        outline = cls(*parts, np.empty(0), np.array([[-np.inf], [np.inf]]))

        terms = outline._terms(X[seen], take_rows(rows, seen))[1]
        strengths, bumps = np.linalg.eigh(np.exp(-between / width))
        whitening = np.diag(1 / np.sqrt(sizes**2 + 1e-4 * np.mean(sizes**2) + 1e-12))
        rivals, along = np.eye(len(models) - 1), np.eye(len(sizes))
        bases = [
            np.eye(1),
            rivals,
            np.hstack([along, whitening]),
            bumps / np.sqrt(strengths.clip(0) + 1e-3),
        ]
        widths = [1, len(rivals), len(along), len(along), len(bumps)]
        basis, kinds = block_diag(*bases), np.repeat(np.arange(len(widths)), widths)
        variances = ((terms - terms.mean(axis=0)) @ basis).var(axis=0)
        basis /= np.sqrt(np.bincount(kinds, variances, len(widths)) + 1e-300)[kinds].clip(
            1e-12 * np.abs(terms[:, 0]).mean()
        )

        start, own = outline._terms(X[labelled], take_rows(rows, labelled))
        design = np.column_stack([np.ones(len(y)), (own - terms.mean(axis=0)) @ basis])
        kinds, missed = np.r_[0, kinds + 1], y - start
        slopes, folds = (
            _gaussian_process(design, kinds, missed, rng),
            rng.permutation(len(y)) % _FOLDS,
        )
        # The variances are learnt anew in each fold. Errors that had set them would flatter.
        for out in (folds == fold for fold in range(min(_FOLDS, len(y)) * (len(y) > 1))):
            missed[out] -= design[out] @ _gaussian_process(
                design[~out], kinds, (y - start)[~out], rng
            )
        weights = basis @ slopes[1:]
        everywhere = np.vstack([terms, own])
        bounds = np.array([everywhere.min(axis=0), everywhere.max(axis=0)])
        bounds += np.ptp(bounds, axis=0) * [[-0.25], [0.25]]
        coefficients = np.r_[slopes[0] - terms.mean(axis=0) @ weights, weights]
        return replace(outline, coefficients=coefficients, bounds=bounds), (y - missed).clip(
            *limits
        )

    def predict(self, X: Matrix, rows: Any) -> Floats:
        start, terms = self._terms(X, rows)
        return (start + self.coefficients[0] + terms @ self.coefficients[1:]).clip(*self.limits)

    def _terms(self, X: Matrix, rows: Any) -> tuple[Floats, Floats]:
        start, *others = (predict(model, X, rows) for model in self.models)
        points = self.embedding.points(X)
        along = ((points if points.shape[1] else np.zeros((len(X), 1))) - self.centre) @ self.axes
        bumps = np.exp(-euclidean_distances(along, self.landmarks, squared=True) / self.width)
        terms = np.column_stack([start, *(other - start for other in others), along, bumps])
        return start, terms.clip(*self.bounds)


def _gaussian_process(design: Floats, kinds: Ints, y: Floats, rng: np.random.Generator) -> Floats:
    """The coefficients, with one variance for each kind of column."""
    # A large offset must not make the other terms seem likely to be large too.
    unit, noise = np.sqrt(y.var() + (y.mean() / len(y)) ** 2) + 1e-300, np.ones(len(y))
    y, tuned = y / unit, rng.permutation(len(y))[:_TUNED_ROWS]
    blocks = [design[tuned][:, kinds == kind] for kind in range(kinds.max() + 1)]
    for _ in range(1 + (len(y) >= _FEWEST_FOR_OUTLIERS)):
        kernels = np.array([*(block @ block.T for block in blocks), np.diag(noise[tuned])])
        variances = _likeliest_variances(kernels, y[tuned])
        scaled = design * np.sqrt(variances[kinds])
        weighted = scaled / (variances[-1] * noise[:, None])
        influence = np.linalg.solve(scaled.T @ weighted + np.eye(len(kinds)), weighted.T)
        coefficients, leverage = influence @ y, np.einsum("ij,ji->i", scaled, influence)
        missed = (y - scaled @ coefficients) / np.maximum(1 - leverage, 1e-12)
        # The second pass trusts a row less the further the others missed it.
        noise = np.maximum(np.abs(missed) / (np.abs(missed).mean() + 1e-300), _EFFICIENT_ERROR)
    return unit * coefficients * np.sqrt(variances[kinds])


def _likeliest_variances(kernels: Floats, y: Floats) -> Floats:
    """The first kernel is the offset's, and the last the noise's."""
    caution = 5 / len(y)  # Among a few labels, a pattern is most likely noise.
    others = np.full(len(kernels) - 2, -2 - 2 * caution)
    usual = np.r_[np.log(0.1 + y.mean() ** 2), others, caution - 1]

    def loss(logs: Floats) -> tuple[float, Floats]:
        factor = cho_factor(np.tensordot(np.exp(logs), kernels, 1))
        inverse, pull = cho_solve(factor, np.eye(len(y))), (logs - usual) / _PRIOR_SPREAD**2
        solved = inverse @ y
        value = y @ solved / 2 + np.log(factor[0].diagonal()).sum() + pull @ (logs - usual) / 2
        return value, np.exp(logs) * np.tensordot(
            kernels, inverse - np.outer(solved, solved)
        ) / 2 + pull

    limits = [(-12, 12)] * len(kernels)
    return np.exp(minimize(loss, usual, jac=True, method="L-BFGS-B", bounds=limits, tol=1e-4).x)
