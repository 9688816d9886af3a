"""Watch a model in service."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from unknot._checks import check_choice
from unknot._errors import DataWarning, InputError
from unknot._labels import MISSING, as_labels, describe, encode, find_classes, is_missing
from unknot._storable import storable
from unknot._typing import Array, Floats, Ints
from unknot.data._arguments import of_each_row
from unknot.data._containers import take_rows
from unknot.data._origins import Origins
from unknot.estimate.few_labels._picking import Picked
from unknot.monitor._history import Period
from unknot.monitor._learnt import Time
from unknot.monitor._logged import LogFormat, check_length, one_per_row, read_logged, read_reference
from unknot.monitor._observations import Observations
from unknot.monitor._recorder import Recorder
from unknot.monitor._segments import Segments, cells_named
from unknot.outcomes._amounts import Amounts, as_amounts
from unknot.outcomes._batch import Batch
from unknot.results import Assessment


@storable("monitor.monitor")
class Monitor(Recorder):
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
        if self.task == "regression":
            predicted = _read_predictions(outputs, decisions)
            rows = self.fit_amounts(predicted, as_amounts(one_per_row(y, len(predicted), "y"), "y"))
        else:
            rows = self._fit_classes(outputs, as_labels(y, "y"), decisions)
        if X is not None:
            self.watch(take_rows(check_length(X, self.n_rows_), rows))
        given = {"sample_domain": sample_domain, "sample_time": sample_time, "groups": groups}
        if any(values is not None for values in given.values()):
            each = (of_each_row(values, name, self.n_rows_) for name, values in given.items())
            self.rehearse(Origins.of(self.n_rows_, *each), rows)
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
        rows = self._rows(outputs, y, picked, decisions)
        if all(rule.is_limit for rule in self._rules):
            return self.check_batch(rows, X)
        found = self.check_batch(rows := self._with_columns(rows, X))
        return replace(found, alerts=[*found.alerts, *self.alone(rows, found).incidents()])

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
        found = self.check_batch(rows, n_periods=self.n_periods_before(rows, period.time))
        self.remember(period, rows, found)
        return self.recalled(found, self._place(period), self.incidents())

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
        batch, codes = self._labelled(self._read(outputs, decisions), y)
        self.update_batch(
            Observations(self._with_features(batch, X), codes, picked), Time.of(period)
        )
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
        batch = self._with_features(self._read(outputs, decisions), X)
        return self.pick_batch(batch, n, random_state, after)

    def _place(self, period: Any) -> int:
        if isinstance(period, str) and period in self._history.names:
            return self._history.names.index(period)
        at = len(self._history) - 1 if period is None else self._history.index(Period.of(period))
        if at is None or at < 0:
            raise InputError("That period was not observed. history() has those that were.")
        return at

    def _rows(self, outputs: Any, y: Any, picked: Picked | None, decisions: Any) -> Observations:
        batch = self._read(outputs, decisions)
        if y is not None:
            return Observations(*self._labelled(batch, y), picked)
        if picked is not None:
            raise InputError("picked needs the labels too: pass y, with None in the other rows.")
        return Observations(batch, np.full(len(batch), MISSING))

    def _with_columns(self, rows: Observations, X: Any) -> Observations:
        n, codes = len(rows.y), []
        batch = self._with_features(rows.batch, X)
        for own in self._segments:
            if (cells := cells_named(X, own.column)) is None:
                message = f"X lacks {own.column!r}, so these rows have no such segments."
                warnings.warn(message, DataWarning, stacklevel=3)
            codes.append(np.full(n, MISSING) if cells is None else own.read(check_length(cells, n)))
        return rows._replace(batch=batch, segments=codes)

    def _read(self, outputs: Any, decisions: Any) -> Batch:
        check_is_fitted(self)
        if isinstance(log := self._format, Amounts):
            return log.batch(_read_predictions(outputs, decisions))
        return log.read(read_logged(outputs).like(log.columns, log.classes), decisions)

    def _labelled(self, batch: Batch, y: ArrayLike) -> tuple[Batch, Ints]:
        if not isinstance(self._format, Amounts):
            return batch, self._codes(y, len(batch))
        actual = as_amounts(one_per_row(y, len(batch), "y"), "y", may_be_missing=True)
        return replace(batch, actual=actual), self._format.strata(actual)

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


def _read_predictions(outputs: Any, decisions: Any) -> Floats:
    if decisions is not None:
        raise InputError("decisions are for classes. A regressor has only its predictions.")
    if not len(predicted := as_amounts(outputs, "outputs")):
        raise InputError("outputs has no rows.")
    return predicted
