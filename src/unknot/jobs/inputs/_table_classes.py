"""Tables whose label is a class."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from unknot import io
from unknot._labels import MISSING
from unknot._typing import Floats, Ints
from unknot.data import sample_rows
from unknot.jobs import _compare
from unknot.jobs._predictions import PredictionWriter
from unknot.jobs._summary import Summary
from unknot.jobs.inputs._judged import JudgedTask
from unknot.jobs.inputs._tables import Tables
from unknot.report import Pictures

_SEARCHED_TEXTS, _SHOWN_TEXTS = 1_000, 5


class TableTask(JudgedTask):
    def __init__(self, tables: Tables) -> None:
        self.tables, self.fitting, self.given = tables, tables.fitting, tables.given
        sources, target = tables.sources, tables.target
        self.classes, self.codes = sources.classes, sources.codes
        self.domains, self.weights = sources.domains, sources.weights
        self.X_target, self.positions = target.X, target.positions

    def fit(self) -> io.TableModel:
        sources = self.tables.sources
        X, scaled = sources.declared(), sources.declared(standardise=True)
        self._fit(X, scaled, sources.origins, **self.tables.column_options())
        return io.TableModel(sources.schema, self.adapter)

    def read_labels(self) -> io.Labels | None:
        return self.tables.target.read_labels(self.classes)

    def predict(self, writer: PredictionWriter, compares: bool) -> Iterator[tuple[Floats, Floats]]:
        for ids, X in self.tables.chunks():
            proba = writer.predict(ids, X)
            yield proba, self._unadapted(X, proba) if compares else proba

    def explain(self, predicted: Ints, labels: io.Labels | None) -> tuple[Summary, Pictures]:
        sources, target, columns = self.tables.sources, self.tables.target, self.judge.columns_
        summary, sides = self.tables.compare(self.judge)
        X, X_target = map(columns.finite, sides)
        seed = self.fitting.seed
        view = _compare.draw_map(X, self.codes, X_target, predicted[self.positions], seed)
        # The sample would miss most of a few labelled rows.
        if labels and len(rows := np.flatnonzero(labels.codes != MISSING)) <= len(target.X):
            target = target.including(rows)
        diagnosis, places = self._diagnose(
            target.X,
            self._unadapted_sample if target.X is self.X_target else self._unadapted(target.X),
            labels and replace(labels, codes=labels.codes[target.positions]),
            (sources.places.__getitem__, lambda row: target.table.place(target.lines[row])),
            # The report needs two digits, which draws give sooner on large tables.
            max_outputs=None if max(len(sources.X), len(target.X)) <= 8_000 else 2_500,
        )
        words = getattr(self.judge, "words_", None)
        if words and self.adapter is not self.judge:  # No word moved that method's predictions.
            words = replace(words, moved=())
        texts = self._changed_texts(words.moved[0].column) if words and words.moved else []
        summary = replace(summary, diagnosis=diagnosis, places=places, words=words)
        return summary, Pictures(map=view, texts=texts)

    def _changed_texts(self, column: str) -> list[tuple[str, str]]:
        X = self.X_target[sample_rows(len(self.X_target), _SEARCHED_TEXTS, seed=0).rows]
        before = self.judge.predict_proba_source_only(X).argmax(axis=1)
        after, names = self.judge.predict_proba(X).argmax(axis=1), self.classes
        rows = np.flatnonzero((before != after) & X[column].is_not_null().to_numpy())[:_SHOWN_TEXTS]
        return [(f"{names[before[i]]} → {names[after[i]]}", X[column][int(i)]) for i in rows]
