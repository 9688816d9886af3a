"""Gradient-boosted trees, grown by LightGBM and kept as plain arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from unknot._compile import kernel
from unknot._storable import storable
from unknot._threads import over_rows, threads_for
from unknot._typing import Floats, Ints

_SEARCHED_COLUMNS = 50
_FEWEST_IN_CATEGORY = 10
_ON_CATEGORY, _GAPS_GO_LEFT = 1, 2
"""Bits of LightGBM's ``decision_type``."""


@storable(
    "learners.trees",
    shapes={
        "features": "nodes",
        "thresholds": "nodes",
        "subsets": "nodes",
        "children": "nodes 3",
        "values": "nodes",
        "sides": "codes",
        "roots": "trees",
        "scored": "trees",
        "baseline": "classes",
    },
    indices={
        "features": "n_columns",
        "subsets": "codes",
        "children": "nodes",
        "roots": "nodes",
        "scored": "classes",
    },
)
@dataclass
class Trees:
    """The nodes of all trees, end to end. A child comes after its parent, and a leaf is its own."""

    n_columns: int
    features: Ints
    thresholds: Floats
    subsets: Ints
    """For a split on a category, where its codes start in ``sides``. Otherwise 0."""
    children: Ints
    """Left, right, and the child for a missing cell."""
    values: Floats
    sides: Ints
    roots: Ints
    scored: Ints
    """The class that each tree adds to."""
    baseline: Floats

    @classmethod
    def fit(
        cls, X: Floats, y: Ints, weights: Floats, n_classes: int, cardinalities: Ints, seed: int
    ) -> Self:
        present, y = np.unique(y, return_inverse=True)
        scored = present[1:] if len(present) == 2 else present  # Two classes share one score.
        layout = _Layout(X, cardinalities)
        grown = _trees_in(_grow(X, y, weights, cardinalities, seed).model_to_string())
        roots, *nodes = zip(*map(layout.add, grown), strict=True)
        features, thresholds, subsets, children, values = map(np.concatenate, nodes)
        return cls(
            n_columns=X.shape[1],
            features=features.astype(np.int32),
            thresholds=thresholds,
            subsets=subsets.astype(np.int32),
            children=children.astype(np.int32),
            values=values,
            sides=np.concatenate(layout.sides),
            roots=np.array(roots),
            scored=np.resize(scored, len(roots)),
            baseline=np.where(np.isin(np.arange(n_classes), present), 0, -1e3),
        )

    def proba(self, X: Floats) -> Floats:
        if X.shape[1] != self.n_columns:
            raise ValueError(f"The trees need {self.n_columns} columns, not {X.shape[1]}.")
        X, scores = np.ascontiguousarray(X), np.tile(self.baseline, (len(X), 1))
        nodes = self.features, self.thresholds, self.subsets, self.children, self.values
        arrays = *nodes, self.sides, self.roots, self.scored
        missing = np.isnan(X)  # The kernel is compiled on the promise that it need not test this.
        over_rows(
            lambda rows: _walk(X[rows], missing[rows], *arrays, scores[rows]),
            len(X),
            8 * len(self.roots),
        )
        return softmax(scores, axis=1)


