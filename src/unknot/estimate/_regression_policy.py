"""The fitted part of regression: how far errors grow under a shift, and what a remedy gains.

``regression.json`` holds plain numbers. ``benchmarks/regression_policy.py`` makes them from a table
of evidence, and ``benchmarks/regression.py`` scores them on families of data that it leaves out.
"""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Literal

import numpy as np
from scipy.special import expit

from unknot.estimate._policy import NamedNumbers

View = Literal["outputs", "features", "late labels", "adapter", "adapted"]
"""What an estimate has to go by. Each has numbers of its own."""


@dataclass(frozen=True, eq=False)
class RegressionPolicy:
    fitted: dict[str, Any]

    def severity(self, view: View, numbers: NamedNumbers) -> Any:
        """The logarithm of the factor by which the shift multiplies the expected error."""
        return np.maximum(self.score(self.fitted[view]["severity"], numbers), 0)

    def ends(self, view: View, metric: str, severity: Any) -> list[Any]:
        """The low end, middle and high end of a metric's growth, as logarithms."""
        low, middle, high = (a + b * severity for a, b in self.fitted[view]["ends"][metric])
        return [np.minimum(low, middle), middle, np.maximum(high, middle)]

    def widening(self, view: View, severity: Any) -> Any:
        """The spread that the shift adds to each row's error, over the expected error."""
        floor, scale = self.fitted[view]["widening"]
        return scale * np.sqrt(np.expm1(2 * (severity + floor)))

    def chance_of_gain(self, numbers: NamedNumbers) -> Any:
        """That standardising the target's readings lowers the error."""
        return expit(self.score(self.fitted["transfer"]["score"], numbers))

    def is_safe(self, remedy: str, numbers: NamedNumbers) -> Any:
        """Whether it pays, with a loss counted several times over."""
        return self.chance_of_gain(numbers) > self.fitted["transfer"][remedy]["least_chance"]

    def gain(self, remedy: str, numbers: NamedNumbers) -> list[Any]:
        """The low end, middle and high end of its fall in the error, over the expected error."""
        chance, lines = self.chance_of_gain(numbers), self.fitted["transfer"][remedy]["rates"]
        low, middle, high = (numbers["change"] * np.clip(a + b * chance, -1, 1) for a, b in lines)
        return [np.minimum(low, middle), middle, np.maximum(high, middle)]

    def score(self, coefficients: dict[str, float], numbers: NamedNumbers) -> Any:
        """Nothing is extrapolated beyond the table."""
        limits = self.fitted["limits"]
        terms = (c * np.clip(numbers[n], *limits[n]) for n, c in coefficients.items() if n != "1")
        return coefficients["1"] + sum(terms)


@cache
def shipped() -> RegressionPolicy:
    return RegressionPolicy(json.loads((files("unknot.estimate") / "regression.json").read_text()))
