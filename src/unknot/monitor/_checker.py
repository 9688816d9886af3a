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

from unknot._errors import DataWarning, InputError, RareClassWarning
from unknot._labels import MISSING, describe
from unknot._typing import Array, Floats, Ints
from unknot.data._columns import Columns
from unknot.data._containers import take_rows
from unknot.data._feature import Kind
from unknot.data._origins import Origins
from unknot.data._sampling import FEWEST_ROWS, sample_rows
from unknot.estimate._accuracy_estimate import AccuracyEstimate
from unknot.estimate._alerts import Rule, check_rate, fired, has_gone_silent, parse_rules
from unknot.estimate._doubts import doubts_of, triage
from unknot.estimate._errors import ErrorEstimation
from unknot.estimate._estimation import Estimation
from unknot.estimate._explanation import attribute, feature_effects, worst_segments
from unknot.estimate._left_out import with_distances
from unknot.estimate._misses import Misses
from unknot.estimate._proportions import Proportions
from unknot.estimate.few_labels._even_picking import pick_evenly
from unknot.estimate.few_labels._label_weights import weigh_labels
from unknot.estimate.few_labels._measurement import are_enough, measure, new_class_share
from unknot.estimate.few_labels._picking import Picked, pick_rows
from unknot.evidence._evidence import Evidence
from unknot.evidence._sources import Sources
from unknot.learners._reference import Reference
from unknot.learners._support import Support
from unknot.learners._watched import Watched
from unknot.monitor._late_labels import usable_labels
from unknot.monitor._learnt import Learnt, Time
from unknot.monitor._logged import LogFormat, check_length, check_meaning
from unknot.monitor._observations import Observations
from unknot.monitor._rehearsal import rehearsed
from unknot.monitor._segments import FEWEST_IN_SEGMENT
from unknot.outcomes._amounts import Amounts
from unknot.outcomes._batch import Batch
from unknot.outcomes._error_metrics import measured_errors
from unknot.outcomes._metrics import Metrics
from unknot.results import Assessment, Profile

_MANY_ROWS = 500_000


