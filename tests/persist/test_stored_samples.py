"""Files that a release wrote keep opening whole. Never fix a failure here by remaking them."""

import json
import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from packaging.version import Version
from polars.testing import assert_frame_equal
from sklearn.base import clone

import unknot
from unknot.cli._app import run

SAMPLES = Path(__file__).parents[1] / "samples"
FIRST = SAMPLES / "format-1"
observe = runpy.run_path(str(SAMPLES / "observe.py"))["observe"]


def each(pattern, formats="*"):
    paths = [p for p in sorted(SAMPLES.glob(f"format-{formats}/{pattern}")) if p.stem != "summary"]
    cases = [pytest.param(p, marks=needs_its_sklearn(p.with_suffix(".unknot"))) for p in paths]
    return pytest.mark.parametrize("path", cases, ids=lambda p: f"{p.parent.name}/{p.stem}")


def needs_its_sklearn(model):
    """These hold a user's own estimator, which scikit-learn 1.10 no longer reads whole."""
    is_newer = Version(sklearn.__version__) >= Version("1.10.dev0")
    is_own = model.stem in ("auto-forest", "kmm")
    return pytest.mark.skipif(is_own and is_newer, reason="saved with an earlier scikit-learn")


def test_an_estimator_from_another_scikit_learn_is_named(monkeypatch):
    def refuse(*_, **__):
        raise TypeError("__cinit__() takes exactly 4 positional arguments")

    monkeypatch.setattr("skops.io.loads", refuse)
    monkeypatch.setattr("unknot.persist._codec.version", lambda _: "9.0")
    with pytest.raises(unknot.InputError, match=r"Install scikit-learn==1\.\d"):
        unknot.load(SAMPLES / "format-2/auto-forest.unknot")


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def assert_holds(now, then, tolerance, place=""):
    """``now`` has all of ``then``, and perhaps further fields."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert name in now, f"{place}.{name}"
            if name != "explanation":  # Not stored: each version words the finding afresh.
                assert_holds(now[name], value, tolerance, f"{place}.{name}")
    elif isinstance(then, list):
        assert len(now) == len(then), place
        for new, old in zip(now, then, strict=True):
            assert_holds(new, old, tolerance, place)
    elif isinstance(then, float):
        assert now == pytest.approx(then, abs=tolerance, rel=tolerance, nan_ok=True), place
    else:
        assert (type(now), now) == (type(then), then), place


def in_todays_terms(answers):
    """What is stored or predicted stays. A new range or p-value comes from today's engine."""
    if not isinstance(answers, dict):
        return answers
    kept = {name: in_todays_terms(value) for name, value in answers.items() if name != "signals"}
    if "candidates_" in kept:
        kept["remedies_"] = [
            {"name": each["name"], "reason": each["description"], "applied": each["weight"] > 0}
            for each in kept.pop("candidates_")
        ]
    if "accuracy_of" in kept:
        kept["accuracy_of"] = {name: kept["accuracy_of"][name] for name in ("value", "confusion")}
    if check := kept.get("check"):
        mix = check["proportions"]
        kept["check"] = {
            "metrics": {name: {"value": x["value"]} for name, x in check["metrics"].items()},
            "proportions": mix and {"values": mix["values"]},
            "shift": {"kind": check["shift"]["kind"]},
        }
    return kept


@each("*.json")
def test_a_stored_model_answers_as_it_did_and_can_be_saved_again(path, tmp_path):
    sample = read(path)
    answers = in_todays_terms(sample["answers"])
    # A network's single precision rounds differently on each processor.
    tolerance = 1e-4 if path.stem.startswith("network") else 1e-6
    model = unknot.load(path.with_suffix(".unknot"))
    assert_holds(observe(model, sample["rows"]), answers, tolerance)
    unknot.save(model, tmp_path / "again.unknot")
    again = unknot.load(tmp_path / "again.unknot")
    assert_holds(observe(again, sample["rows"]), answers, tolerance)


