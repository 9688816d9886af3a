"""The fitted part: all that is decided from evidence, and was learnt from other data sets.

``policy.json`` holds plain numbers. ``benchmarks/fit_policy.py`` makes them from the table of
evidence, and checks them on families of data that it leaves out.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Literal

import numpy as np
from scipy.special import expit, softmax

from unknot._interval import Interval
from unknot._typing import Floats
from unknot.estimate._guess import Reach
from unknot.evidence._shift import Cause

View = Literal["features", "outputs", "late labels", "adapted"]
"""What an estimate has to go by. Each has weights and ranges of its own."""
Numbers = Mapping[str, Any]
"""Named evidence: a number each, or a column of the table."""


@dataclass(frozen=True, eq=False)
class Policy:
    fitted: dict[str, Any]

    def weights(self, view: View, numbers: Numbers) -> dict[str, Any]:
        """Of each hypothesis, in the guess of the labels."""
        scores = {h: self._score(s, numbers) for h, s in self.fitted[view]["weights"].items()}
        return dict(zip(scores, softmax([*scores.values()], axis=0), strict=True))

    def severity(self, view: View, numbers: Numbers) -> Any:
        """The error to expect in the estimate of accuracy."""
        return np.minimum(np.exp(self._score(self.fitted[view]["severity"], numbers)), 0.5)

    def reaches(self, view: View, numbers: Numbers) -> dict[str, tuple[Reach, Reach]]:
        severity = self.severity(view, numbers)

        def reach(terms: dict[str, list[float]]) -> Reach:
            return {term: fixed + slope * severity for term, (fixed, slope) in terms.items()}

        ranges = self.fitted[view]["reach"].items()
        return {metric: (reach(below), reach(above)) for metric, (below, above) in ranges}

    def odds_of_measurement(self, numbers: Numbers) -> Any:
        """The chance that a shift in the features is one of measurement, and not of population."""
        return expit(self._score(self.fitted["cause"]["score"], numbers))

    def cause(self, numbers: Numbers) -> Cause:
        chance, (low, high) = self.odds_of_measurement(numbers), self.fitted["cause"]["unclear"]
        return "population" if chance < low else "measurement" if chance > high else "unclear"

    def gains(self, numbers: Numbers) -> Floats:
        """A remedy's gain in accuracy, and the ends of its range."""
        model, changed = self.fitted["gain"], np.asarray(numbers["changed"])
        inputs = np.array([self._within_limits(name, numbers) for name in model["inputs"]]).T
        hidden = np.tanh(inputs @ np.array(model["into"]) + model["biases"])
        middle, below, above = (hidden @ np.array(model["out_of"]) + model["offsets"]).T
        middle = np.tanh(middle)
        ends = middle - np.logaddexp(0, below), middle + np.logaddexp(0, above)
        return changed * np.clip([middle, *ends], -1, 1)

    def gain(self, numbers: Numbers) -> Interval:
        return Interval(*self.gains(numbers).tolist())

    def merit(self, value: Any, low: Any) -> Any:
        """The gain, less a price for the risk of a loss. A remedy is safe where this is above 0."""
        caution = self.fitted["gain"]["caution"]
        return value - caution["share"] * (value - low) - caution["least"]

    def _score(self, coefficients: dict[str, float], numbers: Numbers) -> Any:
        terms = (c * self._within_limits(n, numbers) for n, c in coefficients.items() if n != "1")
        return coefficients["1"] + sum(terms)

    def _within_limits(self, name: str, numbers: Numbers) -> Any:
        """Nothing is extrapolated beyond the table."""
        absent = np.zeros_like(numbers["accuracy"], float)
        return np.clip(numbers.get(name, absent), *self.fitted["limits"][name])


@cache
def shipped() -> Policy:
    return Policy(json.loads((files("unknot.estimate") / "policy.json").read_text()))
