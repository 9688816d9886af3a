"""Entanglement between label distributions (Definition 3.3), from one label a row.

Two rows with one output and one law of labels often differ in label by chance. So the plan's arcs
are pooled into cells of like outputs, and the labels at their two ends are compared cell by cell.
"""

from dataclasses import astuple, replace
from typing import NamedTuple, Self

import numpy as np

from unknot._interval import Interval
from unknot._typing import Floats, Ints, totals
from unknot.bounds._coupling import Coupling, label_laws
from unknot.bounds._diagnosis import Diagnosis
from unknot.bounds._losses import Geometry

Z = 1.96
_STEPS, _LOGIT_RANGE = 512, 16.0
_CLEAR_Z, _MOST_RIVALS = 4.0, 200
"""With ten classes, chance gives one a rival in about one diagnosis of 200."""
_HIDDEN = 0.5
"""About the most that `corrected` loses of a true difference, in standard errors."""


class Guessed(NamedTuple):
    """What stands in for the target's labels, summed over each atom's rows: a column a class."""

    counts: Floats
    corrections: Floats | None = None
    """The labelled rows' weighted errors. Added to ``counts``, they leave no bias."""
    variances: Floats | None = None

    @classmethod
    def of(cls, guesses: Floats, atoms: Ints) -> Self:
        return cls(_sum_by(atoms, guesses))

    @classmethod
    def checked(cls, guesses: Floats, atoms: Ints, rows: Ints, y: Ints, weights: Floats) -> Self:
        """The labelled ``rows`` each stand for ``weights`` rows."""
        own, size = guesses[rows], int(atoms.max()) + 1
        errors = np.eye(guesses.shape[1])[y] - own
        # A few labels may show no error at all, so the errors that were expected count too.
        variances = (weights * np.maximum(weights - 1, 0))[:, None] * np.maximum(
            errors**2, own - own**2
        )
        parts = (_sum_by(atoms[rows], x, size) for x in (weights[:, None] * errors, variances))
        return cls(_sum_by(atoms, guesses), *parts)


def n_cells(rows: float) -> int:
    """Even, so that two mirrored classes part in the middle. It grows as a histogram's bins do."""
    return 2 * max(1, round(rows ** (1 / 3) / 4))


