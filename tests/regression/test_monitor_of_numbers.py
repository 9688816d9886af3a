"""`Monitor(task="regression")`, and the policy behind its ranges."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import unknot
from unknot import DataWarning, InputError, Monitor
from unknot.estimate._regression_policy import shipped


@pytest.fixture(scope="module")
def model(houses):
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    return make_pipeline(columns, Ridge()).fit(*houses(2000, 99))


@pytest.fixture(scope="module")
def log(houses, model):
    def rows(n, seed, larger=0.0):
        X, y = houses(n, seed, larger)
        return model.predict(X), y, X

    return rows


def fitted(log, **settings):
    return Monitor(task="regression", **settings).fit(*log(3000, 0))


def truth(predicted, y):
    return {
        "mae": metrics.mean_absolute_error(y, predicted),
        "rmse": metrics.root_mean_squared_error(y, predicted),
        "bias": np.mean(predicted - y),
        "r2": metrics.r2_score(y, predicted),
    }


def held(found, predicted, y):
    return [found[n].low <= value <= found[n].high for n, value in truth(predicted, y).items()]


def test_full_labels_give_scikit_learns_metrics(log):
    predicted, y, X = log(500, 1, 0.2)
    found = fitted(log).check(predicted, X, y)
    assert {n: (m.low, m.high) for n, m in found.metrics.items()} == {
        n: pytest.approx((value, value)) for n, value in truth(predicted, y).items()
    }


def test_without_shift_the_ranges_are_narrow_and_hold(log):
    results, ratios = [], []
    for seed in range(30):
        predicted, y, X = log(600, 100 + seed)
        found = Monitor(task="regression").fit(*log(1000, seed)).check(predicted, X).metrics
        results.append(held(found, predicted, y))
        ratios.append(found["mae"].high / found["mae"].low)
    assert np.mean(results, axis=0).min() >= 0.85
    assert np.median(ratios) < 1.3


def test_intervals_from_picked_labels_hold_19_times_in_20(log):
    monitor, (predicted, y, _) = Monitor(task="regression").fit(*log(500, 0)[:2]), log(2000, 1, 0.3)
    results = []
    for seed in range(80):
        picked, labels = monitor.pick(predicted, 60, random_state=seed), np.full(2000, np.nan)
        labels[picked.rows] = y[picked.rows]
        results.append(
            held(monitor.check(predicted, y=labels, picked=picked).metrics, predicted, y)
        )
    assert np.mean(results, axis=0).min() >= 0.88


def test_a_shift_is_estimated_blamed_and_alerted(log):
    monitor = fitted(log, alerts=["mae>17", "r2<-1", "bias<-1e3"])
    predicted, y, X = log(2000, 1, larger=0.3)
    found = monitor.check(predicted, X)
    assert all(held(found.metrics, predicted, y))
    assert found.features[0].name == "area"
    assert [alert.rule for alert in found.alerts] == ["mae>17"]
    assert "%" not in str(found.alerts[0])
    assert not monitor.check(*log(2000, 2)[::2]).alerts
    assert isinstance(found, unknot.Assessment)
    assert found.to_frame()["metric"].to_list() == ["mae", "rmse", "bias", "r2"]
    assert found.to_html().count("<svg") == 2


def test_the_monitor_and_the_adapter_find_the_same(log, model):
    (predicted, y, X), (later, _, Xt) = log(1500, 0), log(1500, 1, larger=0.3)
    monitor = Monitor(task="regression").fit(predicted, y, X)
    found, adapter = monitor.check(later, Xt), unknot.RegressionAdapter(FrozenEstimator(model))
    adapter.fit(X, y, Xt)
    assert adapter.shift_.cause == found.shift.cause
    assert adapter.source_metrics_ == monitor.metrics_
    # Only an adapter can see how far a linear model strays from trees.
    assert adapter.estimated_error_.value == pytest.approx(found.metrics["mae"].value, rel=0.25)


def test_late_labels_teach_what_no_feature_shows(log, tmp_path):
    monitor, (predicted, y, X) = fitted(log), log(800, 1)
    monitor.update(predicted, y + 60, X, period="2026-03-01")
    unknot.save(monitor, tmp_path / "monitor.unknot")
    predicted, y, X = log(800, 2)
    found = unknot.load(tmp_path / "monitor.unknot").check(predicted, X).metrics
    assert found["mae"].value == pytest.approx(truth(predicted, y + 60)["mae"], rel=0.15)
    assert found["bias"].value == pytest.approx(-60, rel=0.15)


def test_late_labels_count_once_and_may_be_corrected(log):
    (predicted, y, X), later = log(800, 1), log(800, 2)[::2]
    once = fitted(log).update(predicted, y + 5, X).check(*later).metrics
    again = fitted(log).update(predicted, y + 5 + 1e-3, X).update(predicted, y + 5, X)
    assert again.update(predicted, y + 5, X).check(*later).metrics == once


def test_predictions_joined_to_the_wrong_rows_are_noticed(log):
    predicted, y, X = log(1500, 1)
    with pytest.warns(DataWarning, match="no longer follow"):
        whole = fitted(log).check(predicted[::-1], X)
    found = whole.metrics["mae"]
    assert "I cannot tell" in str(whole)
    assert found.low <= truth(predicted[::-1], y)["mae"] <= found.high


def test_a_perfect_model_and_a_constant_one_get_finite_figures(log):
    _, y, X = log(400, 0)
    for predicted in (y, np.full(400, y.mean())):
        found = Monitor(task="regression").fit(predicted, y, X).check(predicted, X).metrics
        assert found["mae"].value == pytest.approx(truth(predicted, y)["mae"], abs=1e-3, rel=0.02)
        assert found["r2"].value == pytest.approx(truth(predicted, y)["r2"], abs=0.02)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"alerts": "recall<0.6"}, "mae, rmse"),
        ({"alerts": "mae>5%"}, "unit"),
        ({"threshold": 0.5}, "threshold is for classes"),
    ],
)
def test_settings_for_classes_are_refused(log, settings, words):
    with pytest.raises(InputError, match=words):
        fitted(log, **settings)


def test_the_shipped_policy_is_the_one_that_its_table_gives(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    import regression_policy

    def numbers(value):
        parts = [*value.values()] if isinstance(value, dict) else value
        return [x for part in parts for x in numbers(part)] if isinstance(parts, list) else [value]

    refitted = regression_policy.fit_policy(regression_policy.load())
    np.testing.assert_allclose(numbers(refitted.fitted), numbers(shipped().fitted), atol=0.02)


def test_one_label_does_not_replace_the_estimate():
    rng = np.random.default_rng(0)
    predicted = rng.normal(size=2000)
    monitor = unknot.Monitor(task="regression").fit(predicted, predicted + rng.normal(size=2000))
    for check in (monitor.check, partial(monitor.observe, period=1)):
        with pytest.warns(unknot.UnknotWarning, match="Fewer than 10 labels"):
            found = check(predicted[:500], y=[9.0] + [None] * 499)
        mae = found.metrics["mae"]
        assert 0.6 < mae.low < np.sqrt(2 / np.pi) < mae.high < 1
        assert found.measured is None
    assert set(monitor.history()["basis"]) == {"estimate"}
