"""Prediction sets keep their level over repeated draws."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import unknot
from unknot import AutoAdapter, InputError
from unknot.estimate._sets import Sets

LEVELS = (0.8, 0.9, 0.95)
THIRDS = [1 / 3] * 3


def coverage(model, X, y):
    return [model.predict_set(X, level)[np.arange(len(y)), y].mean() for level in LEVELS]


@pytest.mark.parametrize("n", [9, 19, 200, 3000])
def test_a_cutoff_is_the_conformal_quantile(n):
    scores = np.random.default_rng(n).permutation(np.arange(1, n + 1) / (n + 1))
    [cutoffs] = Sets.conformal("source", scores[:, None], np.zeros(n, int), np.ones(n)).cutoffs
    exact = ((n + 1) // 10) / (n + 1)
    assert exact - 0.001 <= cutoffs.at(0.9) <= exact


@pytest.mark.parametrize(("mix", "basis"), [(THIRDS, "source"), ([0.8, 0.1, 0.1], "each class")])
def test_sets_cover_while_each_class_looks_the_same(blobs, mix, basis):
    covered, bases = [], []
    for seed in range(12):
        X, y, X_target, y_target = blobs(mix, gap=1.6, n=450, m=900, seed=seed)
        model = AutoAdapter("linear").fit(X, y, X_target)
        covered.append(coverage(model, X_target, y_target))
        bases.append(model.set_basis_)
    assert bases.count(basis) >= 11
    excess = np.mean(covered, axis=0) - LEVELS
    # At a low level, the predicted class alone covers more.
    assert excess.min() > -0.015
    assert excess[-1] < 0.03


def test_picked_labels_restore_the_level_after_the_labels_changed(blobs):
    covered = []
    for seed in range(8):
        X, y, X_target, y_target = blobs(THIRDS, gap=4, m=900, seed=seed)
        rng = np.random.default_rng(seed + 100)
        y_target = np.where(rng.random(900) < 0.5, rng.integers(3, size=900), y_target)
        model = AutoAdapter("linear").fit(X, y, X_target)
        picked, labels = model.pick(X_target, 150, seed), np.full(900, None)
        labels[picked.rows] = y_target[picked.rows]
        model.fit(X, y, X_target, y_target=labels, picked=picked)
        assert model.set_basis_ == "labels"
        covered.append(
            coverage(model, *(np.delete(a, picked.rows, 0) for a in (X_target, y_target)))
        )
    assert np.mean(covered, axis=0) == pytest.approx(np.add(LEVELS, 0.02), abs=0.04)


def test_under_shift_sets_are_estimates_that_grow_with_the_level(blobs, tmp_path):
    X, y, X_target, y_target = blobs(THIRDS, gap=3, n=600, m=900)
    X_target = X_target + np.random.default_rng(1).normal(size=X_target.shape)
    model = AutoAdapter().fit(X, y, X_target)
    narrow, wide = (model.predict_set(X_target, level) for level in (0.5, 0.95))
    assert model.set_basis_ == "estimate"
    assert narrow.any(axis=1).all()
    assert (narrow <= wide).all()
    assert narrow.sum() < wide.sum()

    chances, is_wrong = model.error_chances(X_target), model.predict(X_target) != y_target
    assert 1 - chances.mean() == pytest.approx(model.estimated_accuracy_.value, abs=0.005)
    assert chances[is_wrong].mean() > chances[~is_wrong].mean() + 0.05
    unknot.save(model, tmp_path / "model.unknot")
    assert_array_equal(unknot.load(tmp_path / "model.unknot").predict_set(X_target, 0.95), wide)
    assert_array_equal(model.predict_set(X_target[7:8], 0.95), wide[7:8])


@pytest.mark.parametrize("level", [0, 1, 90, "0.9", np.nan, 0.999])
def test_a_level_that_cannot_be_had_is_refused(blobs, level):
    X, y, X_target, _ = blobs([0.5, 0.5], n=100)
    with pytest.raises(InputError, match="level"):
        AutoAdapter("linear").fit(X, y).predict_set(X_target, level)
