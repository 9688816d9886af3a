"""Label columns: from the spellings in a file to classes."""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import polars as pl

from unknot._errors import InputError
from unknot._labels import MISSING, MOST_CODES, are_amounts, describe
from unknot._typing import Array, Ints
from unknot.data._cells import NO_VALUE, as_text, fold, tidy
from unknot.io import _limits
from unknot.io.tables._table import Table, caution, counted

_UNLABELLED = ("", "?")
# How databases, pandas and spreadsheets write a gap. "Null" and "N/A" can be real answers.
_GAPS = ("NULL", "null", "nan", "NaN", "NAN", "<NA>", "#N/A", "\\N")
_NUMBER = re.compile(r"[+-]?(0|[1-9]\d*|(?=\.\d))([.,]\d+|\.)?([eE][+-]?\d{1,2})?", re.ASCII)
_MOST_SPELLINGS = 100_000
_MOST_FRACTIONS = 20


def canonical(spelling: str) -> str:
    """``1``, ``1.0`` and ``1e0`` are one name. Codes like ``007`` stay as they are."""
    text = tidy(spelling)
    number = text.replace("−", "-")
    # 1,000 could be one or a thousand, so it stays text.
    if not _NUMBER.fullmatch(number) or re.search(r",\d{3}$", number):
        return text
    value = Decimal(number.replace(",", "."))
    return str(int(value)) if value == int(value) else text


def is_gap(name: str) -> bool:
    return name.lower() in NO_VALUE or name in _GAPS


def _look(name: str) -> str:
    """The same for names that were probably meant as one."""
    return fold(name).replace(" ", "").rstrip(".") if name.strip(string.punctuation) else name


@dataclass(frozen=True)
class Spellings:
    """A column with few distinct values, read from every row."""

    table: Table
    column: str
    values: list[str]
    first_lines: list[int]
    codes: Ints
    """Each row's position in ``values``."""

    @classmethod
    def read(cls, table: Table, column: str) -> "Spellings":
        seen: dict[str, int] = {}
        first_lines, codes = [], []
        for rows in table.chunks([column]):
            if rows.cells[column].dtype.is_nested():
                raise InputError(f"{table.name}: column {column!r} holds lists, not single values.")
            text = as_text(rows.cells[column])
            firsts = text.arg_unique().to_numpy()
            for value, line in zip(text.gather(firsts), rows.lines[firsts], strict=True):
                if value not in seen:
                    seen[value] = len(seen)
                    first_lines.append(int(line))
            if len(seen) > _MOST_SPELLINGS:
                raise InputError(
                    f"{table.name}: column {column!r} has over {_MOST_SPELLINGS:,} distinct "
                    "values, too many for classes or groups. Choose another column, or bin it."
                )
            codes.append(text.replace_strict(seen, return_dtype=pl.Int32).to_numpy())
        return cls(table, column, list(seen), first_lines, np.concatenate(codes))

    @property
    def names(self) -> list[str]:
        return [canonical(value) for value in self.values]

    def place(self, index: int) -> str:
        return self.table.place(self.first_lines[index], self.column)


def typed(names: Sequence[str]) -> Array:
    """Class names as a model's labels: integers if they all are."""
    if all(_is_integer(name) for name in names):
        return np.array([int(name) for name in names])
    return np.array(names, dtype=object)


def in_order(names: set[str]) -> list[str]:
    return sorted(names, key=int) if all(map(_is_integer, names)) else sorted(names)


def _is_integer(name: str) -> bool:
    return re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) is not None


def find_classes(
    columns: Sequence[Spellings], *, exact: bool = False, is_told: bool = False
) -> list[str]:
    """The classes in the sources' label columns, in order. ``exact`` takes each as written.

    ``is_told`` if the user has said that they are classes, however many they are.
    """
    names = {name for column in columns for name in column.names} - set(_UNLABELLED)
    words = {name for name in names if not _NUMBER.fullmatch(name)}
    if len(names - words) > 1 and all(word.lower() in NO_VALUE for word in words):
        names -= words  # Among numbers, NA is how R writes a gap. Among words, it is a class.
    if len(classes := {name for name in names if name not in _GAPS}) > 1:
        names = classes

    place = f"{columns[0].table.name}, column {columns[0].column!r}"
    fractions = sorted(name for name in names - words if not _is_integer(name))
    rows = sum(len(column.codes) for column in columns)
    if len(fractions) > min(_MOST_FRACTIONS, rows / 3):
        raise InputError(
            f"{place} holds continuous values ({describe(fractions, 3)}), but this needs classes. "
            "Choose another column with --label, or give adapt or diagnose --task regression."
        )
    if len(names) > MOST_CODES and not (exact or is_told or words or fractions):
        _refuse_amounts(columns, names, place)
    _limits.CLASSES.check(len(names), place)
    if len(names) < 2:
        found = f"only the class {describe(names)}" if names else "no labels"
        raise InputError(f"{place} holds {found}. A source needs two classes or more.")
    if rows >= 10 and len(names) > 0.9 * rows:
        raise InputError(
            f"{place} differs in nearly every row. Name the class column with --label."
        )
    if not exact:
        refuse_lookalikes(
            (n, own.place(at)) for own in columns for at, n in enumerate(own.names) if n in names
        )
    return in_order(names)


