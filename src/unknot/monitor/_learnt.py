"""The late labels that a monitor has been given: each row once, in time order."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from unknot._errors import InputError
from unknot._storable import storable
from unknot._typing import Array, Floats, Ints
from unknot.data._sampling import rank_within, sample_rows
from unknot.learners._reference import SAMPLED_ROWS, Reference
from unknot.monitor._late_labels import updated
from unknot.monitor._observations import row_keys
from unknot.outcomes._batch import Batch

_KEPT_ROWS, _STANDARD_ERRORS, _FEWEST_KINDS = 10 * SAMPLED_ROWS, 5, 8


class Time(NamedTuple):
    """When a batch was logged. Only times on one ``clock`` compare: dates, or one numbering."""

    clock: str
    value: float

    @classmethod
    def of(cls, period: Any) -> Self | None:
        if period is None or isinstance(period, cls):
            return period
        if isinstance(period, Real) and np.isfinite(float(period)):
            return cls("number", float(period))
        try:
            day = np.datetime64(period, "s").item()
            return cls("date", day.toordinal() + (day - day.min).seconds / 86_400)
        except (AttributeError, TypeError, ValueError):
            message = f"period must be a number, or a date such as '2026-03-01', but is {period!r}."
            raise InputError(message) from None


@storable("monitor.labelled_period", shapes={"y": "rows"})
@dataclass(frozen=True, eq=False)
class LabelledPeriod:
    """A sample of one period's ``n_labels`` labelled rows, weighted to stand for all its rows.

    Attributes
    ----------
    digests : tuple of int
        One for each batch that went into it, whatever the order of that batch's rows.
    """

    batch: Batch
    y: Ints
    n_labels: float
    clock: str | None = None
    time: float = 0.0
    digests: tuple[int, ...] = ()

    @cached_property
    def keys(self) -> Array:
        return row_keys(self.batch)

    @property
    def labelled_keys(self) -> Array:
        actual = self.batch.actual
        return self.keys + (self.y.astype(np.uint64) if actual is None else actual.view(np.uint64))

    def is_from(self, time: Time | None) -> bool:
        """Whether it is of that time, or a later one."""
        return time is not None and self.clock == time.clock and self.time >= time.value

    def is_at(self, time: Time | None) -> bool:
        return time == (self.clock, self.time)

    def shares_rows(self, rows: "_KeyCounts", time: Time | None) -> bool:
        is_other_time = time is not None and self.clock == time.clock and not self.is_at(time)
        is_copy = rows.digest in self.digests and not is_other_time
        return is_copy or rows.overlaps(_KeyCounts(self.keys))

    def without(self, is_dropped: Array) -> Self:
        rows = np.flatnonzero(~is_dropped)
        n_labels = self.n_labels * len(rows) / len(self.y)
        return replace(self, batch=self.batch.take(rows), y=self.y[rows], n_labels=n_labels)

    def joined(self, other: Self) -> Self:
        return replace(
            self,
            batch=self.batch.joined(other.batch),
            y=np.concatenate([self.y, other.y]),
            n_labels=self.n_labels + other.n_labels,
            digests=tuple(sorted({*self.digests, *other.digests})),
        )

    def sampled(self) -> Self:
        """In an order that only the rows' contents decide."""
        order = np.lexsort((self.batch.weights, self.y, self.keys))
        kept, factors = sample_rows(self.y[order], SAMPLED_ROWS, seed=0)
        batch = self.batch.take(order[kept], factors * len(order) / len(kept))
        return replace(self, batch=batch, y=self.y[order[kept]])


