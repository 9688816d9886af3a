"""The predictions file that ``unknot adapt`` and ``unknot predict`` write."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import numpy as np
import polars as pl

import unknot
from unknot import io
from unknot._errors import InputError
from unknot._labels import encode
from unknot._typing import Floats, Ints
from unknot.data import as_text
from unknot.estimate import LEVEL, Doubts, judged_new
from unknot.jobs._decision import Decision

NamedColumns = Mapping[str, pl.Series]


@dataclass
class PredictionWriter:
    """Appends rows of ids and ``prediction`` to a CSV file. Classes have ``proba_<class>`` too,
    and the default method adds its doubts, or a number's ``low`` and ``high``."""

    file: IO[bytes]
    estimator: Any
    decision: Decision
    level: float | None = None
    unadapted: bool = False
    rows: int = 0

    def __post_init__(self) -> None:
        own = self.estimator
        if self.unadapted and not hasattr(own, "predict_source_only"):
            raise InputError(
                "The file holds no unadapted model. Only the default method keeps one; for a "
                "network, adapt with --method erm."
            )
        is_default = isinstance(own, unknot.RegressionAdapter) or hasattr(own, "new_class_share_")
        self._has_doubts = is_default and not self.unadapted
        if self.level is not None and not self._has_doubts:
            raise InputError("--level needs a model that the default method adapted. Leave it out.")
        self._level = LEVEL if self.level is None else self.level
        self._classes = [str(name) for name in getattr(own, "classes_", ())]

    def predict(self, ids: NamedColumns, X: Any) -> Floats:
        """Write these rows, and return their probabilities or their numbers."""
        if io.predicts_amounts(self.estimator):
            return self._predict_amounts(ids, X)
        if self._has_doubts:
            return self._predict_with_doubts(ids, X)
        own = self.estimator
        ask = own.predict_proba_source_only if self.unadapted else own.predict_proba
        proba, decided = io.predict_in_threads(ask, X), None
        # A user's own classifier need not predict its likeliest class.
        is_ours = isinstance(own, unknot.Adapter) and isinstance(own.estimator, str | None)
        if not is_ours and self.decision.threshold is None:
            ask = own.predict_source_only if self.unadapted else own.predict
            decided = encode(ask(X), own.classes_, "predict")
        self.write_probabilities(ids, proba, decided)
        return proba

    def _predict_amounts(self, ids: NamedColumns, X: Any) -> Floats:
        ask = self.estimator.predict_source_only if self.unadapted else self.estimator.predict
        if self._has_doubts:
            ask = partial(self.estimator.predict_with_interval, level=self._level)
        found = io.predict_in_threads(ask, X).reshape(X.shape[0], -1)
        # Ten digits hide the rounding that varies with the number of rows in a chunk.
        cells = (pl.Series(column, dtype=pl.Float64).round_sig_figs(10) for column in found.T)
        self._write(ids, dict(zip(("prediction", "low", "high"), cells, strict=False)))
        return found[:, 0].copy()

    def _predict_with_doubts(self, ids: NamedColumns, X: Any) -> Floats:
        if self.level is not None:
            self.estimator.predict_set(X[:1], self.level)  # Says why, if it is out of reach.
        decide = None if self.decision.threshold is None else self.decision.of
        ask = partial(self.estimator.doubts, level=self._level, decide=decide)
        doubts = Doubts.joined(io.in_threads(ask, X))
        self.write_probabilities(ids, doubts.proba, doubts.decisions, doubts)
        return doubts.proba

    def write_probabilities(
        self,
        ids: NamedColumns,
        proba: Floats,
        decided: Ints | None = None,
        doubts: Doubts | None = None,
    ) -> None:
        decided = self.decision.of(proba) if decided is None else decided
        unknown = self.estimator.unknown if doubts else None
        if doubts and unknown is not None:
            decided = np.where(judged_new(doubts.novelty), len(self._classes), decided)
        results = {"prediction": pl.Series([*self._classes, str(unknown)]).gather(decided)}
        for name, column in zip(self._classes, proba.T, strict=True):
            results[f"proba_{name}"] = pl.Series(column.astype(float).round(10))
        self._write(ids, results | (doubts.columns(self._classes) if doubts else {}))

    def _write(self, ids: NamedColumns, results: dict[str, pl.Series]) -> None:
        kept = {(f"input_{n}" if n in results else n): as_text(c) for n, c in ids.items()}
        io.write_csv(self.file, kept | results, header=not self.rows)
        self.rows += len(results["prediction"])
