"""Proposition 2 over a class of hypotheses, and the largest shares of Scott et al."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import norm

from unknot import InputError
from unknot.adapt import hypothesis_class_bound, largest_shares


def two_columns(second):
    return np.column_stack([1 - second, second]).astype(float)


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(2, 4), st.integers(1, 5))
def test_every_hypothesis_meets_its_bound_on_a_reweighted_sample(seed, n_classes, n_models):
    rng = np.random.default_rng(seed)
    y = np.append(np.arange(n_classes), rng.choice(n_classes, 40))
    guesses = [
        np.where(rng.random(len(y)) < rng.random(n_classes)[y], y, rng.choice(n_classes, len(y)))
        for _ in range(n_models)
    ]
    mix = rng.dirichlet(np.full(n_classes, 0.5))
    domains = np.arange(len(y)) % 3
    result = hypothesis_class_bound(np.eye(n_classes)[guesses], y, domains, mix)
    target_errors = (np.array(guesses) != y) @ (mix / np.bincount(y))[y]
    assert (target_errors <= result.bounds + 1e-9).all()
    assert (result.bounds < result.population_bounds).all()


def test_the_terms_of_a_perfect_and_a_constant_hypothesis():
    y = np.array([0, 0, 0, 0, 1])
    result = hypothesis_class_bound([two_columns(y), two_columns(0 * y)], y, [0] * 5, [0.3, 0.7])
    assert (result.mismatch, result.discrepancy, result.joint_error) == pytest.approx((0.5, 1, 0))
    assert result.bounds == pytest.approx([0.5, 0.7])  # The constant's target error is just that.


def test_sampling_errors_cover_the_population_and_shrink_with_the_root_of_the_rows():
    cuts, errors = np.array([-0.5, 0.0, 1.0]), []
    for n in (200, 3200):
        y = np.arange(n) % 2
        x = np.random.default_rng(n).normal(2 * y - 1)
        result = hypothesis_class_bound([two_columns(x > c) for c in cuts], y, 0 * y, [0.1, 0.9])
        discrepancy = np.ptp(norm.cdf(cuts + 1) - norm.cdf(cuts - 1))
        assert abs(result.discrepancy - discrepancy) < result.sampling_errors.sum()
        target_errors = 0.1 * norm.sf(cuts + 1) + 0.9 * norm.cdf(cuts - 1)
        assert (target_errors < result.population_bounds).all()
        errors.append(result.sampling_errors)
    assert errors[0] / errors[1] == pytest.approx([4, 4], rel=0.1)


def shares_of(seed, separation, share, n):
    rng = np.random.default_rng(seed)
    y, hidden = np.arange(n) % 2, rng.random(n) < share
    source, target = (two_columns(expit(rng.normal(separation * (2 * c - 1)))) for c in (y, hidden))
    return largest_shares(source, y, target, confidence=0.9)


@pytest.mark.parametrize("separation", [0.5, 3.0])
def test_largest_shares_are_upper_limits(separation):
    shares = np.array([shares_of(seed, separation, 0.8, 300) for seed in range(100)])
    assert ((shares >= [0.2, 0.8]).mean(axis=0) >= 0.9).all()


def test_largest_shares_find_the_mix_of_classes_that_stand_apart():
    assert shares_of(0, 3.0, 0.8, 50_000) == pytest.approx([0.2, 0.8], abs=0.02)


def test_classes_that_look_alike_could_each_be_everything():
    assert shares_of(0, 0.0, 0.8, 2_000).tolist() == [1, 1]


def test_bad_input_is_named():
    outputs = two_columns(np.array([0.1, 0.9]))
    with pytest.raises(InputError, match="No source row has the class 1"):
        largest_shares(outputs, [0, 0], outputs, classes=[0, 1])
    with pytest.raises(InputError, match="all of one shape"):
        hypothesis_class_bound([outputs, outputs[:1]], [0, 1], [0, 0], [0.5, 0.5])
