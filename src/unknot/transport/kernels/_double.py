"""The loops on costs in double precision. Numba's cache only watches a function's own file.

A kernel takes costs as ``(x, yt, kind)``: points as the rows of ``x`` and the columns of ``yt``,
or, for ``PRECOMPUTED``, the costs themselves as ``x``. It computes a few rows of costs at a time
and uses them while they are in cache, so the whole matrix never exists.

Inner loops count from zero over slices: that is the form which LLVM vectorises.
"""

from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

from unknot._compile import kernel, scalar_kernel
from unknot._typing import Floats, Ints
from unknot.transport.kernels import CITYBLOCK, EUCLIDEAN, GROUP, PRECOMPUTED

# Gibbs weights below exp(floor) are stored as zero: denormal numbers are slow on most CPUs.
FLOOR_32, FLOOR_64 = -60.0, -500.0

_ROWS = 8
_TILE = 512


@numba.njit(inline="always")
def _cost_tile(point: Floats, yt: Floats, kind: int, start: int, out: Floats) -> None:
    n = len(out)
    stop = start + n
    if kind == PRECOMPUTED:
        given = point[start:stop]
        for j in range(n):
            out[j] = given[j]
        return
    for j in range(n):
        out[j] = 0.0
    d = 0
    while d + 4 <= len(point) and kind != CITYBLOCK:
        p0, p1, p2, p3 = point[d], point[d + 1], point[d + 2], point[d + 3]
        y0, y1 = yt[d, start:stop], yt[d + 1, start:stop]
        y2, y3 = yt[d + 2, start:stop], yt[d + 3, start:stop]
        for j in range(n):
            e0, e1, e2, e3 = p0 - y0[j], p1 - y1[j], p2 - y2[j], p3 - y3[j]
            out[j] += e0 * e0 + e1 * e1 + e2 * e2 + e3 * e3
        d += 4
    for rest in range(d, len(point)):
        p0, y0 = point[rest], yt[rest, start:stop]
        if kind == CITYBLOCK:
            for j in range(n):
                out[j] += abs(p0 - y0[j])
        else:
            for j in range(n):
                out[j] += (p0 - y0[j]) * (p0 - y0[j])
    if kind == EUCLIDEAN:
        for j in range(n):
            out[j] = np.sqrt(out[j])


@kernel
def fill_costs(x: Floats, yt: Floats, kind: int, out: Floats) -> None:
    """Write the costs of the rows of ``x`` into the first rows of ``out``."""
    for start in range(0, out.shape[1], _TILE):
        for i in range(len(x)):
            _cost_tile(x[i], yt, kind, start, out[i, start : start + _TILE])


@kernel
def price(x: Floats, yt: Floats, kind: int, g: Floats, values: Floats, columns: Ints) -> None:
    """Find each row's smallest ``cost - g`` and their columns, in rising order.

    Only entries below the ``values`` given are kept. Columns go in groups, and a group is skipped
    when its bounding box is too far to matter, so columns in spatial order price much faster.
    """
    n_groups = -(-len(g) // GROUP)
    low, high = np.empty((len(yt), n_groups)), np.empty((len(yt), n_groups))
    highest = np.empty(n_groups)
    for group in range(n_groups):
        members = slice(group * GROUP, (group + 1) * GROUP)
        highest[group] = g[members].max()
        for d in range(len(yt)):
            low[d, group], high[d, group] = yt[d, members].min(), yt[d, members].max()

    floors, tile = np.empty(n_groups), np.empty(GROUP)
    for i in range(len(x)):
        _box_costs(x[i], low, high, kind, floors)
        nearest = 0
        for group in range(n_groups):
            floors[group] -= highest[group]
            if floors[group] < floors[nearest]:
                nearest = group
        point, kept, where = x[i], values[i], columns[i]
        for step in range(n_groups):
            group = (nearest + step) % n_groups
            if kind == PRECOMPUTED or floors[group] < kept[-1]:
                shift = g[group * GROUP : (group + 1) * GROUP]
                costs = tile[: len(shift)]
                _cost_tile(point, yt, kind, group * GROUP, costs)
                _keep_smallest(costs, shift, group * GROUP, kept, where)


@numba.njit(inline="always")
def _box_costs(point: Floats, low: Floats, high: Floats, kind: int, out: Floats) -> None:
    for box in range(len(out)):
        out[box] = 0.0
    for d in range(len(low)):
        for box in range(len(out)):
            outside = max(low[d, box] - point[d], point[d] - high[d, box], 0.0)
            out[box] += outside if kind == CITYBLOCK else outside * outside
    if kind == EUCLIDEAN:
        for box in range(len(out)):
            out[box] = np.sqrt(out[box])


@numba.njit(inline="always")
def _keep_smallest(costs: Floats, shift: Floats, start: int, values: Floats, columns: Ints) -> None:
    last = len(values) - 1
    worst = values[last]
    hits = 0
    for j in range(len(costs)):
        hits += costs[j] - shift[j] < worst
    for j in range(len(costs) if hits else 0):
        reduced = costs[j] - shift[j]
        if reduced < worst:
            place = last
            while place > 0 and values[place - 1] > reduced:
                values[place], columns[place] = values[place - 1], columns[place - 1]
                place -= 1
            values[place], columns[place] = reduced, start + j
            worst = values[last]


@numba.njit(inline="always")
def _exp32(exponent: float) -> Any:
    """exp as 2ⁿ times a Taylor polynomial. Unlike a call to libm, this vectorises."""
    f = np.float32
    x = max(f(exponent), f(FLOOR_32))
    n = np.floor(x * f(1.442695041) + f(0.5))
    r = x - n * f(0.6931471806)
    tail = f(1 / 24) + r * (f(1 / 120) + r * (f(1 / 720) + r * f(1 / 5040)))
    series = f(1) + r * (f(1) + r * (f(1 / 2) + r * (f(1 / 6) + r * tail)))
    power = np.int32((np.int32(n) + 127) << 23).view(np.float32)
    return series * power if x > f(FLOOR_32) else f(0)


@numba.njit(inline="always")
def _exp64(exponent: float) -> Any:
    x = max(exponent, FLOOR_64)
    n = np.floor(x * 1.4426950408889634 + 0.5)
    r = x - n * 0.6931471805599453
    tail = 1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800 + r * (1 / 479001600)))
    tail = 1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * tail)))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * tail))))
    power = np.int64((np.int32(n) + 1023) << 52).view(np.float64)
    return series * power if x > FLOOR_64 else 0.0


