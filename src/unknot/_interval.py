"""The one type for a figure with a range."""

from dataclasses import dataclass
from typing import Any

from unknot._storable import storable


@storable("outcomes.interval")
@dataclass(frozen=True)
class Interval:
    """A figure and its range. One that was measured on every row has no width.

    Attributes
    ----------
    value, low, high : float
        A range made without target labels aims to hold the truth 9 times in 10, and one made from
        labels 19 times in 20.
    """

    value: float
    low: float
    high: float

    @property
    def width(self) -> float:
        return self.high - self.low

    def __str__(self) -> str:
        return f"{self.value:.3f}" + f" ({self.low:.3f} to {self.high:.3f})" * (self.width > 0)

    def to_dict(self) -> dict[str, Any]:
        """The fields, as values that JSON can hold."""
        return {"value": self.value, "low": self.low, "high": self.high}


def fraction(value: float, below: float = 0.0, above: float = 0.0) -> Interval:
    """An interval that stays between 0 and 1."""
    value = float(min(max(value, 0), 1))
    return Interval(value, float(max(value - below, 0)), float(min(value + above, 1)))
