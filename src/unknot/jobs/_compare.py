"""Source and target side by side: the columns that moved, and a map of both."""

from collections.abc import Collection

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from unknot._typing import Floats, Ints
from unknot.data import Feature, is_digest
from unknot.jobs._summary import Distributions
from unknot.report import DomainMap

_BINS = 24
_MAP_ROWS = 500
_MAP_PAIRS = 70


def distributions(
    names: Collection[str], features: list[Feature], X: Floats, X_target: Floats
) -> dict[str, Distributions]:
    """The means and histograms of the features with these names."""
    return {
        feature.name: _compare_shares(feature.categories, X[:, j], X_target[:, j])
        if feature.kind == "category"
        else _compare_numbers(X[:, j], X_target[:, j])
        for j, feature in enumerate(features)
        if feature.name in names
    }


def _compare_numbers(source: Floats, target: Floats) -> Distributions:
    source, target = (side[~np.isnan(side)] for side in (source, target))
    if not len(source) or not len(target):
        return Distributions()
    both = np.concatenate([source, target])
    ends = np.array([np.quantile(side, [0.01, 0.99]) for side in (source, target)])
    low, high = ends.min(), ends.max()
    span = (high - low) or 1.0
    # Whole numbers get a bin each, or some bins would catch more of them than others.
    bins = int(span) + 1 if span < _BINS and (both == both.round()).all() else _BINS
    histograms = [
        np.histogram(((side - low) / span).clip(0, 1), bins, (0, 1))[0] / len(side)
        for side in (source, target)
    ]
    return Distributions(
        source=float(source.mean()),
        target=float(target.mean()),
        histograms=np.round(histograms, 4).tolist(),
    )


def _compare_shares(categories: tuple[str, ...], source: Floats, target: Floats) -> Distributions:
    """The code after the last category's stands for any other value, or none."""
    other = len(categories)
    codes = (np.nan_to_num(side, nan=other).astype(int) for side in (source, target))
    shares = np.array([np.bincount(side, minlength=other + 1) / len(side) for side in codes])
    change = np.abs(shares[0] - shares[1])
    top = int(np.argmax(np.where([*map(is_digest, categories)], -1, change[:-1])))
    return Distributions(
        category="a rare value" if is_digest(categories[top]) else categories[top],
        source=float(shares[0, top]),
        target=float(shares[1, top]),
        histograms=shares[:, np.sort(np.argsort(-shares.sum(axis=0))[:_BINS])].round(4).tolist(),
    )


def draw_map(X: Floats, y: Ints, X_target: Floats, predicted: Ints, seed: int) -> DomainMap | None:
    """A sample of both domains on their two principal axes, and some transported pairs."""
    rng = np.random.default_rng(seed)
    rows, target_rows = (rng.permutation(len(side))[:_MAP_ROWS] for side in (X, X_target))
    points = StandardScaler().fit_transform(np.concatenate([X[rows], X_target[target_rows]]))
    # Outliers are pulled in so that they do not set the axes.
    points = points.clip(-4, 4)
    if not points.any():
        return None
    # Between samples of one size, optimal transport is an assignment.
    size = min(len(rows), len(target_rows))
    old, new = linear_sum_assignment(cdist(points[:size], points[len(rows) :][:size]))

    axes = PCA(min(2, points.shape[1]), random_state=seed).fit(points)
    flat = np.pad(axes.transform(points), [(0, 0), (0, 2 - axes.n_components_)])
    return DomainMap(
        source=flat[: len(rows)],
        target=flat[len(rows) :],
        source_classes=y[rows],
        target_classes=predicted[target_rows],
        pairs=(old[:_MAP_PAIRS], new[:_MAP_PAIRS]),
        variance_shown=float(axes.explained_variance_ratio_.sum()),
    )
