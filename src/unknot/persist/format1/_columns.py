"""Format 1's columns, for a model from the shell. Today's encoder reads their cells."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from unknot import io
from unknot._storable import storable
from unknot._typing import Floats
from unknot.data import _feature, as_text

_NO_VALUE = ["?", "na", "n/a", "#n/a", "<na>", "nan", "null"]


@storable("persist.1.feature")
@dataclass(frozen=True)
class StoredFeature:
    name: str
    kind: Literal["number", "flag", "category"]
    categories: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return len(self.categories) if self.kind == "category" else 1


@storable("persist.1.schema")
@dataclass(frozen=True)
class StoredSchema:
    features: tuple[StoredFeature, ...]
    columns: tuple[str, ...]
    """Every column of the first source, in order, for tables that match by position."""
    named: bool = True
    label: str | None = None
    ids: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return sum(feature.width for feature in self.features)

    def migrated(self) -> io.Schema:
        features = tuple(
            _feature.Feature(f.name, f.kind, tuple(sorted({*map(_feature.key_of, f.categories)})))
            for f in self.features
        )
        return io.Schema(features, self.columns, self.named, self.label, self.ids)

    def as_matrix(self, frame: pl.DataFrame, height: int) -> Floats:
        """With an indicator for each category, and NaN for the gaps among numbers."""
        blocks = [np.empty((height, 0))]
        for feature, cells in zip(self.features, frame.iter_columns(), strict=True):
            if feature.kind == "category":
                position = {key: index for index, key in enumerate(feature.categories)}
                codes = _as_keys(cells).replace_strict(position, default=-1, return_dtype=pl.Int32)
                blocks.append(codes.to_numpy()[:, None] == np.arange(feature.width))
            else:
                blocks.append(cells.cast(pl.Float64).to_numpy()[:, None])
        return np.hstack(blocks)


def _as_keys(cells: pl.Series) -> pl.Series:
    """The form in which the categories were stored, with "" for a missing one."""
    keys = (
        as_text(cells)
        .str.normalize("NFKC")
        .str.replace_all(r"\x1b\[[0-9;]*m|[\x00\u200b\ufeff]", "")
        .str.replace_all(r"\s+", " ")
        .str.strip_chars()
        .str.to_lowercase()
        .str.replace(r"^(-?\d+)\.0+$", "${1}")
    )
    return keys.set(keys.is_in(_NO_VALUE), "")
