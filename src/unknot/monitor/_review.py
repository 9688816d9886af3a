"""What a history says: each period's best figures, and each segment's share of a change."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from unknot._interval import Interval
from unknot._typing import Array, Floats
from unknot.estimate._ranges import Z
from unknot.monitor._figures import Baseline, Figures, bounds_of
from unknot.monitor._history import History
from unknot.monitor._segments import Segments
from unknot.outcomes._metrics import METRICS, Metrics

ALL = "all"
_WINDOWS, _AGREEING, _PLAIN = (1, 3, 10), 2.5, 3.0
"""Labelled periods to pool, and in standard errors, what agrees and what is a plain gap."""


class Best(NamedTuple):
    """For each period, segment and metric. ``gap`` is what earlier labels add to the estimate."""

    value: Floats
    low: Floats
    high: Floats
    gap: Floats
    is_measured: Array


@dataclass(frozen=True, eq=False)
class Review:
    """There is a baseline for all the rows, and then one for each segment."""

    history: History
    metrics: tuple[str, ...]
    segments: Sequence[Segments]
    baselines: Sequence[Baseline]

    @cached_property
    def usual(self) -> Figures:
        return Figures(*np.stack([own.figures for own in self.baselines], axis=1))

    @cached_property
    def sizes(self) -> Array:
        return np.array([own.size for own in self.baselines])

    @cached_property
    def names(self) -> list[str]:
        return [ALL, *(name for own in self.segments for name in own.names)]

    @cached_property
    def figures(self) -> Figures:
        stacked = self.history.with_segments(len(self.names)).figures
        shape = len(self.history), len(self.names), len(self.metrics), len(Figures._fields)
        return Figures.unstacked(stacked.reshape(shape))

    @property
    def rows(self) -> Array:
        return self.history.with_segments(len(self.names)).rows

    @cached_property
    def best(self) -> Best:
        figures = self.figures
        is_measured = np.sum(~np.isnan(figures.measured), axis=-1) > 0
        each = [self._gaps(at, is_measured[:, at]) for at in range(len(self.names))]
        gap, error, then = np.stack(each, axis=2)
        value, low, high = (
            figures.estimate + gap + side * np.hypot(end - figures.estimate, Z * error)
            for side, end in zip((0, -1, 1), figures[:3], strict=True)
        )
        # Where the estimate itself has moved since those labels, their gap may no longer hold.
        has_moved = np.abs(figures.estimate - then) > figures.estimate_high - figures.estimate_low
        low = np.where(has_moved, np.minimum(low, figures.estimate_low), low)
        high = np.where(has_moved, np.maximum(high, figures.estimate_high), high)
        estimates = value, low, high
        is_measured = np.broadcast_to(is_measured[..., None], gap.shape)
        value, low, high = (
            np.where(is_measured, measured, estimate.clip(*bounds_of(self.metrics)))
            for measured, estimate in zip(figures[3:6], estimates, strict=True)
        )
        return Best(value, low, high, gap, is_measured)

    def _gaps(self, segment: int, is_measured: Array) -> Floats:
        """For each period: how far the latest labels before it were from their estimates, and the
        standard error of that, both 0 unless the gap is plain; and the last of those estimates.

        Of the windows, the longest that agrees with the shorter ones is taken (Lepski's method).
        """
        own = Figures(*(field[is_measured, segment] for field in self.figures))
        middle, variance = (own.measured + own.estimate) / 2, 1 / own.information
        weights = own.weight * ~np.isnan(middle)
        if self.metrics == METRICS:
            weights, variance = own.information * (weights > 0), variance * _spread(middle)
        terms = weights, weights * (own.measured - own.estimate), weights**2 * variance
        sums = np.pad(np.cumsum(np.nan_to_num(terms), axis=1), [(0, 0), (1, 0), (0, 0)])
        gap, error, is_steady = np.zeros(1), np.full(1, np.inf), np.ones(1, bool)
        for window in _WINDOWS:
            pooled = sums - sums[:, (np.arange(sums.shape[1]) - window).clip(0)]
            total = np.where(pooled[0] > 1e-6, pooled[0], np.nan)
            longer = np.nan_to_num(pooled[1] / total)
            is_steady = is_steady & (np.abs(longer - gap) <= _AGREEING * error)
            gap = np.where(is_steady, longer, gap)
            wider = np.nan_to_num(np.sqrt(pooled[2].clip(0)) / total, nan=np.inf)
            error = np.where(is_steady, wider, error)
        found = np.where(np.abs(gap) > _PLAIN * error, [gap, error], 0)
        found = np.stack([*found, np.pad(own.estimate, [(1, 0), (0, 0)])])
        return found[:, np.cumsum(is_measured) - is_measured]

    def at(self, period: int) -> Metrics:
        ends = np.transpose([field[period, 0] for field in self.best[:3]]).tolist()
        found = [None if np.isnan(own[0]) else Interval(*own) for own in ends]
        return dict(zip(self.metrics, found, strict=True))

    def to_frame(self, with_time: bool = False) -> pl.DataFrame:
        """``time`` is each period's start, if the periods are dates."""
        best, history = self.best, self.history
        at = period, segment, metric = np.nonzero(~np.isnan(best.value))
        columns = {
            "period": pl.Series(history.names, dtype=pl.String).gather(period),
            "segment": pl.Series(self.names).gather(segment),
            "metric": pl.Series(self.metrics).gather(metric),
            **{name: getattr(best, name)[at] for name in ("value", "low", "high")},
            "basis": pl.Series(["estimate", "labels"]).gather(best.is_measured[at].astype(int)),
            "rows": self.rows[period, segment, 0],
        }
        if with_time:
            starts = [self.start(index) for index in range(len(history))]
            columns["time"] = pl.Series(starts, dtype=pl.Datetime).gather(period)
        return pl.DataFrame(columns)

    def start(self, period: int) -> datetime.datetime | None:
        if self.history.clock != "date":
            return None
        seconds = round((self.history.times[period] - 1) * 86_400)
        return datetime.datetime.min + datetime.timedelta(seconds=seconds)

    def shares(self, periods: Array | list[int]) -> Floats:
        """For each segment and metric, its part of the change since the reference, over these
        periods. The parts of one column add up to the first row, which is the whole change.

        A segment adds its weight times its lead over the reference's whole, less what it added
        then. That is exact for a mean over rows. What is left of others is spread by weight.
        """
        values, usual = self.best.value[periods], self.usual
        weights = np.nan_to_num(self.figures.weight[periods] * ~np.isnan(values))
        now = np.nan_to_num(values - usual.measured[0]) * weights
        now, weights = now.sum(axis=0), weights.sum(axis=0)
        before = np.nan_to_num((usual.measured - usual.measured[0]) * usual.weight)
        parts, start = now / np.where(weights[0] > 0, weights[0], np.nan), 1
        for own in self.segments:
            among, start = slice(start, start + len(own.names)), start + len(own.names)
            total = np.where(weights[among].any(axis=0), weights[among].sum(axis=0), np.nan)
            raw = now[among] / total - before[among] / (np.nansum(usual.weight[among], 0) + 1e-300)
            parts[among] = raw + (parts[0] - raw.sum(axis=0)) * weights[among] / total
        return parts

    def shares_frame(self, period: int) -> pl.DataFrame:
        parts = self.shares([period])
        at = segment, metric = np.nonzero(~np.isnan(parts))
        columns = {
            "segment": pl.Series(self.names).gather(segment),
            "metric": pl.Series(self.metrics).gather(metric),
            "reference": self.usual.measured[at],
            "value": self.best.value[period][at],
            "share": parts[at],
            "rows": self.rows[period, segment, 0],
        }
        return pl.DataFrame(columns).fill_nan(None)


def _spread(share: Floats) -> Floats:
    """A coin's variance, with room for what a few rows miss near 0 and 1."""
    return np.maximum(share * (1 - share), 0.05)
