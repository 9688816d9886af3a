"""The Gibbs kernel ``exp(logits - cost / reg)``, safe from underflow at any ``reg``."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from unknot._threads import over_rows
from unknot._typing import Floats, Ints
from unknot.transport._cost import Cost, Operands
from unknot.transport.entropic._single_gibbs import SingleGibbs, rounding
from unknot.transport.kernels import double, single

T = TypeVar("T")

DEFAULT_MEMORY = 2**30
_STREAMED_ENTRIES = 2**18
_FEWEST_SINGLE_ENTRIES = 2**20
# Exponents within this of zero need no care for range or precision, which halves their cost.
_MILD = 20
_LOGITS_PER_COST = 30


def precision_for(cost: Cost, tol: float) -> np.dtype[Any]:
    """Single precision where it saves time and is enough for ``tol``."""
    n, m = cost.shape
    return np.dtype(np.float32 if n * m > 250_000 and tol >= 1e-6 else np.float64)


class GibbsStep(NamedTuple):
    row_norms: Floats
    """Each row's log-sum-exp in each segment."""
    log_columns: Floats
    """The log of the mass that each column receives."""


class _Received(NamedTuple):
    """Column sums, as ``exp(level) * columns`` so that neither factor leaves float range."""

    level: float
    columns: Floats


