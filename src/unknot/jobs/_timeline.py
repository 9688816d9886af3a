"""A monitor's whole history, as the page and the summary show it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from unknot._interval import Interval
from unknot.estimate import METRICS, Incident
from unknot.monitor import Monitor, Review
from unknot.report import Comparison, Line

_BY_LABELS = "by your labels (95% interval)"


@dataclass(frozen=True)
class Timeline:
    review: Review
    incidents: list[Incident]
    false_alarms: float

    @classmethod
    def of(cls, monitor: Monitor) -> Self:
        return cls(monitor.review_, monitor.incidents(), monitor.false_alarms)

    def over_time(self, metric: str, title: str, segment: int = 0, last: int = 0) -> Comparison:
        """A line for each period, or for the ``last`` few."""
        review = self.review
        at = segment, review.metrics.index(metric)
        own, best = review.names[segment] if segment else None, review.best
        firing = [one for one in self.incidents if one.segment == own and one.metric == metric]
        broken = [one for one in self.incidents if last and one.metric not in review.metrics]
        fired = {period for one in firing + broken for period in one.span}
        ends, lines = np.transpose([end[:, *at] for end in best[:3]]).tolist(), []
        source = None if last else float(review.usual.measured[at])
        for period in range(len(ends))[-last:]:
            figure = None if np.isnan(ends[period][0]) else Interval(*ends[period])
            sides = (None, figure) if best.is_measured[period, *at] else (figure, None)
            name = review.history.names[period]
            lines.append(Line(name, source, sides[0], sides[1], "alert" * (period in fired)))
        return Comparison(title, lines, "estimated (likely range)", _BY_LABELS, metric in METRICS)

    def shown_segments(self, metric: str, most: int) -> list[int]:
        """Those that have an alert, and then the largest."""
        review, fired = self.review, {one.segment for one in self.incidents}
        values = review.best.value[:, :, review.metrics.index(metric)]
        known = np.flatnonzero(~np.isnan(values).all(axis=0))[1:].tolist()
        ranked = sorted(known, key=lambda s: (review.names[s] not in fired, -review.sizes[s]))
        return sorted(ranked[:most])

    def shares(self, metric: str | None = None) -> list[dict[str, Any]]:
        """In the latest period."""
        frame = self.review.shares_frame(-1)
        return (frame.filter(metric=metric) if metric else frame).to_dicts()

    def to_dict(self) -> dict[str, Any]:
        return {
            "periods": len(self.review.history),
            "first": self.review.history.names[0] or None,
            "latest": self.review.history.names[-1] or None,
            "false_alarms": self.false_alarms,
            "incidents": [one.to_dict() for one in self.incidents],
            "shares": self.shares() if self.review.segments else [],
        }
