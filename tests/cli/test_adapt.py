import html
import json
import shlex
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

import unknot
from unknot.io import _table_model
from unknot.io.tables import _table
from unknot.jobs import _record

PROBA = ["proba_cat", "proba_dog", "proba_hare"]
RESULTS = {"predictions.csv", "report.html", "summary.json", "model.unknot"}


def predictions(path):
    return pl.read_csv(path, schema_overrides={"id": pl.String})


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def adapt(unknot_cli, adapted, tmp_path):
    """Run on the session's source and the given target, into tmp_path/out."""

    def call(target, *options, source=None, given=None):
        target.write_csv(tmp_path / "target.csv")
        path = adapted / "source.csv"
        if source is not None:
            source.write_csv(path := tmp_path / "source.csv")
        files = [path, "--target", given or tmp_path / "target.csv", "--out", tmp_path / "out"]
        return unknot_cli("adapt", *files, "--label", "animal", *options)

    return call


def test_the_results(adapted, target):
    assert set(contents(adapted / "out")) == RESULTS
    written = predictions(adapted / "out/predictions.csv")
    assert written.columns == ["id", "prediction", *PROBA, "error_chance", "novelty", "set"]
    assert written["id"].equals(target["id"])
    assert_allclose(written[PROBA].to_numpy().sum(axis=1), 1, atol=1e-6)

    summary = json.loads((adapted / "out/summary.json").read_text())
    assert summary["target_accuracy"] == (written["prediction"] == target["animal"]).mean() > 0.93
    assert (summary["n_source"], summary["n_target"], summary["method"]) == (240, 200, "auto")
    assert summary["features"] == ["length", "weight", "coat"]
    assert summary["set_aside"] == {"id": "row id"}
    assert summary["missing_cells"] == {"source": {"length": 1}, "target": {"length": 1}}
    assert summary["proportions"] == pytest.approx({"cat": 0.7, "dog": 0.2, "hare": 0.1}, abs=0.05)
    estimate = summary["estimated_accuracy"]
    assert 0.85 < estimate["low"] < summary["target_accuracy"] <= estimate["high"]
    assert summary["diagnosis"]["target_risk"] <= summary["diagnosis"]["oracle_bound"]


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.drop("animal"),
        lambda frame: frame.with_columns(pl.col("animal").shuffle(seed=0)),
        lambda frame: frame.with_columns(animal=pl.Series(["newt", None, "cat", None] * 50)),
    ],
    ids=["absent", "shuffled", "partial and unknown"],
)
def test_target_labels_change_no_prediction_or_estimate(change, adapt, adapted, target, tmp_path):
    summary = adapt(change(target), "--json").json
    before, after = contents(adapted / "out"), contents(tmp_path / "out")
    assert after["predictions.csv"] == before["predictions.csv"]
    assert after["model.unknot"] == before["model.unknot"]
    assert summary == json.loads(after["summary.json"])
    original = json.loads(before["summary.json"])
    assert all(summary[key] == original[key] for key in ("proportions", "estimated_accuracy"))
    assert (summary["target_accuracy"] is None) == ("animal" not in change(target).columns)


def test_a_saved_model_predicts_alike_in_a_new_process(adapted):
    command = ["predict", adapted / "out/model.unknot", adapted / "target.csv"]
    done = subprocess.run(
        [sys.executable, "-m", "unknot", *command], capture_output=True, check=True
    )
    assert done.stdout == (adapted / "out/predictions.csv").read_bytes()


@pytest.mark.parametrize("kind", ["polars", "pandas", "path"])
def test_a_loaded_model_takes_the_original_columns(kind, adapted, target):
    import pandas as pd

    shuffled = target.select("coat", "weight", "length")
    data = {
        "polars": shuffled,
        "pandas": pd.DataFrame(shuffled.to_dict(as_series=False)),
        "path": adapted / "target.csv",
    }[kind]
    model, written = unknot.load(adapted / "out/model.unknot"), adapted / "out/predictions.csv"
    assert_allclose(model.predict_proba(data), predictions(written)[PROBA], atol=1e-9)
    assert_array_equal(model.predict(data), predictions(written)["prediction"])
    assert model.classes_.tolist() == ["cat", "dog", "hare"]


