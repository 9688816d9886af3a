"""The default adapter."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from unknot._checks import check_choice
from unknot._errors import InputError
from unknot._interval import Interval, fraction
from unknot._labels import MISSING, as_labels, encode, find_classes
from unknot._storable import storable
from unknot._threads import suited_to
from unknot._typing import Array, Floats, Ints
from unknot.adapt._analysis import Analysis
from unknot.adapt._base import Adapter
from unknot.adapt._choice import row
from unknot.adapt._encoder import text_encoder
from unknot.adapt._guessing import Guessing
from unknot.adapt._options import columns_to_repair, target_labels
from unknot.bounds._outputs import as_outputs
from unknot.data._arguments import separate
from unknot.data._columns import Columns
from unknot.data._matrix import Matrix
from unknot.data._problem import Problem, encode_problem
from unknot.estimate._accuracy_estimate import AccuracyEstimate
from unknot.estimate._estimation import metrics_of
from unknot.estimate._guess import Guess
from unknot.estimate._proportions import Proportions
from unknot.estimate._ranges import guessed_proportions, measured_metrics
from unknot.estimate._sets import Basis, Sets
from unknot.estimate.few_labels._from_few_labels import LabelledTarget
from unknot.estimate.few_labels._label_weights import is_chosen_by_class
from unknot.estimate.few_labels._labelled import Labelled
from unknot.estimate.few_labels._picking import Picked, pick_rows
from unknot.evidence._shift import Shift
from unknot.learners._blend import Blend
from unknot.learners._source_fit import SourceFit
from unknot.learners._user_model import with_classes_of
from unknot.outcomes._batch import Batch
from unknot.outcomes._metrics import Metrics, label_mass
from unknot.outcomes._tilting import log_odds_for_accuracy
from unknot.remedies._adapted import decide
from unknot.remedies._labels import Taught
from unknot.remedies._word_changes import Words, changed_words
from unknot.results import Assessment


@storable("adapt.auto")
class AutoAdapter(Adapter):
    """Find the cause of the shift, and adapt only as far as the evidence goes.

    A new class mix is corrected for, and columns that surely broke are repaired. For any other
    shift several remedies are tried, and a policy that was fitted on other data sets applies the
    one whose gain is safely above 0, if any is.

    Parameters
    ----------
    estimator : scikit-learn classifier, "linear" or "trees", optional
        The model to start from. A pipeline gets your own columns. A ``FrozenEstimator`` is never
        refitted, and ``X``, ``y`` must then be rows that it did not train on. By default, a blend
        of boosted trees, logistic regression and kernel ridge regression.
    random_state : int or None
        Seeds the samples, the folds, and the estimator if it has no seed of its own.
    expect : {"class_mix", "population", "measurement"}, optional
        The cause of the shift, if you know it. Only its remedies are then considered.
    encoder : str or unknot.deep.Encoder, optional
        A pretrained text model, by its name on the hub or its folder. Its embeddings of the free
        text go beside the words. It needs the ``deep`` extra.
    repair : list of str, optional
        Columns that you know to be faulty, where the rows alone leave only a suspicion. An array's
        columns are given by position.

    Attributes
    ----------
    shift_ : Shift
        The ``cause``, the ``columns`` that moved, and an ``explanation``.
    adapted_ : bool
        False if the model was left alone.
    estimated_gain_ : Interval
        Accuracy on the target after adapting, less accuracy before, with a range.
    estimated_accuracy_, source_only_accuracy_ : AccuracyEstimate
        On the target, for this model and for the unadapted one.
    proportions_ : ndarray
        The target's estimated class mix, in the order of ``classes_``.
    words_ : Words
        With free text: the words that are ``new`` in the target, and those that ``moved`` its
        predictions.
    remedies_ : list of dict
        A row for each remedy: its ``name``, its ``predicted_gain`` from ``low`` to ``high``,
        whether it was ``applied``, and the ``reason``.
    source_proba_ : ndarray
        The unadapted classifier's cross-validated outputs, for `diagnose`.
    source_metrics_, source_proportions_ : dict of str to Interval, ndarray
        The metrics of those outputs, and the source's class mix.
    n_target_labels_ : int
        The target labels that the model learnt from, if it did.
    """

    shift_: Shift
    adapted_: bool
    estimated_gain_: Interval
    estimated_accuracy_: AccuracyEstimate
    source_only_accuracy_: AccuracyEstimate
    remedies_: list[Any]
    source_proba_: Floats
    source_metrics_: Metrics
    source_proportions_: Floats
    n_target_labels_: int
    words_: Words
    _unadapted: Blend
    _guessing: Guessing
    _from_labels: Metrics
    _sets: Sets

    def __init__(
        self,
        estimator: Any = None,
        random_state: int | None = 0,
        expect: Literal["class_mix", "population", "measurement"] | None = None,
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
    ) -> Self:
        """Learn from the labelled rows, and adapt to the target.

        Parameters
        ----------
        X, y, X_target, sample_domain, sample_weight
            As in `Adapter.fit`.
        y_target : array-like, optional
            A label or None for each target row. The model learns from these labels, and the
            estimates come from them. No other target label is ever read.
        picked : Picked, optional
            What `pick` returned, if it chose the rows that were labelled.
        """
        self._check_params()
        rows = separate(X, y, X_target, sample_domain, sample_weight)
        problem = with_classes_of(self.estimator, encode_problem(rows, text_encoder(self.encoder)))
        classes = find_classes(problem.classes, "y")
        problem = replace(
            problem, classes=classes, y=encode(problem.classes, classes, "y")[problem.y]
        )
        labels = _target_labels(problem, y_target, picked)
        return self._fit_problem(problem, partial(self._adapt, labels=labels, picked=picked))

    def pick(
        self, X: ArrayLike, n: int = 100, random_state: int | None = 0, after: Picked | None = None
    ) -> Picked:
        """Choose target rows to label, which then serve both to estimate and to train.

        Parameters
        ----------
        X : like ``X_target``
            The target's rows.
        n : int
            How many to pick.
        random_state : int or None
            Seeds the draw.
        after : Picked, optional
            An earlier round, whose rows are not drawn again. Add the two to pass them to `fit`.
        """
        decisions = self._decisions(X)
        posteriors = self._chances(X)
        return pick_rows(posteriors, decisions, n, random_state, self._points(X), after)

    def predict_set(self, X: ArrayLike, level: float = 0.9) -> Array:
        """For each target row, which classes it may be. `set_basis_` says what that rests on.

        Parameters
        ----------
        X : like ``X_target``
            Rows of the target domain.
        level : float
            The share of rows whose set should hold their class.

        Returns
        -------
        ndarray of bool, of shape (n_rows, n_classes)
            Each set holds the predicted class.
        """
        ask = {"labels": self.predict_proba, "estimate": self.label_posteriors}
        scores = ask.get(self.set_basis_, self.predict_proba_source_only)(X)
        return self._sets.of(scores, self._decisions(X), level)

    def error_chances(self, X: ArrayLike) -> Floats:
        """For each target row, the estimated chance that its prediction is wrong."""
        posteriors = self._chances(X)
        decisions = self._decisions(X)
        return 1 - posteriors[np.arange(len(decisions)), decisions]

    @property
    def set_basis_(self) -> Basis:
        """What `predict_set` rests on. All but ``"estimate"`` are conformal."""
        check_is_fitted(self)
        if not hasattr(self, "_sets"):
            raise NotFittedError("This model was saved before there were sets. Fit it again.")
        return self._sets.basis

    def predict_proba_source_only(self, X: ArrayLike) -> Floats:
        """The unadapted classifier's probabilities. Use these for rows of the source domain."""
        check_is_fitted(self)
        return self._in_chunks(self._proba, self._unadapted, X)

    def predict_source_only(self, X: ArrayLike) -> Array:
        """The unadapted classifier's predictions. For a model of your own, its ``predict``."""
        check_is_fitted(self)
        return self.classes_[self._in_chunks(self._decide, self._unadapted, X)]

    def label_posteriors(self, X: ArrayLike) -> Floats:
        """The best guess of target rows' labels, with the doubt that the estimates rest on."""
        return self._guess(X).posteriors

    def assess(self, X: ArrayLike) -> Assessment:
        """All that is known of the model on the target, as the result that `Monitor.check` gives.

        ``X`` is the target that `fit` was given, since the model keeps none of its rows.
        """
        guess, accuracy = self._guess(X), self.estimated_accuracy_
        batch = self._batch(guess, self.predict_proba(X))
        batch = replace(batch, decisions=self._decisions(X))
        metrics = dict(getattr(self, "_from_labels", None) or metrics_of(batch, guess))
        metrics["accuracy"] = Interval(accuracy.value, accuracy.low, accuracy.high)
        shares = [
            fraction(value, share.value - share.low, share.high - share.value)
            for value, share in zip(
                self.proportions_, guessed_proportions(batch.weights, guess), strict=True
            )
        ]
        # A model from an earlier release kept less of its source.
        source = getattr(self, "source_proportions_", self.source_proba_.mean(axis=0))
        mix = Proportions.of(self.classes_, shares, accuracy.method, source, self.shift_)
        n_labels = getattr(self, "n_target_labels_", 0)
        return Assessment(
            n_rows=len(batch),
            n_labelled=n_labels,
            n_trained=n_labels,
            metrics=metrics,
            estimated=metrics,
            shift=self.shift_,
            reference=getattr(self, "source_metrics_", dict.fromkeys(metrics)),
            n_reference=len(self.source_proba_),
            positive=None if batch.positive is None else self.classes_.tolist()[batch.positive],
            proportions=mix,
            estimated_proportions=mix,
            estimated_accuracy=accuracy,
            adapted=self.adapted_,
            source_only_accuracy=self.source_only_accuracy_,
            estimated_gain=self.estimated_gain_,
            remedies=self.remedies_,
        )

    @property
    def columns_(self) -> Columns:
        """How the columns are read: their ``features``, and any text ``encoder``."""
        return self._columns

    def accuracy_of(
        self, X: ArrayLike, proba: ArrayLike, unadapted: bool = False
    ) -> AccuracyEstimate:
        """Estimate another model's accuracy from its probabilities for the target rows ``X``.

        With ``unadapted``, they are judged as the unadapted model's are.
        """
        guess = self._guess(X, unadapted)
        return AccuracyEstimate.guessed(self._batch(guess, proba), guess, self.classes_)

    def metrics_of(
        self,
        X: ArrayLike,
        proba: ArrayLike | None = None,
        decisions: ArrayLike | None = None,
        positive: Any = None,
        unadapted: bool = False,
    ) -> Metrics:
        """Estimate every metric, with its range, on the target rows ``X``.

        Parameters
        ----------
        X : like ``X_target``
            The target's rows.
        proba : array, optional
            Another model's probabilities for them. By default this model's.
        decisions : array, optional
            The class decided for each, as by a threshold of your own.
        positive : label, optional
            Of two classes, the one that the metrics are for. By default the last.
        unadapted : bool
            Judge the model as it was before adapting.
        """
        guess = self._guess(X, unadapted)
        if proba is None:
            proba = (self.predict_proba_source_only if unadapted else self.predict_proba)(X)
            if decisions is None:
                decisions = (self.predict_source_only if unadapted else self.predict)(X)
        batch = self._batch(guess, proba)
        if decisions is not None:
            batch = replace(
                batch,
                decisions=encode(as_labels(decisions, "decisions"), self.classes_, "decisions"),
            )
        if positive is not None and batch.positive is not None:
            batch = replace(
                batch,
                positive=int(
                    encode(as_labels([positive], "positive"), self.classes_, "positive")[0]
                ),
            )
        metrics = metrics_of(batch, guess)
        # A guess that learnt from a few labels knows no more than they showed.
        for name, known in getattr(self, "_from_labels", {}).items():
            if known and (own := metrics[name]) and own.width:
                below, above = own.value - own.low, own.high - own.value
                metrics[name] = fraction(own.value, *np.maximum([below, above], known.width / 2))
        return metrics

    def adapt(self, problem: Problem) -> Any:
        """Fit the classifier for the target. `fit` calls this whenever there is one."""
        return self._adapt(problem, None, None)

    def _adapt(self, problem: Problem, labels: Ints | None, picked: Picked | None) -> Any:
        seed, repair = self._seed(), columns_to_repair(self.repair, problem)
        with suited_to(problem.X.dense.size):
            fit = self._fit_source(problem, seed)
            found = Analysis.of(fit, problem, self.estimator, seed, self.expect, repair)
            self._keep(found, fit, problem.classes)
            if labels is None:
                return found.model
            outputs = found.model.proba(problem.X_target, problem.target_rows)
            if is_chosen_by_class(outputs, outputs.argmax(axis=1), labels, picked):
                return found.model
            return self._teach(found, fit, problem, labels, picked)

    def _keep(self, found: Analysis, fit: SourceFit, classes: Array) -> None:
        self.shift_, self.remedies_, self._guessing = found.shift, found.remedies, found.guessing
        self.adapted_, self.estimated_gain_ = found.model is not self._unadapted, found.gain
        self.source_only_accuracy_ = AccuracyEstimate.guessed(*found.before, classes)
        self.estimated_accuracy_ = AccuracyEstimate.guessed(*found.after, classes)
        (before, _), (after, guess) = found.before, found.after
        self.proportions_ = np.average(guess.posteriors, axis=0, weights=after.weights)
        if found.shift.kind == "feature":
            self._sets = Sets.guessed(guess.posteriors, after.weights)
        elif found.shift.kind == "label":
            self._sets = Sets.conformal("each class", fit.outputs, fit.source.y, fit.source.weights)
        if found.sample.columns.texts:
            self.words_ = changed_words(
                found.sample, self._unadapted, found.model, before.decisions, after.decisions
            )

    def _teach(
        self, found: Analysis, fit: SourceFit, problem: Problem, labels: Ints, picked: Picked | None
    ) -> Taught:
        """Learn from the target's labels, and replace each label-free estimate."""
        X, rows, classes = problem.X_target, problem.target_rows, problem.classes
        both = replace(
            fit.source, X_target=X, target_rows=rows, target_weights=problem.target_weights
        )
        rivals = [*found.rivals, *[self._unadapted] * self.adapted_]
        taught, outputs = Taught.fit(found.model, rivals, fit.blend, both, labels, self._seed())
        before, untaught = (self._decide(each, X, rows) for each in (self._unadapted, found.model))
        after = self._unadapted.decide_from(outputs)
        target = LabelledTarget(Labelled.of(outputs, untaught, labels, picked))

        is_surprise = target.accuracy(untaught, classes).high < self.estimated_accuracy_.low
        self.shift_, self.adapted_ = replace(self.shift_, meaning_changed=is_surprise), True
        self.proportions_, self.estimated_gain_ = target.mix, target.gain(after, before)
        self.estimated_accuracy_ = estimate = target.cross_fitted_accuracy(after, classes)
        self.source_only_accuracy_ = target.accuracy(before, classes)
        sample = target.labelled.sample
        if sample.is_random:
            self._sets = Sets.conformal(
                "labels", outputs[sample.rows], target.labelled.y, sample.weights
            )
        else:
            self._sets = Sets.guessed(outputs, problem.target_weights)
        self._from_labels = target.cross_fitted_metrics(outputs, after)
        self.n_target_labels_ = int(np.sum(labels != MISSING))
        reason = "Your labels weigh the remedies against each other, and then train the model."
        self.remedies_ = [
            *self.remedies_,
            row("labels", reason, self.estimated_gain_, applied=True),
        ]
        guessing = Guessing.at_face_value(
            taught, len(classes), len(fit.source.y), estimate.width / 2
        )
        favour = log_odds_for_accuracy(outputs, after, estimate.value)
        guesser = replace(guessing.after, favour=favour)
        self._guessing = replace(guessing, before=guesser, after=guesser)
        return taught

    def _decisions(self, X: ArrayLike) -> Ints:
        return encode(self.predict(X), self.classes_, "predict")

    def _chances(self, X: ArrayLike) -> Floats:
        """Of each class. Without a target there is no guess, and the model speaks for itself."""
        return self.label_posteriors(X) if hasattr(self, "shift_") else self.predict_proba(X)

    def _points(self, X: ArrayLike) -> Floats | None:
        return self._unadapted.embedding.points(self._columns.encode(X))

    def _check_params(self) -> None:
        check_choice("expect", self.expect, (None, "class_mix", "population", "measurement"))
        if isinstance(self.estimator, str):
            check_choice("estimator", self.estimator, ("linear", "trees"))

    def _fit_source(self, problem: Problem, seed: int) -> SourceFit:
        fit, self.source_proba_ = SourceFit.of(problem, self.estimator, seed)
        self._unadapted, self.source_proportions_ = fit.model, problem.proportions
        held_out = Batch.of(fit.outputs, fit.decisions)
        mass = label_mass(fit.source.y, problem.n_classes, fit.source.weights)
        self._sets = Sets.conformal("source", fit.outputs, fit.source.y, fit.source.weights)
        self.source_metrics_ = measured_metrics(held_out.predictions, mass)
        return fit

    def _fit_source_only(self, problem: Problem) -> Any:
        self.remedies_, self.adapted_ = [], False
        with suited_to(problem.X.dense.size):
            return self._fit_source(problem, self._seed()).model

    def _proba(self, model: Any, matrix: Matrix, rows: Any) -> Floats:
        return model.proba(matrix, rows)

    def _decide(self, model: Any, matrix: Matrix, rows: Any) -> Ints:
        return decide(model, matrix, rows, self._unadapted)

    def _guess(self, X: ArrayLike, unadapted: bool = False) -> Guess:
        check_is_fitted(self)
        if not hasattr(self, "shift_"):
            raise InputError(
                "This AutoAdapter was fitted without a target, so it cannot judge one."
            )
        matrix = self._columns.encode(X, owner="AutoAdapter")
        return self._guessing.guess(matrix, X, self._unadapted, unadapted)

    def _batch(self, guess: Guess, proba: ArrayLike) -> Batch:
        outputs = as_outputs(proba, "proba", len(self.classes_))
        if len(outputs) != len(guess.posteriors):
            raise InputError(f"X has {len(guess.posteriors)} rows but proba has {len(outputs)}.")
        return Batch.of(outputs, outputs.argmax(axis=1))


def _target_labels(problem: Problem, y_target: Any, picked: Picked | None) -> Ints | None:
    """Each target row's class or ``MISSING``, or None if no row has a label."""
    if (labels := target_labels(problem, y_target, picked, as_labels)) is None:
        return None
    codes = encode(labels, problem.classes, "y_target")
    return codes if (codes != MISSING).any() else None
