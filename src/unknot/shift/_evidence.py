"""Which account of a feature shift fits: other rows, or the same rows read differently?

Each account is a way to turn the source into the target. A new population reweights the source's
rows. A new measurement maps its columns. The evidence is what each leaves unexplained.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.stats import mode
from sklearn.covariance import shrunk_covariance
from sklearn.neighbors import NearestNeighbors

from unknot._typing import Array, Floats
from unknot.data._sampling import sample_rows
from unknot.learners._linear import Linear
from unknot.shift._sample import Sample
from unknot.shift._shift import FEWEST_ROWS, Cause
from unknot.shift._two_sample import Comparison
from unknot.shift.class_mix._from_means import mix_despite_drift
from unknot.shift.measurement._repair import Repair, Rescaling

_NEARLY, _OFF_GRID, _AGAINST = 0.05, 0.8, 0.5
_MOST, _REMOTE, _WIDE = 0.75, 2.25, 100
_SEPARATED, _WIDE_IF_SEPARATED = 0.85, 40
_FEW_VALUES, _CLEARLY = 10, 0.1
_ALIKE = 1.2
_MOST_DOUBT = 0.2
_CLUSTER_STEPS = 20
_ANCHORS, _QUERIES, _NEIGHBOUR = 1_500, 500, 5


@dataclass(frozen=True, eq=False)
class Evidence:
    """What each account leaves, and the signs that favour one of them.

    Attributes
    ----------
    mix : the target's class mix, if the features have drifted.
    repair : the map of the columns that leaves the least.
    left_by_mapping, left_by_reweighting : shares of the shift that each account leaves.
    out_of_range : the share of the shift in columns that now reach beyond the source's range.
    off_grid : the share of the shift in columns whose new values fall between the source's.
    against_correlations : a log-likelihood ratio per column. Above 0, the columns moved each by
        itself. Below, they moved together, as they vary among the source's rows.
    remoteness : how much further from the source a target row is than a source row is.
    continuous : the share of the columns that are numbers with many values.
    moved : the share of those that have clearly moved.
    keeps_shape : whether the mapped columns differ from the source's by no more than sampling.
    is_slice : whether some column's values all but never meet the source's.
    is_wide : whether there are so many such columns that all distances are alike.
        Fewer will do where the classes lie well apart, since realigning then seldom mixes them.
    """

    mix: Floats
    repair: Repair
    left_by_mapping: float
    left_by_reweighting: float
    out_of_range: float
    off_grid: float
    against_correlations: float
    remoteness: float
    continuous: float
    moved: float
    keeps_shape: bool
    is_slice: bool
    is_wide: bool

    @classmethod
    def of(cls, sample: Sample, skill: float) -> Self:
        """``skill`` is that of the source's classifier, on held-out rows."""
        problem, before = sample.problem, sample.comparison
        source, target = sample.components
        mix = mix_despite_drift(source, problem.y, problem.weights, target, problem.n_classes)
        guesses = problem.proportions, before.mix, mix, _cluster_sizes(sample)
        mapped = [_mapped(sample, guess) for guess in guesses]
        misfits = np.array([np.sum(after.distances**2) for _, after in mapped])
        # Of guesses that fit alike, the first stands.
        repair, after = mapped[np.argmax(misfits <= _ALIKE * misfits.min())]
        factors = _density_ratio(sample)
        reweighted = sample.profile.compare_reweighted(
            factors, problem.X_target.dense, problem.target_weights
        )
        total = before.excess.sum() + 1e-9
        n_values = np.array([len(np.unique(column)) for column in problem.X.dense.T])
        is_fine = sample.is_number & (n_values > _FEW_VALUES)
        return cls(
            mix=mix,
            repair=repair,
            left_by_mapping=float(after.excess.sum() / total),
            left_by_reweighting=float(reweighted.excess.sum() / total),
            out_of_range=float(before.excess @ _out_of_range(sample) / total),
            off_grid=float(before.excess @ _off_grid(sample) / total),
            against_correlations=_against_correlations(sample, after.mix),
            remoteness=_remoteness(source, target, sample.seed),
            continuous=float(is_fine.sum() / max(np.sum(n_values > 1), 1)),
            moved=float(np.sum(is_fine & (before.excess > _CLEARLY**2)) / max(is_fine.sum(), 1)),
            keeps_shape=not after.moved.any(),
            is_slice=_is_slice(sample),
            is_wide=bool(is_fine.sum() >= (_WIDE_IF_SEPARATED if skill > _SEPARATED else _WIDE)),
        )

    @property
    def columns_were_rescaled(self) -> bool:
        """A map of the columns explains all of the shift, and no reweighting of the rows does."""
        if self.off_grid > _OFF_GRID:  # No choice of the source's rows has such values.
            return self.left_by_mapping < _NEARLY
        fits = self.left_by_mapping < _NEARLY / 10 and self.left_by_reweighting > _NEARLY
        if self.off_grid > 0.5:
            return fits
        # Among many columns, each tested with few rows, a slight drift passes for a rescaling.
        if self.is_wide and self.remoteness < _REMOTE:
            return False
        # A part of the source's population can look rescaled too, but it stays within its range.
        # Another population may leave that range, but it has a shape of its own.
        least = -1 if self.out_of_range > 0.5 and self.keeps_shape else _AGAINST
        return fits and self.against_correlations > least and not self.is_slice

    @property
    def map_fits(self) -> bool:
        return self.left_by_mapping < min(_NEARLY, self.left_by_reweighting) and not self.is_slice

    @property
    def is_instrument(self) -> bool:
        return self.continuous >= _MOST

    @property
    def has_drifted(self) -> bool:
        """Most readings moved, and left the source's support. In a wide table that cannot show."""
        has_left = self.remoteness > _REMOTE and self.moved >= _MOST
        return self.is_instrument and not self.is_slice and (has_left or self.is_wide)

    @property
    def doubt(self) -> float:
        """The share of a guess to give up to chance: the further the rows, the more."""
        return _MOST_DOUBT * (1 - 1 / max(self.remoteness, 1))

    @property
    def cause(self) -> Cause:
        if self.has_drifted:
            return (
                "measurement" if self.left_by_mapping < self.left_by_reweighting / 2 else "unclear"
            )
        is_near = self.remoteness <= _REMOTE or self.is_slice
        looks_mapped = self.left_by_mapping < self.left_by_reweighting / 10
        looks_mapped &= self.against_correlations > 0 and not self.is_slice
        return "population" if is_near and not looks_mapped else "unclear"


