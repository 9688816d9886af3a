"""A sparse plan with its potentials, and what they prove."""

from typing import NamedTuple

import numpy as np

from unknot._typing import Floats, Ints

_EPSILON = float(np.finfo(float).eps)
_FINEST_TOL = 1e-12


class Basis(NamedTuple):
    """The arcs that carry mass, and dual potentials that are tight on them."""

    rows: Ints
    columns: Ints
    mass: Floats
    f: Floats
    g: Floats


class Certificate(NamedTuple):
    """How near to optimal feasible potentials prove a plan to be."""

    value: float
    dual: float
    size: float
    """What the gap is relative to: the value, with any negative costs counted as positive."""
    rounding: float
    """The error of ``dual``. Large potentials that cancel prove little about a small value."""

    @classmethod
    def of(
        cls, mass: Floats, costs: Floats, a: Floats, b: Floats, f: Floats, g: Floats
    ) -> "Certificate":
        """``mass`` and ``costs`` are those of the plan's arcs."""
        rounding = 4 * _EPSILON * dual_value(a, b, np.abs(f), np.abs(g))
        value, size = float(np.sum(mass * costs)), float(np.sum(mass * np.abs(costs)))
        return cls(value, dual_value(a, b, f, g), size, rounding)

    @property
    def gap(self) -> float:
        return max(self.value - self.dual, 0.0) + self.rounding

    def proves(self, tol: float) -> bool:
        return self.gap <= self.allowance(tol)

    def allowance(self, tol: float) -> float:
        return max(tol, _FINEST_TOL) * self.size

    @property
    def is_at_limit(self) -> bool:
        """Whether the gap that is left is all rounding."""
        return self.value - self.dual <= self.rounding


def dual_value(a: Floats, b: Floats, f: Floats, g: Floats) -> float:
    return float(np.sum(a * f) + np.sum(b * g))


def without_empty_arcs(
    rows: Ints, columns: Ints, mass: Floats, a: Floats, b: Floats
) -> tuple[Ints, Ints, Floats]:
    """Drop the arcs that are empty but for rounding. Between far clusters they would cost much."""
    used = mass > np.minimum(1e-15, 1e-6 * np.minimum(a[rows], b[columns]))
    return rows[used], columns[used], mass[used]