@each("table-*.csv")
def test_the_shell_writes_the_same_predictions(path, tmp_path):
    model, rows, now = path.with_suffix(".unknot"), path.with_name("rows.csv"), tmp_path / "now.csv"
    assert run(["predict", str(model), str(rows), "--out", str(now)]) == 0
    assert_frame_equal(pl.read_csv(now), pl.read_csv(path), abs_tol=1e-6)


@pytest.mark.parametrize(
    "name",
    ["shell-auto", "shell-jcpot", "shell-no-header", "auto-frame", "jcpot", "pipeline", "search"],
)
def test_the_shell_predicts_with_every_kind_of_model(name, tmp_path):
    sample, rows, now = read(FIRST / f"{name}.json"), tmp_path / "rows.csv", tmp_path / "now.csv"
    named = isinstance(sample["rows"], dict)
    frame = pl.DataFrame(sample["rows"], orient=None if named else "row")
    frame.write_csv(rows, include_header=named)
    assert run(["predict", str(FIRST / f"{name}.unknot"), str(rows), "--out", str(now)]) == 0
    proba = pl.read_csv(now).select(pl.col("^proba_.*$"))
    assert_allclose(proba, sample["answers"]["predict_proba"], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "adapter"),
    [
        ("auto-feature", unknot.AutoAdapter()),
        ("jcpot-pt", unknot.JCPOT(0.1, decoding="pt")),
        ("em", unknot.BetaEM(calibrate=False)),
    ],
)
def test_a_stored_adapter_refits_as_a_present_day_one(name, adapter):
    y = np.arange(60) % 2
    X = np.random.default_rng(0).normal(size=(60, 2)) + 3 * y[:, None]
    stored = unknot.load(FIRST / f"{name}.unknot")
    assert isinstance(stored, type(adapter))
    assert type(clone(stored)) is type(adapter)
    assert stored.fit(X, y, X_target=X[::3]) is stored
    assert type(stored) is type(adapter)
    expected = clone(adapter).fit(X, y, X_target=X[::3]).predict_proba(X)
    assert_array_equal(stored.predict_proba(X), expected)


@pytest.mark.parametrize(
    ("name", "cause"), [("none", "none"), ("label", "class_mix"), ("feature", "unclear")]
)
def test_a_stored_default_answers_the_newer_questions(name, cause):
    sample, model = read(FIRST / f"auto-{name}.json"), unknot.load(FIRST / f"auto-{name}.unknot")
    after, before = (sample["answers"][f"{k}_accuracy_"] for k in ("estimated", "source_only"))
    gain = model.estimated_gain_
    assert (model.shift_.cause, model.adapted_, model.expect) == (cause, name != "none", None)
    assert gain.low <= gain.value == after["value"] - before["value"] <= gain.high
    assert len(set(model.pick(sample["rows"], n=3).rows)) == 3


@each("auto-[fl]*.json", formats="[12]")
def test_a_stored_default_is_assessed_with_its_stored_estimate(path):
    sample, model = read(path), unknot.load(path.with_suffix(".unknot"))
    rows, stored = sample["rows"], sample["answers"]["estimated_accuracy_"]
    found = model.assess(pl.DataFrame(rows) if isinstance(rows, dict) else np.array(rows))
    assert vars(found.metrics["accuracy"]) == {end: stored[end] for end in ("value", "low", "high")}
    assert model.remedies_[-1]["name"] in found.to_html()


def test_the_shell_does_not_pick_with_a_stored_model(tmp_path, capsys):
    files = FIRST / "table-auto.unknot", FIRST / "rows.csv", "--out", tmp_path / "picked.csv"
    assert run(["pick", "-n", "2", *map(str, files)]) == 2
    assert "this version of unknot" in " ".join(capsys.readouterr().err.split())


def test_a_stored_jcpot_still_predicts_a_dask_array_lazily():
    import dask.array

    sample = read(FIRST / "jcpot.json")
    rows = dask.array.from_array(np.array(sample["rows"]), chunks=(3, -1))
    predicted = unknot.load(FIRST / "jcpot.unknot").predict(rows).compute()
    assert predicted.tolist() == sample["answers"]["predict"]