def _mapped(sample: Sample, mix: Floats) -> tuple[Repair, Comparison]:
    """Map the numbers that differ from a source of this class mix, and compare again."""
    source, target = sample.problem.X.dense, sample.problem.X_target.dense
    weights, found = sample.weights_for(mix), sample.compare(mix)
    # Where most columns clearly moved, the rest are suspect too.
    suspect = found.moved | (found.excess > 0) & (found.moved.mean() > 0.5)
    moved = np.flatnonzero(suspect & sample.is_number).tolist()
    repair = Repair({j: Rescaling.fit(source[:, j], weights, target[:, j]) for j in moved})
    return repair, sample.with_target(repair.apply_to(target)).compare(mix)


def _cluster_sizes(sample: Sample) -> Floats:
    """Means cannot tell a drift along the line between two classes from a new mix. Clusters can."""
    source, target = (
        (side - side.mean(axis=0)) / (side.std(axis=0) + 1e-6) for side in sample.points
    )
    if source.shape[1] > _WIDE:
        source, target = (side - side.mean(axis=0) for side in sample.components)
    points = source
    beliefs: Floats = np.eye(sample.problem.n_classes)[sample.problem.y]
    for _ in range(_CLUSTER_STEPS):
        points, beliefs = target, Linear.discriminant(points, beliefs + 1e-9, 0.05).proba(target)
    sizes = (beliefs.mean(axis=0) + 1e-3) * (sample.problem.proportions > 0)
    return sizes / sizes.sum()


