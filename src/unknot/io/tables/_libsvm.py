"""LIBSVM text: a label, then ``index:value`` for each feature that is not zero."""

import io
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.datasets import load_svmlight_file

from unknot._errors import InputError
from unknot.io import _limits
from unknot.io.tables._memory import MatrixTable
from unknot.io.tables._table import Table, caution
from unknot.io.tables._text import TextFile

# A first or last feature in fewer rows than this may be absent from another file by chance.
_FEWEST_ROWS_TO_TELL = 10


def read_libsvm(file: TextFile, expected: Collection[str] = ()) -> Table:
    labels, bodies, numbers = [], [], []
    for number, line in file.lines():
        if words := line.partition("#")[0].split():
            labels.append("" if ":" in words[0] else words.pop(0))
            # The parser wants a numeric label, and ours may be text or absent.
            bodies.append(f"0 {' '.join(words)}\n".encode())
            numbers.append(number)
        _limits.ROWS.check(len(labels), str(file.path))
    if (matrix := _parse(bodies)) is None:
        number = next(n for n, body in zip(numbers, bodies, strict=True) if _parse([body]) is None)
        raise InputError(
            f"{file.path}, line {number} is not valid LIBSVM. "
            "Write a label, then index:value pairs with ascending indices."
        )

    first = 0 if (matrix.indices == 0).any() else 1
    _limits.COLUMNS.check(matrix.shape[1] - first, str(file.path))
    offset = _offset(str(file.path), matrix, first, expected)
    vectors = {"label": np.array(labels)} if any(labels) else {}
    table = MatrixTable(str(file.path), matrix[:, first:], vectors, first + offset)
    table.label = next(iter(vectors), None)
    table.sparse, table.unit, table.lines = True, "line", np.array(numbers)
    return table


def _offset(name: str, matrix: Any, first: int, expected: Collection[str]) -> int:
    """LIBSVM counts features from 1, and scikit-learn from 0. What to add to match the source."""
    indices = [int(found[1]) for c in expected if (found := re.fullmatch(r"feature_(\d+)", c))]
    if not indices or (offset := min(indices) - first) not in (-1, 1):
        return 0
    last = matrix.shape[1] - 1
    unmatched = np.sum(matrix.indices == (first if offset > 0 else last))
    counts = f"{name} counts its features from {first}, and the source from {first + offset}"
    if last + offset == max(indices) and unmatched >= min(_FEWEST_ROWS_TO_TELL, matrix.shape[0]):
        caution(f"{counts}. They were lined up: its {first} is the source's {first + offset}.")
        return offset
    caution(
        f"{counts}, or else one of them never uses feature 0. Features were matched by their "
        "index. If the files count differently, write both with the same zero_based."
    )
    return 0


def _parse(lines: list[bytes]) -> Any:
    with suppress(ValueError, OverflowError):
        return load_svmlight_file(io.BytesIO(b"".join(lines)), zero_based=True)[0]
