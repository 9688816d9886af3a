"""Users' rows in their own containers: arrays, lists, sparse matrices and data frames."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from scipy import sparse
from sklearn.utils import _safe_indexing, check_array

from unknot._errors import InputError
from unknot._labels import as_exact_array, describe
from unknot._tensors import from_tensor
from unknot._typing import Array, Floats, Ints
from unknot.data._cells import match_names
from unknot.data._feature import as_strings

_FEWEST_ROWS_OF_A_LEVEL = 10


def as_frame(X: Any) -> Any:
    """A Narwhals frame, or None for any other container."""
    if isinstance(X, np.ndarray):
        return None
    if nw.dependencies.is_polars_lazyframe(X):
        raise InputError("A lazy frame has no rows yet. Call its collect() first.")
    if nw.dependencies.is_pandas_dataframe(X):
        counts = Counter(map(str, X.columns))
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise InputError(
                f"The frame has several columns named {describe(repeated)}, and columns are "
                "matched by name. Rename or drop the repeats."
            )
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def as_table(X: Any) -> Any:
    """As `as_frame`, but a plain list or series of texts is a frame of one column."""
    if not are_texts(X):
        return as_frame(X)
    return nw.from_native(pl.DataFrame({"text": as_strings(np.fromiter(X, object, len(X)))}))


def are_texts(X: Any) -> bool:
    return _is_flat(X) and any(isinstance(item, str) for item in X)


def _are_records(X: Any) -> bool:
    return _is_flat(X) and isinstance(next(iter(X), None), Mapping)


def _is_flat(X: Any) -> bool:
    is_vector = len(getattr(X, "shape", ())) == 1 and not sparse.issparse(X)
    return is_vector or isinstance(X, list | tuple)


def cells_of(frame: Any, name: Any) -> Array:
    """One column of a Narwhals frame. A duration is in seconds, whatever its resolution."""
    return in_seconds(as_exact_array(frame.to_native()[name]))


def in_seconds(cells: Array) -> Array:
    return cells / np.timedelta64(1, "s") if cells.dtype.kind == "m" else cells


def with_names(X: Any, names: Sequence[Any]) -> Any:
    """A frame with only those of the named columns that it has, in that order and spelling."""
    if (frame := as_frame(X)) is None or (given := frame.columns) == list(names):
        return X
    found, positions = match_names(names, given, "X"), {name: j for j, name in enumerate(given)}
    frame = frame[:, [positions[own] for own in found.values()]]
    return frame.rename({own: name for name, own in found.items() if own != name}).to_native()


def declared_levels(X: Any) -> dict[str, tuple[list[Any], bool]]:
    """The levels of each categorical column of a pandas frame, and whether they are ordered.

    They are saved with a model, so they are left out if one is rare enough to name a person.
    """
    levels = {}
    for name, cells in X.items() if nw.dependencies.is_pandas_dataframe(X) else ():
        if cells.dtype == "category":
            is_plain = cells.cat.categories.inferred_type in ("string", "integer", "floating")
            is_kept = is_plain and cells.value_counts().min() >= _FEWEST_ROWS_OF_A_LEVEL
            levels[str(name)] = cells.cat.categories.tolist() if is_kept else [], cells.cat.ordered
    return levels


def with_categories(X: Any, levels: Mapping[str, tuple[list[Any], bool]]) -> Any:
    """A pandas frame with the categorical columns, and the codes, that `declared_levels` found."""
    if not (levels and nw.dependencies.is_pandas_dataframe(X)):
        return X
    X = X.copy(deep=False)
    for name, own in match_names([*levels], X.columns, "X").items():
        (known, ordered), cells = levels[name], X[own].astype("category")
        X[own] = cells.cat.set_categories(
            [*dict.fromkeys([*known, *cells.cat.categories])], ordered
        )
    return X


def without_mask(X: Any) -> Any:
    """NaN for a masked cell, which scikit-learn would read as the value under the mask."""
    return X.astype(float).filled(np.nan) if np.ma.is_masked(X) else X


def as_numbers(X: Any, name: str) -> Any:
    """A float array, or a sparse matrix in rows."""
    if _are_records(X):
        raise InputError(
            f"{name} holds a dict for each row, and a key that a row lacks could be zero or "
            "missing. Pass a data frame. A pipeline that needs dicts can start with "
            "FunctionTransformer(pandas.DataFrame.to_dict, kw_args={'orient': 'records'})."
        )
    X = in_seconds(X) if isinstance(X, np.ndarray) else from_tensor(X)
    try:
        return check_array(
            without_mask(X),
            accept_sparse="csr",
            dtype=float,
            ensure_all_finite="allow-nan",
            input_name=name,
        )
    except ValueError as error:
        hint = " Pass categorical columns in a data frame." if "string" in str(error) else ""
        raise InputError(f"{name} cannot be used as features: {error}{hint}") from None


def count_rows(X: Any) -> int:
    if (frame := as_frame(X)) is not None:
        return len(frame)
    if isinstance(X, Mapping) and not hasattr(X, "shape"):  # One sparse format is a dict.
        raise InputError("X must be a table of rows, not a dict. Make a data frame of it.")
    if not hasattr(X, "shape") and hasattr(X, "__len__"):
        return len(X)
    if not (shape := X.shape if hasattr(X, "shape") else np.asarray(X).shape):
        raise InputError(f"X must be a table of rows, not {type(X).__name__}.")
    return shape[0]


def take_rows(X: Any, rows: Ints | slice) -> Any:
    if sparse.issparse(X):
        return X.tocsr()[rows]
    return _safe_indexing(X if hasattr(X, "__getitem__") else np.asarray(X), rows)


def replace_columns(X: Any, values: Mapping[Any, Floats]) -> Any:
    """A copy of ``X``. The keys are a frame's column names, or an array's positions."""
    if (frame := as_frame(X)) is not None:
        backend = nw.get_native_namespace(frame)
        new = [nw.new_series(name, column, backend=backend) for name, column in values.items()]
        return frame.with_columns(new).to_native()
    array = np.array(X.toarray() if sparse.issparse(X) else without_mask(from_tensor(X)), float)
    for position, column in values.items():
        array[:, position] = column
    return type(X)(array) if sparse.issparse(X) else array
