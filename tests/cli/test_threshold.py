import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

import unknot


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("threshold"), np.random.default_rng(0)
    for name, rate in (("source", 0.4), ("target", 0.15)):
        bad = rng.random(600) < rate
        columns = {"x": rng.normal(2.0 * bad), "z": rng.normal(size=600)}
        frame = pl.DataFrame(columns | {"y": np.where(bad, "bad", "good")})
        frame.write_csv(folder / f"{name}.csv")
    return folder


@pytest.fixture
def adapt(unknot_cli, files):
    paths = [files / "source.csv", "--target", files / "target.csv", "--out", files / "out"]
    return lambda *options: unknot_cli("adapt", *paths, "--label", "y", *options)


def test_a_threshold_decides_the_predictions_and_every_figure(adapt, unknot_cli, files):
    options = ["--threshold", 0.1, "--positive", "bad"]
    summary = adapt(*options, "--json").json
    written = pl.read_csv(files / "out/predictions.csv")
    flagged, bad = written["prediction"] == "bad", pl.read_csv(files / "target.csv")["y"] == "bad"
    assert flagged.equals(written["proba_bad"] >= 0.1)
    assert summary["target_accuracy"] == (flagged == bad).mean()
    assert summary["estimated_accuracy"]["value"] == summary["metrics"]["accuracy"]["value"]
    truth = {
        "accuracy": metrics.accuracy_score(bad, flagged),
        "recall": metrics.recall_score(bad, flagged),
        "precision": metrics.precision_score(bad, flagged),
        "roc_auc": metrics.roc_auc_score(bad, written["proba_bad"]),
    }
    for name, value in truth.items():
        assert summary["target_metrics"][name] == pytest.approx(value, abs=1e-4)
        assert summary["metrics"][name]["value"] == pytest.approx(value, abs=0.12)

    predict = "predict", files / "out/model.unknot", files / "target.csv"
    for again in ([], options, options[:2], options[2:]):
        assert unknot_cli(*predict, *again).stdout == (files / "out/predictions.csv").read_text()
    in_python = unknot.load(files / "out/model.unknot").predict(files / "target.csv")
    assert in_python.tolist() == written["prediction"].to_list()
    stricter = pl.read_csv(unknot_cli(*predict, "--threshold", 0.7).stdout.encode())
    assert (stricter["prediction"] == "bad").equals(written["proba_bad"] >= 0.7)
    assert unknot_cli(*predict, "--positive", "good").code == 2
    assert unknot_cli("pick", *predict[1:], "--out", files / "picked.csv").code == 0
    unadapted = pl.read_csv(unknot_cli(*predict, "--unadapted").stdout.encode())["proba_bad"]
    adapter = unknot.load(files / "out/model.unknot").estimator
    expected = adapter.predict_proba_source_only(pl.read_csv(files / "target.csv").drop("y"))
    assert unadapted.to_numpy() == pytest.approx(expected[:, 0], abs=1e-9)
    assert unadapted.mean() > written["proba_bad"].mean() + 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--threshold", 30], "--threshold 30 is not a probability"),
        (["--threshold", "nan"], "is not a probability"),
        (["--positive", "ugly"], "--positive 'ugly' is not a class"),
    ],
)
def test_a_bad_rule_is_refused(options, message, adapt):
    outcome = adapt(*options)
    assert (outcome.code, message in outcome.stderr) == (2, True)


def test_a_threshold_needs_two_classes(unknot_cli, adapted):
    files = adapted / "out/model.unknot", adapted / "target.csv"
    assert "needs two classes" in unknot_cli("predict", *files, "--threshold", 0.3).stderr


@pytest.mark.parametrize("options", [[], ["--unadapted"]])
def test_a_model_from_python_keeps_its_own_threshold(unknot_cli, files, options):
    source, target = (pl.read_csv(files / f"{name}.csv") for name in ("source", "target"))
    strict = FixedThresholdClassifier(LogisticRegression(), threshold=0.9)
    model = unknot.AutoAdapter(strict).fit(source.drop("y"), source["y"], target.drop("y"))
    unknot.save(model, files / "own.unknot")
    result = unknot_cli("predict", files / "own.unknot", files / "target.csv", *options)
    written = pl.read_csv(result.stdout.encode())
    expected = model.predict_source_only(target) if options else model.predict(target)
    assert written["prediction"].to_list() == expected.tolist()
    assert ((written["proba_good"] > 0.5) & (written["prediction"] == "bad")).any()
