"""What a nightly check costs: with three years of history, and on a very long table.

    python benchmarks/nightly_cost.py history
    tools/with-postgres python benchmarks/nightly_cost.py postgres [--rows 10000000]

Times are CPU seconds of the command, so set OMP_NUM_THREADS=1 and POLARS_MAX_THREADS=1.
"""

import argparse
import contextlib
import datetime
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
import warnings
from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
from _timing import header, row

import unknot

RULES = ["--alert", "recall drops 0.1", "--alert", "broken", "--by", "day"]
RULES += ["--history", "out/history.db", "--prometheus", "out/unknot.prom", "--out", "out"]


def diagnose(*words):
    """The CPU seconds and the peak gigabytes."""
    command = [sys.executable, "-m", "unknot", "diagnose", *words, *RULES]
    with Path("messages.txt").open("w") as messages:
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=messages)
        _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        sys.exit(Path("messages.txt").read_text())
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def history():
    from alerts import Family

    family = Family("adult")
    days = [str(datetime.date(2023, 1, 1) + datetime.timedelta(k)) for k in range(3 * 365 + 1)]

    def frame(rows, day):
        return rows[1].assign(score=rows[0], y=rows[2].astype(int), day=day)

    nights = [frame(family.night(), day) for day in days]
    tables = {"reference": frame(family.rows(family.held), ""), "night": nights[-1]}
    tables |= {"first": nights[0], "past": pd.concat(nights[:-1]), "whole": pd.concat(nights)}
    with contextlib.closing(sqlite3.connect("logs.db")) as database:
        for name, table in tables.items():
            table.to_sql(name, database, index=False)
    log = f"--label y --score score --threshold {family.threshold} --segment c9".split()

    header("A night, with two segments", "Command, s", "`observe`, ms", "Monitor, MB")
    for name, before, targets in (
        ("After one night", "first", ["night"]),
        ("After three years", "past", ["night", "whole"]),
    ):
        diagnose("sqlite:///logs.db#reference", "--target", f"sqlite:///logs.db#{before}", *log)
        Path("out").rename(before)
        monitor = unknot.load(saved := Path(before, "monitor.unknot"))
        monitor.set_params(alerts=family.rules)
        times = []
        for _ in range(10):
            night, started = nights[-1], time.process_time()
            (own := copy(monitor)).observe(night.score, days[-1], night, night.y)
            times.append(time.process_time() - started)
            for cached in ("_baselines", "_breaks", "_checkers"):
                setattr(monitor, cached, getattr(own, cached))
        for target in targets:
            seconds = []
            for _ in range(3 if target == "night" else 1):
                shutil.copytree(before, "out")
                words = ["out/monitor.unknot", "--target", f"sqlite:///logs.db#{target}"]
                seconds.append(diagnose(*words)[0])
                shutil.rmtree("out")
            cells = f"{min(seconds):.1f}", f"{1000 * min(times):.0f}"
            title = name + ", reading the whole log" * (target == "whole")
            row(title, *cells, f"{saved.stat().st_size / 1e6:.2f}")


def postgres(rows):
    import psycopg

    url = os.environ["UNKNOT_POSTGRES"]
    log = """CREATE UNLOGGED TABLE {} AS SELECT *, 1 / (1 + exp(2 - 4 * a + 2 * b)) AS score FROM (
        SELECT id, date '2026-01-01' + (id::bigint * 100 / {})::int AS day, random() AS a,
            random() AS b, random() AS c, (random() * 60)::int AS age,
            (ARRAY['shop', 'web'])[1 + id % 2] AS channel
        FROM generate_series({}, {}) AS id) AS features"""
    with psycopg.connect(url) as connection:
        connection.execute(log.format("reference", rows, -20_000, -1))
        connection.execute(log.format("predictions", rows, 0, rows - 1))
        connection.execute(
            "CREATE UNLOGGED TABLE outcomes AS SELECT id, (random() < score)::int AS y "
            "FROM (TABLE reference UNION ALL TABLE predictions) AS logged"
        )
    seconds, peak = diagnose(
        *[f"{url}#reference", "--target", f"{url}#predictions", "--outcomes", f"{url}#outcomes"],
        *["--id", "id", "--label", "y", "--score", "score", "--threshold", "0.3"],
    )
    assert np.sum(unknot.load("out/monitor.unknot").periods_.rows[:, 0], axis=0).min() == rows
    header("Rows, and as many outcomes", "CPU seconds", "Peak GB")
    row(f"{rows:,}", f"{seconds:.0f}", f"{peak:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["history", "postgres"])
    parser.add_argument("--rows", type=int, default=10_000_000)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        history() if given.part == "history" else postgres(given.rows)
