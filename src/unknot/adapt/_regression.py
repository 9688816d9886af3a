"""The default adapter for numbers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from unknot._checks import check_choice, check_level
from unknot._errors import InputError
from unknot._interval import Interval
from unknot._storable import storable
from unknot._threads import suited_to
from unknot._typing import Floats, Ints
from unknot.adapt._base import TargetEstimator
from unknot.adapt._choice import row
from unknot.adapt._encoder import text_encoder
from unknot.adapt._options import columns_to_repair, target_labels
from unknot.adapt._regression_analysis import RegressionAnalysis
from unknot.adapt._sources import FittedSources
from unknot.data._arguments import separate
from unknot.data._columns import Columns
from unknot.data._matrix import Matrix
from unknot.data._problem import Problem, encode_problem
from unknot.estimate._errors import RowReach
from unknot.estimate._left_out import with_distances
from unknot.estimate.few_labels._even_picking import pick_evenly
from unknot.estimate.few_labels._label_weights import weigh_labels
from unknot.estimate.few_labels._picking import Picked
from unknot.evidence._shift import Shift
from unknot.evidence._sources import Sources
from unknot.learners._regressor import RegressionFit, Regressor
from unknot.learners._watched import Binning
from unknot.outcomes._amounts import Amounts, as_amounts
from unknot.outcomes._batch import Batch
from unknot.outcomes._error_metrics import measured_errors, measured_fall
from unknot.outcomes._metrics import Metrics
from unknot.remedies._adapted import as_repaired, predict
from unknot.remedies._correction import Corrected
from unknot.report import amount
from unknot.results import Assessment, Profile


@storable("adapt.regression")
class RegressionAdapter(RegressorMixin, TargetEstimator):
    """Predict a number on a shifted target, and say how far off the predictions may be.

    Columns that surely broke are repaired. A calibration is transferred between instruments where
    a policy that was fitted on other data sets finds that safe. Target labels correct the rest.

    Parameters
    ----------
    estimator : scikit-learn regressor, "linear" or "trees", optional
        The model to start from. A pipeline gets your own columns. A ``FrozenEstimator`` is never
        refitted, and ``X``, ``y`` must then be rows that it did not train on. By default, a blend
        of boosted trees, ridge regression and kernel ridge regression.
    random_state : int or None
        Seeds the samples, the folds, and the estimator if it has no seed of its own.
    expect : {"population", "measurement"}, optional
        The cause of the shift, if you know it. With "measurement", the target's outcomes are taken
        to be like the source's, and its readings are standardised.
    encoder, repair : optional
        As in `AutoAdapter`.

    Attributes
    ----------
    shift_ : Shift
        The ``cause``, the ``columns`` that moved, and an ``explanation``.
    adapted_ : bool
        False if the model was left alone.
    estimated_error_, source_only_error_ : Interval
        The mean absolute error on the target, for this model and for the unadapted one.
    estimated_gain_ : Interval
        The fall in that error from adapting.
    estimated_metrics_, source_metrics_ : dict of str to Interval
        "mae", "rmse", "bias" and "r2": on the target, and on rows held out from the source.
    remedies_ : list of dict
        As in `AutoAdapter`, with gains in the outcome's unit.
    sources_ : Sources
        As in `AutoAdapter`, with mean absolute errors for scores.
    source_predictions_ : ndarray
        The unadapted model's cross-validated predictions, for `diagnose`.
    n_target_labels_ : int
        The target labels that the model learnt from.
    """

    shift_: Shift
    adapted_: bool
    estimated_error_: Interval
    source_only_error_: Interval
    estimated_gain_: Interval
    estimated_metrics_: Metrics
    source_metrics_: Metrics
    remedies_: list[Any]
    source_predictions_: Floats
    n_target_labels_: int
    sources_: Sources
    _unadapted: Regressor
    _reach: RowReach
    _binning: Binning
    _always_fitted: ClassVar[tuple[str, ...]] = ("_columns", "_model", "_unadapted", "_reach")

    def __init__(
        self,
        estimator: Any = None,
        random_state: int | None = 0,
        expect: Literal["population", "measurement"] | None = None,
        encoder: Any = None,
        repair: Sequence[str | int] | str | None = None,
    ) -> None:
        self.estimator = estimator
        self.random_state = random_state
        self.expect = expect
        self.encoder = encoder
        self.repair = repair

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        X_target: Any = None,
        sample_domain: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        y_target: ArrayLike | None = None,
        picked: Picked | None = None,
        sample_time: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from the labelled rows, and adapt to the target.

        Parameters
        ----------
        X, y, X_target, sample_domain, sample_weight, picked, sample_time, groups
            As in `AutoAdapter.fit`, with a number for each row in ``y``.
        y_target : array-like, optional
            A number, None or NaN for each target row. The model learns from these, and the
            estimates come from them. No other target outcome is ever read.
        """
        check_choice("expect", self.expect, (None, "population", "measurement"))
        if isinstance(self.estimator, str):
            check_choice("estimator", self.estimator, ("linear", "trees"))
        rows = separate(X, y, X_target, sample_domain, sample_weight, sample_time, groups)
        if not len(outcomes := as_amounts(rows.y, "y")):
            raise InputError("X has no rows (0 samples), but some are needed to fit.")
        rows = rows._replace(y=Amounts.learn(outcomes).strata(outcomes))
        problem = encode_problem(rows, text_encoder(self.encoder), outcomes)
        labels, seed = _target_outcomes(problem, y_target, picked), self._seed()
        repair = columns_to_repair(self.repair, problem)

        self._forget()
        self._columns = problem.columns
        with suited_to(problem.X.dense.size):
            fitted = FittedSources.of(RegressionFit.of, problem, self.estimator, seed)
            fit, self.sources_, kept = fitted.fit, fitted.sources, fitted.is_kept
            self.source_predictions_ = fitted.held_out
            self.source_metrics_ = measured_errors(
                fitted.held_out[kept], outcomes[kept], problem.weights[kept]
            )
            self._unadapted, self.n_target_labels_ = fit.model, 0
            if not len(problem.X_target):
                self._model, self.remedies_, self.adapted_ = fit.model, [], False
                self._reach, self._binning = RowReach(fit.reference.error_sizes), Binning([], [])
            else:
                found = RegressionAnalysis.of(
                    fit, fitted.problem, self.estimator, seed, self.expect, repair, fitted.stages
                )
                self._keep(found)
                if labels is not None:
                    self._teach(found, problem, labels, picked, seed)
        self._remember(problem)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """A number for each row of the target domain, whether or not `fit` saw it."""
        check_is_fitted(self)
        return self._in_chunks(predict, self._model, X)

    def predict_source_only(self, X: ArrayLike) -> Floats:
        """The unadapted model's predictions. Use these for rows of the source domain."""
        check_is_fitted(self)
        return self._in_chunks(predict, self._unadapted, X)

    def predict_interval(self, X: ArrayLike, level: float = 0.9) -> Floats:
        """Each target row's low and high end, which aim to hold a share ``level`` of the outcomes.

        Without target labels, they are widened by as much as such shifts needed on other data sets.
        That is no guarantee for this one.
        """
        return self.predict_with_interval(X, level)[:, 1:]

    def predict_with_interval(self, X: ArrayLike, level: float = 0.9) -> Floats:
        """`predict` and `predict_interval` in one pass, as three columns."""
        check_is_fitted(self)
        check_level(level)

        def ask(model: Any, matrix: Matrix, rows: Any) -> Floats:
            predicted = predict(model, matrix, rows)
            ends = self._reach.intervals(predicted, self._bins(matrix), level)
            low, high = ends.clip(*self._unadapted.limits).T
            return np.c_[predicted, np.minimum(low, predicted), np.maximum(high, predicted)]

        return self._in_chunks(ask, self._model, X)

    def pick(
        self, X: ArrayLike, n: int = 100, random_state: int | None = 0, after: Picked | None = None
    ) -> Picked:
        """Choose target rows to label, spread over the predictions and the columns.

        The arguments are those of `AutoAdapter.pick`.
        """
        predicted, points = (
            self.predict(X),
            self._unadapted.embedding.points(self._columns.encode(X)),
        )
        return pick_evenly(predicted, n, random_state, points, after)

    def assess(self, X: ArrayLike) -> Assessment:
        """All that is known of the model on the target, as the result that `Monitor.check` gives.

        ``X`` is the target that `fit` was given, since the model keeps none of its rows.
        """
        predicted = self.predict(X)
        if not hasattr(self, "shift_"):
            raise InputError("This model was fitted without a target, so it cannot judge one.")
        self._require_own_target(X)
        return Assessment(
            n_rows=len(predicted),
            n_labelled=self.n_target_labels_,
            n_trained=self.n_target_labels_,
            metrics=self.estimated_metrics_,
            estimated=self.estimated_metrics_,
            shift=self.shift_,
            reference=self.source_metrics_,
            n_reference=len(self.source_predictions_),
            adapted=self.adapted_,
            source_only_error=self.source_only_error_,
            estimated_gain=self.estimated_gain_,
            remedies=self.remedies_,
            sources=getattr(self, "sources_", None),
            profile=Profile.of(self.source_predictions_, predicted, self._reach.sizes),
        )

    def _keep(self, found: RegressionAnalysis) -> None:
        self._model, self.shift_, self.remedies_ = found.model, found.shift, found.remedies
        self.adapted_, self.estimated_gain_ = found.model is not self._unadapted, found.gain
        self.sources_ = with_distances(self.sources_, found.evidence)
        self._estimate(found.metrics, found.source_only_error)
        self._reach, self._binning = found.after.reach, found.binning

    def _estimate(self, metrics: Metrics, before: Interval | None) -> None:
        assert metrics["mae"] is not None
        assert before is not None
        self.estimated_metrics_, self.estimated_error_ = metrics, metrics["mae"]
        self.source_only_error_ = before

    def _teach(
        self,
        found: RegressionAnalysis,
        problem: Problem,
        labels: Floats,
        picked: Picked | None,
        seed: int,
    ) -> None:
        """Learn from the target's labels, and replace each label-free estimate."""
        start, target = self._unadapted, (problem.X_target, problem.target_rows)
        batch: Batch = start.amounts.batch(self._in_chunks(predict, found.model, target[1]))
        rows, weights, *_ = weigh_labels(batch.outputs, batch.decisions, ~np.isnan(labels), picked)
        y, weights, own = (
            labels[rows],
            weights * problem.target_weights[rows],
            problem.with_target_rows(rows),
        )
        before = predict(start, own.X_target, own.target_rows)
        # Labels of the other sign show that the source's limit was none.
        low, high = start.limits
        limits = low if y.min() >= low else -np.inf, high if y.max() <= high else np.inf
        self._unadapted = replace(start, limits=limits) if limits != start.limits else start
        models = [found.model, *found.rivals]
        self._model, after = Corrected.fit(models, start.embedding, limits, target, rows, y, seed)

        untaught = measured_errors(batch.amounts[rows], y, weights, 0)
        is_surprise = bool((mae := untaught["mae"]) and mae.low > self.estimated_error_.high)
        self.shift_, self.adapted_ = replace(self.shift_, meaning_changed=is_surprise), True
        unadapted = measured_errors(before, y, weights, len(y) / len(labels))["mae"]
        metrics = measured_errors(after, y, weights, 0)
        self._estimate(metrics, unadapted)
        self.estimated_gain_ = measured_fall(before - y, after - y, weights, 0)
        sizes = self._reach.sizes
        ratios = (after - y) / sizes.of(after, self._bins(own.X_target))
        self._reach, self.n_target_labels_ = RowReach(sizes.measured(ratios, weights)), len(y)
        reason = "Your labels correct the predictions, by an offset and by what else they show."
        if (bias := untaught["bias"]) and bias.low * bias.high > 0:
            way = "high" if bias.value > 0 else "low"
            reason += f" They were about {amount(abs(bias.value))} too {way} on average."
        self.remedies_ = [
            *self.remedies_,
            row("labels", reason, self.estimated_gain_, applied=True),
        ]

    def _bins(self, X: Matrix) -> Ints:
        return self._binning.of(as_repaired(self._model, X))

    @property
    def columns_(self) -> Columns:
        """How the columns are read: their ``features``, and any text ``encoder``."""
        return self._columns


def _target_outcomes(problem: Problem, y_target: Any, picked: Picked | None) -> Floats | None:
    """Each target row's outcome or NaN, or None if no row has one."""
    labels = target_labels(problem, y_target, picked, partial(as_amounts, may_be_missing=True))
    return None if labels is None or np.isnan(labels).all() else labels
