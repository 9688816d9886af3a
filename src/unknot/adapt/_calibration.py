"""Calibrate probabilities, and move them from one class mix to another."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from unknot._errors import ConvergenceWarning
from unknot._storable import storable
from unknot._typing import Floats, Ints
from unknot.adapt._classifiers import Model
from unknot.adapt._problem import RARE

_FLOOR = 1e-6
_BIAS_PRIOR = 0.25
_EM_TOL, _EM_STEPS = 1e-6, 20_000


@storable("adapt.calibration")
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
    def fit(cls, outputs: Sequence[Floats], y: Ints, weights: Floats | None = None) -> Self:
        """``outputs`` must come from models that did not train on these rows."""
        n_models, (n, n_classes) = len(outputs), outputs[0].shape
        logs = np.log(np.array(outputs) + _FLOOR)
        # A rare class is missing from the folds that score it, so its rows would teach nonsense.
        weights = (np.bincount(y)[y] >= RARE) * (np.ones(n) if weights is None else weights)
        shares = (weights / (weights.sum() or 1.0))[:, None]
        # Platt's soft labels keep the temperature finite when every row is right.
        truth = shares * (np.eye(n_classes)[y] * (n + 1) + 1 / n_classes) / (n + 2)

        def loss(parameters: Floats) -> tuple[float, Floats]:
            logits = np.einsum("m,mic->ic", parameters[:n_models], logs) + parameters[n_models:]
            log_p = log_softmax(logits, axis=1)
            excess = np.exp(log_p) * shares - truth
            pull = _BIAS_PRIOR * parameters[n_models:] / n
            gradient = np.append(np.einsum("ic,mic->m", excess, logs), excess.sum(axis=0) + pull)
            return pull @ parameters[n_models:] / 2 - np.sum(truth * log_p), gradient

        start = np.append(np.full(n_models, 1 / n_models), np.zeros(n_classes))
        limits = [(0, 20)] * n_models + [(-20, 20)] * n_classes
        best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=limits).x
        return cls(best[:n_models], best[n_models:], _FLOOR)

    def apply(self, outputs: Sequence[Floats]) -> Floats:
        logs = np.log(np.array(outputs) + self.floor)
        return softmax(np.einsum("m,mic->ic", self.sharpness, logs) + self.biases, axis=1)

    def moved(self, old_mix: Floats, new_mix: Floats) -> Self:
        """The same calibration where the class mix is ``new_mix``, by Bayes' rule."""
        shift = np.log(new_mix + _FLOOR) - np.log(old_mix + _FLOOR)
        return type(self)(self.sharpness, self.biases + shift, self.floor)


@storable("adapt.calibrated")
@dataclass
class Calibrated:
    models: list[Model]
    calibration: Calibration

    def proba(self, X: Floats) -> Floats:
        return self.calibration.apply([model.proba(X) for model in self.models])


def most_likely_mix(
    posteriors: Floats, source_mix: Floats, y: Ints, prior_rows: float | None = None
) -> Floats:
    """The class mix under which the target is most likely, by EM (Saerens et al., 2002).

    ``prior_rows`` imaginary rows of the source's mix, by default half a row per class, pull the
    answer toward it. A class that is rare among the source labels ``y`` keeps its share: the
    classifier knows so little of it that it could explain any target.
    """
    likelihoods = posteriors / np.maximum(source_mix, 1e-12)
    prior_rows = len(source_mix) / 2 if prior_rows is None else prior_rows
    free = np.bincount(y, minlength=len(source_mix)) >= RARE

    def step(mix: Floats) -> Floats:
        counts = mix * np.einsum("i,ic->c", 1 / (likelihoods @ mix + 1e-300), likelihoods)
        counts += prior_rows * source_mix
        scale = source_mix[free].sum() / (counts[free].sum() + 1e-300)
        return np.where(free, counts * scale, source_mix)

    def log_likelihood(mix: Floats) -> float:
        prior = prior_rows * source_mix @ np.log(mix + 1e-300)
        return float(np.log(likelihoods @ mix + 1e-300).sum() + prior)

    mix = source_mix
    for _ in range(_EM_STEPS):
        once = step(mix)
        twice = step(once)
        if np.abs(twice - once).sum() < _EM_TOL:
            return twice / twice.sum()
        # Extrapolate along the two steps (SQUAREM), if that stays positive and gains.
        first, bend = once - mix, twice - 2 * once + mix
        stride = np.linalg.norm(first) / (np.linalg.norm(bend) or np.inf)
        leap = mix + 2 * stride * first + stride**2 * bend
        gains = stride > 1 and leap.min() >= 0 and log_likelihood(leap) > log_likelihood(twice)
        mix = leap if gains else twice
    warnings.warn("EM did not converge on the class mix.", ConvergenceWarning, stacklevel=2)
    return mix / mix.sum()
