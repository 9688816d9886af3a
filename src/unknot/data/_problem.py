"""One adaptation problem: encoded sources, their labels, and the target."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

import numpy as np

from unknot._errors import DataWarning, InputError, RareClassWarning, ScaleWarning
from unknot._labels import are_amounts, describe, encode, find_classes
from unknot._typing import Array, Floats, Ints
from unknot.data._arguments import Rows
from unknot.data._columns import Columns, column_units
from unknot.data._containers import take_rows
from unknot.data._matrix import Matrix
from unknot.data._origins import Origins
from unknot.data._sampling import Seed, sample_rows

RARE = 5
"""A class with fewer source rows cannot be validated."""
_ENOUGH_EFFECTIVE_ROWS = 30

Features = TypeVar("Features", Matrix, Floats)


@dataclass(frozen=True)
class _Domains(Generic[Features]):
    X: Features
    y: Ints
    domains: Ints
    weights: Floats
    X_target: Features
    target_weights: Floats
    classes: Array

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def n_sources(self) -> int:
        return int(self.domains.max()) + 1

    @property
    def proportions(self) -> Floats:
        """The sources' weighted class mix."""
        return np.bincount(self.y, self.weights, self.n_classes) / self.weights.sum()

    def with_source(self, rows: Ints) -> Self:
        """The problem with only these source rows."""
        domains = np.unique(self.domains[rows], return_inverse=True)[1]
        return replace(
            self, X=self.X[rows], y=self.y[rows], domains=domains, weights=self.weights[rows]
        )

    def with_target_rows(self, rows: Ints) -> Self:
        """The problem with only these target rows."""
        return replace(self, X_target=self.X_target[rows], target_weights=self.target_weights[rows])

    def sample(self, size: int, seed: Seed) -> tuple[Self, Ints]:
        """A sample that keeps every class of every source, weighted to the same mix; its rows."""
        rows, weights = sample_rows(self.domains * self.n_classes + self.y, size, seed)
        if len(rows) == len(self.y):
            return self, rows
        sample = self.with_source(rows)
        return replace(sample, weights=sample.weights * weights), rows

    def at_most(self, n_source: int, n_target: int, seed: Seed) -> Self:
        """`sample`, with a random sample of the target."""
        rng = np.random.default_rng(seed)
        problem = self.sample(n_source, rng)[0]
        if len(self.X_target) <= n_target:
            return problem
        return problem.with_target_rows(sample_rows(len(self.X_target), n_target, rng).rows)


@dataclass(frozen=True)
class FiniteProblem(_Domains[Floats]):
    """A `Problem` whose ``X`` and ``X_target`` are plain arrays, with no missing cells."""


@dataclass(frozen=True)
class Problem(_Domains[Matrix]):
    """What `Adapter.adapt` is given. It never holds the target's labels.

    Attributes
    ----------
    X, X_target : Matrix
        The encoded rows: ``dense`` has NaN for missing cells and codes for categories, and
        ``sparse`` has wide sparse input. `finite` turns both into plain arrays.
    y, domains : ndarray of int
        Each source row's position in ``classes``, and its source, counted from 0.
    weights, target_weights : ndarray
        A positive weight for each row.
    classes : ndarray
        The labels as the user gave them, sorted.
    columns : Columns
        The ``names`` and ``cardinalities`` of the dense columns, and those ``set_aside``.
    rows, target_rows
        The same rows in the user's own containers, with every column.
    amounts : ndarray or None
        In regression, each source row's outcome. ``y`` is then its stratum.
    domain_names, times, groups : ndarray or None
        Where they were given: each source's name, each row's time, and the unit that it repeats.
    """

    columns: Columns
    rows: Any
    target_rows: Any
    amounts: Floats | None = None
    domain_names: Array | None = None
    times: Floats | None = None
    groups: Ints | None = None

    @property
    def outcomes(self) -> Floats:
        assert self.amounts is not None
        return self.amounts

    @property
    def truth(self) -> Array:
        """Each source row's class, or its outcome."""
        return self.y if self.amounts is None else self.amounts

    def finite(self) -> FiniteProblem:
        """The problem in plain arrays: medians for missing cells, indicators for categories."""
        X, X_target = self.columns.finite(self.X), self.columns.finite(self.X_target)
        return FiniteProblem(
            X, self.y, self.domains, self.weights, X_target, self.target_weights, self.classes
        )

    def with_source(self, rows: Ints) -> Self:
        """The problem with only these source rows."""
        places = dict.fromkeys(("amounts", "times", "groups"), rows)
        places["domain_names"] = np.unique(self.domains[rows])
        taken = {n: vars(self)[n][at] for n, at in places.items() if vars(self)[n] is not None}
        return replace(super().with_source(rows), rows=take_rows(self.rows, rows), **taken)

    def with_target_rows(self, rows: Ints) -> Self:
        """The problem with only these target rows."""
        target_rows = None if self.target_rows is None else take_rows(self.target_rows, rows)
        return replace(super().with_target_rows(rows), target_rows=target_rows)


