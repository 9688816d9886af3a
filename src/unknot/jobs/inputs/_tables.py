"""Tables: the one place where the jobs meet schemas, encoders and table models."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import unknot
from unknot import io
from unknot._cluster import connect
from unknot._labels import MISSING
from unknot._progress import track
from unknot._typing import Ints
from unknot.bounds import Diagnosis
from unknot.jobs import _compare, _record
from unknot.jobs._bound import diagnose_outputs
from unknot.jobs._decision import Decision
from unknot.jobs._scores import by_class
from unknot.jobs._stage import stage
from unknot.jobs._summary import Summary
from unknot.jobs.inputs._judged import FitInputs, Judged, read_given
from unknot.jobs.inputs._task import Emit, Fitting, Picker, Pool, PredictedRows, doubts_of, picker
from unknot.jobs.inputs._texts import changed_texts, text_encoder, with_words
from unknot.persist import format1
from unknot.report import Pictures
from unknot.results import Assessment


class TableTask:
    writes = True

    def __init__(
        self, sources: Sequence[str], target: str, reading: io.Reading, fitting: Fitting
    ) -> None:
        self.sources = io.read_sources(sources, reading, fitting.seed, target)
        self.target = io.read_target(target, self.sources.schema, reading, fitting.seed)
        self.classes, self.fitting = self.sources.classes, fitting
        label = self.target.encoder.label or self.sources.schema.label
        self.given = read_given(fitting, self.target.table, label, self.classes)
        if self.given:
            self.target = _including(self.target, self.given.rows)
        if self.given and self.given.unknown and self.classes:
            self.classes, places, self.given = self.given.teaching(self.classes)
            counts = np.zeros((len(self.sources.counts), len(self.classes)), int)
            counts[:, places] = self.sources.counts
            self.sources = replace(
                self.sources, classes=self.classes, codes=places[self.sources.codes], counts=counts
            )

    def fit(self) -> "TableFit":
        sources = self.sources
        X, scaled = sources.declared(), sources.declared(standardise=True)
        rest = sources.codes, sources.domains, sources.weights, self.target.X, self.target.positions
        table, encoder = sources.tables[0], text_encoder(self.fitting)
        repair = [table.require(name, "--repair") for name in table.listed(self.fitting.repair)]
        problem = FitInputs(
            self.classes, X, scaled, *rest, self.given, encoder, repair, sources.origins
        )
        judged = Judged.fit(problem, self.fitting)
        return TableFit(self, judged, io.TableModel(sources.schema, judged.adapter))

    def estimate_proportions(self) -> Any:
        sources, target, fitting = self.sources, self.target, self.fitting
        for rows in target.table.chunks(target.encoder.columns):  # Counts the missing cells.
            target.encoder.encode(rows)
        X: Any = sources.declared()
        with connect(fitting.scheduler), stage("Estimating"):
            return unknot.estimate_proportions(
                X,
                sources.y,
                target.X,
                sources.domains,
                method=fitting.method,
                random_state=fitting.seed,
                sample_weight=sources.weights,
            )

    def read_labels(self) -> io.Labels | None:
        return self.target.read_labels(self.classes)

    def describe(self) -> Summary:
        sources, target, counts = self.sources, self.target, self.sources.counts
        missing = {"source": sources.missing, "target": target.encoder.finish()}
        notes = _record.notes_of(*sources.tables, target.table)
        if len(sources.X) < counts.sum():
            notes.append(
                f"Fitted on {len(sources.X):,} of {counts.sum():,} source rows, sampled by "
                f"source{' and class so that rare classes stay' * bool(self.classes)}. --max-rows "
                "changes this."
            )
        if len(target.X) < target.count:
            notes.append(
                f"Fitted on {len(target.X):,} of {target.count:,} target rows, sampled at random. "
                "The estimates come from that sample."
            )
        sizes = zip(sources.domain_names, counts.sum(axis=1).tolist(), strict=True)
        return Summary(
            command="adapt",
            task="classification" if self.classes else "regression",
            sources=[{"name": name, "rows": rows} for name, rows in sizes],
            target=target.table.name,
            label=sources.schema.label,
            classes=self.classes,
            n_source=int(counts.sum()),
            n_target=target.count,
            n_source_fitted=len(sources.X),
            n_target_fitted=len(target.X),
            features=[feature.name for feature in sources.schema.features],
            set_aside=sources.set_aside,
            missing_cells=missing,
            source_proportions=by_class(
                self.classes, counts.sum(axis=0)[: len(self.classes)] / counts.sum()
            ),
            method=self.fitting.method,
            seed=self.fitting.seed,
            notes=notes,
        )


@dataclass(frozen=True)
class TableFit:
    task: TableTask
    judged: Judged
    model: io.TableModel

    @property
    def judge(self) -> Any:
        return self.judged.judge

    def predict(self, decision: Decision, *, unadapted: bool) -> Iterator[PredictedRows]:
        target = self.task.target
        chunks = -(-target.count // target.table.chunk_rows)
        for X, found in track(_stream(self.model, target.encoder, decision), "Predicting", chunks):
            before = self.judged.unadapted(X, found.proba) if unadapted else None
            yield found._replace(unadapted=before)

    def assess(self, decision: Decision) -> Assessment:
        return self.judged.assess(decision)

    def explain(
        self, summary: Summary, predicted: Ints, labels: io.Labels | None
    ) -> tuple[Summary, Pictures]:
        sources, target = self.task.sources, self.task.target
        columns = self.judge.columns_
        X, X_target = map(columns.encode, (sources.X, target.X))
        moved = {column.name for column in self.judge.shift_.columns}
        shown = _compare.distributions(moved, columns.features, X.dense, X_target.dense)
        finite, seed = columns.finite, self.task.fitting.seed
        view = _compare.draw_map(
            finite(X), sources.codes, finite(X_target), predicted[target.positions], seed
        )
        diagnosis, places = self._diagnose(labels)
        diagnosis = self.judged.measure_bound(diagnosis)
        summary = replace(summary, diagnosis=diagnosis, places=places, distributions=shown)
        summary = with_words(summary, self.judge, is_used=self.judged.adapter is self.judge)
        return summary, Pictures(map=view, texts=changed_texts(summary, self.judge, target.X))

    def _diagnose(self, labels: io.Labels | None) -> tuple[Diagnosis, list[tuple[str, str]]]:
        """The bound for the source-only model, whose outputs in both domains are comparable."""
        sources, target = self.task.sources, self.task.target
        # The sample would miss most of a few labelled rows.
        if labels and len(rows := np.flatnonzero(labels.codes != MISSING)) <= len(target.X):
            target = _including(target, rows)
        kept, X, lines = target.positions, target.X, target.lines
        guesses = self.judged.guesses if target is self.task.target else self.judged.guess(X)
        return diagnose_outputs(
            self.judge.source_proba_,
            sources.codes,
            guesses.unadapted,
            labels.codes[kept] if labels else None,
            sources.classes + (labels.unknown if labels else []),
            (sources.places.__getitem__, lambda row: target.table.place(lines[row])),
            target_posteriors=guesses.posteriors,
            target_proportions=self.judge.proportions_,
            # The report needs two digits, which draws give sooner on large tables.
            max_outputs=None if max(len(sources.X), len(X)) <= 8_000 else 2_500,
        )


def _stream(
    model: io.TableModel, encoder: io.TableEncoder, decision: Decision, level: float | None = None
) -> Iterator[tuple[Any, PredictedRows]]:
    """Each chunk of the encoder's table: its features, and what the model says of them."""
    for rows in encoder.table.chunks([*encoder.columns, *encoder.ids]):
        ids, frame = {name: rows.cells[name] for name in encoder.ids}, encoder.encode(rows)
        X = model.as_fitted(frame)
        if doubts := doubts_of(model.estimator, X, decision, level):
            yield frame, PredictedRows(ids, doubts.proba, None, doubts.decisions, doubts)
        else:
            proba = io.predict_in_threads(model.estimator.predict_proba, X)
            yield frame, PredictedRows(ids, proba, decided=model.own_decisions(frame))


