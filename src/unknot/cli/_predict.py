"""``unknot predict``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from unknot.cli import _options as options
from unknot.cli._images import Device
from unknot.cli._terminal import progress_bars, say


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model.unknot file.")],
    file: Annotated[str, Argument(metavar="FILE", help="Rows with the source's feature columns.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The CSV file to write.  [default: stdout]")
    ] = None,
    threshold: options.Threshold = None,
    positive: options.Positive = None,
    unadapted: Annotated[
        bool, Option("--unadapted", help="Predict as the source alone taught the model to.")
    ] = False,
    level: Annotated[
        float | None,
        Option(
            metavar="P",
            help="The share of rows that the sets, or intervals, aim to hold.  [default: 0.9]",
        ),
    ] = None,
    trust: options.Trust = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    encoder: Annotated[
        Path | None, Option(metavar="FOLDER", help="Where the model's encoder lies, if not cached.")
    ] = None,
    device: Device = "auto",
) -> None:
    """Predict more rows with a saved model.

    \b
    Example:
      unknot predict unknot-out/model.unknot next-week.csv --out predictions.csv
    """
    from unknot import jobs
    from unknot.cli._summary import remarks

    dialect = options.dialect(separator, decimal, encoding, header)
    with progress_bars():
        summary = jobs.predict(
            model,
            file,
            out,
            dialect,
            trust or (),
            encoder,
            device,
            threshold=threshold,
            positive=positive,
            unadapted=unadapted,
            level=level,
        )
    for remark in remarks(summary):
        say(remark)
    if out:
        say(f"Wrote {summary.n_target:,} predictions to {out}")
