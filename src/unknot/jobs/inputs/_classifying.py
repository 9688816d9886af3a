"""Predicting classes, and scoring them by the target's own labels."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

import numpy as np

from unknot import io
from unknot._labels import MISSING
from unknot._typing import Array, Floats, Ints
from unknot.jobs._predictions import PredictionWriter
from unknot.jobs._scores import count_labels
from unknot.jobs._stage import stage
from unknot.jobs._summary import Summary
from unknot.jobs.inputs._task import AdaptTask
from unknot.report import Pictures
from unknot.results import Assessment, counted


class ClassTask(AdaptTask):
    adapter: Any
    """Once fitted, the estimator that predicts."""

    @abstractmethod
    def read_labels(self) -> io.Labels | None:
        """The target's own labels, for scoring."""

    @abstractmethod
    def predict(self, writer: PredictionWriter, compares: bool) -> Iterator[tuple[Floats, Floats]]:
        """Write each chunk. Yields its probabilities, and the unadapted ones if it ``compares``."""

    @abstractmethod
    def assess(self) -> Assessment:
        """Without the target's own labels."""

    @abstractmethod
    def explain(self, predicted: Ints, labels: io.Labels | None) -> tuple[Summary, Pictures]:
        """The inputs, the bound and the columns, and the rows that the page shows."""

    def apply(self, file: IO[bytes]) -> tuple[Summary, Pictures]:
        labels, writer = self.read_labels(), PredictionWriter(file, self.adapter, self.decision)
        known = labels.codes != MISSING if labels else np.zeros(0, bool)
        # A target may have millions of rows, so only what the labels can score is kept.
        scores, n_scored = np.empty((known.sum(), len(self.classes)), np.float32), 0
        after, before = [], []
        for proba, unadapted in self.predict(writer, compares=labels is not None):
            after.append(self.decision.of(proba).astype(np.int16))
            if labels:
                before.append(self.decision.of(unadapted).astype(np.int16))
                labelled = proba[known[writer.rows - len(proba) : writer.rows]]
                scores[n_scored : n_scored + len(labelled)] = labelled
                n_scored += len(labelled)
        with stage("Assessing"):
            found, predicted = replace(self.assess(), n_rows=writer.rows), np.concatenate(after)
            if labels:
                found = self._scored(found, labels.codes, predicted, np.concatenate(before), scores)
            summary, pictures = self.explain(predicted, labels)
        summary = count_labels(summary, labels)
        return replace(summary, assessment=found, n_target_labelled=found.n_labelled), pictures

    def _scored(
        self, found: Assessment, y: Ints, after: Ints, before: Ints, scores: Array
    ) -> Assessment:
        """Both models, by the labels of the rows that did not train."""
        known, is_free = y != MISSING, np.ones(len(y), bool)
        if self.given:
            is_free[self.given.answered] = False
        found = replace(found, n_labelled=int(np.sum(known | ~is_free)))
        if found.n_labelled <= found.n_trained:
            return found
        if self.given:
            _note_disagreement(y[self.given.rows], self.given.codes)
            scores = scores[is_free[known]]
        return counted(found, y[is_free], after[is_free], before[is_free], scores)


def _note_disagreement(own: Ints, given: Ints) -> None:
    if count := int(np.sum((own != given) & (own != MISSING) & (given != MISSING))):
        io.caution(
            f"--labels and the target's own label column differ in {io.counted(count, 'row')}. "
            "The model learnt from the former, and is scored by the latter."
        )
