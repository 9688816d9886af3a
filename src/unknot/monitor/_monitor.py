"""Watch a model in service."""

import warnings
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from unknot._checks import check_choice
from unknot._errors import DataWarning, InputError, UnknotWarning
from unknot._labels import MISSING, as_labels, describe, encode, find_classes, is_missing
from unknot._storable import storable
from unknot._typing import Array, Floats, Ints
from unknot.data._columns import Columns
from unknot.data._containers import take_rows
from unknot.data._feature import Kind
from unknot.data._origins import Origins
from unknot.data._sampling import sample_rows
from unknot.estimate._accuracy_estimate import AccuracyEstimate
from unknot.estimate._alerts import Incident, Rule, fired, has_gone_silent, parse_rules
from unknot.estimate._doubts import doubts_of, triage
from unknot.estimate._errors import ErrorEstimation
from unknot.estimate._estimation import Estimation
from unknot.estimate._explanation import attribute, feature_effects, worst_segments
from unknot.estimate._misses import Misses
from unknot.estimate._proportions import Proportions
from unknot.estimate._ranges import measured_metrics
from unknot.estimate.few_labels._even_picking import pick_evenly
from unknot.estimate.few_labels._measured_errors import measured_errors
from unknot.estimate.few_labels._measurement import measure, new_class_share
from unknot.estimate.few_labels._picking import Picked, pick_rows
from unknot.evidence._evidence import Evidence
from unknot.evidence._sources import Sources
from unknot.learners._reference import Reference
from unknot.learners._support import Support
from unknot.learners._watched import Watched
from unknot.monitor._checks import (
    check_length,
    check_rate,
    check_reference,
    warn_of_a_loss,
    warn_of_the_feed,
)
from unknot.monitor._history import History, Period, Record
from unknot.monitor._incidents import Incidents
from unknot.monitor._late_labels import usable_labels
from unknot.monitor._learnt import Learnt, Time
from unknot.monitor._logged import (
    LogFormat,
    check_meaning,
    one_per_row,
    read_logged,
    read_reference,
)
from unknot.monitor._observer import Observer, Rows, counted_metrics
from unknot.monitor._regression import assess_errors, read_predictions, with_outcomes
from unknot.monitor._review import Review, with_figures
from unknot.monitor._segments import FEWEST_IN_SEGMENT, Segments, cells_named
from unknot.monitor._sources import Rehearsed, origins_of
from unknot.outcomes._amounts import Amounts, as_amounts
from unknot.outcomes._batch import Batch
from unknot.outcomes._metrics import Metrics
from unknot.results import Assessment

_MANY_ROWS = 500_000