class Gibbs:
    """Row-normalised Gibbs weights for column ``logits`` that change from step to step.

    If the matrix fits in ``memory`` bytes it is stored, with recent logits absorbed into it, and
    rebuilt when they drift. Otherwise each step recomputes it, a few rows at a time.
    ``edges`` splits the columns into segments, which every row normalises separately. ``tol``
    is the relative error that the weights may have: if it allows, the costs of a recomputed matrix
    are in single precision too, which is many times faster.
    """

    def __init__(
        self,
        cost: Cost,
        reg: float,
        dtype: Any = np.float32,
        memory: float = DEFAULT_MEMORY,
        edges: Ints | None = None,
        tol: float = 0.0,
    ) -> None:
        n, m = cost.shape
        self.cost, self.reg, self.dtype = cost, float(reg), np.dtype(dtype)
        self.edges = np.array([0, m]) if edges is None else edges
        self._floor = double.FLOOR_32 if self.dtype.itemsize == 4 else double.FLOOR_64
        fits = n * m * self.dtype.itemsize <= memory
        self._matrix = np.empty((n, m), self.dtype) if fits else None
        self._tops = np.empty((n, len(self.edges) - 1))
        self._absorbed: Floats | None = None
        is_long = tol > 0 and not fits and n * m >= _FEWEST_SINGLE_ENTRIES
        is_single = is_long and 2 * rounding(cost, reg) <= tol
        self._single = SingleGibbs(cost, self.reg, self.edges) if is_single else None

    def set_reg(self, reg: float) -> None:
        self.reg, self._absorbed, self._single = float(reg), None, None

    def step(self, logits: Floats, log_mass: Floats, power: float = 1.0) -> GibbsStep:
        """Send row i's mass, ``exp(log_mass + (1 - power) * row_norm)``, along its softmax."""
        if self._single and power == 1:
            level = log_mass.max()
            row_norms, columns = self._single.step(logits, np.exp(log_mass - level))
            log_columns = np.log(np.maximum(columns, 1e-300)) + level
            faint = columns < 1e6 * single.FAINTEST * len(log_mass)
        else:
            row_norms, log_columns, faint = self._sweep(logits, log_mass, power)
        # Entries under a floor are lost. That only matters to a column with nothing much larger,
        # such as an outlier's: those are summed again in the log domain.
        if faint.any():
            row_logits = log_mass[:, None] - power * row_norms
            log_columns[faint] = logits[faint] + self._column_norms(faint, row_logits)
        return GibbsStep(row_norms, log_columns)

    def _sweep(self, logits: Floats, log_mass: Floats, power: float) -> tuple[Floats, Floats, Any]:
        """A `GibbsStep`'s two parts, and which columns are too faint to be right."""
        drift, centres = self._drift(logits)
        scaling = np.exp(drift).astype(self.dtype)
        sums = np.empty_like(self._tops)

        def sweep(rows: slice, block: Floats, total: _Received | None) -> _Received:
            levels = log_mass[rows, None] + (1 - power) * (self._tops[rows] + centres)
            total = _raise(total, levels.max(), len(logits))
            masses = np.exp(levels - total.level)
            double.sweep(block, scaling, self.edges, masses, power, sums[rows], total.columns)
            return total

        if (matrix := self._matrix) is None:
            shares = self._stream(logits, self._tops, sweep)
        else:
            shares = over_rows(lambda rows: sweep(rows, matrix[rows], None), *matrix.shape)
        level = max(share.level for share in shares)
        columns = sum(share.columns * np.exp(share.level - level) for share in shares)

        row_norms = self._tops + centres + np.log(sums)
        log_columns = np.log(np.maximum(columns, 1e-300)) + drift + level
        faint = columns < np.exp(self._floor + 16) * len(sums) / sums.min() ** power
        return row_norms, log_columns, faint

    def norms(self, logits: Floats) -> Floats:
        """Each row's log-sum-exp in each segment."""
        if self._single:
            return self._single.step(logits, None)[0]
        tops, sums = np.empty_like(self._tops), np.empty_like(self._tops)

        def add_up(rows: slice, block: Floats, _: None) -> None:
            sums[rows] = np.add.reduceat(block, self.edges[:-1], axis=1)

        self._stream(logits, tops, add_up)
        return tops + np.log(sums)

    def average(self, logits: Floats, values: Floats, weights: Floats | None = None) -> Floats:
        """Each row's mean of the columns' ``values``, its segments mixed by ``weights``."""
        out = np.empty((self.cost.shape[0], values.shape[1]))
        values = values.astype(self.dtype)

        def mix(rows: slice, block: Floats, _: None) -> None:
            out[rows] = 0
            for k, part in enumerate(map(slice, self.edges[:-1], self.edges[1:])):
                means = block[:, part] @ values[part] / block[:, part].sum(axis=1, keepdims=True)
                out[rows] += means if weights is None else weights[k] * means

        self._stream(logits, np.empty_like(self._tops), mix)
        return out

    def mean_costs(self, logits: Floats) -> Floats:
        """Each row's mean cost under its softmax over all columns."""
        out = np.empty(self.cost.shape[0])
        # A stored matrix gives the costs back faster, unless ``reg`` is so large as to drown them.
        matrix, is_single = self._matrix, self.dtype.itemsize == 4
        if matrix is not None and is_single and self.reg < 3 * np.ptp(self.cost.sample(32)):
            scaling = np.exp(self._drift(logits)[0]).astype(np.float32)
            centre = logits.mean()
            absorbed = (self._absorbed - centre).astype(np.float32)
            over_rows(
                lambda rows: double.mean_exponents(matrix[rows], scaling, absorbed, out[rows]),
                *matrix.shape,
            )
            exponents = out + centre - self._tops[:, 0]
            # Between far clusters the logits dwarf the costs, which float32 then loses.
            if np.abs(absorbed).mean() < _LOGITS_PER_COST * np.abs(exponents).mean():
                return self.reg * exponents

        def measure(rows: slice, operands: Operands) -> None:
            scratch = np.empty(len(logits), self.dtype)
            double.mean_costs(*operands, logits, self.reg, scratch, out[rows])

        self.cost.each(measure)
        return out

    def dense(self, logits: Floats, row_logits: Floats) -> Floats:
        """The matrix ``exp(row_logits + logits - cost / reg)``."""
        out = np.empty(self.cost.shape, self.dtype)

        def scale(rows: slice, block: Floats, _: None) -> None:
            np.multiply(block, np.exp(self._tops[rows] + row_logits[rows, None]), out=out[rows])

        self._stream(logits, self._tops, scale)
        return out

    def _drift(self, logits: Floats) -> tuple[Floats, Floats]:
        """How far the logits are from those in the matrix, about each segment's centre."""
        if self._matrix is not None:
            if self._absorbed is not None:
                drift = logits - self._absorbed
                low = np.minimum.reduceat(drift, self.edges[:-1])
                high = np.maximum.reduceat(drift, self.edges[:-1])
                if (high - low).max() < -0.6 * self._floor:
                    centres = (low + high) / 2
                    return drift - np.repeat(centres, np.diff(self.edges)), centres
            self._absorb(logits, self._matrix)
        return np.zeros_like(logits), np.zeros(len(self.edges) - 1)

    def _absorb(self, logits: Floats, matrix: Floats) -> None:
        self._absorbed, top = logits.copy(), logits.max()
        if self.dtype.itemsize == 4 and self.cost.ceiling / self.reg + np.ptp(logits) < _MILD:
            self._tops[:] = top
            x, yt, kind = self.cost.in_single_precision()
            shifted = (logits - top).astype(np.float32)
            over_rows(
                lambda rows: double.fill_mild_gibbs(
                    x[rows], yt, kind, shifted, self.reg, matrix[rows]
                ),
                *matrix.shape,
            )
        else:
            self.cost.each(
                lambda rows, operands: self._fill(operands, logits, matrix[rows], self._tops[rows])
            )

    def _fill(self, operands: Operands, logits: Floats, out: Floats, tops: Floats) -> None:
        double.fill_gibbs(*operands, logits, self.reg, self.edges, out, tops)

    def _stream(
        self, logits: Floats, tops: Floats, fold: Callable[[slice, Floats, T | None], T]
    ) -> list[T]:
        """Fold over freshly computed blocks of rows; one result for each thread's share."""
        height = 8 * max(1, _STREAMED_ENTRIES // len(logits) // 8)

        def share(rows: slice, operands: Operands) -> Any:
            x, yt, kind = operands
            scratch, result = np.empty((min(height, len(x)), len(logits)), self.dtype), None
            for start in range(0, len(x), height):
                points = x[start : start + height]
                here = slice(rows.start + start, rows.start + start + len(points))
                self._fill((points, yt, kind), logits, scratch[: len(points)], tops[here])
                result = fold(here, scratch[: len(points)], result)
            return result

        return self.cost.each(share)

    def _column_norms(self, chosen: Any, row_logits: Floats) -> Floats:
        columns = np.flatnonzero(chosen)
        segments = np.searchsorted(self.edges, columns, side="right") - 1
        out = np.empty(len(columns))
        for k in np.unique(segments):
            flipped = self.cost.subset(columns=columns[segments == k]).T
            norms = Gibbs(flipped, self.reg, self.dtype, memory=0).norms(row_logits[:, k].copy())
            out[segments == k] = norms[:, 0]
        return out


def _raise(total: _Received | None, level: float, n_columns: int) -> _Received:
    """The same sums, at a level no lower than ``level``."""
    if total is None:
        return _Received(level, np.zeros(n_columns))
    if level <= total.level:
        return total
    return _Received(level, total.columns * np.exp(total.level - level))
