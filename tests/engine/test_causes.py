"""One cause at a time, planted in a table whose columns depend on each other."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit
from sklearn.datasets import load_digits, make_blobs

from unknot import AutoAdapter, InputError


def patients(n, seed):
    rng = np.random.default_rng(seed)
    age = rng.integers(20, 80, n)
    X = pd.DataFrame(
        {
            "age": age,
            "pressure": (100 + 0.6 * age + rng.normal(0, 8, n)).round(),
            "glucose": rng.lognormal(1.6, 0.25, n).round(1),
            "shoe": rng.normal(41, 3, n),
            "ward": rng.choice(["a", "b", "c"], n),
        }
    )
    risk = (X.pressure - 130) / 6 + 2 * (X.glucose - 5) + (X.ward == "a")
    return X, (rng.random(n) < expit(risk)).astype(int).to_numpy()


SOURCE, TARGET = patients(900, 0), patients(1500, 1)


def fitted(X_target, **options):
    return AutoAdapter(**options).fit(*SOURCE, X_target)


def gain(model, X, y):
    return model.score(X, y) - np.mean(model.predict_proba_source_only(X).argmax(axis=1) == y)


def test_no_shift_changes_nothing():
    model = fitted(TARGET[0])
    assert (model.shift_.cause, model.adapted_, model.shift_.columns) == ("none", False, ())
    assert model.estimated_gain_.to_dict() == {"value": 0, "low": 0, "high": 0}
    assert model.estimated_accuracy_.high - model.estimated_accuracy_.low < 0.07


def test_a_new_class_mix_is_corrected_and_its_gain_foreseen():
    X, y = TARGET
    kept = (y == 1) | (np.arange(len(y)) % 8 == 0)
    model = fitted(X[kept])
    assert (model.shift_.kind, model.shift_.cause) == ("label", "class_mix")
    assert model.proportions_[1] == pytest.approx(y[kept].mean(), abs=0.04)
    assert (
        0 < model.estimated_gain_.low < gain(model, X[kept], y[kept]) < model.estimated_gain_.high
    )


@pytest.mark.parametrize("chosen", ["age > 60", "ward == 'a'", "age < 50 or ward == 'b'"])
def test_other_people_are_left_alone(chosen):
    X = TARGET[0].query(chosen)
    model = fitted(X)
    assert (model.shift_.cause, model.adapted_) == ("population", False)
    assert_array_equal(model.predict_proba(X), model.predict_proba_source_only(X))
    estimate = model.estimated_accuracy_
    assert estimate.low < model.score(X, TARGET[1][X.index]) < estimate.high


@pytest.mark.parametrize(
    ("broken", "fault", "remedy"),
    [
        (lambda x: 18 * x, "unit", "repaired"),
        (lambda x: 0 * x, "constant", "left out"),
        (lambda x: np.nan * x, "missing", "left out"),
        (lambda x: x.where(x.index % 2 == 0), "missing", "left out"),
        (lambda x: x.where(x.index % 2 == 0, -999), "missing", "left out"),
    ],
)
def test_a_broken_column_is_named_and_repaired_or_done_without(broken, fault, remedy):
    X, y = TARGET[0].assign(glucose=broken(TARGET[0].glucose)), TARGET[1]
    model = fitted(X)
    [column] = model.shift_.columns
    assert model.shift_.cause == "measurement"
    assert (column.name, column.fault, column.remedy) == ("glucose", fault, remedy)
    columns = X.columns.drop([] if remedy == "repaired" else "glucose")
    ideal = AutoAdapter().fit(SOURCE[0][columns], SOURCE[1]).score(TARGET[0][columns], y)
    assert model.score(X, y) > ideal - 0.015
    estimate = model.estimated_accuracy_
    assert estimate.value == pytest.approx(model.score(X, y), abs=0.05)
    assert estimate.width < 0.13
    assert model.estimated_gain_.value == pytest.approx(gain(model, X, y), abs=0.07)


def test_columns_are_ranked_by_their_effect_and_not_by_their_move():
    X = TARGET[0]
    first, second = fitted(X.assign(shoe=X.shoe + 9, glucose=X.glucose + 0.55)).shift_.columns
    assert (first.name, second.name) == ("glucose", "shoe")
    assert first.distance < second.distance


def test_one_broken_column_does_not_hide_another():
    X = TARGET[0]
    columns = fitted(X.assign(glucose=18 * X.glucose, pressure=X.pressure / 100)).shift_.columns
    assert {column.name for column in columns if column.effect > 0.1} == {"glucose", "pressure"}


def test_pixels_with_a_new_gain_and_offset_are_mapped_back():
    X, y = load_digits(return_X_y=True)
    X_target = 0.4 * X[1:900:2] + 6
    model = AutoAdapter().fit(X[:900:2], y[:900:2], X_target)
    assert model.shift_.cause == "measurement"
    assert gain(model, X_target, y[1:900:2]) > 0.6


def test_a_known_cause_is_taken_at_its_word():
    X = TARGET[0].assign(glucose=TARGET[0].glucose + 1.05)
    assert fitted(X, expect="measurement").adapted_
    told = fitted(X, expect="population")
    assert (told.shift_.cause, told.adapted_) == ("population", False)
    older = TARGET[0].query("age > 60")
    assert fitted(older, expect="measurement").adapted_
    assert fitted(older, expect="class_mix").shift_.cause == "class_mix"
    assert fitted(TARGET[0], expect="measurement").shift_.cause == "none"
    with pytest.raises(InputError, match="expect must be one of"):
        fitted(X, expect="drift")


def test_one_wild_row_changes_nothing():
    X = TARGET[0].assign(glucose=1.3 * TARGET[0].glucose + 0.25)
    wild = X.copy()
    wild.iloc[0, :4] = -999
    assert np.mean(fitted(wild).predict(X) == fitted(X).predict(X)) > 0.98


def test_copies_are_no_extra_evidence():
    (X, y), X_target = patients(200, 2), patients(200, 3)[0]
    once = AutoAdapter().fit(X, y, X_target)
    rows = np.repeat(np.arange(200), 5)
    copied = AutoAdapter().fit(X.iloc[rows], y[rows], X_target.iloc[rows])
    assert copied.shift_.cause == once.shift_.cause == "none"
    assert copied.estimated_accuracy_.low == pytest.approx(once.estimated_accuracy_.low)


@pytest.mark.filterwarnings("ignore::unknot.DataWarning")
def test_a_rare_class_with_a_weak_signal_keeps_its_share():
    rng = np.random.default_rng(0)
    for _ in range(6):
        y = (rng.random(1200) < 0.03).astype(int)
        X = rng.normal(size=(1200, 8)) + 0.1 * y[:, None]
        assert AutoAdapter().fit(X[:600], y[:600], X[600:]).proportions_[1] < 0.1


def test_hundreds_of_categories_are_all_learnt():
    rng = np.random.default_rng(0)
    shop = rng.integers(300, size=3000)
    y = (rng.random(300) < 0.5)[shop] ^ (rng.random(3000) < 0.1)
    X = pd.DataFrame({"shop": [f"s{k}" for k in shop], "x": rng.normal(size=3000)})
    assert AutoAdapter().fit(X[:2400], y[:2400], X[2400:]).score(X[2400:], y[2400:]) > 0.84


@pytest.mark.filterwarnings("ignore::unknot.DataWarning")
@pytest.mark.parametrize("value", [np.nan, 0.0])
@pytest.mark.parametrize("side", [0, 1])
def test_a_column_without_information_on_either_side(side, value):
    sides = [SOURCE[0][:200], TARGET[0][:200]]
    sides[side] = sides[side].assign(shoe=value)
    model = AutoAdapter().fit(sides[0], SOURCE[1][:200], sides[1])
    assert model.score(sides[1], TARGET[1][:200]) > 0.75


def test_an_offset_that_blurs_the_classes_lowers_the_estimate():
    rng = np.random.default_rng(0)
    y = rng.integers(40, size=4000)
    X = rng.normal(size=(40, 10))[y] + 0.7 * rng.normal(size=(4000, 10))
    model = AutoAdapter().fit(X[:2500], y[:2500], X[2500:] + 0.45)
    estimate, truth = model.estimated_accuracy_, model.score(X[2500:] + 0.45, y[2500:])
    assert estimate.low < truth < estimate.high
    assert model.source_only_accuracy_.value < model.source_metrics_["accuracy"].value - 0.05


@pytest.mark.parametrize("centres", [(0, 0.5), (0.5, 0)], ids=["from the boundary", "toward it"])
def test_gaussian_rows_that_moved_under_one_rule_are_left_alone(centres):
    rng = np.random.default_rng(0)
    X, X_target = (rng.normal(centre, size=(800, 4)) for centre in centres)
    model = AutoAdapter().fit(X, X.sum(axis=1) > 0, X_target)
    estimate = model.estimated_accuracy_
    assert not model.adapted_
    assert estimate.low < model.score(X_target, X_target.sum(axis=1) > 0) <= estimate.high


def test_remote_rows_are_not_realigned_if_most_readings_stayed():
    rng = np.random.default_rng(0)
    X, X_target = rng.normal(size=(2, 600, 4))
    X_target[:, 0] = 3 + rng.exponential(2, 600)
    X[:20, 0] += 4
    model = AutoAdapter().fit(X, X[:, 0] + X[:, 1] > 0, X_target)
    assert not model.adapted_
    assert model.score(X_target, X_target[:, 0] + X_target[:, 1] > 0) > 0.95


def with_towns(X, towns, seed):
    rng = np.random.default_rng(seed)
    return X.assign(town=[f"town {i}" for i in rng.integers(towns, size=len(X))])


def test_luck_among_many_categories_is_no_shift():
    towns = 50
    X, T = with_towns(SOURCE[0], towns, 2), with_towns(TARGET[0], towns, 3)
    assert AutoAdapter("linear").fit(X, SOURCE[1], T).shift_.feature_p_value > 0.01
    fewer = AutoAdapter("linear").fit(X, SOURCE[1], with_towns(TARGET[0], towns // 10, 3))
    assert fewer.shift_.feature_p_value < 1e-6


def test_a_realignment_does_not_outlive_the_drift():
    X, y = make_blobs(1200, 12, centers=3, center_box=(-2, 2), random_state=0)
    rng = np.random.default_rng(0)
    drifted = X[600:] @ (np.eye(12) + rng.normal(0, 0.3, (12, 12))) + rng.normal(0, 3, 12)
    drifted += rng.normal(0, 1.5, (3, 12))[y[600:]]  # No map of single columns undoes this.
    model = AutoAdapter("linear", expect="measurement").fit(X[:600], y[:600], drifted)
    assert gain(model, drifted, y[600:]) > 0.05
    assert gain(model, X[600:], y[600:]) > -0.01
    with warnings.catch_warnings(action="error"):
        model.predict_proba_source_only(X[600:])
        for rows in np.array_split(np.argsort(y[600:]), 15):
            model.predict(drifted[rows])
