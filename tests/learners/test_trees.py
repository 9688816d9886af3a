import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import unknot
from unknot.learners._trees import Trees, _grow, lightgbm_threads

CARDINALITIES = np.array([0, 0, 9])


def table(rng, n, n_classes):
    X = np.c_[rng.normal(size=(n, 2)), rng.integers(8, size=n)]
    y = (X[:, 0] + X[:, 2] % 3 + rng.normal(size=n)).round().astype(int) % n_classes
    X[rng.random(X.shape) < 0.1] = np.nan
    return X, y


@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_the_arrays_predict_as_lightgbm_does(n_classes):
    rng = np.random.default_rng(0)
    (X, y), (new, _) = table(rng, 900, n_classes), table(rng, 700, n_classes)
    weights = rng.uniform(0.5, 2, len(y))
    ours = Trees.fit(X, y, weights, n_classes, CARDINALITIES, seed=0).proba(new)
    theirs = _grow(X, y, weights, CARDINALITIES, seed=0).predict(new)
    assert_allclose(ours[:, 1] if n_classes == 2 else ours, theirs, atol=1e-12)


@pytest.mark.parametrize("common", [0, 1])
def test_a_value_that_training_never_met_follows_most_of_the_rows(common):
    y = np.repeat([common, 1 - common], [300, 100])
    trees = Trees.fit(y[:, None] * 1.0, y, np.ones(400), 2, np.array([3]), seed=0)
    assert trees.proba(np.array([[2.0], [np.nan]])).argmax(axis=1).tolist() == [common] * 2


def test_a_category_with_more_codes_than_a_word_has_bits_predicts_as_lightgbm_does():
    rng = np.random.default_rng(0)
    X = rng.integers(100, size=(6000, 2)).astype(float)
    y = (rng.random(100)[X.astype(int)].sum(axis=1) + rng.normal(size=6000) / 4 > 1).astype(int)
    arguments = X, y, np.ones(6000)
    ours = Trees.fit(*arguments, 2, np.array([101, 101]), seed=0).proba(X)
    assert_allclose(ours[:, 1], _grow(*arguments, np.array([101, 101]), 0).predict(X), atol=1e-12)


def test_trees_that_find_no_split_give_the_class_mix():
    y = np.repeat([0, 1], [30, 10])
    trees = Trees.fit(np.zeros((40, 2)), y, np.ones(40), 2, np.zeros(2, int), seed=0)
    assert_allclose(trees.proba(np.array([[1.0, np.nan]])), [[0.75, 0.25]])


@pytest.mark.parametrize("fit", [unknot.AutoAdapter().fit, unknot.estimate_proportions])
def test_without_openmp_the_error_says_what_to_install(fit, monkeypatch):
    def find_spec(name, path=None, target=None):
        if name == "lightgbm":
            raise OSError("libgomp.so.1: cannot open shared object file")

    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    monkeypatch.setattr(sys, "meta_path", [SimpleNamespace(find_spec=find_spec), *sys.meta_path])
    X = np.random.default_rng(0).normal(size=(400, 3))
    with pytest.raises(unknot.InputError, match="install libgomp1"):
        fit(X, X[:, 0] * X[:, 1] > 0, X + 0.1)


@pytest.mark.parametrize(("platform", "threads"), [("darwin", 1), ("linux", 8)])
def test_on_macos_trees_grow_on_one_thread_beside_torch(platform, threads, monkeypatch):
    monkeypatch.setattr("unknot._threads._thread_count", lambda: 8)
    monkeypatch.setitem(sys.modules, "torch", sys.modules.get("torch"))
    monkeypatch.setattr(sys, "platform", platform)
    assert lightgbm_threads(10**8) == threads
