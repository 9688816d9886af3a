"""The fitted part: all that is decided from evidence, and was learnt from other data sets.

``policy.json`` holds plain numbers. ``benchmarks/fit_policy.py`` makes them from the table of
evidence, and checks them on families of data that it leaves out.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax

from unknot._typing import Floats
from unknot.estimate._guess import Reach
from unknot.evidence._shift import Cause

View = Literal["features", "outputs", "late labels", "adapted"]
"""What an estimate has to go by. Each has weights and ranges of its own."""
NamedNumbers = Mapping[str, Any]
"""Named evidence: a number each, or a column of the table."""
LEAST_GAIN, _MILD = 0.003, 0.08
POSSIBLE = 0.2
"""From this chance on, the range of a new class's share reaches as far as if there were one."""
NEW_SHARES = (
    "apart",
    "excess 0.75",
    "excess 0.9",
    "excess within classes 0.9",
    "far 0.9",
    "unclaimed",
)
"""The numbers that each estimate that share."""


class Gains(NamedTuple):
    """In accuracy, for each remedy."""

    value: Floats
    low: Floats
    high: Floats
    merit: Floats
    """The gain, with a loss counted several times over. A remedy is safe where this is above 0."""


@dataclass(frozen=True, eq=False)
class Policy:
    fitted: dict[str, Any]

    def weights(self, view: View, numbers: NamedNumbers) -> dict[str, Any]:
        """Of each hypothesis, in the guess of the labels."""
        scores = {h: score(s, numbers) for h, s in self.fitted[view]["weights"].items()}
        shares = _extent(view, numbers) * softmax([*scores.values()], axis=0)
        weights = dict(zip(scores, shares, strict=True))
        weights["new mix"] *= plausibility(numbers["mix_moved"], numbers["separation"])
        return weights | {"as before": 1 - sum(weights[h] for h in weights if h != "as before")}

    def severity(self, view: View, numbers: NamedNumbers) -> Any:
        """The error to expect in the estimate of accuracy."""
        fitted = np.exp(score(self.fitted[view]["severity"], numbers))
        return _extent(view, numbers) * np.minimum(fitted, 0.5)

    def reaches(self, view: View, numbers: NamedNumbers) -> dict[str, tuple[Reach, Reach]]:
        severity = self.severity(view, numbers)

        def reach(terms: dict[str, list[float]]) -> Reach:
            return {term: fixed + slope * severity for term, (fixed, slope) in terms.items()}

        ranges = self.fitted[view]["reach"].items()
        return {metric: (reach(below), reach(above)) for metric, (below, above) in ranges}

    def odds_of_measurement(self, numbers: NamedNumbers) -> Any:
        """The chance that a shift in the features is one of measurement, and not of population."""
        return expit(score(self.fitted["cause"]["score"], numbers))

    def cause(self, numbers: NamedNumbers) -> Cause:
        chance, (low, high) = self.odds_of_measurement(numbers), self.fitted["cause"]["unclear"]
        return "population" if chance < low else "measurement" if chance > high else "unclear"

    def odds_of_new_class(self, numbers: NamedNumbers) -> Any:
        return np.clip(expit(score(self.fitted["new class"]["score"], numbers)), 1e-4, 1)

    def new_share(self, numbers: NamedNumbers) -> Any:
        """The low end, the value and the high end, if there is a new class."""
        fitted = self.fitted["new class"]
        weights = softmax([score(fitted["weights"][name], numbers) for name in NEW_SHARES], axis=0)
        value = np.sum(weights * np.clip([numbers[name] for name in NEW_SHARES], 0.01, 0.9), axis=0)
        below, above = np.multiply.outer(fitted["reach"], np.exp(score(fitted["error"], numbers)))
        return expit(logit(value) - below), value, expit(logit(value) + above)

    def novelty_slope(self, numbers: NamedNumbers) -> Any:
        """How sharply a row's strangeness tells whether it is new, in log-odds."""
        return np.exp(score(self.fitted["new class"]["slope"], numbers))

    def rate(self, numbers: NamedNumbers) -> Any:
        """A remedy's gain in accuracy for each row that it changes."""
        model = self.fitted["gain"]
        rate = score(model["rate"], numbers)
        # Too few shifts are of texts for trees to learn their clearest gains. A line is a floor.
        floor = score(model["words"], numbers) if "words" in model else rate
        rate = np.where(numbers.get("is new words", 0), np.maximum(rate, floor), rate)
        return np.clip(rate, -1, 1)

    def gains(self, numbers: NamedNumbers, record: Sequence[float] = ()) -> Gains:
        """``record`` has the remedy's true rates on some of the user's own sources."""
        changed, rate, lines = (
            np.asarray(numbers["changed"]),
            self.rate(numbers),
            self.fitted["gain"],
        )
        doubt = 1.0
        if count := len(record):
            # Each has a say by its precision. Before any record, sources may differ as much as
            # the policy errs, and the target is one more source.
            between = np.var(record) / lines["error"] ** 2 + 1 / count
            say = 1 / (1 + between / count)
            lead, doubt = np.mean(record) - rate, np.sqrt(1 - say + between)
            # A target may differ from every source, so a record cannot overrule its own signs.
            rate = rate + say * (lead if rate > 0 else min(lead, 0))
        low, high, cautious = (
            np.clip(np.tensordot(lines[line], rate_terms(rate, numbers), 1), -1, 1)
            for line in ("low", "high", "cautious")
        )
        low, high, cautious = (rate + doubt * (end - rate) for end in (low, high, cautious))
        merit = np.where(np.any([*objections(numbers).values()], axis=0), -1, changed * cautious)
        ends = changed * np.clip(low, -1, rate), changed * np.clip(high, rate, 1)
        return Gains(changed * rate, *ends, merit - LEAST_GAIN)


