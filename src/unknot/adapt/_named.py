"""The adapter that ``--method`` names: one of ours, or anyone's as ``module:Class``."""

import pkgutil
import sys
from pathlib import Path

from unknot._errors import InputError
from unknot._labels import describe
from unknot.adapt._auto import AutoAdapter
from unknot.adapt._base import Adapter
from unknot.adapt._jcpot import JCPOT
from unknot.adapt._kernel_matching import BetaKMM, MDACausal
from unknot.adapt._otda import OTDA
from unknot.adapt._prior_correction import BBSE, BetaEM

ADAPTERS: dict[str, type[Adapter]] = {
    "auto": AutoAdapter,
    "jcpot": JCPOT,
    "otda": OTDA,
    "em": BetaEM,
    "bbse": BBSE,
    "kmm": BetaKMM,
    "mda": MDACausal,
}
"""The adapters, by the names that ``--method`` takes."""


def make_adapter(method: str, seed: int) -> Adapter:
    """The adapter that ``--method`` names, with that seed if it takes one."""
    adapter = (_imported(method) if ":" in method else _built_in(method))()
    return (
        adapter.set_params(random_state=seed) if "random_state" in adapter.get_params() else adapter
    )


def _built_in(method: str) -> type[Adapter]:
    if method not in ADAPTERS:
        raise InputError(
            f"--method {method!r} is not known. Choose from {describe(ADAPTERS, 20)}, or name a "
            "class of your own as module:Class."
        )
    return ADAPTERS[method]


def _imported(method: str) -> type[Adapter]:
    # An installed command does not look in the current folder, as `python` would.
    sys.path.append(folder := str(Path.cwd()))
    try:
        found = pkgutil.resolve_name(method)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"--method {method!r} cannot be imported: {error}. Give module:Class, where the module "
            "is installed or is a file in the current folder."
        ) from None
    finally:
        sys.path.remove(folder)
    if not (isinstance(found, type) and issubclass(found, Adapter)) or found.__abstractmethods__:
        raise InputError(f"--method {method!r} must be a subclass of unknot.Adapter with `adapt`.")
    return found
