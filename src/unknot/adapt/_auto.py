"""The default adapter."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from unknot._checks import check_choice
from unknot._interval import fraction
from unknot._labels import MISSING, as_labels, encode, find_classes, is_missing, with_taught
from unknot._storable import storable
from unknot._threads import suited_to
from unknot._typing import Array, Ints
from unknot.adapt._analysis import Analysis
from unknot.adapt._choice import row
from unknot.adapt._encoder import text_encoder
from unknot.adapt._guessing import Guessing
from unknot.adapt._judge import Judge
from unknot.adapt._options import columns_to_repair, target_labels
from unknot.adapt._sources import FittedSources
from unknot.data._arguments import separate
from unknot.data._problem import Problem, encode_problem
from unknot.estimate._accuracy_estimate import AccuracyEstimate
from unknot.estimate._left_out import with_distances
from unknot.estimate._novelty import UNTESTED
from unknot.estimate._ranges import wilson
from unknot.estimate._sets import Sets
from unknot.estimate.few_labels._from_few_labels import LabelledTarget
from unknot.estimate.few_labels._label_weights import is_chosen_by_class
from unknot.estimate.few_labels._labelled import Labelled
from unknot.estimate.few_labels._picking import Picked
from unknot.learners._source_fit import SourceFit
from unknot.learners._user_model import with_classes_of
from unknot.outcomes._batch import Batch
from unknot.outcomes._metrics import label_mass, measured_metrics
from unknot.outcomes._tilting import log_odds_for_accuracy
from unknot.remedies._labels import Taught
from unknot.remedies._word_changes import changed_words


@storable("adapt.auto")
class AutoAdapter(Judge):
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
    expect : {"class_mix", "population", "measurement", "new_class"}, optional
        The cause of the shift, if you know it. Only its remedies are then considered.
    encoder : str or unknot.deep.Encoder, optional
        A pretrained text model, by its name on the hub or its folder. Its embeddings of the free
        text go beside the words. It needs the ``deep`` extra.
    repair : list of str, optional
        Columns that you know to be faulty, where the rows alone leave only a suspicion. An array's
        columns are given by position.
    unknown : label, optional
        What `predict` gives for the rows that it judges to be of a new class.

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
    new_class_share_ : Interval
        The share of the target that is of no known class. A new class is announced where ``low``
        is above 0. It then counts as errors, and stays out of ``proportions_`` and the remedies.
    words_ : Words
        With free text: the words that are ``new`` in the target, and those that ``moved`` its
        predictions.
    remedies_ : list of dict
        A row for each remedy: its ``name``, its ``predicted_gain`` from ``low`` to ``high``,
        whether it was ``applied``, and the ``reason``.
    sources_ : Sources
        By name, each source's ``rows``, ``weight``, ``left_out_score``, ``distance``,
        ``entanglement`` and ``note``. Print it for what a new source has cost the model.
    source_proba_ : ndarray
        The unadapted classifier's cross-validated outputs, for `diagnose`.
    source_metrics_, source_proportions_ : dict of str to Interval, ndarray
        The metrics of those outputs, and the source's class mix.
    n_target_labels_ : int
        The target labels that the model learnt from, if it did.
    """

    def __init__(
        self,
        estimator: Any = None,
        random_state: int | None = 0,
        expect: Literal["class_mix", "population", "measurement", "new_class"] | None = None,
        encoder: Any = None,
        repair: Sequence[str | int] | str | None = None,
        unknown: Any = None,
    ) -> None:
        self.estimator = estimator
        self.random_state = random_state
        self.expect = expect
        self.encoder = encoder
        self.repair = repair
        self.unknown = unknown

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
        X, y, X_target, sample_domain, sample_weight
            As in `Adapter.fit`.
        y_target : array-like, optional
            A label or None for each target row. The model learns from these labels, and the
            estimates come from them. A label that ``y`` lacks teaches it a new class. No other
            target label is ever read.
        picked : Picked, optional
            What `pick` returned, if it chose the rows that were labelled.
        sample_time : array-like, optional
            A number or a date for each row of ``X``. Rehearsals then go forward in time, and older
            rows count for less if that serves the latest better.
        groups : array-like, optional
            The unit that each row of ``X`` repeats, such as a customer. A unit's rows share a
            fold, and do not count as independent in any test or range.
        """
        self._check_params()
        rows = separate(X, y, X_target, sample_domain, sample_weight, sample_time, groups)
        problem = with_classes_of(self.estimator, encode_problem(rows, text_encoder(self.encoder)))
        given = target_labels(problem, y_target, picked, as_labels)
        classes = find_classes(with_taught(problem.classes, given), "y")
        problem = replace(
            problem, classes=classes, y=encode(problem.classes, classes, "y")[problem.y]
        )
        labels = None if given is None or is_missing(given).all() else given
        labels = None if labels is None else encode(labels, classes, "y_target")
        return self._fit_problem(problem, partial(self._adapt, labels=labels, picked=picked))

    def adapt(self, problem: Problem) -> Any:
        """Fit the classifier for the target. `fit` calls this whenever there is one."""
        return self._adapt(problem, None, None)

    def _adapt(self, problem: Problem, labels: Ints | None, picked: Picked | None) -> Any:
        seed, repair = self._seed(), columns_to_repair(self.repair, problem)
        with suited_to(problem.X.dense.size):
            fitted = self._fit_source(problem, seed)
            fit, problem = fitted.fit, fitted.problem
            # Labels show whether there is a new class, so no guess at one is needed.
            found = Analysis.of(
                fit,
                problem,
                self.estimator,
                seed,
                self.expect,
                repair,
                labels is None,
                fitted.stages,
            )
            self._keep(found, fit, problem.classes)
            if labels is None:
                return found.model
            outputs = found.model.proba(problem.X_target, problem.target_rows)
            if is_chosen_by_class(outputs, outputs.argmax(axis=1), labels, picked):
                return found.model
            return self._teach(found, fit, problem, labels, picked)

    def _keep(self, found: Analysis, fit: SourceFit, classes: Array) -> None:
        self.shift_, self.remedies_, self._guessing = found.shift, found.remedies, found.guessing
        self.sources_ = with_distances(self.sources_, found.evidence)
        self.adapted_, self.estimated_gain_ = found.model is not self._unadapted, found.gain
        self.source_only_accuracy_ = AccuracyEstimate.guessed(*found.before, classes)
        self.estimated_accuracy_ = AccuracyEstimate.guessed(*found.after, classes)
        (before, _), (after, guess) = found.before, found.after
        weights, novelty = guess.known(after.weights), found.guessing.novelty
        self.proportions_ = np.average(guess.posteriors, axis=0, weights=weights)
        self.new_class_share_ = novelty.share if novelty else UNTESTED
        self._sets = Sets.under(found.shift.kind, fit.reference, guess, after)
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
            self._sets = Sets.guessed(outputs, problem.target_weights[:, None] * outputs)
        self._from_labels = target.cross_fitted_metrics(outputs, after)
        self._mix_from_labels = target.labelled.proportions()
        self.n_target_labels_ = int(np.sum(labels != MISSING))
        self.new_class_share_ = fraction(0, above=wilson(0, 0, 1 / self.n_target_labels_)[1])
        if not np.isin(labels[labels != MISSING], problem.y).all():
            self.shift_ = replace(
                self.shift_, kind="feature", cause="new_class", meaning_changed=False
            )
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

    def _check_params(self) -> None:
        causes = None, "class_mix", "population", "measurement", "new_class"
        check_choice("expect", self.expect, causes)
        if isinstance(self.estimator, str):
            check_choice("estimator", self.estimator, ("linear", "trees"))

    def _fit_source(self, problem: Problem, seed: int) -> FittedSources[SourceFit]:
        fitted = FittedSources.of(SourceFit.of, problem, self.estimator, seed)
        fit, self.source_proba_, self.sources_ = fitted.fit, fitted.held_out, fitted.sources
        self._unadapted, self.source_proportions_ = fit.model, fitted.problem.proportions
        held_out = Batch.of(fit.outputs, fit.decisions)
        mass = label_mass(fit.source.y, problem.n_classes, fit.source.weights)
        self._sets = Sets.conformal("source", fit.outputs, fit.source.y, fit.source.weights)
        self.source_metrics_ = measured_metrics(held_out.predictions, mass)
        return fitted

    def _fit_source_only(self, problem: Problem) -> Any:
        self.remedies_, self.adapted_ = [], False
        with suited_to(problem.X.dense.size):
            return self._fit_source(problem, self._seed()).fit.model
