"""A summary's verdict in plain words, for the page and the terminal alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Summary = Mapping[str, Any]

# Total variation between class mixes, and accuracy, below which a change is not worth a mention.
_NOTABLE_MIX = 0.1
_NOTABLE_GAIN = 0.01
_OPENINGS = {"none": "No shift was found.", "untested": "The target is too small to test."}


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
            f"Accuracy is {'' if measured else 'an estimated '}{percent(value)} on the target, "
            f"against {percent(summary['source_accuracy'])} on the source."
        )
    return Verdict(headline, [shift, _accuracy(summary), _trust(summary)], _advice(summary))


def _kind(summary: Summary) -> str:
    shift = summary["shift"]
    return "untested" if shift.get("feature_p_value", 0) is None else shift["kind"]


def _fully_labelled(summary: Summary) -> bool:
    return summary["n_target_labelled"] == summary["n_target"]


def _best_figure(model: Summary, summary: Summary) -> tuple[float, bool]:
    """A model's accuracy on the target, and whether it is measured."""
    if _fully_labelled(summary):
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
    if abs(after - before) < _NOTABLE_GAIN:
        figure = percent(after) if measured else f"an estimated {percent(after)}"
        return f"Accuracy is {figure}, with or without adapting."
    verb = "raise" if after > before else "lower"
    if measured:
        return f"Adapting {verb}s accuracy from {percent(before)} to {percent(after)}."
    return f"Adapting may {verb} accuracy from about {percent(before)} to about {percent(after)}."


def _accuracy(summary: Summary) -> Answer:
    estimate = summary["estimated_accuracy"]
    detail = f"Judged without target labels. The likely range is {span(estimate)}. "
    if before := summary.get("source_only"):
        detail += f"Without adapting: about {percent(before['estimated_accuracy']['value'])}. "
    detail += f"On the source: {percent(summary['source_accuracy'])}."
    return Answer("Estimated accuracy", f"About {percent(estimate['value'])}", detail)


def _is_rough(summary: Summary) -> bool:
    estimate = summary["estimated_accuracy"]
    return estimate["high"] - estimate["low"] > 0.2


def _trust(summary: Summary) -> Answer:
    question, estimate = "How far to trust that", summary["estimated_accuracy"]
    if _fully_labelled(summary):
        truth = summary["target_accuracy"]
        miss = max(estimate["low"] - truth, truth - estimate["high"])
        where = "inside" if miss <= 0 else "just outside" if miss < 0.01 else "outside"
        detail = (
            f"That is {where} the likely range. The target's labels "
            "were used for this check and the diagnosis, never for the model or the estimate."
        )
        return Answer(question, f"Your labels say {percent(truth)}", detail)

    width = round(100 * (estimate["high"] - estimate["low"]))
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
    if count := summary["n_target_labelled"]:
        truth = percent(summary["target_accuracy"])
        detail += f" On the {count:,} labelled target rows, accuracy is {truth}."
    return Answer(question, level, detail)


def _advice(summary: Summary) -> list[str]:
    advice = []
    after, measured = _best_figure(summary, summary)
    if before := summary.get("source_only"):
        if measured and after < before["target_accuracy"] - _NOTABLE_GAIN:
            advice.append("Adapting did harm here. Prefer a model trained on the source alone.")
        moved = summary.get("moved_features") or []
        if _kind(summary) == "feature" and moved and moved[0]["distance"] > 0.5:
            names = ", ".join(entry["name"] for entry in moved[:3] if entry["distance"] > 0.5)
            advice.append(f"Check for a change of unit, instrument or coding in: {names}.")
    if measured:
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
