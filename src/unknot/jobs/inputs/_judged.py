"""Adapting rows of features, whether they come from a table or from an encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

import unknot
from unknot import io
from unknot._cluster import connect
from unknot._errors import InputError
from unknot._interval import Interval, fraction
from unknot._labels import MISSING
from unknot._typing import Floats, Ints
from unknot.adapt import make_adapter
from unknot.bounds import Diagnosis
from unknot.estimate import Labelled
from unknot.jobs._decision import Decision
from unknot.jobs._stage import stage
from unknot.jobs._to_label import SheetLabels, read_labelled
from unknot.jobs.inputs._task import Fitting
from unknot.outcomes import Batch, label_mass
from unknot.results import Assessment, with_few_labels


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
    origins: dict[str, Any] = field(default_factory=dict)
    """The default's ``sample_domain`` by name, ``sample_time`` and ``groups``."""


class Probabilities(NamedTuple):
    """Both models' probabilities for some target rows, and the best guess of their labels."""

    proba: Floats
    unadapted: Floats
    posteriors: Floats


@dataclass(frozen=True)
class Judged:
    """``AutoAdapter`` judges the shift and the accuracy, whichever method makes the model."""

    problem: FitInputs
    judge: Any
    adapter: Any

    @classmethod
    def fit(cls, problem: FitInputs, fitting: Fitting) -> Self:
        adapter = make_adapter(fitting.method, fitting.seed)
        if fitting.unknown is not None and fitting.method != "auto":
            raise InputError(f"--method {fitting.method} finds no new class. Leave out --unknown.")
        judge = unknot.AutoAdapter(random_state=fitting.seed, expect=fitting.expect)
        judge.set_params(encoder=problem.encoder, repair=problem.repair or None)
        judge.set_params(unknown=fitting.unknown)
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
            given: dict[str, Any] = {"sample_domain": problem.domains} | problem.origins | taught
            judge.fit(problem.X, *rest[:2], sample_weight=problem.weights, **given)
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

    def assess(self, decision: Decision) -> Assessment:
        judge, problem, proba = self.judge, self.problem, self.guesses.proba
        found, X, classes = judge.assess(problem.X_target), problem.X_target, judge.classes_
        if self.adapter is not judge:
            found = _for_another_method(found, self.adapter.proportions_)
        elif decision.threshold is None and decision.positive in (None, 1):
            return found

        positive = None if decision.positive is None else classes.tolist()[decision.positive]
        source = Batch.of(judge.source_proba_, decision.of(judge.source_proba_))
        mass = label_mass(problem.codes, len(classes), problem.weights)
        reference = replace(source, positive=decision.positive).predictions.values(mass)
        metrics = judge.metrics_of(X, proba, classes[decision.of(proba)], positive)
        accuracy, before = found.estimated_accuracy, found.source_only_accuracy
        if self.adapter is not judge or decision.threshold is not None:
            accuracy = judge.accuracy_of(X, label_mass(decision.of(proba), len(classes)))
        if decision.threshold is not None:
            decided = label_mass(decision.of(self.guesses.unadapted), len(classes))
            before = judge.accuracy_of(X, decided, unadapted=True)
        metrics["accuracy"] = Interval(accuracy.value, accuracy.low, accuracy.high)
        has_gain = decision.threshold is None or found.adapted is False
        return replace(
            found,
            metrics=metrics,
            estimated=metrics,
            reference=dict.fromkeys(metrics) | {n: fraction(x) for n, x in reference.items()},
            positive=positive,
            threshold=decision.threshold,
            estimated_accuracy=accuracy,
            source_only_accuracy=before,
            estimated_gain=found.estimated_gain if has_gain else None,
        )

    def measure_bound(self, diagnosis: Diagnosis) -> Diagnosis:
        """Fill in the terms that need labels from those that were given, if it lacks them."""
        problem, outputs = self.problem, self.guesses.unadapted
        if problem.given is None or diagnosis.label_entanglement is not None:
            return diagnosis
        codes, picked = problem.given.among(problem.positions)
        labelled = Labelled.of(outputs, outputs.argmax(axis=1), codes, picked)
        source = self.judge.source_proba_
        return with_few_labels(diagnosis, source, problem.codes, outputs, labelled)


def _for_another_method(found: Assessment, shares: Floats) -> Assessment:
    """Its own class mix, and none of the default's remedies."""
    columns = tuple(replace(column, remedy=None) for column in found.shift.columns)
    found = replace(with_mix(found, shares), shift=replace(found.shift, columns=columns))
    return replace(found, adapted=None, estimated_gain=None, remedies=[])


def with_mix(found: Assessment, shares: Floats) -> Assessment:
    """The ranges stretch to hold a method's own estimate of the class mix."""
    mix = found.estimated_proportions
    low, high = np.minimum(mix.low, shares), np.maximum(mix.high, shares)
    mix = replace(mix, values=shares, low=low, high=high)
    return replace(found, proportions=mix, estimated_proportions=mix)


def read_given(
    fitting: Fitting, target: io.Table, label: str | None, classes: list[str]
) -> SheetLabels | None:
    """The target labels that the user gave to train on."""
    if not fitting.labels:
        return None
    if fitting.method != "auto":
        raise InputError(f"--method {fitting.method} cannot learn from --labels. Leave one out.")
    given = read_labelled(fitting.labels, target, label, classes, trains=True)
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