@storable("monitor.monitor")
class Monitor(BaseEstimator):
    """Estimate how a model in service is doing, from what it logs, before the labels come.

    Parameters
    ----------
    threshold : float, optional
        With two classes, the system decides for ``positive`` where its score is at least this,
        in the score's own unit. By default it decides for the most likely class.
    positive : label, optional
        With two classes, the one that a single score and the metrics are for. By default the last
        in sorted order. With more classes, the metrics are macro averages.
    classes : array, optional
        The class of each column of the outputs. By default the sorted labels.
    alerts : sequence of str
        Rules. ``"recall drops 0.1"``, ``"mae rises 20%"``, ``"broken"`` and ``"new_class"`` are
        against the reference, and gather evidence over the periods of `observe`. A limit such as
        ``"recall<0.6"`` judges each batch alone, with no stated rate of false alarms.
    task : {"classification", "regression"}
        With "regression", the outputs are a regressor's predictions, the labels are numbers, and
        the metrics are "mae", "rmse", "bias" and "r2".
    false_alarms : float
        The share of sound periods in which any rule that gathers evidence may fire.
    segments : sequence of str
        Columns of ``X``. `observe` also compares each of their values with the same value's rows
        in the reference.

    Attributes
    ----------
    classes_ : ndarray
        The classes, in the order of every array.
    metrics_ : dict of str to Interval
        The metrics on the reference.
    n_rows_ : int
        The number of rows in the reference.
    file_columns_ : object or None
        Which columns of a file ``unknot diagnose`` read the reference from.

    Examples
    --------
    >>> import numpy as np, unknot
    >>> rng = np.random.default_rng(0)
    >>> scores = rng.random(4000)
    >>> y = rng.random(4000) < scores
    >>> monitor = unknot.Monitor(threshold=0.3, alerts=["precision<0.7"]).fit(scores, y)
    >>> [alert.rule for alert in monitor.check(rng.random(2000)).alerts]
    ['precision<0.7']
    """

    classes_: Array
    metrics_: Metrics
    n_rows_: int
    file_columns_: Any
    sources_: Sources
    _misses: Misses
    _format: LogFormat | Amounts
    _support: Support | None
    _reference: Reference
    _learnt: Learnt
    _history: History = History()
    _segments: tuple[Segments, ...] = ()
    _always_fitted = ("_format", "_reference", "_learnt")

    def __init__(
        self,
        threshold: float | None = None,
        positive: Any = None,
        classes: ArrayLike | None = None,
        alerts: str | Sequence[str] = (),
        task: Literal["classification", "regression"] = "classification",
        false_alarms: float = 0.001,
        segments: str | Sequence[str] = (),
    ) -> None:
        self.threshold = threshold
        self.positive = positive
        self.classes = classes
        self.alerts = alerts
        self.task = task
        self.false_alarms = false_alarms
        self.segments = segments

    def fit(
        self,
        outputs: Any,
        y: ArrayLike,
        X: Any = None,
        decisions: Any = None,
        sample_domain: ArrayLike | None = None,
        sample_time: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn the reference, from labelled rows that the model did not train on.

        Parameters
        ----------
        outputs : array or data frame
            Class probabilities of shape (n_rows, n_classes), a vector of scores for ``positive``,
            or predicted classes. They may be rounded, or percentages. With a threshold or
            decisions, they may be on any scale. A frame's columns are matched by name.
        y : array
            The true classes.
        X : array or data frame, optional
            The features. They sharpen the estimates, and explain them.
        decisions : array, optional
            What the system really decided, where no threshold describes it.
        sample_domain, sample_time, groups : array, optional
            As in `AutoAdapter.fit`. The estimates are rehearsed on a few of the sources, and
            ``sources_`` has each one's score.

        Returns
        -------
        Monitor
            This monitor.
        """
        check_choice("task", self.task, ("classification", "regression"))
        for name in vars(self).keys() & {"sources_", "_misses"}:
            delattr(self, name)
        if self.task == "regression":
            predicted = read_predictions(outputs, decisions)
            rows = self.fit_amounts(predicted, as_amounts(one_per_row(y, len(predicted), "y"), "y"))
        else:
            rows = self._fit_classes(outputs, as_labels(y, "y"), decisions)
        if X is not None:
            self.watch(take_rows(check_length(X, self.n_rows_), rows))
        given = {"sample_domain": sample_domain, "sample_time": sample_time, "groups": groups}
        if origins := origins_of(self.n_rows_, **given):
            self.rehearse(origins, rows)
        for column in [self.segments] if isinstance(self.segments, str) else self.segments:
            if (cells := cells_named(X, column)) is None:
                raise InputError(f"segments names {column!r}, so X must be a frame that has it.")
            self.segment(Segments.learn(column, cells.gather(rows)))
        return self

    def _fit_classes(self, outputs: Any, labels: Array, decisions: Any) -> Ints:
        classes, logged, is_assumed = read_reference(
            outputs, labels, self.classes, decisions, self.threshold
        )
        codes = encode(one_per_row(labels, len(logged.values), "y"), classes, "y")
        log = LogFormat.learn(logged, classes, self.positive, self.threshold, decisions is not None)
        remedy = "Pass classes= with the class of each column." if is_assumed else None
        if logged.values.ndim == 1:
            remedy = "Name the score's class as positive=." if self.positive is None else None
        return self.fit_batch(log, log.read(logged.values, decisions), codes, remedy)

    def check(
        self,
        outputs: Any,
        X: Any = None,
        y: ArrayLike | None = None,
        picked: Picked | None = None,
        decisions: Any = None,
    ) -> Assessment:
        """Estimate the metrics on a batch, and apply the alerts. The monitor stays as it was.

        Parameters
        ----------
        outputs, X, decisions : array or data frame
            As in `fit`. ``X`` may be left out, or lack some columns.
        y : array, optional
            Labels for some or all rows, with None or NaN in the others. They only measure.
        picked : Picked, optional
            The design, if the labelled rows came from `pick`.

        Returns
        -------
        Assessment
            The metrics with their ranges, what changed, and the alerts that fired.
        """
        if all(rule.is_limit for rule in self._rules):
            return self.check_batch(*self._rows(outputs, y, picked, decisions)[:3], X)
        rows = self._with_columns(self._rows(outputs, y, picked, decisions), X)
        found = self.check_batch(*rows[:3])
        return self.recalled(found, None, self.alone(rows, found).incidents())

    def observe(
        self,
        outputs: Any,
        period: Any,
        X: Any = None,
        y: ArrayLike | None = None,
        picked: Picked | None = None,
        decisions: Any = None,
    ) -> Assessment:
        """Check a period, and remember it. The alerts also draw on the periods before it.

        Observing a period again replaces it, which is how late labels, retries and backfills
        arrive. Periods may come in any order. No row is kept.

        Parameters
        ----------
        outputs, X, y, picked, decisions : array, data frame or Picked
            As in `check`, for all of the period's rows.
        period : date, str or number
            When the rows were logged, such as ``"2026-03-01"``.

        Returns
        -------
        Assessment
            As from `check`, with the ``alerts`` that fire in this period and those ``cleared``.
            The metrics are as in `history`, so even with every label they have intervals.
        """
        period = Period.of(period)
        rows = self._with_columns(self._rows(outputs, y, picked, decisions), X)
        n_periods = self.n_periods_before(rows.batch, rows.y, period.time)
        self.remember(period, rows, found := self.check_batch(*rows[:3], n_periods=n_periods))
        at, incidents = self._place(period), self.incidents()
        found = self.recalled(found, at, [one for one in incidents if at in one.span])
        return replace(found, cleared=[one for one in incidents if one.span.stop == at])

    def history(self) -> pl.DataFrame:
        """Every period that was observed, the oldest first.

        Returns
        -------
        polars.DataFrame
            The ``period``, ``segment`` (or "all"), ``metric``, ``value``, ``low``, ``high``,
            ``basis`` and ``rows``. Where the basis is "labels", the range is a 95% interval for
            the system. An "estimate" allows for what the labels of earlier periods showed.
        """
        return self.review_.to_frame()

    def incidents(self) -> list[Incident]:
        """Every alert of the history under today's rules, firing or cleared, the oldest first."""
        return self._incidents(self.review_)

    def shares(self, period: Any = None) -> pl.DataFrame:
        """Each segment's share of the change in each metric since the reference.

        Parameters
        ----------
        period : date, str or number, optional
            One that was observed. By default the latest.

        Returns
        -------
        polars.DataFrame
            The ``segment``, ``metric``, ``reference``, ``value``, ``share`` and ``rows``. The
            shares of one column's segments add up to that of "all", which is the whole change.
        """
        return self.review_.shares_frame(self._place(period))

    def update(
        self,
        outputs: Any,
        y: ArrayLike,
        X: Any = None,
        decisions: Any = None,
        picked: Picked | None = None,
        period: Any = None,
    ) -> Self:
        """Learn from labels that came late, for the batches after them.

        Rows that it is given again count once, with their latest labels. Shift is still reported
        against the rows of `fit`.

        Parameters
        ----------
        outputs, y, X, decisions, picked : array, data frame or Picked
            As in `check`. Rows without a label are passed over.
        period : date, str or number, optional
            When the rows were logged, such as ``"2026-03-01"``. Periods may come in any order, and
            one may come in parts. By default the rows follow those that came before.

        Returns
        -------
        Monitor
            This monitor.
        """
        self.update_batch(*self._labelled(self._read(outputs, decisions), y), picked, X, period)
        return self

    def pick(
        self,
        outputs: Any,
        n: int = 100,
        X: Any = None,
        random_state: int | None = 0,
        decisions: Any = None,
        after: Picked | None = None,
    ) -> Picked:
        """Choose rows of a batch to label, so that few labels measure the most.

        Parameters
        ----------
        outputs, X, decisions : array or data frame
            As in `check`.
        n : int
            The number of rows.
        random_state : int or None
            The seed of the draw.
        after : Picked, optional
            An earlier round, whose rows are not drawn again. Check with ``after + picked``.

        Returns
        -------
        Picked
            The ``rows``, and the design that `check` needs with their labels.
        """
        return self.pick_batch(self._read(outputs, decisions), n, random_state, after, X)

    # A reader of long files builds each `Batch` itself, a chunk at a time, with labels as indices
    # into ``classes_``. The rest of the public methods are for that.

    @property
    def log_format_(self) -> LogFormat:
        """How the reference's outputs were written. It reads those of any batch."""
        assert isinstance(self._format, LogFormat)
        return self._format

    @property
    def amounts_(self) -> Amounts:
        """The strata of a regressor's outcome. They make a `Batch` of any predictions."""
        assert isinstance(self._format, Amounts)
        return self._format

    @property
    def watched_(self) -> Watched | None:
        """The features that are watched. It bins those of any batch."""
        return self._reference.watched

    @property
    def reference_(self) -> Reference:
        """The reference's rows that were kept."""
        return self._reference

    @property
    def learnt_periods_(self) -> list[Time | None]:
        """When each period of late labels was logged, the oldest first."""
        return [Time(p.clock, p.time) if p.clock else None for p in self._learnt.periods]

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

    def fit_batch(self, log: LogFormat, batch: Batch, codes: Ints, remedy: str | None) -> Ints:
        """As `fit`. Gives the rows that were kept, whose features `watch` takes.

        ``remedy`` names the option that sets the order of the classes. None if the user has set it.
        """
        check_meaning(log, batch, codes, remedy)
        metrics = measured_metrics(batch.predictions, batch.mass(codes))
        check_reference(log.classes, codes, parse_rules(self.alerts), batch)
        self._reference, rows = Reference.sampling(batch, codes)
        self.classes_, self.metrics_, self.n_rows_ = log.classes, metrics, len(batch)
        self._format, self._learnt, self.file_columns_ = log, Learnt(), None
        self._start_history()
        return rows

    def fit_amounts(self, predicted: Floats, y: Floats, name: str = "y") -> Ints:
        """As `fit_batch`, for a regressor."""
        if given := [n for n in ("threshold", "positive", "classes") if vars(self)[n] is not None]:
            raise InputError(f"{given[0]} is for classes, but the task is regression.")
        parse_rules(self.alerts, self.task)
        amounts = Amounts.learn(y, name)
        self._reference, rows = Reference.sampling(amounts.batch(predicted, y), amounts.strata(y))
        self.metrics_, self.n_rows_ = measured_errors(predicted, y, np.ones(len(y))), len(y)
        self._format, self._learnt, self.file_columns_, self._support = (
            amounts,
            Learnt(),
            None,
            None,
        )
        self._start_history()
        return rows

    def rehearse(self, origins: Origins, rows: Ints) -> None:
        """Take the origins of all the reference's rows, of which `fit_batch` kept these."""
        self._reference, self.sources_, self._misses = Rehearsed.of(self._reference, origins, rows)

    def watch(self, X: Any, kinds: Mapping[str, Kind] | None = None) -> None:
        """Take the features of the rows that `fit_batch` kept."""
        own = self._reference.batch
        columns, matrix = Columns.learn_and_encode(X, kinds=kinds)
        if not columns.features:
            message = "X has only text or wide sparse columns, so only the outputs are watched."
            warnings.warn(message, DataWarning, stacklevel=3)
            return
        watched = Watched.learn(replace(columns, texts=[]), matrix.dense, own.outputs)
        bins, values = watched.binned(columns.features, matrix.dense)
        if isinstance(self._format, Amounts):
            self._support = Support.learn(watched, values)
        self._reference = self._reference.watching(watched, bins)
        self._start_history()

    def segment(self, segments: Segments) -> None:
        """Divide the periods from now on by one more column."""
        if not segments.values:
            raise InputError(
                f"No value of {segments.column!r} has {FEWEST_IN_SEGMENT} rows in the reference, "
                "so it makes no segments. Choose a column with few values."
            )
        if all(own.column != segments.column for own in self._segments):
            self._start_history(self._history, (*self._segments, segments))

    def within(self, is_member: Array) -> Self:
        """A monitor of those of the reference's rows. This one, if they are too few."""
        if len(rows := np.flatnonzero(is_member)) < FEWEST_IN_SEGMENT:
            return self
        own, batch, y = copy(self), self._reference.batch.take(rows), self._reference.y[rows]
        own._reference, own._learnt = Reference.of(batch, y, self.watched_), Learnt()
        share = batch.weights.sum() / self._reference.batch.weights.sum()
        own.metrics_, own.n_rows_ = counted_metrics(batch, y), round(share * self.n_rows_)
        own._start_history()
        return own

    def continues(self, earlier: "Monitor") -> bool:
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

    def check_batch(
        self,
        batch: Batch,
        y: Ints,
        picked: Picked | None,
        X: Any = None,
        n_periods: int | None = None,
        is_brief: bool = False,
    ) -> Assessment:
        """As `check`, with the late labels of the first ``n_periods`` only, or by default all.

        A brief one is of a segment: it has the metrics, and seeks no new class or explanation.
        """
        if picked is None and self.watched_ and 0 < np.mean(y == MISSING) < 1:
            batch = self._with_features(batch, X, np.arange(len(batch)), len(batch))
        sample, rows = _sample(batch)
        sample = self._with_features(sample, X, rows, len(batch))
        since_fit = latest = self._assess(self._reference, sample)
        if isinstance(self._format, LogFormat) and not is_brief:
            since_fit = latest = since_fit.screened()
        if (taught := self.latest_reference(0 if is_brief else n_periods)) is not self._reference:
            latest = replace(self._assess(taught, sample), novelty=since_fit.novelty)
        warn_of_the_feed(since_fit.evidence)
        if isinstance(self._format, Amounts):
            first = ErrorEstimation(
                since_fit.evidence, self._support, misses=since_fit.misses or Misses()
            )
            last = first if latest is since_fit else ErrorEstimation(latest.evidence)
            rules, reference = parse_rules(self.alerts, "regression"), (self.metrics_, self.n_rows_)
            if not np.any(y != MISSING):  # The caller may hold the labels back.
                batch = replace(batch, actual=np.full(len(batch), np.nan))
            return assess_errors(first, last, batch, picked, rules, reference)
        measured = measure(latest, self._reference, batch, y, picked)

        shift, watched = since_fit.shift, None if is_brief else self.watched_
        context = self._reference.proportions, shift
        metrics, attribution = latest.metrics, {}
        mix = estimated_mix = Proportions.of(self.classes_, latest.proportions, "auto", *context)
        if measured:
            metrics, shares = measured.metrics, measured.proportions[: len(self.classes_)]
            mix = Proportions.of(self.classes_, shares, "labels", *context)
            attribution = {} if is_brief else attribute(since_fit, self.metrics_, metrics, shares)
        rules = parse_rules(self.alerts)
        return Assessment(
            n_rows=len(batch),
            n_labelled=int(np.sum(y != MISSING)),
            metrics=metrics,
            shift=shift,
            alerts=fired(rules, metrics, has_gone_silent(self._reference.batch, batch)),
            estimated=latest.metrics,
            measured=measured.metrics if measured else None,
            reference=self.metrics_,
            n_reference=self.n_rows_,
            positive=None if batch.positive is None else self.classes_.tolist()[batch.positive],
            threshold=self.threshold,
            rules=rules,
            proportions=mix,
            estimated_proportions=estimated_mix,
            estimated_accuracy=AccuracyEstimate.guessed(sample, latest.guess, self.classes_),
            effects=feature_effects(since_fit, watched) if watched else {},
            segments=worst_segments(latest, watched) if watched else [],
            outside=since_fit.evidence.outside,
            attribution=attribution,
            new_class_share=new_class_share(since_fit, measured),
            _triage=list if is_brief else partial(triage, sample, latest.guess),
            _measurement=measured,
            _rows=partial(self._doubts, latest, sample if len(rows) == len(batch) else batch, X),
        )

    def _doubts(self, estimation: Estimation, batch: Batch, X: Any) -> Any:
        batch = self._with_features(batch, X, np.arange(len(batch)), len(batch))
        parts = np.array_split(np.arange(len(batch)), max(len(batch) // _MANY_ROWS, 1))
        return pl.concat(doubts_of(estimation, batch.take(own), self.classes_) for own in parts)

    def latest_reference(self, n_periods: int | None = None) -> Reference:
        """What the first ``n_periods`` of late labels, or by default all, make of the reference."""
        return self._learnt.latest(self._reference, n_periods)

    def n_periods_before(self, batch: Batch, y: Ints, period: Any = None) -> int:
        """How many periods of late labels came before these rows, and hold none of them."""
        return self._learnt.n_before(batch, y, Time.of(period))

    def update_batch(
        self, batch: Batch, y: Ints, picked: Picked | None, X: Any = None, period: Any = None
    ) -> None:
        """As `update`."""
        batch = self._with_features(batch, X, np.arange(len(batch)), len(batch))
        learnt, time = self._learnt, Time.of(period)
        if (y == MISSING).all():
            return
        latest = self.latest_reference(learnt.n_before(batch, y, time))
        if (usable := usable_labels(latest, batch, y, picked)) is not None:
            learnt.add(batch, usable[0], y, usable[1], time)

    def pick_batch(
        self, batch: Batch, n: int, seed: int | None, after: Picked | None, X: Any = None
    ) -> Picked:
        """As `pick`."""
        batch = self._with_features(batch, X, np.arange(len(batch)), len(batch))
        importances = self.watched_.importances if self.watched_ else np.empty(0)
        coordinates = np.multiply(batch.bins, np.sqrt(importances), dtype=np.float32)
        if batch.predicted is not None:
            return pick_evenly(batch.predicted, n, seed, coordinates, after)
        estimation = self._assess(self.latest_reference(), batch.sample()[0]).screened()
        return pick_rows(
            estimation.guess_of(batch).whole.posteriors,
            batch.decisions,
            n,
            seed,
            coordinates,
            after,
        )

    @property
    def _rules(self) -> list[Rule]:
        return parse_rules(self.alerts, self.task)

    @cached_property
    def _observer(self) -> Observer:
        return Observer(self._reference, self.metrics_, self._segments, self.within)

    def _start_history(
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
        at = len(self._history) - 1 if period is None else self._history.index(Period.of(period))
        if at is None or at < 0:
            raise InputError("That period was not observed. history() has those that were.")
        return at

    def _rows(self, outputs: Any, y: Any, picked: Picked | None, decisions: Any) -> Rows:
        batch = self._read(outputs, decisions)
        if y is not None:
            return Rows(*self._labelled(batch, y), picked)
        if picked is not None:
            raise InputError("picked needs the labels too: pass y, with None in the other rows.")
        return Rows(batch, np.full(len(batch), MISSING))

    def _with_columns(self, rows: Rows, X: Any) -> Rows:
        n, codes = len(rows.y), []
        batch = self._with_features(rows.batch, X, np.arange(n), n)
        for own in self._segments:
            if (cells := cells_named(X, own.column)) is None:
                message = f"X lacks {own.column!r}, so these rows have no such segments."
                warnings.warn(message, DataWarning, stacklevel=3)
            codes.append(np.full(n, MISSING) if cells is None else own.read(check_length(cells, n)))
        return rows._replace(batch=batch, segments=codes)

    def _read(self, outputs: Any, decisions: Any) -> Batch:
        check_is_fitted(self)
        if isinstance(log := self._format, Amounts):
            return log.batch(read_predictions(outputs, decisions))
        return log.read(read_logged(outputs).like(log.columns, log.classes), decisions)

    def _labelled(self, batch: Batch, y: ArrayLike) -> tuple[Batch, Ints]:
        if not isinstance(self._format, Amounts):
            return batch, self._codes(y, len(batch))
        batch = with_outcomes(batch, y)
        return batch, self._format.strata(batch.outcomes)

    def _codes(self, y: ArrayLike, n_rows: int) -> Ints:
        """Labels that the reference lacks share one more code."""
        labels = one_per_row(y, n_rows, "y")
        given = find_classes(labels[~is_missing(labels)], "y").tolist()
        classes = self.classes_.tolist()
        if new := [label for label in given if label not in classes]:
            if len(new) == len(given):
                raise InputError(
                    f"y holds {describe(new)}, but the classes are {describe(classes)}."
                )
            message = f"y has classes that the reference lacks ({describe(new)}). They are errors."
            warnings.warn(message, DataWarning, stacklevel=3)
        return np.minimum(encode(labels, as_labels(classes + new, "y"), "y"), len(classes))

    def _with_features(self, sample: Batch, X: Any, rows: Ints, n_rows: int) -> Batch:
        if sample.bins.shape[1]:
            return sample
        if self.watched_ is None:
            if X is not None:
                message = "X is not used, since the monitor was fitted without features."
                warnings.warn(message, DataWarning, stacklevel=3)
            return sample
        if X is not None:
            if absent := self.watched_.absent(X):
                warnings.warn(
                    f"X lacks {describe(absent)}, so they are not watched.",
                    DataWarning,
                    stacklevel=3,
                )
            X = take_rows(check_length(X, n_rows), rows)
        return replace(sample, **self.watched_.read(X, len(rows))._asdict())

    def _assess(self, reference: Reference, sample: Batch) -> Estimation:
        # Late labels know more of today than a rehearsal on the reference does.
        misses = getattr(self, "_misses", None) if reference is self._reference else None
        return Estimation(Evidence(reference, sample, is_logged=True), misses=misses)


def _sample(batch: Batch) -> tuple[Batch, Ints]:
    """A very long batch is thinned first, since stratifying takes many bytes for each row."""
    if len(batch) <= 4 * _MANY_ROWS:
        return batch.sample()
    drawn = sample_rows(len(batch), 4 * _MANY_ROWS, seed=0).rows
    sample, rows = batch.take(drawn).sample()
    return sample, drawn[rows]
