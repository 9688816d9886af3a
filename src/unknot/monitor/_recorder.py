"""A monitor's memory of periods and segments."""

import warnings
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from unknot._errors import InputError, UnknotWarning
from unknot.estimate._alerts import Incident, Rule, parse_rules
from unknot.monitor._checker import Checker
from unknot.monitor._checks import (
    check_rate,
    warn_of_a_loss,
)
from unknot.monitor._history import History, Period, Record
from unknot.monitor._incidents import Incidents
from unknot.monitor._learnt import Time
from unknot.monitor._observer import Observer, Rows
from unknot.monitor._review import Review, with_figures
from unknot.monitor._segments import FEWEST_IN_SEGMENT, Segments
from unknot.results import Assessment


class Recorder(Checker):
    """The part of `Monitor` that keeps the history of batches that are already read."""

    false_alarms: float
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

    @property
    def review_(self) -> Review:
        """What the periods say together."""
        check_is_fitted(self)
        return self._observer.review(self._history)

    def segment(self, segments: Segments) -> None:
        """Divide the periods from now on by one more column."""
        if not segments.values:
            raise InputError(
                f"No value of {segments.column!r} has {FEWEST_IN_SEGMENT} rows in the reference, "
                "so it makes no segments. Choose a column with few values."
            )
        if all(own.column != segments.column for own in self._segments):
            self._start_afresh(self._history, (*self._segments, segments))

    def continues(self, earlier: "Recorder") -> bool:
        """Take over the history of a monitor that has this reference, and these periods or more."""
        is_same = self._observer.identity == earlier._observer.identity
        if is_same := is_same and {*self._history.names} <= {*earlier._history.names}:
            self._history = earlier._history
        return is_same

    def remember(self, period: Period, rows: Rows, found: Assessment) -> None:
        """As `observe`, given the check of those rows."""
        record = self._record(rows, found)
        warn_of_a_loss(self._history, period, record)
        self._history = self._history.with_period(period, record)

    def recalled(self, found: Assessment, at: int | None, incidents: list[Incident]) -> Assessment:
        """The check of the period at that position, as the history has it."""
        if at is not None and (
            found.measured or (self.review_.best.gap[at, 0].any() and not self._learnt.periods)
        ):
            found = with_figures(found, self.review_.at(at))
        return replace(found, alerts=[*found.alerts, *incidents])

    def alone(self, rows: Rows, found: Assessment) -> Self:
        """A copy whose history has only those rows, as a period without a name."""
        own = copy(self)
        own._history = History().with_period(Period("", Time("", 0)), self._record(rows, found))
        return own

    @property
    def _rules(self) -> list[Rule]:
        return parse_rules(self.alerts, self.task)

    @cached_property
    def _observer(self) -> Observer:
        return Observer(self._reference, self.metrics_, self._segments, self.within)

    def _start_afresh(
        self, history: History | None = None, segments: tuple[Segments, ...] = ()
    ) -> None:
        check_rate(self.false_alarms)
        self._history, self._segments = history or History(), segments
        self.__dict__.pop("_observer", None)

    def _record(self, rows: Rows, found: Assessment) -> Record:
        if self._learnt.periods:  # A record must not depend on what had been learnt by then.
            with warnings.catch_warnings(action="ignore", category=UnknotWarning):
                found = self.check_batch(*rows[:3], n_periods=0)
        return self._observer.record(rows, found)

    def _incidents(self, review: Review) -> list[Incident]:
        rules = [rule for rule in self._rules if not rule.is_limit]
        columns = self.watched_.names if self.watched_ else []
        return Incidents(review, rules, check_rate(self.false_alarms), columns).found

    def _place(self, period: Any) -> int:
        if isinstance(period, str) and period in self._history.names:
            return self._history.names.index(period)
        at = len(self._history) - 1 if period is None else self._history.index(Period.of(period))
        if at is None or at < 0:
            raise InputError("That period was not observed. history() has those that were.")
        return at
