"""One column that a model reads, and how its cells become numbers."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from unknot._labels import is_missing
from unknot._storable import storable
from unknot._typing import Array, Floats
from unknot.data._cells import (
    NO_NUMBER,
    NO_VALUE,
    as_floats,
    as_keys,
    as_text,
    both_readings,
    fold,
    tidy,
)
from unknot.data._rare_strings import are_rare, count_buckets, digests, is_digest

Kind = Literal["number", "flag", "category", "text"]
FLAGS = {"true": 1.0, "yes": 1.0, "1": 1.0, "false": 0.0, "no": 0.0, "0": 0.0}
# Larger values are fill values or overflows, and their squares would not be finite for long.
LARGEST_NUMBER = 1e30


@storable("data.feature")
@dataclass(frozen=True)
class Feature:
    name: str
    kind: Kind
    categories: tuple[str, ...] = ()
    """In sorted order, each as `key_of` spells it, or as its digest if it is rare."""
    decimal: str = "."
    """The mark that decides a number written as text, such as 1,234."""
    keeps_case: bool = False
    """Whether categories that differ only in case are different, as the genotypes Aa and AA are."""
    is_binary: bool = False
    """Whether the source's numbers were all 0 or 1, so that false and true stand for those."""
    n_buckets: int = 0
    """The number of possible digests."""

    @classmethod
    def of_categories(cls, name: str, counts: Counter[str], keeps_case: bool) -> Self:
        keys = np.array([*counts], object)
        is_rare = are_rare(np.array([*counts.values()]), counts.total())
        is_rare &= np.array([key not in FLAGS for key in keys], bool)
        n_buckets = count_buckets(keys[is_rare])
        known = {*keys[~is_rare], *digests(keys[is_rare], n_buckets)}
        return cls(name, "category", tuple(sorted(known)), ".", keeps_case, n_buckets=n_buckets)

    def read(self, cells: Array | pl.Series, decimal: str | None = None) -> tuple[Floats, Array]:
        """Each cell's number, code or length of text, and whether it is unlike the source's.

        A file's cells come as a series, with that file's ``decimal`` mark.
        """
        if self.kind == "number":
            values, stray = read_numbers(cells, decimal or self.decimal)
            if self.is_binary and stray.any():
                values[stray] = Feature(self.name, "flag").read(cells)[0][stray]
            return values, stray & np.isnan(values)
        cells = as_text(cells).to_numpy() if isinstance(cells, pl.Series) else cells
        if self.kind == "flag":
            if cells.dtype.kind in "biuf":
                values = np.where(np.isin(cells, (0, 1)) | np.isnan(cells), cells, np.inf)
            else:
                values = _map_keys(cells, lambda key: FLAGS.get(key, np.inf))
            odd = np.isinf(values)
            return np.where(odd, np.nan, values), odd
        if self.kind == "text":
            return _map_keys(cells, len), np.zeros(len(cells), bool)
        values = _map_keys(cells, self._code, self.keeps_case)
        return values, values == len(self.categories)

    def would_round(self, cells: Array) -> bool:
        """Whether the cells are floats too coarse to tell this category's long codes apart."""
        if self.kind != "category" or cells.dtype.kind != "f":
            return False
        exact = 2.0 ** (np.finfo(cells.dtype).nmant + 1)
        codes = (int(key) for key in self.categories if key.lstrip("-").isdecimal())
        return bool((np.abs(cells) >= exact).any()) and (
            self.n_buckets > 0 or any(code != float(cells.dtype.type(code)) for code in codes)
        )

    def _code(self, key: str) -> int:
        code = bisect_left(self.categories, key)
        if self.categories[code : code + 1] == (key,):
            return code
        if key in FLAGS and sorted(flags := [FLAGS.get(own, -1) for own in self.categories]) == [
            0,
            1,
        ]:
            return flags.index(FLAGS[key])
        if self.n_buckets and not is_digest(key):
            return self._code(*digests([key], self.n_buckets))
        return len(self.categories)


@lru_cache(2**14, typed=True)
def key_of(cell: Any, keep_case: bool = False) -> str:
    """The form in which categories are compared, with "" for a missing one.

    One missing cell turns a column of codes into floats, and a CSV reader drops leading zeros, so
    1.0 and 01 are the same code as 1.
    """
    key = "" if cell is None else fold(str(cell))
    if key in NO_VALUE or str(cell) == "NaT":
        return ""
    if whole := re.fullmatch(r"(-?)0*(\d+)(\.0+)?", key):
        return whole[1] + whole[2]
    return tidy(str(cell)) if keep_case else key


def read_numbers(cells: Array | pl.Series, decimal: str) -> tuple[Floats, Array]:
    """The numbers, with NaN for the rest, and which of the rest are not simply missing."""
    stray = np.zeros(len(cells), bool)
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf":
        values = cells.astype(float)
    elif isinstance(cells, pl.Series) and cells.dtype == pl.Duration:
        values = as_floats(cells.dt.total_seconds(fractional=True))
    elif isinstance(cells, pl.Series) and (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        values = as_floats(cells)
    else:
        text = as_text(cells) if isinstance(cells, pl.Series) else as_strings(cells)
        values = as_floats(text)
        unread = np.isnan(values) & (text != "").to_numpy()
        if decimal == ",":
            unread |= text.str.contains(r"\.\d{3}$").to_numpy()
        if len(at := np.flatnonzero(unread)):
            point, comma = both_readings(text.gather(at))
            likely, other = (comma, point) if decimal == "," else (point, comma)
            values[at] = np.where(np.isnan(likely), other, likely)
            at = at[np.isnan(values[at])]
            stray[at] = ~as_keys(text.gather(at)).is_in([*NO_NUMBER, "nat"]).to_numpy()
    stray |= np.abs(values) > LARGEST_NUMBER
    values[stray] = np.nan
    return values, stray


def as_list(cells: Array) -> list[Any]:
    """With None for NaN, since a set or a dict would hold each NaN apart."""
    return [None if type(cell) is float and cell != cell else cell for cell in cells.tolist()]


def as_strings(cells: Array) -> pl.Series:
    """The cells as text, with "" for a missing one."""
    pairs = zip(cells.tolist(), is_missing(cells), strict=True)
    # A text that was cut inside an emoji holds half a character, which UTF-8 cannot.
    texts = [b"" if missing else str(cell).encode(errors="ignore") for cell, missing in pairs]
    return pl.Series(texts, dtype=pl.Binary).cast(pl.String)


def _map_keys(cells: Array, number_of: Callable[[str], float], keep_case: bool = False) -> Floats:
    values = as_list(cells)
    keys = {cell: key_of(cell, keep_case) for cell in set(values)}
    numbers = {cell: number_of(key) if key else np.nan for cell, key in keys.items()}
    return np.fromiter(map(numbers.__getitem__, values), float, len(values))
