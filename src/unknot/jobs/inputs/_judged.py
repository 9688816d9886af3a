"""Adapting rows of features, whether they come from a table or from an encoder."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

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
from unknot.jobs._bound import diagnose_outputs
from unknot.jobs._stage import stage
from unknot.jobs.inputs._classifying import ClassTask
from unknot.outcomes import Batch, label_mass
from unknot.results import Assessment, with_few_labels


class JudgedTask(ClassTask):
    """``AutoAdapter`` judges the shift and the accuracy, whichever method makes the model."""

    codes: Ints
    domains: Ints
    weights: Floats
    X_target: Any
    positions: Ints
    """Where the rows of ``X_target``, the sample that is fitted, lie in the whole target."""

    def _fit(self, X: Any, scaled: Any, origins: dict[str, Any], **options: Any) -> None:
        """The named methods get ``scaled``: most measure distances, which units would decide."""
        fitting, names = self.fitting, io.typed(self.classes)
        self.adapter = make_adapter(fitting.method, fitting.seed)
        if fitting.unknown is not None and fitting.method != "auto":
            raise InputError(f"--method {fitting.method} finds no new class. Leave out --unknown.")
        self.judge: Any = unknot.AutoAdapter(
            random_state=fitting.seed, expect=fitting.expect, unknown=fitting.unknown, **options
        )
        y, taught = names[self.codes], dict[str, Any]()
        if self.given:
            codes, picked = self.given.among(self.positions)
            labels = [None if code == MISSING else names[code] for code in codes]
            taught = {"y_target": labels, "picked": picked}
        with connect(fitting.scheduler), stage("Fitting"):
            self.judge.fit(X, y, self.X_target, sample_weight=self.weights, **origins, **taught)
            if taught and self.judge.shift_.meaning_changed is None:
                raise InputError(
                    f"The labels in {', '.join(fitting.labels)} cannot train: which rows have one "
                    "seems to depend on their class. Label the rows that were skipped too."
                )
            if fitting.method == "auto":
                self.adapter = self.judge
            else:
                _check_premise(fitting.method, self.judge.shift_.kind)
                self.adapter.fit(scaled, y, self.X_target, self.domains, self.weights)

    def _unadapted(self, X: Any, proba: Floats | None = None) -> Floats:
        """The unadapted model's probabilities. ``proba`` are the adapter's, which may be those."""
        if proba is not None and self.adapter is self.judge and not self.judge.adapted_:
            return proba
        return io.predict_in_threads(self.judge.predict_proba_source_only, X)

    @cached_property
    def _unadapted_sample(self) -> Floats:
        return self._unadapted(self.X_target)

    def assess(self) -> Assessment:
        judge, X, decision = self.judge, self.X_target, self.decision
        found, classes = judge.assess(X), judge.classes_
        if self.adapter is not judge:
            found = _for_another_method(found, self.adapter.proportions_)
        elif decision.threshold is None and decision.positive in (None, 1):
            return found

        proba = io.predict_in_threads(self.adapter.predict_proba, X)
        positive = None if decision.positive is None else classes.tolist()[decision.positive]
        source = Batch.of(judge.source_proba_, decision.of(judge.source_proba_))
        mass = label_mass(self.codes, len(classes), self.weights)
        reference = replace(source, positive=decision.positive).predictions.values(mass)
        metrics = judge.metrics_of(X, proba, classes[decision.of(proba)], positive)
        accuracy, before = found.estimated_accuracy, found.source_only_accuracy
        if self.adapter is not judge or decision.threshold is not None:
            accuracy = judge.accuracy_of(X, label_mass(decision.of(proba), len(classes)))
        if decision.threshold is not None:
            decided = label_mass(decision.of(self._unadapted_sample), len(classes))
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

    def _diagnose(
        self,
        X: Any,
        unadapted: Floats,
        labels: io.Labels | None,
        places: tuple[Callable[[int], str], Callable[[int], str]],
        max_outputs: int | None,
    ) -> tuple[Diagnosis, list[tuple[str, str]]]:
        """The bound for the unadapted model, whose outputs in both domains are comparable."""
        source = self.judge.source_proba_
        found, where = diagnose_outputs(
            source,
            self.codes,
            unadapted,
            labels.codes if labels else None,
            self.classes + (labels.unknown if labels else []),
            places,
            target_posteriors=io.predict_in_threads(self.judge.label_posteriors, X),
            target_proportions=self.judge.proportions_,
            max_outputs=max_outputs,
        )
        if self.given and found.label_entanglement is None:
            outputs, given = self._unadapted_sample, self.given.among(self.positions)
            labelled = Labelled.of(outputs, outputs.argmax(axis=1), *given)
            found = with_few_labels(found, source, self.codes, outputs, labelled)
        return found, where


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


def _check_premise(method: str, kind: str) -> None:
    harmful, fixed = (
        ("label", "class mix") if method == "otda" else ("feature", "look of each class")
    )
    if kind == harmful and method in unknot.adapt.ADAPTERS:
        io.caution(
            f"--method {method} assumes that the {fixed} is unchanged, but here it has changed. "
            "The default method allows for that."
        )