def plausibility(change: Any, separation: Any) -> Any:
    """Any small drift in a weak model's scores passes for a vast change in the class mix."""
    return np.clip(2 - change / np.maximum(separation, 1e-3), 0, 1)


def _extent(view: View, numbers: NamedNumbers) -> Any:
    """Trees are flat below the mildest shifts that they saw, but no shift must mean no doubt."""
    outputs = np.maximum(numbers["outputs_moved"], numbers["outputs_misfit"]) ** 2
    moves = outputs, numbers.get("largest_move", 0) / 3
    is_by_shift = view in ("features", "outputs")
    return np.minimum(np.maximum(*moves) / _MILD, 1) if is_by_shift else 1.0


def rate_terms(rate: Floats, numbers: NamedNumbers) -> Floats:
    """What the range of a remedy's rate depends on. That of few changed rows is mostly luck."""
    luck = 1 / np.sqrt(1 + numbers["changed"] * 10 ** numbers["batch_rows"])
    return np.array([np.ones_like(rate), rate, luck])


def objections(numbers: NamedNumbers) -> dict[str, Any]:
    """To undo a change of measurement is to make the rows more like the source's, not less."""
    signs = {
        "Standardising moves the rows away from the source's.": "remoteness_fell uncovered_fell",
        "It would blur the target's own clusters.": "neighbours_rose clusters_rose",
    }
    return {
        reason: np.all([numbers[name] < 0 for name in names.split()], axis=0)
        & (numbers["for_measurement"] > 0)
        for reason, names in signs.items()
    }


def score(model: dict[str, Any], numbers: NamedNumbers) -> Any:
    """A constant, a multiple of some numbers, and a sum of small trees."""
    linear = sum(c * numbers.get(name, 0) for name, c in model.get("slopes", {}).items())
    trees = sum(_leaf(tree, numbers) for tree in model.get("trees", ()))
    return np.full_like(numbers["accuracy"], model["constant"], float) + linear + trees


def _leaf(tree: Any, numbers: NamedNumbers) -> Any:
    """A tree is a value, or a number's name, its threshold, and the trees below and above that."""
    while isinstance(tree, list):
        name, threshold, below, above = tree
        is_below = numbers.get(name, 0) <= threshold
        if isinstance(is_below, np.ndarray):
            return np.where(is_below, _leaf(below, numbers), _leaf(above, numbers))
        tree = below if is_below else above
    return tree


@cache
def shipped() -> Policy:
    return Policy(json.loads((files("unknot.estimate") / "policy.json").read_text()))
