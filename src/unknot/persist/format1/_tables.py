"""Format 1's model from the shell: an adapter, with the columns that it reads."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from unknot._storable import storable
from unknot._typing import Array, Floats
from unknot.data._cells import as_text
from unknot.io import TableEncoder
from unknot.io.tables._memory import in_memory
from unknot.io.tables._open import open_table
from unknot.io.tables._table import Table
from unknot.persist.format1._adapters import Stored
from unknot.persist.format1._columns import StoredFeature, StoredSchema


@storable("persist.1.table_model", shapes={"units": "width"})
@dataclass(frozen=True)
class StoredTableModel:
    schema: StoredSchema
    estimator: Any
    text_columns: tuple[str, ...] = ()
    """Categories that the estimator encodes itself."""
    units: Floats | None = None

    @classmethod
    def of(cls, model: Any) -> Self | None:
        """``model`` as it reads a table, if it comes from format 1."""
        if not isinstance(model, Stored):
            return model if isinstance(model, cls) else None
        named = hasattr(model, "feature_names_in_")
        positions = (f"feature_{i + 1}" for i in range(model.n_features_in_))
        columns = tuple(model.feature_names_in_ if named else positions)
        text = tuple(columns[position] for position in model._features.categories)
        features = tuple(
            StoredFeature(column, "number") for column in columns if column not in text
        )
        return cls(StoredSchema(features, columns, named), model, text)

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and not name.startswith("_"):
            return getattr(self.estimator, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def predict_proba(self, X: Any) -> Floats:
        is_path = isinstance(X, str | os.PathLike)
        table = open_table(X, expected=self.schema.migrated().expected) if is_path else in_memory(X)
        chunks: list[Floats] = []
        self.predict_table(table, lambda _, X: chunks.append(self.estimator.predict_proba(X)))
        return np.concatenate(chunks)

    def predict(self, X: Any) -> Array:
        return self.estimator.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_table(
        self, table: Table, emit: Callable[[dict[str, pl.Series], Any], object]
    ) -> dict[str, int]:
        """Emit each chunk's ids and features, and return each column's missing cells."""
        encoder = TableEncoder(self.schema.migrated(), table)
        text = {
            name: encoder.names.get(name) or table.require(name, "the model")
            for name in self.text_columns
        }
        for rows in table.chunks([*encoder.columns, *encoder.ids, *text.values()]):
            matrix = self.schema.as_matrix(encoder.encode(rows), len(rows))
            X: Any = matrix if self.units is None else matrix / self.units
            if hasattr(self.estimator, "feature_names_in_"):
                names = [feature.name for feature in self.schema.features]
                columns = dict(zip(names, map(pl.Series, matrix.T), strict=True))
                columns |= {name: as_text(rows.cells[own]) for name, own in text.items()}
                X = pl.DataFrame({name: columns[name] for name in self.schema.columns})
            emit({name: rows.cells[name] for name in encoder.ids}, X)
        return encoder.finish()


StoredTableModel.__name__ = "TableModel"  # As users know it.
