"""``unknot proportions``."""

from typing import Annotated

from typer import Context, Option

from unknot.cli import _options as options
from unknot.cli._terminal import progress_bars


def proportions(
    context: Context,
    sources: options.Sources,
    target: options.Target,
    label: options.Label = None,
    method: Annotated[
        str, Option(metavar="NAME", help="auto, jcpot, otda, em, em_plain, bbse, kmm or mda.")
    ] = "auto",
    seed: options.Seed = 0,
    as_json: options.Json = False,
    domain: options.Domain = None,
    drop: options.Drop = None,
    features: options.Features = None,
    text: options.Text = None,
    exact_labels: options.ExactLabels = False,
    max_rows: options.MaxRows = options.FIT_ROWS,
    scheduler: options.Scheduler = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
) -> None:
    """Estimate each class's share of new data, with 95% intervals.

    \b
    Example:
      unknot proportions north.csv south.csv --target east.csv --label diagnosis
    """
    from unknot import io, jobs
    from unknot.cli._summary import show

    dialect = options.dialect(separator, decimal, encoding, header)
    reading = options.gather(io.Reading, context, dialect=dialect, expects_classes=True)
    with progress_bars():
        summary = jobs.proportions(sources, target, reading, options.gather(jobs.Fitting, context))
    show(summary, as_json=as_json)
