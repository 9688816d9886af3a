"""The compiled loops in single precision, where squared distances are a matrix product.

They take the operands of `_product`: ``x`` as rows, and the other side as ``panels``. They share
one file because Numba's cache only watches a function's own.
"""

from typing import Any

import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from unknot._compile import kernel
from unknot._typing import Floats, Ints
from unknot.transport._lanes import WIDTH, below, larger, load, repeat, store

TILE_ROWS = 6
_STRIP = 256  # Columns at a time, so that their panels stay in cache while the rows go by.


@kernel
def _multiply(x: Floats, row: int, panels: Floats, out: Floats, start: int) -> None:
    """Write a tile of rows times the panels into ``out``, from its flat position ``start``."""
    depth, stride = x.shape[1], out.shape[1]
    # Unsigned indices spare Numba a check for negative ones.
    i0, i1, i2 = np.uint64(row), np.uint64(row + 1), np.uint64(row + 2)
    i3, i4, i5 = np.uint64(row + 3), np.uint64(row + 4), np.uint64(row + 5)
    for panel in range(len(panels)):
        s0 = s1 = s2 = s3 = s4 = s5 = repeat(0)
        for d in range(depth):
            y = load(panels, (panel * depth + d) * WIDTH)
            s0, s1, s2 = (
                s0 + repeat(x[i0, d]) * y,
                s1 + repeat(x[i1, d]) * y,
                s2 + repeat(x[i2, d]) * y,
            )
            s3, s4, s5 = (
                s3 + repeat(x[i3, d]) * y,
                s4 + repeat(x[i4, d]) * y,
                s5 + repeat(x[i5, d]) * y,
            )
        for k, total in enumerate((s0, s1, s2, s3, s4, s5)):
            store(out, start + k * stride + panel * WIDTH, total)


@kernel
def screen(
    x: Floats,
    panels: Floats,
    is_root: bool,
    f: Floats,
    g: Floats,
    by_row: Floats,
    row_picks: Ints,
    by_column: Floats,
    column_picks: Ints,
) -> None:
    """Find each row's smallest ``cost - g`` and each column's smallest ``cost - f``, rising.

    The cost is the product, or its root. Only entries below the values given are kept, and
    ``by_column`` may be empty. ``g`` fills the panels, with minus infinity.
    """
    products = np.empty((TILE_ROWS, _STRIP), np.float32)
    column_bars = np.full(len(g), -np.inf, np.float32)
    for j in range(len(by_column)):
        column_bars[j] = _rounded_up(by_column[j, -1])
    for first in range(0, len(g), _STRIP):
        strip = panels[first // WIDTH : (first + _STRIP) // WIDTH]
        for i in range(len(by_row)):
            k = i % TILE_ROWS
            if k == 0:
                _multiply(x, i, strip, products, 0)
            bar, own = repeat(_rounded_up(by_row[i, -1])), repeat(f[i])
            for at in range(0, len(strip) * WIDTH, WIDTH):
                limit = larger(bar + load(g, first + at), own + load(column_bars, first + at))
                limit = larger(limit, repeat(0))
                hits = below(load(products, k * _STRIP + at), limit * limit if is_root else limit)
                while hits:
                    place = at + trailing_zeros(hits)
                    hits &= hits - 1
                    j, cost = first + place, max(np.float64(products[k, place]), 0.0)
                    cost = np.sqrt(cost) if is_root else cost
                    if cost - g[j] < by_row[i, -1]:
                        _insert(by_row, row_picks, i, cost - g[j], j)
                        bar = repeat(_rounded_up(by_row[i, -1]))
                    if j < len(by_column) and cost - f[i] < by_column[j, -1]:
                        _insert(by_column, column_picks, j, cost - f[i], i)
                        column_bars[j] = _rounded_up(by_column[j, -1])


@kernel
def keep_smallest(owners: Ints, values: Floats, smallest: Floats, picks: Ints) -> None:
    """Find each owner's smallest values, rising, and their positions."""
    for position in range(len(values)):
        if values[position] < smallest[owners[position], -1]:
            _insert(smallest, picks, owners[position], values[position], position)


@numba.njit(inline="always")
def _rounded_up(value: float) -> Any:
    return np.float32(value + abs(value) * 2.0**-23)


@kernel
def _insert(values: Floats, picks: Ints, row: int, value: float, pick: int) -> None:
    i, place, one = np.uint64(row), np.uint64(values.shape[1] - 1), np.uint64(1)
    while place > 0 and values[i, place - one] > value:
        values[i, place], picks[i, place] = values[i, place - one], picks[i, place - one]
        place -= one
    values[i, place], picks[i, place] = value, pick
