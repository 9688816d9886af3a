"""From a database to a nightly alert, in two commands. Needs pip install 'unknot[service]'.

A made-up fraud model logs 400 orders a night into SQLite, and the outcomes come three days later.
From night 20 it misses the frauds among web orders. On the last night, amounts come in cents.
"""

import datetime
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
from scipy.special import expit

FIRST = """unknot diagnose 'sqlite:///logs.db#holdout' --target 'sqlite:///logs.db#predictions'
    --outcomes 'sqlite:///logs.db#outcomes' --id order_id --label outcome
    --score score --positive fraud --threshold 0.3 --by day --segment channel --out nightly"""
NIGHTLY = """unknot diagnose nightly/monitor.unknot --target 'sqlite:///logs.db#predictions'
    --outcomes 'sqlite:///logs.db#outcomes' --by day --alert 'recall drops 0.1' --alert broken
    --history nightly/history.db --prometheus nightly/unknot.prom --out nightly"""
NIGHTS, DELAY = 36, 3
rng = np.random.default_rng(0)


def orders(night: int, n: int = 400) -> list[tuple]:
    channel, amount = rng.choice(["shop", "web", "phone"], n), rng.lognormal(3, 1, n).round(2)
    age, day = rng.integers(18, 80, n), datetime.date(2026, 3, 1) + datetime.timedelta(night)
    chance = expit(2.5 * (np.log(amount) - 3) - 0.04 * (age - 50) - 3.3)
    is_fraud = rng.random(n) < chance + 0.2 * (night >= 20) * (channel == "web")
    amount *= 100 if night == NIGHTS - 1 else 1
    score = expit(2.5 * (np.log(amount) - 3) - 0.04 * (age - 50) - 3.3).round(4)
    ids = [f"{day:%m%d}-{row}" for row in range(n)]
    columns = (channel, amount, age, score, np.where(is_fraud, "fraud", "fine"))
    return list(zip(ids, [str(day)] * n, *(column.tolist() for column in columns), strict=True))


def log(table: str, rows: list[tuple], has_outcomes: bool) -> None:
    with closing(sqlite3.connect("logs.db")) as database, database:
        columns = "order_id, day, channel, amount, age, score"
        database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")
        database.execute("CREATE TABLE IF NOT EXISTS outcomes (order_id, outcome)")
        database.executemany(f"INSERT INTO {table} VALUES (?,?,?,?,?,?)", [r[:-1] for r in rows])
        known = [(row[0], row[-1]) for row in rows if has_outcomes]
        database.executemany("INSERT INTO outcomes VALUES (?,?)", known)


def run(command: str) -> int:
    print(f"$ {command}", flush=True)
    return subprocess.run([sys.executable, "-m", *shlex.split(command)], check=False).returncode


if Path("logs.db").exists() or Path("nightly").exists():
    sys.exit("logs.db or nightly is here already. Run this in an empty folder.")
log("holdout", orders(-1, 6000), has_outcomes=True)
log("predictions", orders(0), has_outcomes=True)
assert run(FIRST) == 0
for night in range(1, NIGHTS):
    log("predictions", orders(night), has_outcomes=night < NIGHTS - DELAY)
assert run(NIGHTLY) == 3, "An alert is exit code 3."
