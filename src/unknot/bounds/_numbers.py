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

POWERS = {"absolute": 1, "squared": 2}
"""The loss is |a - b| to this power, which is also its ϰ."""
_LARGEST = 1e60
"""Past this, the variance of a squared error overflows."""


def diagnose_numbers(outputs: Any, y: Any, outputs_t: Any, y_t: Any, loss: str) -> Diagnosis:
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
    return Diagnosis(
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
