"""Gradient-boosted trees, grown by LightGBM and kept as plain arrays."""

import math
import sys
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from unknot._errors import InputError
from unknot._storable import storable
from unknot._threads import over_rows, threads_for
from unknot._typing import Array, Floats, Ints
from unknot.learners._leaf_tables import FEWEST_IN_CATEGORY, MOST_LEAVES, LeafTables, Seen

_SEARCHED_COLUMNS = 50
_TREES_TOGETHER = 250
_SHAPE_ROWS = 5_000


@storable("learners.trees")
@dataclass
class Trees:
    n_columns: int
    groups: list[LeafTables]
    """A few trees use few of the columns, and their tables stay in the cache."""
    baseline: Floats
    n_splits: Ints
    """On each column."""

    @classmethod
    def fit(
        cls, X: Floats, y: Ints, weights: Floats, n_classes: int, cardinalities: Ints, seed: int
    ) -> Self:
        present, y = np.unique(y, return_inverse=True)
        # Two classes share one score.
        scored = present[1:] if len(present) == 2 else present
        baseline = np.where(np.isin(np.arange(n_classes), present), 0, -1e3)
        return cls._grown(X, y, weights, cardinalities, seed, scored, baseline)

    @classmethod
    def fit_amounts(
        cls,
        X: Floats,
        weights: Floats,
        cardinalities: Ints,
        seed: int,
        y: Floats,
        task: dict[str, Any],
    ) -> Self:
        """The one column of their `scores` is the prediction. ``task`` has LightGBM's objective."""
        # LightGBM holds labels in single precision, and has thresholds that are absolute.
        centre, scale = y.mean(), y.std() or 1.0
        task = task | {
            "num_leaves": int(np.clip(len(y) // 100, 6, MOST_LEAVES)),
            # Several such models are averaged, so each may be coarse.
            "num_iterations": int(np.clip(len(y) // 200, 50, 100)),
            "max_bin": 127 if X.shape[1] <= _SEARCHED_COLUMNS else 63,
        }
        if "alpha" in task:
            task["alpha"] /= scale
        one = np.zeros(1, int), np.array([centre])
        trees = cls._grown(X, (y - centre) / scale, weights, cardinalities, seed, *one, task)
        return replace(trees, groups=[replace(g, values=scale * g.values) for g in trees.groups])

    @classmethod
    def _grown(
        cls,
        X: Floats,
        y: Array,
        weights: Floats,
        cardinalities: Ints,
        seed: int,
        scored: Ints,
        baseline: Floats,
        task: dict[str, Any] | None = None,
    ) -> Self:
        columns = _in_own_order(X)
        X, cardinalities = X[:, columns], cardinalities[columns]
        booster = _grow(X, y, weights, cardinalities, seed, task)
        # The text format is far quicker to read than the JSON.
        texts = booster.model_to_string().partition("end of trees")[0].split("\nTree=")[1:]
        scored = np.resize(scored, len(texts))
        order, seen = np.argsort(scored, kind="stable"), Seen.of(X, cardinalities)
        groups = [
            LeafTables.of([texts[tree] for tree in trees], scored[trees], seen)
            for trees in np.array_split(order, math.ceil(len(order) / _TREES_TOGETHER))
        ]
        groups = [replace(group, columns=columns[group.columns]) for group in groups]
        return cls(X.shape[1], groups, baseline, booster.feature_importance()[np.argsort(columns)])

    def proba(self, X: Floats) -> Floats:
        return softmax(self.scores(X), axis=1)

    def scores(self, X: Floats) -> Floats:
        if X.shape[1] != self.n_columns:
            raise ValueError(f"The trees need {self.n_columns} columns, not {X.shape[1]}.")

        def scores(rows: slice) -> Floats:
            columns, n_classes = np.ascontiguousarray(X[rows].T), len(self.baseline)
            return self.baseline + sum(group.scores(columns, n_classes) for group in self.groups)

        return np.vstack(over_rows(scores, len(X), 25 * len(self.groups)))


def import_lightgbm() -> Any:
    """Its wheels, unlike those of our other dependencies, bring no OpenMP of their own."""
    try:
        import lightgbm
    except OSError as error:
        raise InputError(
            "LightGBM could not be loaded. It needs OpenMP: `apt-get install libgomp1` on Debian "
            "or Ubuntu, `dnf install libgomp` on Fedora, `brew install libomp` on macOS. "
            f"The cause: {error}"
        ) from error
    return lightgbm


def _in_own_order(X: Floats) -> Ints:
    """The columns by their shape. Of equal splits the first wins, whose place must not matter."""
    shapes = np.zeros(X.shape[1])
    for j, column in enumerate(X[:: 1 + len(X) // _SHAPE_ROWS].T):
        if len(known := column[~np.isnan(column)]) and np.ptp(known):
            shapes[j] = np.abs(known - known.mean()).mean() / known.std()
    return np.argsort(shapes.round(9), kind="stable")


def lightgbm_threads(n_cells: int) -> int:
    """On macOS, PyTorch has a second OpenMP, and LightGBM's threads crash beside it."""
    return 1 if sys.platform == "darwin" and "torch" in sys.modules else threads_for(n_cells)


def _grow(
    X: Floats,
    y: Array,
    weights: Floats,
    cardinalities: Ints,
    seed: int,
    regression: dict[str, Any] | None = None,
) -> Any:
    lightgbm = import_lightgbm()
    (n_rows, n_columns), n_classes = X.shape, int(y.max()) + 1
    task = {"objective": "binary", "learning_rate": 0.1, "num_iterations": 100}
    if n_classes > 2 and not regression:  # Each round then grows a tree per class.
        task = {"objective": "multiclass", "learning_rate": 0.15, "num_iterations": 50}
        task["num_class"] = n_classes
    settings = task | {
        "num_leaves": int(np.clip(n_rows // 150, 6, MOST_LEAVES)),
        "min_data_in_leaf": int(np.clip(n_rows // 40, 2, 20)),
        "min_data_per_group": 2 * FEWEST_IN_CATEGORY,
        "lambda_l2": 1.0,
        # As in scikit-learn: no extra penalty on a split of categories, and no cap on its size.
        "cat_l2": 0.0,
        "max_cat_threshold": 255,
        "feature_fraction": min(1, _SEARCHED_COLUMNS / n_columns),
        "max_bin": 255 if n_columns <= _SEARCHED_COLUMNS else 63,
        "num_threads": lightgbm_threads(X.size),
        "force_col_wise": True,
        "deterministic": True,
        "seed": seed,
        "verbose": -1,
    }
    categories = np.flatnonzero(cardinalities).tolist()
    rows = lightgbm.Dataset(X, y, weight=weights, categorical_feature=categories)
    return lightgbm.train(settings | (regression or {}), rows)
