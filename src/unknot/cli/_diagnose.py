"""``unknot diagnose``."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from unknot.cli import _options as options
from unknot.cli._terminal import progress_bars

Period = StrEnum("Period", ["day", "week", "month", "quarter", "year"])


def diagnose(
    source: Annotated[
        str, Argument(metavar="SOURCE", help="Outputs and labels on rows held out from training.")
    ],
    target: Annotated[
        str, Option(metavar="FILE", help="Outputs on the new data, with all, some or no labels.")
    ],
    label: Annotated[str, Option(metavar="COLUMN", help="The column of true classes.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where the results go.")] = Path(
        "unknot-diagnosis"
    ),
    as_json: options.Json = False,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Also give figures for each site or period.")
    ] = None,
    period: Annotated[Period | None, Option(help="Group the dates in the --by column.")] = None,
    loss: Annotated[
        str,
        Option(metavar="NAME", help="euclidean, total_variation, zero_one or squared_euclidean."),
    ] = "euclidean",
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
) -> None:
    """Judge any model on new data, from its outputs alone.

    Both tables need a column proba_<class> for each class. Writes report.html and summary.json.

    \b
    Example:
      unknot diagnose holdout.csv --target live.csv --label outcome --by month
    """
    from unknot import jobs
    from unknot.cli._summary import show

    dialect = options.dialect(separator, decimal, encoding, header=True)
    with progress_bars():
        summary = jobs.diagnose(
            source, target, label, out, dialect, loss=loss, by=by, period=period
        )
    show(summary, as_json=as_json, out=out)