@kernel
def _gibbs_row(costs: Floats, logits: Floats, reg: float, out: Floats) -> float:
    """Write ``exp(logits - costs / reg - top)`` and return ``top``, which makes the largest 1."""
    sharpness = 1.0 / reg
    # A maximum over floats does not vectorise; one over their ordered bit patterns does.
    bits = np.int64(-(2**63))
    for j in range(len(out)):
        raw = np.float64(logits[j] - costs[j] * sharpness).view(np.int64)
        bits = max(bits, raw ^ ((raw >> 63) & (2**63 - 1)))
    top = np.int64(bits ^ ((bits >> 63) & (2**63 - 1))).view(np.float64)
    if out.itemsize == 4:
        for j in range(len(out)):
            out[j] = _exp32(min(logits[j] - costs[j] * sharpness - top, 0.0))
    else:
        for j in range(len(out)):
            out[j] = _exp64(min(logits[j] - costs[j] * sharpness - top, 0.0))
    return top


@kernel
def fill_gibbs(
    x: Floats,
    yt: Floats,
    kind: int,
    logits: Floats,
    reg: float,
    edges: Ints,
    out: Floats,
    tops: Floats,
) -> None:
    """Write ``exp(logits - cost / reg - tops)``, so that each row peaks at 1 in each segment."""
    costs = np.empty((_ROWS, len(logits)))
    for first in range(0, len(x), _ROWS):
        fill_costs(x[first : first + _ROWS], yt, kind, costs)
        for i in range(first, min(first + _ROWS, len(x))):
            for k in range(len(edges) - 1):
                part = slice(edges[k], edges[k + 1])
                tops[i, k] = _gibbs_row(costs[i - first, part], logits[part], reg, out[i, part])


@kernel
def fill_mild_gibbs(
    x: Floats, yt: Floats, kind: int, logits: Floats, reg: float, out: Floats
) -> None:
    """Write ``exp(logits - cost / reg)`` all in float32, for exponents near zero."""
    sharpness = np.float32(1 / reg)
    for first in range(0, len(x), _ROWS):
        for start in range(0, len(logits), _TILE):
            shift = logits[start : start + _TILE]
            for i in range(first, min(first + _ROWS, len(x))):
                tile = out[i, start : start + _TILE]
                _cost_tile(x[i], yt, kind, start, tile)
                for j in range(len(tile)):
                    tile[j] = _exp32(shift[j] - tile[j] * sharpness)