@storable("monitor.learnt")
@dataclass(eq=False)
class Learnt:
    """The periods, the oldest first, and the reference that the first few of them last gave."""

    periods: list[LabelledPeriod] = field(default_factory=list)
    taught: tuple[int, Reference] | None = None

    def latest(self, reference: Reference, n_periods: int | None = None) -> Reference:
        """What the first ``n_periods`` make of the reference."""
        end = len(self.periods) if n_periods is None else n_periods
        start, latest = self.taught if self.taught and self.taught[0] <= end else (0, reference)
        for period in self.periods[start:end]:
            latest = updated(latest, period.batch, period.y)
        if end:
            self.taught = end, latest
        return latest

    def n_before(self, batch: Batch, y: Ints, time: Time | None) -> int:
        """The number of periods that came before these rows, and hold none of them."""
        rows = _KeyCounts(row_keys(batch), y) if self.periods else None
        for index, period in enumerate(self.periods):
            if period.is_from(time) or (rows and period.shares_rows(rows, time)):
                return index
        return len(self.periods)

    def add(self, batch: Batch, known: Ints, y: Ints, weights: Floats, time: Time | None) -> None:
        """Take in the labels of the ``known`` rows, in place of any that those rows had."""
        keys = row_keys(batch)
        whole, labelled = _KeyCounts(keys, y), _KeyCounts(keys[known])
        clock, value = time or (None, 0.0)
        new = LabelledPeriod(
            replace(batch, values=None).take(known, weights),
            y[known],
            len(known),
            clock,
            value,
            (whole.digest,),
        )
        repeats = {
            index: labelled.holds(period.keys)
            for index, period in enumerate(self.periods)
            if period.shares_rows(whole, time)
        }
        if self._has_all(new, repeats, time):
            return
        # Rows with no time follow those that they repeat, as a log that grows or rolls on does.
        later = (index for index, period in enumerate(self.periods) if period.is_from(time))
        place = next(later, max(repeats) + 1 if repeats and not time else len(self.periods))
        periods = [
            period.without(repeats[index]) if index in repeats else period
            for index, period in enumerate(self.periods)
        ]
        if place < len(periods) and periods[place].is_at(time):
            new = new.joined(periods.pop(place))
        periods.insert(place, new.sampled())
        if self.taught and self.taught[0] > min([place, *repeats]):
            self.taught = None
        self._keep([period for period in periods if len(period.y)])

    def _has_all(self, new: LabelledPeriod, repeats: dict[int, Array], time: Time | None) -> bool:
        """Whether nothing is new: no row, no label, and no time where there was none."""
        labels, count = _KeyCounts(new.labelled_keys), 0.0
        for index, is_repeat in repeats.items():
            period = self.periods[index]
            is_same = labels.holds(period.labelled_keys)
            if is_same.sum() < is_repeat.sum() or (time and not period.is_at(time)):
                return False
            count += period.n_labels * is_same.mean()
        return count > len(new.y) - 0.5

    def _keep(self, periods: list[LabelledPeriod]) -> None:
        """A reference is worth ``SAMPLED_ROWS`` at most, so far older rows have no weight left."""
        later = np.cumsum([0, *(len(period.y) for period in periods[:0:-1])])
        n_faded = int(np.sum(later >= _KEPT_ROWS))
        self.periods = periods[n_faded:]
        if n_faded and self.taught:
            count, latest = self.taught
            self.taught = (count - n_faded, latest) if count > n_faded else None


class _KeyCounts:
    """A batch's rows, by their keys, in no order."""

    def __init__(self, keys: Array, y: Ints | None = None) -> None:
        self.keys, self.counts = np.unique(keys, return_counts=True)
        if y is not None and len(self.keys) < _FEWEST_KINDS:  # Two nights may well look alike.
            keys = keys * (2 * y + 3).astype(np.uint64)
        self.size, self.digest = len(keys), int(keys.sum())

    def count(self, keys: Array) -> Ints:
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return self.counts[places] * (self.keys[places] == keys)

    def holds(self, keys: Array) -> Array:
        """Which of these rows are here. Rows that look alike are paired off at random."""
        kinds = np.unique(keys, return_inverse=True)[1]
        return rank_within(kinds, np.random.default_rng(0)) < self.count(keys)

    def overlaps(self, other: Self) -> bool:
        """Whether more rows match across the two than any two separate draws would give.

        Rounded scores match by chance, at most as often as they do within each side. The excess
        is the squared maximum mean discrepancy's unbiased estimate, negated and scaled.
        """
        n, m = self.size, other.size
        chance = np.mean(
            [
                rows.counts @ (rows.counts - 1.0) / max(rows.size * (rows.size - 1), 1)
                for rows in (self, other)
            ]
        )
        excess = self.count(other.keys) @ other.counts.astype(float) - n * m * chance
        return bool(excess > _STANDARD_ERRORS * np.sqrt(1 + chance * (n + m) ** 2 / 2))