class Checker(BaseEstimator):
    """The part of `Monitor` for a reader of long files, which builds each `Batch` itself, a chunk
    at a time, with labels as indices into ``classes_``."""

    threshold: float | None
    alerts: str | Sequence[str]
    task: Literal["classification", "regression"]
    false_alarms: float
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
        for rule in self._rules:
            if rule.metric in ("roc_auc", "average_precision") and not batch.has_scores:
                raise InputError(
                    f"The alert {rule.text!r} needs scores, but the outputs are classes."
                )
        if len(rare := log.classes[np.bincount(codes, minlength=len(log.classes)) < FEWEST_ROWS]):
            message = (
                f"The reference has fewer than {FEWEST_ROWS} rows of {describe(rare.tolist())}, "
                "so the estimates say little of them."
            )
            warnings.warn(message, RareClassWarning, stacklevel=2)
        rows = self._start(log, batch, codes)
        self.classes_ = log.classes
        return rows

    def fit_amounts(self, predicted: Floats, y: Floats, name: str = "y") -> Ints:
        """As `fit_batch`, for a regressor."""
        if given := [n for n in ("threshold", "positive", "classes") if vars(self)[n] is not None]:
            raise InputError(f"{given[0]} is for classes, but the task is regression.")
        amounts = Amounts.learn(y, name)
        return self._start(amounts, amounts.batch(predicted, y), amounts.strata(y))

    def _start(self, written: LogFormat | Amounts, batch: Batch, y: Ints) -> Ints:
        parse_rules(self.alerts, self.task)
        check_rate(self.false_alarms)
        for name in [*vars(self)]:  # All that was fitted or cached rests on an earlier reference.
            if "_" in (name[0], name[-1]) and name != "_metadata_request":
                delattr(self, name)
        self._reference, rows = Reference.sampling(batch, y)
        self.metrics_, self.n_rows_ = self._reference.outcome.measured(batch, y), len(y)
        self._format, self._learnt = written, Learnt()
        self._support = self.file_columns_ = None
        return rows

    def rehearse(self, origins: Origins, rows: Ints) -> None:
        """Take the origins of all the reference's rows, of which `fit_batch` kept these."""
        self._reference, self.sources_, self._misses = rehearsed(self._reference, origins, rows)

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

    def within(self, is_member: Array) -> Self:
        """A monitor of those of the reference's rows. This one, if they are too few."""
        if len(rows := np.flatnonzero(is_member)) < FEWEST_IN_SEGMENT:
            return self
        own, part = copy(self), self._reference.among(rows)
        share = part.batch.weights.sum() / self._reference.batch.weights.sum()
        own.metrics_ = part.outcome.measured(part.batch, part.y)
        own._reference, own._learnt, own.n_rows_ = part, Learnt(), round(share * self.n_rows_)
        return own

    def check_batch(
        self,
        rows: Observations,
        X: Any = None,
        n_periods: int | None = None,
        is_brief: bool = False,
    ) -> Assessment:
        """As `check`, with the late labels of the first ``n_periods`` only, or by default all.

        A brief one is of a segment: it has the metrics, and seeks no new class or explanation.
        """
        if rows.picked is None and self.watched_ and 0 < np.mean(rows.y == MISSING) < 1:
            rows = rows._replace(batch=self._with_features(rows.batch, X))
        sample = self._sampled(rows.batch, X)
        since_fit = latest = self._estimation(self._reference, sample)
        if isinstance(self._format, LogFormat) and not is_brief:
            since_fit = latest = since_fit.screened()
        if (taught := self.latest_reference(n_periods)) is not self._reference:
            latest = replace(self._estimation(taught, sample), novelty=since_fit.novelty)
        _warn_of_the_feed(since_fit.evidence)
        if isinstance(self._format, Amounts):
            found = self._of_amounts(rows, since_fit, latest)
        else:
            found = self._of_classes(rows, since_fit, latest, is_brief)
            whole = sample if len(sample) == len(rows.batch) else rows.batch
            found = replace(found, _rows=partial(self._doubts, latest, whole, X))
        rules, is_silent = self._rules, has_gone_silent(self._reference.batch, rows.batch)
        sources = None if is_brief else getattr(self, "sources_", None)
        return replace(
            found,
            sources=sources and with_distances(sources, since_fit.evidence),
            n_labelled=int(np.sum(rows.y != MISSING)),
            rules=rules,
            alerts=fired(rules, found.metrics, is_silent),
            outside=since_fit.evidence.outside,
        )

    def _of_classes(
        self, rows: Observations, since_fit: Estimation, latest: Estimation, is_brief: bool
    ) -> Assessment:
        """``latest`` is against what late labels made of the reference. Both are of a sample."""
        batch, sample, watched = rows.batch, latest.batch, None if is_brief else self.watched_
        measured = measure(latest, self._reference, batch, rows.y, rows.picked)
        context = self._reference.proportions, since_fit.shift
        metrics, attribution = latest.metrics, {}
        mix = estimated_mix = Proportions.of(self.classes_, latest.proportions, "auto", *context)
        if measured:
            metrics, shares = measured.metrics, measured.proportions[: len(self.classes_)]
            mix = Proportions.of(self.classes_, shares, "labels", *context)
            attribution = {} if is_brief else attribute(since_fit, self.metrics_, metrics, shares)
        return Assessment(
            n_rows=len(batch),
            metrics=metrics,
            shift=since_fit.shift,
            estimated=latest.metrics,
            measured=measured.metrics if measured else None,
            reference=self.metrics_,
            n_reference=self.n_rows_,
            positive=None if batch.positive is None else self.classes_.tolist()[batch.positive],
            threshold=self.threshold,
            proportions=mix,
            estimated_proportions=estimated_mix,
            estimated_accuracy=AccuracyEstimate.guessed(
                sample, latest.guess, self.classes_, latest.metrics["accuracy"]
            ),
            effects=feature_effects(since_fit, watched) if watched else {},
            segments=worst_segments(latest, watched) if watched else [],
            attribution=attribution,
            new_class_share=new_class_share(since_fit, measured),
            _triage=list if is_brief else partial(triage, sample, latest.guess),
            _measurement=measured,
        )

    def _of_amounts(
        self, rows: Observations, since_fit: Estimation, latest: Estimation
    ) -> Assessment:
        first = ErrorEstimation(since_fit.evidence, self._support, {}, since_fit.misses or Misses())
        estimated = (first if latest is since_fit else ErrorEstimation(latest.evidence)).metrics
        batch, known, measured = rows.batch, rows.y != MISSING, None
        profile = Profile.of(self._reference.batch.amounts, batch.amounts, first.sizes)
        if are_enough(known):
            at, weights, covered, _ = weigh_labels(
                batch.outputs, batch.decisions, known, rows.picked
            )
            labelled = batch.amounts[at], batch.outcomes[at], weights
            # Labels for only some kinds of row say nothing of the whole.
            if covered.all():
                measured = measured_errors(*labelled, float(known.mean()))
            profile = profile.measuring(*labelled)
        metrics = measured or estimated
        effects = first.effects(metrics["mae"].value) if metrics["mae"] else []
        return Assessment(
            n_rows=len(batch),
            metrics=metrics,
            shift=first.shift,
            estimated=estimated,
            measured=measured,
            reference=self.metrics_,
            n_reference=self.n_rows_,
            effects={"mae": effects} if effects else {},
            profile=profile,
        )

    def latest_reference(self, n_periods: int | None = None) -> Reference:
        """What the first ``n_periods`` of late labels, or by default all, make of the reference."""
        return self._learnt.latest(self._reference, n_periods)

    def n_periods_before(self, rows: Observations, time: Time | None) -> int:
        """How many periods of late labels came before these rows, and hold none of them."""
        return self._learnt.n_before(rows.batch, rows.y, time)

    def update_batch(self, rows: Observations, time: Time | None = None) -> None:
        """As `update`."""
        if (rows.y == MISSING).all():
            return
        latest = self.latest_reference(self.n_periods_before(rows, time))
        if (usable := usable_labels(latest, rows.batch, rows.y, rows.picked)) is not None:
            self._learnt.add(rows.batch, usable[0], rows.y, usable[1], time)

    def pick_batch(self, batch: Batch, n: int, seed: int | None, after: Picked | None) -> Picked:
        """As `pick`."""
        importances = self.watched_.importances if self.watched_ else np.empty(0)
        coordinates = np.multiply(batch.bins, np.sqrt(importances), dtype=np.float32)
        if batch.predicted is not None:
            return pick_evenly(batch.predicted, n, seed, coordinates, after)
        estimation = self._estimation(self.latest_reference(), batch.sample()[0]).screened()
        posteriors = estimation.guess_of(batch).whole.posteriors
        return pick_rows(posteriors, batch.decisions, n, seed, coordinates, after)

    @property
    def _rules(self) -> list[Rule]:
        return parse_rules(self.alerts, self.task)

    def _estimation(self, reference: Reference, sample: Batch) -> Estimation:
        # Late labels know more of today than a rehearsal on the reference does.
        misses = getattr(self, "_misses", None) if reference is self._reference else None
        return Estimation(Evidence(reference, sample, is_logged=True), misses=misses)

    def _doubts(self, estimation: Estimation, batch: Batch, X: Any) -> Any:
        batch = self._with_features(batch, X)
        parts = np.array_split(np.arange(len(batch)), max(len(batch) // _MANY_ROWS, 1))
        return pl.concat(doubts_of(estimation, batch.take(own), self.classes_) for own in parts)

    def _sampled(self, batch: Batch, X: Any) -> Batch:
        """A very long batch is thinned first, since stratifying takes many bytes for each row."""
        if len(batch) <= 4 * _MANY_ROWS:
            sample, rows = batch.sample()
        else:
            drawn = sample_rows(len(batch), 4 * _MANY_ROWS, seed=0).rows
            sample, rows = batch.take(drawn).sample()
            rows = drawn[rows]
        if X is not None and self.watched_:
            X = take_rows(check_length(X, len(batch)), rows)
        return self._with_features(sample, X)

    def _with_features(self, batch: Batch, X: Any) -> Batch:
        if X is not None and self.watched_ is None:
            message = "X is not used, since the monitor was fitted without features."
            warnings.warn(message, DataWarning, stacklevel=3)
        if self.watched_ is None or batch.bins.shape[1]:
            return batch
        if X is not None and (absent := self.watched_.absent(check_length(X, len(batch)))):
            message = f"X lacks {describe(absent)}, so they are not watched."
            warnings.warn(message, DataWarning, stacklevel=3)
        return replace(batch, **self.watched_.read(X, len(batch))._asdict())


def _warn_of_the_feed(evidence: Evidence) -> None:
    if evidence.feed.is_reversed:
        message = (
            "The scores follow the features the opposite way from the reference's. Check that "
            "they are logged for the same class. The estimates take them to be reversed."
        )
    elif evidence.feed.unpaired and not np.ptp(evidence.batch.outputs, axis=0).any():
        message = "Every row has the same score. Check that the model runs, and how it is logged."
    elif evidence.feed.unpaired:
        message = (
            f"About {evidence.feed.unpaired:.0%} of the scores no longer follow their rows' "
            "features. Check how the two are joined, and that the model is the same. The estimates "
            "take those scores to say nothing."
        )
    else:
        return
    warnings.warn(message, DataWarning, stacklevel=4)
