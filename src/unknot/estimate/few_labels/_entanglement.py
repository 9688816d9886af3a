"""The terms of the bound that need target labels, from a few of them."""

import numpy as np

from unknot._interval import Interval
from unknot._labels import MISSING
from unknot._typing import Floats, Ints
from unknot.bounds._coupling import Coupler, arc_entanglement, label_laws
from unknot.bounds._losses import geometry_of
from unknot.bounds._sample import Domains, harden, merge_rows
from unknot.data._sampling import sample_rows
from unknot.estimate.few_labels._labelled import Labelled
from unknot.outcomes._metrics import label_mass

_MOST_OUTPUTS, _MOST_ROWS = 6_000, 200_000


def entanglement_from_labels(
    source: Floats,
    y: Ints,
    target: Floats,
    labelled: Labelled,
    loss: str = "euclidean",
    source_weights: Floats | None = None,
) -> Interval:
    """The term that `unknot.diagnose` would find with every label, and its 95% interval.

    The plan between the outputs needs no labels, and gives each target row a cost for each label
    that it might have. The entanglement is then a mean over rows, like any other.
    """
    n_classes = labelled.guesses.shape[1]
    if len(labelled.y) == len(target) > _MOST_ROWS:
        rows = sample_rows(len(target), _MOST_ROWS, seed=0).rows
        target, labelled = target[rows], Labelled.fully(labelled.guesses[rows], labelled.y[rows])
    outputs = [np.pad(p, [(0, 0), (0, n_classes - p.shape[1])]) for p in (source, target)]
    domains = Domains.of(outputs, [y, np.full(len(target), MISSING)], geometry_of(loss, n_classes))
    geometry = domains.geometry
    known = merge_rows(domains.points[0], domains.codes[0], source_weights)[0]
    unknown, atoms = merge_rows(domains.points[1], domains.codes[1])
    if n_classes > 2:
        known = known.thinned(_MOST_OUTPUTS, 0)
    plan = Coupler(geometry).exactly(known, unknown)

    costs = np.zeros((len(unknown), n_classes))
    by_arc = label_laws(known.counts[plan.rows]) @ geometry.label_costs
    np.add.at(costs, plan.columns, (plan.mass / unknown.mass[plan.columns])[:, None] * by_arc)
    ceiling = float(geometry.label_costs.max())
    linear = labelled.mean(costs[atoms][:, np.argsort(domains.order)] / ceiling)

    # Where rows tie, their labels are matched as distributions, which costs less than row by row.
    # Labels drawn from the guesses show how much less.
    luck = np.random.default_rng(0).random((len(target), 1))
    drawn = (labelled.guesses[:, domains.order].cumsum(axis=1)[:, :-1] < luck).sum(axis=1)
    counts = np.zeros_like(costs)
    np.add.at(counts, atoms, label_mass(drawn, n_classes))
    saving = costs[atoms, drawn].mean() - plan.mass @ arc_entanglement(plan, geometry, counts)
    value, low, high = ceiling * np.array([linear.value, linear.low, linear.high]) - saving
    below, above = np.hypot(
        [value - low, high - value], saving / 2 * (len(labelled.y) < len(target))
    )
    return Interval(*np.clip([value, value - below, value + above], 0, ceiling).tolist())


def risk_from_labels(target: Floats, labelled: Labelled, loss: str) -> tuple[Interval, Interval]:
    """The target risk, and the accuracy of the most likely class."""
    n_classes = labelled.guesses.shape[1]
    outputs, geometry = (
        np.pad(target, [(0, 0), (0, n_classes - target.shape[1])]),
        geometry_of(loss, n_classes),
    )
    losses = geometry.to_labels(harden(outputs) if geometry.hardens else outputs)
    risk, accuracy = labelled.mean(losses / geometry.diameter), labelled.mean(harden(outputs))
    ends = geometry.diameter * np.array([risk.value, risk.low, risk.high])
    return Interval(*ends.tolist()), Interval(accuracy.value, accuracy.low, accuracy.high)
