"""Diagnose data shift, estimate accuracy without labels, and adapt models safely."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from unknot._errors import (
    AssumptionWarning,
    ConvergenceWarning,
    DataWarning,
    InputError,
    UnknotWarning,
)
from unknot._version import __version__

if TYPE_CHECKING:
    from unknot import bounds, transport
    from unknot.adapt import (
        BBSE,
        JCPOT,
        OTDA,
        Adapter,
        AutoAdapter,
        BetaEM,
        BetaKMM,
        Interval,
        MDACausal,
        Problem,
        RegressionAdapter,
        SourceKFold,
        Target,
        estimate_accuracy,
        estimate_proportions,
        label_free_scorer,
        make_pipeline,
    )
    from unknot.bounds import diagnose
    from unknot.estimate import Picked
    from unknot.monitor import Monitor
    from unknot.persist import load, save
    from unknot.results import Assessment

__all__ = [
    "BBSE",
    "JCPOT",
    "OTDA",
    "Adapter",
    "Assessment",
    "AssumptionWarning",
    "AutoAdapter",
    "BetaEM",
    "BetaKMM",
    "ConvergenceWarning",
    "DataWarning",
    "InputError",
    "Interval",
    "MDACausal",
    "Monitor",
    "Picked",
    "Problem",
    "RegressionAdapter",
    "SourceKFold",
    "Target",
    "UnknotWarning",
    "__version__",
    "bounds",
    "diagnose",
    "estimate_accuracy",
    "estimate_proportions",
    "label_free_scorer",
    "load",
    "make_pipeline",
    "save",
    "transport",
]

_SUBPACKAGES = ("adapt", "bounds", "deep", "estimate", "transport")
_HOMES = {
    "Assessment": "results",
    "Monitor": "monitor",
    "Picked": "estimate",
    "diagnose": "bounds",
    "load": "persist",
    "save": "persist",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that ``import unknot`` loads no numerical library."""
    if name in _SUBPACKAGES:
        return import_module(f"unknot.{name}")
    if name in __all__:
        return getattr(import_module(f"unknot.{_HOMES.get(name, 'adapt')}"), name)
    raise AttributeError(f"module 'unknot' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
