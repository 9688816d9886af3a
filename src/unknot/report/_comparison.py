"""The one table of figures, for the terminal and the page alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rich.cells import cell_len

from unknot._interval import Interval
from unknot.report._numbers import amount, amounts, figure, percent


class Line(NamedTuple):
    name: str
    source: float | None = None
    estimated: Interval | None = None
    measured: Interval | None = None
    remark: str = ""
    changed: str = ""


@dataclass(frozen=True)
class Comparison:
    """Metrics, classes or groups: on the source, as estimated, and as the target's labels show."""

    title: str
    lines: Sequence[Line]
    estimated_as: str = "estimated (likely range)"
    measured_as: str = "by your labels"
    are_shares: bool = True
    """If not, they are amounts in the outcome's unit."""

    @property
    def columns(self) -> dict[str, list[str]]:
        """Those that have a value, by heading."""
        shown = figure if self.are_shares else amounts
        cells = {
            "source": [
                percent(line.source, 1) if self.are_shares else amount(line.source)
                for line in self.lines
            ],
            self.estimated_as: [shown(line.estimated) for line in self.lines],
            self.measured_as: [shown(line.measured) for line in self.lines],
            "what changed": [line.changed for line in self.lines],
            "": [line.remark for line in self.lines],
        }
        return {heading: column for heading, column in cells.items() if set(column) - {"", "–"}}

    def __str__(self) -> str:
        names = [self.title, *(line.name for line in self.lines)]
        # Control characters are spelt out, since they have no width.
        names = ["".join(c if c.isprintable() else repr(c)[1:-1] for c in name) for name in names]
        width = max(map(cell_len, names))
        rows = [name + " " * (width - cell_len(name)) for name in names]
        for heading, column in self.columns.items():
            cells = [heading, *column]
            width = max(map(len, cells))
            rows = [f"{row}  {cell:>{width}}" for row, cell in zip(rows, cells, strict=True)]
        return "\n".join(map(str.rstrip, rows))
