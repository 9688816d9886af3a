"""The default adapter."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from unknot._checks import check_choice
from unknot._errors import DataWarning, InputError
from unknot._labels import MISSING, as_labels, describe, encode, find_classes
from unknot._storable import storable
from unknot._threads import suited_to
from unknot._typing import Array, Floats, Ints
from unknot.adapt._base import Adapter
from unknot.adapt._candidates import describe_candidates
from unknot.adapt._encoder import text_encoder
from unknot.bounds._outputs import as_outputs
from unknot.data._arguments import separate
from unknot.data._copies import with_distinct_target
from unknot.data._matrix import Matrix
from unknot.data._problem import Problem, encode_problem
from unknot.estimate._accuracy_estimate import AccuracyEstimate
from unknot.estimate._judging import Gain, Judge
from unknot.estimate.few_labels._from_few_labels import LabelledJudge
from unknot.estimate.few_labels._label_weights import is_chosen_by_class
from unknot.estimate.few_labels._labelled import Labelled
from unknot.estimate.few_labels._picking import Picked, pick_rows
from unknot.learners._blend import Blend
from unknot.learners._reference import Reference
from unknot.learners._user_model import with_classes_of
from unknot.shift._adapted import Adapted, Guesses, decide, unwrapped
from unknot.shift._analysis import analyse
from unknot.shift._shift import Shift
from unknot.shift.labels._taught import Taught
from unknot.shift.measurement._realignment import Realigned
from unknot.shift.words._changes import Words, changed_words

JUDGED_ROWS = 10_000


@storable("adapt.auto")
class AutoAdapter(Adapter):
    """Find the cause of the shift, and adapt only as far as the evidence goes.

    A new class mix is corrected for. Columns that broke or were rescaled are repaired or done
    without. An instrument that drifted is realigned. For a new population, and wherever there is
    doubt, the model is left alone.

    Parameters
    ----------
    estimator : scikit-learn classifier, "linear" or "trees", optional
        The model to start from. A pipeline gets your own columns. A ``FrozenEstimator`` is never
        refitted, and ``X``, ``y`` must then be rows that it did not train on. By default, a blend
        of boosted trees, logistic regression and kernel ridge regression.
    random_state : int or None
        Seeds the samples, the folds, and the estimator if it has no seed of its own.
    expect : {"class_mix", "population", "measurement"}, optional
        The cause of the shift, if you know it. Its remedy is then used, if anything has shifted.
    encoder : str or unknot.deep.Encoder, optional
        A pretrained text model, by its name on the hub or its folder. Its embeddings of the free
        text go beside the words. It needs the ``deep`` extra.

    Attributes
    ----------
    shift_ : Shift
        The ``cause``, the ``columns`` that moved, and an ``explanation``.
    adapted_ : bool
        False if the model was left alone.
    estimated_gain_ : Gain
        Accuracy on the target after adapting, less accuracy before, with a range.
    estimated_accuracy_, source_only_accuracy_ : AccuracyEstimate
        On the target, for this model and for the unadapted one.
    proportions_ : ndarray
        The target's estimated class mix, in the order of ``classes_``.
    words_ : Words
        With free text: the words that are ``new`` in the target, and those that ``moved`` its
        predictions.
    candidates_ : list of dict
        What was combined: each one's ``name``, ``description``, ``weight`` in the prediction, and
        cross-validated ``source_accuracy``.
    source_proba_ : ndarray
        The unadapted classifier's cross-validated outputs, for `diagnose`.
    """

    shift_: Shift
    adapted_: bool
    estimated_gain_: Gain
    estimated_accuracy_: AccuracyEstimate
    source_only_accuracy_: AccuracyEstimate
    candidates_: list[Any]
    source_proba_: Floats
    words_: Words
    _unadapted: Blend
    _guesses: Guesses

    def __init__(
        self,
        estimator: Any = None,
        random_state: int | None = 0,
        expect: Literal["class_mix", "population", "measurement"] | None = None,
        encoder: Any = None,
    ) -> None:
        self.estimator = estimator
        self.random_state = random_state
        self.expect = expect
        self.encoder = encoder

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
        decisions = encode(self.predict(X), self.classes_, "predict")
        posteriors = self.label_posteriors(X) if hasattr(self, "shift_") else self.predict_proba(X)
        return pick_rows(posteriors, decisions, n, random_state, self._points(X), after)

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
        return self._judge_of(X).posteriors

    def accuracy_of(self, X: ArrayLike, proba: ArrayLike) -> AccuracyEstimate:
        """Estimate another model's accuracy from its probabilities for the target rows ``X``."""
        judge = self._judge_of(X)
        predicted = as_outputs(proba, "proba", len(self.classes_)).argmax(axis=1)
        if len(predicted) != (n_rows := len(judge.posteriors)):
            raise InputError(f"X has {n_rows} rows but proba has {len(predicted)}.")
        return judge.accuracy(predicted, self.classes_)

    def adapt(self, problem: Problem) -> Any:
        """Fit the classifier for the target. `fit` calls this whenever there is one."""
        return self._adapt(problem, None, None)

    def _adapt(self, problem: Problem, labels: Ints | None, picked: Picked | None) -> Any:
        seed = self._seed()
        with suited_to(problem.X.dense.size):
            reference = self._fit_reference(problem, seed)
            analysis = analyse(reference, problem, self.estimator, self.expect, seed)
        finding = analysis.finding
        self.shift_, self._guesses, self.adapted_ = (
            analysis.shift,
            finding.guesses,
            bool(finding.remedies),
        )
        self.candidates_ = describe_candidates(reference, finding.remedies, has_target=True)
        model = finding.model if self.adapted_ else self._unadapted

        target = with_distinct_target(problem).at_most(len(problem.y), JUDGED_ROWS, seed)
        X, rows = target.X_target, target.target_rows
        judge = Judge.of(finding.guesses, X, rows)
        after, before = (
            self._decide(each, X, rows, warn=False) for each in (model, self._unadapted)
        )
        self.proportions_ = finding.mix
        self.estimated_accuracy_ = judge.accuracy(after, problem.classes)
        self.source_only_accuracy_ = judge.accuracy(before, problem.classes)
        self.estimated_gain_ = judge.gain(after, before)
        if problem.columns.texts:
            self.words_ = changed_words(target, self._unadapted, model, before, after)
        if labels is None:
            return model
        outputs = model.proba(problem.X_target, problem.target_rows)
        if is_chosen_by_class(outputs, outputs.argmax(axis=1), labels, picked):
            return model
        self.candidates_ = describe_candidates(reference, (*finding.remedies, "labels"), True)
        with suited_to(problem.X.dense.size):
            return self._teach(Adapted(model), reference, problem, labels, picked)

    def _teach(
        self,
        model: Adapted,
        reference: Reference,
        problem: Problem,
        labels: Ints,
        picked: Picked | None,
    ) -> Taught:
        """Learn from the target's labels, and replace each label-free estimate."""
        source = reference.within(problem)
        taught, outputs = Taught.fit(model, reference.blend, source, labels, self._seed())
        X, rows, classes = problem.X_target, problem.target_rows, problem.classes
        before, untaught = (
            self._decide(each, X, rows, warn=False) for each in (self._unadapted, model)
        )
        yours = self._unadapted.yours
        after = yours.decide_from(outputs) if yours else outputs.argmax(axis=1)
        judge = LabelledJudge(Labelled.of(outputs, untaught, labels, picked))

        is_surprise = judge.accuracy(untaught, classes).high < self.estimated_accuracy_.low
        self.shift_, self.adapted_ = replace(self.shift_, meaning_changed=is_surprise), True
        self.proportions_, self.estimated_gain_ = judge.mix, judge.gain(after, before)
        self.estimated_accuracy_ = estimate = judge.cross_fitted_accuracy(after, classes)
        self.source_only_accuracy_ = judge.accuracy(before, classes)
        reach = (estimate.high - estimate.low) / 2
        accounts = {"labels": Adapted(taught)}
        self._guesses = Guesses(accounts, {"labels": 1.0}, self._guesses.n_source, allowance=reach)
        return taught

    def _points(self, X: ArrayLike) -> Floats | None:
        return self._unadapted.embedding.points(self._columns.encode(X))

    def _check_params(self) -> None:
        check_choice("expect", self.expect, (None, "class_mix", "population", "measurement"))
        if isinstance(self.estimator, str):
            check_choice("estimator", self.estimator, ("linear", "trees"))

    def _fit_reference(self, problem: Problem, seed: int) -> Reference:
        reference, self.source_proba_ = Reference.fit(problem, self.estimator, seed)
        self._unadapted = reference.model
        return reference

    def _fit_source_only(self, problem: Problem) -> Any:
        with suited_to(problem.X.dense.size):
            reference = self._fit_reference(problem, self._seed())
        self.candidates_, self.adapted_ = (
            describe_candidates(reference, (), has_target=False),
            False,
        )
        return reference.model

    def _proba(self, model: Any, matrix: Matrix, rows: Any) -> Floats:
        self._warn_if_outdated(model, matrix)
        return model.proba(matrix, rows)

    def _decide(self, model: Any, matrix: Matrix, rows: Any, warn: bool = True) -> Ints:
        if warn:
            self._warn_if_outdated(model, matrix)
        return decide(model, matrix, rows, self._unadapted.yours)

    def _warn_if_outdated(self, model: Any, matrix: Matrix) -> None:
        inner, repairs = unwrapped(model.adapted if isinstance(model, Taught) else model)
        for repair in repairs:
            if spoilt := repair.outdated(matrix.dense, self._columns.medians):
                names = describe([self._columns.names[j] for j in spoilt], 4)
                _warn_outdated(f"scale in {names}", "repair now spoils")
        if isinstance(inner, Realigned) and inner.realignment.is_outdated(matrix):
            _warn_outdated("scale", "realignment may now spoil")

    def _judge_of(self, X: ArrayLike) -> Judge:
        check_is_fitted(self)
        if not hasattr(self, "shift_"):
            raise InputError(
                "This AutoAdapter was fitted without a target, so it cannot judge one."
            )
        return Judge.of(self._guesses, self._columns.encode(X, owner="AutoAdapter"), X)


def _target_labels(problem: Problem, y_target: Any, picked: Picked | None) -> Ints | None:
    """Each target row's class or ``MISSING``, or None if no row has a label."""
    if y_target is None:
        if picked is not None:
            raise InputError("picked describes the labels in y_target. Pass those too.")
        return None
    labels, n_rows = as_labels(y_target, "y_target"), len(problem.X_target)
    if len(labels) != n_rows:
        raise InputError(
            f"The target has {n_rows} rows but y_target has {len(labels)} labels. "
            "Give one for every row, with None where there is no label."
        )
    codes = encode(labels, problem.classes, "y_target")
    return codes if (codes != MISSING).any() else None


def _warn_outdated(match: str, harm: str) -> None:
    message = (
        f"These rows already have the source's {match}, so the model's {harm} its predictions. "
        "Adapt again, or use predict_proba_source_only (--unadapted)."
    )
    warnings.warn(message, DataWarning, stacklevel=6)
