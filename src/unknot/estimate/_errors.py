"""A regressor's metrics without the batch's labels. Every front comes through here."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from unknot._interval import Interval
from unknot._storable import storable
from unknot._typing import Floats, Ints, totals
from unknot.data._sampling import effective_rows
from unknot.estimate import _regression_policy
from unknot.estimate._estimation import Estimation
from unknot.estimate._explanation import Effect
from unknot.estimate._misses import Misses
from unknot.estimate._ranges import Z
from unknot.evidence._evidence import Evidence
from unknot.evidence._shift import LEVEL, Shift
from unknot.learners._bins import N_BINS
from unknot.learners._error_sizes import ErrorSizes
from unknot.learners._support import Support
from unknot.outcomes._metrics import Metrics

_DRAWS = 25


@storable("estimate.reach")
@dataclass(frozen=True, eq=False)
class RowReach:
    """How far each row's outcome may lie from its prediction.

    Attributes
    ----------
    added : the standard deviation that the shift adds, in the outcome's unit.
    """

    sizes: ErrorSizes
    added: float = 0.0

    def intervals(self, predicted: Floats, bins: Ints, level: float) -> Floats:
        own = np.outer(self.sizes.of(predicted, bins), self.sizes.reach(level))
        return predicted[:, None] + np.hypot(own, self.added * ndtri((1 + level) / 2)) * [-1, 1]


@dataclass(frozen=True, eq=False)
class ErrorEstimation:
    """The errors that such rows had in the reference, grown as the policy expects of this shift.

    Attributes
    ----------
    known : what an adapter, which can rerun its model, adds to the `numbers`.
    misses : of such estimates, on sources that were left out.
    """

    evidence: Evidence
    support: Support | None = None
    known: dict[str, float] = field(default_factory=dict)
    misses: Misses = field(default_factory=Misses)

    @property
    def sizes(self) -> ErrorSizes:
        return self.evidence.reference.error_sizes

    @cached_property
    def expected(self) -> dict[str, float]:
        """If a prediction means what it meant. ``r2`` holds the share that is left unexplained."""
        own, batch = self.evidence.reference.batch, self.evidence.batch
        # Both sides go by the same features, though the batch may lack some.
        bins = np.where(batch.bins[:1] < 0, batch.bins[:1], own.bins)
        before, after = self.sizes.of(own.amounts, bins), self.sizes.of(batch.amounts, batch.bins)
        mae, mse = (
            _mean(np.abs(own.errors) ** p, own.weights)
            * (_mean(after**p, batch.weights) + 1e-300)
            / (_mean(before**p, own.weights) + 1e-300)
            for p in (1, 2)
        )
        explained = np.clip(self._slope, 0, 2) * _variance(batch.amounts, batch.weights)
        bias = _mean(own.errors, own.weights)
        least = 1e-9 * np.sqrt(_variance(own.outcomes, own.weights)) + 1e-150
        mae, mse = max(mae, least), max(mse, least**2)
        return {
            "mae": mae,
            "rmse": np.sqrt(mse),
            "bias": bias,
            "r2": mse / self._spread(mse, explained),
        }

    @cached_property
    def _slope(self) -> float:
        """The outcome's variance beyond the errors', for each unit of the predictions'."""
        own = self.evidence.reference.batch
        beyond = _variance(own.outcomes, own.weights) - _mean(own.errors**2, own.weights)
        return beyond / (_variance(own.amounts, own.weights) + 1e-300)

    def _spread(self, mse: float, explained: float) -> float:
        """The outcome's variance in the batch. A model without skill says nothing of it."""
        own = self.evidence.reference.batch
        return mse + explained if self._slope > 0 else _variance(own.outcomes, own.weights) + 1e-300

    @cached_property
    def remoteness(self) -> float:
        evidence = self.evidence
        if self.support is None or evidence.batch.values is None:
            return 0.0
        return max(np.log(self.support.distance(evidence.batch.values, evidence.columns)), 0.0)

    @cached_property
    def numbers(self) -> dict[str, float]:
        """The evidence as a few named numbers, which are about 0 where nothing has shifted."""
        evidence, mae = self.evidence, self.expected["mae"]
        own, batch = evidence.reference.batch, evidence.batch
        (old, old_spread), (new, new_spread), (_, spread) = (
            (_mean(x, rows.weights), np.sqrt(_variance(x, rows.weights)))
            for x, rows in ((own.amounts, own), (batch.amounts, batch), (own.outcomes, own))
        )
        headroom = np.log1p(spread / mae)
        relied_on = np.sqrt(evidence.importances @ evidence.moves) if evidence.features else 0.0
        outputs = np.sqrt(evidence.outputs.distance(LEVEL))
        bins = evidence.reference.watched.bins if evidence.reference.watched else []
        found = {
            "headroom": headroom,
            "level_moved": np.log1p(abs(new - old) / mae),
            "spread_moved": np.log1p(abs(new_spread - old_spread) / mae),
            "outputs_moved": outputs * headroom,
            "relied_on_moved": relied_on * headroom,
            "largest_move": evidence.moves.max(initial=0) * headroom,
            "remoteness": self.remoteness,
            "readings": sum(b.are_edges for b in bins) / max(len(bins), 1),
            "surprise": np.sqrt(evidence.reference.surprise or 0),
        }
        return {name: float(value) for name, value in found.items()} | self.known

    @property
    def view(self) -> _regression_policy.View:
        if self.known:
            return "adapted" if "change" in self.known else "adapter"
        if self.evidence.reference.surprise is not None:
            return "late labels"
        return "features" if self.evidence.features else "outputs"

    @property
    def is_quiet(self) -> bool:
        """Whether sampling error alone is left. Late labels may have shown an unseen drift."""
        evidence = self.evidence
        is_tested = evidence.p_value is not None and "change" not in self.known
        return is_tested and evidence.kind == "none" and not evidence.reference.surprise

    @cached_property
    def severity(self) -> float:
        policy = _regression_policy.shipped()
        return 0.0 if self.is_quiet else float(policy.severity(self.view, self.numbers))

    @cached_property
    def reach(self) -> RowReach:
        widening = _regression_policy.shipped().widening(self.view, self.severity)
        return RowReach(
            self.sizes, 0.0 if self.is_quiet else float(widening * self.expected["mae"])
        )

    @cached_property
    def metrics(self) -> Metrics:
        own, batch, expected = self.evidence.reference.batch, self.evidence.batch, self.expected
        policy, errors = _regression_policy.shipped(), own.errors / expected["mae"]
        repeats = self.evidence.reference.score_inflation
        luck = Z * np.sqrt(
            repeats / effective_rows(own.weights) + repeats / effective_rows(batch.weights)
        )

        def noise(values: Floats) -> float:
            return (
                luck
                * np.sqrt(_variance(values, own.weights))
                / (_mean(values, own.weights) + 1e-300)
            )

        def grown(name: str, noise: float) -> Floats:
            ends = [0, 0, 0] if self.is_quiet else policy.ends(self.view, name, self.severity)
            power = {"r2": 2, "bias": 0}.get(name, 1)  # How each grows with the absolute error.
            reach = np.hypot(np.subtract(ends, ends[1]), [noise, 0, noise])
            reach = np.maximum(reach, power * self.misses.worst)
            centre = ends[1] + power * self.misses.correction(not self.is_quiet)
            return np.exp(centre + reach * [-1, 0, 1])

        mae = expected["mae"] * grown("mae", noise(np.abs(errors)))
        rmse = np.maximum(expected["rmse"] * grown("rmse", noise(errors**2) / 2), mae)
        around = (own.outcomes - _mean(own.outcomes, own.weights)) ** 2
        r2 = 1 - expected["r2"] * grown("r2", np.hypot(noise(errors**2), noise(around)))[::-1]
        # No evidence tells which way a shift will push the errors.
        drift = 0 if self.is_quiet else expected["mae"] * grown("bias", 0)[2]
        reach = np.hypot(drift, luck * expected["rmse"])
        bias = np.clip(
            expected["bias"] + np.array([-reach, 0, reach]), -mae[[2, 1, 2]], mae[[2, 1, 2]]
        )
        found = {"mae": mae, "rmse": rmse, "bias": bias, "r2": r2}
        metrics: Metrics = {n: Interval(*ends[[1, 0, 2]].tolist()) for n, ends in found.items()}
        return self._unpaired(metrics) if self.evidence.feed.is_faulty else metrics

    def _unpaired(self, metrics: Metrics) -> Metrics:
        """Where predictions are not their rows', the ranges reach to what chance would give."""
        own, batch = self.evidence.reference.batch, self.evidence.batch
        share, rng = self.evidence.feed.unpaired or 1.0, np.random.default_rng(0)
        drawn = rng.choice(own.outcomes, len(batch), p=own.weights / own.weights.sum())
        squares, variance = np.mean((batch.amounts - drawn) ** 2), np.var(drawn) + 1e-300
        chance = np.abs(batch.amounts - drawn).mean(), np.sqrt(squares), 1 - squares / variance
        for name, end in zip(("mae", "rmse", "r2"), map(float, chance), strict=True):
            if known := metrics[name]:
                value, far = (
                    known.value + share * (end - known.value),
                    1.1 * end - 0.1 * known.value,
                )
                metrics[name] = Interval(float(value), min(known.low, far), max(known.high, far))
        return metrics

    def error_of(self, other: Floats) -> Interval:
        """The mean absolute error of other predictions for these rows, were these the better."""
        own, batch, mae = self.evidence.reference.batch, self.evidence.batch, self.metrics["mae"]
        assert mae is not None
        errors = np.quantile(own.errors, (np.arange(_DRAWS) + 0.5) / _DRAWS)
        errors /= np.abs(errors).mean() + 1e-300
        value, low, high = (
            _mean(np.abs((other - batch.amounts)[:, None] + size * errors).mean(1), batch.weights)
            for size in (mae.value, mae.low, mae.high)
        )
        # Where the others are all off to one side, these predictions' own bias adds to their error.
        bias, lean = self.metrics["bias"], _mean(np.sign(other - batch.amounts), batch.weights)
        reach = abs(lean) * bias.width / 2 if bias else 0.0
        return Interval(value, max(min(low, value) - reach, 0.0), max(high, value) + reach)

    @cached_property
    def shift(self) -> Shift:
        return for_numbers(Estimation(self.evidence).shift)

    def effects(self, best: float) -> list[Effect]:
        """Each feature's part in the rise of the absolute error, the most harmful first.

        Its own part is what its new histogram does to the reference's errors. The rest is shared
        among the features that moved, by how far each did and how much the model relies on it.
        None is blamed for more than ``best``, the error that labels show, leaves to explain.
        """
        evidence, mae = self.evidence, self.metrics["mae"]
        own, watched = evidence.reference.batch, evidence.reference.watched
        if not (evidence.features and watched and mae):
            return []
        shares, sizes = own.weights / own.weights.sum(), np.abs(own.errors)
        excess, values = shares * (sizes - shares @ sizes), np.zeros(len(evidence.columns))
        for at, j in enumerate(evidence.columns):
            before = totals(own.bins[:, j], shares, N_BINS) + 10 / len(own)
            after = totals(evidence.batch.bins[:, j], evidence.batch.weights, N_BINS)
            values[at] = totals(own.bins[:, j], excess, N_BINS) / before @ after / after.sum()
        blame = evidence.moves * evidence.importances
        values *= evidence.moves > 0
        values += (
            max(min(mae.value, best) - self.expected["mae"], 0) * blame / (blame.sum() + LEVEL)
        )
        order = np.lexsort((-blame, -values))
        return [Effect(watched.names[evidence.columns[j]], float(values[j] + 0.0)) for j in order]


def for_numbers(shift: Shift) -> Shift:
    """More rows of high or low outcomes, each looking as such rows did, are a new population."""
    return replace(shift, cause="population") if shift.cause == "class_mix" else shift


def _mean(values: Floats, weights: Floats) -> float:
    return float(np.average(values, weights=weights))


def _variance(values: Floats, weights: Floats) -> float:
    return _mean((values - _mean(values, weights)) ** 2, weights)
