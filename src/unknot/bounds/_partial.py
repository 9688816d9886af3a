"""Estimates, with 95% intervals, from a target in which only some random rows are labelled."""

import numpy as np
from scipy.special import betaincinv

from unknot._interval import Interval
from unknot._typing import Floats
from unknot.bounds._coupling import Coupling, label_laws, label_transport
from unknot.bounds._losses import Geometry


def bounded_mean(values: Floats, counts: Floats, ceiling: float) -> Interval:
    """The mean of ``values`` in [0, ceiling], each seen ``counts`` times.

    A classifier's losses are mostly small and now and then large, so a t interval is too short
    whenever the few labelled rows miss the large ones. Each end here allows for one more row at
    that extreme. For 0-1 values this is the Clopper-Pearson interval.
    """
    n = counts.sum()
    scaled = np.clip(values / ceiling, 0, 1)
    total, squares = np.sum(counts * scaled), np.sum(counts * scaled**2)

    def end(extreme: float, level: float) -> float:
        mean = (total + extreme) / (n + 1)
        variance = ((squares + extreme) / (n + 1) - mean**2) / (n + 2)
        if variance <= 1e-18:
            return float(mean)
        size = mean * (1 - mean) / variance - 1
        return float(betaincinv(size * mean, size * (1 - mean), level))

    return Interval(float(ceiling * total / n), ceiling * end(0, 0.025), ceiling * end(1, 0.975))


def partial_entanglement(coupling: Coupling, geometry: Geometry) -> Interval:
    """The plan needs no labels, so each labelled row is a fair draw of its entanglement."""
    target = coupling.target
    seen = target.counts.sum(axis=1)
    arcs = np.flatnonzero(seen[coupling.columns])
    atoms = coupling.columns[arcs]
    shares = coupling.mass[arcs] / target.mass[atoms]
    p, q = label_laws(coupling.source.counts[coupling.rows[arcs]]), label_laws(target.counts[atoms])
    ceiling = float(geometry.label_costs.max())

    # A row's own expected label distance, shifted so that each atom has its plug-in mean.
    by_label = np.zeros_like(target.counts)
    np.add.at(by_label, atoms, shares[:, None] * (p @ geometry.label_costs))
    plug_in = np.bincount(atoms, shares * label_transport(p, q, geometry), len(target))
    value = float(seen @ plug_in / seen.sum())
    linear = bounded_mean(by_label, target.counts, ceiling)

    # Where both ends of an arc hold several labels, a few labelled rows overstate the distance,
    # on average by no more than the noise in their label distribution or the source's impurity.
    unseen = np.maximum(1 - seen[atoms] / target.weights[atoms], 0)
    noise = np.sqrt(unseen * (geometry.n_classes - 1) / seen[atoms]) / 2
    excess = ceiling * shares * np.minimum(noise, 1 - p.max(axis=1))
    bias = float(seen[atoms] @ excess / seen.sum())
    low, high = value - (linear.value - linear.low) - bias, value + (linear.high - linear.value)
    return Interval(value, max(low, 0.0), min(high, ceiling))
