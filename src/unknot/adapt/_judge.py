"""What the default adapter can say of target rows, once it is fitted."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from unknot._errors import InputError
from unknot._interval import Interval, fraction
from unknot._labels import as_labels, encode
from unknot._typing import Array, Floats, Ints
from unknot.adapt._base import Adapter
from unknot.adapt._guessing import Guessing, Judgement
from unknot.bounds._outputs import as_outputs
from unknot.data._columns import Columns
from unknot.data._matrix import Matrix
from unknot.estimate._accuracy_estimate import AccuracyEstimate
from unknot.estimate._doubts import Doubts, error_chances, triage
from unknot.estimate._estimation import metrics_of
from unknot.estimate._guess import Guess
from unknot.estimate._novelty import UNTESTED, judged_new
from unknot.estimate._proportions import Proportions
from unknot.estimate._ranges import guessed_proportions
from unknot.estimate._sets import Basis, Sets
from unknot.estimate.few_labels._picking import Picked, pick_rows
from unknot.evidence._shift import Shift
from unknot.evidence._sources import Sources
from unknot.learners._blend import Blend
from unknot.outcomes._batch import Batch
from unknot.outcomes._metrics import Metrics
from unknot.remedies._adapted import batch_of, decide
from unknot.remedies._word_changes import Words
from unknot.results import Assessment


class Judge(Adapter):
    """`AutoAdapter` describes the attributes, and fits them."""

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
    new_class_share_: Interval
    sources_: Sources
    words_: Words
    _unadapted: Blend
    _guessing: Guessing
    _from_labels: Metrics
    _mix_from_labels: list[Interval]
    _sets: Sets
    unknown: Any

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
        (batch, guess, _), points = self._judgement(X), self._points(X)
        return pick_rows(guess.whole.posteriors, batch.decisions, n, random_state, points, after)

    def predict(self, X: ArrayLike) -> Array:
        """Each row's class, or ``unknown`` if that is set and the row is judged to be new."""
        predicted = super().predict(X)
        if self.unknown is None or not getattr(self, "new_class_share_", UNTESTED).low:
            return predicted
        labels = [*self.classes_.tolist(), self.unknown]
        is_alike = len({*map(type, labels)}) == 1 and not isinstance(self.unknown, tuple)
        table = np.array(labels) if is_alike else np.fromiter(labels, object, len(labels))
        codes = encode(predicted, self.classes_, "predict")
        return table[np.where(judged_new(self.novelty(X)), -1, codes)]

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
            Each set holds the predicted class, but that of a row judged new is empty.
        """
        self._require_sets().cutoffs_at(level)

        def ask(_: Any, matrix: Matrix, rows: Any) -> Array:
            return self._sets_of(self._judgement(rows, matrix), matrix, rows, level)

        return self._in_chunks(ask, None, X)

    def error_chances(self, X: ArrayLike) -> Floats:
        """For each target row, the estimated chance that its prediction is wrong."""
        batch, guess, _ = self._judgement(X)
        return error_chances(guess, batch.decisions)

    def novelty(self, X: ArrayLike) -> Floats:
        """For each target row, the chance that it is of no known class.

        A row is judged new above a half, which it passes only where a new class is announced.
        """
        self._require_search()

        def ask(_: Any, matrix: Matrix, rows: Any) -> Floats:
            return self._guessing.novelty_of(self._judgement(rows, matrix), matrix)

        return self._in_chunks(ask, None, X)

    def doubts(
        self, X: ArrayLike, level: float = 0.9, decide: Callable[[Floats], Ints] | None = None
    ) -> Doubts:
        """`predict_proba`, `error_chances`, `novelty` and `predict_set` in one pass.

        ``decide`` is a rule of your own, from probabilities to positions in ``classes_``.
        """
        self._require_search()
        matrix = self._columns.encode(X, owner="AutoAdapter")
        judged = self._judgement(X, matrix)
        if decide is not None:
            decisions = decide(judged.batch.outputs)
            judged = judged._replace(batch=replace(judged.batch, decisions=decisions))
        return Doubts(
            judged.batch.outputs,
            judged.batch.decisions,
            error_chances(judged.guess, judged.batch.decisions),
            self._guessing.novelty_of(judged, matrix),
            self._sets_of(judged, matrix, X, level) if self._sets.supports(level) else None,
        )

    @property
    def set_basis_(self) -> Basis:
        """What `predict_set` rests on. All but ``"estimate"`` are conformal."""
        return self._require_sets().basis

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
        self._require_target()
        self._require_own_target(X)
        (batch, guess, _), accuracy = self._judgement(X), self.estimated_accuracy_
        metrics = dict(getattr(self, "_from_labels", None) or metrics_of(batch, guess))
        metrics["accuracy"] = Interval(accuracy.value, accuracy.low, accuracy.high)
        ranges = getattr(self, "_mix_from_labels", None) or guessed_proportions(
            batch.weights, guess
        )
        shares = [
            fraction(value, share.value - share.low, share.high - share.value)
            for value, share in zip(self.proportions_, ranges, strict=True)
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
            new_class_share=getattr(self, "new_class_share_", None),
            sources=getattr(self, "sources_", None),
            _triage=triage(batch, guess).copy,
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
                decisions = (self.predict_source_only if unadapted else super().predict)(X)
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

    def _proba(self, model: Any, matrix: Matrix, rows: Any) -> Floats:
        return model.proba(matrix, rows)

    def _decide(self, model: Any, matrix: Matrix, rows: Any) -> Ints:
        return decide(model, matrix, rows, self._unadapted)

    def _points(self, X: ArrayLike) -> Floats | None:
        return self._unadapted.embedding.points(self._columns.encode(X))

    def _require_search(self) -> None:
        self._require_target()
        if not hasattr(self, "new_class_share_"):
            raise NotFittedError("This model was saved before there was novelty. Fit it again.")

    def _require_target(self) -> None:
        check_is_fitted(self)
        if not hasattr(self, "shift_"):
            raise InputError(
                "This AutoAdapter was fitted without a target, so it cannot judge one."
            )

    def _require_sets(self) -> Sets:
        check_is_fitted(self)
        if not hasattr(self, "_sets"):
            raise NotFittedError("This model was saved before there were sets. Fit it again.")
        return self._sets

    def _guess(self, X: ArrayLike, unadapted: bool = False) -> Guess:
        self._require_target()
        matrix = self._columns.encode(X, owner="AutoAdapter")
        return self._guessing.judge(matrix, X, self._unadapted, unadapted).guess

    def _judgement(self, X: ArrayLike, matrix: Matrix | None = None) -> Judgement:
        """Without a target there is no guess, and the model speaks for itself."""
        check_is_fitted(self)
        matrix = self._columns.encode(X, owner="AutoAdapter") if matrix is None else matrix
        own = partial(batch_of, self._model, matrix, X, self._unadapted)
        if not hasattr(self, "shift_"):
            return Judgement(batch := own(), Guess(batch.outputs), batch)
        judged = self._guessing.judge(matrix, X, self._unadapted)
        is_own = self._model is (self._guessing.remedied or self._guessing.model)
        return judged if is_own else judged._replace(batch=own())

    def _sets_of(self, judged: Judgement, matrix: Matrix, rows: Any, level: float) -> Array:
        batch, guess, _ = judged
        if self._sets.basis == "estimate":
            scores = guess.posteriors
        elif self._sets.basis == "labels" or not self.adapted_:
            scores = batch.outputs
        else:
            scores = self._unadapted.proba(matrix, rows)
        return self._sets.of(scores, batch.decisions, level, guess.novelty)

    def _batch(self, guess: Guess, proba: ArrayLike) -> Batch:
        outputs = as_outputs(proba, "proba", len(self.classes_))
        if len(outputs) != len(guess.posteriors):
            raise InputError(f"X has {len(guess.posteriors)} rows but proba has {len(outputs)}.")
        return Batch.of(outputs, outputs.argmax(axis=1))