def test_predict_takes_a_model_saved_in_python(unknot_cli, source, tmp_path):
    X = source.select("length", "coat", "weight")
    model = unknot.BetaEM().fit(X, source["animal"].to_numpy())
    unknot.save(model, tmp_path / "model.unknot")
    source.select("weight", "id", "coat", "length").write_csv(tmp_path / "new.csv")
    out = tmp_path / "deeper/new.csv"
    assert (
        unknot_cli("predict", tmp_path / "model.unknot", tmp_path / "new.csv", "--out", out).code
        == 0
    )
    assert_allclose(predictions(out)[PROBA], model.predict_proba(X), atol=1e-9)


def test_a_large_table_is_sampled_and_every_row_predicted(
    adapt, unknot_cli, source, target, tmp_path, monkeypatch
):
    rare = source.head(2).with_columns(animal=pl.lit("newt"), length=20.0, weight=20.0)
    with monkeypatch.context() as patch:
        patch.setattr(_table, "CHUNK_VALUES", 20 * 37)
        patch.setattr(_table_model, "_SLICE_ROWS", 10)
        target.write_parquet(tmp_path / "big.parquet")
        options = ["--max-rows", 100, "--json"]
        big = tmp_path / "big.parquet"
        summary = adapt(target, *options, source=pl.concat([source, rare]), given=big).json
    assert (summary["n_source"], summary["n_target"]) == (242, 200)
    assert summary["n_source_fitted"] <= summary["n_target_fitted"] == 100
    assert any("of 242 source rows" in note for note in summary["notes"])

    chunked = predictions(tmp_path / "out/predictions.csv")
    unknot_cli(
        "predict", tmp_path / "out/model.unknot", tmp_path / "target.csv", "--out", tmp_path / "p"
    )
    whole = predictions(tmp_path / "p")
    assert chunked["id"].equals(target["id"])
    assert_allclose(chunked[[*PROBA, "proba_newt"]], whole[[*PROBA, "proba_newt"]], atol=1e-6)
    assert summary["target_accuracy"] == (chunked["prediction"] == target["animal"]).mean()


def test_a_named_method_with_sources_from_a_column(adapt, source, target):
    sites = source.with_columns(site=pl.Series(["north", "south"] * 120))
    summary = adapt(target, "--method", "jcpot", "--domain", "site", "--json", source=sites).json
    assert summary["sources"] == [{"name": "north", "rows": 120}, {"name": "south", "rows": 120}]
    assert summary["method"] == "jcpot"
    assert summary["target_accuracy"] > 0.85
    assert summary["estimated_accuracy"]["value"] > 0.75


@pytest.mark.parametrize("method", ["jcpot", "kmm"])
def test_a_columns_unit_changes_no_prediction(adapt, source, target, method, tmp_path):
    results = []
    for factor in (1, 1000):
        ours, theirs = (t.with_columns(pl.col("weight") * factor) for t in (source, target))
        assert adapt(theirs, "--method", method, source=ours).code == 0
        results.append(predictions(tmp_path / "out/predictions.csv")[PROBA])
    assert_allclose(*results, atol=1e-3)


def test_fitting_on_a_cluster_gives_the_same_predictions(adapt, adapted, target, tmp_path):
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster:
        assert adapt(target, "--scheduler", cluster.scheduler_address).code == 0
        assert cluster.scheduler.n_tasks > 0
    there, here = (predictions(path / "out/predictions.csv") for path in (tmp_path, adapted))
    assert_allclose(there[PROBA], here[PROBA], atol=1e-6)


