"""From a period's rows to its `Record`, for all of them and for each segment."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from unknot._errors import UnknotWarning
from unknot._labels import MISSING, describe
from unknot._typing import Array, Floats, Ints
from unknot.estimate.few_labels._picking import Picked
from unknot.learners._reference import Reference
from unknot.monitor._breaks import Breaks
from unknot.monitor._checker import Checker, counted_metrics
from unknot.monitor._figures import Figures, metrics_of, period_figures, reference_figures
from unknot.monitor._history import History, Record
from unknot.monitor._learnt import row_keys
from unknot.monitor._review import Review
from unknot.monitor._segments import Segments
from unknot.outcomes._batch import Batch
from unknot.outcomes._metrics import Metrics
from unknot.results import Assessment

_CHANGES = {
    "class_mix": "The class mix has changed",
    "population": "Other kinds of rows arrive",
    "measurement": "The same kinds of rows read differently",
    "new_class": "A class that the reference lacks has appeared",
    "unclear": "The rows have changed",
}


class Rows(NamedTuple):
    """A batch with all its features, its labels, and its codes for each column of segments."""

    batch: Batch
    y: Ints
    picked: Picked | None = None
    segments: Sequence[Ints] = ()

    def take(self, rows: Ints) -> "Rows":
        picked = self.picked and self.picked.among(rows)
        return Rows(self.batch.take(rows), self.y[rows], picked, [s[rows] for s in self.segments])

    @property
    def digest(self) -> int:
        """The same in any order."""
        keys, actual = row_keys(self.batch), self.batch.actual
        labels = self.y if actual is None else np.nan_to_num(actual, nan=np.inf).view(np.uint64)
        for column in (labels, *self.segments):
            keys = (keys ^ (keys >> 29) ^ column.astype(np.uint64)) * 0x9E3779B97F4A7C15
        return int((keys ^ (keys >> 32)).sum() >> 1)


class Observer:
    """``within`` gives a monitor of some of the reference's rows."""

    def __init__(
        self,
        reference: Reference,
        metrics: Metrics,
        segments: Sequence[Segments],
        within: Callable[[Array], Checker],
    ) -> None:
        own, y = reference.batch, reference.y
        self._breaks, self._within, self._segments = Breaks(reference), within, segments
        self._members = [s.codes == code for s in segments for code in range(len(s.names))]
        self._checks: dict[int, Checker] = {}
        whole = reference_figures(metrics, own, y).stacked()
        usual, self._classes = [whole], [np.bincount(y, minlength=own.n_classes) > 0]
        for rows in map(np.flatnonzero, self._members):
            part, labels = own.take(rows), y[rows]
            self._classes.append(np.bincount(labels if len(rows) else y, None, own.n_classes) > 0)
            figures = len(rows) and reference_figures(counted_metrics(part, labels), part, labels)
            usual.append(figures.stacked() if figures else whole * np.nan)
        self._usual: Floats = np.array(usual)
        self._review: Review | None = None

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for two observers whose records can be compared."""
        reference = self._breaks.reference
        rows = Rows(reference.batch, reference.y, None, [own.codes for own in self._segments])
        watched, names = reference.watched, [own.names for own in self._segments]
        return rows.digest, reference.batch.positive, watched and watched.names, names

    def review(self, history: History) -> Review:
        if self._review is None or self._review.history is not history:
            own = self._breaks.reference.batch
            sizes = np.array([len(own), *(members.sum() for members in self._members)])
            usual = Figures.unstacked(self._usual)
            self._review = Review(history, metrics_of(own), self._segments, usual, sizes)
        return self._review

    def record(self, rows: Rows, found: Assessment) -> Record:
        """``found`` is the check of these rows against the reference."""
        figures, counts = np.full_like(self._usual, np.nan), np.zeros((len(self._usual), 2), int)

        def keep(at: int, part: Rows, result: Assessment) -> None:
            usual = Figures.unstacked(self._usual[at])
            figures[at] = period_figures(result, part.batch, usual, self._classes[at]).stacked()
            counts[at] = len(part.y), np.sum(part.y != MISSING)

        keep(0, rows, found)
        parts = (
            np.flatnonzero(codes == code)
            for own, codes in zip(self._segments, rows.segments, strict=False)
            for code in range(len(own.names))
        )
        # What a segment would warn of, the whole has.
        with warnings.catch_warnings(action="ignore", category=UnknotWarning):
            for at, members in enumerate(parts):
                if len(members):
                    if at not in self._checks:
                        self._checks[at] = self._within(self._members[at])
                    part = rows.take(members)
                    keep(at + 1, part, self._checks[at].check_batch(*part[:3], is_brief=True))
        signs = np.array([*self._breaks.signs(rows.batch), self._breaks.new_class(found, rows.y)])
        return Record(rows.digest, _cause(found), counts, figures, signs)


def _cause(found: Assessment) -> str:
    if (change := _CHANGES.get(found.shift.cause)) is None:
        return ""
    names = [column.name for column in found.shift.columns[:3]]
    return change + f", most in {describe(names)}" * bool(names) + "."
