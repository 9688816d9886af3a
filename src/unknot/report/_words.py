"""A summary's verdict in plain words, for the page and the terminal alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from unknot.bounds._partial import bounded_mean

Summary = Mapping[str, Any]

# Total variation between class mixes, and accuracy, below which a change is not worth a mention.
_NOTABLE_MIX = 0.1
_NOTABLE_GAIN = 0.01
_OPENINGS = {
    "none": "No shift was found.",
    "untested": "There are too few rows to test for a shift.",
}


@dataclass(frozen=True)
class Answer:
    question: str
    short: str
    detail: str


@dataclass(frozen=True)
class Verdict:
    headline: str
    answers: list[Answer]
    advice: list[str]
    alerts: list[str]
    """What a reader of the headline alone should also hear."""


def percent(fraction: float | None, digits: int = 0) -> str:
    """With a further digit where a share would otherwise round to all or nothing."""
    if fraction is None:
        return "–"
    margin = min(fraction, 1 - fraction) * 10 ** (digits + 2)
    return f"{100 * fraction:.{digits + (0.05 <= margin < 0.5)}f}%"


def span(estimate: Mapping[str, float]) -> str:
    return f"{percent(estimate['low']).rstrip('%')} to {percent(estimate['high'])}"


def verdict(summary: Summary) -> Verdict:
    """For the summary of ``unknot adapt`` or ``unknot diagnose``."""
    if summary["command"] == "adapt":
        shift = _shift(summary)
        opening = _OPENINGS.get(_kind(summary), f"{shift.short} shifted.")
        headline = f"{opening} {_effect(summary)}"
    else:
        shift = _output_shift(summary)
        value, measured = _best_figure(summary, summary)
        headline = (
            f"Accuracy is {'' if measured else 'an estimated '}{percent(value)}"
            f"{_where_measured(summary) or ' on the target'}, "
            f"against {percent(summary['source_accuracy'])} on the source."
        )
    alerts = _suspect_features(summary)
    if _miss(summary) > _NOTABLE_GAIN:
        alerts.insert(0, "The target's labels put the accuracy outside the estimate's range.")
    return Verdict(headline, [shift, _accuracy(summary), _trust(summary)], _advice(summary), alerts)


def measured_range(accuracy: float, summary: Summary) -> dict[str, float]:
    """Where the whole target's accuracy lies, given that of its labelled rows (Clopper-Pearson)."""
    if _fully_labelled(summary):
        return {"low": accuracy, "high": accuracy}
    right = round(accuracy * summary["n_target_labelled"])
    wrong = summary["n_target_labelled"] - right
    found = bounded_mean(np.array([1.0, 0.0]), np.array([right, wrong]), 1.0)
    return {"low": found.low, "high": found.high}


def _kind(summary: Summary) -> str:
    shift = summary["shift"]
    return "untested" if shift.get("feature_p_value", 0) is None else shift["kind"]


def _fully_labelled(summary: Summary) -> bool:
    return summary["n_target_labelled"] == summary["n_target"]


def _width(interval: Mapping[str, float]) -> float:
    return interval["high"] - interval["low"]


def _miss(summary: Summary) -> float:
    """The gap between what the labels allow and the estimate's range. Negative if they overlap."""
    if not summary["n_target_labelled"]:
        return -1.0
    estimate = summary["estimated_accuracy"]
    allowed = measured_range(summary["target_accuracy"], summary)
    return max(estimate["low"] - allowed["high"], allowed["low"] - estimate["high"])


def _labels_decide(summary: Summary) -> bool:
    """Whether the target's labels are sharper than the estimate, or contradict it."""
    if not summary["n_target_labelled"]:
        return False
    estimate = summary["estimated_accuracy"]
    allowed = measured_range(summary["target_accuracy"], summary)
    agree = allowed["low"] <= estimate["value"] <= allowed["high"]
    return _width(allowed) <= _width(estimate) or not agree


def _where_measured(summary: Summary) -> str:
    if _fully_labelled(summary) or not _labels_decide(summary):
        return ""
    return f" on {_labelled_rows(summary)}"


def _labelled_rows(summary: Summary) -> str:
    count = summary["n_target_labelled"]
    return "the one labelled target row" if count == 1 else f"the {count:,} labelled target rows"


def _best_figure(model: Summary, summary: Summary) -> tuple[float, bool]:
    """A model's accuracy on the target, and whether it is measured."""
    if _labels_decide(summary):
        return model["target_accuracy"], True
    return model["estimated_accuracy"]["value"], False


def _mix_change(summary: Summary) -> tuple[float, str]:
    before, after = summary["source_proportions"], summary["proportions"]
    change = {name: abs(after[name] - before[name]) for name in summary["classes"]}
    most = max(change, key=change.__getitem__)
    return sum(change.values()) / 2, (
        f"Class {most} moves most, from {percent(before[most])} of rows to an estimated "
        f"{percent(after[most])}."
    )


