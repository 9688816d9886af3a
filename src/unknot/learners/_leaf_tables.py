"""Trees as tables of the leaves that each value of a column leaves possible.

A row's leaf is the one that all its columns leave (Lucchese et al. 2015). With a bit for each leaf,
NumPy finds it in every tree at once: sooner than a compiled walk, and with nothing to compile.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from unknot._storable import storable
from unknot._typing import Array, Floats, Ints

MOST_LEAVES = 31
FEWEST_IN_CATEGORY = 10
_ALL = np.uint32(2**32 - 1)
_WORDS_TOGETHER = 1_000_000
"""Few steps, each long, leave other threads the interpreter."""
_GAPS_GO_LEFT = 2
"""A bit of LightGBM's ``decision_type``."""


class Seen(NamedTuple):
    """What training met. Any other value follows most of the rows."""

    gaps: Array
    codes: dict[int, Array]

    @classmethod
    def of(cls, X: Floats, cardinalities: Ints) -> "Seen":
        missing = np.isnan(X)
        codes = {
            j: np.bincount(X[~missing[:, j], j].astype(int), minlength=cardinalities[j])
            >= FEWEST_IN_CATEGORY
            for j in np.flatnonzero(cardinalities).tolist()
        }
        return cls(missing.sum(axis=0) > 0, codes)


@storable(
    "learners.leaf_tables",
    shapes={
        "columns": "columns",
        "sizes": "columns",
        "edges": "bins",
        "possible": "bins trees",
        "values": f"trees {MOST_LEAVES}",
        "scored": "trees",
    },
)
@dataclass
class LeafTables:
    """The bins of all the columns that are split on, end to end."""

    columns: Ints
    sizes: Ints
    edges: Floats
    """The top of each bin. A column's last is NaN, which sorts last and holds the missing cells."""
    possible: Ints
    values: Floats
    scored: Ints
    """The class that each tree adds to."""

    @classmethod
    def of(cls, trees: list[str], scored: Ints, seen: Seen) -> Self:
        """From trees in LightGBM's text format."""
        splits = _Splits.of(trees)
        columns = np.unique(splits.columns)
        edges: list[Floats] = [np.empty(0)]
        tables: list[Array] = [np.empty((0, len(trees)), np.uint32)]
        for column in columns.tolist():
            at = np.flatnonzero(splits.columns == column)
            tops, goes_left = splits.sides(at, seen.codes.get(column), seen.gaps[column])
            owners, firsts = np.unique(splits.trees[at], return_index=True)
            ruled_out = np.where(goes_left, splits.leaves[at, 1], splits.leaves[at, 0])
            tables.append(np.full((len(tops), len(trees)), _ALL))
            tables[-1][:, owners] = ~np.bitwise_or.reduceat(ruled_out, firsts, axis=1)
            edges.append(tops)
        values = np.zeros((len(trees), MOST_LEAVES))
        values[np.arange(MOST_LEAVES) < _field(trees, "num_leaves")[:, None]] = _field(
            trees, "leaf_value"
        )
        sizes = np.array([*map(len, edges[1:])], int)
        return cls(columns, sizes, np.concatenate(edges), np.vstack(tables), values, scored)

    def scores(self, columns: Floats, n_classes: int) -> Floats:
        """``columns`` has a row for each column of the table."""
        ends, n_rows = self.sizes.cumsum().tolist(), columns.shape[1]
        bins = np.empty((len(ends), n_rows), int)
        for own, j, start, end in zip(bins, self.columns.tolist(), [0, *ends], ends, strict=False):
            own[:] = start + self.edges[start:end].searchsorted(columns[j])
        firsts, classes = MOST_LEAVES * np.arange(len(self.scored)), np.eye(n_classes)[self.scored]
        scores = np.empty((n_rows, n_classes))
        height = 1 + _WORDS_TOGETHER // ((len(bins) + 1) * len(firsts))
        for start in range(0, n_rows, height):
            batch = slice(start, start + height)
            possible = np.bitwise_and.reduce(self.possible.take(bins[:, batch], axis=0))
            # The bits above a tree's own leaves stay set, so the lowest one is the leaf.
            leaves = np.bitwise_count(~possible & (possible - 1))
            scores[batch] = self.values.take(firsts + leaves) @ classes
        return scores


class _Splits(NamedTuple):
    """Those of all the trees, in order."""

    trees: Ints
    columns: Ints
    thresholds: Floats
    leaves: Ints
    """The bits of the leaves below the left child, and below the right."""
    most_go_left: Array
    gaps_go_left: Array
    subsets: list[Array]
    """For a split on a category, the bits of the codes that go left."""

    @classmethod
    def of(cls, trees: list[str]) -> "_Splits":
        counts = _field(trees, "num_leaves").astype(int) - 1
        owners = np.repeat(np.arange(len(trees)), counts)
        first = (counts.cumsum() - counts)[owners, None]
        children = np.c_[_field(trees, "left_child"), _field(trees, "right_child")].astype(int)
        is_leaf = children < 0
        # Splits are numbered first, and then leaves.
        places = np.where(
            is_leaf, len(owners) + first + owners[:, None] + ~children, first + children
        )
        sizes = np.r_[_field(trees, "internal_count"), _field(trees, "leaf_count")]
        below = np.zeros(len(sizes), np.uint32)
        below[places[is_leaf]] = 1 << ~children[is_leaf]
        for _ in range(counts.max()):
            below[: len(owners)] = below[places[:, 0]] | below[places[:, 1]]

        flags = _field(trees, "decision_type").astype(int)
        words = _field(trees, "cat_threshold").astype("<u4")
        lengths = np.diff(_field(trees, "cat_boundaries")).astype(int)
        subsets = iter(np.split(words, lengths[lengths > 0].cumsum()))
        return cls(
            owners,
            _field(trees, "split_feature").astype(int),
            _field(trees, "threshold"),
            below[places],
            sizes[places[:, 0]] >= sizes[places[:, 1]],
            flags & _GAPS_GO_LEFT > 0,
            [next(subsets) if flag % 2 else words[:0] for flag in flags.tolist()],
        )

    def sides(self, at: Ints, familiar: Array | None, has_gaps: bool) -> tuple[Floats, Array]:
        """For some splits on one column: its bins' tops, and whether each bin goes left at each."""
        if familiar is None:
            tops = np.unique(np.r_[self.thresholds[at], np.inf])
            goes_left: Array = tops[:, None] <= self.thresholds[at]
        else:
            tops = np.r_[np.arange(len(familiar) - 1), np.inf]
            chosen = [
                np.unpackbits(self.subsets[i].view(np.uint8), count=len(tops), bitorder="little")
                for i in at
            ]
            goes_left = np.transpose(chosen) | ~familiar[:, None] & self.most_go_left[at]
        gaps = self.gaps_go_left[at] if has_gaps else self.most_go_left[at]
        return np.r_[tops, np.nan], np.vstack([goes_left, gaps])


def _field(trees: list[str], name: str) -> Floats:
    return np.array(" ".join(re.findall(f"\n{name}=(.*)", "".join(trees))).split(), float)
