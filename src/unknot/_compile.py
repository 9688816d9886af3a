"""How the loops are compiled: cached, free of the GIL, and allowed to vectorise."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    return _compiled(function, {"reassoc", "contract", "nsz", "arcp", "nnan"})


def scalar_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Keeps sums in order. For short sums through an index, which vectorise to slow gathers."""
    return _compiled(function, {"contract", "nsz", "arcp", "nnan"})


def _compiled(function: Callable[..., Any], liberties: set[str]) -> Callable[..., Any]:
    options = {"nogil": True, "error_model": "numpy", "fastmath": liberties}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # nowhere to write the cache, as in a read-only container
        return numba.njit(**options)(function)
