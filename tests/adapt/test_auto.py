import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from unknot import AutoAdapter, InputError


@pytest.mark.parametrize(
    ("kind", "mix", "drift"),
    [("none", [0.5, 0.5], 0), ("label", [0.2, 0.8], 0), ("feature", [0.2, 0.8], 1)],
)
def test_it_names_the_shift_and_explains_its_choice(blobs, kind, mix, drift):
    X, y, X_target, y_target = blobs(mix, gap=3, drift=drift)
    model = AutoAdapter().fit(X, y, X_target)
    assert model.shift_.kind == kind
    assert sum(remedy["applied"] for remedy in model.remedies_) == model.adapted_
    assert all(remedy["reason"] for remedy in model.remedies_)
    estimate = model.estimated_accuracy_
    assert estimate.low <= model.score(X_target, y_target) <= estimate.high
    assert model.source_proba_.shape == (len(y), 2)


def test_without_shift_it_is_the_source_only_classifier(blobs):
    X, y, X_target, _ = blobs([0.5, 0.5])
    adapted, plain = AutoAdapter().fit(X, y, X_target), AutoAdapter().fit(X, y)
    assert_array_equal(adapted.predict_proba(X_target), plain.predict_proba(X_target))


def test_drift_and_label_shift_together_are_told_apart(blobs):
    X, y, X_target, y_target = blobs(
        [0.6, 0.3, 0.1], gap=5, n=450, d=5, drift=np.array([-3, 3, 0, 1, 1])
    )
    model = AutoAdapter().fit(X, y, 1.5 * X_target)
    assert np.mean(model.predict_proba_source_only(1.5 * X_target).argmax(axis=1) == y_target) < 0.6
    assert model.score(1.5 * X_target, y_target) > 0.88
    predicted = np.bincount(model.predict(1.5 * X_target)) / len(X_target)
    assert predicted == pytest.approx([0.6, 0.3, 0.1], abs=0.1)


def test_trees_lead_where_a_line_fails_and_survive_a_mild_shift():
    rng = np.random.default_rng(0)
    X, X_target = rng.uniform(-1, 1, (2, 700, 12))
    y, y_target = (rows[:, 0] * rows[:, 1] > 0 for rows in (X, X_target))
    X_target[:, 2:] += 0.5
    model = AutoAdapter().fit(X, y, X_target)
    assert model.shift_.kind == "feature"
    assert model.score(X_target, y_target) > 0.93


@pytest.mark.parametrize(
    "estimator", [RandomForestClassifier(20), LinearSVC(), KNeighborsClassifier()]
)
def test_any_classifier_is_wrapped_repeatably_and_left_unfitted(blobs, estimator):
    X, y, X_target, y_target = blobs([0.5, 0.5], gap=4, n=150, m=150, drift=np.array([3, -1, 2]))
    first, second = (AutoAdapter(estimator).fit(X, y, X_target) for _ in range(2))
    assert first.score(X_target, y_target) > 0.9
    assert_array_equal(first.predict_proba(X_target), second.predict_proba(X_target))
    assert not hasattr(estimator, "classes_")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_categories_and_missing_cells(frame):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    noise = [None if rng.random() < 0.2 else value for value in rng.normal(size=200).tolist()]
    colour = [None if rng.random() < 0.05 else ("red", "blue")[label] for label in y]
    source = frame({"noise": noise, "colour": colour, "empty": [np.nan] * 200})
    model = AutoAdapter().fit(source, y, source)
    new = frame({"colour": ["blue", "red", "green"], "empty": [1.0] * 3, "noise": [None, 0.1, 0.2]})
    assert model.predict(new)[:2].tolist() == [1, 0]
    with pytest.raises(InputError, match="lacks the source's columns 'noise'"):
        model.predict(frame({"colour": ["red"]}))


def test_sensor_drift_is_corrected_and_hospitals_are_not_harmed(shared, monkeypatch):
    monkeypatch.syspath_prepend(shared)
    import real_tasks

    source, target = real_tasks.gas(1), real_tasks.gas(3)
    adapted = AutoAdapter().fit(*source, target[0]).score(*target)
    assert adapted > real_tasks.baseline().fit(*source).score(*target) + 0.1

    source, target = real_tasks.heart("va"), real_tasks.heart("cleveland")
    adapted = AutoAdapter().fit(*source, target[0]).score(*target)
    assert adapted >= AutoAdapter().fit(*source).score(*target)


def test_a_small_weak_source_does_as_well_as_logistic_regression(shared, monkeypatch):
    monkeypatch.syspath_prepend(shared)
    import real_tasks

    source, target = real_tasks.heart("va"), real_tasks.heart("cleveland")
    adapted = AutoAdapter().fit(*source, target[0]).score(*target)
    assert adapted > real_tasks.baseline().fit(*source).score(*target) - 0.03


@pytest.mark.filterwarnings("ignore::unknot.DataWarning")
def test_drift_into_a_rare_classs_corner_is_not_taken_for_an_outbreak(shared):
    white, red = (
        np.loadtxt(shared / f"data/wine_quality/winequality-{kind}.csv", delimiter=";", skiprows=1)
        for kind in ("white", "red")
    )
    model = AutoAdapter().fit(white[::2, :-1], white[::2, -1], red[:, :-1])
    assert np.mean(model.predict_proba_source_only(red[:, :-1]).argmax(axis=1) == 1) > 0.3
    assert model.assess(red[:, :-1]).proportions.low[1] < np.mean(red[:, -1] == 4) < 0.05
    assert model.proportions_[1] < 0.25
    assert model.score(red[:, :-1], red[:, -1]) > 0.45


def test_a_real_outbreak_is_believed_in_spite_of_some_drift(blobs):
    X, y, X_target, y_target = blobs(
        [0.1, 0.1, 0.8], [0.48, 0.48, 0.04], gap=4, n=600, d=8, drift=0.4
    )
    model = AutoAdapter().fit(X, y, X_target)
    assert model.proportions_[2] == pytest.approx(0.8, abs=0.05)
    assert model.score(X_target, y_target) > 0.9
