"""Decide which columns are features, and of what kind. The rest are set aside, with a reason."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from unknot._labels import LARGEST_EXACT
from unknot._typing import Array, Floats, Ints
from unknot.data._cells import are_limits, find_decimal_marks
from unknot.data._dates import are_dates
from unknot.data._feature import FLAGS, Feature, Kind, as_list, as_strings, key_of, read_numbers
from unknot.data._vocabulary import UNSPACED

ROW_ID, DATE, FREE_TEXT = "row id", "date or time", "free text"
WITH_UNIT, NESTED = "numbers with a unit", "not single values"
Type = Literal["number", "flag", "category", "string", "date", "nested"]

_ID_NAME = re.compile(r"(^| )(id|uuid|guid|nbr)$|^id |^unnamed \d+$|^index level \d+$")
_ID_NAME_IF_UNIQUE = re.compile(r"(^| )(index|idx|row|rownames?|key|no|nr|number|code)$|id$")
_NO_ID_NAME = re.compile(r"(paid|acid|lipid|[lq]uid|solid|oid|\b(aid|bid|mid|grid))$")
_DATE_NAME = re.compile(r"(^| )(date|datetime|timestamp|ts|dob)( |$)|(^| )(time|day|at|on)$")
_DIGIT = re.compile(r"\d")
_WORD_BREAK = re.compile(rf" |[{UNSPACED}]{{2}}")
_LETTERED_CODE = re.compile(r"[a-z]+-?\d[\w.]*")
_NUMBER_AND_UNIT = re.compile(r"-?[\d.,]+ ?([^\d.,]+)")


@dataclass
class Column:
    """One column of the sources' rows."""

    name: str
    cells: Array
    type: Type
    """What the file or the frame declares."""
    parts: Ints | None = None
    """Which file or source each row is from, since each may count its own rows."""
    unnamed: bool = False
    decimal: str | None = None
    sampled_share: float = 1.0
    target_cells: Array | None = None
    """Empty if the target lacks the column, and None if no target is known."""

    def role(self, *, forced: bool = False) -> Feature | str:
        """The feature that this column makes, or the reason why it makes none."""
        if self.type == "nested" or (self.cells.dtype == object and self._holds_collections()):
            return NESTED
        if self.type == "date" and not forced:
            return DATE
        if self._has_long_texts():
            return self._as_text(forced=forced)
        if self._is_numeric():
            if not forced and (reason := self._why_not_a_measurement()):
                return reason
            is_named_code = not forced and is_id_name(self.name) and self._is_whole()
            if not (is_named_code or self._has_long_codes()):
                return self.as_feature("number")
        counts = self._counts
        if not counts:
            return "no values"
        category = self.as_feature("category")
        if not forced and len(category.categories) == 1 and counts.total() == len(self.cells):
            return "one value"
        if self.type != "category" and counts.keys() <= FLAGS.keys():
            return self.as_feature("flag")
        reason = self._why_not_a_category()
        if reason == FREE_TEXT:
            return self._as_text(forced=forced)
        return (None if forced else reason) or category

    def as_feature(self, kind: Kind) -> Feature:
        if kind == "number":
            values = self.numbers[0]
            is_binary = bool(((values == 0) | (values == 1) | np.isnan(values)).all())
            return Feature(self.name, kind, decimal=self._mark, is_binary=is_binary)
        if kind != "category":
            return Feature(self.name, kind)
        cased = self._count(keep_case=True)
        # Short codes in which both spellings are common. Otherwise the case is a slip of the hand.
        keeps_case = any(
            len(key) <= 3 and count >= 5 and 0.1 <= count / self._counts[key_of(key)] <= 0.5
            for key, count in cased.items()
        )
        return Feature(
            self.name, kind, tuple(sorted(cased if keeps_case else self._counts)), ".", keeps_case
        )

    @property
    def unit(self) -> str | None:
        """The text that follows the number in every cell, as in ``5 kg``."""
        units = {(found := _NUMBER_AND_UNIT.fullmatch(key)) and found[1] for key in self._counts}
        return units.pop() if len(units) == 1 else None

    @cached_property
    def numbers(self) -> tuple[Floats, Array]:
        """The cells as numbers, and which of them hold something else."""
        return read_numbers(self.cells, self._mark)

    @cached_property
    def _mark(self) -> str:
        if self.decimal or self.type != "string":
            return self.decimal or "."
        return find_decimal_marks({"": as_strings(self.cells[:1000])}, ".").get("", ".")

    @cached_property
    def _spellings(self) -> Counter[Any]:
        return Counter(as_list(self.cells))

    @cached_property
    def _counts(self) -> Counter[str]:
        return self._count(keep_case=False)

    def _count(self, *, keep_case: bool) -> Counter[str]:
        counts = Counter[str]()
        for cell, count in self._spellings.items():
            counts[key_of(cell, keep_case)] += count
        del counts[""]
        return counts

    def _holds_collections(self) -> bool:
        return any(kind.__hash__ is None for kind in set(map(type, self.cells)))

    def _has_long_texts(self) -> bool:
        """A quick look, which saves comparing long texts as if they might be categories."""
        if self.type != "string" or len(self._spellings) <= 100:
            return False
        return sum(len(str(cell).split(maxsplit=20)) for cell in self.cells) > 8 * len(self.cells)

    def _as_text(self, *, forced: bool) -> Feature | str:
        is_lacked = self.target_cells is not None and not len(self.target_cells)
        return FREE_TEXT if is_lacked and not forced else self.as_feature("text")

    def _is_numeric(self) -> bool:
        if self.type not in ("number", "string"):
            return False
        if self.type == "string":
            # <30 and >30 are two bands, not one limit of detection.
            are_bands = len(self._counts) <= 10 and any(key[0] in "<>≤≥" for key in self._counts)
            if are_bands or not any(map(_DIGIT.search, self._counts)):
                return False
        values, stray = self.numbers
        is_known = ~np.isnan(values)
        if self.type == "number" or is_known.sum() <= stray.sum():
            return self.type == "number" and bool(is_known.any())
        exact = values[is_known][~are_limits(as_strings(self.cells[is_known]))]
        n_inexact = stray.sum() + is_known.sum() - len(exact)
        # A few words among numbers are slips. But 1, 2, ">3" are levels, and 428, "V57" are codes.
        are_many = n_inexact > max(2, 0.02 * len(exact)) or not len(exact)
        are_levels = are_many and len(np.unique(exact)) <= 10
        words = {key_of(str(cell)) for cell in self.cells[stray]}
        return not are_levels and sum(bool(_LETTERED_CODE.fullmatch(word)) for word in words) < 3

    def _is_whole(self) -> bool:
        return not (self.numbers[0] % 1 > 0).any()

    def _has_long_codes(self) -> bool:
        """Whole numbers that differ only in digits that a float does not hold."""
        values = self.numbers[0]
        are_long = np.abs(values) >= LARGEST_EXACT
        keys = {key for key in map(key_of, self.cells[are_long]) if key.lstrip("-").isdecimal()}
        return len(keys) > len(np.unique(values[are_long]))

    def _why_not_a_measurement(self) -> str | None:
        known = ~np.isnan(self.numbers[0])
        values, words = self.numbers[0][known], _words(self.name)
        if _DATE_NAME.search(words) and are_dates(pl.Series([f"{v:.0f}" for v in values])).all():
            return DATE
        if not self._is_whole():
            return None
        groupings = [[values]]
        if self.parts is not None and self.parts.any():
            parts = self.parts[known]
            groupings.append([values[parts == part] for part in np.unique(parts)])
        named_so = (
            self.unnamed
            or is_id_name(self.name)
            or (_ID_NAME_IF_UNIQUE.search(words) and not _NO_ID_NAME.search(words))
        )
        for groups in groupings:
            if all(len(np.unique(group)) == len(group) for group in groups) and (
                named_so or (len(values) >= 10 and all(map(self._counts_rows, groups)))
            ):
                return ROW_ID
        return None

    def _counts_rows(self, values: Floats) -> bool:
        # Chance does not fill two thirds of a range without a repeat, once there are a few rows.
        room = len(values) * (1.1 if len(values) < 30 else 1.5)
        rises = (np.diff(values) > 0).all()
        return bool(np.ptp(values) < room / (self.sampled_share if rises else 1))

    def _why_not_a_category(self) -> str | None:
        counts = self._counts
        distinct, filled = len(counts), counts.total()
        if is_id_name(self.name):
            is_unique = distinct == filled or distinct > max(20, filled / 2)
            return ROW_ID if is_unique or self._is_new_in_target() else None
        is_dated = are_dates(pl.Series([key * (not key.isdecimal()) for key in counts]))
        if np.dot(is_dated, list(counts.values())) > 0.8 * filled:
            return DATE
        if distinct > 10 and self.type == "string" and self.unit:
            return WITH_UNIT
        spaces = (
            sum(len(_WORD_BREAK.findall(key)) * count for key, count in counts.items()) / filled
        )
        if distinct == filled >= 8 or distinct > max(20, 0.9 * filled):
            return FREE_TEXT if spaces >= 2 else ROW_ID
        # The names of species or of firms have several words too, but they recur.
        is_prose = (spaces >= 2 and distinct > max(20, filled / 4)) or (
            spaces >= 5 and distinct > 100
        )
        return FREE_TEXT if is_prose else None

    def _is_new_in_target(self) -> bool:
        """Other patients or other customers: what was learnt of the source's would never apply."""
        if self.target_cells is None:
            return False
        codes, unseen = self.as_feature("category").read(self.target_cells)
        return bool(unseen.sum() >= 0.9 * np.sum(~np.isnan(codes)))


def declared_type(dtype: Any) -> Type:
    """What a Narwhals type says of a column."""
    if dtype.is_nested() or dtype == nw.Binary:
        return "nested"
    if dtype == nw.Duration:
        return "number"
    if dtype.is_temporal():
        return "date"
    if dtype in (nw.Categorical, nw.Enum):
        return "category"
    return "flag" if dtype == nw.Boolean else "number" if dtype.is_numeric() else "string"


def is_id_name(name: str) -> bool:
    return _ID_NAME.search(_words(name)) is not None


def _words(name: str) -> str:
    """``patientID`` and ``patient_id`` both give ``patient id``."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().strip()
