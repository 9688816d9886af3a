"""A monitor's work on batches: its reference, its checks and its late labels."""

import warnings
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator

from unknot._errors import DataWarning, InputError
from unknot._labels import MISSING, describe
from unknot._typing import Array, Floats, Ints
from unknot.data._columns import Columns
from unknot.data._containers import take_rows
from unknot.data._feature import Kind
from unknot.data._origins import Origins
from unknot.data._sampling import sample_rows
from unknot.estimate._accuracy_estimate import AccuracyEstimate
from unknot.estimate._alerts import fired, has_gone_silent, parse_rules
from unknot.estimate._doubts import doubts_of, triage
from unknot.estimate._errors import ErrorEstimation
from unknot.estimate._estimation import Estimation
from unknot.estimate._explanation import attribute, feature_effects, worst_segments
from unknot.estimate._misses import Misses
from unknot.estimate._proportions import Proportions
from unknot.estimate.few_labels._even_picking import pick_evenly
from unknot.estimate.few_labels._measurement import measure, new_class_share
from unknot.estimate.few_labels._picking import Picked, pick_rows
from unknot.evidence._evidence import Evidence
from unknot.evidence._sources import Sources
from unknot.learners._reference import Reference
from unknot.learners._support import Support
from unknot.learners._watched import Watched
from unknot.monitor._checks import (
    check_length,
    check_reference,
    warn_of_the_feed,
)
from unknot.monitor._late_labels import usable_labels
from unknot.monitor._learnt import Learnt, Time
from unknot.monitor._logged import (
    LogFormat,
    check_meaning,
)
from unknot.monitor._regression import assess_errors
from unknot.monitor._segments import FEWEST_IN_SEGMENT
from unknot.monitor._sources import Rehearsed
from unknot.outcomes._amounts import Amounts
from unknot.outcomes._batch import Batch
from unknot.outcomes._error_metrics import measured_errors
from unknot.outcomes._metrics import Metrics, measured_metrics
from unknot.results import Assessment

_MANY_ROWS = 500_000


class Checker(BaseEstimator):
    """The part of `Monitor` for a reader of long files, which builds each `Batch` itself, a chunk
    at a time, with labels as indices into ``classes_``."""

    threshold: float | None
    alerts: str | Sequence[str]
    task: Literal["classification", "regression"]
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
    _always_fitted = ("_format", "_reference", "_learnt")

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
        self._start_afresh()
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
        self._start_afresh()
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
        self._start_afresh()

    def within(self, is_member: Array) -> Self:
        """A monitor of those of the reference's rows. This one, if they are too few."""
        if len(rows := np.flatnonzero(is_member)) < FEWEST_IN_SEGMENT:
            return self
        own, batch, y = copy(self), self._reference.batch.take(rows), self._reference.y[rows]
        own._reference, own._learnt = Reference.of(batch, y, self.watched_), Learnt()
        share = batch.weights.sum() / self._reference.batch.weights.sum()
        own.metrics_, own.n_rows_ = counted_metrics(batch, y), round(share * self.n_rows_)
        own._start_afresh()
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

    def _doubts(self, estimation: Estimation, batch: Batch, X: Any) -> Any:
        batch = self._with_features(batch, X, np.arange(len(batch)), len(batch))
        parts = np.array_split(np.arange(len(batch)), max(len(batch) // _MANY_ROWS, 1))
        return pl.concat(doubts_of(estimation, batch.take(own), self.classes_) for own in parts)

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

    def _start_afresh(self) -> None:
        """Forget what rested on an earlier reference."""


def counted_metrics(batch: Batch, y: Ints) -> Metrics:
    if batch.predicted is None:
        return measured_metrics(batch.predictions, batch.mass(y))
    return measured_errors(batch.amounts, batch.outcomes, batch.weights)


def _sample(batch: Batch) -> tuple[Batch, Ints]:
    """A very long batch is thinned first, since stratifying takes many bytes for each row."""
    if len(batch) <= 4 * _MANY_ROWS:
        return batch.sample()
    drawn = sample_rows(len(batch), 4 * _MANY_ROWS, seed=0).rows
    sample, rows = batch.take(drawn).sample()
    return sample, drawn[rows]
