"""What an `Assessment` holds, and what follows from that before it is put into words."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from unknot._interval import Interval
from unknot.estimate._accuracy_estimate import AccuracyEstimate
from unknot.estimate._alerts import Alert, Rule
from unknot.estimate._doubts import Triage
from unknot.estimate._explanation import Attribution, Effect, Segment
from unknot.estimate._proportions import Proportions
from unknot.estimate._ranges import Z
from unknot.estimate.few_labels._labelled import labels_needed
from unknot.evidence._shift import Shift
from unknot.evidence._sources import Sources
from unknot.outcomes._metrics import Metrics
from unknot.results._profile import Profile

NOTABLE, TOO_WIDE = 0.01, 0.2
"""A difference that is worth a mention, and a range too wide to act on."""
NOTABLE_SHARE, _WIDEST_RATIO = 0.03, 2.0
"""The same for a regressor: as a share of its error, and as the ratio of the range's ends."""
_LEADING = ("recall", "precision", "balanced_accuracy")
_LEAST_FALL, _LEAST_LEAD = 0.1, 0.05
_USELESS_RECALL, _LEAST_SHARE = 0.2, 0.002
_OF_CLASSES: Any = None
"""For the fields that every classifier has, and no regressor."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Facts:
    """`Assessment` describes the fields. They stand apart so that its verdict can read them."""

    n_rows: int
    n_labelled: int = 0
    metrics: Metrics
    shift: Shift
    alerts: list[Alert] = field(default_factory=list)
    cleared: list[Alert] = field(default_factory=list, repr=False)
    estimated: Metrics = field(repr=False)
    measured: Metrics | None = field(default=None, repr=False)
    reference: Metrics = field(repr=False)
    n_reference: int = field(repr=False)
    positive: Any = field(default=None, repr=False)
    threshold: float | None = field(default=None, repr=False)
    rules: list[Rule] = field(default_factory=list, repr=False)
    proportions: Proportions = field(default=_OF_CLASSES, repr=False)
    estimated_proportions: Proportions = field(default=_OF_CLASSES, repr=False)
    estimated_accuracy: AccuracyEstimate = field(default=_OF_CLASSES, repr=False)
    counted_accuracy: float | None = field(default=None, repr=False)
    """The plain share of the labelled rows that are right, where they need no weights."""
    effects: dict[str, list[Effect]] = field(default_factory=dict, repr=False)
    segments: list[Segment] = field(default_factory=list, repr=False)
    outside: float | None = field(default=None, repr=False)
    attribution: dict[str, Attribution] = field(default_factory=dict, repr=False)
    new_class_share: Interval | None = field(default=None, repr=False)
    sources: Sources | None = field(default=None, repr=False)
    profile: Profile | None = field(default=None, repr=False)
    _triage: Callable[[], list[Triage]] = field(default=list, repr=False)

    n_trained: int = field(default=0, repr=False)
    adapted: bool | None = field(default=None, repr=False)
    source_only_accuracy: AccuracyEstimate | None = field(default=None, repr=False)
    source_only_error: Interval | None = field(default=None, repr=False)
    source_only_measured: Interval | None = field(default=None, repr=False)
    estimated_gain: Interval | None = field(default=None, repr=False)
    measured_gain: Interval | None = field(default=None, repr=False)
    remedies: list[Any] = field(default_factory=list, repr=False)

    @property
    def is_regression(self) -> bool:
        return "mae" in self.metrics

    @property
    def _overall(self) -> str:
        return "mae" if self.is_regression else "accuracy"

    @property
    def source_only(self) -> Interval | None:
        """The unadapted model's accuracy or absolute error. None from a monitor."""
        return self.source_only_accuracy or self.source_only_error

    @property
    def features(self) -> list[Effect]:
        is_alerted = self.alerts and not self.is_regression
        return self.effects.get(self.alerts[0].metric if is_alerted else self._overall, [])

    @property
    def is_measured(self) -> bool:
        """Whether ``metrics`` is from the labels."""
        return self.metrics == self.measured

    @property
    def is_refuted(self) -> bool:
        """Whether the labels rule out the estimate of accuracy, the `leading` metric or the mix."""
        measured = self.measured or {}
        return self.is_mix_refuted or any(
            are_apart(self.estimated[name], measured.get(name), self.notable)
            for name in (self._overall, self.leading)
        )

    @property
    def is_mix_refuted(self) -> bool:
        """Under a shift in the features, the mix is too rough to count."""
        if self.is_regression or not self.measured or self.shift.kind == "feature":
            return False
        pairs = self.estimated_proportions.intervals, self.proportions.intervals
        return not self.has_new_class and any(map(are_apart, *pairs))

    @property
    def leading(self) -> str:
        """The metric of an alert, or one that fell by far more than accuracy, or a rule's."""
        if self.is_regression:
            return "mae"
        falls = {
            name: 1 - now.value / before
            for name in ("accuracy", *(_LEADING[-1:] if self.positive is None else _LEADING))
            if (now := self.metrics[name]) and (before := self.on_source(name))
        }
        least = max(_LEAST_FALL, falls.get("accuracy", 0) + _LEAST_LEAD)
        fallen = sorted((n for n in falls if falls[n] > least), key=falls.__getitem__, reverse=True)
        # A model that flags every row has a sure recall, which must not hide the doubt.
        vague = ["accuracy"] if (own := self.metrics["accuracy"]) and own.width > TOO_WIDE else []
        names = [*(a.metric for a in self.alerts), *fallen, *vague, *(r.metric for r in self.rules)]
        return next(filter(self.metrics.get, names), "accuracy")

    @property
    def figure(self) -> Interval:
        """Of the `leading` metric."""
        figure = self.metrics[self.leading]
        assert figure is not None
        return figure

    @property
    def notable(self) -> float:
        """A difference in that figure which is worth a mention."""
        return NOTABLE_SHARE * self.figure.value if self.is_regression else NOTABLE

    @property
    def is_vague(self) -> bool:
        """Whether that figure's range is too wide to act on."""
        own = self.figure
        return own.high > _WIDEST_RATIO * own.low if self.is_regression else own.width > TOO_WIDE

    @property
    def gain(self) -> Interval | None:
        """By the labels where they are sharper than the estimate, contradict it or show a loss."""
        estimated, measured = self.estimated_gain, self.measured_gain
        if estimated is None or measured is None:
            return estimated or measured
        return measured if overrules(measured, estimated) or measured.high < 0 else estimated

    @cached_property
    def triage(self) -> list[Triage]:
        return self._triage()

    @property
    def has_new_class(self) -> bool:
        return self.new_class_share is not None and self.new_class_share.low > 0

    @property
    def trade(self) -> Triage | None:
        """The least checking by hand that halves the errors, or else does most. None if futile."""
        errors = 1 - self.estimated_accuracy.value if self.triage else 0
        if self.is_refuted or errors < NOTABLE:
            return None
        # It rests on the estimate alone, so labels that cast any doubt on that end it.
        seen = self.measured and self.measured["accuracy"]
        if (seen and seen.high < 1 - errors - NOTABLE) or any(
            getattr(alert, "basis", None) == "labels" for alert in self.alerts
        ):
            return None
        halving = (each for each in self.triage if 1 - each.accuracy.value <= errors / 2)
        found = next(halving, self.triage[-1])
        return found if 1 - found.accuracy.value < errors - NOTABLE else None

    @property
    def is_gain_open(self) -> bool:
        """Whether an adapted model may as well be better as worse."""
        if self.source_only is None or self.adapted is False:
            return False
        return self.gain is None or (self.gain.low < -self.notable and self.gain.high >= 0)

    @property
    def missed_classes(self) -> dict[Any, float]:
        """The rare classes that the model hardly ever finds, with the recall of each."""
        if self.is_regression:
            return {}
        mix, recalls = self.proportions, self.estimated_accuracy.recall
        recall, balanced = self.metrics["recall"], self.metrics["balanced_accuracy"]
        if self.positive is not None and recall and balanced:
            other = max(2 * balanced.value - recall.value, 0)
            recalls = np.where(mix.classes == self.positive, recall.value, other)
        elif self.is_refuted:
            return {}
        is_rare = np.minimum(mix.values, mix.source_values) < 0.6 / len(recalls)
        is_there = mix.values > _LEAST_SHARE * (len(recalls) > 2)
        missed = np.flatnonzero(is_rare & is_there & (recalls < _USELESS_RECALL))
        return {mix.classes.tolist()[c]: float(recalls[c]) for c in missed}

    def on_source(self, metric: str) -> float | None:
        return found.value if (found := self.reference.get(metric)) else None

    def labels_needed(self, width: float, metric: str | None = None) -> int | None:
        """About how many more labels would narrow a metric's interval to ``width``.

        The metric is by default accuracy, or a regressor's MAE. None if it is not defined here.
        """
        if (known := self.metrics[metric := metric or self._overall]) is None:
            return None
        if self.is_regression:
            return self._outcomes_needed(known, width, metric)
        if self.is_measured or self.n_trained:
            n_labels = self.n_labelled if self.is_measured else self.n_trained
            return labels_needed(known, width, n_labels, self.n_rows)
        # As for a share in a random sample, of which only some rows bear on the metric.
        worst, confusion = min(max(0.5, known.low), known.high), self.estimated_accuracy.confusion
        bearing = 1.0
        if metric != "accuracy" and self.positive is not None:
            sizes = confusion.sum(axis=0 if metric == "precision" else 1)
            bearing = sizes[self.proportions.classes.tolist().index(self.positive)]
            bearing = 4 * sizes.prod() if metric in ("balanced_accuracy", "roc_auc") else bearing
        variance = max(worst * (1 - worst), width / 2) / max(bearing, 1 / self.n_rows)
        return math.ceil(1 / ((width / 2 / Z) ** 2 / variance + 1 / self.n_rows))

    def _outcomes_needed(self, known: Interval, width: float, metric: str) -> int:
        if self.is_measured or self.n_trained:
            needed = self.n_labelled * (known.width / width) ** 2
        else:
            rmse = self.metrics["rmse"] or known
            spread = 2 * (1 - known.value) if metric == "r2" else rmse.value
            needed = (2 * Z * spread * (0.7 if metric == "mae" else 1) / width) ** 2
        return int(np.clip(math.ceil(needed), self.n_labelled, self.n_rows)) - self.n_labelled


@dataclass(frozen=True)
class Grouping:
    """The same rows by period, site or file."""

    column: str
    ordered: bool
    groups: Mapping[str, Facts]
    period: str | None = None
    latest: str | None = None

    @property
    def unit(self) -> str:
        """What one group is."""
        return self.period or self.column


def overrules(measured: Interval, estimate: Interval) -> bool:
    return measured.width <= estimate.width or not measured.low <= estimate.value <= measured.high


def are_apart(first: Interval | None, second: Interval | None, notable: float = NOTABLE) -> bool:
    if first is None or second is None:
        return False
    return max(first.low - second.high, second.low - first.high) > notable
