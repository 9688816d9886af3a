"""Which of a batch's rows are unlike any in the reference, and whether they stand apart.

Three signs agree on a class that is new. A classifier tells its rows from the reference's, they lie
far from those, and no reference row has them for its nearest neighbours. The last survives drift.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.stats import skew

from unknot._storable import storable
from unknot._typing import Array, Floats, Ints, totals
from unknot.evidence._neighbourhood import LIFT, Neighbourhood
from unknot.learners._bins import MISSING_BIN, N_BINS, OTHER
from unknot.learners._embedding import on_sphere
from unknot.learners._kernel_ridge import KernelRidge, local_means
from unknot.learners._reference import Reference
from unknot.outcomes._batch import Batch

_ROWS, _LANDMARKS, _RIDGE = 1_500, 250, 2.0
_LEVELS = (0.25, 0.5, 0.75, 0.9, 0.98)
_FEWEST_DRAWN = 20


@storable("evidence.coordinates", shapes={"places": "n bins", "columns": "n"})
@dataclass(frozen=True, eq=False)
class Coordinates:
    """Rows as points, from their bins and their outputs. The two halves count alike.

    Attributes
    ----------
    columns, places : for each coordinate, the feature that it is of, and each bin's place on it.
    """

    columns: Ints
    places: Floats
    centre: Floats
    scale: float

    @classmethod
    def learn(cls, reference: Reference, own: Batch, other: Batch) -> Self:
        assert reference.watched is not None
        columns, places = [], []
        for j in own.shared_features(other):
            before, after = (np.bincount(b.bins[:, j], minlength=N_BINS) for b in (own, other))
            axes = np.eye(N_BINS)[before + after > 0]
            if reference.watched.bins[j].feature.kind != "category" and before[:OTHER].any():
                ranks = np.r_[np.arange(OTHER), 0.0, 0.0]
                ranks[:OTHER] -= np.average(ranks[:OTHER], weights=before[:OTHER])
                ranks /= max(np.sqrt(np.average(ranks**2, weights=before)), 0.5)
                axes = np.vstack([ranks, 2 * axes[axes[:, OTHER : MISSING_BIN + 1].any(axis=1)]])
            columns += [j] * len(axes)
            places.append(axes - (axes @ before / len(own))[:, None])
        at, table, scores = np.array(columns), np.vstack(places), _scores(own)
        table /= np.sqrt(_looked_up(table, at, own).var(axis=0).sum()) + 1e-6
        scale = float(np.sqrt(scores.var(axis=0).sum()) + 0.1)
        return cls(at, table.astype(np.float32), scores.mean(axis=0), scale)

    def points(self, batch: Batch) -> Floats:
        outputs = (_scores(batch) - self.centre) / self.scale
        features = _looked_up(self.places, self.columns, batch)
        return on_sphere(np.hstack([features, outputs], dtype=np.float32), LIFT)


def _scores(batch: Batch) -> Floats:
    return np.log(batch.outputs + 1e-2)


def _looked_up(places: Floats, columns: Ints, batch: Batch) -> Floats:
    return places[np.arange(len(columns)), batch.bins[:, columns]]


@storable("evidence.strangeness")
@dataclass(frozen=True, eq=False)
class Strangeness:
    """A score for any row, from that row alone. It keeps no row."""

    coordinates: Coordinates
    kernel: KernelRidge

    def of(self, batch: Batch) -> Floats:
        return self.kernel.scores(self.coordinates.points(batch))[:, 0]


class Strangers(NamedTuple):
    strangeness: Strangeness
    numbers: dict[str, float]


def find_strangers(reference: Reference, batch: Batch) -> Strangers:
    """``batch`` has outputs that were made as the reference's were."""
    # The rows of one unit would pass for a class, so fewer are drawn, as far as they are alike.
    repeats = float(
        np.median(
            [reference.inflation(column) for column in reference.batch.bins.T if column.min() >= 0]
        )
    )
    own, other = _drawn(reference.batch, repeats), _drawn(batch, repeats)
    coordinates = Coordinates.learn(reference, own, other)
    old, new = coordinates.points(own), coordinates.points(other)
    pooled, sides = np.vstack([old, new]), np.repeat([-1, 1], [len(old), len(new)])

    some = pooled[np.random.default_rng(0).permutation(len(pooled))[: 5 * _LANDMARKS]]
    landmarks = local_means(some, np.zeros(len(some), int))
    landmarks /= np.linalg.norm(landmarks, axis=1, keepdims=True)
    width = max(float(np.median(_squares(some[:_LANDMARKS], landmarks))), 1e-3)
    bumps, between = (
        np.exp(_squares(each, landmarks) / -width, dtype=float) for each in (pooled, landmarks)
    )
    penalty = _RIDGE * between + 1e-4 * np.eye(len(landmarks))
    solver = bumps @ cho_solve(cho_factor(bumps.T @ bumps + penalty), np.eye(len(landmarks)))
    balanced = np.where(sides > 0, len(old), -len(new)) * 2 / len(pooled)
    leverage = np.einsum("il,il->i", solver, bumps)
    left_out = (bumps @ (balanced @ solver) - leverage * balanced) / (1 - leverage)
    told = left_out[sides < 0], left_out[sides > 0]

    near = Neighbourhood.of(old, new)
    score = (2 * _standard(told[1]) + _standard(near.far) + _standard(-np.log(near.claims))) / 4
    bumps = bumps[sides > 0]
    coefficients = np.linalg.solve(bumps.T @ bumps + penalty / 20, bumps.T @ score)
    kernel = KernelRidge(landmarks, width, coefficients[:, None], np.zeros(1))
    numbers = _numbers(own, other, told, near, score)
    return Strangers(Strangeness(coordinates, kernel), {n: float(x) for n, x in numbers.items()})


