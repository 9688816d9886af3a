"""The bounds for a model that predicts a number. On a line, every optimal plan is a sort."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import stdtrit

from unknot._errors import InputError
from unknot._interval import Interval
from unknot._labels import as_labels, is_missing
from unknot._typing import Floats, Ints, totals
from unknot.bounds._diagnosis import NEED_ALL_LABELS, NEED_SOME_LABELS, Diagnosis
from unknot.bounds._pooling import corrected, n_cells, with_pooled

POWERS = {"absolute": 1, "squared": 2}
"""The loss is |a - b| to this power, which is also its ϰ."""
_LARGEST = 1e60
"""Past this, the variance of a squared error overflows."""


def diagnose_numbers(
    outputs: Any, y: Any, outputs_t: Any, y_t: Any, loss: str, pool: bool
) -> Diagnosis:
    power = POWERS[loss]
    u, y = _read(outputs, y, "source")
    v, z = _read(outputs_t, y_t, "target")
    known = ~np.isnan(z)
    rows, columns, mass = _in_order(len(u), len(v))
    terms: dict[str, Any] = {}
    lacking = dict.fromkeys(NEED_SOME_LABELS + NEED_ALL_LABELS, "needs target labels")
    source_risk = float(np.mean(np.abs(u - y) ** power))
    distance = float(mass @ np.abs(u[rows] - v[columns]) ** power)
    if known.any():
        # The plan needs no labels, so each labelled row is a fair draw of its entanglement.
        gaps = totals(columns, len(v) * mass * np.abs(y[rows] - z[columns]) ** power)
        risk, tangle = _mean(np.abs(v - z) ** power), _mean(gaps)
        terms = {"target_risk": risk.value, "label_entanglement": tangle.value}
        lacking = dict.fromkeys(NEED_ALL_LABELS, "needs a label in every target row")
        wrr = power**2 * source_risk + power * distance
        if not known.all():
            terms["intervals"] = {
                "target_risk": (risk.low, risk.high),
                "label_entanglement": (tangle.low, tangle.high),
                "oracle_bound": (wrr + power**2 * tangle.low, wrr + power**2 * tangle.high),
            }
    if known.all():
        i, j, lacking = (
            np.argsort(y, kind="stable")[rows],
            np.argsort(z, kind="stable")[columns],
            {},
        )
        terms["label_distance"] = float(mass @ np.abs(y[i] - z[j]) ** power)
        terms["prediction_entanglement"] = float(mass @ np.abs(u[i] - v[j]) ** power)
    labels = np.sort(z if known.all() else y)
    ranks, places, shares = _in_order(len(labels), len(v))
    found = Diagnosis(
        task="regression",
        loss=loss,
        kappa=float(power),
        diameter=float(np.ptp(np.concatenate([u, y, v, z[known]])) ** power),
        n_source=len(u),
        n_target=len(v),
        n_labelled=int(known.sum()),
        source_risk=source_risk,
        marginal_distance=distance,
        risk_floor=float(shares @ np.abs(labels[ranks] - v[places]) ** power),
        risk_floor_basis="labels" if known.all() else "source",
        not_computed=lacking | {"estimated_entanglement": "needs class probabilities"},
        **terms,
    )
    if not (pool and known.any()):
        return found
    y, z = _untied(u, y), _untied(v, z)
    losses = totals(columns, len(v) * mass * np.abs(u[rows] - z[columns]) ** power)
    # Two samples of one law also differ in their outputs, and the labels follow those.
    drift, below = v[columns] - u[rows], np.arange(1, len(u)) / len(u)
    both = 1 / len(u) + 1 / len(v)
    slope = np.clip(np.mean((u - u.mean()) * (y - y.mean())) / (u.var() + 1e-300), 0, 1)
    usual = np.diff(u) @ np.sqrt(below * (1 - below) * both)
    by_chance = min(float(usual / (mass @ np.abs(drift) + 1e-100)), 1.0) ** 2
    # Both labels move by one amount, which keeps their distance and takes the trend out of a cell.
    a, b = y[rows] - u[rows], z[columns] - u[rows] - by_chance * slope * drift
    seen = ~np.isnan(b)
    mass = mass[seen] / mass[seen].sum()
    grain = sum(float(np.sum(totals(ends[seen], mass) ** 2)) for ends in (rows, columns)) / 2
    variance = (1 - by_chance) * slope**2 * u.var() * both
    return with_pooled(
        found, _pooled(a[seen], b[seen], mass, grain, variance, power), _mean(losses)
    )


def _untied(outputs: Floats, labels: Floats) -> Floats:
    """Shuffle the labels of equal outputs, so that a cell's edge does not part high from low."""
    if np.diff(outputs).all():
        return labels
    return labels[np.lexsort((np.random.default_rng(0).random(len(labels)), outputs))]


