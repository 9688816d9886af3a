"""`Monitor`: what a log of outputs says, batch by batch, against a labelled reference."""

from unknot.bounds._output_columns import Logged
from unknot.monitor._history import Period
from unknot.monitor._learnt import Time
from unknot.monitor._logged import CellError, LogFormat
from unknot.monitor._monitor import Monitor
from unknot.monitor._observations import Observations
from unknot.monitor._review import Review
from unknot.monitor._segments import Segments

__all__ = [
    "CellError",
    "LogFormat",
    "Logged",
    "Monitor",
    "Observations",
    "Period",
    "Review",
    "Segments",
    "Time",
]
