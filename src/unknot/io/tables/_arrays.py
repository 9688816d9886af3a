"""Files of named arrays: NumPy's .npz and .npy, and MATLAB's .mat."""

import math
import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy
from numpy.lib import format as npy
from scipy import sparse

from unknot._errors import InputError
from unknot._labels import describe
from unknot._typing import Array
from unknot.io import _limits
from unknot.io.tables._memory import MatrixTable
from unknot.io.tables._table import Table

NPY_MAGIC = b"\x93NUMPY"
_LABEL_NAME = re.compile(r"(^|_)(y[st]?|labels?|targets?|class(es)?|gnd)($|_)", re.IGNORECASE)
_MATLAB_NESTED = ("struct", "object", "function", "opaque")
_OBJECTS = (
    "string, categorical and table variables can be read only by MATLAB. If one is needed, "
    "save it with cellstr or table2array."
)
Shape = tuple[int, ...]


class ArrayFile:
    """One matrix (or stack of images) in a file, and the vectors that have a value for each row.

    ``part`` picks among several by name: ``test`` means ``x_test`` and ``y_test``.
    """

    def __init__(self, path: Path, part: str | None = None, expected: Collection[str] = ()) -> None:
        self.path = path
        self.name = f"{path}:{part}" if part else str(path)
        self._variables: dict[str, IO[bytes]] = {}
        self._members: dict[str, Path | zipfile.Path] = {}
        self._stacked_last: set[str] = set()
        self._has_objects = False
        with self._reading():
            self.shapes = self._list()
        sizes = {key: math.prod(shape) for key, shape in self.shapes.items()}
        for key, size in sizes.items():
            _limits.VALUES.check(size, f"{path}, array {key!r}")

        keys = [key for key in self.shapes if not part or part.lower() in key.lower()]
        if not keys:
            raise InputError(
                f"{path} has no array for {part or 'the data'!r}. It holds "
                f"{describe(self.shapes) or 'nothing'}." + f" Its {_OBJECTS}" * self._has_objects
            )
        flat = [key for key in keys if len(self.shapes[key]) == 2]
        matrices = [key for key in keys if _is_matrix(self.shapes[key])]
        matrices = matrices or [key for key in flat if not _LABEL_NAME.search(key)][:1]
        vectors = [key for key in keys if _is_vector(self.shapes[key]) and key not in matrices]
        named = [key for key in vectors if key in expected]

        def merit(key: str) -> tuple[bool, bool, bool]:
            fits = any(self.shapes[key][0] == sizes[name] for name in named[:1])
            return fits, any(_split(key) == _split(name) for name in named), "train" in key

        self.matrix = max(matrices, key=merit, default=None)
        longest = max((sizes[key] for key in vectors), default=0)
        self.height = self.shapes[self.matrix][0] if self.matrix else longest
        self.vectors = [key for key in vectors if sizes[key] == self.height]
        self.unread = [key for key in keys if key != self.matrix and key not in self.vectors]
        labels = [key for key in self.vectors if _LABEL_NAME.search(key)]
        if self.matrix and len(matrices) > 1:
            # Splits of equal length: y_train belongs to x_train, and y_test does not.
            mine = [key for key in labels if _split(key) == _split(self.matrix)] or labels
            self.vectors = [key for key in self.vectors if key in mine or key not in labels]
            labels = mine
        labels = labels or [key for key in self.vectors if key.startswith("arr_")]
        self.label = labels[0] if len(labels) == 1 else None
        if named and named[0] not in self.vectors:
            raise InputError(
                f"{path}: {named[0]!r} has {sizes[named[0]]:,} values, but "
                f"{self.matrix!r} has {self.height:,} rows. Save one row per sample."
            )

    @property
    def notes(self) -> list[str]:
        read = describe(filter(None, [self.matrix, *self.vectors]))
        unread = (
            f"{self.name}: read {read} but not {describe(self.unread)}. "
            f"To choose, pass {self.path.name}:PART_OF_A_NAME."
        )
        return [unread] * bool(self.unread) + [f"{self.name}: {_OBJECTS}"] * self._has_objects

    def load(self, key: str) -> Any:
        with self._reading():
            if key in self._variables:
                array = scipy.io.loadmat(self._variables[key])[key]
            else:
                with self._members[key].open("rb") as file:
                    array = npy.read_array(file, allow_pickle=False)
        if array.dtype.kind in "cV":
            raise InputError(f"{self.path}: {key!r} is complex or structured. Save plain arrays.")
        return np.moveaxis(array, -1, 0) if key in self._stacked_last else array

    def vector(self, key: str) -> Array:
        array = self.load(key)
        array = (array.toarray() if sparse.issparse(array) else array).ravel()
        if array.dtype.kind == "O":  # a MATLAB cell array
            return np.array(["".join(map(str, np.ravel(cell))) for cell in array])
        # MATLAB pads the rows of a character matrix.
        return np.char.rstrip(array) if array.dtype.kind == "U" else array

    def table(self) -> Table:
        matrix = self.load(self.matrix) if self.matrix else np.empty((self.height, 0))
        if matrix.ndim > 2:
            matrix = matrix.reshape(self.height, math.prod(matrix.shape[1:]))
        table = MatrixTable(self.name, matrix, {key: self.vector(key) for key in self.vectors})
        table.label = self.label
        table.notes += self.notes
        return table

    def _list_matlab(self, file: IO[bytes]) -> dict[str, Shape]:
        if scipy.io.matlab.matfile_version(file)[0] == 2:
            raise InputError(f"{self.path} is a MATLAB 7.3 file. Save it with save(..., '-v7').")
        shapes = {}
        # One by one, since SciPy cannot even list a file that holds a string or a table.
        for key, variable in scipy.io.matlab.varmats_from_mat(file):
            try:
                [(_, shape, kind)] = scipy.io.whosmat(variable)
            except TypeError:
                self._has_objects = True
                continue
            is_text = kind in ("char", "cell")
            if key and (_is_vector(shape) if is_text else kind not in _MATLAB_NESTED):
                shapes[key], self._variables[key] = shape, variable
        lengths = {math.prod(shape) for shape in shapes.values() if _is_vector(shape)}
        self._stacked_last = {key for key in shapes if _is_stacked_last(shapes[key], lengths)}
        return shapes | {key: (shapes[key][-1], *shapes[key][:-1]) for key in self._stacked_last}

    def _list(self) -> dict[str, Shape]:
        with self.path.open("rb") as file:
            if file.peek(6).startswith(b"MATLAB"):
                return self._list_matlab(file)
            if file.peek(6).startswith(NPY_MAGIC):
                self._members = {"X": self.path}
            else:
                archive = zipfile.ZipFile(self.path)
                names = (name for name in archive.namelist() if name.endswith(".npy"))
                self._members = {n[:-4]: zipfile.Path(archive, n) for n in names}
        return {key: self._shape(key) for key in self._members}

    def _shape(self, key: str) -> Shape:
        with self._members[key].open("rb") as file:
            is_first = npy.read_magic(file) == (1, 0)
            read = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            shape, _, dtype = read(file)
        if dtype.hasobject:
            raise InputError(
                f"{self.path}: {key!r} holds Python objects, which cannot be read safely. "
                "Save it with .astype(str) or .astype(float)."
            )
        _limits.UNPACKED_BYTES.check(math.prod(shape) * dtype.itemsize, str(self.path))
        return shape

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:  # A damaged file can fail anywhere, in any way.
            raise InputError(
                f"{self.path} is cut short or damaged ({error}). Save it again."
            ) from None


def _is_matrix(shape: Shape) -> bool:
    return len(shape) > 1 and not _is_vector(shape)


def _is_vector(shape: Shape) -> bool:
    return len(shape) == 1 or (len(shape) == 2 and 1 in shape)


def _is_stacked_last(shape: Shape, lengths: set[int]) -> bool:
    """MATLAB's images are (H, W, N) or (H, W, channels, N). The labels tell, or else the shape."""
    if len(shape) < 3:
        return False
    if (shape[0] in lengths) != (shape[-1] in lengths):
        return shape[-1] in lengths
    if len(shape) == 3:
        return shape[0] == shape[1] != shape[2]
    return shape[2] in (1, 3) and shape[3] not in (1, 3)


def _split(key: str) -> str:
    """What follows the first word or letter: ``train`` in ``x_train``, ``s`` in ``Xs``."""
    return key.lower().partition("_")[2] if "_" in key else key.lower()[1:]
