"""The cost of moving each point of one cloud to each point of another, computed on demand."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, Self, TypeAlias, TypeVar

import numpy as np
from scipy.spatial.distance import cdist

from unknot._errors import InputError
from unknot._tensors import from_tensor
from unknot._threads import over_rows
from unknot._typing import Floats, Ints
from unknot.transport.kernels import CITYBLOCK, EUCLIDEAN, PRECOMPUTED, SQEUCLIDEAN

Result = TypeVar("Result")

Pairwise: TypeAlias = Callable[[Floats, Floats], Floats]
Metric: TypeAlias = Literal["euclidean", "sqeuclidean", "cityblock"] | Pairwise
Operands: TypeAlias = tuple[Floats, Floats, int]

KINDS = {
    "euclidean": EUCLIDEAN,
    "sqeuclidean": SQEUCLIDEAN,
    "cityblock": CITYBLOCK,
}

# Past this many features a matrix product beats the fused loop.
_WIDE = 24
_BLOCK_ENTRIES = 2**20
_PAIRS_AT_ONCE = 64


@dataclass(frozen=True)
class Cost:
    """Rows are the points ``x`` and columns the points ``y``, both contiguous float64."""

    x: Floats
    y: Floats
    metric: Metric

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.x), len(self.y)

    @cached_property
    def T(self) -> "Cost":
        metric = self.metric
        if callable(metric):
            return Cost(self.y, self.x, lambda y, x: np.transpose(metric(x, y)))
        return Cost(self.y, self.x, metric)

    @cached_property
    def ceiling(self) -> float:
        """A bound on every cost. Infinite if the kernels do not compute the costs themselves."""
        if not self._is_fused:
            return np.inf
        centre, order = self.y.mean(axis=0), 1 if self.metric == "cityblock" else 2
        reach = sum(np.linalg.norm(p - centre, order, axis=1).max() for p in (self.x, self.y))
        # Beyond this range single precision would overflow or flush to zero.
        if not 1e-12 < reach < 1e12:
            return np.inf
        return float(reach**2 if self.metric == "sqeuclidean" else reach)

    def in_single_precision(self) -> Operands:
        """For costs with a finite `ceiling`."""
        centre = self.y.mean(axis=0)
        yt = np.ascontiguousarray((self.y - centre).T, np.float32)
        return (self.x - centre).astype(np.float32), yt, KINDS[str(self.metric)]

    def subset(self, rows: Ints | slice = slice(None), columns: Ints | slice = slice(None)) -> Self:
        x, y = np.ascontiguousarray(self.x[rows]), np.ascontiguousarray(self.y[columns])
        return replace(self, x=x, y=y)

    def sample(self, size: int = 200) -> Floats:
        """The costs between a few points of each side, to judge their scale by."""
        rows, columns = (slice(None, None, -(-n // size)) for n in self.shape)
        return self.subset(rows, columns).dense()

    def dense(self) -> Floats:
        """Every cost. This takes no kernel, so small problems never wait for the compiler."""
        if self._is_fused:
            return cdist(self.x, self.y, self.metric)
        return np.vstack([block for _, (block, _, _) in self._blocks()])

    def pairs(self, rows: Ints, columns: Ints) -> Floats:
        """The costs of the listed pairs, free of the rounding of a matrix product."""
        step = _PAIRS_AT_ONCE if callable(self.metric) else _BLOCK_ENTRIES // 16 // self.x.shape[1]
        out = np.empty(len(rows))
        for part in _slices(len(rows), step):
            x, y = self.x.take(rows[part], axis=0), self.y.take(columns[part], axis=0)
            if callable(self.metric):
                out[part] = _call(self.metric, x, y).diagonal()
            elif self.metric == "cityblock":
                out[part] = np.abs(x - y).sum(axis=1)
            else:
                x -= y
                out[part] = np.einsum("ij,ij->i", x, x)
        return np.sqrt(out) if self.metric == "euclidean" else out

    def each(self, work: Callable[[slice, Operands], Result]) -> list[Result]:
        """Call ``work`` on shares of the rows, in threads, with the operands for a kernel."""

        def share(start: int, operands: Operands, rows: slice) -> Result:
            x, yt, kind = operands
            return work(slice(start + rows.start, start + rows.stop), (x[rows], yt, kind))

        results: list[Result] = []
        for start, operands in self._blocks():
            results += over_rows(partial(share, start, operands), len(operands[0]), len(self.y))
        return results

    def _blocks(self) -> Iterator[tuple[int, Operands]]:
        metric = self.metric
        if self._is_fused:
            yield 0, (self.x, self._y_columns, KINDS[str(metric)])
            return
        for rows in _slices(len(self.x), max(16, _BLOCK_ENTRIES // len(self.y))):
            x = self.x[rows]
            block = _call(metric, x, self.y) if callable(metric) else self._by_product(x)
            yield rows.start, (block, np.empty((0, 0)), PRECOMPUTED)

    @property
    def _is_fused(self) -> bool:
        is_narrow = self.x.shape[1] <= _WIDE
        return self.metric == "cityblock" or (is_narrow and not callable(self.metric))

    @cached_property
    def _y_columns(self) -> Floats:
        return np.ascontiguousarray(self.y.T)

    @cached_property
    def _lifted_y(self) -> tuple[Floats, Floats]:
        """A centre, and ``y`` as ``(-2y, 1, |y|²)`` about it: centring limits cancellation."""
        centre = self.y.mean(axis=0)
        y = self.y - centre
        return centre, np.column_stack([-2 * y, np.ones(len(y)), np.einsum("ij,ij->i", y, y)])

    def _by_product(self, x: Floats) -> Floats:
        centre, lifted = self._lifted_y
        centred = x - centre
        norms = np.einsum("ij,ij->i", centred, centred)
        block = np.column_stack([centred, norms, np.ones(len(x))]) @ lifted.T
        # The product has lost most digits of the distance between nearly equal points.
        for i in np.flatnonzero(block.min(axis=1) <= 1e-6 * norms):
            close = np.flatnonzero(block[i] <= 1e-6 * norms[i])
            block[i, close] = np.square(self.y[close] - x[i]).sum(axis=1)
        return np.sqrt(block, out=block) if self.metric == "euclidean" else block


def _slices(length: int, step: int) -> Iterator[slice]:
    step = max(step, 1)
    return (slice(start, start + step) for start in range(0, length, step))


def _call(metric: Pairwise, x: Floats, y: Floats) -> Floats:
    costs = np.require(from_tensor(metric(x, y)), np.float64, ["C", "W"])
    if costs.shape != (len(x), len(y)):
        raise InputError(
            f"The cost function must return one cost per pair of rows, shape {len(x), len(y)}, "
            f"but returned shape {costs.shape}."
        )
    if not np.isfinite(costs).all():
        raise InputError("The cost function returned NaN or infinity. Every cost must be finite.")
    return costs
