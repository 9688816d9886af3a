"""Figures as people read them."""

import math

from unknot._interval import Interval

METRIC_NAMES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "roc_auc": "ROC AUC",
    "average_precision": "Average precision",
}
ERROR_NAMES = {"mae": "MAE", "rmse": "RMSE", "bias": "Bias", "r2": "R²"}


def percent(fraction: float | None, digits: int = 0) -> str:
    """With a further digit where a share would otherwise round to all or nothing."""
    if fraction is None or math.isnan(fraction):
        return "–"
    margin = min(fraction, 1 - fraction) * 10 ** (digits + 2)
    return f"{100 * fraction:.{digits + (0.05 <= margin < 0.5)}f}%"


def span(estimate: Interval) -> str:
    return f"{percent(estimate.low).rstrip('%')} to {percent(estimate.high)}"


def figure(found: Interval | None) -> str:
    """With its range, if it has one."""
    if found is None:
        return "–"
    return percent(found.value, 1) + f" ({span(found)})" * (found.width > 0)


def amount(value: float | None) -> str:
    """In the outcome's own unit, to three digits."""
    if value is None or math.isnan(value):
        return "–"
    text = f"{value:,.0f}" if 99.95 <= abs(value) < 1e12 else f"{value:#.3g}" if value else "0"
    return text.replace("-", "−", value < 0)


def amounts(found: Interval | None) -> str:
    """With its range, if it has one."""
    if found is None:
        return "–"
    ends = f" ({amount(found.low)} to {amount(found.high)})"
    return amount(found.value) + ends * (found.width > 0)


def points(difference: float) -> str:
    """A difference of two accuracies, with its sign."""
    return f"{100 * difference:+.1f}".replace("-", "−") if round(difference, 3) else "0"


def number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"
