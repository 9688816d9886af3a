"""What differs between source and target, as a value that explains itself."""

from dataclasses import dataclass
from typing import Any, Literal

from unknot._labels import describe
from unknot._plain import plain
from unknot._storable import storable

LEVEL = 0.01
FEWEST_ROWS = 10

Cause = Literal["none", "class_mix", "population", "measurement", "unclear"]
Fault = Literal["unit", "offset", "constant", "missing"]

_EXPLANATIONS = {
    "none": "The target looks like the source: no change was found in the features or in the "
    "class mix.",
    "class_mix": "The class mix has changed, but each class looks as it did in the source.",
    "population": "The population has changed: other kinds of rows arrive, and nothing suggests "
    "that they are measured differently.",
    "measurement": "The measurement has changed: the same kinds of rows read differently.",
    "unclear": "More than the class mix has changed, and the rows do not show whether the "
    "population or the measurement is the cause.",
}
_MEANING = (
    " The labelled target rows show that the meaning of the labels has changed: like rows now "
    "get other classes."
)
_FAULTS = {
    "unit": "In another unit",
    "offset": "On another scale",
    "constant": "Stuck at one value",
    "missing": "Missing or unrecognised",
}


@storable("shift.column")
@dataclass(frozen=True)
class ColumnShift:
    """A column that moved by more than the class mix explains.

    Attributes
    ----------
    name : str
        The column's name.
    effect : float
        The share of the target's predictions that the move changes.
    distance : float
        How far it moved, from 0 to 1: the largest gap between the two cumulative distributions,
        or between the two shares of a category.
    fault : {"unit", "offset", "constant", "missing"} or None
        How the column broke, if it did.
    remedy : {"repaired", "left out"} or None
        What the adapted model does about that.
    """

    name: str
    effect: float
    distance: float
    fault: Fault | None = None
    remedy: Literal["repaired", "left out"] | None = None


@storable("adapt.shift")
@dataclass(frozen=True)
class Shift:
    """What differs between source and target, as far as unlabelled rows can show.

    Attributes
    ----------
    kind : {"none", "label", "feature"}
        "label" if only the class mix changed, and "feature" for any other cause.
    feature_p_value : float or None
        Against "the target is a mixture of the source's classes". None with too few rows.
    label_p_value : float or None
        Against "the class mix is unchanged". None under feature shift, where the test is void.
    cause : {"none", "class_mix", "population", "measurement", "unclear"}
        With "population", other kinds of rows arrive. With "measurement", the same kinds read
        differently.
    columns : tuple of ColumnShift
        The columns that moved most, with the largest effect on the model first.
    meaning_changed : bool or None
        Whether target labels show far more errors than the features can account for, so that
        a row no longer means what it meant. None without such labels.
    """

    kind: Literal["none", "label", "feature"]
    feature_p_value: float | None
    label_p_value: float | None
    cause: Cause = "unclear"
    columns: tuple[ColumnShift, ...] = ()
    meaning_changed: bool | None = None

    def __post_init__(self) -> None:
        if self.kind != "feature":
            object.__setattr__(self, "cause", "none" if self.kind == "none" else "class_mix")

    @property
    def explanation(self) -> str:
        """The finding, in a sentence or two."""
        if self.feature_p_value is None:
            return "There are too few rows to test for a change in the features."
        broken = (
            f" {words}: {describe(names, 4)}."
            for fault, words in _FAULTS.items()
            if (names := [column.name for column in self.columns if column.fault == fault])
        )
        return _EXPLANATIONS[self.cause] + "".join(broken) + _MEANING * bool(self.meaning_changed)

    def to_dict(self) -> dict[str, Any]:
        """The fields and the explanation, as values that JSON can hold."""
        return plain(vars(self) | {"explanation": self.explanation})
