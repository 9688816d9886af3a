"""Outputs in any container, and the class that each of their columns is for."""

import re
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy.optimize import linear_sum_assignment

from unknot._errors import InputError
from unknot._labels import as_labels, describe
from unknot._tensors import from_tensor
from unknot._typing import Array, Floats, Ints

_RANKED_CELLS, _LEAST_RANK_GAP, _STANDARD_ERRORS = 2_000_000, 0.1, 4


class Logged(NamedTuple):
    """A vector or a matrix in the type that it came in, and a frame's column names."""

    values: Array
    names: tuple[str, ...] = ()

    @classmethod
    def read(cls, outputs: Any, name: str = "outputs") -> "Logged":
        names: tuple[str, ...] = ()
        if isinstance(frame := nw.from_native(outputs, pass_through=True), nw.DataFrame):
            outputs, names = frame.to_numpy(), tuple(map(str, frame.columns))
        if np.ma.is_masked(outputs := from_tensor(outputs)):
            raise InputError(f"{name} has masked cells. Fill them in, or remove those rows.")
        try:
            is_flat = isinstance(outputs, list | tuple) and outputs and not np.ndim(outputs[0])
            values = as_labels(outputs, name) if is_flat else np.asarray(outputs)
            if values.shape[1:] == (1,):
                values, names = values[:, 0], ()
            if values.dtype == object and values.ndim == 1 and values.size:
                if isinstance(values[0], dict):
                    names = tuple(map(str, keys := list(values[0])))
                    values = np.array([[row[key] for key in keys] for row in values])
                elif np.ndim(values[0]) and not isinstance(values[0], tuple):
                    return cls.read(np.array(from_tensor(values.tolist())), name)
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{name} must be numbers, for the same classes in each row.") from None
        return cls(values, names)

    @property
    def has_default_names(self) -> bool:
        """Whether they are only the positions that pandas or Polars wrote."""
        return all(name in (str(j), f"column_{j}") for j, name in enumerate(self.names))

    def columns_of(self, classes: Array) -> list[int] | None:
        """Each class's column, if one pattern such as ``p_<class>`` names them all."""
        labels = [int(c) if isinstance(c, float) else c for c in classes.tolist()]
        for spell in (str, lambda label: str(label).casefold()):
            names = [spell(name) for name in self.names]
            for written in (classes.tolist(), labels):
                first = re.escape(spell(written[0]))
                for name in sorted(names, key=len):
                    for match in re.finditer(f"(?=({first}))", name):
                        before, after = name[: match.start()], name[match.end(1) :]
                        wanted = {before + spell(label) + after: None for label in written}
                        if len(wanted) == len(written) and wanted.keys() <= set(names):
                            return [names.index(each) for each in wanted]
        return None

    def take(self, columns: list[int]) -> "Logged":
        return Logged(self.values[:, columns], tuple(self.names[j] for j in columns))

    def like(self, names: tuple[str, ...], classes: Array, name: str = "outputs") -> Array:
        """The columns in class order. ``names`` are the reference's, in that order."""
        if names and set(names) <= set(self.names):
            return self.take([self.names.index(each) for each in names]).values
        if self.has_default_names or len(self.names) != len(classes):
            return self.values
        if (columns := self.columns_of(classes)) is not None:
            return self.take(columns).values
        if not Logged(self.values, names).has_default_names:
            raise InputError(
                f"{name} has the columns {describe(self.names)}, but the labelled rows had "
                f"{describe(names)}. Name them alike."
            )
        return self.values


def as_written(values: Array) -> Floats:
    """Doubles. A float32 or float16 that stands for a short decimal, such as 0.7, becomes it."""
    wide = values.astype(float, copy=False)
    if values.dtype.kind != "f" or values.dtype.itemsize >= 8:
        return wide
    with np.errstate(all="ignore"):
        scale = 10.0 ** (np.finfo(values.dtype).precision - 1 - np.floor(np.log10(np.abs(wide))))
        short = np.rint(wide * scale) / scale
        return np.where((scale > 1) & (short.astype(values.dtype) == values), short, wide)


def misplaced_class(outputs: Floats, y: Ints) -> tuple[int, int] | None:
    """A class whose rows rank low in its own column, and the column that plainly is its own."""
    n_classes, step = outputs.shape[1], 1 + outputs.size // _RANKED_CELLS
    outputs, y = outputs[::step], y[::step]
    counts, ranks = np.bincount(y, minlength=n_classes), np.empty((n_classes, n_classes))
    for j, column in enumerate(outputs.T):
        _, places, ties = np.unique(column, return_inverse=True, return_counts=True)
        centred = (ties.cumsum() - ties / 2)[places] / len(y) - 0.5
        ranks[:, j] = np.bincount(y, centred, n_classes) / np.maximum(counts, 1)
    own, best = linear_sum_assignment(ranks, maximize=True)
    gaps = np.where(ranks.diagonal() < 0, ranks[own, best] - ranks.diagonal(), 0)
    # The difference of two uniform ranks has a variance of at most a third.
    evidence = np.where(gaps > _LEAST_RANK_GAP, gaps * np.sqrt(3 * counts), 0)
    worst = int(evidence.argmax())
    return (worst, int(best[worst])) if evidence[worst] > _STANDARD_ERRORS else None


def order_problem(outputs: Floats, y: Ints, classes: Array) -> str | None:
    """In words, if the labels show that the columns are not in the order of ``classes``."""
    if (found := misplaced_class(outputs, y)) is None:
        return None
    label, other = (classes.tolist()[c] for c in found)
    return (
        f"The labelled rows of {label!r} score low for it, worse than chance, and high for "
        f"{other!r}. Check the order of the classes, which was taken as "
        f"{describe(classes.tolist())}."
    )
