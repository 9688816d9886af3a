"""Where the source's rows come from: their sources, their times, and the units that they repeat."""

from collections.abc import Callable
from datetime import datetime, timedelta
from numbers import Real
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from unknot._errors import InputError
from unknot._labels import encode, find_classes, is_missing
from unknot._typing import Array, Floats, Ints
from unknot.data._dates import are_dates, read_dates, without_time

_PERIODS = 6


class Origins(NamedTuple):
    """Times without domains are cut into a few periods, which are then the sources."""

    domains: Ints
    names: Array | None
    times: Floats | None
    groups: Ints | None

    @classmethod
    def of(cls, n_rows: int, named: Array | None, when: Array | None, units: Array | None) -> Self:
        domains, names, times = np.zeros(n_rows, int), None, None
        if when is not None:
            stamps = _as_times(when)
            times = (stamps - stamps.min()).astype(float)
            domains, names = _periods(stamps)
        if named is not None:
            _require_all(named, "sample_domain", "Name a source for it, such as 'unknown'.")
            names = find_classes(named, "sample_domain")
            domains = encode(named, names, "sample_domain")
        return cls(domains, names, times, None if units is None else _units(units))


def _require_all(values: Array, name: str, remedy: str) -> None:
    if (missing := is_missing(values)).any():
        raise InputError(f"{name} has no value in row {missing.argmax()}. {remedy}")


def _as_times(values: Array) -> Array:
    _require_all(values, "sample_time", "Give it one, or leave the row out.")
    if values.dtype.kind == "O" and all(isinstance(value, Real) for value in values):
        values = np.array(values.tolist())
    if values.dtype.kind in "iuf":
        if not np.isfinite(values).all():
            raise InputError("sample_time must be finite.")
        return values
    if values.dtype.kind == "m" or isinstance(values[0], timedelta):
        return values.astype("timedelta64[s]") / np.timedelta64(1, "D")
    try:
        if all(isinstance(value, str) for value in values):
            return read_times(pl.Series(values.tolist()), None, "row {}".format)
        # A time in a zone is taken as its clock reads.
        local = [v.replace(tzinfo=None) if isinstance(v, datetime) else v for v in values]
        return np.array(local, "datetime64[s]")
    except (TypeError, ValueError) as error:
        cause = str(error).partition(" Pass --")[0]
        raise InputError(
            f"sample_time must hold numbers, or dates such as '2026-03-01'. {cause}"
        ) from None


def read_times(cells: pl.Series, order: str | None, place: Callable[[int], str]) -> Array:
    """Numbers, such as years, or else days. ``place`` says where a cell is."""
    numbers = cells.cast(pl.Int64, strict=False)
    numbers = cells.cast(pl.Float64, strict=False) if numbers.has_nulls() else numbers
    if not numbers.has_nulls() and not are_dates(cells).all():
        return numbers.to_numpy()
    days, firsts, codes = np.unique(without_time(cells), return_index=True, return_inverse=True)
    dates = read_dates(days.tolist(), order, lambda index: place(firsts[index]))
    return np.array(dates, "datetime64[D]")[codes]


def _periods(stamps: Array) -> tuple[Ints, Array]:
    distinct, places, counts = np.unique(stamps, return_inverse=True, return_counts=True)
    blocks = np.arange(len(distinct))
    if len(distinct) > 2 * _PERIODS:
        blocks = _PERIODS * (np.cumsum(counts) - counts) // len(stamps)
        blocks = np.unique(blocks, return_inverse=True)[1]
    shown = distinct.tolist()
    if distinct.dtype.kind == "M":
        shown = np.datetime_as_string(distinct, "auto").tolist()
    spans = (np.flatnonzero(blocks == block)[[0, -1]] for block in range(blocks.max() + 1))
    names = [shown[a] if a == b else f"{shown[a]} to {shown[b]}" for a, b in spans]
    return blocks[places], np.array(names, object)


def _units(groups: Array) -> Ints:
    """A row without a unit is one of its own."""
    numbers: dict[object, int] = {}
    pairs = enumerate(zip(groups.tolist(), is_missing(groups), strict=True))
    keys = ((None, row) if is_alone else unit for row, (unit, is_alone) in pairs)
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
