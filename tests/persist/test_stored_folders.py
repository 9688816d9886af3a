"""Stored samples that need other files beside them. Never fix a failure here by remaking them."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import unknot
from unknot.cli._app import run
from unknot.deep.training._checkpoint import Checkpoint

SAMPLES = Path(__file__).parents[1] / "samples" / "format-2"


def read(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


@pytest.fixture
def work_in(tmp_path, monkeypatch):
    return lambda name: monkeypatch.chdir(shutil.copytree(SAMPLES / name, tmp_path / name))


def test_a_monitor_from_the_shell_keeps_its_reference_features_and_late_labels(work_in):
    work_in("shell_monitor")
    then, reference = read("next.json"), pl.read_csv("reference.csv")
    accuracy = ((reference["p"] >= 0.4) == (reference["fraud"] == "yes")).mean()
    monitor = unknot.load("monitor.unknot")
    assert monitor.metrics_["accuracy"].value == pytest.approx(accuracy)
    assert monitor.threshold == 0.4
    # The second run reads the monitor that the first one saved again.
    for source in ("monitor.unknot", "out/monitor.unknot"):
        assert run(["diagnose", source, "--target", "next.csv", "--out", "out"]) == 0
        now = read("out/summary.json")
        assert (now["label"], now["features"]) == (then["label"], then["features"])
        # Estimates are today's. Without the late labels, this one would be the reference's 74%.
        estimate = then["metrics"]["accuracy"]["value"]
        assert now["metrics"]["accuracy"]["value"] == pytest.approx(estimate, abs=0.05)
        assert now["segments"][0]["name"] == then["segments"][0]["name"]


def test_a_stored_monitors_late_labels_reach_no_earlier_month_and_survive_one(work_in):
    work_in("shell_monitor")
    pl.read_csv("reference.csv")[:200].with_columns(month=pl.lit("2025-12")).write_csv("old.csv")
    options = ["--target", "old.csv", "--by", "month", "--late-labels", "--out", "."]
    assert run(["diagnose", "monitor.unknot", *options]) == 0
    assert read("summary.json")["estimated_accuracy"]["value"] > 0.68
    assert run(["diagnose", "monitor.unknot", "--target", "next.csv", "--out", "."]) == 0
    then = read("next.json")["estimated_accuracy"]["value"]
    assert read("summary.json")["estimated_accuracy"]["value"] == pytest.approx(then, abs=0.05)


@pytest.mark.parametrize("name", ["plain", "sentences", "images"])
def test_a_model_with_an_encoder_predicts_as_it_did(name, work_in):
    work_in("encoders")
    sample = read(f"{name}.json")
    rows = np.array(sample["rows"], "u1") if name == "images" else sample["rows"]
    answers = sample["answers"]
    for path in (f"{name}.unknot", "again.unknot"):
        model = unknot.load(path)
        assert_allclose(model.predict_proba(rows), answers["predict_proba"], atol=1e-4)
        unknot.save(model, "again.unknot")
    embeddings = unknot.deep.Encoder(name, cache=False).fit_transform(rows)
    assert_allclose(embeddings, answers["transform"], atol=1e-4)


def test_a_checkpoint_ends_where_the_release_did(work_in):
    work_in("training")
    data = np.load("wrr.npz")
    model = unknot.deep.DeepAdapter("mlp", "wrr", 8, 8, record_every=4, learning_rate=0.01)
    model.set_params(checkpoint="wrr.safetensors")
    stored = Checkpoint.read(Path("wrr.safetensors"))
    model.fit(data["X"], data["y"], data["X_target"])
    assert (stored.step, model.history_[:1]) == (4, stored.history)
    assert_allclose(model.predict_proba(data["X_target"]), data["predict_proba"], atol=1e-3)


def test_a_run_record_fills_its_table_without_training(work_in, monkeypatch, capsys):
    work_in("training")
    monkeypatch.setenv("UNKNOT_OFFLINE", "1")
    assert run(["run", "grid.toml", "--out", ".", "--data-dir", "nowhere"]) == 0
    [record] = map(read, Path("records").iterdir())
    accuracy = record["outcome"]["figures"]["target_accuracy"]
    assert f"| {100 * accuracy:.1f} |" in capsys.readouterr().out
