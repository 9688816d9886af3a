"""`Monitor`: what a log of outputs says, batch by batch, against a labelled reference."""

from unknot.bounds._output_columns import Logged
from unknot.monitor._learnt import Time
from unknot.monitor._logged import CellError, LogFormat
from unknot.monitor._monitor import Monitor

__all__ = ["CellError", "LogFormat", "Logged", "Monitor", "Time"]
