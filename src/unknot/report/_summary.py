"""The one record of a command's results. The JSON, the terminal text and the page derive from it.

docs/cli.md describes each field. A figure that does not apply, or was not computed, is None.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from types import UnionType
from typing import Any, NamedTuple, Self, get_args, get_origin

import numpy as np

from unknot._plain import plain
from unknot._version import __version__
from unknot.bounds._partial import bounded_mean

Shares = dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Record:
    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """From a result's ``to_dict()`` or a stored summary. Unknown fields are passed over."""
        known = [entry for entry in fields(cls) if entry.name in values]
        return cls(**{entry.name: _restore(entry.type, values[entry.name]) for entry in known})

    def to_dict(self) -> dict[str, Any]:
        return plain(self)


def _restore(kind: Any, value: Any) -> Any:
    if value is None:
        return None
    if isinstance(kind, UnionType):
        return _restore(get_args(kind)[0], value)
    if get_origin(kind) is list:
        return [_restore(get_args(kind)[0], item) for item in value]
    if get_origin(kind) is dict:
        return {key: _restore(get_args(kind)[1], item) for key, item in value.items()}
    return kind.from_dict(value) if is_dataclass(kind) else value  # type: ignore[union-attr]


@dataclass(frozen=True, kw_only=True)
class Interval(Record):
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, estimate: Any) -> Self:
        """From anything with a ``value``, a ``low`` and a ``high``."""
        return cls(value=estimate.value, low=estimate.low, high=estimate.high)

    @property
    def width(self) -> float:
        return self.high - self.low


@dataclass(frozen=True, kw_only=True)
class Accuracy(Interval):
    """An ``AccuracyEstimate``."""

    method: str | None = None
    classes: list[Any] | None = None
    confusion: list[list[float]] | None = None
    recall: list[float | None] | None = None
    precision: list[float | None] | None = None
    f1: list[float | None] | None = None


@dataclass(frozen=True, kw_only=True)
class Change(Record):
    """A ``Shift``."""

    kind: str
    cause: str | None = None
    feature_p_value: float | None
    label_p_value: float | None = None
    meaning_changed: bool | None = None
    explanation: str


@dataclass(frozen=True, kw_only=True)
class Column(Record):
    """One feature in both domains."""

    name: str
    distance: float
    """In [0, 1]: Kolmogorov-Smirnov for numbers, total variation for categories."""
    source: float | None = None
    target: float | None = None
    """The two means, or the two shares of ``category``, the one that moved most."""
    category: str | None = None
    histograms: list[list[float]] | None = None
    effect: float | None = None
    """The share of the target's predictions that the column's move changes."""
    fault: str | None = None
    remedy: str | None = None
    suspected: str | None = None


@dataclass(frozen=True, kw_only=True)
class Word(Record):
    text: str
    column: str
    source: float
    target: float
    """The share of each domain's texts that have it."""
    favours: Any = None


@dataclass(frozen=True, kw_only=True)
class Words(Record):
    new: list[Word]
    moved: list[Word]


@dataclass(frozen=True, kw_only=True)
class Source(Record):
    name: str
    rows: int


@dataclass(frozen=True, kw_only=True)
class Alarm(Interval):
    """An ``Alert``, with the group that raised it, unless all the rows together did."""

    rule: str
    metric: str
    limit: float
    whole_range: bool
    message: str
    group: str | None = None


@dataclass(frozen=True, kw_only=True)
class Scores(Record):
    """One model's accuracy on the target: estimated, and counted on the rows that have a label."""

    estimated_accuracy: Accuracy | None = None
    target_accuracy: float | None = None


