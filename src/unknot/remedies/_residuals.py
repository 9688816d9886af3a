"""A Gaussian process on what a model gets wrong in the labelled target rows.

A hundred labels cannot choose its settings safely, so it averages over them by their evidence.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax
from sklearn.metrics.pairwise import euclidean_distances

from unknot._storable import storable
from unknot._typing import Floats

_SHARPNESSES = (0.5, 2.0, 8.0)
_AMPLITUDES = {0.01: 0.0, 0.1: 1.0, 0.3: 1.5, 1.0: 2.0, 3.0: 2.0, 10.0: 2.0, 30.0: 2.0}
"""Each with its price: the log-evidence that it takes to correct the model that much."""
_TRUSTS = (1.0, 0.5, 0.0)
_PRICE_OF_DISTRUST = 2.0
"""The log-evidence that it takes to set a model's own opinion aside."""
_TEMPERING = 0.5
"""Labels are not Gaussian, so the likelihood is surer than it should be."""
_LEAST_SHARE = 0.003


@storable("remedies.bumps", shapes={"centres": "n d", "coefficients": "n classes"})
@dataclass
class Bumps:
    """A constant plus a Gaussian around each labelled row, in one view of the rows."""

    view: int
    centres: Floats
    width: float
    coefficients: Floats
    constant: float = 0.3

    def kernel(self, points: Floats) -> Floats:
        distances = euclidean_distances(points, self.centres, squared=True)
        return np.exp(distances / -self.width) + self.constant


class _Setting(NamedTuple):
    kernel: int
    amplitude: float
    trust: float
    prior: int


@storable("remedies.residuals")
@dataclass
class Residuals:
    shares: Floats
    """Of each prior model. The rest goes to chance."""
    bumps: list[Bumps]

    @classmethod
    def fit(cls, views: list[Floats], priors: list[Floats], truth: Floats) -> Self:
        """``priors`` are models' probabilities for the rows, from fits without their labels."""
        bumps = [
            Bumps(view, points, _median_distance(points) / sharpness, np.zeros(truth.shape))
            for (view, points), sharpness in product(enumerate(views), _SHARPNESSES)
        ]
        spectra = [np.linalg.eigh(each.kernel(each.centres)) for each in bumps]

        def rotated_errors(kernel: int, trust: float, prior: int) -> Floats:
            mean = trust * priors[prior] + (1 - trust) / truth.shape[1]
            return spectra[kernel][1].T @ (truth - mean)

        evidence = {}
        for kernel, trust, prior in product(range(len(bumps)), _TRUSTS, range(len(priors))):
            energy = np.square(rotated_errors(kernel, trust, prior)).sum(axis=1)
            for amplitude, price in _AMPLITUDES.items():
                variances = amplitude * spectra[kernel][0].clip(0) + 1
                fit = (
                    len(truth) * np.log(np.sum(energy / variances) + 1e-12)
                    + np.log(variances).sum()
                )
                setting = _Setting(kernel, amplitude, trust, prior)
                evidence[setting] = -_TEMPERING * fit / 2 - price - _PRICE_OF_DISTRUST * (1 - trust)
                # The first model, alone and retrained, has as much credit as all its rivals.
                evidence[setting] -= np.log(len(priors) / 2 - 1) if prior > 1 else 0
        chances = softmax(list(evidence.values()))
        chances *= chances >= min(_LEAST_SHARE, chances.max())

        shares = np.zeros(len(priors))
        for setting, chance in zip(evidence, chances / chances.sum(), strict=True):
            if chance:
                values, vectors = spectra[setting.kernel]
                scaled = vectors / (setting.amplitude * values.clip(0) + 1)
                weights = scaled @ rotated_errors(setting.kernel, setting.trust, setting.prior)
                bumps[setting.kernel].coefficients += chance * setting.amplitude * weights
                shares[setting.prior] += chance * setting.trust
        return cls(shares, [each for each in bumps if each.coefficients.any()])

    def scores(self, views: list[Floats], priors: list[Floats]) -> Floats:
        scores = np.tensordot(self.shares, priors, 1) + (1 - self.shares.sum()) / priors[0].shape[1]
        for each in self.bumps:
            scores += each.kernel(views[each.view]) @ each.coefficients
        return scores


def _median_distance(points: Floats) -> float:
    return float(np.median(euclidean_distances(points, squared=True))) + 1e-3
