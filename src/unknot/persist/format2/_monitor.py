"""Format 2 kept a monitor's late labels pooled, and only the names of their periods."""

import datetime
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from unknot.monitor._learnt import LabelledPeriod, Learnt
from unknot.outcomes._classes import Classes


def reference(fields: dict[str, Any], _: dict[str, Any]) -> dict[str, Any]:
    outcome = Classes(fields.pop("calibration"), fields.pop("edges"))
    return fields | {"outcome": outcome.recalibrated(fields["batch"], fields["y"])}


def monitor(fields: dict[str, Any], node: dict[str, Any]) -> dict[str, Any]:
    """The pool becomes one period, as late as the latest that went into it."""
    if "_recent" not in fields:
        return fields
    fields["file_columns_"], fields["_learnt"] = fields.pop("_file_columns"), Learnt()
    watched = fields.pop("_watched")
    fields["_reference"] = replace(fields["_reference"], watched=watched)
    if (pool := fields.pop("_recent")) is not None:
        columns = node["fields"]["_file_columns"]
        marks = columns["fields"]["learnt"].get("items", []) if columns else []
        days = [day.toordinal() for mark in marks if (day := _first_day(mark))]
        time = ("date", max(days)) if days else (None, 0)
        period = LabelledPeriod(pool.batch, pool.y, len(pool.y), *time)
        fields["_learnt"] = Learnt([period], (1, replace(pool, watched=watched)))
    return fields


def log_columns(fields: dict[str, Any], _: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name != "learnt"}


def _first_day(mark: str) -> datetime.date | None:
    name = re.sub(r"Q([1-4])$", lambda quarter: f"{3 * int(quarter[1]) - 2:02}", mark)
    for rest in ("", "-01", "-01-01") if name.startswith("period ") else ():
        with suppress(ValueError):
            return datetime.date.fromisoformat(name.removeprefix("period ") + rest)
    return None
