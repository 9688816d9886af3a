"""The pieces that adapted models are built from. Each predicts a row from that row alone."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from unknot._errors import DataWarning
from unknot._storable import storable
from unknot._typing import Array, Floats, Ints
from unknot.data._containers import take_rows
from unknot.data._matrix import Matrix
from unknot.learners._blend import Blend
from unknot.outcomes._batch import Batch
from unknot.outcomes._calibration import Calibration
from unknot.remedies._repair import Repair

_FEWEST_CHECKED, _MOST_UNSHOWN, _FEWEST_SHOWN = 30, 0.2, 0.1


class Predictor(Protocol):
    def proba(self, X: Matrix, rows: Any) -> Floats:
        """``rows`` is ``X`` in the user's own container."""


class Sign(Protocol):
    @property
    def is_exact(self) -> bool:
        """Whether a single row always shows it."""

    def shows(self, X: Matrix) -> Array:
        """Whether each row shows the fault."""


@storable("remedies.adapted")
@dataclass
class Adapted:
    """Repair the columns, apply a model, and correct its probabilities."""

    model: Predictor
    repair: Repair = field(default_factory=Repair)
    calibration: Calibration | None = None

    def proba(self, X: Matrix, rows: Any) -> Floats:
        outputs = self.model.proba(*self.repair.apply(X, rows))
        return self.calibration.apply([outputs]) if self.calibration else outputs


@storable("remedies.mean")
@dataclass
class Mean:
    models: list[Predictor]
    weights: list[float]

    def proba(self, X: Matrix, rows: Any) -> Floats:
        return np.average([model.proba(X, rows) for model in self.models], 0, self.weights)


@storable("remedies.routed")
@dataclass
class Routed:
    """A remedy for the rows that show its fault, so that it does not outlive the fault."""

    sign: Sign
    remedied: Predictor
    otherwise: Predictor

    def proba(self, X: Matrix, rows: Any) -> Floats:
        return self.ask(lambda model, X, rows: model.proba(X, rows), X, rows)

    def ask(self, question: Callable[[Any, Matrix, Any], Array], X: Matrix, rows: Any) -> Array:
        shown = self.sign.shows(X)
        is_mixed = _FEWEST_SHOWN < shown.mean() < 1 - _MOST_UNSHOWN
        if is_mixed and len(X) >= _FEWEST_CHECKED and not self.sign.is_exact:
            message = (
                "Many of these rows read as the source's did, and single rows do not always show "
                "which. If the fault was mended, adapt again or use predict_source_only "
                "(--unadapted)."
            )
            warnings.warn(message, DataWarning, stacklevel=6)
        parts = [(self.remedied, np.flatnonzero(shown)), (self.otherwise, np.flatnonzero(~shown))]
        answers = [question(model, X[at], take_rows(rows, at)) for model, at in parts if len(at)]
        return np.concatenate(answers)[np.argsort(np.argsort(~shown, kind="stable"))]


def decide(model: Predictor, X: Matrix, rows: Any, start: Blend) -> Ints:
    """Each row's class. A user's model decides for itself until a remedy changes its scores."""
    if isinstance(model, Routed):
        return model.ask(lambda each, X, rows: decide(each, X, rows, start), X, rows)
    if isinstance(model, Adapted) and model.calibration is None:
        return decide(model.model, *model.repair.apply(X, rows), start)
    if isinstance(model, Blend) and model.weights.keys() == {"yours"}:
        return model.decide(X, rows)
    return start.decide_from(model.proba(X, rows))


def predict(model: Any, X: Matrix, rows: Any) -> Floats:
    """Each row's number, where the model inside is a regressor."""
    if isinstance(model, Routed):
        return model.ask(predict, X, rows)
    if isinstance(model, Adapted):
        return predict(model.model, *model.repair.apply(X, rows))
    if isinstance(model, Mean):
        return np.average([predict(each, X, rows) for each in model.models], 0, model.weights)
    return model.predict(X, rows)


def as_repaired(model: Any, X: Matrix) -> Matrix:
    """The rows after the repairs that a model makes to all of them."""
    if hasattr(model, "models"):
        return as_repaired(model.models[0], X)
    return (
        replace(model.repair, columns=None).apply(X, None)[0] if isinstance(model, Adapted) else X
    )


def batch_of(model: Predictor, X: Matrix, rows: Any, start: Blend) -> Batch:
    outputs = model.proba(X, rows)
    return Batch.of(
        outputs, decide(model, X, rows, start) if start.yours else outputs.argmax(axis=1)
    )


def core_of(model: Predictor) -> Predictor:
    """The model inside any repairs."""
    if isinstance(model, Routed):
        return core_of(model.remedied)
    return core_of(model.model) if isinstance(model, Adapted) else model
