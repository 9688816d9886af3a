"""The one encoder: users' rows, from any container or file, as a `Matrix`."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from unknot._errors import DataWarning, InputError
from unknot._labels import describe
from unknot._storable import storable
from unknot._typing import Array, Floats, Ints
from unknot.data._cells import match_names
from unknot.data._containers import (
    are_texts,
    as_frame,
    as_numbers,
    as_table,
    cells_of,
    replace_columns,
)
from unknot.data._feature import LARGEST_NUMBER, Feature, Kind
from unknot.data._matrix import Matrix
from unknot.data._role_steps import decide_role, explain
from unknot.data._roles import SourceColumn, declared_type
from unknot.data._sampling import sample_rows
from unknot.data._tally import Tally
from unknot.data._vocabulary import Vocabulary, as_texts

MOST_INDICATORS, _MOST_DENSE_WORDS = 100, 300
_NARROW_COLUMNS, _NARROW_CELLS = 1024, 2**26
_MOST_DENSE_CELLS = 2**30
_MEDIAN_ROWS, _CENTRE_ROWS = 100_000, 1_000


@storable("data.columns", shapes={"positions": "features", "medians": "features"})
@dataclass(eq=False)
class Columns:
    """How to encode rows: learnt from the source, and applied alike to every later row."""

    n_inputs: int
    input_names: list[Any] | None
    """Every column of the source's frame. None for an array."""
    features: list[Feature]
    positions: list[int]
    """Where each of the features is among the input columns."""
    set_aside: dict[str, str] = field(default_factory=dict)
    input_kinds: list[Kind] = field(default_factory=list)
    """How the source's frame held each column, which is how a user's own pipeline needs it."""
    is_sparse: bool = False
    medians: Floats = field(default_factory=lambda: np.empty(0))
    indicators: dict[int, Ints] = field(default_factory=dict)
    """For each category, the codes that `finite` gives a column, with -1 for a missing cell."""
    units: Floats | None = None
    """If set, `finite` divides its columns by these."""
    texts: list[Vocabulary] = field(default_factory=list)
    encoder: Any = None
    """A fitted transformer from texts to vectors, which go beside the words."""
    most_dense_words: int = _MOST_DENSE_WORDS
    embedding_length: float = 0.3
    """Beside words of length 1. Any longer, and an embedding's topic misleads self-training."""
    embedding_centres: Floats | None = None
    """Each text column's mean. With some encoders it is most of every vector's length."""

    @classmethod
    def learn(
        cls,
        X: Any,
        X_target: Any = None,
        domains: Ints | None = None,
        kinds: Mapping[str, Kind] | None = None,
    ) -> Self:
        """Find each column's role, unless ``kinds`` names the features and what they are."""
        return cls.learn_and_encode(X, X_target, domains, kinds)[0]

    @classmethod
    def learn_and_encode(
        cls,
        X: Any,
        X_target: Any = None,
        domains: Ints | None = None,
        kinds: Mapping[str, Kind] | None = None,
        encoder: Any = None,
    ) -> tuple[Self, Matrix]:
        if (frame := as_table(X)) is None:
            columns = cls._of_array(X := as_numbers(X, "X"))
        else:
            kinds = {"text": "text"} if are_texts(X) else kinds
            columns = cls._of_frame(frame, as_table(X_target), domains, kinds)
        if encoder is not None:
            columns._fit_encoder(encoder, frame)
        matrix = columns.encode(X)
        sample = matrix.dense[sample_rows(len(matrix), _MEDIAN_ROWS, seed=0).rows]
        columns.medians = np.array([_median(column) for column in sample.T])
        columns.indicators = {
            int(j): _common_codes(matrix.dense[:, j]) for j in np.flatnonzero(columns.cardinalities)
        }
        return columns, matrix

    @classmethod
    def _of_array(cls, X: Any) -> Self:
        height, width = X.shape
        if sparse.issparse(X) and (width > _NARROW_COLUMNS or height * width > _NARROW_CELLS):
            return cls(width, None, [], [], is_sparse=True)
        features = [Feature(f"feature_{j + 1}", "number") for j in range(width)]
        return cls(width, None, features, list(range(width)))

    @classmethod
    def _of_frame(
        cls, frame: Any, target: Any, domains: Ints | None, kinds: Mapping[str, Kind] | None
    ) -> Self:
        if 0 in frame.shape:
            raise InputError(f"X cannot be used as features: its shape is {frame.shape}.")
        roles: list[Feature | str] = []
        held: list[Kind] = []
        names = list(frame.columns)
        in_target = {} if target is None else match_names(names, target.columns, "X_target")

        def target_cells(name: Any) -> Array | None:
            if target is None:
                return None
            return cells_of(target, in_target[name]) if name in in_target else np.empty(0)

        for name, dtype in frame.schema.items():
            column = SourceColumn(str(name), cells_of(frame, name), declared_type(dtype), domains)
            held.append(_how_held(dtype, column.cells))
            column.target_cells = target_cells(name)
            if column.type == "string" and _are_digits(column.cells):
                column.type = "category"  # Only someone who means codes keeps them as text.
            # A frame's only column is the feature, even if it happens to count the rows.
            column.forced = frame.shape[1] == 1 and column.type == "number"
            roles.append(decide_role(column) if kinds is None else column.as_feature(kinds[name]))
        used = {j: role for j, role in enumerate(roles) if isinstance(role, Feature)}
        features = {j: role for j, role in used.items() if role.kind != "text"}
        set_aside = {str(names[j]): role for j, role in enumerate(roles) if isinstance(role, str)}
        if not used:
            raise InputError(f"X has no column to learn from.{explain(set_aside)}")
        texts = [
            Vocabulary.learn(used[j].name, cells_of(frame, names[j]), target_cells(names[j]))
            for j in used
            if j not in features
        ]
        return cls(
            len(names), names, [*features.values()], [*features], set_aside, held, texts=texts
        )

    def _fit_encoder(self, encoder: Any, frame: Any) -> None:
        if not self.texts:
            raise InputError(
                "An encoder needs a column of free text, and there is none. Pass the texts as a "
                "column of a data frame, or name it with --text."
            )
        self.encoder = encoder.fit(as_texts(cells_of(frame, self._text_keys(frame)[0])).to_list())
        if getattr(encoder, "modality_", "text") != "text":
            raise InputError(f"The encoder {encoder.name_} is for images, and these are texts.")
        rows = sample_rows(len(frame), _CENTRE_ROWS, seed=0).rows
        columns = (cells_of(frame, key)[rows] for key in self._text_keys(frame))
        self.embedding_centres = np.array([self._embed(cells).mean(axis=0) for cells in columns])

    def _embed(self, cells: Array) -> Floats:
        return normalize(self.encoder.transform(as_texts(cells).to_list()).astype(float))

    @property
    def names(self) -> list[str]:
        """The name of each dense column."""
        return [feature.name for feature in self.features]

    @property
    def cardinalities(self) -> Ints:
        """For each dense column, the number of codes, or 0 for a number or a flag."""
        return np.array([len(f.categories) + (f.kind == "category") for f in self.features], int)

    def encode(self, X: Any, name: str = "X", owner: str = "the model") -> Matrix:
        if self.input_names is not None and (frame := as_table(X)) is not None:
            return Matrix(self._encode_frame(frame, name), self._encode_texts(frame, name))
        if self.indicators or self.texts:
            raise InputError(
                f"{name} must be a data frame, since the source had categories or text."
            )
        numbers = as_numbers(X, name)
        if numbers.shape[1] != self.n_inputs:
            hint = " In a pipeline, use unknot.make_pipeline." if name == "X_target" else ""
            raise InputError(
                f"{name} has {numbers.shape[1]} features, but {owner} is expecting "
                f"{self.n_inputs} features as input.{hint}"
            )
        if self.is_sparse:
            rows = sparse.csr_array(numbers, copy=True)
            rows.sum_duplicates()
            rows.data = np.nan_to_num(_without_absurd(rows.data, name))
            return Matrix(np.empty((rows.shape[0], 0)), rows)
        dense = numbers.toarray() if sparse.issparse(numbers) else numbers
        dense = dense[:, self.positions] if self.set_aside else dense
        return Matrix(np.ascontiguousarray(_without_absurd(dense, name)))

    def _encode_frame(self, frame: Any, name: str) -> Floats:
        names = self._keys(frame, name)
        if not len(frame):
            raise InputError(f"{name} cannot be used as features: it has no rows.")
        dense = np.empty((len(frame), len(names)), order="F")
        for j, (feature, column) in enumerate(zip(self.features, names, strict=True)):
            cells = cells_of(frame, column)
            if feature.would_round(cells):
                raise InputError(
                    f"Column {feature.name!r} of {name} holds floats, which round its long codes. "
                    "Load it as text, or as integers that allow gaps, such as pandas' Int64."
                )
            tally = Tally(feature)
            dense[:, j] = tally.read(cells, partial(_place, name, column))
            if feature.kind != "category":
                tally.report()
        return np.ascontiguousarray(dense)

    def _encode_texts(self, frame: Any, name: str) -> sparse.csr_array | None:
        columns = [cells_of(frame, key) for key in self._text_keys(frame, name)]
        blocks = [text.encode(cells) for text, cells in zip(self.texts, columns, strict=True)]
        if self.encoder is not None:
            for j, cells in enumerate(columns):
                centre = 0 if self.embedding_centres is None else self.embedding_centres[j]
                vectors = normalize(self._embed(cells) - centre)
                blocks.append(sparse.csr_array(self.embedding_length * vectors))
        return sparse.hstack(blocks, format="csr") if blocks else None

    def _keys(self, frame: Any, name: str = "X") -> list[Any]:
        """What each dense column is called in the user's container."""
        if frame is None:
            return self.positions
        if self.input_names is None:
            return list(frame.columns)
        return self._own_names(frame, self.names, name)

    def _text_keys(self, frame: Any, name: str = "X") -> list[Any]:
        return self._own_names(frame, [text.name for text in self.texts], name)

    def _own_names(self, frame: Any, wanted: list[str], name: str) -> list[Any]:
        # A column that is set aside keeps its name too, and so cannot stand in for a feature.
        found = match_names([*map(str, self.input_names or ())], frame.columns, name)
        if absent := [column for column in wanted if column not in found]:
            hint = " If one is the label, drop it from X." if name == "X_target" else ""
            raise InputError(f"{name} lacks the source's columns {describe(absent)}.{hint}")
        return [found[column] for column in wanted]

    def finite(self, matrix: Matrix) -> Floats:
        """A plain array: medians for missing cells, indicators for categories, common words."""
        dense = matrix.dense
        missing = np.isnan(dense)
        finite = np.where(missing, self.medians, dense) if missing.any() else dense
        if self.indicators:
            blocks = list(finite.T[:, :, None])
            for j, codes in self.indicators.items():
                blocks[j] = np.where(missing[:, j], -1, dense[:, j])[:, None] == codes
            finite = np.hstack(blocks, dtype=float)
        if matrix.sparse is not None and self.texts:
            ranks = np.concatenate([np.arange(len(text.terms)) for text in self.texts])
            rare = np.flatnonzero(ranks >= self.most_dense_words)
            common = np.delete(np.arange(matrix.sparse.shape[1]), rare)
            finite = np.hstack([finite, matrix.sparse[:, common].toarray()])
        elif matrix.sparse is not None:
            if np.prod(matrix.sparse.shape, dtype=float) > _MOST_DENSE_CELLS:
                raise InputError(
                    f"This method needs dense rows, and a sparse {matrix.sparse.shape} matrix is "
                    "too large for that. Use AutoAdapter's own classifier, or reduce the matrix "
                    "first, as in unknot.make_pipeline(TruncatedSVD(200), adapter)."
                )
            finite = matrix.sparse.toarray()
        return finite if self.units is None else finite / self.units

    def is_held_as_number(self, column: int) -> bool:
        """Whether the user's own container has this dense column as numbers, and not as codes."""
        return self.is_held_as(column, "number")

    def is_held_as(self, column: int, *kinds: Kind) -> bool:
        held = self.input_kinds[self.positions[column]] if self.input_kinds else "number"
        return held in kinds and self.features[column].kind in kinds

    def with_values(self, X: Any, values: Mapping[int, Floats]) -> Any:
        """A copy of the user's own rows, with new numbers in some of the dense columns."""
        keys = self._keys(as_frame(X))
        return replace_columns(X, {keys[j]: column for j, column in values.items()})


