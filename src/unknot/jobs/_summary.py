"""A command's record: its inputs, and the results as the library gave them.

docs/cli.md describes each field of the JSON. A figure that does not apply is null or empty.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from unknot import report
from unknot._plain import plain
from unknot._version import __version__
from unknot.adapt import Proportions, Words
from unknot.bounds import Diagnosis
from unknot.jobs._timeline import Timeline
from unknot.outcomes import Metrics
from unknot.results import Assessment, Commands, Grouping, Verdict

_MOST_EFFECTS = 10


class Distributions(NamedTuple):
    """One column's two means, or its two shares of the ``category`` that moved most."""

    source: float | None = None
    target: float | None = None
    category: str | None = None
    histograms: list[list[float]] | None = None


@dataclass(frozen=True, kw_only=True)
class PlainFields:
    """The fields that go into the JSON as they are."""

    format_version: int = 1
    unknot_version: str = __version__
    command: str
    task: str = "classification"
    sources: list[dict[str, Any]] = field(default_factory=list)
    target: str | None = None
    targets: list[str] = field(default_factory=list)
    label: str | None = None
    classes: list[str] = field(default_factory=list)
    n_source: int | None = None
    n_target: int = 0
    n_target_labelled: int = 0
    n_source_fitted: int | None = None
    n_target_fitted: int | None = None
    features: list[str] = field(default_factory=list)
    set_aside: dict[str, str] = field(default_factory=dict)
    missing_cells: dict[str, dict[str, int]] = field(default_factory=dict)
    image_shape: list[int] | None = None
    source_proportions: dict[str, float] = field(default_factory=dict)
    target_proportions: dict[str, float] | None = None
    method: str | None = None
    network: str | None = None
    encoder: str | None = None
    encoder_revision: str | None = None
    seed: int | None = None
    model: str | None = None
    label_files: list[str] = field(default_factory=list)
    late_labels: bool = False
    outcomes: dict[str, int] | None = None
    fresh_periods: list[str] | None = None
    history: list[dict[str, float]] | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Summary(PlainFields):
    assessment: Assessment | None = None
    mix: Proportions | None = None
    """From the one command that assesses no model."""
    by: Grouping | None = None
    timeline: Timeline | None = None
    is_alarming: bool = False
    """Whether an alert fires in the rows that are new or changed."""
    diagnosis: Diagnosis | None = None
    places: list[tuple[str, str]] = field(default_factory=list)
    """Where the two rows of each of the diagnosis's entangled pairs are in their files."""
    distributions: dict[str, Distributions] = field(default_factory=dict)
    words: Words | None = None
    commands: Commands | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        assert self.assessment is not None
        return self.assessment.verdict(self.by, self.commands)

    @property
    def discreet_warnings(self) -> list[str]:
        """Without the cells that they quote in the terminal."""
        return [getattr(message, "discreet", message) for message in self.warnings]

    def to_html(self, pictures: report.Pictures | None = None) -> str:
        assert self.assessment is not None
        context = {"verdict": self.verdict, "run": self, "pictures": pictures or report.Pictures()}
        return report.render(self.assessment.template, whole=True, **context)

    def to_dict(self) -> dict[str, Any]:
        found = self.assessment
        record = self._figures(found, self.verdict.alerts if found else [])
        record |= {name: read(found) if found else _empty(name) for name, read in _OF_MODEL.items()}
        record["columns"] = [
            vars(column) | self.distributions.get(column.name, Distributions())._asdict()
            for column in (found.shift.columns if found else ())
        ]
        record |= {"words": self.words, "diagnosis": self._diagnosis(), "by": self._by()}
        record["timeline"] = self.timeline and self.timeline.to_dict()
        inputs = {entry.name: getattr(self, entry.name) for entry in fields(PlainFields)}
        return plain(inputs | record | {"warnings": self.discreet_warnings})

    def _figures(self, found: Any, alerts: list[Any]) -> dict[str, Any]:
        """The fields that each group has too."""
        mix = found.estimated_proportions if found else self.mix
        shift = found.shift if found else mix and mix.shift
        record = {name: read(found) if found else _empty(name) for name, read in _OF_ROWS.items()}
        if found and self.command == "adapt":  # The target's own labels only score.
            basis = "labels" if found.n_trained else "estimate"
            record |= {"metrics": found.estimated, "metrics_basis": basis}
        elif found and found.estimated_accuracy:
            record["estimated_accuracy"]["classes"] = self.classes
        return record | {
            "shift": shift and shift.to_dict(),
            "proportions": self._by_class(mix and mix.values),
            "proportions_low": self._by_class(mix and mix.low),
            "proportions_high": self._by_class(mix and mix.high),
            "alerts": [alert.to_dict() | {"group": group} for group, alert in alerts],
        }

    def _by_class(self, shares: Any) -> dict[str, float] | None:
        return None if shares is None else dict(zip(self.classes, shares, strict=True))

    def _by(self) -> dict[str, Any] | None:
        if (by := self.by) is None:
            return None
        groups = [
            {"name": name, "n_target": found.n_rows, "n_target_labelled": found.n_labelled}
            | {
                "target_proportions": self._by_class(
                    found.measured and found.proportions and found.proportions.values
                )
            }
            | self._figures(found, [(name, alert) for alert in found.alerts])
            for name, found in by.groups.items()
        ]
        return {"column": by.column, "ordered": by.ordered, "period": by.period, "groups": groups}

    def _diagnosis(self) -> dict[str, Any] | None:
        if self.diagnosis is None:
            return None
        record = self.diagnosis.to_dict()
        for pair, (source, target) in zip(record["entangled_pairs"], self.places, strict=True):
            del pair["source_row"], pair["target_row"]  # They count the rows of a sample.
            pair |= {"source_place": source, "target_place": target}
        return record


