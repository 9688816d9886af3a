"""A column is repaired where the rows rule out a real change, and only in rows that show it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from unknot import AutoAdapter, DataWarning, InputError, RegressionAdapter

N = 1500


def table(column, logit, seed, tie=0.0):
    """One column whose meaning never changes, beside two others. ``twin`` may follow it."""
    rng = np.random.default_rng(seed)
    v, other = column(rng), rng.normal(size=N)
    X = pd.DataFrame({"v": v, "other": other, "twin": tie * v + rng.normal(size=N)})
    return X, (rng.random(N) < expit(logit(v) + other)).astype(int)


def weights(seed, tie=0.0):
    return table(lambda rng: rng.normal(75, 12, N).round(1), lambda kg: (kg - 75) / 4, seed, tie)


def gain(model, X, y):
    return model.score(X, y) - np.mean(model.predict_source_only(X) == y)


def column_of(model):
    return next(column for column in model.shift_.columns if column.name == "v")


REAL_CHANGES = {
    "one weekday": (
        lambda r: r.integers(7, size=N),
        lambda r: np.full(N, 6),
        lambda d: 3 * (d > 4) - 1,
    ),
    "one site's height": (
        lambda r: r.choice(np.arange(0, 2000, 50), N),
        lambda r: np.full(N, 1900),
        lambda m: (m - 1000) / 300,
    ),
    "women at last": (
        lambda r: (np.arange(N) > 5).astype(int),
        lambda r: r.integers(2, size=N),
        lambda is_male: is_male - 1,
    ),
    "a dry month": (
        lambda r: r.gamma(2, 3, N).round(2),
        lambda r: r.gamma(2, 3, N).round(2) * (r.random(N) < 0.5),
        lambda mm: 4 - mm,
    ),
    "ten times the traffic": (
        lambda r: r.lognormal(3, 1, N).round(1),
        lambda r: r.lognormal(3 + np.log(10), 1, N).round(1),
        lambda x: 2 * (np.log(x + 0.1) - 4),
    ),
    "heavier parcels": (
        lambda r: r.lognormal(1, 0.3, N).round(2),
        lambda r: r.lognormal(1 + np.log(14), 0.3, N).round(2),
        lambda x: 8 * (np.log(x) - 1.1),
    ),
    "a colder season": (
        lambda r: r.normal(20, 3, N).round(1),
        lambda r: r.normal(11, 3, N).round(1),
        lambda c: (c - 18) / 2,
    ),
    "pensioners": (
        lambda r: r.normal(30, 4, N).round(),
        lambda r: r.normal(72, 4, N).round(),
        lambda age: (age - 31) / 3,
    ),
}


@pytest.mark.parametrize("change", REAL_CHANGES)
def test_a_real_change_that_looks_like_a_fault_is_left_alone(change):
    before, after, logit = REAL_CHANGES[change]
    source, (X, y) = table(before, logit, 0), table(after, logit, 1)
    model = AutoAdapter().fit(*source, X)
    assert (column_of(model).fault, column_of(model).remedy) == (None, None)
    assert gain(model, X, y) > -0.02


FAULTS = {
    "grams": (lambda v: 1000 * v, "unit"),
    "tonnes": (lambda v: v / 1000, "unit"),
    "pounds": (lambda v: 2.20462 * v, "unit"),
    "rounded pounds": (lambda v: (2.2 * v).round(), "unit"),
    "grams at some sites": (lambda v: v.where(v.index % 3 > 0, 1000 * v), "unit"),
    "-999": (lambda v: v.where(v.index % 3 > 0, -999), "missing"),
    "9999": (lambda v: v.where(v.index % 4 > 0, 9999), "missing"),
    "0": (lambda v: v.where(v.index % 3 > 0, 0), "missing"),
    "stuck at 0": (lambda v: 0 * v, "constant"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_sure_fault_is_handled_with_no_option_and_its_repair_does_not_outlive_it(name):
    (broken, kind), source, (X, y) = FAULTS[name], weights(0), weights(1)
    faulty = X.assign(v=broken(X.v))
    model = AutoAdapter().fit(*source, faulty)
    assert (model.shift_.cause, column_of(model).fault) == ("measurement", kind)
    assert model.estimated_accuracy_.low < model.score(faulty, y) < model.estimated_accuracy_.high
    assert gain(model, faulty, y) > 0.01
    # Where two units overlap, a few rows cannot show which they are in.
    unbroken = np.mean(model.predict_source_only(X) == y)
    assert kind != "unit" or model.score(faulty, y) > unbroken - 0.015
    assert gain(model, X, y) > -0.025
    one_by_one = [model.predict(X[i : i + 1])[0] for i in range(20)]
    assert one_by_one == model.predict(X)[:20].tolist()


def test_fahrenheit_is_a_unit():
    def days(seed):
        return table(lambda rng: rng.normal(14, 6, N).round(1), lambda c: (c - 14) / 2, seed)

    X, y = days(1)
    model = AutoAdapter().fit(*days(0), faulty := X.assign(v=(1.8 * X.v + 32).round()))
    assert column_of(model).fault == "unit"
    assert model.score(faulty, y) > 0.82


def test_a_broken_tie_shows_an_offset_and_a_kept_one_shows_other_people():
    source, (X, y) = weights(0, tie=0.2), weights(1, tie=0.2)
    model = AutoAdapter().fit(*source, faulty := X.assign(v=X.v + 15))
    assert (column_of(model).fault, column_of(model).remedy) == ("offset", "repaired")
    assert model.score(faulty, y) > 0.83
    with pytest.warns(DataWarning, match="If the fault was mended"):
        assert gain(model, X, y) > -0.1
    heavier = AutoAdapter().fit(*source, X.assign(v=X.v + 15, twin=X.twin + 3))
    assert column_of(heavier).remedy is None


def test_a_suspicion_is_named_and_the_user_can_confirm_it():
    source, (X, y) = weights(0), weights(1)
    faulty = X.assign(v=X.v + 20)
    unsure = AutoAdapter().fit(*source, faulty)
    assert (unsure.shift_.cause, column_of(unsure).suspected) == ("unclear", "offset")
    assert any("repair=" in row["reason"] for row in unsure.remedies_)
    for told in (AutoAdapter(repair=["v"]), AutoAdapter(expect="measurement")):
        assert told.fit(*source, faulty).score(faulty, y) > 0.83 > unsure.score(faulty, y) + 0.1
        assert (told.shift_.cause, column_of(told).remedy) == ("measurement", "repaired")
    by_position = AutoAdapter(repair=[0]).fit(source[0].to_numpy(), source[1], faulty.to_numpy())
    assert by_position.score(faulty.to_numpy(), y) > 0.83


def test_repair_names_a_column_that_moved():
    source, (X, _) = weights(0), weights(1)
    with pytest.raises(InputError, match="'w', which the model does not use"):
        AutoAdapter(repair="w").fit(*source, X)
    with pytest.warns(DataWarning, match="no fault was found"):
        assert not AutoAdapter(repair="v").fit(*source, X).adapted_


def test_a_user_who_expects_other_people_gets_no_repair():
    source, (X, _) = weights(0), weights(1)
    model = AutoAdapter(expect="population").fit(*source, faulty := X.assign(v=1000 * X.v))
    assert (model.shift_.cause, column_of(model).remedy) == ("population", None)
    assert np.mean(model.predict(faulty) == model.predict_source_only(faulty)) > 0.9


@pytest.mark.parametrize("wild", [-999, 1e7])
def test_one_wild_source_row_hides_no_fault(wild):
    (source, labels), (X, _) = weights(0), weights(1)
    source.iloc[3] = wild
    for faulty in (X.assign(v=1000 * X.v), X.assign(v=X.v.where(X.index % 2 > 0, -999))):
        assert column_of(AutoAdapter().fit(source, labels, faulty)).fault


def test_a_frozen_pipeline_gets_its_own_columns_repaired():
    fitted = make_pipeline(StandardScaler(), LogisticRegression()).fit(*weights(2))
    X, _ = weights(1)
    model = AutoAdapter(FrozenEstimator(fitted)).fit(*weights(0), faulty := X.assign(v=1000 * X.v))
    assert_array_equal(model.predict(faulty), fitted.predict(X))
    assert_array_equal(model.predict(X), fitted.predict(X))


def test_square_feet_in_whole_numbers_are_not_taken_for_ten_square_metres():
    rng = np.random.default_rng(0)
    X = np.c_[rng.lognormal(4.4, 0.3, 2000).round(1), rng.normal(size=(2000, 2))]
    X[1000, 0], y = 24.0, 2500 * X[:, 0] + 8000 * X[:, 1] + rng.normal(0, 15_000, 2000)
    in_feet = np.c_[(10.7639 * X[1000:, 0]).round(), X[1000:, 1:]]
    model = RegressionAdapter("linear").fit(X[:1000], y[:1000], in_feet)
    assert model.shift_.columns[0].factor == pytest.approx(10.7639)
    unadapted = np.abs(model.predict_source_only(in_feet) - y[1000:]).mean()
    assert model.source_only_error_.low < unadapted < model.source_only_error_.high
    assert np.abs(model.predict(in_feet) - model.predict_source_only(X[1000:])).max() < 500
