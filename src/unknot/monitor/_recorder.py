"""A monitor's memory of periods and segments."""

import warnings
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from unknot._errors import DataWarning, InputError, UnknotWarning
from unknot._labels import MISSING, describe
from unknot._typing import Array
from unknot.estimate._alerts import Incident, check_rate, fired
from unknot.monitor._breaks import Breaks
from unknot.monitor._checker import Checker
from unknot.monitor._figures import Baseline, Figures
from unknot.monitor._history import History, Period, PeriodRecord
from unknot.monitor._incidents import Incidents
from unknot.monitor._learnt import Time
from unknot.monitor._observations import Observations
from unknot.monitor._review import Review
from unknot.monitor._segments import FEWEST_IN_SEGMENT, Segments
from unknot.results import Assessment

_CHANGES = {
    "class_mix": "The class mix has changed",
    "population": "Other kinds of rows arrive",
    "measurement": "The same kinds of rows read differently",
    "new_class": "A class that the reference lacks has appeared",
    "unclear": "The rows have changed",
}


class Recorder(Checker):
    """The part of `Monitor` that keeps the history of batches that are already read."""

    _history: History = History()
    _segments: tuple[Segments, ...] = ()

    @property
    def periods_(self) -> History:
        """What is remembered of each period."""
        return self._history

    @property
    def segments_(self) -> tuple[Segments, ...]:
        """The columns that divide each period."""
        return self._segments

    @cached_property
    def review_(self) -> Review:
        """What the periods say together."""
        check_is_fitted(self)
        metrics = self._reference.outcome.metrics
        return Review(self._history, metrics, self._segments, self._baselines)

    def incidents(self) -> list[Incident]:
        """Every alert of the history under today's rules, firing or cleared, the oldest first."""
        rules = [rule for rule in self._rules if not rule.is_limit]
        columns = self.watched_.names if self.watched_ else []
        return Incidents(self.review_, rules, check_rate(self.false_alarms), columns).found()

    def segment(self, segments: Segments) -> None:
        """Divide the periods from now on by one more column."""
        if not segments.values:
            raise InputError(
                f"No value of {segments.column!r} has {FEWEST_IN_SEGMENT} rows in the reference, "
                "so it makes no segments. Choose a column with few values."
            )
        if all(own.column != segments.column for own in self._segments):
            self._segments = (*self._segments, segments)
            self.__dict__.pop("_baselines", None)
            self._keep(self._history)

    def continues(self, earlier: "Recorder") -> bool:
        """Take over the history of a monitor that has this reference, and these periods or more."""
        is_same = self._identity == earlier._identity
        if is_same := is_same and {*self._history.names} <= {*earlier._history.names}:
            self._keep(earlier._history)
        return is_same

    def remember(self, period: Period, rows: Observations, found: Assessment) -> None:
        """As `observe`, given the check of those rows."""
        history, record = self._history, self._record(rows, found)
        if (at := history.index(period)) is not None and any(record.rows[0] < history.rows[at, 0]):
            message = (
                f"{period.name} was observed with more rows or labels than it has now, and those "
                "are forgotten. Give a period whole, with every label that it has so far."
            )
            warnings.warn(message, DataWarning, stacklevel=3)
        self._keep(history.with_period(period, record))

    def recalled(self, found: Assessment, at: int, incidents: list[Incident]) -> Assessment:
        """The check of the period at that position, with the history's figures, and with those of
        the ``incidents`` that fire or end in it."""
        review = self.review_
        if found.measured or (review.best.gap[at, 0].any() and not self._learnt.periods):
            metrics, is_silent = review.at(at), any(alert.is_silent for alert in found.alerts)
            # The check has warned of any limit that cannot be applied.
            with warnings.catch_warnings(action="ignore", category=UnknotWarning):
                found = replace(
                    found, metrics=metrics, alerts=fired(found.rules, metrics, is_silent)
                )
            if found.measured:
                found = replace(found, measured=metrics)
            else:
                accuracy, ends = found.estimated_accuracy, metrics.get("accuracy")
                accuracy = replace(accuracy, **vars(ends)) if ends else accuracy
                found = replace(found, estimated=metrics, estimated_accuracy=accuracy)
        return replace(
            found,
            alerts=[*found.alerts, *(one for one in incidents if at in one.span)],
            cleared=[one for one in incidents if one.span.stop == at],
        )

    def alone(self, rows: Observations, found: Assessment) -> Self:
        """A copy whose history has only those rows, as a period without a name."""
        record, own = self._record(rows, found), copy(self)
        own._keep(History().with_period(Period("", Time("", 0)), record))
        return own

    def _keep(self, history: History) -> None:
        self._history = history
        self.__dict__.pop("review_", None)

    @property
    def _identity(self) -> tuple[object, ...]:
        """Equal for two monitors whose records can be compared."""
        reference, watched = self._reference, self.watched_
        columns = [own.codes for own in self._segments]
        if reference.groups is not None:  # Each unit's number depends on the order of the rows.
            columns.append(np.bincount(reference.groups)[reference.groups])
        rows = Observations(reference.batch, reference.y, None, columns)
        names = [own.names for own in self._segments]
        return rows.digest, reference.batch.positive, watched and watched.names, names

    @property
    def _members(self) -> list[Array]:
        """For each segment, which of the reference's rows are in it."""
        return [own.codes == code for own in self._segments for code in range(len(own.names))]

    @cached_property
    def _baselines(self) -> list[Baseline]:
        batch, y, units = self._reference.batch, self._reference.y, self._reference.groups
        found = [Baseline.of(self.metrics_, batch, y, units)]
        for rows in map(np.flatnonzero, self._members):
            if not len(rows):
                found.append(found[0].emptied())
                continue
            part, own = (batch.take(rows), y[rows]), None if units is None else units[rows]
            found.append(Baseline.of(self._reference.outcome.measured(*part), *part, own))
        return found

    @cached_property
    def _breaks(self) -> Breaks:
        return Breaks(self._reference)

    @cached_property
    def _checkers(self) -> dict[int, Checker]:
        """Of the segments that have had rows so far."""
        return {}

    def _record(self, rows: Observations, found: Assessment) -> PeriodRecord:
        baselines = self._baselines
        figures = np.full((len(baselines), len(found.metrics), len(Figures._fields)), np.nan)
        counts = np.zeros((len(baselines), 2), int)

        def keep(at: int, part: Observations, result: Assessment) -> None:
            figures[at] = np.stack(baselines[at].figures_of(result, part.batch), axis=-1)
            counts[at] = len(part.y), np.sum(part.y != MISSING)

        parts = (
            np.flatnonzero(codes == code)
            for own, codes in zip(self._segments, rows.segments, strict=False)
            for code in range(len(own.names))
        )
        # The check has given whatever warning these would.
        with warnings.catch_warnings(action="ignore", category=UnknotWarning):
            if self._learnt.periods:  # A record must not depend on what had been learnt by then.
                found = self.check_batch(rows, n_periods=0)
            keep(0, rows, found)
            for at, (members, of_reference) in enumerate(zip(parts, self._members, strict=False)):
                if len(members):
                    if at not in self._checkers:
                        self._checkers[at] = self.within(of_reference)
                    part = rows.take(members)
                    keep(at + 1, part, self._checkers[at].check_batch(part, None, 0, is_brief=True))
        signs = np.array([*self._breaks.signs(rows.batch), self._breaks.new_class(found, rows.y)])
        return PeriodRecord(rows.digest, _cause(found), counts, figures, signs)


def _cause(found: Assessment) -> str:
    if (change := _CHANGES.get(found.shift.cause)) is None:
        return ""
    names = [column.name for column in found.shift.columns[:3]]
    return change + f", most in {describe(names)}" * bool(names) + "."
