"""A command's first run, with nothing compiled, beside a later one and beside the release's.

Run: UNKNOT_RELEASE=<checkout> python benchmarks/first_run.py [repeats]
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import _release
from _tasks import SHARED
from _timing import best_of, header, row

WHITE, RED = (SHARED / f"data/wine_quality/winequality-{kind}.csv" for kind in ("white", "red"))
COMMANDS = {
    "`demo`": ["demo"],
    "`adapt`, white wine to red": ["adapt", WHITE, "--target", RED, "--label", "quality"],
}


def run(arguments, environment):
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "unknot", *arguments, "--out", out]
        subprocess.run(command, env=environment, check=True, capture_output=True)


def main(repeats=2):
    """The release keeps its usual cache, which it fills in its first run here if it must."""
    header("Command", "First", "Later", "Ratio", "Kernels compiled", "Release, later")
    for name, arguments in COMMANDS.items():
        with tempfile.TemporaryDirectory() as cache:
            ours = partial(run, arguments, os.environ | {"NUMBA_CACHE_DIR": cache})
            first, later = best_of(ours, 1)[0], best_of(ours, repeats)[0]
            n_kernels = len(list(Path(cache).rglob("*.nbc")))
        release = best_of(partial(run, arguments, _release.environment()), repeats)[0]
        cells = f"{first:.1f} s", f"{later:.1f} s", f"{first / later:.2f}", n_kernels
        row(name, *cells, f"{release:.1f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