def _drawn(batch: Batch, repeats: float) -> Batch:
    """Rows of equal weight, none of them twice."""
    shares = batch.weights / batch.weights.sum()
    count = min(_ROWS, max(round(1 / (shares @ shares) / repeats), _FEWEST_DRAWN))
    keys = np.random.default_rng(0).exponential(size=len(batch)) / (shares + 1e-300)
    return batch.take(np.argsort(keys)[:count])


def _squares(points: Floats, others: Floats) -> Floats:
    return np.maximum(2 - 2 * points @ others.T, 0)


def _standard(values: Floats) -> Floats:
    return (values - values.mean()) / (values.std() + 1e-9)


def _numbers(
    own: Batch, other: Batch, told: tuple[Floats, Floats], near: Neighbourhood, score: Floats
) -> dict[str, float]:
    """A new class leaves the other rows as they were, so it is the same excess at every level."""
    found = {}
    for level in _LEVELS:
        found[f"excess {level}"] = _excess(*told, level)
        found[f"excess within classes {level}"] = _excess(*told, level, own, other)
        found[f"far {level}"] = _excess(near.usual, near.far, level)
    rows = 1 / (1 / len(own) + 1 / len(other))
    for name, level in product(("excess", "far"), _LEVELS[2:]):
        errors = found[f"{name} {level}"] * np.sqrt(rows * level / (1 - level))
        found[f"{name} {level} surely"] = np.arcsinh(errors)
    is_apart, gap = _two_groups(score)
    apart, rest = np.flatnonzero(is_apart), np.flatnonzero(~is_apart)
    usual, spread = np.median(near.usual), told[0].std() + 0.05
    before, sure = (np.log(1.01 - each.outputs.max(axis=1)) for each in (own, other))
    return found | {
        "excess falls": found["excess 0.25"] - found["excess 0.75"],
        "excess falls within classes": found["excess within classes 0.25"]
        - found["excess within classes 0.75"],
        "rows": np.log10(rows),
        "unclaimed": np.mean(near.claims < 0.15),
        "half claimed": np.mean(near.claims < 0.5),
        "missed": np.median(near.missed) - usual,
        "most missed": np.quantile(near.missed, 0.9) - np.quantile(near.usual, 0.9),
        "reference skew": skew(told[0]) if np.ptp(told[0]) > 1e-6 else 0.0,
        "reference spread": told[0].std() / (told[1].std() + 1e-3),
        "apart": len(apart) / len(score),
        "apart gap": gap,
        "apart linked": np.mean(is_apart[near.neighbours[apart]]),
        "apart told": (told[1][apart].mean() - told[0].mean()) / spread,
        "rest told": (told[1][rest].mean() - told[0].mean()) / spread,
        "apart far": near.far[apart].mean() - usual,
        "rest far": near.far[rest].mean() - usual,
        "apart farther": near.far[apart].mean() - near.far[rest].mean(),
        "apart looser": near.close[apart].mean() - near.close[rest].mean(),
        "apart isolated": np.mean(near.far[apart] - near.close[apart]),
        "apart claims": near.claims[apart].mean(),
        "apart doubted": sure[apart].mean() - before.mean(),
        "rest doubted": sure[rest].mean() - before.mean(),
        "apart more doubted": sure[apart].mean() - sure[rest].mean(),
        "apart of one class": np.bincount(other.decisions[apart]).max() / len(apart),
        "rest remixed": np.abs(_mix(own) - _mix(other.take(rest))).sum() / 2,
        "least kept": np.min((_mix(other.take(rest)) + 0.02) / (_mix(own) + 0.02)),
    }


def _excess(before: Floats, after: Floats, level: float, *batches: Batch) -> float:
    """The share of new rows that explains how few score below a quantile of the reference's.

    This is best-bin estimation (Garg et al., 2021). Given the ``batches``, each decision has a
    quantile of its own, so that a new class mix explains nothing.
    """
    old, new = [b.decisions for b in batches] or (np.zeros(len(x), int) for x in (before, after))
    below = sum(
        np.sum(after[new == each] <= np.quantile(before[old == each], level))
        for each in np.unique(old)
    )
    return 1 - below / len(after) / level


def _two_groups(score: Floats) -> tuple[Array, float]:
    """The best split into high and low, and the share of the variance that it explains."""
    order = np.argsort(score, kind="stable")
    sizes, sums = np.arange(1, len(score)), np.cumsum(score[order] - score.mean())[:-1]
    between = sums**2 / sizes / sizes[::-1]
    is_high = np.zeros(len(score), bool)
    is_high[order[between.argmax() + 1 :]] = True
    return is_high, float(between.max() / (score.var() + 1e-12))


def _mix(batch: Batch) -> Floats:
    return totals(batch.decisions, np.ones(len(batch)), batch.n_classes) / len(batch)
