"""Couple two samples, by their outputs or by their labels, and measure what gets entangled."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from unknot._progress import track
from unknot._threads import side_by_side
from unknot._typing import Array, Floats, Ints
from unknot.bounds._losses import Geometry
from unknot.bounds._sample import Atoms
from unknot.transport._cost import Cost
from unknot.transport._solve import solve_part
from unknot.transport.exact._simplex import network_simplex

MAX_OUTPUTS = 20_000
_DRAWS = 3

Shape: TypeAlias = tuple[int, int]


class Coupling(NamedTuple):
    """An optimal plan between the atoms of two samples, as a list of arcs."""

    source: Atoms
    target: Atoms
    rows: Ints
    columns: Ints
    mass: Floats
    cost: float


@dataclass(frozen=True)
class Couplings:
    """One exact coupling, or several of subsamples, with coarser ones that show their bias."""

    draws: list[Coupling]
    coarser: list[Coupling] = field(default_factory=list)

    def measure(self, term: Callable[[Coupling], float]) -> tuple[float, float]:
        """A term's value and its sampling error.

        Transport between samples overstates a distance, by less as they grow. So the error joins
        the standard error of the draws to the drift from samples a quarter the size.
        """
        values = np.array([term(draw) for draw in self.draws])
        if len(values) == 1:
            return float(values[0]), 0.0
        drift = np.mean([term(draw) for draw in self.coarser or self.draws]) - values.mean()
        return float(values.mean()), float(np.sqrt(values.var(ddof=1) / len(values) + drift**2))

    def distance(self) -> tuple[float, float]:
        return self.measure(lambda draw: draw.cost)


class Coupler:
    """Solves the transport problems of one diagnosis, and remembers whether all converged."""

    def __init__(self, geometry: Geometry, max_outputs: int | None = MAX_OUTPUTS) -> None:
        self.geometry = geometry
        on_a_line = geometry.n_classes == 2 and not callable(geometry.metric)
        self.max_outputs = None if on_a_line else max_outputs
        self.is_thread_safe = not callable(geometry.metric)  # A user's loss may not.
        self.each: Callable[..., Iterator[Any]] = side_by_side if self.is_thread_safe else map
        self.converged = True
        self.subsampled = False

    def exactly(self, source: Atoms, target: Atoms, whole: Shape | None = None) -> Coupling:
        cost = Cost(source.points, target.points, self.geometry.metric)
        result = solve_part(cost, source.mass, target.mass, whole or cost.shape)
        if not result.converged:
            self.converged = False
        plan = result.plan.tocoo()
        return Coupling(
            source, target, plan.row, plan.col, plan.data, self.geometry.scale * result.cost
        )

    def couple(
        self, source: Atoms, target: Atoms, share: float = 1.0, whole: Shape | None = None
    ) -> Couplings:
        """Exactly up to ``max_outputs`` atoms a side. Past that, on ``share`` of half as many.

        ``whole`` is the size of the domains that these samples are classes of.
        """
        if self.max_outputs is None or max(len(source), len(target)) <= self.max_outputs:
            return Couplings([self.exactly(source, target, whole)])
        self.subsampled = True
        size = max(8, round(self.max_outputs * max(share, 0.1) / 2))
        pairs = [
            (source.thinned(n, k), target.thinned(n, k))
            for n in (size, size // 4)
            for k in range(_DRAWS)
        ]
        each = map if whole else self.each  # Classes already run side by side.
        draws = list(each(lambda pair: self.exactly(pair[0], pair[1], whole), pairs))
        return Couplings(draws[:_DRAWS], draws[_DRAWS:])


def label_transport(p: Floats, q: Floats, geometry: Geometry) -> Floats:
    """Row by row, the Wasserstein distance between two label distributions."""
    if geometry.labels_are_equidistant:
        return geometry.label_gap * np.abs(p - q).sum(axis=1) / 2
    costs = geometry.label_costs
    distances = np.einsum("ic,ic->i", p @ costs, q)  # the only plan, if either side is one label
    for i in np.flatnonzero((p.max(axis=1) < 1) & (q.max(axis=1) < 1)):
        distances[i] = np.sum(_small_plan(p[i], q[i], costs)[0] * costs)
    return distances


def label_laws(counts: Floats) -> Floats:
    return counts / np.einsum("ic->i", counts)[:, None]


def arc_entanglement(coupling: Coupling, geometry: Geometry, target_counts: Floats) -> Floats:
    """Each arc's distance between the labels at its two ends."""
    p = coupling.source.counts.take(coupling.rows, axis=0)
    q = target_counts.take(coupling.columns, axis=0)
    return label_transport(label_laws(p), label_laws(q), geometry)