def column_units(X: Floats, X_target: Floats) -> Floats:
    """What to divide each column by before measuring distances. Missing cells are allowed.

    It is the standard deviation over both domains, but at least an eighth of the range: a column
    that is nearly constant, like an image's corner, would otherwise make outliers of a few rows.
    """
    known = np.ma.masked_invalid(np.vstack([X, X_target]))
    span = (known.max(axis=0) - known.min(axis=0)).filled(0)
    return np.where(span > 0, np.maximum(known.std(axis=0).filled(0), span / 8), 1.0)


def _how_held(dtype: Any, cells: Array) -> Kind:
    if dtype.is_temporal():
        return "text"
    if dtype.is_numeric() or cells.dtype.kind in "iuf":
        return "number"
    return "flag" if declared_type(dtype) == "flag" or cells.dtype.kind == "b" else "text"


def _are_digits(cells: Array) -> bool:
    texts = [cell for cell in cells[:1000] if isinstance(cell, str)]
    return bool(texts) and all(map(str.isdecimal, texts))


def _place(name: str, column: Any, row: int) -> str:
    return f"{name}, row {row}, column {column!r}"


def _without_absurd(values: Floats, name: str) -> Floats:
    if not (absurd := (values > LARGEST_NUMBER) | (values < -LARGEST_NUMBER)).any():
        return values
    message = f"{name} holds {values[absurd][0]:g}. Numbers that large count as missing."
    warnings.warn(message, DataWarning, stacklevel=5)
    return np.where(absurd, np.nan, values)


def _median(column: Floats) -> float:
    known = column[~np.isnan(column)]
    return float(np.median(known)) if len(known) else 0.0


def _common_codes(column: Floats) -> Ints:
    codes, counts = np.unique(np.nan_to_num(column, nan=-1).astype(int), return_counts=True)
    return np.sort(codes[np.argsort(-counts, kind="stable")[:MOST_INDICATORS]])
