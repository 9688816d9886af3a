"""The options that several commands share, each described once."""

from dataclasses import fields
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from typer import Argument, Context, Option

from unknot._errors import InputError

if TYPE_CHECKING:
    from unknot.io import Dialect

FIT_ROWS = 50_000
Chosen = TypeVar("Chosen")

Sources = Annotated[
    list[str],
    Argument(metavar="SOURCE", help="Labelled tables, one per domain.", show_default=False),
]
Target = Annotated[
    str, Option(metavar="FILE", help="The new data. Labels in it are only used for scoring.")
]
Label = Annotated[
    str | None,
    Option(
        metavar="COLUMN", help="The column to predict: a name, or a position from 1 (-1: the last)."
    ),
]
Task = Annotated[
    Literal["classification", "regression"] | None,
    Option(help="Whether the label is a class or a number.  [default: detected]"),
]
Seed = Annotated[int, Option(metavar="N", min=0, max=2**31 - 1, help="Seed for all randomness.")]
Json = Annotated[bool, Option("--json", help="Print the summary as JSON, and nothing else.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Fit on the Dask cluster at this address.")
]

Threshold = Annotated[
    float | None,
    Option(metavar="T", help="Of two classes, decide for the positive one from this score on."),
]
Positive = Annotated[
    str | None,
    Option(metavar="CLASS", help="Of two classes, the one to be found.  [default: the last]"),
]
Labels = Annotated[
    list[str] | None,
    Option(metavar="FILE", help="Target labels, in a file from unknot pick. Repeatable."),
]
Trust = Annotated[
    list[str] | None,
    Option(metavar="TYPE", help="Allow a type in your own classifier: package.module.Class."),
]

Domain = Annotated[
    str | None, Option(metavar="COLUMN", help="Split the rows into sources by this column.")
]
Time = Annotated[
    str | None, Option(metavar="COLUMN", help="When each source row is from: a date or number.")
]
Group = Annotated[
    str | None, Option(metavar="COLUMN", help="The unit that rows repeat, such as a customer.")
]
DateOrder = Annotated[
    Literal["dmy", "mdy", "ymd", "ym"] | None,
    Option(help="Of day, month and year, where the dates do not show it."),
]
Ids = Annotated[
    list[str] | None,
    Option("--id", metavar="COLUMNS", help="Copy to the predictions, and never learn from."),
]
Drop = Annotated[list[str] | None, Option(metavar="COLUMNS", help="Leave these out: a,b,c.")]
Features = Annotated[
    list[str] | None, Option(metavar="COLUMNS", help="Learn from exactly these: a,b,c.")
]
Text = Annotated[
    list[str] | None,
    Option(metavar="COLUMNS", help="Read these as free text.  [default: detected]"),
]
ExactLabels = Annotated[
    bool, Option("--exact-labels", help="Let labels like 'a' and 'A' be different classes.")
]
MaxRows = Annotated[
    int, Option(metavar="N", min=10, help="Fit on at most this many source rows, and target rows.")
]

Separator = Annotated[
    str | None, Option(metavar="CHAR", help="Between cells, or 'tab'.  [default: detected]")
]
Decimal = Annotated[Literal[".", ","] | None, Option(help="The decimal mark.  [default: detected]")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Of text files, such as cp1251.  [default: detected]")
]
Header = Annotated[
    bool | None,
    Option("--header/--no-header", help="Whether tables name their columns.  [default: detected]"),
]


def gather(kind: type[Chosen], context: Context, **others: Any) -> Chosen:
    """A dataclass, filled from the command's options that have its fields' names."""
    names = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    given = {name: value for name, value in context.params.items() if value is not None}
    return kind(**{name: given[name] for name in names & given.keys()}, **others)


def dialect(
    separator: str | None, decimal: str | None, encoding: str | None, header: bool | None
) -> "Dialect":
    from unknot.io import Dialect

    separator = "\t" if separator in ("tab", r"\t") else separator
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"--separator {separator!r} cannot be used. Give one character, or 'tab'.")
    return Dialect(separator, decimal, encoding, header)
