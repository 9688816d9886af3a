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
from unknot.transport.kernels import ONE
from unknot.transport.kernels._lanes import WIDTH, below, exp2, larger, load, repeat, store, total

TILE_ROWS = 6
STRIP = 512  # Columns at a time, so that they stay in cache while the rows go by.
_FLOOR = -100  # Powers of 2 stop here, short of the denormal numbers, which are slow.
_TINY, _LEAST_SUM = 2.0**_FLOOR, 2.0**-20
FAINTEST = _TINY / _LEAST_SUM


@numba.njit(inline="always")
def _multiply(
    x: Floats, row: int, panels: Floats, start: int, size: int, out: Floats, place: int
) -> None:
    """Multiply a tile of rows by ``size`` columns, into a strip from flat position ``place``."""
    depth = panels.shape[1]
    # Unsigned indices spare Numba a check for negative ones.
    i0, i1, i2 = np.uint64(row), np.uint64(row + 1), np.uint64(row + 2)
    i3, i4, i5 = np.uint64(row + 3), np.uint64(row + 4), np.uint64(row + 5)
    for at in range(0, size, WIDTH):
        s0, s1, s2 = repeat(x[i0, depth]), repeat(x[i1, depth]), repeat(x[i2, depth])
        s3, s4, s5 = repeat(x[i3, depth]), repeat(x[i4, depth]), repeat(x[i5, depth])
        for d in range(depth):
            y = load(panels, (start + at) * depth + d * WIDTH)
            s0, s1 = s0 + repeat(x[i0, d]) * y, s1 + repeat(x[i1, d]) * y
            s2, s3 = s2 + repeat(x[i2, d]) * y, s3 + repeat(x[i3, d]) * y
            s4, s5 = s4 + repeat(x[i4, d]) * y, s5 + repeat(x[i5, d]) * y
        for k, sums in enumerate((s0, s1, s2, s3, s4, s5)):
            store(out, place + k * STRIP + at, sums)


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
    products = np.empty((TILE_ROWS, STRIP), np.float32)
    column_bars = np.full(len(g), -np.inf, np.float32)
    for j in range(len(by_column)):
        column_bars[j] = _rounded_up(by_column[j, -1])
    for first in range(0, len(g), STRIP):
        size = min(STRIP, len(g) - first)
        for i in range(len(by_row)):
            k = i % TILE_ROWS
            if k == 0:
                _multiply(x, i, panels, first, size, products, 0)
            bar, own = repeat(_rounded_up(by_row[i, -1])), repeat(f[i])
            for at in range(0, size, WIDTH):
                limit = larger(bar + load(g, first + at), own + load(column_bars, first + at))
                limit = larger(limit, repeat(0))
                hits = below(load(products, k * STRIP + at), limit * limit if is_root else limit)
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
def normalise(
    x: Floats, panels: Floats, masses: Floats, weights: Floats, sums: Floats, received: Floats
) -> None:
    """Write each row's sum of ``exp2(product)``, and share out its mass in those terms.

    No product may be above zero. Where they are all far below, the row's constant is raised.
    ``weights`` is room for a few tiles of rows, by strip, row and column. With no ``masses``,
    one strip is enough.
    """
    height = weights.shape[1]
    shares = np.empty(height, np.float32)
    recent = np.full(len(received), _TINY, np.float32)
    for first in range(0, len(sums), height):
        n_rows, is_faint = min(height, len(sums) - first), True
        while is_faint:
            _exponentiate(x, first, panels, weights, sums[first : first + n_rows])
            is_faint = False
            for i in range(first, first + n_rows):
                if sums[i] < _LEAST_SUM:
                    x[i, -1] -= ONE * np.log2(sums[i])
                    is_faint = True
        if len(masses):
            for i in range(n_rows):
                shares[i] = max(masses[first + i] / sums[first + i], _TINY)
            _add_rows(weights, shares[:n_rows], recent)
            # Short runs are summed in single precision, and their total in double.
            if first // height % 32 == 31 or first + height >= len(sums):
                for j in range(len(recent)):
                    received[j] += recent[j]
                    recent[j] = _TINY


@kernel
def _exponentiate(x: Floats, first: int, panels: Floats, weights: Floats, sums: Floats) -> None:
    sums[:] = 0.0
    for start in range(0, len(panels) * WIDTH, STRIP):
        size = min(STRIP, len(panels) * WIDTH - start)
        block = start // STRIP % len(weights) * weights.shape[1] * STRIP
        for tile in range(0, len(sums), TILE_ROWS):
            _multiply(x, first + tile, panels, start, size, weights, block + tile * STRIP)
            for i in range(tile, min(tile + TILE_ROWS, len(sums))):
                running = repeat(0)
                for at in range(block + i * STRIP, block + i * STRIP + size, WIDTH):
                    powers = exp2(larger(load(weights, at), repeat(_FLOOR * ONE)))
                    store(weights, at, powers)
                    running = running + powers
                sums[i] += total(running)


@kernel
def _add_rows(weights: Floats, shares: Floats, out: Floats) -> None:
    for start in range(0, len(out), STRIP):
        block = start * weights.shape[1]
        for at in range(0, min(STRIP, len(out) - start), WIDTH):
            sums = load(out, start + at)
            for i in range(len(shares)):
                sums = sums + repeat(shares[i]) * load(weights, block + i * STRIP + at)
            store(out, start + at, sums)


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