def encode_problem(rows: Rows, encoder: Any = None, amounts: Floats | None = None) -> Problem:
    domains, names, times, groups = Origins.of(len(rows.y), rows.domains, rows.times, rows.groups)
    kinds = rows.declared.kinds if rows.declared else None
    columns, X = Columns.learn_and_encode(rows.X, rows.X_target, domains, kinds, encoder)
    classes = find_classes(rows.y, "y")
    if len(classes) < 2:
        raise InputError(f"y has only one class ({describe(classes.tolist())}); two are needed.")
    if not rows.declared and are_amounts(classes.tolist()):
        raise InputError(
            f"y holds {len(classes):,} different whole numbers, as prices or counts do. To predict "
            "them use RegressionAdapter. If each is a class, pass them as strings."
        )
    X_target = X[:0] if rows.X_target is None else columns.encode(rows.X_target, "X_target")
    if rows.declared and rows.declared.standardise:
        columns.units = column_units(columns.finite(X), columns.finite(X_target))
    problem = Problem(
        X=X,
        y=encode(rows.y, classes, "y"),
        domains=domains,
        weights=np.ones(len(X)) if rows.weights is None else rows.weights,
        X_target=X_target,
        target_weights=np.ones(len(X_target))
        if rows.target_weights is None
        else rows.target_weights,
        classes=classes,
        columns=columns,
        rows=rows.X,
        target_rows=rows.X_target,
        amounts=amounts,
        domain_names=names,
        times=times,
        groups=groups,
    )
    if rows.weights is not None:
        _warn_if_few_rows_count(problem)
    if len(X_target):
        _warn_if_weak(problem)
    return problem


def _warn_if_few_rows_count(problem: Problem) -> None:
    parts = {
        f"the class {label!r}": problem.weights[problem.y == code]
        for code, label in enumerate(problem.classes.tolist())
    }
    if problem.amounts is not None:
        parts = {"the source": problem.weights}
    for name, weights in (parts | {"the target": problem.target_weights}).items():
        effective = 1 / np.sum((weights / weights.sum()) ** 2) if len(weights) else 0
        if effective < min(len(weights) / 10, _ENOUGH_EFFECTIVE_ROWS):
            warnings.warn(
                f"sample_weight is so uneven that the {len(weights):,} rows of {name} count as "
                f"about {effective:.0f}, too few to rely on. Check or cap the largest weights.",
                DataWarning,
                stacklevel=4,
            )
            return


def _warn_if_weak(problem: Problem) -> None:
    if problem.amounts is None and len(rare := problem.classes[np.bincount(problem.y) < RARE]):
        warnings.warn(
            f"Fewer than {RARE} source rows have each of these labels, so their predictions "
            f"and proportions are weak: {describe(rare.tolist())}.",
            RareClassWarning,
            stacklevel=4,
        )
    numbers = problem.columns.cardinalities == 0
    if _looks_untransformed(problem.X.dense[:, numbers], problem.X_target.dense[:, numbers]):
        warnings.warn(
            "X looks scaled but X_target does not. A plain Pipeline hands X_target on "
            "untransformed: if you use one, switch to unknot.make_pipeline.",
            ScaleWarning,
            stacklevel=4,
        )


def _looks_untransformed(X: Floats, X_target: Floats) -> bool:
    """Whether the source bears a scaler's exact mark, and the target is far from its scale."""
    complete = ~(np.isnan(X).any(axis=0) | np.isnan(X_target).any(axis=0))
    X, X_target = X[:, complete], X_target[:, complete]
    low, high = X.min(axis=0), X.max(axis=0)
    varies = high > low
    if not varies.any():
        return False
    mean, spread = X.mean(axis=0)[varies], X.std(axis=0)[varies]
    is_centred = (np.abs(mean) < 1e-5 * spread).all()
    is_ranged = np.allclose(high[varies], 1) and np.allclose(low[varies], 0)
    if not (is_centred or is_ranged):
        return False
    offset = np.abs(X_target.mean(axis=0)[varies] - mean) / spread
    ratio = np.median(X_target.std(axis=0)[varies] / spread)
    return bool(np.median(offset) > 2 or (len(X_target) > 20 and (ratio > 4 or 0 < ratio < 0.2)))
