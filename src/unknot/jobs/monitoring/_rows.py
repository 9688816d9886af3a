"""``rows.csv``: how far to trust each row that was assessed, in the order of its table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from unknot import io
from unknot._typing import Ints
from unknot.data import as_text, is_id_name
from unknot.jobs.monitoring._logs import Log, class_names
from unknot.monitor import Monitor
from unknot.results import Assessment


class RowDoubts:
    """Gathered group by group, in a few bytes a row."""

    def __init__(self, n_rows: int) -> None:
        self._chances = np.empty((2, n_rows), np.float32)
        self._sets, self._names = np.empty(n_rows, np.int32), dict[str, int]()

    def add(self, rows: Ints | slice, found: Assessment) -> None:
        if (frame := found.rows) is None:
            return
        for own, name in zip(self._chances, ("error_chance", "novelty"), strict=True):
            own[rows] = frame[name]
        sets = frame["set"].fill_null("")
        codes = {name: self._names.setdefault(name, len(self._names)) for name in sets.unique()}
        self._sets[rows] = sets.replace_strict(codes, return_dtype=pl.Int32)

    def write(self, path: Path, monitor: Monitor, logs: Sequence[Log]) -> None:
        """Every log holds the batch of all of them, and the lines of its own assessed rows."""
        if not self._names:
            return
        first, watched = logs[0].table, monitor.watched_.names if monitor.watched_ else []
        ids = [*filter(None, map(first.locate, first.listed(monitor.file_columns_.ids)))]
        ids += [name for name in first.columns if is_id_name(name) and name not in (*ids, *watched)]
        sets = pl.Series([name or None for name in self._names], dtype=pl.String)
        classes, start = pl.Series(class_names(monitor)), 0
        with path.open("wb") as file:
            for log in (log for log in logs if len(log.lines)):
                own, count = {name: log.table.find(name) for name in ids}, 0
                for rows in log.table.chunks([*filter(None, own.values()), log.table.columns[0]]):
                    at = np.searchsorted(log.lines, rows.lines).clip(0, len(log.lines) - 1)
                    kept = np.flatnonzero(log.lines[at] == rows.lines)
                    part = slice(start, start + len(kept))
                    blank = pl.repeat("", len(kept), eager=True)
                    results = {"file": blank + log.table.name} if logs[1:] else {}
                    results |= {
                        "row": pl.Series(count + kept + 1),
                        "prediction": classes.gather(log.batch.decisions[part]),
                        "error_chance": pl.Series(self._chances[0, part]),
                        "novelty": pl.Series(self._chances[1, part]),
                        "set": sets.gather(self._sets[part]),
                    }
                    cells = {
                        f"input_{name}" if name in results else name: (
                            as_text(rows.cells[found].gather(kept)) if found else blank
                        )
                        for name, found in own.items()
                    }
                    io.write_csv(file, cells | results, header=not file.tell())
                    start, count = part.stop, count + len(rows)
