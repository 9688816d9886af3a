"""Array types shared by every layer."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]


def totals(groups: Ints, weights: Floats, size: int = 0) -> Floats:
    """``np.bincount`` with weights, which NumPy's stubs take to return integers."""
    return np.bincount(groups, weights, size).astype(float, copy=False)
