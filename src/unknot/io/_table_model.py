"""A fitted estimator together with the columns that it reads."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, is_regressor
from threadpoolctl import threadpool_limits

from unknot._errors import InputError
from unknot._storable import storable
from unknot._threads import side_by_side
from unknot._typing import Array, Floats
from unknot.data._columns import Columns
from unknot.data._feature import Feature
from unknot.io._schema import Schema, TableEncoder
from unknot.io.tables._memory import in_memory
from unknot.io.tables._open import open_table

_SLICE_ROWS = 5_000


@storable("io.table_model")
@dataclass(frozen=True)
class TableModel:
    """What ``unknot adapt`` saves. It predicts from a data frame, a table's path, or an array
    with the source's columns in order. The estimator's fitted attributes show through."""

    schema: Schema
    estimator: Any

    @classmethod
    def around(cls, estimator: Any, name: str) -> "TableModel":
        """Give an estimator that was fitted in Python the columns that it knows."""
        can_predict = hasattr(estimator, "predict_proba") or predicts_amounts(estimator)
        if not (hasattr(estimator, "n_features_in_") and can_predict):
            raise InputError(
                f"{name} holds no fitted classifier or regressor. Fit it before saving it."
            )
        named = hasattr(estimator, "feature_names_in_")
        positions = (f"feature_{i + 1}" for i in range(estimator.n_features_in_))
        names = tuple(estimator.feature_names_in_ if named else positions)
        features = tuple(Feature(column, "number") for column in names)
        columns = getattr(estimator, "_columns", None)
        if columns is not None and columns.input_names is not None:
            names = tuple(map(str, columns.input_names))
            is_ours = isinstance(estimator.estimator, str | None)
            own = (*columns.features, *(Feature(text.name, "text") for text in columns.texts))
            features = own if is_ours else _as_held(columns, names)
        return cls(Schema(features, names, named), estimator)

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and not name.startswith("_"):
            return getattr(self.estimator, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def predict_proba(self, X: Any) -> Floats:
        return self._ask(self.estimator.predict_proba, X)

    def predict(self, X: Any) -> Array:
        if predicts_amounts(self.estimator) or getattr(self.estimator, "unknown", None) is not None:
            return self._ask(self.estimator.predict, X)
        return self.estimator.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_interval(self, X: Any, level: float = 0.9) -> Floats:
        return self._ask(partial(self.estimator.predict_interval, level=level), X)

    def predict_set(self, X: Any, level: float = 0.9) -> Array:
        return self._ask(partial(self.estimator.predict_set, level=level), X)

    def novelty(self, X: Any) -> Floats:
        return self._ask(self.estimator.novelty, X)

    def error_chances(self, X: Any) -> Floats:
        return self._ask(self.estimator.error_chances, X)

    def _ask(self, question: Callable[[Any], Floats], X: Any) -> Floats:
        is_path = isinstance(X, str | os.PathLike)
        table = open_table(X, expected=self.schema.expected) if is_path else in_memory(X)
        encoder = TableEncoder(self.schema, table)
        frames = (self.as_fitted(frame) for _, frame in encoder.frames())
        found = np.concatenate([predict_in_threads(question, frame) for frame in frames])
        encoder.finish()
        return found

    def as_fitted(self, frame: pl.DataFrame) -> Any:
        """An array, for an estimator that was fitted on one."""
        columns = getattr(self.estimator, "_columns", None)
        by_name = hasattr(self.estimator, "feature_names_in_") or (columns and columns.input_names)
        return frame if by_name else frame.to_numpy()


def predicts_amounts(model: Any) -> bool:
    return isinstance(model, BaseEstimator) and is_regressor(model)


def predict_in_threads(predict: Callable[[Any], Floats], X: Any) -> Floats:
    return np.concatenate(in_threads(predict, X))


def in_threads(predict: Callable[[Any], Any], X: Any) -> list[Any]:
    """Prediction is many small array steps, which only use every core when split by rows."""
    if (count := X.shape[0]) <= _SLICE_ROWS:
        return [predict(X)]
    slices = [X[start : start + _SLICE_ROWS] for start in range(0, count, _SLICE_ROWS)]
    with threadpool_limits(1, "blas"):
        return list(side_by_side(predict, slices))


def _as_held(columns: Columns, names: tuple[str, ...]) -> tuple[Feature, ...]:
    """A user's own pipeline reads every column, and in the form in which it was fitted."""
    return tuple(map(Feature, names, columns.input_kinds))
