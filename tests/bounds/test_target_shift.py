"""Proposition 2 for one model, on two Gaussian classes at ±1."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

from unknot.adapt import target_shift_bound


def sources(seed, shares, n=2000, cut=0.0, sign=1):
    rng, domains = np.random.default_rng(seed), np.repeat(np.arange(len(shares)), n)
    y = (rng.random(len(domains)) < np.array(shares)[domains]).astype(int)
    p = expit(2 * sign * (rng.normal(2 * y - 1) - cut))
    return np.column_stack([1 - p, p]), y, domains


@pytest.mark.parametrize("shares", [(0.3, 0.2), (0.3, 0.5, 0.2), (0.6, 0.9, 0.4, 0.2)])
@pytest.mark.parametrize("n", [100, 2000])
def test_a_source_with_inverted_labels_gets_no_weight(shares, n):
    outputs, y, domains = sources(0, shares, n)
    last = domains == len(shares) - 1
    # Inverted, the last source has just the target's mix.
    found = target_shift_bound(outputs, np.where(last, 1 - y, y), domains, [0.2, 0.8])
    assert found.source_weights[-1] < 0.01
    assert np.flatnonzero(found.excess_errors).tolist() == [len(shares) - 1]
    without = target_shift_bound(outputs[~last], y[~last], domains[~last], [0.2, 0.8])
    assert found.bound == pytest.approx(without.bound, abs=0.04)


def test_sound_sources_keep_their_weight_however_hard_their_classes_are():
    runs = [sources(seed, (0.1, 0.5, 0.9), 300, cut=1) for seed in range(100)]
    found = [target_shift_bound(*run, [0.5, 0.5]) for run in runs]
    assert np.mean([f.excess_errors.any() for f in found]) <= 0.03
    assert np.mean([f.source_weights for f in found], axis=0) == pytest.approx(1 / 3, abs=0.02)


@pytest.mark.parametrize(("cut", "sign"), [(0, 1), (1.5, 1), (0, -1)])
def test_the_joint_error_is_the_best_rules_and_not_the_models(cut, sign):
    found = target_shift_bound(*sources(0, (0.3, 0.3), 10_000, cut, sign), [0.3, 0.7])
    # Source and target together are balanced, so the best rule cuts at 0.
    assert found.joint_error == pytest.approx(2 * norm.sf(1), abs=0.015)
    assert found.discrepancy == pytest.approx(1 - 2 * norm.sf(1), abs=0.015)
    target_error = 0.3 * norm.sf(sign * (cut + 1)) + 0.7 * norm.cdf(sign * (cut - 1))
    assert target_error <= found.bound
