"""A model for the target, and the guesses of its labels that the estimates rest on."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unknot._storable import storable
from unknot._typing import Floats, Ints
from unknot.data._matrix import Matrix
from unknot.learners._blend import Blend
from unknot.learners._calibration import Calibration
from unknot.learners._user_model import UserModel
from unknot.shift.measurement._repair import Repair


@storable("shift.adapted")
@dataclass
class Adapted:
    """Repair the columns, apply a model, and correct its probabilities."""

    model: Any
    """A `Blend`, another `Adapted`, or anything else with their ``proba``."""
    repair: Repair = field(default_factory=Repair)
    calibration: Calibration | None = None

    def proba(self, X: Matrix, rows: Any) -> Floats:
        outputs = self.model.proba(*self.repaired(X, rows))
        return self.calibration.apply([outputs]) if self.calibration else outputs

    def repaired(self, X: Matrix, rows: Any) -> tuple[Matrix, Any]:
        inner, _ = unwrapped(self)
        yours = inner.yours if isinstance(inner, Blend) and "yours" in inner.weights else None
        columns = yours.columns if yours and yours.takes_own_columns else None
        return self.repair.apply(X, rows, columns)


def decide(model: Any, X: Matrix, rows: Any, yours: UserModel | None) -> Ints:
    """Each row's class. A user's model decides for itself until a remedy changes its scores."""
    while isinstance(model, Adapted) and model.calibration is None:
        (X, rows), model = model.repaired(X, rows), model.model
    if isinstance(model, Blend) and model.yours and model.weights.keys() == {"yours"}:
        return model.yours.decide(X, rows)
    outputs = model.proba(X, rows)
    return yours.decide_from(outputs) if yours else outputs.argmax(axis=1)


def unwrapped(model: Any) -> tuple[Any, list[Repair]]:
    """The model inside every `Adapted` around it, and their repairs, outermost first."""
    repairs = []
    while isinstance(model, Adapted):
        repairs.append(model.repair)
        model = model.model
    return model, repairs


@storable("shift.guesses")
@dataclass
class Guesses:
    """Rival guesses of the target's labels, each under one account of the shift."""

    accounts: dict[str, Adapted]
    weights: dict[str, float]
    """An account without one only widens the ranges."""
    n_source: float
    """The labelled rows behind them."""
    doubt: float = 0.0
    """The share of every guess that is given up to chance."""
    severity: float = 0.0
    """From 0 to 1: how far the shift may have spoilt every account alike."""
    allowance: float = 0.0
    """How far an accuracy's range reaches each way, for what no account foresees."""

    def each(self, X: Matrix, rows: Any) -> dict[str, Floats]:
        return {name: account.proba(X, rows) for name, account in self.accounts.items()}

    def pool(self, each: dict[str, Floats]) -> Floats:
        return np.average([each[name] for name in self.weights], 0, list(self.weights.values()))

    def with_doubt(self, pooled: Floats) -> Floats:
        return (1 - self.doubt) * pooled + self.doubt / pooled.shape[1]
