"""The compiled loops, and the layout of their operands.

Importing Numba takes longer than most problems do, and those need no kernel. So ``double``,
``single`` and ``lanes`` stand for their modules, which load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["double", "lanes", "single"]

PRECOMPUTED, SQEUCLIDEAN, EUCLIDEAN, CITYBLOCK = range(4)
GROUP = 128
ONE = 2**23
"""In the fixed point of the single-precision exponents."""


class _OnFirstUse:
    """Unlike `importlib.util.LazyLoader` before Python 3.12, it is safe in threads."""

    def __init__(self, module: str) -> None:
        self._module = f"{__name__}.{module}"

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self._module), name)


if TYPE_CHECKING:
    from unknot.transport.kernels import _double as double
    from unknot.transport.kernels import _lanes as lanes
    from unknot.transport.kernels import _single as single
else:
    double, lanes, single = map(_OnFirstUse, ("_double", "_lanes", "_single"))
