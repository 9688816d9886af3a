"""Find the few arcs worth pricing, from bounds on the Euclidean costs in single precision."""

from typing import NamedTuple

import numpy as np

from unknot._threads import over_rows
from unknot._typing import Floats, Ints
from unknot.transport._cost import Cost
from unknot.transport.kernels import lanes, single
from unknot.transport.kernels._product import as_panels, as_rows

_FAR = 1e15  # Above any reduced cost, with a square that float32 can hold.


class ScreenedArcs(NamedTuple):
    picks: Ints
    """Each point's partners of least bound, then -1."""
    floors: Floats
    """No other partner's ``cost - potential`` is below this."""


class Screen:
    """Lower bounds on costs that are the distance or its square, whatever the rounding."""

    def __init__(self, cost: Cost) -> None:
        # In spatial order, nearly every pair on the way to the best would be the best so far.
        rng = np.random.default_rng(0)
        self._rows, self._columns = (rng.permutation(n) for n in cost.shape)
        centre = (cost.x.mean(axis=0) + cost.y.mean(axis=0)) / 2
        x, y = cost.x[self._rows] - centre, cost.y[self._columns] - centre
        x_norms, y_norms = (np.einsum("ij,ij->i", points, points) for points in (x, y))
        area = max(x_norms.max(), y_norms.max(), 1e-280)
        # Each term of the product, and each step of the kernel's test, may round by 2⁻²³ norms.
        shrink = (1 - (x.shape[1] + 10) * 2.0**-23) / area
        self._x = as_rows(x / np.sqrt(area), shrink * x_norms - 1e-30)
        self._panels = as_panels(y / np.sqrt(area), shrink * y_norms)
        self._is_root = cost.metric == "euclidean"
        self._unit = float(np.sqrt(area) if self._is_root else area)

    def candidates(
        self, f: Floats, g: Floats, k: int, ceiling: float, n_sides: int
    ) -> list[ScreenedArcs]:
        """Up to ``k`` for each row, and for each column too if ``n_sides`` is 2.

        They are the pairs whose bound on ``cost - f - g`` is least, and under ``ceiling``.
        """
        rows, columns, unit, level = self._rows, self._columns, self._unit, g.mean()
        f, g = (f[rows] + level) / unit, (g[columns] - level) / unit
        single_f, single_g = ((p + np.abs(p) * 2.0**-23).astype(np.float32) for p in (f, g))
        single_g = np.append(single_g, np.full(-len(g) % lanes.WIDTH, -np.inf, np.float32))

        def unfilled(own: Floats) -> tuple[Floats, Ints]:
            values = np.repeat(own[:, None] + min(float(ceiling) / unit, _FAR), k, axis=1)
            return values, np.full(values.shape, -1)

        def share(part: slice) -> tuple[Floats, Ints, Floats, Ints]:
            found = *unfilled(f[part]), *unfilled(g if n_sides == 2 else g[:0])
            operands = self._x[part.start :], self._panels, self._is_root
            single.screen(*operands, single_f[part], single_g, *found)
            return *found[:3], np.append(rows[part], -1)[found[3]]

        by_row, row_picks, by_column, column_picks = zip(
            *over_rows(share, len(f), len(g)), strict=True
        )
        back = np.argsort(rows)
        picks = np.append(columns, -1)[np.vstack(row_picks)[back]]
        sides = [ScreenedArcs(picks, np.vstack(by_row)[back, -1] * unit - level)]
        if n_sides == 2:
            back = np.argsort(columns)
            values = np.hstack(by_column)[back]
            best = np.argsort(values, axis=1, kind="stable")[:, :k]
            floors = np.take_along_axis(values, best[:, -1:], 1)[:, 0] * unit + level
            sides.append(
                ScreenedArcs(np.take_along_axis(np.hstack(column_picks)[back], best, 1), floors)
            )
        return sides