def label_entanglement(coupling: Coupling, geometry: Geometry) -> float:
    return float(coupling.mass @ arc_entanglement(coupling, geometry, coupling.target.counts))


class LabelCoupling(NamedTuple):
    plan: Floats
    distance: float
    entanglement: float
    entanglement_error: float
    class_distances: Floats
    """Between a class's outputs in the two domains; NaN where either domain lacks it."""


def couple_labels(source: Atoms, target: Atoms, coupler: Coupler) -> LabelCoupling:
    """Of all optimal plans between the labels, the one with the least prediction entanglement."""
    geometry, p, q = coupler.geometry, source.proportions, target.proportions
    costs = geometry.label_costs
    plan, allowed = _small_plan(p, q, costs)
    sources = {c: source.given_class(c) for c in np.flatnonzero(p).tolist()}
    targets = {c: target.given_class(c) for c in np.flatnonzero(q).tolist()}

    # A convex loss between two means is a floor on the distance. So only the pairs of classes
    # that the best plan under those floors would use have to be solved.
    distances, errors = np.zeros_like(costs), np.zeros_like(costs)
    if not callable(geometry.metric):
        distances = geometry.between(_class_means(source), _class_means(target))
    solved = np.zeros_like(allowed)
    shared = np.diag((p > 0) & (q > 0))
    limit = coupler.max_outputs
    whole = len(source), len(target)
    if limit is not None and max(whole) > limit:
        whole = min(len(source), limit // 2), min(len(target), limit // 2)

    def compare(pair: list[int]) -> tuple[float, float]:
        c, other = pair
        return coupler.couple(sources[c], targets[other], max(p[c], q[other]), whole).distance()

    while True:
        barrier = 4 * len(p) * max(geometry.diameter, distances.max())
        plan, _ = _small_plan(p, q, np.where(allowed, distances, barrier))
        is_pending = ((plan > 0) | shared) & ~solved
        if not (pairs := np.argwhere(is_pending).tolist()):
            break
        found = list(track(coupler.each(compare, pairs), "Comparing classes", len(pairs)))
        distances[is_pending], errors[is_pending] = np.transpose(found)
        solved |= is_pending
    return LabelCoupling(
        plan=plan,
        distance=float(label_transport(p[None], q[None], geometry)[0]),
        entanglement=float(np.sum(plan * distances)),
        entanglement_error=float(np.sum(plan * errors)),
        class_distances=np.where(shared.diagonal(), distances.diagonal(), np.nan),
    )


def _class_means(sample: Atoms) -> Floats:
    return sample.counts.T @ sample.points / np.maximum(sample.counts.sum(axis=0), 1e-300)[:, None]


def _small_plan(p: Floats, q: Floats, costs: Floats) -> tuple[Floats, Array]:
    """An optimal plan, and a mask of the arcs that any optimal plan may use."""
    live = np.ix_(np.flatnonzero(p), np.flatnonzero(q))
    basis = network_simplex(p[p > 0], q[q > 0], costs[live])
    plan, tight = np.zeros_like(costs), np.zeros(costs.shape, bool)
    plan[live[0][basis.rows, 0], live[1][0, basis.columns]] = basis.mass
    tight[live] = costs[live] - basis.f[:, None] - basis.g <= 1e-9 * costs.max()
    return plan, tight
