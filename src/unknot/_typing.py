"""Array types, and two operations on arrays, that every layer shares."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]


def totals(groups: Ints, weights: Floats, size: int = 0) -> Floats:
    """``np.bincount`` with weights, which NumPy's stubs take to return integers."""
    return np.bincount(groups, weights, size).astype(float, copy=False)


def normalised(mass: Floats) -> Floats:
    """Rows that sum to 1. One without any mass gets equal shares."""
    mass = mass + 1e-12
    return mass / (mass @ np.ones(mass.shape[1]))[:, None]