def _density_ratio(sample: Sample) -> Floats:
    """A factor for each source row, from a classifier that tells the two domains apart."""
    source, target = sample.components
    points = np.vstack([source, target])
    points = np.hstack([points, np.abs(points[:, :8])])
    sides = sample.problem.weights, sample.problem.target_weights
    weights = np.concatenate([side / side.sum() for side in sides]) * min(map(len, sides))
    is_target = (np.arange(len(points)) >= len(source)).astype(int)
    odds = Linear.fit(points, is_target, weights, 2).proba(points[: len(source)])
    return odds[:, 1] / np.maximum(odds[:, 0], 1e-6) + 1e-12


def _against_correlations(sample: Sample, mix: Floats) -> float:
    numbers, weights = slice(int(sample.is_number.sum())), sample.weights_for(mix)
    source, target = (points[:, numbers].astype(float) for points in sample.points)
    spread = source.std(axis=0)
    if (width := np.count_nonzero(varies := spread > 1e-6)) < 2 or width > len(source) / 2:
        return 0.0
    source, target = source[:, varies] / spread[varies], target[:, varies] / spread[varies]
    move = target.mean(axis=0) - np.average(source, axis=0, weights=weights)
    correlation = shrunk_covariance(np.corrcoef(source.T), min(0.5, 0.02 + width / len(source)))
    # Laplace likelihoods, for the move itself and for the reweighting that would cause it.
    alone, together = (np.abs(v).mean() + 1e-9 for v in (move, np.linalg.solve(correlation, move)))
    return float(np.log(together / alone) + np.linalg.slogdet(correlation)[1] / width)


def _remoteness(source: Floats, target: Floats, seed: int) -> float:
    anchors = source[sample_rows(len(source), _ANCHORS, seed).rows]
    count = min(_NEIGHBOUR, len(anchors) - 1)
    index = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(anchors)
    queries = target[sample_rows(len(target), _QUERIES, seed).rows]
    within, between = (index.kneighbors(rows)[0][:, -1] for rows in (None, queries))
    return float(np.median(between) / (np.median(within) + 1e-3))


def _out_of_range(sample: Sample) -> Array:
    source, target = sample.problem.X.dense, sample.problem.X_target.dense
    beyond = (target < np.fmin.reduce(source)) | (target > np.fmax.reduce(source))
    return sample.is_number & (beyond.sum(axis=0) > 4 + 8 * len(target) / len(source))


def _off_grid(sample: Sample) -> Array:
    """The columns whose values recur in the source, and in the target mostly lie between those."""
    found = np.zeros(len(sample.is_number), bool)
    for j in np.flatnonzero(sample.is_number & sample.comparison.moved):
        source, target = sample.problem.X.dense[:, j], sample.problem.X_target.dense[:, j]
        values, counts = np.unique(source[~np.isnan(source)].astype(np.float32), return_counts=True)
        if len(values) < 2 or np.isnan(target).all():
            continue
        target = target[~np.isnan(target)].astype(np.float32)
        inside = (values[0] < target) & (target < values[-1])
        if (values == values.round()).all():
            inside |= target != target.round()
        # Good and Turing: new values turn up about as often as values that were seen once.
        expected = np.sum(counts == 1) / (counts.sum() - counts.max())
        new = ~np.isin(target[inside & (target != mode(target).mode)], values)
        found[j] = len(new) >= FEWEST_ROWS and new.mean() > 0.3 + 2 * expected
    return found


def _is_slice(sample: Sample) -> bool:
    """Whether a column's two ranges meet end to end, as when rows are split at some value."""
    for j in np.flatnonzero(sample.is_number & (sample.comparison.distances > 0.9)):
        columns = sample.problem.X.dense[:, j], sample.problem.X_target.dense[:, j]
        (low, high), (new_low, new_high) = ((np.fmin.reduce(c), np.fmax.reduce(c)) for c in columns)
        if new_low >= high or new_high <= low:
            return True
    return False
