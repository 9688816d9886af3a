"""How a batch differs from the reference, in its outputs and in its features."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.stats import fisher_exact

from unknot._typing import Floats, Ints, totals
from unknot.data._sampling import FEWEST_ROWS, effective_rows
from unknot.evidence._density_ratio import DensityRatio, density_ratio
from unknot.evidence._faults import find_faults
from unknot.evidence._feed import Feed, check_feed
from unknot.evidence._histograms import HistogramFit, Histograms
from unknot.evidence._hypotheses import Hypotheses
from unknot.evidence._mix_change import MixChange, find_mix_change
from unknot.evidence._moved_column import ColumnFault
from unknot.evidence._shift import LEVEL
from unknot.learners._bins import N_BINS
from unknot.learners._reference import Reference
from unknot.outcomes._batch import Batch

_SMALLEST_SHIFT = 0.03
"""About a share of the rows. Less than this moves no metric by as much as a point."""
_LEVEL_IF_EXPECTED = 0.5


@dataclass(frozen=True, eq=False)
class Evidence:
    """Each part is computed when it is first asked for.

    Attributes
    ----------
    as_if_held_out : the batch with outputs made as the reference's were, if its own were not.
    is_logged : whether the outputs come from a log, which may have mangled them.
    expects_class_mix : whether the user knows that nothing but the class mix has changed.
    """

    reference: Reference
    batch: Batch
    as_if_held_out: Batch | None = None
    is_logged: bool = False
    expects_class_mix: bool = False

    def histograms(self, column: int | None = None, factors: Floats | float = 1.0) -> Histograms:
        """Over the outputs' cells, or one feature's bins. ``factors`` reweight the reference."""
        reference, batch = self.reference, self.batch
        if column is None:
            own, other = reference.cells, reference.outcome.cells(self.as_if_held_out or batch)
        else:
            own, other = reference.batch.bins[:, column], batch.bins[:, column]
        weights = reference.batch.weights * factors
        found = Histograms.of(own, reference.y, weights, batch.n_classes, other, batch.weights)
        return found.inflated(reference.inflation(own))

    @cached_property
    def outputs(self) -> Histograms:
        return self.histograms()

    @cached_property
    def fit(self) -> HistogramFit:
        """The mixture of the reference's classes that is nearest to the outputs."""
        return self.outputs.fit()

    @cached_property
    def confidence(self) -> Histograms:
        """Over all decisions at once. With many classes, each has too few rows for bands."""
        own, batch = self.reference.batch, self.as_if_held_out or self.batch
        edges, old = self.reference.confidence_bands
        new = np.searchsorted(edges, batch.confidence)
        strata, n_strata = self.reference.y, batch.n_classes
        found = Histograms.of(old, strata, own.weights, n_strata, new, batch.weights)
        return found.inflated(self.reference.inflation(old))

    @cached_property
    def misfit(self) -> float:
        """About the share of the outputs that no change in the class mix explains."""
        return max(self.fit.misfit, self.confidence.distance(LEVEL, self.fit.mix))

    @cached_property
    def strangers(self) -> float:
        """The share of the rows that would explain why sure outputs have become rarer."""
        expected = np.cumsum((self.confidence.classes @ self.fit.mix)[::-1])
        found, half = np.cumsum(self.confidence.target[::-1]), np.searchsorted(expected, 0.45)
        return float(max(1 - found[half] / expected[half], 0))

    @cached_property
    def columns(self) -> Ints:
        """The watched features that both sides have. Arrays of features are in this order."""
        return self.reference.batch.shared_features(self.batch)

    @cached_property
    def features(self) -> list[Histograms]:
        return [self.histograms(column) for column in self.columns]

    @property
    def importances(self) -> Floats:
        watched = self.reference.watched
        return watched.importances[self.columns] if watched else np.empty(0)

    @cached_property
    def moves(self) -> Floats:
        """How far each feature is from the reference, beyond sampling."""
        return np.array([each.distance(LEVEL / len(self.features)) for each in self.features])

    @cached_property
    def distances(self) -> Floats:
        """The part of each move that no change in the class mix explains."""
        level = LEVEL / max(len(self.features), 1)
        return np.minimum(self.moves, [f.distance(level, self.fit.mix) for f in self.features])

    @cached_property
    def p_value(self) -> float | None:
        """Against "only the class mix changed". The outputs count as much as all the features."""
        if min(len(self.batch), len(self.reference.y)) < FEWEST_ROWS:
            return None
        outputs = self.fit.p_value
        if self.batch.n_classes > 2:
            outputs = _least_of(min(outputs, self.confidence.p_value_given(self.fit)), 2)
        if not self.features:
            return outputs
        least = min(feature.p_value_given(self.fit) for feature in self.features)
        return _least_of(min(outputs, _least_of(least, len(self.features))), 2)

    @cached_property
    def mix_change(self) -> MixChange:
        reference, batch = self.reference, self.batch
        chances = reference.outcome.chances(self.as_if_held_out or batch)
        level = _LEVEL_IF_EXPECTED if self.expects_class_mix else LEVEL
        return find_mix_change(chances, batch.weights, reference, level)

    @cached_property
    def faults(self) -> list[ColumnFault]:
        if self.p_value is None or self.p_value > LEVEL or self.expects_class_mix:
            return []
        distances = dict(zip(self.columns.tolist(), self.distances.tolist(), strict=True))
        return find_faults(self.reference, self.batch, distances)

    @cached_property
    def feed(self) -> Feed:
        if not self.is_logged:
            return Feed()
        is_quiet = (self.p_value or 0) > LEVEL and not self.mix_change.support
        return check_feed(self.reference, self.batch, self.columns, self.moves, is_quiet)

    @cached_property
    def unchecked(self) -> float:
        """The share of the decisions that are for classes which the labels lack, if that rose."""
        is_unlabelled, own = self.reference.is_unlabelled, self.reference.batch
        now, before = is_unlabelled[self.batch.decisions], is_unlabelled[own.decisions]
        counts = [[side.sum(), (~side).sum()] for side in (now, before)]
        if not now.any() or fisher_exact(counts, alternative="greater").pvalue > LEVEL:
            return 0.0
        return float(np.average(now, weights=self.batch.weights))

    @cached_property
    def kind(self) -> Literal["none", "label", "feature"]:
        """What has changed, both surely and by enough to matter to the model."""
        if self.unchecked or self.feed.is_faulty:
            return "feature"
        change = self.mix_change
        is_remixed = change.size * change.support > _SMALLEST_SHIFT
        # The vaster the change that a weak model claims, the better a mixture must fit.
        stakes = is_remixed * change.size * (1 - self.outputs.separation)
        is_rejected = self.p_value is not None and self.p_value <= LEVEL * (1 + 4 * stakes)
        if is_rejected and not self.expects_class_mix:
            size = max(self.misfit, float(self.importances @ self.distances))
            if size > _SMALLEST_SHIFT or is_remixed or any(f.is_certain for f in self.faults):
                return "feature"
            if any(map(self._moves_errors, self.columns[self.distances > 0])):
                return "feature"
        return "label" if is_remixed else "none"

    def _moves_errors(self, column: int) -> bool:
        """A feature that the model ignores still matters, if it tells where the model is wrong."""
        reference, own, batch = self.reference, self.reference.batch, self.batch
        expected = reference.outcome.chances(own)[np.arange(len(own)), own.decisions]
        luck, bins = (own.decisions == reference.y) - expected, own.bins[:, column]
        before, after = (
            totals(rows.bins[:, column], rows.weights / rows.weights.sum(), N_BINS)
            for rows in (own, batch)
        )
        effects = luck * own.weights / own.weights.sum() * (after[bins] / before[bins] - 1)
        noise = np.linalg.norm(effects) * np.sqrt(reference.inflation(bins))
        return bool(abs(effects.sum()) > _SMALLEST_SHIFT / 3 + 2 * noise)

    @cached_property
    def density_ratio(self) -> DensityRatio:
        own, batch, columns = self.reference.batch, self.batch, self.columns
        if self.kind != "feature" or not self.features:
            return DensityRatio(np.ones(len(own)), np.zeros(len(batch)))
        return density_ratio(
            own.bins[:, columns], own.weights, batch.bins[:, columns], batch.weights
        )

    @property
    def outside(self) -> float | None:
        """The share of the rows whose features lie outside the reference. None without any."""
        outside = np.average(self.density_ratio.outside, weights=self.batch.weights)
        return float(outside) if self.features else None

    @cached_property
    def hypotheses(self) -> Hypotheses:
        reference, factors = self.reference, self.density_ratio.factors
        outcome = reference.outcome
        if np.ptp(factors):
            reweighted = replace(reference.batch, weights=reference.batch.weights * factors)
            outcome = outcome.recalibrated(reweighted, reference.y)
        mix = self.mix_change.likeliest
        return Hypotheses.fit(reference, outcome, self.batch, mix, self.strangers)

    @cached_property
    def guesses(self) -> dict[str, Floats]:
        return self.hypotheses.guesses(self.batch)

    @property
    def n_source(self) -> float:
        """The labelled rows that are like the batch's, in effect."""
        outputs = self.outputs
        n_rows = 1 / np.sum(outputs.source_mix**2 / outputs.class_rows)
        by_cell = 1 / np.sum(outputs.target**2 / (outputs.source * n_rows + 1))
        weights = self.reference.batch.weights * self.density_ratio.factors
        alike, n_batch = min(by_cell, effective_rows(weights)), effective_rows(self.batch.weights)
        # The batch's units repeat too, which counts here as a still smaller reference.
        added = (self.reference.score_inflation - 1) * (1 / n_batch + 1 / len(weights))
        return float(1 / (1 / alike + added))


def _least_of(p_value: float, n_tests: int) -> float:
    """Šidák's correction, under which the least of independent p-values is uniform again."""
    return float(-np.expm1(n_tests * np.log1p(-min(p_value, 1 - 1e-16))))
