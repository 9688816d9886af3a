"""Checks of arguments."""

from numbers import Real

from unknot._errors import InputError
from unknot._labels import describe


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise InputError(f"{name} must be one of {describe(choices, 20)}, not {value!r}.")


def check_level(level: object) -> None:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"level must lie between 0 and 1, as 0.9 does, but is {level!r}.")
