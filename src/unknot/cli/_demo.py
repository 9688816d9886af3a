"""``unknot demo``."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from unknot.cli import _options as options
from unknot.cli._terminal import progress_bars, say


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where the files go.")] = Path("unknot-demo"),
    as_json: options.Json = False,
) -> None:
    """Try it offline, on digits written with another pen.

    Leaves source.csv, target.csv and to-label.csv beside the results, to show the formats.
    """
    from unknot import jobs
    from unknot.cli._summary import show

    say("Digits written with a broader, paler pen, and with half as many of 5 to 9.")
    with progress_bars():
        found = jobs.demo(out)
    first, second = found.first.verdict, found.second.verdict
    assert first.commands is not None
    say(f"The target has no labels. This is what you get:\n\n$ {shlex.join(first.commands.again)}")
    show(found.first, as_json=as_json, out=out)
    without = f", and {found.unadapted:.1%} without adapting" if first.now.adapted else ""
    say(
        f"\nThe truth, which that run never saw: accuracy is {found.adapted:.1%}{without}."
        "\n\nAfter learning from the 100 labels in "
        f"{out / 'to-label.csv'}, which unknot pick chose:\n{second.headline}\n"
        f"The truth: accuracy is {found.taught:.1%} on the other rows."
    )
