"""``unknot diagnose``."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Exit, Option

from unknot.cli import _options as options
from unknot.cli._terminal import progress_bars, say

ALERT_FIRED = 3
Period = Literal["day", "week", "month", "quarter", "year"]


def diagnose(
    context: Context,
    source: Annotated[
        str,
        Argument(
            metavar="SOURCE",
            help="Outputs and labels on rows held out from training, or a saved monitor.",
        ),
    ],
    target: Annotated[
        list[str],
        Option(
            metavar="TABLE",
            help="Outputs on new data, with all, some or no labels: a file, a folder of daily "
            "files, or a database's table. Repeatable.",
        ),
    ],
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of true classes or numbers.")
    ] = None,
    score: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The positive class's score, or a regressor's prediction."),
    ] = None,
    task: options.Task = None,
    positive: options.Positive = None,
    threshold: options.Threshold = None,
    decision: Annotated[
        str | None, Option(metavar="COLUMN", help="The class that the system decided for.")
    ] = None,
    domain: options.Domain = None,
    time: options.Time = None,
    group: options.Group = None,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Also give figures for each site or period.")
    ] = None,
    period: Annotated[Period | None, Option(help="Group the dates in the --by column.")] = None,
    date_order: options.DateOrder = None,
    late_labels: Annotated[
        bool, Option("--late-labels", help="Let each period learn from earlier ones' labels.")
    ] = False,
    alert: Annotated[
        list[str] | None,
        Option(
            metavar="RULE",
            help="Exit with 3 on 'recall drops 0.1', 'broken', 'recall<0.6' and the like. "
            "Repeatable.",
        ),
    ] = None,
    false_alarms: Annotated[
        float | None,
        Option(metavar="RATE", help="Per period, of all rules but limits.  [default: 0.001]"),
    ] = None,
    segment: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Follow each value of this column too. Repeatable."),
    ] = None,
    outcomes: Annotated[
        str | None, Option(metavar="TABLE", help="Labels in a table of their own, joined by --id.")
    ] = None,
    history: Annotated[
        str | None,
        Option(metavar="DATABASE", help="A URL, or a path for SQLite. Gets unknot_metrics."),
    ] = None,
    prometheus: Annotated[
        Path | None, Option(metavar="FILE", help="Write the latest figures and alerts here.")
    ] = None,
    labels: options.Labels = None,
    features: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Watch exactly these features: a,b,c.")
    ] = None,
    drop: options.Drop = None,
    ids: Annotated[
        list[str] | None, Option("--id", metavar="COLUMNS", help="Row ids, which are no features.")
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where the results go.")] = Path(
        "unknot-diagnosis"
    ),
    as_json: options.Json = False,
    loss: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="euclidean, total_variation, zero_one or squared_euclidean; for numbers, absolute "
            "or squared.  [default: the first]",
        ),
    ] = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
) -> None:
    """Estimate how any model is doing on new data, from its log.

    The tables need a column for each class (proba_<class>, or just its name), a --score or a
    --decision. Their other columns are watched as features. Writes report.html, summary.json,
    rows.csv and monitor.unknot, which can be the SOURCE next time.

    \b
    Examples:
      unknot diagnose holdout.csv --target live.csv --label fraud --score p --threshold 0.3
      unknot diagnose holdout.csv --target live.csv --label price --score predicted
      unknot diagnose monitor.unknot --target today.csv --alert 'recall<0.6'
      unknot diagnose monitor.unknot --target sqlite:///logs.db#scores --by day --alert broken
    """
    from unknot import jobs
    from unknot.cli._summary import show

    dialect = options.dialect(separator, decimal, encoding, header=True)
    logging = options.gather(jobs.Logging, context, dialect=dialect)
    periods = jobs.Periods(by, period, date_order, late_labels, segment or ())
    service = jobs.Service(alert or (), false_alarms, history, prometheus)
    with progress_bars():
        summary = jobs.diagnose(
            source, target, out, logging, periods, service, labels or (), loss, context.obj
        )
    show(summary, as_json=as_json, out=out)
    if summary.is_alarming:
        raise Exit(ALERT_FIRED)
    if summary.verdict.alerts:
        say("No alert is in a period that is new or changed, so the exit code is 0.")
