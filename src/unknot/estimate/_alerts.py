"""Rules such as ``recall<0.6`` or ``recall drops 0.1``, and the alerts that they raise."""

import math
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from unknot._errors import InputError, UnknotWarning
from unknot._interval import Interval
from unknot._plain import plain
from unknot.data._sampling import FEWEST_ROWS
from unknot.evidence._shift import LEVEL
from unknot.outcomes._batch import Batch
from unknot.outcomes._error_metrics import ERROR_METRICS
from unknot.outcomes._metrics import METRICS, Metrics
from unknot.report import amounts, figure

_RULE = re.compile(
    r"([a-z][\w -]*?)\s*([<>]=?|(?<= )drops|(?<= )rises)(?: by)?"
    r"\s*(-?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*(%?)"
)
_EVENTS = ("broken", "new_class")
_RAREST = 1e-6
_OF_FLAGGED = ("precision", "f1")
_ALIASES = {"auc": "roc_auc", "ap": "average_precision", "r²": "r2"}


@dataclass(frozen=True)
class Alert:
    """A rule that fired.

    Attributes
    ----------
    rule : str
        As it was written.
    metric : str
        The metric that it is about.
    limit, value, low, high : float
        The rule's limit, and the metric with its range.
    whole_range : bool
        True if the whole range is past the limit, and false if only the estimate is.
    is_silent : bool
        True if the metric is undefined because the model has stopped flagging rows.
    """

    rule: str
    metric: str
    limit: float
    value: float
    low: float
    high: float
    whole_range: bool
    is_silent: bool = False

    def __str__(self) -> str:
        if self.is_silent:
            return f"{self.rule}: the model flagged no row at all, so it counts as 0."
        found = Interval(self.value, self.low, self.high)
        doubt = " It may be a false alarm, as part of that range is fine." * (not self.whole_range)
        shown = (amounts if self.metric in ERROR_METRICS else figure)(found)
        return f"{self.rule}: it is {'about ' * (found.width > 0)}{shown}.{doubt}"

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self) | {"message": str(self)})


@dataclass(frozen=True, kw_only=True)
class Incident(Alert):
    """An `Alert` whose evidence was gathered over periods, at a stated rate of false alarms.

    Attributes
    ----------
    segment, column : str or None
        The segment that fell, or the column that broke. None for all the rows, or for the scores.
    since, fired, cleared : str or None
        The periods in which it probably began, became sure, and ended. None while it lasts.
    basis : {"labels", "estimate", "rows"}
        What shows it. A broken column shows in the rows themselves.
    chance : float
        At most how often, per period, a sound model gives any rule evidence as strong.
    finding, cause, advice : str
        What happened, the likely cause, and what to do.
    span : range
        The positions of the periods in which it fires.
    """

    segment: str | None = None
    column: str | None = None
    since: str
    fired: str
    cleared: str | None
    basis: str
    chance: float
    finding: str
    cause: str
    advice: str
    span: range = field(repr=False)

    @property
    def title(self) -> str:
        return self.rule + f" in {self.segment}" * bool(self.segment)

    @property
    def headline(self) -> str:
        where = f" in {self.segment}" * bool(self.segment) + f" since {self.since}" * bool(
            self.since
        )
        return f"Alert{where}: {self.finding}."

    @property
    def certainty(self) -> str:
        if self.basis == "estimate":
            return "No labels confirm it yet."
        periods = float(f"{1 / max(self.chance, _RAREST):.1g}")
        return f"Chance gives such evidence about once in {periods:,.0f} periods, or less."

    def __str__(self) -> str:
        if self.cleared:
            return f"{self.title}: from {self.since}, cleared in {self.cleared}. {self.finding}."
        since = f", since {self.since}" * bool(self.since)
        return (
            f"{self.title}{since}: {self.finding}. {self.certainty} Likely cause: {self.cause} "
            f"What to do: {self.advice}"
        )

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in super().to_dict().items() if name != "span"}


