"""The latest period and the state of each alert, as Prometheus's gauges."""

from datetime import UTC

from unknot import io
from unknot.estimate import Incident
from unknot.jobs._summary import Summary

_ENDS = {"value": "", "low": "_low", "high": "_high"}


def prometheus_text(summary: Summary, name: str) -> str:
    """``name`` tells several monitors' files apart."""
    assert summary.timeline is not None
    review, now, own = summary.timeline.review, summary.verdict.now, {"monitor": name}
    gauges: dict[tuple[str, str], list[io.Sample]] = {}
    rows = review.to_frame().filter(period=review.history.names[-1]).to_dicts()
    for end, suffix in _ENDS.items():
        gauges[f"unknot_metric{suffix}", f"Each metric's {end} in the latest period."] = [
            (own | {key: row[key] for key in ("segment", "metric", "basis")}, row[end])
            for row in rows
        ]
    gauges["unknot_reference_metric", "Each metric on the reference."] = [
        (own | {"metric": metric}, found.value)
        for metric, found in summary.verdict.whole.reference.items()
        if found
    ]
    for at, what in enumerate(("rows", "labels")):
        gauges[f"unknot_period_{what}", f"The number of {what} in the latest period."] = [
            (own, review.rows[-1, 0, at])
        ]
    if start := review.start(-1):
        gauges["unknot_period_start_timestamp_seconds", "When the latest period began."] = [
            (own, start.replace(tzinfo=UTC).timestamp())
        ]
    firing = [one for one in summary.timeline.incidents if not one.cleared]
    states = {(one.rule, one.segment or "all", one.column or ""): 1 for one in firing}
    states |= {(one.rule, "all", ""): 1 for one in now.alerts if not isinstance(one, Incident)}
    fired = {rule for rule, *_ in states}
    states |= {(rule.text, "all", ""): 0 for rule in now.rules if rule.text not in fired}
    gauges["unknot_alert", "1 while an alert fires."] = [
        (own | dict(zip(("rule", "segment", "column"), key, strict=True)), state)
        for key, state in states.items()
    ]
    return io.prometheus_text(gauges)
