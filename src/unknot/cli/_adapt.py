"""``unknot adapt``."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Context, Option

from unknot.cli import _images
from unknot.cli import _options as options
from unknot.cli._terminal import progress_bars

Cause = Literal["class_mix", "population", "measurement", "new_class"]


def adapt(
    context: Context,
    sources: options.Sources,
    target: options.Target,
    label: options.Label = None,
    task: options.Task = None,
    method: Annotated[
        str,
        Option(
            metavar="NAME", help="auto, jcpot, otda, em, bbse, kmm, mda, or your own module:Class."
        ),
    ] = "auto",
    out: Annotated[Path, Option(metavar="DIR", help="Where the results go.")] = Path("unknot-out"),
    seed: options.Seed = 0,
    as_json: options.Json = False,
    expect: Annotated[
        Cause | None, Option(help="The cause of the shift, if you know it.  [default: detected]")
    ] = None,
    repair: Annotated[
        list[str] | None,
        Option(metavar="COLUMNS", help="Confirm a suspected fault in these columns, to undo it."),
    ] = None,
    unknown: Annotated[
        str | None, Option(metavar="LABEL", help="Predict this for the rows of a new class.")
    ] = None,
    labels: options.Labels = None,
    threshold: options.Threshold = None,
    positive: options.Positive = None,
    examples: Annotated[
        bool, Option("--examples", help="Show some of your texts or images in the report.")
    ] = False,
    domain: options.Domain = None,
    time: options.Time = None,
    group: options.Group = None,
    date_order: options.DateOrder = None,
    ids: options.Ids = None,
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
    network: _images.Network = None,
    steps: _images.Steps = None,
    size: _images.Size = None,
    encoder: _images.Encoder = None,
    device: _images.Device = "auto",
) -> None:
    """Train on labelled data, adapt to new data, and predict it.

    Writes predictions.csv, report.html, summary.json and model.unknot. Reads CSV, TSV, Parquet,
    xlsx, ARFF, .npz, .mat and LIBSVM files, and images in folders or arrays.

    \b
    Example:
      unknot adapt north.csv south.csv --target east.csv --label diagnosis
    """
    from unknot import io, jobs
    from unknot.cli._summary import show

    dialect = options.dialect(separator, decimal, encoding, header)
    reading = options.gather(io.Reading, context, dialect=dialect, expects_classes=method != "auto")
    fitting = options.gather(jobs.Fitting, context)
    with progress_bars():
        summary = jobs.adapt(sources, target, reading, fitting, out, context.obj)
    if summary:
        show(summary, as_json=as_json, out=out)
