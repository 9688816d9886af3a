"""Reads format 2 as today's format, but for the classes whose names or fields have changed."""

from collections.abc import Callable
from typing import Any

from unknot.persist._codec import Unpacker
from unknot.persist.format2 import _adapter, _monitor, _network

Fields = dict[str, Any]
_REMEDIES = (
    "adapted",
    "bumps",
    "realignment",
    "repair",
    "rescaling",
    "residuals",
    "taught",
    "word",
    "words",
)
_RENAMED = {f"shift.{name}": f"remedies.{name}" for name in _REMEDIES} | {
    "adapt.calibration": "outcomes.calibration",
    "adapt.shift": "evidence.shift",
    "estimate.baseline": "learners.reference",
    "estimate.batch": "outcomes.batch",
    "estimate.gain": "outcomes.interval",
    "estimate.log_format": "monitor.log_format",
    "estimate.metric": "outcomes.interval",
    "estimate.monitor": "monitor.monitor",
    "estimate.watched": "learners.watched",
    "shift.bins": "learners.bins",
    "shift.column": "evidence.column",
    "shift.realigned": "persist.2.realigned",
}
# By today's name. Each takes the unpacked fields, and the node for what its parts' migrations drop.
_MIGRATIONS: dict[str, Callable[[Fields, Fields], Fields]] = {
    "adapt.accuracy_estimate": _adapter.accuracy_estimate,
    "adapt.auto": _adapter.auto,
    "deep.adapter": _network.adapter,
    "jobs.log_columns": _monitor.log_columns,
    "learners.reference": _monitor.reference,
    "monitor.monitor": _monitor.monitor,
    "remedies.adapted": _adapter.adapted,
    "remedies.repair": _adapter.repair,
}


class SecondFormat(Unpacker):
    def _build_object(self, node: Fields) -> Any:
        if node["class"] == "shift.guesses":  # Its adapter makes something else of these.
            return super()._fields(node)
        return super()._build_object(node | {"class": _RENAMED.get(node["class"], node["class"])})

    def _fields(self, node: Fields) -> Fields:
        fields, migrate = super()._fields(node), _MIGRATIONS.get(node["class"])
        return migrate(fields, node) if migrate else fields
