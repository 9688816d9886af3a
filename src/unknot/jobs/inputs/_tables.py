"""Source tables and a target table, whether their label is a class or a number."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

import unknot
from unknot import io
from unknot._errors import InputError
from unknot._progress import track
from unknot.jobs import _compare, _record
from unknot.jobs._predictions import NamedColumns
from unknot.jobs._scores import by_class
from unknot.jobs._summary import Summary
from unknot.jobs.inputs._task import Fitting


class Tables:
    def __init__(
        self, sources: Sequence[str], target: str, reading: io.Reading, fitting: Fitting
    ) -> None:
        self.sources = io.read_sources(sources, reading, fitting.seed, target)
        self.target = io.read_target(target, self.sources.schema, reading, fitting.seed)
        classes, self.fitting = self.sources.classes, fitting
        label = self.target.encoder.label or self.sources.schema.label
        self.given = fitting.read_given(self.target.table, label, classes)
        if self.given:
            self.target = self.target.including(self.given.rows)
        if self.given and self.given.unknown and classes:
            classes, places, self.given = self.given.teaching(classes)
            counts = np.zeros((len(self.sources.counts), len(classes)), int)
            counts[:, places] = self.sources.counts
            codes = places[self.sources.codes]
            self.sources = replace(self.sources, classes=classes, codes=codes, counts=counts)

    def column_options(self) -> dict[str, Any]:
        """The ``encoder`` and ``repair`` of a default adapter."""
        fitting, table, encoder = self.fitting, self.sources.tables[0], None
        if fitting.encoder and fitting.method != "auto":
            raise InputError("For tables, --encoder goes with the default --method. Leave one out.")
        if fitting.encoder:
            encoder = unknot.deep.Encoder(fitting.encoder, device=fitting.device)
        repair = [table.require(name, "--repair") for name in table.listed(fitting.repair)]
        return {"encoder": encoder, "repair": repair or None}

    def chunks(self) -> Iterator[tuple[NamedColumns, pl.DataFrame]]:
        """The ids and the features of every target row."""
        count = -(-self.target.count // self.target.table.chunk_rows)
        return track(self.target.encoder.frames(), "Predicting", count)

    def describe(self) -> Summary:
        """The inputs and how they were read, after a pass over the target."""
        sources, target, counts = self.sources, self.target, self.sources.counts
        missing = {"source": sources.missing, "target": target.encoder.finish()}
        notes = _record.notes_of(*sources.tables, target.table)
        if len(sources.X) < counts.sum():
            notes.append(
                f"Fitted on {len(sources.X):,} of {counts.sum():,} source rows, sampled by "
                f"source{' and class so that rare classes stay' * bool(sources.classes)}. "
                "--max-rows changes this."
            )
        if len(target.X) < target.count:
            notes.append(
                f"Fitted on {len(target.X):,} of {target.count:,} target rows, sampled at random. "
                "The estimates come from that sample."
            )
        sizes = zip(sources.domain_names, counts.sum(axis=1).tolist(), strict=True)
        return Summary(
            command="adapt",
            task="classification" if sources.classes else "regression",
            sources=[{"name": name, "rows": rows} for name, rows in sizes],
            target=target.table.name,
            label=sources.schema.label,
            classes=sources.classes,
            n_source=int(counts.sum()),
            n_target=target.count,
            n_source_fitted=len(sources.X),
            n_target_fitted=len(target.X),
            features=[feature.name for feature in sources.schema.features],
            set_aside=sources.set_aside,
            missing_cells=missing,
            source_proportions=by_class(
                sources.classes, counts.sum(axis=0)[: len(sources.classes)] / counts.sum()
            ),
            method=self.fitting.method,
            seed=self.fitting.seed,
            notes=notes,
        )

    def compare(self, adapter: Any) -> tuple[Summary, list[Any]]:
        """`describe`, with the columns that a default adapter saw move, and both sides encoded."""
        summary, columns = self.describe(), adapter.columns_
        sides = [columns.encode(side.X) for side in (self.sources, self.target)]
        moved = {column.name for column in adapter.shift_.columns}
        shown = _compare.distributions(moved, columns.features, *(side.dense for side in sides))
        if (encoder := columns.encoder) is not None:
            notes = [*summary.notes, f"The texts were also embedded by {encoder.name_}."]
            summary = replace(
                summary, encoder=encoder.name_, encoder_revision=encoder.revision_, notes=notes
            )
        return replace(summary, distributions=shown), sides