def corrected(net: Floats, gross: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """The size of each ``net`` difference without its noise, and what that noise may still hide.

    ``gross`` is the sum of the sizes of the rows' own differences. Each row counts in the
    direction that the other rows of its cell point, so with no true difference the mean is 0.
    """
    step, error = variance / np.maximum(gross, 1e-300), np.sqrt(variance) + 1e-100
    up, down = (np.tanh(1.5 * (net + side * step) / error) for side in (-1, 1))
    size = (gross + net) / 2 * up - (gross - net) / 2 * down
    return size, _HIDDEN * error * np.exp(-((net / error) ** 2) / 8)


def pooled_entanglement(
    plan: Coupling, geometry: Geometry, guessed: Guessed | None = None
) -> Interval:
    """With a 95% interval. Total variation is a sum over classes, so each has its own cells."""
    source, target, mass = plan.source, plan.target, plan.mass
    counts, corrections, variances = guessed or Guessed(target.counts)
    ids = slice(None) if guessed is None else target.ids  # A subsample has only some atoms.
    counts = counts[ids]
    sizes = counts.sum(axis=1, keepdims=True)
    # About one row's share of the mass, which sets the size of the noise.
    unit = (source.mass / source.counts.sum(axis=1))[plan.rows] / 2
    unit += (target.mass / sizes[:, 0])[plan.columns] / 2
    grain = float(mass @ unit)
    n_read = 1 if geometry.n_classes == 2 else geometry.n_classes  # One mirrors the other.

    def at(values: Floats, atoms: Ints) -> Floats:
        return np.ascontiguousarray(values[:, :n_read].T).take(atoms, axis=1)

    u, p = at(source.points, plan.rows), at(label_laws(source.counts), plan.rows)
    v, q = at(target.points, plan.columns), at(counts / sizes, plan.columns)
    net: Floats = q - p
    gross: Floats = p + q - 2 * p * q
    noise: Floats = gross * unit
    rows = 1 / grain
    if corrections is not None and variances is not None:
        shift = at(corrections[ids] / sizes, plan.columns)
        added = at(variances[ids] * target.mass[:, None] / sizes**2, plan.columns)
        rows /= 1 + added.sum(axis=0) @ mass / (noise.sum(axis=0) @ mass + grain**2)
        net, gross, noise = net + shift, gross + np.abs(shift), noise + added

    # Midpoints favour neither end. Few labels get fewer cells, but enough that little cancels.
    outputs, size = (u + v) / 2, n_cells((rows / grain) ** 0.5 / geometry.n_classes)
    cells = np.array([_cells(column, mass, size) for column in outputs])
    if 2 < geometry.n_classes <= _MOST_RIVALS:
        cells += size * _is_gaining(outputs, mass, net, noise)
    cells = (cells + 2 * size * np.arange(n_read)[:, None]).ravel()
    shares, net, gross, noise, drift = (
        totals(cells, (x * mass).ravel(), 2 * size * n_read)
        for x in (np.ones_like(u), net, gross, noise, v - u)
    )
    if corrections is None:  # The variance is about each cell's mean, as the errors' already is.
        noise *= np.clip(1 - net**2 / np.maximum(gross * shares, 1e-300), 0, 1)

    # Two samples of one law also differ in their outputs, and the labels follow those.
    centred = u - (u @ mass)[:, None]
    spreads = centred**2 @ mass
    slopes = np.clip((centred * p) @ mass / (spreads + 1e-12), 0, 1)
    by_chance = min(np.sqrt(2 * grain * spreads).sum() / (np.abs(drift).sum() + 1e-100), 1) ** 2
    net -= by_chance * np.repeat(slopes, 2 * size) * drift
    variance = noise.sum() + (1 - by_chance) * 2 * grain * spreads @ slopes**2

    gaps, hidden = corrected(net, gross, noise)
    ceiling, scale = float(geometry.label_costs.max()), geometry.n_classes / n_read / 2
    value, margin = scale * gaps.sum(), Z * np.sqrt(scale * variance) + 1 / rows
    # Also allow for changes too rare to have shown in any row.
    high = max(value, 0) + margin + scale * hidden.sum() + 2 / rows
    return Interval(*(ceiling * np.clip([value, value - margin, high], 0, 1)).tolist())


def _cells(chances: Floats, mass: Floats, size: int) -> Ints:
    """Ranges of one class's probability, which hold equal shares of its labels' spread."""
    bounded = np.clip(chances, 1e-7, 1 - 1e-7)
    logits = np.clip(np.log(bounded / (1 - bounded)) / _LOGIT_RANGE, -1, 1)
    steps = np.rint((logits + 1) * (_STEPS / 2)).astype(int)
    spread = totals(steps, mass * np.sqrt(bounded * (1 - bounded) + 1e-4))
    places = (np.cumsum(spread) - spread / 2) / spread.sum()
    return np.minimum(places * size, size - 1).astype(int)[steps]


def _is_gaining(outputs: Floats, mass: Floats, net: Floats, noise: Floats) -> Ints:
    """Where a class gains, if that clearly depends on the other classes' outputs.

    Its gains and losses would else cancel within a cell. Two patterns are looked for: a class takes
    a share of a rival's labels, or each class's odds are multiplied by a factor.
    """
    gram, n_classes = (outputs * mass) @ outputs.T, len(outputs)
    fit = np.linalg.pinv(gram, hermitian=True) @ outputs
    slopes, variances = (net * mass) @ fit.T, (noise * mass) @ (fit**2).T
    is_own = np.eye(n_classes, dtype=bool)
    is_rival = (slopes**2 > _CLEAR_Z**2 * variances + 1e-12) & ~is_own
    has_rival = is_rival.any(axis=1, keepdims=True)
    gains = slopes * (is_rival | is_own) @ outputs * has_rival

    change = net @ mass
    if np.sum(change**2 / (noise @ mass + 1e-100)) > n_classes + _CLEAR_Z * np.sqrt(4 * n_classes):
        tilt = np.linalg.pinv(np.diag(outputs @ mass) - gram, 1e-9, hermitian=True) @ change
        gains = np.where(has_rival, gains, tilt[:, None] - tilt @ outputs)
    return (gains > 0).astype(int)


def relabelled_risks(plan: Coupling, geometry: Geometry) -> Floats:
    """For each target atom and label, the mean loss of the source outputs that it is joined to."""
    losses = geometry.to_labels(plan.source.points).take(plan.rows, axis=0)
    shares = plan.mass / plan.target.mass[plan.columns]
    return _sum_by(plan.columns, shares[:, None] * losses, len(plan.target))


def with_pooled(found: Diagnosis, tangle: Interval, relabelled: Interval) -> Diagnosis:
    """Put ``tangle`` in the bound, with what pooling moved out of it.

    ``relabelled`` is the risk of the source's outputs against the target labels that the plan
    joins them to. The target risk is at most ϰ times that plus ϰ W_f, by the triangle inequality.
    Single rows' entanglement covers its excess over the source risk; a pooled one may fall short.
    """
    kappa, distance = found.kappa, found.marginal_distance
    sums = found.wrr + kappa**2 * np.array(astuple(tangle))
    bounds = np.maximum(sums, kappa * (distance + np.array(astuple(relabelled))))
    if found.estimator != "exact" or found.n_labelled < found.n_target:
        bounds = np.maximum(bounds, found.target_risk or 0)  # Separate estimates may cross.
    value, low, high = bounds.tolist()
    return replace(
        found,
        pooled=True,
        label_entanglement=tangle.value,
        pooling_cost=value - float(sums[0]),
        intervals=found.intervals
        | {"label_entanglement": (tangle.low, tangle.high), "oracle_bound": (low, high)},
    )


def _sum_by(groups: Ints, values: Floats, size: int = 0) -> Floats:
    return np.column_stack([totals(groups, column, size) for column in values.T])