def _pooled(
    a: Floats, b: Floats, mass: Floats, grain: float, variance: float, power: int
) -> Interval:
    """Cell by cell, the area between the distribution functions of ``a`` and ``b``, less noise."""
    size, value, hidden = n_cells(1 / grain), 0.0, 0.0
    places = (np.cumsum(mass) - mass / 2) * size
    for cell in np.split(np.arange(len(a)), np.flatnonzero(np.diff(places.astype(int))) + 1):
        shares, gaps, both = mass[cell], b[cell] - a[cell], np.concatenate([a[cell], b[cell]])
        order, signs = np.argsort(both), np.sign(gaps)
        widths, steps = np.diff(both[order]), np.concatenate([shares, -shares])[order]
        net = np.cumsum(steps)[:-1]
        gross = np.maximum(np.cumsum(steps * np.tile(signs, 2)[order])[:-1], np.abs(net))
        sizes, unseen = corrected(net, gross, grain * np.maximum(gross - net**2 / shares.sum(), 0))
        cost = area = float(widths @ np.abs(net))
        if power == 2:
            cost = _squared_distance(a[cell], b[cell], shares)
        kept = (widths @ sizes) / (area + 1e-300)
        value += cost * np.sign(kept) * abs(kept) ** power
        hidden += float(widths @ unseen)
        variance += grain * shares @ (gaps - shares @ gaps / shares.sum()) ** 2
    # The margins are in the outcome's unit, so they go on the root of a squared distance.
    root, freedom = max(value, 0) ** (1 / power), min(1 / grain, len(a)) - size
    margin = stdtrit(freedom, 0.975) * np.sqrt(variance * power) if freedom > 0.9 else np.inf
    ends = np.array([root, max(root - margin, 0), root + margin + hidden]) ** power
    return Interval(*ends.tolist())


def _squared_distance(a: Floats, b: Floats, mass: Floats) -> float:
    """The cost of sorting ``a`` onto ``b``, both weighted by ``mass``."""
    i, j = np.argsort(a), np.argsort(b)
    ends = np.cumsum(mass[i]), np.cumsum(mass[j])
    cuts = np.sort(np.concatenate([[0], *ends]), kind="stable")
    low, high = (np.searchsorted(x[:-1], (cuts[1:] + cuts[:-1]) / 2) for x in ends)
    return float(np.diff(cuts) @ (a[i[low]] - b[j[high]]) ** 2)


def _in_order(n: int, m: int) -> tuple[Ints, Ints, Floats]:
    """The arcs that join n sorted rows to m sorted rows, and their masses."""
    cuts = np.sort(np.concatenate([np.arange(n + 1) * m, np.arange(1, m) * n]), kind="stable")
    widths = np.diff(cuts)
    starts = cuts[:-1][widths > 0]
    return starts // m, starts // n, widths[widths > 0] / (n * m)


def _mean(losses: Floats) -> Interval:
    """Of all rows, from those that are not NaN. Losses are skewed, so the interval is in logs."""
    seen = losses[~np.isnan(losses)]
    n, mean = len(seen), float(seen.mean())
    if n == len(losses):
        return Interval(mean, mean, mean)
    if n == 1 or not mean:
        return Interval(mean, 0.0, np.inf)
    error = seen.std(ddof=1) / mean * np.sqrt(1 / n - 1 / len(losses))
    factor = float(np.exp(stdtrit(n - 1, 0.975) * error))
    return Interval(mean, mean / factor, mean * factor)


def _read(outputs: Any, labels: Any, side: str) -> tuple[Floats, Floats]:
    """Predictions and outcomes, sorted by the first and then by the second."""
    if np.ndim(outputs) == 2 and np.shape(outputs)[1] > 1:
        raise InputError(
            f"{side}_outputs has shape {np.shape(outputs)}, but this loss is for one predicted "
            "number a row. For class probabilities, pass loss='euclidean'."
        )
    u = _as_numbers(outputs, f"{side}_outputs")
    if labels is None and side == "source":
        raise InputError("source_labels is required: the source is the labelled domain.")
    y = u * np.nan if labels is None else _as_numbers(labels, f"{side}_labels", side == "target")
    if len(y) != len(u):
        raise InputError(f"{side}_labels has {len(y)} labels for {len(u)} rows of outputs.")
    order = np.lexsort((y, u))
    return u[order], y[order]


def _as_numbers(values: Any, name: str, may_lack: bool = False) -> Floats:
    cells = as_labels(values, name)
    missing = is_missing(cells)
    if not len(cells):
        raise InputError(f"{name} has no rows.")
    if missing.any() and not may_lack:
        raise InputError(f"{name} has no value in row {missing.argmax()}. Drop such rows.")
    numbers = np.full(len(cells), np.nan)
    if cells.dtype.kind not in "fiub":
        for row in np.flatnonzero(~missing):
            if cells.dtype.kind != "O" or not isinstance(cells[row], Real | Decimal):
                raise InputError(
                    f"{name} must be numbers, but row {row} is {cells[[row]].tolist()[0]!r}. "
                    "Convert it, or for classes pass probabilities and loss='euclidean'."
                )
    numbers[~missing] = cells[~missing]
    if (huge := np.abs(numbers) > _LARGEST).any():
        raise InputError(
            f"{name} holds {numbers[huge][0]:g} in row {huge.argmax()}. Pass finite numbers "
            f"below {_LARGEST:g}: drop such rows, or change the unit."
        )
    return numbers
