"""What each command does, from paths to written results. Each job returns its summary."""

from unknot.jobs._adapt import adapt
from unknot.jobs._demo import demo
from unknot.jobs._pick import pick
from unknot.jobs._predict import predict
from unknot.jobs._proportions import proportions
from unknot.jobs._summary import Summary
from unknot.jobs.inputs import Fitting
from unknot.jobs.monitoring._diagnose import diagnose
from unknot.jobs.monitoring._logs import Logging
from unknot.jobs.monitoring._periods import Periods
from unknot.jobs.monitoring._service import Service

__all__ = [
    "Fitting",
    "Logging",
    "Periods",
    "Service",
    "Summary",
    "adapt",
    "demo",
    "diagnose",
    "pick",
    "predict",
    "proportions",
]
