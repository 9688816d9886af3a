"""Estimates without labels, late labels, explanations and alerts."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

import unknot
from unknot import InputError, Monitor, UnknotWarning
from unknot.adapt import accuracy_from_outputs
from unknot.estimate import METRICS


def values(metrics):
    return [metric and metric.value for metric in metrics.values()]


def test_unshifted_batches_are_covered_and_seldom_called_shifted(shops):
    shifted, covered = [], []
    for seed in range(40):
        if seed % 5 == 0:
            monitor = Monitor(threshold=0.3).fit(*shops(1500, seed=1000 + seed))
        scores, y, X = shops([40, 700][seed % 2], seed=seed)
        result = monitor.check(scores, X, y)
        shifted.append(result.shift.kind != "none")
        pairs = zip(result.estimated.values(), values(result.measured), strict=True)
        covered += [metric.low <= truth <= metric.high for metric, truth in pairs]
    assert np.mean(shifted) <= 0.05
    assert np.mean(covered) >= 0.93


def test_a_new_class_mix_is_corrected_for(scored):
    scores, y = scored(6000, share=0.7, seed=1)
    result = Monitor(threshold=0.3).fit(*scored(6000)).check(scores, y=y)
    assert (result.shift.kind, result.shift.cause) == ("label", "class_mix")
    assert values(result.estimated) == pytest.approx(values(result.measured), abs=0.025)
    assert result.estimated_proportions.values[1] == pytest.approx(0.7, abs=0.03)
    parts = result.attribution["precision"]
    assert parts.class_mix > 0.2 > 0.02 > abs(parts.population) + abs(parts.entanglement)


def test_drifted_scores_are_not_taken_at_their_word(scored):
    scores, y = scored(4000, drift=-1.5, seed=1)
    result = Monitor().fit(*scored(4000)).check(scores, y=y)
    estimate, truth = result.estimated["accuracy"], result.measured["accuracy"].value
    assert result.shift.kind == "feature"
    assert estimate.low < truth < estimate.high
    assert estimate.value < np.maximum(scores, 1 - scores).mean() - 0.05


def test_a_weak_models_drift_is_no_vast_change_of_mix(scored):
    reference, (scores, y) = scored(4000, 0.05, 0.2), scored(4000, 0.05, 0.2, seed=1, drift=0.5)
    estimate = accuracy_from_outputs(
        np.c_[1 - reference[0], reference[0]], reference[1], np.c_[1 - scores, scores]
    )
    assert estimate.value == pytest.approx(np.mean((scores > 0.5) == y), abs=0.04)


def test_a_rare_class_and_a_weak_model_without_shift():
    rng, good = np.random.default_rng(0), 0
    for _ in range(12):
        y = (rng.random(6000) < 0.06).astype(int)
        X = rng.normal(size=(6000, 10)) + 0.12 * y[:, None]
        p = LogisticRegression().fit(X[:2000], y[:2000]).predict_proba(X)
        got = accuracy_from_outputs(p[2000:4000], y[2000:4000], p[4000:])
        truth = np.mean(p[4000:].argmax(axis=1) == y[4000:])
        good += got.low <= truth <= got.high and abs(got.value - truth) < 0.02
    assert good >= 10


def test_a_class_that_is_never_predicted(calibrated):
    p, y = calibrated(6000)
    p = np.c_[p[:, :2] / p[:, :2].sum(axis=1, keepdims=True), np.zeros(6000)]
    got = accuracy_from_outputs(p[:3000], y[:3000], p[3000:])
    assert got.value == pytest.approx(np.mean(p[3000:].argmax(axis=1) == y[3000:]), abs=0.03)
    assert got.value == Monitor().fit(p[:3000], y[:3000]).check(p[3000:]).metrics["accuracy"].value


def test_features_show_a_population_that_the_scores_hide(shops):
    monitor = Monitor().fit(*shops(6000, web=0.15))
    scores, y, X = shops(4000, web=0.5, noise=1, seed=1)
    blind, result = monitor.check(scores), monitor.check(scores, X, y)
    truth = result.measured["accuracy"].value
    assert blind.metrics["accuracy"].value > truth + 0.1
    assert (blind.shift.kind, blind.features, result.shift.kind) == ("none", [], "feature")
    assert result.estimated["accuracy"].value == pytest.approx(truth, abs=0.04)
    (name, effect), *others = result.features
    assert (name, effect) == ("channel", pytest.approx(-0.35 * 0.36, abs=0.03))
    assert all(abs(effect) < 0.02 for _, effect in others)
    assert "channel = web" in [segment.name for segment in result.segments[:2]]
    assert result.attribution["accuracy"].population < -0.08


def test_a_drifted_meter_outranks_a_useless_column_that_moved_further(shops):
    monitor = Monitor().fit(*shops(4000))
    scores, y, X = shops(3000, meter=1.5, noise=5, seed=1)
    result, calm = monitor.check(scores, X, y), monitor.check(*shops(3000, seed=1)[::2])
    assert result.features[0].name == "spend"
    assert result.outside > 0.5 > 0.01 > calm.outside
    estimate, steady = result.estimated["accuracy"], calm.metrics["accuracy"]
    assert estimate.low < result.measured["accuracy"].value < estimate.high
    assert estimate.high - estimate.low > 3 * (steady.high - steady.low)


def test_the_cause_is_named_where_the_features_show_it(shops):
    monitor, (scores, y, X) = Monitor().fit(*shops(3000)), shops(3000, seed=1)
    near = np.random.default_rng(0).random(3000) < np.exp(-X.spend.abs())
    assert monitor.check(scores[near], X[near]).shift.cause == "population"
    assert monitor.check(scores[near]).shift.cause == "unclear"
    assert monitor.check(scores, X.assign(noise=X.noise / 1000)).shift.cause == "measurement"
    # The scores fall although no feature moved, as when the model is replaced.
    result = monitor.check(scores**8, X, y)
    assert result.shift.cause == "unclear"
    estimate = result.estimated["accuracy"]
    assert estimate.low < result.measured["accuracy"].value < estimate.high


def test_a_check_as_a_page(shops, tmp_path):
    scores, y, X = shops(600, web=0.6, seed=1)
    result = Monitor(alerts=["accuracy<0.9"]).fit(*shops(800)).check(scores, X, y)
    page = result.to_html(tmp_path / "check.html")
    assert page == (tmp_path / "check.html").read_text(encoding="utf-8")
    assert f"Accuracy is {result.metrics['accuracy'].value:.0%} on the target" in page
    assert "channel = web" in page


def test_late_labels_teach_what_outputs_cannot(scored):
    def flipped(seed):
        scores, y = scored(3000, seed=seed)
        return scores, np.where(np.random.default_rng(seed + 9).random(3000) < 0.3, 1 - y, y)

    monitor = Monitor().fit(*scored(3000))
    before = monitor.check(flipped(2)[0], y=flipped(2)[1])
    truth = before.measured["accuracy"].value
    assert monitor.check(flipped(2)[0]).metrics == before.estimated
    assert before.estimated["accuracy"].value > truth + 0.15
    parts = before.attribution["accuracy"]
    assert sum(parts) == pytest.approx(truth - monitor.metrics_["accuracy"].value)
    assert parts.entanglement < -0.15
    after = monitor.update(*flipped(1)).check(flipped(2)[0])
    assert after.metrics["accuracy"].value == pytest.approx(truth, abs=0.03)


def test_every_way_to_log_one_model_gives_one_answer(scored):
    (old, y), (new, _) = scored(1500), scored(1000, share=0.5, seed=1)
    names = np.array(["kept", "left"])[y]
    expected = values(Monitor(threshold=0.3).fit(old, y).check(new).metrics)
    forms = [
        (lambda s: np.c_[1 - s, s], {"threshold": 0.3}),
        (lambda s: 100 * s, {"threshold": 30}),
        (lambda s: list(s), {"threshold": 0.3, "classes": ["left", "kept"]}),
        (lambda s: pd.DataFrame({"left": s, "kept": 1 - s}), {"threshold": 0.3}),
        (lambda s: pl.DataFrame({"p_left": 100 * s, "p_kept": 100 - 100 * s}), {"threshold": 30}),
        (lambda s: s.round(2), {"threshold": 0.3}),
        (logit, {"threshold": logit(0.3)}),
    ]
    for form, settings in forms:
        result = Monitor(**settings).fit(form(old), names).check(form(new))
        assert values(result.metrics) == pytest.approx(expected, abs=0.012)


def test_predicted_classes_alone(calibrated):
    (old, y), (new, truth) = calibrated(3000), calibrated(3000, seed=1)
    names = np.array(["a", "b", "c"])
    result = (
        Monitor().fit(names[old.argmax(1)], names[y]).check(names[new.argmax(1)], y=names[truth])
    )
    assert result.metrics["roc_auc"] is None
    assert values(result.estimated) == pytest.approx(values(result.measured), abs=0.03)


def test_decisions_that_know_more_than_the_score(scored):
    def reviewed(seed):
        scores, y = scored(4000, gap=1, seed=seed)
        return scores, y, np.where(scores > 0.3, y, 0)

    scores, y, decisions = reviewed(0)
    monitor = Monitor().fit(scores, y, decisions=decisions)
    scores, y, decisions = reviewed(1)
    result = monitor.check(scores, y=y, decisions=decisions)
    assert result.estimated["precision"].value > 0.98
    assert values(result.estimated) == pytest.approx(values(result.measured), abs=0.03)
    with pytest.raises(InputError, match="the reference had them"):
        monitor.check(scores)


def test_an_alert_says_how_much_of_the_range_is_past(scored):
    monitor, scores = Monitor().fit(*scored(2000)), scored(500, seed=1)[0]
    recall = monitor.check(scores).metrics["recall"]
    near = f"recall<{recall.value + 0.005:.4f}"
    monitor.set_params(alerts=["recall < 99%", near, "auc<0.5"])
    alerts = monitor.check(scores).alerts
    assert [(a.rule, a.whole_range) for a in alerts] == [("recall < 99%", True), (near, False)]


def test_a_saved_monitor_gives_the_same_figures(shops, tmp_path):
    monitor = Monitor(threshold=0.4, alerts=["f1<0.99"]).fit(*shops(800))
    monitor.update(*shops(500, web=0.4, seed=1))
    unknot.save(monitor, tmp_path / "monitor.unknot")
    scores, _, X = shops(500, web=0.5, seed=2)
    record = unknot.load(tmp_path / "monitor.unknot").check(scores, X).to_dict()
    assert record == monitor.check(scores, X).to_dict()
    assert list(json.loads(json.dumps(record, allow_nan=False))["metrics"]) == list(METRICS)
    with pytest.warns(UnknotWarning, match="X lacks 'noise'"):
        assert len(monitor.check(scores, X.drop(columns="noise")).features) == 2


@pytest.mark.parametrize("n", [1, 3, 60_000])
def test_batches_of_any_size(scored, n):
    scores, y = scored(n, seed=1)
    estimate = Monitor().fit(*scored(3000)).check(scores).metrics["accuracy"]
    assert estimate.low <= np.mean((scores > 0.5) == y) <= estimate.high


@pytest.mark.parametrize(
    ("settings", "form", "message"),
    [
        ({"alerts": ["recal<0.5"]}, np.asarray, "names no metric"),
        ({"alerts": ["recall<60"]}, np.asarray, "as 0.6 or as 60%"),
        ({"alerts": ["auc<0.6"]}, np.rint, "needs scores"),
        ({"positive": "yes"}, np.asarray, "not among 0, 1"),
        ({"threshold": 30}, np.asarray, "between 0 and 1"),
        ({}, logit, "Give the threshold"),
        ({}, lambda s: np.r_[s[:-1], np.nan], "Row 499 of outputs: '' is not"),
        ({}, lambda s: np.r_[s[:-1], 3.2], "'3.2' is not a probability"),
        ({}, lambda s: np.c_[s, s], "sum to"),
        ({}, lambda s: s[:9], "y has 500 rows"),
    ],
)
def test_bad_input_is_named(scored, settings, form, message):
    scores, y = scored(500)
    with pytest.raises(InputError, match=message):
        Monitor(**settings).fit(form(scores), y)


def test_scores_logged_for_the_other_class_are_seen_through_the_features(shops):
    monitor = Monitor(threshold=0.3, alerts=["roc_auc<0.7"]).fit(*shops(1500))
    scores, y, X = shops(1500, seed=1)
    assert not monitor.check(scores, X).alerts
    with pytest.warns(UnknotWarning, match="the opposite way"):
        result = monitor.check(1 - scores, X)
    with pytest.warns(UnknotWarning, match="the opposite way"):
        measured = monitor.check(1 - scores, X, y).measured
    assert values(result.metrics) == pytest.approx(values(measured), abs=0.04)
    assert result.alerts[0].whole_range
