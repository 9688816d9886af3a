"""The training objectives by name. A new method is one module here and one line below."""

import inspect
from collections.abc import Mapping
from typing import Any

from unknot._checks import check_choice
from unknot._errors import InputError
from unknot._labels import describe
from unknot.deep.methods._base import Method, Oracle
from unknot.deep.methods._cc import CC
from unknot.deep.methods._cdan import CDAN
from unknot.deep.methods._dann import DANN
from unknot.deep.methods._erm import ERM
from unknot.deep.methods._jdot import JDOT
from unknot.deep.methods._lje import LJE
from unknot.deep.methods._mcc import MCC
from unknot.deep.methods._mmd import MMD
from unknot.deep.methods._reverse_kl import ReverseKL
from unknot.deep.methods._untangled import Untangled
from unknot.deep.methods._wrr import WRR

METHODS: dict[str, type[Method]] = {
    "untangled": Untangled,
    "erm": ERM,
    "wrr": WRR,
    "jdot": JDOT,
    "dann": DANN,
    "mmd": MMD,
    "reverse_kl": ReverseKL,
    "mcc": MCC,
    "cdan": CDAN,
    "lje": LJE,
    "cc": CC,
}


def make_method(method: str | type[Method], options: Mapping[str, Any] | None = None) -> Method:
    """A fresh instance of the method with that name, or of that class."""
    if not (isinstance(method, type) and issubclass(method, Method)):
        check_choice("method", method, tuple(METHODS))
        method = METHODS[method]
    known = inspect.signature(method).parameters
    if unknown := sorted(set(options or {}) - set(known)):
        raise InputError(
            f"{method.__name__} has no option {describe(unknown)}. It takes {describe(known, 12)}."
        )
    return method(**(options or {}))


def is_oracle(name: str) -> bool:
    return issubclass(METHODS[name], Oracle)
