"""One column of the sources, from a file or a frame, and what its cells show."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from unknot._labels import LARGEST_EXACT
from unknot._typing import Array, Floats, Ints
from unknot.data._cells import are_limits, as_text, find_decimal_marks
from unknot.data._feature import Feature, Kind, as_list, as_strings, key_of, read_numbers

Type = Literal["number", "flag", "category", "string", "date", "nested"]

_ID_NAME = re.compile(r"(^| )(id|uuid|guid|nbr)$|^id |^unnamed \d+$|^index level \d+$")
_DIGIT = re.compile(r"\d")
_LETTERED_CODE = re.compile(r"[a-z]+-?\d[\w.]*")
_NUMBER_AND_UNIT = re.compile(r"-?[\d.,]+ ?([^\d.,]+)")


@dataclass
class SourceColumn:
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
    forced: bool = False
    """Whether the user named it as a feature."""

    def hold(self, parts: Sequence[pl.Series], decimals: Sequence[str]) -> None:
        """Take the cells of some files: as floats if that loses nothing, and else as written."""
        if self.type in ("number", "string"):
            values, stray = map(np.hstack, zip(*map(read_numbers, parts, decimals), strict=True))
            self.numbers = values, stray
            may_be_codes = is_id_name(self.name) or (np.abs(values) >= LARGEST_EXACT).any()
            texts = (as_text(part) for part in parts if part.dtype == pl.String)
            has_words = stray.any() or np.isnan(values).all()
            if not (has_words or may_be_codes or any(are_limits(t).any() for t in texts)):
                self.cells, self.type = values, "number"
                return
        self.cells = pl.concat(map(as_text, parts)).to_numpy()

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
            len(key) <= 3 and count >= 5 and 0.1 <= count / self.counts[key_of(key)] <= 0.5
            for key, count in cased.items()
        )
        return Feature.of_categories(self.name, cased if keeps_case else self.counts, keeps_case)

    @property
    def unit(self) -> str | None:
        """The text that follows the number in every cell, as in ``5 kg``."""
        units = {(found := _NUMBER_AND_UNIT.fullmatch(key)) and found[1] for key in self.counts}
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
    def spellings(self) -> Counter[Any]:
        return Counter(as_list(self.cells))

    @cached_property
    def counts(self) -> Counter[str]:
        return self._count(keep_case=False)

    def _count(self, *, keep_case: bool) -> Counter[str]:
        counts = Counter[str]()
        for cell, count in self.spellings.items():
            counts[key_of(cell, keep_case)] += count
        del counts[""]
        return counts

    @cached_property
    def is_numeric(self) -> bool:
        if self.type not in ("number", "string"):
            return False
        if self.type == "string":
            # <30 and >30 are two bands, not one limit of detection.
            are_bands = len(self.counts) <= 10 and any(key[0] in "<>≤≥" for key in self.counts)
            if are_bands or not any(map(_DIGIT.search, self.counts)):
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

    @property
    def is_whole(self) -> bool:
        return not (self.numbers[0] % 1 > 0).any()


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
    return _ID_NAME.search(words_of(name)) is not None


def words_of(name: str) -> str:
    """``patientID`` and ``patient_id`` both give ``patient id``."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().strip()
