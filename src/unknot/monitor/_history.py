"""A few numbers for each period. They depend on its rows and the reference alone, so the order in
which periods arrive changes nothing."""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from unknot._errors import InputError
from unknot._storable import storable
from unknot._typing import Array, Floats, Ints
from unknot.monitor._learnt import Time


class Period(NamedTuple):
    name: str
    time: Time

    @classmethod
    def of(cls, period: object) -> Self:
        if isinstance(period, cls):
            return period
        if (time := Time.of(period)) is None:
            raise InputError("period must be a number, or a date such as '2026-03-01'.")
        if time.clock != "date":
            return cls(f"{time.value:.15g}", time)
        moment = np.datetime64(period)  # type: ignore[call-overload]
        is_longer = np.datetime_data(moment.dtype)[0] in ("Y", "M")
        return cls(str(moment) if is_longer else np.datetime_as_string(moment, "auto"), time)


class PeriodRecord(NamedTuple):
    """One period. The arrays are as in `History`, without its first axis."""

    digest: int
    cause: str
    rows: Ints
    figures: Floats
    signs: Floats


@storable(
    "monitor.history",
    shapes={"times": "periods", "digests": "periods", "rows": "periods segments 2"},
)
@dataclass(frozen=True, eq=False)
class History:
    """The periods, the oldest first. The first segment is all the rows.

    Attributes
    ----------
    digests : of each period's rows and labels, in any order.
    causes : what had changed in each, in words.
    rows : for each period and segment, the number of rows, and of labels.
    figures : for each period, segment and metric, the fields of `Figures`.
    signs : for each period, a `Symptom` of the scores, of each column and of a new class.
    """

    clock: str | None = None
    names: tuple[str, ...] = ()
    causes: tuple[str, ...] = ()
    times: Floats = field(default_factory=lambda: np.empty(0))
    digests: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    rows: Ints = field(default_factory=lambda: np.empty((0, 1, 2), np.int64))
    figures: Floats = field(default_factory=lambda: np.empty((0, 1, 0, 0)))
    signs: Floats = field(default_factory=lambda: np.empty((0, 0, 0), np.float32))

    def __len__(self) -> int:
        return len(self.names)

    def index(self, period: Period) -> int | None:
        at = int(np.searchsorted(self.times, period.time.value))
        is_there = at < len(self) and (self.clock, self.times[at]) == period.time
        return at if is_there else None

    def clash(self, period: Period) -> str | None:
        """Why it cannot join. Days, weeks and months overlap, so a history has one of them."""
        if not len(self) or _kind(self.names[-1], self.clock) == _kind(period.name, period.time[0]):
            return None
        return f"The history has periods such as {self.names[-1]!r}, unlike {period.name!r}."

    def with_period(self, period: Period, record: PeriodRecord) -> Self:
        """In place of any at that time."""
        if clash := self.clash(period):
            raise InputError(f"{clash} Name every period alike.")
        start, end = (np.searchsorted(self.times, period.time.value, s) for s in ("left", "right"))
        old = self.with_segments(len(record.rows))

        def spliced(array: Array, new: Array | float) -> Array:
            own = np.array([new], array.dtype)
            return np.concatenate([array[:start], own, array[end:]]) if len(array) else own

        return type(self)(
            period.time.clock,
            (*old.names[:start], period.name, *old.names[end:]),
            (*old.causes[:start], record.cause, *old.causes[end:]),
            spliced(old.times, period.time.value),
            spliced(old.digests, record.digest),
            spliced(old.rows, record.rows),
            spliced(old.figures, record.figures),
            spliced(old.signs, record.signs),
        )

    def with_segments(self, count: int) -> Self:
        """Segments that were added later have no rows in the earlier periods."""
        if not (more := count - self.rows.shape[1]):
            return self
        pad = [(0, 0), (0, more), (0, 0)]
        figures = np.pad(self.figures, [*pad, (0, 0)], constant_values=np.nan)
        return replace(self, rows=np.pad(self.rows, pad), figures=figures)


def _kind(name: str, clock: str | None) -> tuple[str | None, str]:
    is_longer = clock == "date" and len(name) < len("2026-03-01")
    return clock, re.sub(r"\d+", "0", name) if is_longer else ""