def _including(target: io.TargetTable, rows: Ints) -> io.TargetTable:
    """With these rows in its sample too."""
    if len(positions := np.union1d(target.positions, rows)) == len(target.positions):
        return target
    taken = target.table.take(positions, target.encoder.columns)
    X = io.TableEncoder(target.encoder.schema, target.table).encode(taken)
    return replace(target, X=X, positions=positions, lines=taken.lines)


def table_pool(model: Any, name: str, path: str, dialect: io.Dialect) -> Pool:
    model = model if isinstance(model, io.TableModel) else io.TableModel.around(model, name)
    table = io.open_table(path, dialect, model.schema.expected)

    def sample(rows: Ints, seed: int) -> tuple[Ints, Picker]:
        target = io.read_target(path, model.schema, io.Reading(dialect=dialect), seed)
        target = _including(target, rows)
        return target.positions, picker(model.estimator, model.as_fitted(target.X), seed)

    label = io.TableEncoder(model.schema, table).label or model.schema.label
    return Pool(table, label, [str(name) for name in getattr(model, "classes_", ())], sample)


def predict_table(model: Any, name: str, path: str, dialect: io.Dialect, emit: Emit) -> Summary:
    if released := format1.StoredTableModel.of(model):
        table = io.open_table(path, dialect, released.schema.migrated().expected)
        missing = released.predict_table(table, lambda ids, proba: emit(PredictedRows(ids, proba)))
    else:
        model = model if isinstance(model, io.TableModel) else io.TableModel.around(model, name)
        table = io.open_table(path, dialect, model.schema.expected)
        encoder = io.TableEncoder(model.schema, table)
        for _, found in track(_stream(model, encoder, emit.decision, emit.level), "Predicting"):
            emit(found)
        missing = encoder.finish()
    return Summary(command="predict", missing_cells={"target": missing}, notes=table.notes)