def _shift(summary: Summary) -> Answer:
    change, largest = _mix_change(summary)
    detail = summary["shift"]["explanation"]
    match _kind(summary):
        case "untested":
            return Answer("What shifted", "Unknown", detail)
        case "none":
            return Answer("What shifted", "Nothing detectable", detail)
        case "label":
            return Answer("What shifted", "The class mix", f"{detail} {largest}")
        case _ if change >= _NOTABLE_MIX:
            return Answer("What shifted", "The features and class mix", f"{detail} {largest}")
        case _:
            return Answer("What shifted", "The features", detail)


def _output_shift(summary: Summary) -> Answer:
    """Only a model's outputs are known, and features can move without moving those."""
    match _kind(summary):
        case "untested":
            return Answer("What shifted", "Unknown", summary["shift"]["explanation"])
        case "none":
            detail = "The model's outputs look as they do on the source."
            return Answer("What shifted", "Nothing detectable", detail)
        case "label":
            detail = f"A new class mix explains the outputs. {_mix_change(summary)[1]}"
            return Answer("What shifted", "The class mix", detail)
        case _:
            detail = "No mix of the source's classes explains the model's outputs."
            return Answer("What shifted", "The features", detail)


def _effect(summary: Summary) -> str:
    after, measured = _best_figure(summary, summary)
    before, _ = _best_figure(summary["source_only"], summary)
    where = _where_measured(summary)
    if abs(after - before) < _NOTABLE_GAIN:
        figure = percent(after) if measured else f"an estimated {percent(after)}"
        return f"Accuracy is {figure}{where}, with or without adapting."
    verb = "raise" if after > before else "lower"
    if measured:
        return f"Adapting {verb}s accuracy from {percent(before)} to {percent(after)}{where}."
    return f"Adapting may {verb} accuracy from about {percent(before)} to about {percent(after)}."


def _accuracy(summary: Summary) -> Answer:
    estimate = summary["estimated_accuracy"]
    detail = f"Judged without target labels. The likely range is {span(estimate)}. "
    if before := summary.get("source_only"):
        detail += f"Without adapting: about {percent(before['estimated_accuracy']['value'])}. "
    detail += f"On the source: {percent(summary['source_accuracy'])}."
    return Answer("Estimated accuracy", f"About {percent(estimate['value'])}", detail)


def _is_rough(summary: Summary) -> bool:
    return _width(summary["estimated_accuracy"]) > 0.2


def _trust(summary: Summary) -> Answer:
    question, estimate = "How far to trust that", summary["estimated_accuracy"]
    truth = summary["target_accuracy"]
    if _labels_decide(summary):
        detail = (
            f"{_check(summary)} The target's labels were used for this check and the diagnosis, "
            "never for the model or the estimate."
        )
        return Answer(question, f"Your labels say {percent(truth)}", detail)

    width = round(100 * _width(estimate))
    if _kind(summary) in ("none", "label"):
        reason = "No class seems to have changed, which is when such estimates work best."
    else:
        reason = "If one class now looks like another did, nothing shows it without labels."
    level = "Moderately"
    if _is_rough(summary):
        level = "Only roughly"
    elif width <= 10 and _kind(summary) in ("none", "label"):
        level = "Well"
    detail = f"The range is {width} points wide. {reason}"
    if summary["n_target_labelled"]:
        detail += f" {_check(summary)}"
    return Answer(question, level, detail)


def _check(summary: Summary) -> str:
    """The estimate, held against the target's labels."""
    truth = summary["target_accuracy"]
    if not _fully_labelled(summary):
        return (
            f"If picked at random, {_labelled_rows(summary)} put the accuracy at "
            f"{span(measured_range(truth, summary))} (a 95% interval)."
        )
    if (miss := _miss(summary)) <= 0:
        return "That is inside the likely range."
    side = "above" if truth > summary["estimated_accuracy"]["high"] else "below"
    return f"That is {max(100 * miss, 0.1):.1f} points {side} the likely range."


def _suspect_features(summary: Summary) -> list[str]:
    moved = summary.get("moved_features") or []
    names = [entry["name"] for entry in moved[:3] if entry["distance"] > 0.5]
    if _kind(summary) != "feature" or not names:
        return []
    return [f"Check for a change of unit, instrument or coding in: {', '.join(names)}."]


def _advice(summary: Summary) -> list[str]:
    advice = []
    if summary["n_target_labelled"] and (before := summary.get("source_only")):
        at_best = measured_range(summary["target_accuracy"], summary)["high"]
        if at_best < before["target_accuracy"] - _NOTABLE_GAIN:
            advice.append("Adapting did harm here. Prefer a model trained on the source alone.")
    advice += _suspect_features(summary)
    if _fully_labelled(summary):
        advice.append("Every target row has a label, so consider training on the target itself.")
    elif not summary["n_target_labelled"] and (_is_rough(summary) or _kind(summary) != "none"):
        advice.append(
            "Label about 50 target rows, picked at random, leave the other labels empty, and run "
            "again. That measures accuracy and entanglement, which no estimate can replace."
        )
    if summary["source_accuracy"] < max(summary["source_proportions"].values()) + 0.05:
        advice.append(
            "Even on the source, the model barely beats guessing the largest class. Better "
            "features will help more than adapting."
        )
    return advice
