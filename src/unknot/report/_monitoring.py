"""A monitor's check as a summary."""

from typing import TYPE_CHECKING, Any

from unknot.report._summary import Accuracy, Alarm, Change, Findings, Interval, Source, Summary

if TYPE_CHECKING:
    from unknot.estimate import Assessment
    from unknot.outcomes._metrics import Metrics

_MOST_EFFECTS = 10


def findings_of(check: "Assessment") -> Findings:
    mix = check.estimated_proportions
    accuracy = check.measured and check.measured["accuracy"]
    return Findings(
        n_target=check.n_rows,
        n_target_labelled=check.n_labelled,
        shift=Change.from_dict(check.shift.to_dict()),
        proportions=_by_class(check, mix.values),
        proportions_low=_by_class(check, mix.low),
        proportions_high=_by_class(check, mix.high),
        estimated_accuracy=Accuracy.from_dict(
            check.estimated_accuracy.to_dict() | {"classes": _names(check)}
        ),
        target_accuracy=accuracy.value if accuracy else None,
        metrics=_intervals(check.metrics),
        metrics_basis="labels" if check.measured else "estimate",
        estimated_metrics=_intervals(check.estimated),
        alerts=[Alarm.from_dict(alert.to_dict()) for alert in check.alerts],
        feature_effects={
            metric: dict([entry for entry in effects if entry.effect][:_MOST_EFFECTS])
            for metric, effects in check.effects.items()
        },
        segments=[segment._asdict() for segment in check.segments],
        attribution={metric: parts._asdict() for metric, parts in check.attribution.items()},
        outside=check.outside,
    )


def summarise(check: "Assessment", findings: Findings | None = None) -> Summary:
    reference = {name: metric.value if metric else None for name, metric in check.reference.items()}
    return Summary(
        command="diagnose",
        sources=[Source(name="the reference", rows=check.n_reference)],
        target="the batch",
        classes=_names(check),
        positive=None if check.positive is None else str(check.positive),
        threshold=check.threshold,
        alert_rules=[{"rule": r.text, "metric": r.metric, "limit": r.limit} for r in check.rules],
        n_source=check.n_reference,
        source_proportions=_by_class(check, check.proportions.source_values),
        target_proportions=_by_class(check, check.proportions.values) if check.measured else None,
        source_accuracy=reference["accuracy"],
        source_metrics=reference,
        **vars(findings or findings_of(check)),
    )


def _names(check: "Assessment") -> list[str]:
    return [str(label) for label in check.proportions.classes.tolist()]


def _by_class(check: "Assessment", shares: Any) -> dict[str, float]:
    return dict(zip(_names(check), shares.tolist(), strict=True))


def _intervals(metrics: "Metrics") -> dict[str, Interval | None]:
    return {name: Interval.of(metric) if metric else None for name, metric in metrics.items()}
