"""What a cell means: a number in any common spelling, a piece of text, or nothing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from unknot._errors import InputError
from unknot._labels import describe
from unknot._typing import Array, Floats

NO_VALUE = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"})
NO_NUMBER = NO_VALUE | {"none", "-", "--", "–", "—", "."}

_INVISIBLE = r"\x1b\[[0-9;]*m|[\x00\u200b\ufeff]"
_LIMIT = r"^\s*(<=?|>=?|[≤≥＜＞])\s*"
_EXPONENT = r"([eE][+-]?\d+)?"
_WITH_POINT = rf"^[+-]?(\d*(\.\d*)?{_EXPONENT}|[1-9]\d{{0,2}}(,\d\d)*([, '’]\d{{3}})+(\.\d*)?)$"
_WITH_COMMA = rf"^[+-]?(\d*(,\d+)?{_EXPONENT}|[1-9]\d{{0,2}}([. '’]\d{{3}})+(,\d+)?)$"
_NUMBER_LIKE = re.compile(rf"[(+\-−$€£¥ ]*[.,]?\d[\d.,'’\s]*{_EXPONENT}[)\-%$€£¥\s]*")


def tidy(text: str) -> str:
    """One spelling for text that looks the same."""
    return re.sub(_INVISIBLE + r"|[\ud800-\udfff]", "", unicodedata.normalize("NFC", text)).strip()


def fold(text: str) -> str:
    """Text with its case, spacing and letter width evened out."""
    return " ".join(unicodedata.normalize("NFKC", tidy(text)).casefold().split())


@lru_cache(2**14)
def name_key(name: str) -> str:
    """The form in which column names are compared.

    Programs rewrite a space as ``_`` or ``.``, and NumPy starts a header with ``#``.
    """
    return re.sub(r"(?<=\w)[_.](?=\w)", " ", fold(name).lstrip("# ")) or fold(name)


def match_names(wanted: Sequence[Any], given: Iterable[Any], owner: str) -> dict[Any, Any]:
    """The given name for each wanted one that has a match, in the wanted order.

    The same spelling comes first. Then `name_key` decides, where it leaves no choice.
    """
    spare = {str(name): name for name in given}
    found = {name: spare.pop(str(name)) for name in wanted if str(name) in spare}
    alike: dict[str, list[Any]] = {}
    for spelling, name in spare.items() if len(found) < len(wanted) else ():
        alike.setdefault(name_key(spelling), []).append(name)
    keys = {name: name_key(str(name)) for name in wanted if name not in found}
    claims = Counter(keys.values())
    for name, key in keys.items():
        if len(alike.get(key, ())) > 1:
            raise InputError(f"{owner}: {name!r} could be {describe(alike[key])}. Rename one.")
        if key in alike and claims[key] == 1:
            found[name] = alike[key][0]
    return {name: found[name] for name in wanted if name in found}


def looks_numeric(text: str) -> bool:
    return _NUMBER_LIKE.fullmatch(text.strip()) is not None


def is_scalar(cells: pl.Series) -> bool:
    return not (cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object))


def as_text(cells: pl.Series) -> pl.Series:
    """The cells as written, with "" for an empty one."""
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    if cells.dtype == pl.Duration or not is_scalar(cells):
        return pl.Series(["" if cell is None else str(cell) for cell in cells.to_list()])
    return cells.cast(pl.String).fill_null("")


def as_keys(cells: pl.Series) -> pl.Series:
    """The form in which categories are compared, with "" for a missing one."""
    keys = (
        as_text(cells)
        .str.normalize("NFKC")
        .str.replace_all(_INVISIBLE, "")
        .str.replace_all(r"\s+", " ")
        .str.strip_chars()
        .str.to_lowercase()
        .str.replace(r"^(-?\d+)\.0+$", "${1}")
    )
    return keys.set(keys.is_in(list(NO_VALUE)), "")


def as_floats(text: pl.Series) -> Floats:
    """Numbers in the plain spelling, with NaN for everything else."""
    return text.cast(pl.Float64, strict=False).to_numpy(writable=True)


def are_limits(text: pl.Series) -> Array:
    """True where a laboratory gives only a limit of detection, as in ``<5.5``."""
    return text.str.contains(_LIMIT).to_numpy()


def both_readings(text: pl.Series) -> tuple[Floats, Floats]:
    """Each cell's value if the decimal mark is a point, and if it is a comma; else NaN."""
    text = (
        text.fill_null("")
        .str.normalize("NFKC")
        .str.replace_all(rf"[$€£¥]|{_INVISIBLE}", "")
        .str.replace_all("[−–]", "-")
        .str.replace(_LIMIT, "")
        .str.strip_chars()
        .str.replace(r"^\((.+)\)$|^(.*\d)-$", "-${1}${2}")
    )
    divisor = np.where(text.str.ends_with("%").to_numpy(), 100, 1)
    text = text.str.strip_suffix("%").str.strip_chars()
    point = as_floats(text.str.replace_all("[, '’]", ""))
    comma = as_floats(text.str.replace_all("[. '’]", "").str.replace(",", ".", literal=True))
    point[~text.str.contains(_WITH_POINT).to_numpy()] = np.nan
    comma[~text.str.contains(_WITH_COMMA).to_numpy()] = np.nan
    return point / divisor, comma / divisor


def find_decimal_marks(columns: Mapping[str, pl.Series], usual: str | None) -> dict[str, str]:
    """How each column writes decimals, which decides cells like 1,234. Left out if nothing tells.

    A column's own cells count first, then the other columns', then ``usual``.
    """
    if not columns:
        return {}
    cells = pl.concat(list(columns.values()))
    if usual == "." and not cells.str.contains(r"\d,\d|\d\.\d{3}\.\d").any():
        return dict.fromkeys(columns, ".")
    point, comma = (~np.isnan(r).reshape(len(columns), -1) for r in both_readings(cells))
    filled = (as_keys(cells) != "").to_numpy().reshape(point.shape)
    numeric = 2 * (point | comma).sum(axis=1) > filled.sum(axis=1)
    lead: Array = numeric * ((point & ~comma).sum(axis=1) - (comma & ~point).sum(axis=1))
    own = {name: "." if n > 0 else "," for name, n in zip(columns, lead, strict=True) if n}
    in_use = set(own.values())
    return dict.fromkeys(columns, in_use.pop()) if len(in_use) == 1 else own
