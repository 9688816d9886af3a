"""The same rows give the same results, however they are held, ordered or handed over."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import unknot
from unknot import InputError, UnknotWarning
from unknot.adapt import ADAPTERS

VARIANTS = {name: make() for name, make in ADAPTERS.items()} | {
    "own": unknot.AutoAdapter(LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1))
}
DTYPES = {
    "size": ["float32", "Float64", object, str],
    "rate": ["float32", "Float32", object],
    "visits": ["uint8", "Int64", float, str],
    "member": [bool, "boolean", float, object],
    "town": ["category", object, "string"],
}


def customers(rng, n, share):
    y = rng.random(n) < share
    X = {
        "size": np.round(64 * rng.normal(2 * y)) / 64,
        "rate": rng.binomial(4, 0.3 + 0.3 * y) / 10,
        "visits": rng.poisson(3 + y),
        "member": rng.binomial(1, 0.3 + 0.4 * y),
        "town": np.where(rng.random(n) < 0.4 + 0.2 * y, "Ely", rng.choice(["Rye", "Wem"], n)),
    }
    return pd.DataFrame(X), np.where(y, "left", "stayed")


def reordered(X, rng):
    return X[[*rng.permutation(X.columns[1:]), X.columns[0]]]


def retyped(X, rng):
    return X.astype({name: kinds[rng.integers(len(kinds))] for name, kinds in DTYPES.items()})


def in_single_precision(X, rng):
    return X.astype({"size": "float32", "rate": "float32"})


def in_polars(X, rng):
    return pl.DataFrame(X.to_dict("list"))


def respelt(X, rng):
    return X.rename(columns=str.upper)


def unchanged(X, rng):
    return X.copy()


@cache
def task(seed):
    rng = np.random.default_rng(seed)
    return *customers(rng, 200, 0.5), customers(rng, 200, 0.2)[0]


@cache
def fitted(name, seed):
    return clone(VARIANTS[name]).fit(*task(seed))


def findings(model):
    found = list(model.proportions_)
    if hasattr(model, "shift_"):
        accuracy = model.estimated_accuracy_
        found += [model.shift_.feature_p_value, accuracy.low, accuracy.value, accuracy.high]
    return found


@pytest.mark.parametrize(
    "change", [reordered, retyped, in_single_precision, in_polars, respelt, unchanged]
)
@pytest.mark.parametrize(("seed", "name"), list(enumerate(VARIANTS)))
def test_how_the_target_is_held_changes_nothing(seed, name, change):
    (X, y, X_target), expected = task(seed), fitted(name, seed)
    changed = change(X_target, np.random.default_rng(seed))
    model = clone(VARIANTS[name]).fit(X, y, changed)
    assert_allclose(findings(model), findings(expected), atol=1e-5)
    assert_allclose(model.predict_proba(changed), expected.predict_proba(X_target), atol=1e-5)


@pytest.mark.parametrize("change", [reordered, in_polars])
@pytest.mark.parametrize(("seed", "name"), list(enumerate(ADAPTERS)))
def test_how_the_source_is_held_changes_nothing(seed, name, change):
    (X, y, X_target), expected = task(seed), fitted(name, seed)
    model = clone(VARIANTS[name]).fit(change(X, np.random.default_rng(seed)), y, X_target)
    assert_allclose(findings(model), findings(expected), atol=1e-4)
    assert_allclose(model.predict_proba(X_target), expected.predict_proba(X_target), atol=1e-4)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(VARIANTS)))
def test_splitting_a_batch_changes_no_prediction(seed, name):
    model, X_target, rng = fitted(name, seed), task(seed)[2], np.random.default_rng(seed)
    order = rng.permutation(len(X_target))
    parts = [X_target.iloc[rows] for rows in np.split(order, [1, rng.integers(2, 199)])]
    assert_array_equal(np.hstack([*map(model.predict, parts)]), model.predict(X_target)[order])
    together = model.predict_proba(X_target)[order]
    assert_allclose(np.vstack([*map(model.predict_proba, parts)]), together, atol=1e-5)


@pytest.mark.parametrize("change", [reordered, retyped, unchanged])
def test_how_the_target_is_held_changes_no_estimate(change):
    def estimates(X, y, X_target):
        accuracy = unknot.estimate_accuracy(LogisticRegression(), X, y, X_target)
        return [accuracy.low, accuracy.high, *unknot.estimate_proportions(X, y, X_target).values]

    X, y, X_target = task(0)
    changed = change(X_target, np.random.default_rng(0))
    assert_allclose(estimates(X, y, changed), estimates(X, y, X_target), atol=1e-5)


@pytest.mark.parametrize("names", [[0, 1], [0.0, 1.0], ["no", "yes"], [False, True]])
def test_a_masked_label_is_missing(names, blobs):
    X, y, X_target, y_target = blobs([0.5, 0.5], n=100, m=100)
    y, hidden = np.array(names)[y], np.arange(100) >= 40
    masked = np.ma.array(np.array(names)[np.where(hidden, 0, y_target)], mask=hidden)
    with pytest.raises(InputError, match=r"no label .* in row 40"):
        unknot.BetaEM().fit(X_target, masked)
    model, plain = (
        unknot.AutoAdapter().fit(X, y, X_target, y_target=labels)
        for labels in (masked, masked.tolist())
    )
    assert_array_equal(model.predict_proba(X_target), plain.predict_proba(X_target))
    assert model.score(X_target, masked) == model.score(X_target[:40], masked.data[:40])


def test_long_labels_stay_apart_beside_the_targets_gaps(blobs):
    X, y, X_target, y_target = blobs([0.5, 0.5], n=100, m=100, gap=8)
    labels = pl.Series([*(2**60 + y).tolist(), *[None] * 100])
    model = unknot.BetaEM().fit(np.vstack([X, X_target]), labels, None, [0] * 100 + [-1] * 100)
    assert model.predict(X_target).tolist() == (2**60 + y_target).tolist()
    with pytest.raises(InputError, match="but the classes are"):
        model.score(X_target, (2**60 + y_target).astype(str))


def test_weights_that_leave_few_rows_are_named(blobs):
    X, y, X_target, _ = blobs([0.5, 0.5])
    heavy = np.where(np.isin(np.arange(300), np.flatnonzero(y)[:3]), 1e5, 1)
    with pytest.warns(UnknotWarning, match="150 rows of the class 1 count as about 3,"):
        unknot.estimate_proportions(X, y, X_target, method="em", sample_weight=heavy)
