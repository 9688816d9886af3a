"""Accuracy and proportions, estimated without target labels."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from unknot import InputError, UnknotWarning, estimate_accuracy, estimate_proportions
from unknot.adapt import PROPORTION_METHODS, accuracy_from_outputs, proportions_from_outputs
from unknot.label_shift._em import most_likely_mix
from unknot.label_shift._simplex_fit import closest_mixture


def test_accuracy_and_confusion_under_label_shift(blobs):
    X, y, X_target, y_target = blobs([0.1, 0.2, 0.7], [0.6, 0.3, 0.1], n=1500, m=1500)
    predicted = LogisticRegression().fit(X, y).predict(X_target)
    estimate = estimate_accuracy(LogisticRegression(), X, y, X_target)
    assert estimate.low <= np.mean(predicted == y_target) <= estimate.high < estimate.low + 0.12
    assert_allclose(
        estimate.confusion, confusion_matrix(y_target, predicted, normalize="all"), atol=0.04
    )
    assert_allclose(estimate.f1, f1_score(y_target, predicted, average=None), atol=0.06)
    json.dumps(estimate.to_dict(), allow_nan=False)


def test_a_confident_model_misled_by_drift_is_found_out(blobs):
    X, y, X_target, y_target = blobs([0.5, 0.5], gap=4, drift=np.array([5, -2, 1]))
    truth = LogisticRegression().fit(X, y).score(X_target, y_target)
    estimate, naive = (
        estimate_accuracy(LogisticRegression(), X, y, X_target, method=m) for m in ("auto", "cbpe")
    )
    assert estimate.low < truth < naive.low - 0.3
    assert abs(estimate.value - truth) < (naive.value - truth) / 2


def test_a_frozen_estimator_is_used_as_it_is(blobs):
    X, y, X_target, y_target = blobs([0.3, 0.7], gap=3)
    backwards = LogisticRegression().fit(X, 1 - y)
    estimate = estimate_accuracy(FrozenEstimator(backwards), X, y, X_target)
    assert estimate.value == pytest.approx(backwards.score(X_target, y_target), abs=0.04)


@pytest.mark.filterwarnings("ignore::unknot.DataWarning")
def test_a_model_that_knows_more_than_the_few_rows_given_is_not_undersold(blobs):
    settings = {"target_mix": [0.25] * 4, "gap": 4, "d": 150, "drift": 0.3}
    expert = LogisticRegression(C=0.01).fit(*blobs(n=4000, seed=1, **settings)[:2])
    X, y, X_target, y_target = blobs(n=80, **settings)
    estimate = estimate_accuracy(FrozenEstimator(expert), X, y, X_target)
    assert estimate.low <= expert.score(X_target, y_target) <= estimate.high
    assert estimate.value == pytest.approx(expert.score(X_target, y_target), abs=0.06)


def test_an_estimator_gets_the_frame_and_labels_as_given(blobs):
    X, y, X_target, _ = blobs([0.3, 0.7], gap=6, n=100, m=100)
    source, target = (
        pd.DataFrame({"side": np.where(x[:, 0] > x[:, 1], "l", "r")}) for x in (X, X_target)
    )
    model = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["side"])),
        LogisticRegression(class_weight={"a": 1, "b": 2}),
    )
    assert estimate_accuracy(model, source, np.array(["a", "b"])[y], target).value > 0.95


def test_named_methods_on_a_case_worked_by_hand():
    # Calibrated: half the source is 90% sure and half 60%. The target has only the unsure kind.
    p = np.repeat([0.9, 0.1, 0.6, 0.4], 1000)
    y = (np.tile(np.arange(1000), 4) < 1000 * p).astype(int)
    source, target = np.column_stack([1 - p, p]), np.tile([0.4, 0.6], (500, 1))
    expected = {"atc": 0.5, "doc": 0.6, "cbpe": 0.6, "cot": 0.5}
    for method, value in expected.items():
        assert accuracy_from_outputs(source, y, target, method=method).value == pytest.approx(
            value, abs=0.01
        )


def test_em_finds_the_likelihoods_maximum():
    p = np.random.default_rng(0).beta(3, 2.5, 500)
    best = minimize_scalar(lambda h: -np.log(h * p + (1 - h) * (1 - p)).sum(), bounds=(0, 1)).x
    assert most_likely_mix(np.column_stack([1 - p, p]), np.full(2, 0.5), np.arange(20) % 2, 0)[
        1
    ] == pytest.approx(best, abs=1e-3)


def test_the_closest_mixture_is_the_projection_onto_the_simplex():
    assert_allclose(
        closest_mixture(np.eye(3), np.array([0.9, 0.5, -1]), np.full(3, 1 / 3)),
        [0.7, 0.3, 0],
        atol=1e-6,
    )


@pytest.mark.parametrize("method", PROPORTION_METHODS)
def test_every_method_gives_an_interval_around_the_truth(blobs, method):
    X, y, X_target, _ = blobs([0.2, 0.8], gap=3, n=300, m=200)
    result = estimate_proportions(X, np.array(["a", "b"])[y], X_target, method=method)
    assert result.classes.tolist() == ["a", "b"]
    assert result.values.sum() == pytest.approx(1)
    assert (
        result.low[0] <= min(0.2, result.values[0]) <= max(0.2, result.values[0]) <= result.high[0]
    )
    assert method == "otda" or result.high[0] - result.low[0] < 0.3
    assert result.warnings == []
    json.dumps(result.to_dict(), allow_nan=False)


def test_intervals_from_outputs_cover_under_label_shift(blobs):
    covered = []
    for seed in range(20):
        X, y, X_target, _ = blobs([0.1, 0.3, 0.6], n=240, m=200, seed=seed)
        model = LogisticRegression().fit(*blobs([0.1, 0.3, 0.6], seed=99)[:2])
        result = proportions_from_outputs(model.predict_proba(X), y, model.predict_proba(X_target))
        covered += list((result.low <= [0.1, 0.3, 0.6]) & (result.high >= [0.1, 0.3, 0.6]))
    assert np.mean(covered) >= 0.9


def test_feature_shift_widens_the_interval_and_warns(blobs):
    X, y, X_target, _ = blobs([0.3, 0.7], gap=3)
    narrow = estimate_proportions(X, y, X_target)
    with pytest.warns(UnknotWarning, match="features have shifted"):
        wide = estimate_proportions(X, y, X_target + np.array([1.5, 0, 1.5]))
    assert (narrow.shift.kind, wide.shift.kind) == ("label", "feature")
    assert wide.high[0] - wide.low[0] > 2 * (narrow.high[0] - narrow.low[0])
    assert wide.low[0] <= 0.3 <= wide.high[0]
    with pytest.warns(UnknotWarning, match="assume otherwise"):
        estimate_proportions(X, y, X_target + 1.5, method="bbse")


def test_a_missing_target_or_unknown_method_is_refused(blobs):
    X, y, X_target, _ = blobs([0.3, 0.7])
    with pytest.raises(InputError, match="no target"):
        estimate_proportions(X, y)
    with pytest.raises(InputError, match="one of 'auto', 'atc'"):
        estimate_accuracy(LogisticRegression(), X, y, X_target, method="guess")
    with pytest.raises(InputError, match="scikit-learn classifier"):
        estimate_accuracy(object(), X, y, X_target)


def test_a_weak_model_of_bank_calls_gets_a_range_that_holds(shared):
    """Its scores drift, which a correction for the class mix would take for an outbreak."""
    calls = pd.read_csv(shared / "data/field/bank_marketing.csv.gz", sep=";")
    X, y = calls.select_dtypes("number").drop(columns="duration"), calls.y.to_numpy()
    early, late = slice(0, 20_000, 8), slice(26_000, None, 8)
    model = make_pipeline(StandardScaler(), LogisticRegression())
    estimate = estimate_accuracy(model, X[early], y[early], X[late])
    truth = model.fit(X[early], y[early]).score(X[late], y[late])
    assert estimate.low < truth < estimate.high, (estimate, truth)