def _refuse_amounts(columns: Sequence[Spellings], names: set[str], place: str) -> None:
    """Hundreds of whole numbers are classes only if they count classes of much the same size."""
    sizes = Counter[str]()
    for column in columns:
        for name, size in zip(column.names, np.bincount(column.codes), strict=True):
            sizes[name] += size
    are_even = 2 * min(sizes[name] for name in names) >= sizes.total() / len(names)
    if are_amounts(list(map(int, names))) or not are_even:
        raise InputError(
            f"{place} holds {len(names):,} different whole numbers, as prices or counts do. "
            "Pass --exact-labels if each is a class."
        )


def refuse_lookalikes(labels: Iterable[tuple[str, str]]) -> None:
    """Each label comes with where it stands."""
    first: dict[str, tuple[str, str]] = {}
    for name, place in labels:
        other, earlier = first.setdefault(_look(name), (name, place))
        if other != name:
            raise InputError(
                f"The labels {other!r} ({earlier}) and {name!r} ({place}) differ only in case, "
                "spaces or a full stop. Spell them alike, or pass --exact-labels if they are "
                "different classes."
            )


@dataclass(frozen=True)
class Labels:
    codes: Ints
    """Each row's class, or ``MISSING``. Codes past the known classes index ``unknown``."""
    unknown: list[str]
    first_unlabelled: str | None
    """The place of the first row without a label."""


def match_labels(column: Spellings, classes: Sequence[str]) -> Labels:
    """Each row's position in ``classes``, with a warning for every liberty taken."""
    position = {name: index for index, name in enumerate(classes)}
    by_look = defaultdict(list)
    for name in classes:
        by_look[_look(name)].append(name)
    plain = set(column.values)
    codes, unknown, first_unlabelled = [], [], None
    for index, (value, name) in enumerate(zip(column.values, column.names, strict=True)):
        if name not in position and len(by_look[_look(name)]) == 1:
            name = by_look[_look(name)][0]
            caution(f"{column.place(index)}: the label {value!r} was read as {name!r}.")
        elif name in position and value != value.strip() and value.strip() in plain:
            caution(f"{column.place(index)}: spaces around the label {value!r} were ignored.")
        if name not in position and is_gap(name):
            first_unlabelled = first_unlabelled or column.place(index)
            codes.append(MISSING)
            continue
        if name not in position:
            position[name] = len(position)
            unknown.append(name)
        codes.append(position[name])
    return Labels(np.array(codes, np.int32)[column.codes], unknown, first_unlabelled)


def read_labels(table: Table, column: str | None, classes: Sequence[str]) -> Labels | None:
    """None if there is no such column, or no label in it."""
    if column is None:
        return None
    labels = match_labels(Spellings.read(table, column), classes)
    return labels if (labels.codes != MISSING).any() else None


def read_target_labels(table: Table, column: str | None, classes: Sequence[str]) -> Labels | None:
    """As `read_labels`, but labels in a wholly different coding are not scored as errors."""
    labels = read_labels(table, column, classes)
    if labels is None or ((labels.codes != MISSING) & (labels.codes < len(classes))).any():
        return labels
    caution(
        f"{table.name}: no label in {column!r} ({describe(labels.unknown, 4)}) is one of the "
        f"source's classes ({describe(classes, 4)}), so none is scored. Code both files alike."
    )
    return None


def warn_of_unlabelled(labels: Labels) -> None:
    if count := int((labels.codes == MISSING).sum()):
        caution(
            f"Left out {counted(count, 'source row')} with no label, "
            f"the first at {labels.first_unlabelled}."
        )
