"""Results replace earlier ones all at once, or not at all."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from unknot import InputError, io
from unknot._atomic import write_text


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


def write_results(folder, names, then=lambda: None):
    with io.staged(folder) as scratch:
        for name in names:
            (scratch / name).write_text(f"new {name}")
        then()


def test_a_failure_leaves_a_results_folder_as_it_was(tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    (tmp_path / "summary.json").write_text("old")
    for folder in (tmp_path, tmp_path / "new" / "nested"):
        with pytest.raises(KeyboardInterrupt):
            write_results(folder, ["summary.json"], interrupt)
    assert contents(tmp_path) == {"summary.json": "old"}


@pytest.mark.parametrize("locked", ["a", "ccc", "dddd"])
def test_a_file_that_is_open_elsewhere_stops_all_of_them(locked, tmp_path, monkeypatch):
    def replace_as_windows_does(source, destination):
        if Path(destination).name == locked:
            raise PermissionError(13, "The file is being used by another process")
        os.replace(source, destination)  # noqa: PTH105

    before = dict.fromkeys(["a", "ccc", "dddd"], "old")
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(Path, "replace", replace_as_windows_does)
    with pytest.raises(InputError, match=f"{locked} is open in another program"):
        write_results(tmp_path, ["a", "bb", "ccc", "dddd"])
    assert contents(tmp_path) == before


@pytest.mark.skipif(os.name == "nt", reason="needs links and modes")
@pytest.mark.parametrize("alone", [False, True])
def test_a_link_and_a_mode_are_kept(alone, tmp_path):
    real, link = tmp_path / "real", tmp_path / "out" / "a"
    real.write_text("old")
    real.chmod(0o640)
    link.parent.mkdir()
    link.symlink_to(real)
    write_text(link, "new a") if alone else write_results(link.parent, ["a"])
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o640
    assert contents(tmp_path) == {"real": "new a", "out": False}


def test_the_next_run_clears_what_a_killed_one_left_but_spares_a_live_one(tmp_path):
    dying = "import os, sys, unknot._atomic as a\nwith a.replacing(sys.argv[1]): os._exit(1)"
    subprocess.run([sys.executable, "-c", dying, tmp_path / "a"], check=False)
    assert contents(tmp_path)
    write_results(tmp_path, ["a"], then=lambda: write_text(tmp_path / "b", "meanwhile"))
    assert contents(tmp_path) == {"a": "new a", "b": "meanwhile"}


KILLED = """
import os, pathlib, sys, unknot._atomic as atomic
folder, renames, replace = pathlib.Path(sys.argv[1]), int(sys.argv[2]), pathlib.Path.replace
def counting(*paths):
    global renames
    if (renames := renames - 1) < 0:
        os._exit(9)
    return replace(*paths)
pathlib.Path.replace = counting
with atomic.scratch_folder(folder) as scratch:
    for name in "abc":
        (scratch / name).write_text("new")
    atomic.replace_together({scratch / name: folder / name for name in "abc"})
"""


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_a_kill_at_any_rename_leaves_all_the_old_files_or_all_the_new(tmp_path):
    old, new, seen = dict.fromkeys("ab", "old"), dict.fromkeys("abc", "new"), []
    for renames in range(20):
        (folder := tmp_path / str(renames)).mkdir()
        for name, text in old.items():
            (folder / name).write_text(text)
        run = subprocess.run([sys.executable, "-c", KILLED, folder, str(renames)], check=False)
        seen.append({n: (folder / n).read_text() for n in "abc" if (folder / n).exists()})
        assert seen[-1] in (old, new)
        write_results(folder, [])
        assert contents(folder) == seen[-1]
        assert not any(path.is_symlink() for path in folder.iterdir())
        if run.returncode == 0:
            break
    assert (seen[0], seen[-1], run.returncode) == (old, new, 0)


def test_without_links_the_files_are_still_replaced(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr(Path, "symlink_to", refuse)
    (tmp_path / "a").write_text("old")
    write_results(tmp_path, ["a", "b"])
    assert contents(tmp_path) == {"a": "new a", "b": "new b"}


def test_overlapping_updates_of_one_file_all_count(tmp_path):
    def add(letter):
        start.wait()
        with io.staged(tmp_path, updates="tally") as scratch:
            (scratch / "tally").write_text((tmp_path / "tally").read_text() + letter)

    (tmp_path / "tally").write_text("")
    start = threading.Barrier(3)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add, "abc"))
    assert {name: sorted(text) for name, text in contents(tmp_path).items()} == {"tally": [*"abc"]}


def test_an_update_does_not_overwrite_what_another_program_wrote_meanwhile(tmp_path):
    def update():
        with io.staged(tmp_path, updates="tally") as scratch:
            (scratch / "tally").write_text("mine")
            write_text(tmp_path / "tally", "theirs")

    with pytest.raises(InputError, match="Another program changed"):
        update()
    assert contents(tmp_path) == {"tally": "theirs"}
