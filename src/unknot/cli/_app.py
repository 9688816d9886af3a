"""The application object, and how failures become exit codes."""

import errno
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from unknot._addresses import without_password
from unknot._errors import InputError
from unknot._version import __version__
from unknot.cli import _adapt, _demo, _diagnose, _pick, _predict, _proportions, _reproduce, _run
from unknot.cli._terminal import say

BAD_INPUT = 2
_ONCE = (
    "by",
    "period",
    "target",
    "domain",
    "score",
    "decision",
    "outcomes",
    "history",
    "time",
    "group",
)

app = typer.Typer(
    name="unknot",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    # Rich's help screens take longer to import than the rest of the program.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """A second file or column must not silently take the place of the first."""
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if option.name in _ONCE and not option.multiple and given.count(option) > 1:
                raise InputError(f"{option.opts[0]} is given more than once. Give only one.")
        ctx.obj = ["unknot", self.name, *args]  # The next steps repeat it.
        return super().parse_args(ctx, args)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"unknot {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find out what shifted between your labelled data (the source) and new data (the target),
    how accurate a classifier is there, and adapt it. Start with: unknot demo
    """


app.command(cls=_Command)(_demo.demo)
app.command(cls=_Command)(_adapt.adapt)
app.command(cls=_Command)(_predict.predict)
app.command(cls=_Command)(_diagnose.diagnose)
app.command(cls=_Command)(_pick.pick)
app.command(cls=_Command)(_proportions.proportions)
app.command(cls=_Command)(_run.run)
app.command(cls=_Command)(_reproduce.reproduce)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    # From here on no option holds a password, so no message or page can.
    words = [without_password(word) for word in (sys.argv[1:] if arguments is None else arguments)]
    try:
        app(args=words, prog_name="unknot")
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else 1
    except InputError as error:
        say(f"Error: {error}")
        return BAD_INPUT
    except OSError as error:
        say(f"Error: {_explain(error)}")
        return 1 if error.errno == errno.ENOSPC else BAD_INPUT
    return 0


def _explain(error: OSError) -> str:
    place = f"{error.filename}: " if error.filename else ""
    remedy = "Free some space" if error.errno == errno.ENOSPC else "Check the path and its rights"
    return f"{place}{error.strerror or error}. {remedy}, then run the command again."


def main() -> None:
    """The console script. It owns the process, so it may change process-wide settings."""
    # POT would otherwise spend seconds importing every array library that is installed.
    for backend in ("PYTORCH", "JAX", "CUPY", "TENSORFLOW"):
        os.environ.setdefault(f"POT_BACKEND_DISABLE_{backend}", "1")
    sys.modules.setdefault("geomloss", None)  # type: ignore[arg-type]
    if isinstance(sys.stdout, io.TextIOWrapper):  # A class name may not fit the locale.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Unwind on termination as on Ctrl-C, so that scratch files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Importing makes millions of objects that stay, which the collector would keep sweeping.
    gc.set_threshold(50_000)
    code = run()
    gc.freeze()
    sys.exit(code)
