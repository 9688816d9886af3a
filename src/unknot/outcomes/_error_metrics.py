"""A regressor's metrics from labelled rows, with 95% intervals."""

import numpy as np
from scipy.special import stdtrit

from unknot._interval import Interval
from unknot._typing import Floats
from unknot.data._sampling import effective_rows
from unknot.outcomes._metrics import Metrics

ERROR_METRICS = ("mae", "rmse", "bias", "r2")
"""The names of a regressor's metrics. The bias is the mean of prediction less outcome."""
_PRIOR_ROWS, _LARGEST_REACH = 2, 10.0


def error_metrics(predicted: Floats, y: Floats, weights: Floats) -> dict[str, float]:
    """R² is left out where the outcome does not vary."""
    errors, shares = predicted - y, weights / weights.sum()
    found = {"mae": shares @ np.abs(errors), "rmse": np.sqrt(shares @ errors**2)}
    found["bias"] = shares @ errors
    if np.ptp(y):
        found["r2"] = 1 - found["rmse"] ** 2 / (shares @ (y - shares @ y) ** 2)
    return {name: float(value) for name, value in found.items()}


def measured_errors(predicted: Floats, y: Floats, weights: Floats, share: float = 1.0) -> Metrics:
    """``share`` is of the batch's rows that these are. If it is 1, the figures are exact."""
    values, errors = error_metrics(predicted, y, weights), predicted - y
    shares, n = weights / weights.sum(), effective_rows(weights)
    units = stdtrit(max(n - 1, 1), 0.975) * np.sqrt(max(1 - share, 0) / max(n - 1, 0.5))

    def relative(sizes: Floats) -> Floats:
        return sizes / (shares @ sizes) if sizes.any() else np.ones(len(sizes))

    def factors(influence: Floats, usual: float) -> Floats:
        """On a log scale. A sample tends to lack the largest errors, so it reaches further up."""
        variance = (n * shares @ influence**2 + _PRIOR_ROWS * usual) / (n + _PRIOR_ROWS)
        skew = np.clip(shares @ influence**3 / variance**1.5 / np.sqrt(n), -1, 1)
        reach = (
            units * np.sqrt(variance) * np.array([0, min(skew, 0) / 2 - 1, max(skew, 0) / 2 + 1])
        )
        return np.exp(reach.clip(-_LARGEST_REACH, _LARGEST_REACH))

    squares = relative(errors**2)
    spread = np.sqrt(shares @ (errors - values["bias"]) ** 2) if len(y) > 1 else values["rmse"]
    found = {
        "mae": values["mae"] * factors(relative(np.abs(errors)) - 1, 1),
        "rmse": values["rmse"] * np.sqrt(factors(squares - 1, 5)),
        "bias": values["bias"] + units * spread * np.array([0, -1, 1]),
    }
    if "r2" in values:
        influence = squares - relative((y - shares @ y) ** 2)
        found["r2"] = 1 - (1 - values["r2"]) * factors(influence, 5)[[0, 2, 1]]
    return dict.fromkeys(ERROR_METRICS) | {n: Interval(*ends.tolist()) for n, ends in found.items()}


def measured_fall(before: Floats, after: Floats, weights: Floats, share: float = 1.0) -> Interval:
    """The fall in the absolute error, from two models' errors on the same rows."""
    fall = measured_errors(np.abs(before), np.abs(after), weights, share)["bias"]
    assert fall is not None
    return fall