@dataclass(frozen=True, kw_only=True)
class Findings(Scores):
    """What is known of some target rows: all of them, or one group."""

    n_target: int = 0
    n_target_labelled: int = 0
    n_target_trained: int = 0
    """The labelled rows that trained the model. Only the others count as measured."""
    shift: Change | None = None
    proportions: Shares = field(default_factory=dict)
    proportions_low: Shares | None = None
    proportions_high: Shares | None = None
    metrics: dict[str, Interval | None] | None = None
    """From the target's labels if ``metrics_basis`` is "labels", and else the "estimate"."""
    metrics_basis: str | None = None
    estimated_metrics: dict[str, Interval | None] | None = None
    alerts: list[Alarm] = field(default_factory=list)
    feature_effects: dict[str, dict[str, float]] = field(default_factory=dict)
    """For each metric, the features whose shift changes it most, the most harmful first."""
    segments: list[dict[str, Any]] = field(default_factory=list)
    attribution: dict[str, dict[str, float]] = field(default_factory=dict)
    outside: float | None = None

    @property
    def n_scored(self) -> int:
        return self.n_target_labelled - self.n_target_trained

    @property
    def fully_labelled(self) -> bool:
        return self.n_target_labelled == self.n_target

    @property
    def partly_labelled(self) -> bool:
        return self.n_scored > 0 and not self.fully_labelled

    def measured(self, model: Scores | None = None) -> Interval | None:
        """Where the labelled rows put a model's accuracy on all rows (Clopper-Pearson)."""
        if (accuracy := (model or self).target_accuracy) is None:
            return None
        if self.fully_labelled:
            return Interval(value=accuracy, low=accuracy, high=accuracy)
        right = round(accuracy * self.n_scored)
        counts = np.array([right, self.n_scored - right])
        return Interval.of(bounded_mean(np.array([1.0, 0.0]), counts, 1.0))


@dataclass(frozen=True, kw_only=True)
class Group(Findings):
    name: str
    target_proportions: Shares | None = None


@dataclass(frozen=True, kw_only=True)
class Grouping(Record):
    column: str
    ordered: bool
    groups: list[Group]
    period: str | None = None

    @property
    def unit(self) -> str:
        """What one group is."""
        return self.period or self.column

    def title(self, name: str) -> str:
        return f"{self.unit} {name}" if name.isdecimal() and not self.period else name


class AccuracyRow(NamedTuple):
    title: str
    estimated: Interval
    measured: Interval | None


@dataclass(frozen=True, kw_only=True)
class Summary(Findings):
    format_version: int = 1
    unknot_version: str = __version__
    command: str

    sources: list[Source] = field(default_factory=list)
    target: str | None = None
    targets: list[str] = field(default_factory=list)
    label: str | None = None
    late_labels: bool = False
    alert_rules: list[dict[str, Any]] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    n_source: int | None = None
    n_source_fitted: int | None = None
    n_target_fitted: int | None = None
    features: list[str] = field(default_factory=list)
    set_aside: dict[str, str] = field(default_factory=dict)
    missing_cells: dict[str, dict[str, int]] = field(default_factory=dict)
    image_shape: list[int] | None = None
    source_proportions: Shares = field(default_factory=dict)
    target_proportions: Shares | None = None

    method: str | None = None
    network: str | None = None
    encoder: str | None = None
    encoder_revision: str | None = None
    seed: int | None = None
    model: str | None = None
    """The path of the model file, for the commands that the next steps give."""
    label_files: list[str] = field(default_factory=list)
    threshold: float | None = None
    positive: str | None = None
    adapted: bool | None = None
    """False where the model was left as the source made it."""
    remedies: list[dict[str, Any]] = field(default_factory=list)
    history: list[dict[str, float]] | None = None

    source_accuracy: float | None = None
    source_metrics: dict[str, float | None] | None = None
    source_only: Scores | None = None
    estimated_gain: Interval | None = None
    target_gain: Interval | None = None
    """The gain that the target's labels show, with its 95% interval."""
    target_metrics: dict[str, float | None] | None = None
    columns: list[Column] = field(default_factory=list)
    """The broken ones and those with the largest effect on the model, by that effect."""
    words: Words | None = None
    diagnosis: dict[str, Any] | None = None
    by: Grouping | None = None

    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        first = dict.fromkeys(("format_version", "unknot_version", "command"))
        return first | plain(self) | {"warnings": self.discreet_warnings}

    @property
    def discreet_warnings(self) -> list[str]:
        """Without the cells that they quote in the terminal."""
        return [getattr(message, "discreet", message) for message in self.warnings]

    @property
    def accuracy_rows(self) -> list[AccuracyRow]:
        """The models to compare on the target. The one that predicts comes last."""
        models: dict[str, Scores] = {"Target": self}
        if self.source_only and self.adapted is not False:
            models = {"Target, not adapted": self.source_only, "Target, adapted": self}
        return [
            AccuracyRow(title, model.estimated_accuracy, self.measured(model))
            for title, model in models.items()
            if model.estimated_accuracy
        ]
