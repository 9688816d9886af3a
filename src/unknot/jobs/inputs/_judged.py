"""Adapting rows of features, whether they come from a table or from an encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import unknot
from unknot import io
from unknot._cluster import connect
from unknot._errors import InputError
from unknot._labels import MISSING
from unknot._typing import Floats, Ints
from unknot.adapt._named import make_adapter
from unknot.estimate.few_labels import _labelled
from unknot.jobs._bound import with_few_labels
from unknot.jobs._decision import Decision, Estimator, Probabilities
from unknot.jobs._scores import accuracy, by_class
from unknot.jobs._stage import stage
from unknot.jobs._to_label import SheetLabels, read_labelled
from unknot.jobs.inputs._task import Fitting
from unknot.report import Accuracy, Change, Column, Interval, Scores, Summary


@dataclass(frozen=True)
class FitInputs:
    classes: list[str]
    X: Any
    scaled: Any
    """``X`` for the named methods. Most measure distances, which small units would decide."""
    codes: Ints
    domains: Ints
    weights: Floats
    X_target: Any
    positions: Ints
    """Where the rows of ``X_target`` lie in the whole target."""
    given: SheetLabels | None
    encoder: Any = None
    repair: Sequence[str] = ()


@dataclass(frozen=True)
class Judged:
    """``AutoAdapter`` judges the shift and the accuracy, whichever method makes the model."""

    problem: FitInputs
    judge: Any
    adapter: Any

    @classmethod
    def fit(cls, problem: FitInputs, fitting: Fitting) -> Self:
        adapter = make_adapter(fitting.method, fitting.seed)
        judge = unknot.AutoAdapter(random_state=fitting.seed, expect=fitting.expect)
        judge.set_params(encoder=problem.encoder, repair=problem.repair or None)
        names = io.typed(problem.classes)
        taught: dict[str, Any] = {}
        rest = names[problem.codes], problem.X_target, problem.domains, problem.weights
        if problem.given:
            codes, picked = problem.given.among(problem.positions)
            taught = {
                "y_target": [None if code == MISSING else names[code] for code in codes],
                "picked": picked,
            }
        with connect(fitting.scheduler), stage("Fitting"):
            judge.fit(problem.X, *rest, **taught)
            if taught and judge.shift_.meaning_changed is None:
                raise InputError(
                    f"The labels in {', '.join(fitting.labels)} cannot train: which rows have one "
                    "seems to depend on their class. Label the rows that were skipped too."
                )
            if fitting.method == "auto":
                return cls(problem, judge, judge)
            _check_premise(fitting.method, judge.shift_.kind)
            return cls(problem, judge, adapter.fit(problem.scaled, *rest))

    def unadapted(self, X: Any, proba: Floats) -> Floats:
        """The unadapted model's probabilities for rows to which the adapter gave ``proba``."""
        if self.adapter is self.judge and not self.judge.adapted_:
            return proba
        return io.predict_in_threads(self.judge.predict_proba_source_only, X)

    def guess(self, X: Any) -> Probabilities:
        proba = io.predict_in_threads(self.adapter.predict_proba, X)
        posteriors = io.predict_in_threads(self.judge.label_posteriors, X)
        return Probabilities(proba, self.unadapted(X, proba), posteriors)

    @cached_property
    def guesses(self) -> Probabilities:
        return self.guess(self.problem.X_target)

    def estimate(self, summary: Summary) -> tuple[Summary, Estimator]:
        judge, X, guesses = self.judge, self.problem.X_target, self.guesses
        before = Accuracy.from_dict(judge.source_only_accuracy_.to_dict())
        summary = replace(
            summary,
            shift=Change.from_dict(judge.shift_.to_dict()),
            proportions=by_class(summary.classes, self.adapter.proportions_),
            source_accuracy=accuracy(judge.source_proba_.argmax(axis=1), self.problem.codes),
            source_only=Scores(estimated_accuracy=before),
        )
        columns = [Column(**vars(column)) for column in judge.shift_.columns]
        if self.adapter is judge:
            estimate = judge.estimated_accuracy_
            summary = replace(
                summary,
                adapted=judge.adapted_,
                estimated_gain=Interval.of(judge.estimated_gain_),
                remedies=judge.remedies_,
            )
        else:
            estimate = judge.accuracy_of(X, guesses.proba)
            columns = [replace(column, remedy=None) for column in columns]
        summary = replace(summary, columns=columns)
        return replace(
            summary, estimated_accuracy=Accuracy.from_dict(estimate.to_dict())
        ), self.metrics

    def metrics(self, decision: Decision, unadapted: bool) -> Any:
        proba = self.guesses.unadapted if unadapted else self.guesses.proba
        classes = self.judge.classes_
        positive = None if decision.positive is None else classes[decision.positive]
        decided = classes[decision.of(proba)]
        return self.judge.metrics_of(self.problem.X_target, proba, decided, positive, unadapted)

    def measure_bound(self, diagnosis: dict[str, Any]) -> dict[str, Any]:
        """Fill in the terms that need labels from those that were given, if it lacks them."""
        problem = self.problem
        if problem.given is None or diagnosis["label_entanglement"] is not None:
            return diagnosis
        outputs = self.guesses.unadapted
        codes, picked = problem.given.among(problem.positions)
        labelled = _labelled.Labelled.of(outputs, outputs.argmax(axis=1), codes, picked)
        found = with_few_labels(
            diagnosis, self.judge.source_proba_, problem.codes, outputs, labelled
        )
        lacking = {name: why for name, why in found["not_computed"].items() if found[name] is None}
        return found | {"n_labelled": len(problem.given.answered), "not_computed": lacking}


def read_given(
    fitting: Fitting, target: io.Table, label: str | None, classes: list[str]
) -> SheetLabels | None:
    """The target labels that the user gave to train on."""
    if not fitting.labels:
        return None
    if fitting.method != "auto":
        raise InputError(f"--method {fitting.method} cannot learn from --labels. Leave one out.")
    given = read_labelled(fitting.labels, target, label, classes)
    if not len(given.answered):
        raise InputError(f"No label is filled in yet in {', '.join(fitting.labels)}. Was it saved?")
    return given


def _check_premise(method: str, kind: str) -> None:
    harmful, fixed = (
        ("label", "class mix") if method == "otda" else ("feature", "look of each class")
    )
    if kind == harmful and method in unknot.adapt.ADAPTERS:
        io.caution(
            f"--method {method} assumes that the {fixed} is unchanged, but here it has changed. "
            "The default method allows for that."
        )
