"""An adapter and a monitor are fronts on one path, and its promises hold on repetition."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import kstest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator

from unknot import AutoAdapter, Monitor, estimate_accuracy


def loans(n, seed):
    rng = np.random.default_rng(seed)
    age = rng.integers(20, 70, n)
    X = pd.DataFrame(
        {
            "age": age,
            "income": (rng.lognormal(3, 0.4, n) + age / 2).round(1),
            "debt": rng.gamma(2, 5, n).round(2),
            "region": pd.Categorical(rng.choice([*"nesw"], n)),
        }
    )
    risk = X.debt / 3 - X.income / 8 + 2 + (X.region == "n")
    return X, (rng.random(n) < expit(risk)).astype(int).to_numpy()


SHIFTS = {
    "none": lambda X, y: X,
    "class_mix": lambda X, y: X[(y == 1) | (X.index % 4 == 0)],
    "older": lambda X, y: X[X.age > 45],
    "one region": lambda X, y: X[(X.region == "n") | (X.index % 5 == 0)],
    "cents": lambda X, y: X.assign(debt=100 * X.debt),
    "a code": lambda X, y: X.assign(income=X.income.where(X.index % 3 > 0, -999)),
}


@pytest.fixture(scope="module")
def trees():
    return HistGradientBoostingClassifier(max_iter=40, max_depth=3).fit(*loans(3000, 0))


@pytest.mark.parametrize("shift", SHIFTS)
def test_an_adapter_and_a_monitor_say_the_same_of_one_model(trees, shift):
    (X, y), X_target = loans(2000, 1), SHIFTS[shift](*loans(3000, 2))
    adapter = AutoAdapter(FrozenEstimator(trees)).fit(X, y, X_target)
    check = (
        Monitor().fit(trees.predict_proba(X), y, X).check(trees.predict_proba(X_target), X_target)
    )
    assert adapter.shift_.cause == check.shift.cause
    assert {(c.name, c.fault) for c in adapter.shift_.columns} == {
        (c.name, c.fault) for c in check.shift.columns
    }
    if shift in ("cents", "a code"):  # Only the adapter can rerun the model on repaired rows.
        assert check.shift.cause == "measurement"
        return
    for name, metric in adapter.metrics_of(X_target, unadapted=True).items():
        assert metric.to_dict() == pytest.approx(check.metrics[name].to_dict(), abs=1e-3)
    alone = estimate_accuracy(FrozenEstimator(trees), X, y, X_target)
    assert alone.value == pytest.approx(check.metrics["accuracy"].value, abs=1e-3)


@pytest.mark.parametrize("share", [0.3, 0.6], ids=["no shift", "a new class mix"])
def test_the_p_value_that_decides_is_uniform_while_the_classes_look_the_same(share):
    def rows(n, share, rng):
        y = (rng.random(n) < share).astype(int)
        X = rng.normal(size=(n, 4)) + np.outer(y, [1, 1, 1, 0])
        return expit(X[:, :3].sum(axis=1) - 2.3), y, X

    p_values = []
    for seed in range(120):
        rng = np.random.default_rng(seed)
        scores, _, X = rows(800, share, rng)
        p_values.append(Monitor().fit(*rows(1500, 0.3, rng)).check(scores, X).shift.feature_p_value)
    assert kstest(p_values, "uniform").statistic < 0.15
    assert np.mean(np.less(p_values, 0.01)) <= 0.03


def test_a_shift_that_cannot_matter_to_the_model_is_not_announced(trees):
    def with_ticket(X, start):
        return X.assign(queue=np.random.default_rng(start).normal(start, 1, len(X)))

    (X, y), (X_new, _) = loans(4000, 1), loans(4000, 2)
    monitor = Monitor().fit(trees.predict_proba(X), y, with_ticket(X, 0))
    check = monitor.check(trees.predict_proba(X_new), with_ticket(X_new, 1))
    assert check.shift.feature_p_value < 1e-6
    assert check.shift.cause == "none"
    assert check.metrics["accuracy"].width < 0.05


def test_a_range_grows_with_the_shift(trees):
    (X, y), (X_new, _) = loans(4000, 1), loans(6000, 2)
    monitor = Monitor().fit(trees.predict_proba(X), y, X)
    mild = X_new[(X_new.age > 45) | (X_new.index % 3 > 0)]
    far = X_new.assign(income=1.6 * X_new.income + 9, debt=X_new.debt + 25, age=X_new.age + 30)
    none, mild, far = (
        monitor.check(trees.predict_proba(rows), rows).metrics["accuracy"].width
        for rows in (X_new, mild, far)
    )
    assert none < 0.04
    assert none < mild < 0.12 < far / 2


def test_rows_that_repeat_a_customer_are_no_shift(trees):
    def visits(n, seed):
        X, y = loans(6 * n, seed)
        return X.assign(postcode=np.repeat(np.random.default_rng(seed).normal(size=n), 6)), y

    (X, y), causes = visits(600, 1), []
    monitor = Monitor().fit(trees.predict_proba(X.drop(columns="postcode")), y, X)
    for seed in range(2, 22):
        X, _ = visits(150, seed)
        causes.append(monitor.check(trees.predict_proba(X.drop(columns="postcode")), X).shift.cause)
    assert causes.count("none") >= 18


def test_late_labels_that_hold_no_news_add_no_noise():
    def night(n, seed):
        scores = np.random.default_rng(seed).beta(0.3, 5, n)
        return scores, np.random.default_rng(seed + 1000).random(n) < scores

    blind, taught = (Monitor(0.2).fit(*night(6000, 0)) for _ in range(2))
    said = []
    for seed in range(1, 41):
        scores, y = night(400, seed)
        said.append([each.check(scores).metrics["precision"].value for each in (blind, taught)])
        taught.update(scores, y)
    blind_spread, taught_spread = np.std(said, axis=0)
    assert taught_spread < 1.2 * blind_spread


def test_late_labels_teach_which_hypothesis_suits_a_stream():
    def night(drift, seed):
        rng = np.random.default_rng(seed)
        y = rng.random(3000) < 0.5
        return expit(2 * (rng.normal(size=3000) + 2 * y - 1 + drift)), y

    monitor = Monitor().fit(*night(0, 0))
    for seed in range(1, 7):  # The scores wander, and the class mix never does.
        monitor.update(*night((-1) ** seed, seed))
    scores, y = night(-1.3, 7)
    estimate = monitor.check(scores).metrics["accuracy"].value
    assert estimate == pytest.approx(np.mean((scores > 0.5) == y), abs=0.02)