def test_users_text_stays_text(adapt, source, target, tmp_path):
    names = {"cat": "=1+1", "dog": "<script>alert(1)</script>", "hare": "[bold]$\\frac$\a"}

    def rename(frame):
        return frame.with_columns(pl.col("animal").replace(names)).rename({"length": "<i>x</i>"})

    outcome = adapt(rename(target), source=rename(source))
    assert "[bold]$\\frac$\\x07" in outcome.stdout
    written = predictions(tmp_path / "out/predictions.csv")
    assert set(written["prediction"]) == {"'=1+1", names["dog"], names["hare"]}
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "<i>x" not in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--label", "anmal"], "has no column 'anmal' for --label. Did you mean 'animal'?"),
        (
            ["--label", "length", "--task", "classification"],
            "column 'length' holds continuous values",
        ),
        (["--labels", "nowhere.csv"], "nowhere.csv does not exist"),
        (["--target", "other.csv"], "--target is given more than once"),
        (["--method", "magic"], "--method 'magic' is not known"),
        (["--drop", "length,weight,coat"], "has no column to learn from"),
        (["--id", "serial"], "target.csv has no column 'serial' for --id"),
        (["--encoding", "klingon"], "--encoding 'klingon' is not known"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_results_whole(
    options, message, adapt, target, tmp_path
):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/summary.json").write_text("earlier")
    outcome = adapt(target, "--json", *options)
    assert (outcome.code, outcome.stdout, outcome.stderr.count("\n")) == (2, "", 1)
    assert message in outcome.stderr
    assert contents(tmp_path / "out") == {"summary.json": b"earlier"}


def test_a_full_disk_at_the_last_step_leaves_results_whole(adapt, target, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(_record, "write_results", full)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/predictions.csv").write_text("earlier")
    outcome = adapt(target)
    assert (outcome.code, "Free some space" in outcome.stderr) == (1, True)
    assert contents(tmp_path / "out") == {"predictions.csv": b"earlier"}


def test_an_input_is_never_overwritten(unknot_cli, adapted, tmp_path):
    path = adapted / "target.csv"
    outcome = unknot_cli("predict", adapted / "out/model.unknot", path, "--out", path)
    assert (outcome.code, "would be overwritten" in outcome.stderr) == (2, True)
    (tmp_path / "source.csv").write_text("my,data\n")
    assert unknot_cli("demo", "--out", tmp_path).code == 2
    assert contents(tmp_path) == {"source.csv": b"my,data\n"}


@pytest.mark.parametrize("method", ["auto", "bbse"])
def test_proportions(method, unknot_cli, adapted):
    files = [adapted / "source.csv", "--target", adapted / "target.csv", "--label", "animal"]
    summary = unknot_cli("proportions", *files, "--method", method, "--json").json
    for name, truth in {"cat": 0.7, "dog": 0.2, "hare": 0.1}.items():
        assert summary["proportions"][name] == pytest.approx(truth, abs=0.05)
        assert summary["proportions_low"][name] < truth < summary["proportions_high"][name]
    printed = unknot_cli("proportions", *files, "--method", method).stdout
    assert f"{summary['proportions']['cat']:.1%}" in printed


def test_the_demo_shows_the_verdict_first_and_the_truth_after(unknot_cli, tmp_path):
    outcome = unknot_cli("demo", "--out", tmp_path)
    inputs = {"source.csv", "target.csv", "to-label.csv", "with-labels"}
    assert {path.name for path in tmp_path.iterdir()} == RESULTS | inputs
    assert "digit" not in pl.read_csv(tmp_path / "target.csv").columns
    files = [tmp_path / "source.csv", "--target", tmp_path / "target.csv", "--label", "digit"]
    assert unknot_cli("adapt", *files, "--out", tmp_path).stdout == outcome.stdout

    truth = load_digits().target[pl.read_csv(tmp_path / "target.csv")["id"]]
    unadapted = unknot_cli("predict", tmp_path / "model.unknot", files[2], "--unadapted").stdout
    before, after, taught = (
        np.mean(pl.read_csv(path)["prediction"].to_numpy() == truth)
        for path in (
            unadapted.encode(),
            tmp_path / "predictions.csv",
            tmp_path / "with-labels/predictions.csv",
        )
    )
    assert all(f"{accuracy:.1%}" in outcome.stderr for accuracy in (before, after))
    assert before + 0.05 < after < taught


def test_the_wine_tables_as_they_are(unknot_cli, shared, tmp_path):
    white, red = (shared / f"data/wine_quality/winequality-{c}.csv" for c in ("white", "red"))
    options = ["--label", "quality", "--out", tmp_path, "--max-rows", 600, "--json"]
    summary = unknot_cli("adapt", white, "--target", red, *options).json
    assert summary["classes"] == list("3456789")
    written = pl.read_csv(tmp_path / "predictions.csv")["prediction"]
    truth = np.loadtxt(red, delimiter=";", skiprows=1)[:, -1]
    assert summary["target_accuracy"] == np.mean(written.to_numpy() == truth)


def test_labels_in_another_coding_are_not_scored(adapt, target):
    summary = adapt(target.with_columns(pl.col("animal").rank("dense")), "--json").json
    assert summary["target_accuracy"] is None
    assert "Code both files alike" in summary["warnings"][0]


def test_a_method_whose_premise_fails_is_warned_of(adapt, target):
    drifted = target.with_columns(pl.col("length") + 6)
    assert "--method em assumes" in adapt(drifted, "--method", "em").stderr
    assert "assumes" not in adapt(target, "--method", "em").stderr


def test_a_tiny_source_is_not_called_unshifted(adapt, source, target):
    few = source.group_by("animal", maintain_order=True).head(2).drop("id")
    assert "too few rows to test" in adapt(target, source=few).stdout


def test_swapped_files_get_a_hint(adapt, source, target):
    outcome = adapt(source, source=target.drop("animal"))
    assert (outcome.code, "goes after --target" in outcome.stderr) == (2, True)


def test_a_broken_column_is_named_with_what_to_do(adapt, target, tmp_path):
    outcome = adapt(target.with_columns(pl.col("length") * 100).drop("animal"), "--json")
    summary, first = outcome.json, outcome.json["columns"][0]
    assert (summary["shift"]["cause"], summary["adapted"]) == ("measurement", True)
    assert (first["name"], first["remedy"]) == ("length", "repaired")
    assert summary["estimated_gain"]["low"] > 0
    assert any(
        line.startswith("Next") and "'length'" in line for line in outcome.stderr.split("\n")
    )
    page = html.unescape((tmp_path / "out/report.html").read_text(encoding="utf-8"))
    assert all(remedy["reason"] in page for remedy in summary["remedies"])


def test_a_fault_that_the_user_confirms_is_repaired(adapt, target):
    drifted = target.with_columns(pl.col("length") + 6)
    summary = adapt(drifted, "--repair", "LENGTH", "--json").json
    assert (summary["columns"][0]["name"], summary["columns"][0]["remedy"]) == (
        "length",
        "repaired",
    )
    assert summary["target_accuracy"] > 0.9
    assert adapt(drifted, "--repair", "width").code == 2


def test_the_commands_of_the_next_steps_run_as_they_stand(
    adapt, unknot_cli, target, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    said = adapt(target.drop("animal").with_columns(pl.col("length", "weight") * 0.2)).stderr
    typed = [shlex.split(line)[1:] for line in said.splitlines() if line.startswith("  unknot")]
    pick, again = typed[-2:]
    assert unknot_cli(*pick).code == 0
    sheet = pl.read_csv("to-label.csv")
    sheet.with_columns(animal=target["animal"].gather(sheet["row"] - 1)).write_csv("to-label.csv")
    assert unknot_cli(*again, "--json").json["n_target_trained"] == len(sheet)


def test_an_expected_cause_is_taken(adapt, target):
    drifted = target.with_columns(pl.col("length") + 6)
    assert adapt(drifted, "--expect", "class_mix", "--json").json["shift"]["cause"] == "class_mix"
    assert adapt(drifted, "--expect", "magic").code == 2
