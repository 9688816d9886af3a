import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import unknot
from unknot import io
from unknot.cli import _options

COMMANDS = ["demo", "adapt", "predict", "diagnose", "proportions"]


def test_help_loads_no_heavy_library():
    code = "import sys; from unknot.cli._app import run; run(['--help']); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    heavy = {"numpy", "polars", "sklearn", "torch", "ot", "numba", "matplotlib", "rich"}
    assert all(command in done.stdout for command in COMMANDS)
    assert not heavy & set(done.stdout.splitlines()[-1].split())


def test_a_class_name_survives_an_ascii_terminal(tmp_path):
    (tmp_path / "t.csv").write_text("x,label\n" + "1.5,猫\n2.5,é\n" * 4, encoding="utf-8")
    command = ["proportions", "t.csv", "--target", "t.csv", "--label", "label", "--method", "em"]
    done = subprocess.run(
        [sys.executable, "-m", "unknot", *command],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        check=True,
    )
    assert rb"\u732b" in done.stdout


def test_version(unknot_cli):
    assert unknot_cli("--version").stdout == f"unknot {unknot.__version__}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_has_every_option(command, unknot_cli):
    manual = (Path(__file__).parents[2] / "docs/cli.md").read_text(encoding="utf-8")
    options = set(re.findall(r"--[a-z-]{2,}", unknot_cli(command, "--help").stdout))
    assert "--help" in options
    assert {option for option in options if option not in manual} == set()


def test_help_repeats_what_the_library_has(unknot_cli):
    """The help cannot import the library, so it keeps copies."""
    assert io.Reading().max_rows == _options.FIT_ROWS
    assert all(name in unknot_cli("adapt", "--help").stdout for name in unknot.adapt.ADAPTERS)
    listed = unknot_cli("proportions", "--help").stdout
    assert all(name in listed for name in unknot.adapt.PROPORTION_METHODS)
