"""A program written for the first release keeps working. Additions are allowed."""

import json
import re
import runpy
from pathlib import Path

import pytest

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "interface.json").read_text(encoding="utf-8"))
MANUAL = (HERE / "manual.txt").read_text(encoding="utf-8")
PAGES = dict(page.split("\n", 1) for page in MANUAL.split("\n## ")[1:])
LATER = json.loads((HERE / "summaries-2.json").read_text(encoding="utf-8"))
# The changelog gives an upgrade step for each of these that was documented.
GONE = {"AccuracyEstimate.__init__", "AccuracyEstimate.of", "AccuracyEstimate.signals"}
GONE_FIELDS = {"candidates", "moved_features", "signals"}
interface = runpy.run_path(str(HERE / "interface.py"))


def accepts_the_same_calls(now, then):
    by_position = [argument for argument in then if "POSITIONAL" in argument[1]]
    defaults, old = {name: default for name, _, default in now}, {name for name, _, _ in then}
    return (
        [a[:2] for a in now[: len(by_position)]] == [a[:2] for a in by_position]
        and old <= defaults.keys()
        and all(default in (None, defaults[name]) for name, _, default in then)
        and all(name in old or default or "VAR" in kind for name, kind, default in now)
    )


@pytest.mark.parametrize("module", RELEASED["names"])
def test_names_and_arguments_stay(module):
    now = interface["names"](module)
    broken = [name for name in RELEASED["names"][module] if name not in now] or [
        f"{name}.{member}"
        for name, members in RELEASED["names"][module].items()
        for member, then in members.items()
        if member not in now[name] or (then and not accepts_the_same_calls(now[name][member], then))
    ]
    assert set(broken) - GONE == set()


def test_flags_stay():
    now = interface["flags"]()
    lost = [(c, f) for c, flags in RELEASED["flags"].items() for f in flags if f not in now[c]]
    assert lost == []


def lost_fields(now, then, place=""):
    """A field that no longer applies may be null, but is neither dropped nor given another type."""
    if now is None or then is None:
        return []
    if isinstance(then, dict) and isinstance(now, dict):
        then = {key: value for key, value in then.items() if key not in GONE_FIELDS}
        return [f"{place}.{key}" for key in then if key not in now] or [
            lost for key in then for lost in lost_fields(now[key], then[key], f"{place}.{key}")
        ]
    if isinstance(then, list) and isinstance(now, list):
        return lost_fields(now[0], then[0], place) if now and then else []
    return [] if now == then else [place]


@pytest.mark.parametrize("command", RELEASED["summaries"])
def test_summary_fields_stay(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    now = interface["summary"](command)
    assert lost_fields(now, RELEASED["summaries"][command]) == []
    assert lost_fields(now, LATER[command]) == []


@pytest.mark.parametrize("page", PAGES)
def test_the_released_manuals_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```python\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)
    exec(compile("\n".join(blocks), page, "exec"), {"__name__": "__main__"})