@kernel
def sweep(
    gibbs: Floats,
    scaling: Floats,
    edges: Ints,
    masses: Floats,
    power: float,
    sums: Floats,
    columns: Floats,
) -> None:
    """Both halves of a Sinkhorn step in one read of the matrix, four rows at a time.

    In each segment, write a row's ``sums = gibbs @ scaling``, then add the row, weighted by
    ``masses / sums ** power``, to ``columns``.
    """
    n = len(gibbs)
    recent = np.zeros(len(columns), gibbs.dtype)
    weights = np.empty(4, gibbs.dtype)
    for i in range(0, n, 4):
        for k in range(len(edges) - 1):
            part = slice(edges[k], edges[k + 1])
            r0, r1 = gibbs[i, part], gibbs[min(i + 1, n - 1), part]
            r2, r3 = gibbs[min(i + 2, n - 1), part], gibbs[min(i + 3, n - 1), part]
            scale, out = scaling[part], recent[part]
            s0 = s1 = s2 = s3 = gibbs.dtype.type(0)
            for j in range(len(scale)):
                s0 += r0[j] * scale[j]
                s1 += r1[j] * scale[j]
                s2 += r2[j] * scale[j]
                s3 += r3[j] * scale[j]
            for row, total in enumerate((s0, s1, s2, s3)):
                weights[row] = 0
                if i + row < n:
                    sums[i + row, k] = total
                    weights[row] = masses[i + row, k] / (total if power == 1 else total**power)
            w0, w1, w2, w3 = weights[0], weights[1], weights[2], weights[3]
            for j in range(len(out)):
                out[j] += w0 * r0[j] + w1 * r1[j] + w2 * r2[j] + w3 * r3[j]
        # Short runs are summed in the matrix's precision, and their total in double.
        if i % 128 == 124 or i + 4 >= n:
            for j in range(len(columns)):
                columns[j] += recent[j]
                recent[j] = 0


@scalar_kernel
def sparse_sinkhorn(
    row_starts: Ints,
    columns: Ints,
    gibbs: Floats,
    a: Floats,
    b: Floats,
    u: Floats,
    v: Floats,
    n_steps: int,
) -> None:
    """Over-relaxed Sinkhorn steps on a CSR matrix, updating the scalings in place."""
    received = np.empty(len(v))
    for step in range(n_steps):
        received[:] = 0.0
        for i in range(len(u)):
            sent = 0.0
            for arc in range(row_starts[i], row_starts[i + 1]):
                sent += gibbs[arc] * v[columns[arc]]
            scale = u[i] = relaxed(u[i], a[i] / sent, step)
            for arc in range(row_starts[i], row_starts[i + 1]):
                received[columns[arc]] += scale * gibbs[arc]
        for j in range(len(v)):
            v[j] = relaxed(v[j], b[j] / received[j], step)


@register_jitable(inline="always")
def relaxed(old: Any, new: Any, step: int) -> Any:
    """Overshoot by about the power 0.75, unless the step is so long that this could diverge.

    Kernels call it on numbers, and Python on arrays.
    """
    extra = 6 * (new - old) / (new + 7 * old)
    is_safe = (extra > -0.6) & (extra < 1.6) & (step > 2)
    return np.minimum(np.maximum(new + new * extra * is_safe, 1e-100), 1e100)


@kernel
def mean_costs(
    x: Floats, yt: Floats, kind: int, logits: Floats, reg: float, weights: Floats, out: Floats
) -> None:
    """Write each row's mean cost under ``softmax(logits - cost / reg)``. ``weights`` is scratch."""
    costs = np.empty((_ROWS, len(logits)))
    for first in range(0, len(x), _ROWS):
        fill_costs(x[first : first + _ROWS], yt, kind, costs)
        for i in range(first, min(first + _ROWS, len(x))):
            row = costs[i - first]
            _gibbs_row(row, logits, reg, weights)
            total = mass = 0.0
            for j in range(len(row)):
                total += weights[j] * row[j]
                mass += weights[j]
            out[i] = total / mass


@kernel
def mean_exponents(gibbs: Floats, scaling: Floats, logits: Floats, out: Floats) -> None:
    """Write each row's mean of ``logits - log(gibbs)`` under the weights ``gibbs * scaling``."""
    for i in range(len(gibbs)):
        row = gibbs[i]
        total = mass = np.float32(0)
        for j in range(len(row)):
            total += row[j] * scaling[j] * (logits[j] - _log32(row[j]))
            mass += row[j] * scaling[j]
        out[i] = total / mass


@numba.njit(inline="always")
def _log32(value: Any) -> Any:
    """log as n·log 2 plus the series of atanh. Zero gives a finite answer."""
    f = np.float32
    shifted = np.int32(f(value).view(np.int32) - 0x3F3504F3)  # the bits of 1/√2
    mantissa = np.int32((shifted & 0x7FFFFF) + 0x3F3504F3).view(np.float32)
    z = (mantissa - f(1)) / (mantissa + f(1))
    series = f(2) + z * z * (f(2 / 3) + z * z * (f(2 / 5) + z * z * f(2 / 7)))
    return f(np.int32(shifted >> 23)) * f(0.6931471806) + z * series


@kernel
def pair_costs(x: Floats, y: Floats, kind: int, rows: Ints, columns: Ints, out: Floats) -> None:
    for arc in range(len(out)):
        i, j, total = np.uint64(rows[arc]), np.uint64(columns[arc]), 0.0
        for d in range(x.shape[1]):
            change = x[i, d] - y[j, d]
            total += abs(change) if kind == CITYBLOCK else change * change
        out[arc] = np.sqrt(total) if kind == EUCLIDEAN else total
