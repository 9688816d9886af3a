"""A domain as the bounds see it: distinct outputs, each with a distribution of labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unknot._labels import MISSING
from unknot._typing import Array, Floats, Ints, totals
from unknot.bounds._canonical import class_order, row_keys, scramble
from unknot.bounds._losses import Geometry

_LABELLED_ATOMS_KEPT = 2_000


@dataclass(frozen=True)
class Atoms:
    """Rows with equal outputs form one atom. Atoms are in the order of their hash ``keys``."""

    points: Floats
    keys: Array
    weights: Floats
    """The rows in each atom."""
    counts: Floats
    """The labelled rows in each atom, by class."""
    ids: Ints
    """Each atom's position in the whole sample that this one was taken from."""

    def __len__(self) -> int:
        return len(self.points)

    @property
    def mass(self) -> Floats:
        return self.weights / self.weights.sum()

    @property
    def proportions(self) -> Floats:
        return self.counts.sum(axis=0) / self.counts.sum()

    def select(self, atoms: Ints) -> Self:
        return type(self)(*(field.take(atoms, axis=0) for field in vars(self).values()))

    def given_class(self, label: int) -> Self:
        part = self.select(np.flatnonzero(self.counts[:, label]))
        return replace(part, weights=part.counts[:, label])

    def thinned(self, size: int, draw: int) -> Self:
        """About ``size`` atoms, reweighted so that every total is unbiased.

        The choice follows the keys, so two domains keep the same share of the outputs they have
        in common. Heavy atoms always stay, and so do the few labelled ones of a partly
        labelled sample.
        """
        if len(self) <= size:
            return self
        uniform = (scramble(self.keys + np.uint64(draw)) + 1.0) / 2.0**64
        priority = self.weights / uniform
        threshold = np.partition(priority, -size - 1)[-size - 1]
        chance = np.minimum(self.weights / threshold, 1.0)
        if len(labelled := np.flatnonzero(self.counts.any(axis=1))) < len(self):
            chance[labelled[:_LABELLED_ATOMS_KEPT]] = 1.0
        kept = np.flatnonzero((priority > threshold) | (chance == 1))
        part = self.select(kept)
        return replace(part, weights=part.weights / chance[kept])

    def batch(self, size: int, rng: np.random.Generator) -> Self:
        """``size`` rows drawn without replacement."""
        cells = np.column_stack([self.counts, self.weights - self.counts.sum(axis=1)])
        ends = np.cumsum(cells.ravel())
        rows = rng.choice(int(ends[-1]), min(size, int(ends[-1])), replace=False)
        picks = np.searchsorted(ends, rows, side="right")
        drawn = totals(picks, np.ones(len(rows)), cells.size).reshape(cells.shape)
        whole = replace(self, weights=drawn.sum(axis=1), counts=drawn[:, :-1])
        return whole.select(np.flatnonzero(whole.weights))


def paired_batches(
    source: Atoms, target: Atoms, size: int, count: int, seed: int | None
) -> list[tuple[Atoms, Atoms]]:
    rng = np.random.default_rng(seed)
    return [(source.batch(size, rng), target.batch(size, rng)) for _ in range(count)]


def merge_rows(points: Floats, codes: Ints, weights: Floats | None = None) -> tuple[Atoms, Ints]:
    """The sample, and each row's atom."""
    keys = row_keys(points)
    order = np.argsort(keys)
    ordered = points.take(order, axis=0)
    is_new = np.concatenate([[True], (ordered[1:] != ordered[:-1]).any(axis=1)])
    atoms = np.empty(len(points), int)
    atoms[order] = np.cumsum(is_new) - 1

    shape = int(is_new.sum()), points.shape[1]
    weights = np.ones(len(points)) if weights is None else weights
    known = codes != MISSING
    cells = atoms[known] * shape[1] + codes[known]
    counts = totals(cells, weights[known], shape[0] * shape[1]).reshape(shape)
    sizes = totals(atoms, weights)
    return Atoms(ordered[is_new], keys[order][is_new], sizes, counts, np.arange(shape[0])), atoms


@dataclass(frozen=True)
class Domains:
    """Domains with their classes in canonical order."""

    points: list[Floats]
    codes: list[Ints]
    geometry: Geometry
    order: Ints
    """The caller's index of each class."""

    @classmethod
    def of(cls, outputs: Sequence[Floats], codes: Sequence[Ints], geometry: Geometry) -> Self:
        order = class_order(outputs, codes)
        new_code = np.append(np.argsort(order), MISSING)
        return cls(
            [_as_points(domain[:, order], geometry) for domain in outputs],
            [new_code[labels] for labels in codes],
            geometry.reordered(order),
            order,
        )

    def restore(self, by_class: Array) -> Array:
        """Put every axis back in the caller's class order."""
        return by_class[np.ix_(*[np.argsort(self.order)] * by_class.ndim)]


def harden(outputs: Floats) -> Floats:
    """One-hot predictions. Classes that tie for the lead share it, as a fair coin would."""
    leads = outputs == outputs.max(axis=1, keepdims=True)
    return leads / leads.sum(axis=1, keepdims=True)


def _as_points(outputs: Floats, geometry: Geometry) -> Floats:
    outputs = np.ascontiguousarray(outputs)
    points = harden(outputs) if geometry.hardens else outputs / outputs.sum(axis=1, keepdims=True)
    if points.shape[1] == 2:
        # On this grid 1 - p is exact, so the points lie exactly on a line.
        points[:, 1] = np.rint(points[:, 1] * 2.0**52) / 2.0**52
        points[:, 0] = 1 - points[:, 1]
    return points
