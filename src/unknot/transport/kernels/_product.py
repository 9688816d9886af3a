"""Squared distances as a matrix product in single precision, laid out for the kernels."""

import numpy as np

from unknot._typing import Floats
from unknot.transport.kernels import lanes, single


def as_rows(points: Floats, norms: Floats) -> Floats:
    """The left operand, ``(-2 points, 1)``, and then ``norms``, from which each row's sums start.

    Spare rows fill the last tile.
    """
    out = np.zeros((len(points) + single.TILE_ROWS, points.shape[1] + 2), np.float32)
    out[: len(points), :-2], out[:, -2], out[: len(points), -1] = points, 1, norms
    out[:, :-2] *= -2
    return out


def as_panels(points: Floats, norms: Floats) -> Floats:
    """The right operand, ``(points, norms)``, by panel, feature and point."""
    n, depth = len(points), points.shape[1] + 1
    rows = np.zeros((n + -n % lanes.WIDTH, depth), np.float32)
    rows[:n, :-1], rows[:n, -1] = points, norms
    out = aligned((len(rows) // lanes.WIDTH, depth, lanes.WIDTH))
    out[:] = rows.reshape(-1, lanes.WIDTH, depth).transpose(0, 2, 1)
    return out


def aligned(shape: tuple[int, ...]) -> Floats:
    """Empty, and starting on a cache line: a load that straddles two costs double."""
    size = int(np.prod(shape))
    room = np.empty(size + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][:size].reshape(shape)
