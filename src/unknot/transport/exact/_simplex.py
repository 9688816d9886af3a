"""POT's network simplex on dense or sparse costs, made accurate relative to the answer."""

from typing import Any

import numpy as np
from scipy import sparse

from unknot._typing import Floats, Ints
from unknot.transport.exact._basis import Basis, Certificate, without_empty_arcs

_OPTIMAL = 1
_REFINEMENTS = 16
_HEADROOM = 1e3  # The first ceiling on reduced costs, in gaps.


def network_simplex(
    a: Floats, b: Floats, costs: Any, tol: float = 1e-7, paid: float = 0.0
) -> Basis:
    """The best plan on the given arcs, and potentials that are feasible on them.

    POT is accurate only relative to the largest cost. Where that falls short of ``tol`` times the
    answer, the reduced costs are solved again under a ceiling: an arc far dearer than the gap can
    carry next to nothing, so it does not matter how dear it is.

    The weights are positive and sum to 1. Sparse ``costs`` are COO, in row-major order. ``paid`` is
    the part of the answer that the caller has already taken out of them.
    """
    arcs = _Arcs(a, b, costs)

    def certify(plan: Basis, g: Floats) -> tuple[Basis, Certificate]:
        f = arcs.row_potentials(g)
        proof = Certificate.of(plan.mass, arcs.costs_of(plan), a, b, f, g)
        return plan._replace(f=f, g=g), proof._replace(size=proof.size + abs(paid))

    first = arcs.solve(arcs.costs)
    best, proof = certify(first, first.g)
    if proof.proves(tol):
        return best

    # The potentials start again from zero: those of the first solve may be as large as any cost.
    best, proof = certify(first, np.zeros(len(b)))
    headroom = _HEADROOM
    for _ in range(_REFINEMENTS):
        if proof.proves(tol) or proof.is_at_limit:
            break
        before = proof.gap
        trial = arcs.solve(np.minimum(arcs.reduced(best.f, best.g), headroom * before))
        g = best.g + trial.g
        best, proof = min((best, proof), certify(trial, best.g), key=lambda pair: pair[1].value)
        # If the plan alone closed most of the gap, the ceiling was too high for exact potentials.
        if proof.gap > before / 10:
            best, proof = min((best, proof), certify(best, g), key=lambda pair: pair[1].gap)
        if proof.gap > before / 10:
            headroom *= 30  # A little mass does need arcs above the ceiling.
    return best


class _Arcs:
    """One transport problem, whose costs are a matrix or a list of arcs."""

    def __init__(self, a: Floats, b: Floats, costs: Any) -> None:
        self.a, self.b = a, b
        self.is_sparse = sparse.issparse(costs)
        self.costs = costs.data if self.is_sparse else costs
        self.rows: Ints = costs.row if self.is_sparse else np.arange(len(a))[:, None]
        self.columns: Ints = costs.col if self.is_sparse else np.arange(len(b))

    def reduced(self, f: Floats, g: Floats) -> Floats:
        return self.costs - f[self.rows] - g[self.columns]

    def row_potentials(self, g: Floats) -> Floats:
        """The largest that are feasible beside ``g``."""
        slack = self.costs - g[self.columns]
        if not self.is_sparse:
            return slack.min(axis=1)
        return np.minimum.reduceat(slack, np.searchsorted(self.rows, np.arange(len(self.a))))

    def costs_of(self, plan: Basis) -> Floats:
        if not self.is_sparse:
            return self.costs[plan.rows, plan.columns]
        places = self.rows.astype(np.int64) * len(self.b) + self.columns
        return self.costs[np.searchsorted(places, plan.rows * len(self.b) + plan.columns)]

    def solve(self, costs: Floats) -> Basis:
        """One call of POT, with these costs on the arcs."""
        import ot

        # POT's tolerances are absolute, and it takes costs to be positive.
        a, b, least = self.a, self.b, costs.min()
        unit = (costs.max() - least) or 1.0
        scaled = (costs - least) / unit
        if self.is_sparse:
            scaled = sparse.coo_array((scaled, (self.rows, self.columns)), (len(a), len(b)))
        plan, log = ot.emd(a, b, scaled, numItermax=2**62, log=True, check_marginals=False)
        if log["result_code"] != _OPTIMAL:
            raise RuntimeError(f"The network simplex failed: {log['warning']}")
        plan = sparse.coo_array(plan)
        rows, columns = (index.astype(np.int64) for index in plan.coords)
        used = without_empty_arcs(rows, columns, plan.data, a, b)
        return Basis(*used, log["u"] * unit + least, log["v"] * unit)
