"""Any classifier's accuracy on the target, without its labels."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import has_fit_parameter

from unknot._checks import check_choice
from unknot._errors import InputError
from unknot._progress import track
from unknot._threads import suited_to
from unknot._typing import Array, Floats, Ints
from unknot.adapt._analysis import JUDGED_ROWS, Analysis, warn_of_unlabelled
from unknot.data._arguments import separate
from unknot.data._folds import folds_of
from unknot.data._problem import Problem, encode_problem
from unknot.estimate._accuracy_estimate import AccuracyEstimate
from unknot.estimate._output_estimates import accuracy_by, estimation_from
from unknot.estimate._published import NAMED_METHODS
from unknot.learners._classifiers import Wrapped, seeded_clone
from unknot.learners._source_fit import SourceFit
from unknot.learners._user_model import UserModel, with_classes_of


def estimate_accuracy(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    X_target: Any = None,
    sample_domain: ArrayLike | None = None,
    *,
    method: str = "auto",
    random_state: int = 0,
) -> AccuracyEstimate:
    """Estimate how accurate ``estimator``, trained on ``X`` and ``y``, is on the target.

    Parameters
    ----------
    estimator : scikit-learn classifier
        It is cloned and cross-fitted. A ``FrozenEstimator`` is used as it is, and ``X``, ``y``
        must then be rows that it was not trained on.
    X, y, X_target, sample_domain
        As in `AutoAdapter.fit`.
    method : {"auto", "atc", "doc", "cot", "cbpe"}
        "auto" is `AutoAdapter`'s estimate, whose range allows for shift.
        The others are those of `accuracy_from_outputs`.
    random_state : int
        Seeds the samples and the folds.
    """
    check_choice("method", method, ("auto", *NAMED_METHODS))
    rows, seed = separate(X, y, X_target, sample_domain), random_state
    if rows.X_target is None:
        raise InputError("There is no target: pass X_target, or negative sample_domain values.")
    problem = with_classes_of(estimator, encode_problem(rows))
    problem = problem.at_most(len(problem.y), JUDGED_ROWS, seed)
    if method != "auto":
        source, decided = _held_out(estimator, problem, seed)
        target, decisions = _outputs(estimator, problem, seed)
        estimation = estimation_from(source, problem.y, target, (decided, decisions))
        if estimation.evidence.unchecked:
            warn_of_unlabelled(estimation.evidence, problem)
        return accuracy_by(method, estimation, problem.classes)

    member = None if _adapts(estimator) else seeded_clone(estimator, seed)
    with suited_to(problem.X.dense.size):
        found = Analysis.of(SourceFit.of(problem, member, seed)[0], problem, member, seed)
    if member is not None:
        return AccuracyEstimate.guessed(*found.before, problem.classes)
    batch, guess = found.after
    decisions = _outputs(estimator, found.sample, seed)[1]
    return AccuracyEstimate.guessed(replace(batch, decisions=decisions), guess, problem.classes)


def _adapts(estimator: Any) -> bool:
    return hasattr(estimator, "fit") and has_fit_parameter(estimator, "X_target")


def _outputs(estimator: Any, problem: Problem, seed: int) -> tuple[Floats, Ints]:
    """Scores and decisions for the target. An adapter is judged as adapted to those rows."""
    X, rows = problem.X_target, problem.target_rows
    if not _adapts(estimator):
        yours = UserModel.fit(estimator, problem, seed)
        return yours.proba(X, rows), yours.decide(X, rows)

    def fit(y: Array) -> Any:
        adapter = seeded_clone(estimator, seed)
        return adapter.fit(problem.rows, y, X_target=rows, sample_domain=problem.domains)

    adapted = Wrapped.fit(fit, problem.y, problem.classes)
    return adapted.proba(rows), adapted.decide(rows)


def _held_out(estimator: Any, problem: Problem, seed: int) -> tuple[Floats, Ints]:
    outputs, decisions = np.empty((len(problem.y), problem.n_classes)), np.empty_like(problem.y)
    for rows in track(folds_of(problem.y, 5, seed), "Cross-fitting"):
        rest, tested = (
            problem.with_source(r) for r in (np.delete(np.arange(len(outputs)), rows), rows)
        )
        fold = replace(rest, X_target=tested.X, target_rows=tested.rows)
        outputs[rows], decisions[rows] = _outputs(estimator, fold, seed)
    return outputs, decisions