def _empty(name: str) -> Any:
    if name in ("segments", "triage", "alert_rules", "remedies"):
        return []
    return {"feature_effects": {}, "attribution": {}, "n_target_trained": 0}.get(name)


def _values(metrics: Metrics | None) -> dict[str, float | None] | None:
    return {name: x.value if x else None for name, x in metrics.items()} if metrics else None


def _target_accuracy(found: Assessment) -> float | None:
    counted = found.counted_accuracy
    return (_values(found.measured) or {}).get("accuracy") if counted is None else counted


def _source_only(found: Assessment) -> dict[str, Any] | None:
    measured = found.source_only_measured and found.source_only_measured.value
    if found.source_only_error:
        return {"estimated_error": found.source_only_error, "target_error": measured}
    if (estimated := found.source_only_accuracy) is None:
        return None
    return {"estimated_accuracy": estimated.to_dict(), "target_accuracy": measured}


_OF_ROWS: dict[str, Callable[[Assessment], Any]] = {
    "n_target_trained": lambda a: a.n_trained,
    "estimated_accuracy": lambda a: a.estimated_accuracy and a.estimated_accuracy.to_dict(),
    "target_accuracy": _target_accuracy,
    "metrics": lambda a: a.metrics,
    "metrics_basis": lambda a: "labels" if a.measured else "estimate",
    "estimated_metrics": lambda a: a.estimated,
    "feature_effects": lambda a: {
        metric: dict(sorted(effects, key=lambda entry: not entry.effect)[:_MOST_EFFECTS])
        for metric, effects in a.effects.items()
    },
    "segments": lambda a: [segment._asdict() for segment in a.segments],
    "attribution": lambda a: {metric: parts._asdict() for metric, parts in a.attribution.items()},
    "new_class_share": lambda a: a.new_class_share,
    "triage": lambda a: [each._asdict() for each in a.triage],
    "outside": lambda a: a.outside,
}
_OF_MODEL: dict[str, Callable[[Assessment], Any]] = {
    "threshold": lambda a: a.threshold,
    "positive": lambda a: None if a.positive is None else str(a.positive),
    "alert_rules": lambda a: [
        {"rule": rule.text, "metric": rule.metric, "limit": rule.limit} for rule in a.rules
    ],
    "source_accuracy": lambda a: a.on_source("accuracy"),
    "source_metrics": lambda a: _values(a.reference),
    "target_metrics": lambda a: _values(a.measured),
    "adapted": lambda a: a.adapted,
    "left_out": lambda a: a.sources and a.sources.to_dict(),
    "remedies": lambda a: a.remedies,
    "estimated_gain": lambda a: a.estimated_gain,
    "target_gain": lambda a: a.measured_gain,
    "source_only": _source_only,
}
