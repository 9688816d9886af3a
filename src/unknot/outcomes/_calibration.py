"""Calibrate probabilities, and move them from one class mix to another."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from unknot._storable import storable
from unknot._typing import Floats, Ints
from unknot.data._problem import RARE

_FLOOR = 1e-6
_BIAS_PRIOR = 0.25


@storable("outcomes.calibration")
@dataclass
class Calibration:
    """A temperature and a bias per class (Alexandari, Kundaje and Shrikumar, 2020).

    Given the outputs of several models, each gets a temperature, which is also its weight.
    """

    sharpness: Floats
    biases: Floats
    floor: float
    """Added to probabilities first, so that one confident mistake cannot set a temperature."""

    @classmethod
    def identity(cls, n_classes: int) -> Self:
        return cls(np.ones(1), np.zeros(n_classes), 1e-300)

    @classmethod
    def fit(
        cls, outputs: Sequence[Floats], y: Ints, weights: Floats | None = None, biased: bool = True
    ) -> Self:
        """``outputs`` must come from models that did not train on these rows."""
        n_models, (n, n_classes) = len(outputs), outputs[0].shape
        logs = np.log(np.array([each.T for each in outputs]) + _FLOOR)
        # A rare class is missing from the folds that score it, so its rows would teach nonsense.
        weights = (np.bincount(y)[y] >= RARE) * (np.ones(n) if weights is None else weights)
        shares = weights / (weights.sum() or 1.0)
        # Platt's soft labels keep the temperature finite when every row is right.
        truth = shares * (np.eye(n_classes).take(y, axis=1) * (n + 1) + 1 / n_classes) / (n + 2)

        def loss(parameters: Floats) -> tuple[float, Floats]:
            logits = np.tensordot(parameters[:n_models], logs, 1) + parameters[n_models:, None]
            log_p = log_softmax(logits, axis=0)
            excess = np.exp(log_p) * shares - truth
            pull = _BIAS_PRIOR * parameters[n_models:] / n
            gradient = np.append(np.tensordot(logs, excess), excess.sum(axis=1) + pull)
            return pull @ parameters[n_models:] / 2 - np.sum(truth * log_p), gradient

        start = np.append(np.full(n_models, 1 / n_models), np.zeros(n_classes))
        limits = [(0, 20)] * n_models + [(-20 * biased, 20 * biased)] * n_classes
        best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=limits).x
        return cls(best[:n_models], best[n_models:], _FLOOR)

    def apply(self, outputs: Sequence[Floats]) -> Floats:
        # With each class's column contiguous, NumPy's sums over few classes are many times faster.
        logits = self.biases
        for sharpness, each in zip(self.sharpness, outputs, strict=True):
            logits = logits + sharpness * np.log(np.asfortranarray(each, float) + self.floor)
        return softmax(logits, axis=1)

    def moved(self, old_mix: Floats, new_mix: Floats) -> Self:
        """The same calibration where the class mix is ``new_mix``, by Bayes' rule."""
        shift = np.log(new_mix + _FLOOR) - np.log(old_mix + _FLOOR)
        return type(self)(self.sharpness, self.biases + shift, self.floor)
