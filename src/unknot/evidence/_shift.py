"""What differs between source and target, as a value that explains itself."""

from dataclasses import dataclass, fields
from typing import Any, Literal, Self

import numpy as np

from unknot._labels import describe
from unknot._plain import plain
from unknot._storable import storable
from unknot._typing import Floats
from unknot.learners._bins import Bins
from unknot.report import Readable

LEVEL = 0.01
STEADY = 0.1
"""A feature that is nearer than this to the reference stayed as it was."""

Cause = Literal["none", "class_mix", "population", "measurement", "new_class", "unclear"]
Fault = Literal["unit", "offset", "constant", "missing"]
Mending = Literal["repaired", "left out"]

_EXPLANATIONS = {
    "none": "The target looks like the source: its rows show no change that matters to the model.",
    "class_mix": "The class mix has changed, but each class looks as it did in the source.",
    "population": "The population seems to have changed: other kinds of rows arrive.",
    "measurement": "The measurement has changed: the same kinds of rows read differently.",
    "new_class": "Some rows stand apart from every known class, as a class that is new would.",
    "unclear": "The rows have changed, and do not show whether they are other kinds of rows or the "
    "same kinds measured differently.",
}
_MEANING = (
    " The labelled target rows show that the meaning of the labels has changed: like rows now "
    "get other labels."
)
_FAULTS = {
    "unit": "In another unit",
    "offset": "On another scale",
    "constant": "Stuck at one value",
    "missing": "Missing or unrecognised",
}


@storable("evidence.column")
@dataclass(frozen=True)
class ColumnShift:
    """A column that moved by more than the class mix explains.

    Attributes
    ----------
    name : str
        The column's name.
    effect : float or None
        The share of the target's predictions that the move changes; for a regressor, that it moves
        past a quintile of the source's outcomes. A monitor cannot rerun the
        model, and has None.
    distance : float
        How far it moved, from 0 to 1: Le Cam's distance between the two histograms.
    fault : {"unit", "offset", "constant", "missing"} or None
        How the column broke, if the rows rule out a real change or you confirmed it.
    remedy : {"repaired", "left out"} or None
        What the adapted model does about that.
    suspected : as ``fault``
        How it may have broken. It may also really have changed, so it is left alone.
    factor : float or None
        For another unit, how many times the source's its values are taken to be.
    """

    name: str
    effect: float | None
    distance: float
    fault: Fault | None = None
    remedy: Mending | None = None
    suspected: Fault | None = None
    factor: float | None = None


@storable("evidence.trait")
@dataclass(frozen=True)
class Trait:
    """What sets the rows of a new class apart.

    Attributes
    ----------
    name : str
        A column and its values, such as ``"width > 2.5"``.
    new, other : float
        The share of those rows that have them, and of the target's other rows.
    """

    name: str
    new: float
    other: float

    @classmethod
    def best(cls, bins: Bins, new: Floats, other: Floats) -> Self:
        """From both histograms of a feature: one of its bins, or all to one side of an edge."""
        spans = {bins.describe(at): [at] for at in np.flatnonzero(new).tolist()}
        spans |= bins.sides()
        traits = (cls(n, float(new[at].sum()), float(other[at].sum())) for n, at in spans.items())
        return max(traits, key=lambda trait: trait.gap)

    @property
    def gap(self) -> float:
        return self.new - self.other


@storable("evidence.shift")
@dataclass(frozen=True)
class Shift(Readable):
    """What differs between source and target, as far as unlabelled rows can show.

    Attributes
    ----------
    kind : {"none", "label", "feature"}
        "label" if only the class mix changed, and "feature" for any other cause.
    feature_p_value : float or None
        Against "the target is a mixture of the source's classes". None with too few rows.
    label_p_value : float or None
        Against "the class mix is unchanged". None under feature shift, where the test is void.
    cause : {"none", "class_mix", "population", "measurement", "new_class", "unclear"}
        With "population", other kinds of rows arrive. With "measurement", the same kinds read
        differently. With "new_class", some rows seem to be of no known class.
    columns : tuple of ColumnShift
        The columns that moved most, with the largest effect on the model first.
    meaning_changed : bool or None
        Whether target labels show far more errors than the features can account for, so that
        a row no longer means what it meant. None without such labels.
    traits : tuple of Trait
        What sets the rows of a new class apart. ``columns`` is then for the other rows.
    new_class_suspected : bool
        Whether there are signs of a new class, too unsure to make it the ``cause``.
    """

    kind: Literal["none", "label", "feature"]
    feature_p_value: float | None
    label_p_value: float | None
    cause: Cause = "unclear"
    columns: tuple[ColumnShift, ...] = ()
    meaning_changed: bool | None = None
    traits: tuple[Trait, ...] = ()
    new_class_suspected: bool = False
    _plotted = ("distance", "effect")

    @property
    def explanation(self) -> str:
        """The finding, in a sentence or two."""
        if self.feature_p_value is None and self.kind != "feature":
            return "There are too few rows to test for a change in the features."
        broken = (
            f" {words}: {describe(names, 4)}."
            for fault, words in _FAULTS.items()
            if (names := [column.name for column in self.columns if column.fault == fault])
        )
        suspected = (
            f" Perhaps {words.lower()}, or perhaps really changed: {describe(names, 4)}."
            for fault, words in _FAULTS.items()
            if (names := [column.name for column in self.columns if column.suspected == fault])
        )
        meaning = _MEANING * bool(self.meaning_changed)
        new = " Some rows may be of a class that the source lacks." * self.new_class_suspected
        traits = (
            f" Of those, {trait.new:.0%} have {trait.name}, against {trait.other:.0%} of the rest."
            for trait in self.traits[:1]
        )
        return "".join([_EXPLANATIONS[self.cause], *traits, *broken, *suspected, new, meaning])

    def __str__(self) -> str:
        return self.explanation

    def _table(self) -> dict[str, Any]:
        return {f.name: [getattr(c, f.name) for c in self.columns] for f in fields(ColumnShift)}

    def to_dict(self) -> dict[str, Any]:
        """The fields and the explanation, as values that JSON can hold."""
        return plain(vars(self) | {"explanation": self.explanation})
