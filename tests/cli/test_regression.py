"""Each command, for a label that is a number."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import unknot


def flats(n, seed, premium=0.0):
    rng = np.random.default_rng(seed)
    area, floor = rng.uniform(30, 120, n).round(1), rng.integers(0, 8, n)
    fair = 200 + 9 * area + 15 * floor
    return pl.DataFrame(
        {
            "id": [f"{seed}-{row}" for row in range(n)],
            "area": area,
            "floor": floor,
            "rent": (fair + premium + rng.normal(0, 40, n)).round(2),
        }
    )


def logged(rows):
    return rows.with_columns(guess=200 + 9 * pl.col("area") + 15 * pl.col("floor"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flats(600, 0).write_csv("source.csv")
    flats(400, 1, premium=150).write_csv("target.csv")
    flats(400, 1).drop("rent").write_csv("new.csv")
    logged(flats(600, 0)).write_csv("holdout.csv")


ADAPT = ("adapt", "source.csv", "--label", "rent", "--target")
DIAGNOSE = ("diagnose", "holdout.csv", "--label", "rent", "--score", "guess", "--target")


def fill_in(truth):
    sheet = pl.read_csv("to-label.csv", infer_schema=False)
    rents = truth["rent"].gather(sheet["row"].cast(int) - 1)
    sheet.with_columns(rent=rents).write_csv("to-label.csv")


def test_adapt_scores_in_the_outcomes_unit_and_predict_repeats_it(unknot_cli, tmp_path):
    summary = unknot_cli(*ADAPT, "target.csv", "--json").json
    written, y = pl.read_csv("unknot-out/predictions.csv"), pl.read_csv("target.csv")["rent"]
    assert (summary["task"], written.columns) == ("regression", ["id", "prediction", "low", "high"])
    assert summary["target_metrics"]["mae"] == pytest.approx(
        (written["prediction"] - y).abs().mean()
    )
    assert summary["diagnosis"]["target_risk"] == pytest.approx(summary["target_metrics"]["mae"])
    assert summary["target_metrics"]["bias"] == pytest.approx(-150, abs=10)
    assert (tmp_path / "unknot-out/report.html").read_text().count("<svg") >= 2

    # The target's own labels only score.
    assert unknot_cli(*ADAPT, "new.csv", "--out", "blind").code == 0
    assert pl.read_csv("blind/predictions.csv").equals(written)
    again = unknot_cli("predict", "unknot-out/model.unknot", "new.csv").stdout
    assert pl.read_csv(again.encode()).equals(written)
    half = pl.read_csv(
        unknot_cli("predict", "blind/model.unknot", "new.csv", "--level", 0.5).stdout.encode()
    )
    assert (half["high"] < written["high"]).all()
    np.testing.assert_allclose(
        unknot.load("blind/model.unknot").predict_interval("new.csv"), written["low", "high"]
    )


def test_picked_labels_remove_an_offset(unknot_cli):
    assert unknot_cli(*ADAPT, "new.csv").code == 0
    assert unknot_cli("pick", "unknot-out/model.unknot", "new.csv", "-n", 20).code == 0
    fill_in(truth := pl.read_csv("target.csv"))
    summary = unknot_cli(*ADAPT, "new.csv", "--labels", "to-label.csv", "--json").json
    error = (pl.read_csv("unknot-out/predictions.csv")["prediction"] - truth["rent"]).abs().mean()
    assert error < 45
    assert summary["metrics"]["mae"]["low"] < error < summary["metrics"]["mae"]["high"]
    assert summary["n_target_trained"] == 20

    sheet = pl.read_csv("to-label.csv")
    sheet.with_columns(pl.col("rent").sort()).write_csv("to-label.csv")
    assert "sorted" in unknot_cli(*ADAPT, "new.csv", "--labels", "to-label.csv").stderr


def test_diagnose_alerts_learns_late_labels_and_resumes(unknot_cli):
    weeks = [flats(300, week, 100 * (week > 1)).with_columns(week=week) for week in (1, 2, 3)]
    weeks[2] = weeks[2].with_columns(rent=pl.lit(None, pl.Float64))
    logged(pl.concat(weeks)).write_csv("log.csv")
    found = unknot_cli(*DIAGNOSE, "log.csv", "--by", "week", "--late-labels", "--alert", "mae>60")
    assert found.code == 3
    assert [f"week '{week}'" in found.stderr for week in (1, 2, 3)] == [False, True, True]

    logged(flats(300, 4)).drop("rent").write_csv("next.csv")
    resumed = unknot_cli(
        "diagnose", "unknot-diagnosis/monitor.unknot", "--target", "next.csv", "--json"
    )
    assert resumed.json["metrics"]["bias"]["value"] == pytest.approx(-100, abs=15)


def test_a_monitor_picks_rows_and_measures_with_them(unknot_cli):
    truth = logged(pl.read_csv("target.csv"))
    truth.drop("rent").write_csv("log.csv")
    assert unknot_cli(*DIAGNOSE, "log.csv").code == 0
    assert unknot_cli("pick", "unknot-diagnosis/monitor.unknot", "log.csv", "-n", 50).code == 0
    assert "guess" not in pl.read_csv("to-label.csv").columns
    fill_in(truth)
    found = unknot_cli(
        *DIAGNOSE, "log.csv", "--labels", "to-label.csv", "--loss", "squared", "--json"
    ).json
    error = (truth["guess"] - truth["rent"]).abs().mean()
    assert found["metrics"]["mae"]["low"] < error < found["metrics"]["mae"]["high"] < 1.2 * error
    assert found["diagnosis"]["kappa"] == 2


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (lambda rng: rng.integers(0, 4, 600), "classification"),
        (lambda rng: rng.integers(10_000, 90_000, 600), "regression"),
        (lambda rng: rng.integers(18, 70, 600), None),
        (lambda rng: rng.poisson(rng.gamma(2, 1, 600)), None),
    ],
)
def test_only_a_plain_label_decides_the_task(unknot_cli, values, task):
    flats(600, 0).with_columns(rent=values(np.random.default_rng(0))).write_csv("source.csv")
    found = unknot_cli(*ADAPT, "new.csv", "--json")
    if task is None:
        assert (found.code, "--task regression" in found.stderr) == (2, True)
        found = unknot_cli(*ADAPT, "new.csv", "--json", "--task", task := "regression")
    assert found.json["task"] == task


def with_rent(cell, rows=(4,)):
    rent = flats(600, 0)["rent"].cast(pl.String).scatter(list(rows), cell)
    flats(600, 0).with_columns(rent=rent).write_csv("source.csv")


@pytest.mark.parametrize("cell", ["ask the agent", "inf"])
def test_a_cell_that_is_no_number_is_placed(unknot_cli, cell):
    with_rent(cell)
    found = unknot_cli(*ADAPT, "new.csv")
    assert (found.code, "line 6" in found.stderr, cell in found.stderr) == (2, True, True)


def test_missing_outcomes_are_left_out_and_one_value_is_refused(unknot_cli):
    with_rent("NA", range(10))
    assert unknot_cli(*ADAPT, "new.csv", "--json").json["n_source"] == 590
    with_rent("7.5", range(600))
    assert "only one value" in unknot_cli(*ADAPT, "new.csv", "--task", "regression").stderr


@pytest.mark.parametrize(
    "command",
    [
        (*ADAPT, "new.csv", "--method", "jcpot"),
        (*ADAPT, "new.csv", "--threshold", 0.5),
        (*DIAGNOSE, "holdout.csv", "--threshold", 0.5),
        ("proportions", *ADAPT[1:], "new.csv"),
    ],
)
def test_what_needs_classes_says_so(unknot_cli, command):
    found = unknot_cli(*command)
    assert (found.code, "class" in found.stderr) == (2, True)


def test_an_encoder_embeds_the_text_and_is_saved(unknot_cli):
    pytest.importorskip("transformers")
    encoder = Path(__file__).parents[1] / "samples/format-2/encoders/plain"
    for name in ("source.csv", "new.csv"):
        advert = pl.when(pl.col("floor") > 3).then(pl.lit("a good view")).otherwise(pl.lit("dark"))
        pl.read_csv(name).with_columns(advert=advert).drop("floor").write_csv(name)
    summary = unknot_cli(*ADAPT, "new.csv", "--text", "advert", "--encoder", encoder, "--json").json
    assert summary["encoder"]
    assert summary["source_metrics"]["mae"] < 40
    again = pl.read_csv(unknot_cli("predict", "unknot-out/model.unknot", "new.csv").stdout.encode())
    np.testing.assert_allclose(again["low"], pl.read_csv("unknot-out/predictions.csv")["low"], 1e-5)