def _grow(X: Floats, y: Ints, weights: Floats, cardinalities: Ints, seed: int) -> Any:
    import lightgbm

    (n_rows, n_columns), n_classes = X.shape, int(y.max()) + 1
    rounds, task = 100, {"objective": "binary", "learning_rate": 0.1}
    if n_classes > 2:  # Each round then grows a tree per class.
        rounds, task = (
            50,
            {"objective": "multiclass", "learning_rate": 0.15, "num_class": n_classes},
        )
    settings = task | {
        "num_leaves": int(np.clip(n_rows // 150, 6, 31)),
        "min_data_in_leaf": int(np.clip(n_rows // 40, 2, 20)),
        "min_data_per_group": 2 * _FEWEST_IN_CATEGORY,
        "lambda_l2": 1.0,
        # As in scikit-learn: no extra penalty on a split of categories, and no cap on its size.
        "cat_l2": 0.0,
        "max_cat_threshold": 255,
        "feature_fraction": min(1, _SEARCHED_COLUMNS / n_columns),
        "max_bin": 255 if n_columns <= _SEARCHED_COLUMNS else 63,
        "num_threads": threads_for(X.size),
        "force_col_wise": True,
        "deterministic": True,
        "seed": seed,
        "verbose": -1,
    }
    categories = np.flatnonzero(cardinalities).tolist()
    rows = lightgbm.Dataset(X, y, weight=weights, categorical_feature=categories)
    return lightgbm.train(settings, rows, rounds)


def _trees_in(text: str) -> Iterator[dict[str, Floats]]:
    """Each tree's arrays, from LightGBM's text format, which is far quicker than its JSON."""
    for block in text.partition("end of trees")[0].split("\nTree=")[1:]:
        lines = (line.partition("=") for line in block.splitlines())
        yield {name: np.array(numbers.split(), float) for name, _, numbers in lines}


class _Layout:
    """Puts LightGBM's trees end to end. A value that training never met follows most of the rows."""

    def __init__(self, X: Floats, cardinalities: Ints) -> None:
        missing = np.isnan(X)
        self._has_gaps = missing.sum(axis=0) > 0
        self._familiar = {
            int(j): np.bincount(X[~missing[:, j], j].astype(int), minlength=cardinalities[j])
            >= _FEWEST_IN_CATEGORY
            for j in np.flatnonzero(cardinalities)
        }
        self.sides = [np.zeros(1, np.uint8)]
        self._n_nodes, self._n_codes = 0, 1

    def add(self, tree: dict[str, Floats]) -> tuple[int, Ints, Floats, Ints, Ints, Floats]:
        """The root's position, then the arrays of `Trees` for its splits and its leaves."""
        root, columns = self._n_nodes, tree["split_feature"].astype(int)
        flags, n_leaves = tree["decision_type"].astype(int), len(tree["leaf_value"])
        pairs = np.column_stack([tree["left_child"], tree["right_child"]]).astype(int)
        pairs = np.where(pairs < 0, len(columns) + ~pairs, pairs)
        larger = np.r_[tree["internal_count"], tree["leaf_count"]][pairs].argmax(axis=1)
        gap = np.where(self._has_gaps[columns], flags & _GAPS_GO_LEFT == 0, larger)
        splits = np.column_stack([pairs, pairs[np.arange(len(pairs)), gap]])
        leaves = np.repeat(len(columns) + np.arange(n_leaves), 3).reshape(-1, 3)

        subsets = np.zeros(len(columns), int)
        for node in np.flatnonzero(flags & _ON_CATEGORY):
            first, last = tree["cat_boundaries"][int(tree["threshold"][node]) :][:2].astype(int)
            words = tree["cat_threshold"][first:last].astype("<u4")
            sides = np.where(self._familiar[columns[node]], 1, larger[node]).astype(np.uint8)
            sides[np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))] = 0
            self.sides.append(sides)
            subsets[node] = self._n_codes
            self._n_codes += len(sides)

        self._n_nodes += len(columns) + n_leaves
        none = np.zeros(n_leaves, int)
        return (
            root,
            np.r_[columns, none],
            np.r_[tree["threshold"], none],
            np.r_[subsets, none],
            root + np.vstack([splits, leaves]),
            np.r_[np.zeros(len(columns)), tree["leaf_value"]],
        )


@kernel
def _walk(
    X: Floats,
    missing: Any,
    features: Ints,
    thresholds: Floats,
    subsets: Ints,
    children: Ints,
    values: Floats,
    sides: Ints,
    roots: Ints,
    scored: Ints,
    scores: Floats,
) -> None:
    """Add each tree's leaf to ``scores``. A batch of rows descends together, level by level."""
    nodes, rows = np.empty(256, np.int32), np.empty(256, np.int64)
    for first in range(0, len(X), len(rows)):
        size = min(len(rows), len(X) - first)
        for tree in range(len(roots)):
            for i in range(size):
                nodes[i], rows[i] = roots[tree], first + i
            active = size
            while active:
                kept = 0
                for i in range(active):
                    node, row = nodes[i], rows[i]
                    value = X[row, features[node]]
                    side = int(value > thresholds[node])
                    if missing[row, features[node]]:
                        side = 2
                    elif subsets[node]:
                        side = int(
                            sides[min(max(subsets[node] + int(value), 0), len(sides) - 1)] > 0
                        )
                    scores[row, scored[tree]] += values[node]
                    nodes[kept], rows[kept] = children[node, side], row
                    kept += int(children[node, side] > node)
                active = kept
