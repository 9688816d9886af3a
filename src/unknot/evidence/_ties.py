"""A column on another scale. Its tie to the other columns can show that it did not really move."""

import numpy as np

from unknot._typing import Floats, Ints
from unknot.evidence._moved_column import ColumnFault, MovedColumn
from unknot.learners._additive import additive_effects, summed
from unknot.learners._bins import MISSING_BIN

_SAME_SHAPE, _SUSPECT, _BEYOND = 0.04, 0.3, 0.01
_LEAST_TIE, _LEFT_BROKEN, _FEWEST_ROWS = 0.3, 0.25, 50


def offset_fault(column: MovedColumn) -> ColumnFault | None:
    """The gain and offset that give it the reference's quantiles, and whether to believe them."""
    if column.matching is None:
        return None
    (scale, offset), old = column.matching, column.quantiles
    new = column.quantiles_of(column.values)
    fault = ColumnFault(column.name, None, scale=scale, offset=offset)
    distance, misfit = column.distances[column.index], np.abs(scale * new + offset - old).max()
    has_same_shape = misfit < (_SAME_SHAPE + column.noise) * column.spread
    if not (
        column.bins.are_edges
        and distance > _SUSPECT / 2
        and has_same_shape
        and column.has_moved_alone
    ):
        return fault
    if column.steady and _restores_tie(column, scale, offset):
        return fault._replace(kind="offset", is_certain=True)
    # Other rows of the same kinds would stay within the range.
    has_left = column.is_beyond(column.values).mean() > _BEYOND
    return fault._replace(kind="offset") if distance > _SUSPECT and has_left else fault


def _restores_tie(column: MovedColumn, scale: float, offset: float) -> bool:
    """Whether the steady columns foretold this one, no longer do, and do again once it is mapped.

    Had other rows been chosen, what those columns foretell would have moved along with it.
    """
    old, new = (
        side.bins[side.bins[:, column.index] != MISSING_BIN]
        for side in (column.reference.batch, column.batch)
    )
    if min(len(old), len(new)) < _FEWEST_ROWS:
        return False
    ranks, steady = old[:, column.index].astype(float), column.steady
    effects = additive_effects(old[:, steady], (ranks - ranks.mean())[:, None])

    def foretold(rows: Ints) -> Floats:
        return ranks.mean() + summed(effects, rows[:, steady])[:, 0]

    before, after = foretold(old), foretold(new)
    as_is, mapped = new[:, column.index], column.bins.apply(scale * column.values + offset)
    usual, broken, restored = (
        np.mean((guess - truth) ** 2)
        for guess, truth in ((before, ranks), (after, as_is), (after, mapped))
    )
    tie = 1 - restored / ranks.var()
    noise = 3 * column.noise
    has_broken = broken > restored * (1.2 + noise)
    is_restored = restored - usual < _LEFT_BROKEN * min(broken - usual, ranks.var() - usual)
    own_move, their_move = abs(as_is.mean() - ranks.mean()), abs(after.mean() - before.mean())
    has_moved_alone = their_move < _LEFT_BROKEN * tie * own_move + noise * before.std()
    return bool(tie > _LEAST_TIE and has_broken and is_restored and has_moved_alone)
