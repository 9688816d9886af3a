"""A saved monitor under a scheduler: retries, backfills, other groupings and broken feeds."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import unknot

MONITOR = "out/monitor.unknot"
MONTHLY = ["--by", "day", "--period", "month", "--late-labels"]


def night(day, seed, wrong=0.0, n=300):
    """A calibrated score, but for a share of the labels that goes against it."""
    rng = np.random.default_rng(seed)
    score = rng.beta(0.5, 0.5, n).round(5)
    y = (rng.random(n) < score) ^ (rng.random(n) < wrong)
    return pl.DataFrame({"day": day, "p": score, "y": y.astype(int)})


@pytest.fixture
def run(unknot_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("unknot.report.render", lambda *_, **__: "")  # Drawing is slow.

    def call(rows, *options, code=0):
        rows.write_csv("log.csv")
        outcome = unknot_cli("diagnose", MONITOR, "--target", "log.csv", "--out", "out", *options)
        assert outcome.code == code, outcome.stderr
        return outcome.stderr if code == 2 else json.loads(Path("out/summary.json").read_text())

    night("2023-01-01", 0, n=600).write_csv("held-out.csv")
    first = "diagnose held-out.csv --target held-out.csv --label y --score p --out out"
    assert unknot_cli(*first.split()).code == 0
    shutil.copy(MONITOR, "fresh.unknot")
    return call


def estimate(path=MONITOR):
    return unknot.load(path).check(night("", 99)["p"]).metrics["accuracy"].value


def in_order(*nights):
    monitor = unknot.load("fresh.unknot")
    for rows in nights:
        monitor.update(rows["p"], rows["y"])
    return pytest.approx(monitor.check(night("", 99)["p"]).metrics["accuracy"].value)


def test_backfills_retries_and_second_nights_lose_nothing_and_count_once(run):
    march, april = night("31/03/2024", 1, 0.2), night("13/04/2024", 2, 0.4)
    january, more = night("20/01/2024", 3), night("14/04/2024", 4, 0.4)
    for rows in (march, april):
        run(rows, *MONTHLY)
    backfilled = run(january, *MONTHLY)
    blind = unknot.load("fresh.unknot").check(january["p"]).metrics["accuracy"].value
    assert backfilled["estimated_accuracy"]["value"] == pytest.approx(blind)
    assert run(more, *MONTHLY) == run(more, *MONTHLY)
    run(march.sort("p"), "--late-labels")
    assert estimate() == in_order(january, march, pl.concat([april, more]))


@pytest.mark.parametrize("stores", [[1, 2], [20001, 20002], [1999, 2000]])
def test_another_grouping_uses_the_late_labels_and_keeps_them(run, stores):
    run(taught := night("2024-03-01", 1, 0.5), *MONTHLY)
    today = night("2024-04-01", 2).drop("y").with_columns(store=np.tile(stores, 150))
    groups = run(today, "--by", "store")["by"]["groups"]
    assert [g["estimated_accuracy"]["value"] for g in groups] == pytest.approx([0.5] * 2, abs=0.1)
    assert estimate() == in_order(taught)


@pytest.mark.parametrize(
    ("column", "as_written", "in_time"),
    [
        ("week", [2, 51, 1, 52], [51, 52, 1, 2]),
        ("batch", [11, 12, 1, 2], [11, 12, 1, 2]),
        ("month", [5, 9, 12, 1, 4], [5, 9, 12, 1, 4]),
        ("when", ["W01", "W52"], ["W52", "W01"]),
        ("week", [40, 45, 1, 20], [40, 45, 1, 20]),
        ("week", [3, 1, 2], [1, 2, 3]),
    ],
)
def test_a_numbering_that_starts_again_keeps_its_order(run, column, as_written, in_time):
    rows = pl.concat(night(name, seed, n=40) for seed, name in enumerate(as_written))
    groups = run(rows.rename({"day": column}), "--by", column)["by"]["groups"]
    assert [group["name"] for group in groups] == list(map(str, in_time))


def test_the_first_week_of_a_year_follows_the_last_from_run_to_run(run):
    weeks = {week: night(week, week, week / 150).rename({"day": "week"}) for week in (52, 1, 51)}
    for rows in weeks.values():
        run(rows, "--by", "week", "--late-labels")
    assert estimate() == in_order(weeks[51], weeks[52], weeks[1])


def test_late_labels_need_to_know_the_order_of_dates(run):
    rows = pl.concat([night("02/03/2024", 1), night("03/02/2024", 2)])
    assert "--date-order" in run(rows, "--by", "day", "--late-labels", code=2)


def test_two_files_give_the_totals_of_one(run):
    rows = night("2024-01-01", 1, 0.1)
    rows[100:].select("y", "p", "day").write_parquet("rest.parquet")
    whole, split = run(rows), run(rows[:100], "--target", "rest.parquet")
    for name in ("metrics", "estimated_metrics", "shift"):
        assert split[name] == whole[name]


def test_a_second_grouping_is_refused(run):
    assert "--by is given more" in run(night("a", 1), "--by", "day", "--by=y", code=2)


def test_any_alert_that_fires_sets_the_exit_code(run):
    dead = night("2024-01-01", 1).drop("y").with_columns(p=0.0)
    [alert] = run(dead, "--alert", "precision<0.5", code=3)["alerts"]
    assert (alert["metric"], alert["value"]) == ("precision", 0)
    unknot.save(unknot.load(MONITOR).set_params(alerts=["accuracy<0.99"]), MONITOR)
    assert run(night("2024-01-01", 1), code=3)["alerts"][0]["rule"] == "accuracy<0.99"
