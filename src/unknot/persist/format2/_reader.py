"""Reads format 2 as today's format, but for the classes whose fields have changed since."""

from collections.abc import Callable
from typing import Any

from unknot.persist._codec import Unpacker
from unknot.persist.format2 import _monitor, _network

Fields = dict[str, Any]
# Each takes a class's unpacked fields, and its node for what its parts' migrations dropped.
_MIGRATIONS: dict[str, Callable[[Fields, Fields], Fields]] = {
    "deep.adapter": _network.adapter,
    "estimate.monitor": _monitor.monitor,
    "jobs.log_columns": _monitor.log_columns,
}


class Reader(Unpacker):
    def _fields(self, node: Fields) -> Fields:
        fields, migrate = super()._fields(node), _MIGRATIONS.get(node["class"])
        return migrate(fields, node) if migrate else fields