class Rule(NamedTuple):
    """``sign`` is a comparison, "drops", "rises", or nothing for an event such as "broken"."""

    text: str
    metric: str
    sign: str
    limit: float
    is_relative: bool = False

    @property
    def is_limit(self) -> bool:
        """Whether it judges each batch alone. The others gather evidence over periods."""
        return self.sign.startswith(("<", ">"))

    @classmethod
    def parse(cls, text: str, task: str = "classification") -> Self:
        metrics = ERROR_METRICS if task == "regression" else METRICS
        if (event := re.sub("[ -]", "_", str(text).strip().lower())) in _EVENTS:
            if event == "new_class" and task == "regression":
                raise InputError(f"The alert {text!r} is for classes, but the task is regression.")
            return cls(text, event, "", math.nan)
        if not (match := _RULE.fullmatch(str(text).strip().lower())):
            raise InputError(
                f"The alert {text!r} is not a rule. Write one such as "
                '"recall drops 0.1", "mae rises 20%", "broken", "new_class" or "recall<0.6". '
                "In a shell, keep the quotes."
            )
        name = re.sub("[ -]", "_", match[1])
        if (metric := _ALIASES.get(name, name)) not in metrics:
            raise InputError(f"The alert {text!r} names no metric. Use {', '.join(metrics)}.")
        limit = float(match[3]) / (100 if match[4] else 1)
        if match[2] in ("drops", "rises"):
            worse = "rises" if metric in ("mae", "rmse") else "drops"
            if match[2] != worse and metric != "bias":
                raise InputError(f"The alert {text!r} is for a better model. Write {worse!r}.")
            if limit <= 0:
                raise InputError(f"The change in {text!r} must be above 0.")
            if metric in ("mae", "rmse") and match[4]:
                return cls(text, metric, worse, limit, is_relative=True)
        if metric in ("mae", "rmse", "bias") and match[4]:
            raise InputError(f"The limit of {text!r} must be in the outcome's unit, not in %.")
        if limit < 0 and metric not in ("bias", "r2"):
            raise InputError(f"The limit of {text!r} is below 0, which {metric} never is.")
        if limit > 1 and metric in (*METRICS, "r2"):
            raise InputError(f"The limit of {text!r} is above 1. Write it as 0.6 or as 60%.")
        return cls(text, metric, match[2], limit)

    def is_past(self, value: float) -> bool:
        if value == self.limit:
            return self.sign.endswith("=")
        return (value < self.limit) == self.sign.startswith("<")


def parse_rules(alerts: str | Iterable[str], task: str = "classification") -> list[Rule]:
    """Read alerts such as ``"recall<0.6"``. One that cannot be read raises `InputError`."""
    return [Rule.parse(text, task) for text in ([alerts] if isinstance(alerts, str) else alerts)]


def check_rate(false_alarms: Any) -> float:
    if not (isinstance(false_alarms, Real) and 0 < float(false_alarms) < 1):
        raise InputError(
            f"The rate of false alarms is {false_alarms!r}, but must lie between 0 and 1. "
            "0.001 allows one in 1,000 periods."
        )
    return float(false_alarms)


def has_gone_silent(reference: Batch, batch: Batch) -> bool:
    """Whether no row is flagged, where some would be by chance alone or the scores are stuck."""
    if batch.positive is None or np.any(batch.decisions == batch.positive):
        return False
    rate = np.average(reference.decisions == batch.positive, weights=reference.weights)
    is_stuck = batch.has_scores and len(batch) >= FEWEST_ROWS and not np.ptp(batch.outputs[:, 0])
    return bool(is_stuck or (1 - rate) ** len(batch) < LEVEL or rate == 0)


def fired(rules: Iterable[Rule], metrics: Metrics, is_silent: bool) -> list[Alert]:
    alerts = []
    for rule in (rule for rule in rules if rule.is_limit):
        if (m := metrics[rule.metric]) is None and is_silent and rule.metric in _OF_FLAGGED:
            if rule.is_past(0):
                alerts.append(Alert(rule.text, rule.metric, rule.limit, 0.0, 0.0, 0.0, True, True))
        elif m is None:
            message = f"The alert {rule.text!r} was not checked: {rule.metric} is undefined here."
            warnings.warn(message, UnknotWarning, stacklevel=3)
        elif rule.is_past(m.value):
            whole = rule.is_past(m.low) and rule.is_past(m.high)
            alerts.append(Alert(rule.text, rule.metric, rule.limit, m.value, m.low, m.high, whole))
    return alerts
