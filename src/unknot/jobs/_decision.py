"""How probabilities become predictions, and the metrics that those are judged on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from unknot import io
from unknot._errors import InputError
from unknot._labels import describe
from unknot._storable import storable
from unknot._typing import Array, Floats, Ints
from unknot.data import fold


def refuse_class_options(given: Mapping[str, bool]) -> None:
    for option in filter(given.get, given):
        raise InputError(
            f"{option} needs classes, but the label is a number to predict. Leave it out, or pass "
            "--task classification if each value is a class."
        )


def find_positive(name: str, classes: Sequence[str]) -> int:
    if name in classes:
        return classes.index(name)
    if (folded := fold(io.canonical(name))) not in (names := [fold(c) for c in classes]):
        raise InputError(f"--positive {name!r} is not a class: choose from {describe(classes)}.")
    return names.index(folded)


@storable("jobs.decision")
@dataclass(frozen=True)
class Decision:
    """The most likely class, or of two the positive one from a threshold on."""

    threshold: float | None
    positive: int | None

    @classmethod
    def among(cls, classes: Sequence[str], threshold: float | None, positive: str | None) -> Self:
        given = {"--threshold": threshold is not None, "--positive": positive is not None}
        if not classes:
            refuse_class_options(given)
        if len(classes) != 2:
            for option in filter(given.get, given):
                raise InputError(
                    f"{option} needs two classes, but there are {len(classes)}. Leave it out."
                )
            return cls(None, None)
        if threshold is not None and not 0 <= threshold <= 1:
            raise InputError(
                f"--threshold {threshold:g} is not a probability. Give one from 0 to 1."
            )
        return cls(threshold, 1 if positive is None else find_positive(positive, classes))

    def of(self, proba: Floats) -> Ints:
        if self.threshold is None or self.positive is None:
            return proba.argmax(axis=1)
        # Rounded as in the predictions file, so that a reader of it decides alike.
        is_positive = proba[:, self.positive].astype(float).round(10) >= self.threshold
        return np.where(is_positive, self.positive, 1 - self.positive)


@storable("jobs.thresholded_model")
@dataclass(frozen=True)
class ThresholdedModel:
    """What ``unknot adapt --threshold`` saves. All but ``predict`` is the model's own."""

    model: Any
    decision: Decision

    def predict(self, X: Any) -> Array:
        return self.model.classes_[self.decision.of(self.model.predict_proba(X))]

    def score(self, X: Any, y: Any) -> float:
        return float(np.mean(self.predict(X) == np.asarray(y)))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("model", "get_params"):
            raise AttributeError(name)
        return getattr(self.model, name)

    def __getitem__(self, step: Any) -> Any:
        return self.model[step]
