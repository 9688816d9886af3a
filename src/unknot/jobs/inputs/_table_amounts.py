"""Tables whose label is a number."""

from dataclasses import replace
from typing import IO, Any

import numpy as np

import unknot
from unknot import io
from unknot._cluster import connect
from unknot.jobs._decision import refuse_class_options
from unknot.jobs._predictions import PredictionWriter
from unknot.jobs._stage import stage
from unknot.jobs._summary import Summary
from unknot.jobs.inputs._tables import Tables
from unknot.jobs.inputs._task import AdaptTask
from unknot.report import Pictures
from unknot.results import counted_errors


class RegressionTask(AdaptTask):
    def __init__(self, tables: Tables) -> None:
        self.tables, self.classes, self.given = tables, [], tables.given
        self.fitting = fitting = tables.fitting
        refuse_class_options(
            {
                f"--method {fitting.method}": fitting.method != "auto",
                f"--expect {fitting.expect}": fitting.expect in ("class_mix", "new_class"),
                "--unknown": fitting.unknown is not None,
            }
        )

    def fit(self) -> io.TableModel:
        sources, target, fitting = self.tables.sources, self.tables.target, self.fitting
        self.adapter: Any = unknot.RegressionAdapter(
            random_state=fitting.seed, expect=fitting.expect, **self.tables.column_options()
        )
        labels, picked = self.given.amounts(target.positions) if self.given else (None, None)
        given: dict[str, Any] = {"y_target": labels, "picked": picked, **sources.origins}
        X: Any = sources.declared()
        with connect(fitting.scheduler), stage("Fitting"):
            self.adapter.fit(X, sources.y, target.X, sample_weight=sources.weights, **given)
        return io.TableModel(sources.schema, self.adapter)

    def apply(self, file: IO[bytes]) -> tuple[Summary, Pictures]:
        adapter, sources, target = self.adapter, self.tables.sources, self.tables.target
        y = np.full(target.count, np.nan)
        if target.encoder.label:
            y = io.read_amounts(target.table, target.encoder.label)[0]
        writer, parts = PredictionWriter(file, adapter, self.decision), []
        for ids, X in self.tables.chunks():
            own = other = writer.predict(ids, X)
            if adapter.adapted_:
                other = io.predict_in_threads(adapter.predict_source_only, X)
            parts.append((own, other))
        after, before = np.concatenate(parts, axis=1)

        with stage("Assessing"):
            found, scored = replace(adapter.assess(target.X), n_rows=target.count), y.copy()
            if self.given:
                scored[self.given.answered] = np.nan
                y = np.where(np.isnan(y), self.given.amounts(np.arange(target.count))[0], y)
            if not np.isnan(scored).all():
                found = counted_errors(found, scored, after, before)
            bound = unknot.diagnose(
                adapter.source_predictions_, sources.y, before, y, loss="absolute"
            )
            summary = replace(self.tables.compare(adapter)[0], assessment=found, diagnosis=bound)
        return replace(summary, n_target_labelled=found.n_labelled), Pictures()
