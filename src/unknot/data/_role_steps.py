"""Decide what a column is: a feature of some kind, or set aside for a reason."""

import re
from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from unknot._labels import LARGEST_EXACT
from unknot._typing import Floats
from unknot.data._cells import as_text
from unknot.data._dates import are_dates
from unknot.data._feature import FLAGS, Feature, key_of
from unknot.data._roles import SourceColumn, is_id_name, words_of
from unknot.data._vocabulary import UNSPACED

ROW_ID, DATE, FREE_TEXT = "row id", "date or time", "free text"
WITH_UNIT, NESTED, NO_VALUES = "numbers with a unit", "not single values", "no values"
Role = Feature | str
"""The feature that a column makes, or the reason why it makes none."""

_ID_NAME_IF_UNIQUE = re.compile(r"(^| )(index|idx|row|rownames?|key|no|nr|number|code)$|id$")
_NO_ID_NAME = re.compile(r"(paid|acid|lipid|[lq]uid|solid|oid|\b(aid|bid|mid|grid))$")
_DATE_NAME = re.compile(r"(^| )(date|datetime|timestamp|ts|dob)( |$)|(^| )(time|day|at|on)$")
_WORD_BREAK = re.compile(rf" |[{UNSPACED}]{{2}}")


def decide_role(column: SourceColumn) -> Role:
    """The answer of the first of `_STEPS` that has one. A column that none claims is a category."""
    for step in _STEPS:
        role = step(column)
        is_overruled = column.forced and isinstance(role, str) and role not in (NESTED, NO_VALUES)
        if role and not is_overruled:
            return role
    return column.as_feature("category")


def explain(set_aside: Mapping[str, str]) -> str:
    return "".join(f" {name!r}: {why}." for name, why in list(set_aside.items())[:8])


def _collections(column: SourceColumn) -> Role | None:
    kinds = set(map(type, column.cells)) if column.cells.dtype == object else set()
    return NESTED if column.type == "nested" or any(k.__hash__ is None for k in kinds) else None


def _typed_dates(column: SourceColumn) -> Role | None:
    return DATE if column.type == "date" else None


def _long_texts(column: SourceColumn) -> Role | None:
    """A quick look, which saves comparing long texts as if they might be categories."""
    if column.type != "string" or len(column.spellings) <= 100:
        return None
    words = sum(len(str(cell).split(maxsplit=20)) for cell in column.cells)
    return _as_text(column) if words > 8 * len(column.cells) else None


def _numbered_dates(column: SourceColumn) -> Role | None:
    if not (_DATE_NAME.search(words_of(column.name)) and column.is_numeric):
        return None
    values = pl.Series(column.numbers[0]).drop_nans()
    return DATE if are_dates(as_text(values.cast(pl.Int64, strict=False))).all() else None


def _row_numbers(column: SourceColumn) -> Role | None:
    if not (column.is_numeric and column.is_whole):
        return None
    known, words = ~np.isnan(column.numbers[0]), words_of(column.name)
    values = column.numbers[0][known]
    groupings = [[values]]
    if column.parts is not None and column.parts.any():
        parts = column.parts[known]
        groupings.append([values[parts == part] for part in np.unique(parts)])
    is_named_so = (
        column.unnamed
        or is_id_name(column.name)
        or (_ID_NAME_IF_UNIQUE.search(words) and not _NO_ID_NAME.search(words))
    )

    def counts_rows(group: Floats) -> bool:
        # Chance does not fill two thirds of a range without a repeat, once there are a few rows.
        room = len(group) * (1.1 if len(group) < 30 else 1.5)
        rises = (np.diff(group) > 0).all()
        return bool(np.ptp(group) < room / (column.sampled_share if rises else 1))

    for groups in groupings:
        if all(len(np.unique(group)) == len(group) for group in groups) and (
            is_named_so or (len(values) >= 10 and all(map(counts_rows, groups)))
        ):
            return ROW_ID
    return None


def _numbers(column: SourceColumn) -> Role | None:
    """Passes on codes: those named so, and those that differ only in digits that a float drops."""
    if not column.is_numeric or (is_id_name(column.name) and column.is_whole and not column.forced):
        return None
    are_long = np.abs(values := column.numbers[0]) >= LARGEST_EXACT
    keys = {key for key in map(key_of, column.cells[are_long]) if key.lstrip("-").isdecimal()}
    return None if len(keys) > len(np.unique(values[are_long])) else column.as_feature("number")


def _constants(column: SourceColumn) -> Role | None:
    if not column.counts:
        return NO_VALUES
    is_one = len(column.counts) == 1 and column.counts.total() == len(column.cells)
    return "one value" if is_one and not column.as_feature("category").keeps_case else None


def _flags(column: SourceColumn) -> Role | None:
    are_flags = column.type != "category" and column.counts.keys() <= FLAGS.keys()
    return column.as_feature("flag") if are_flags else None


def _named_ids(column: SourceColumn) -> Role | None:
    """Of use only if they recur: a shop's in the target too, but not other patients'."""
    if not is_id_name(column.name):
        return None
    category, distinct = column.as_feature("category"), len(column.counts)
    is_row_id = distinct == column.counts.total() or distinct > max(20, column.counts.total() / 2)
    if column.target_cells is not None and not is_row_id:
        codes, unseen = category.read(column.target_cells)
        is_row_id = unseen.sum() >= 0.9 * np.sum(~np.isnan(codes))
    return ROW_ID if is_row_id else category


def _written_dates(column: SourceColumn) -> Role | None:
    counts = column.counts
    is_date = are_dates(pl.Series(["" if key.isdecimal() else key for key in counts]))
    return DATE if np.dot(is_date, list(counts.values())) > 0.8 * counts.total() else None


def _numbers_with_a_unit(column: SourceColumn) -> Role | None:
    return (
        WITH_UNIT if len(column.counts) > 10 and column.type == "string" and column.unit else None
    )


def _seldom_repeated(column: SourceColumn) -> Role | None:
    distinct, filled = len(column.counts), column.counts.total()
    spaces = sum(len(_WORD_BREAK.findall(key)) * n for key, n in column.counts.items()) / filled
    if distinct == filled >= 8 or distinct > max(20, 0.9 * filled):
        return _as_text(column) if spaces >= 2 else ROW_ID
    # The names of species or of firms have several words too, but they recur.
    is_prose = (spaces >= 2 and distinct > max(20, filled / 4)) or (spaces >= 5 and distinct > 100)
    return _as_text(column) if is_prose else None


def _as_text(column: SourceColumn) -> Role:
    is_lacked = column.target_cells is not None and not len(column.target_cells)
    return FREE_TEXT if is_lacked and not column.forced else column.as_feature("text")


_STEPS: tuple[Callable[[SourceColumn], Role | None], ...] = (
    _collections,
    _typed_dates,
    _long_texts,
    _numbered_dates,
    _row_numbers,
    _numbers,
    _constants,
    _flags,
    _named_ids,
    _written_dates,
    _numbers_with_a_unit,
    _seldom_repeated,
)
