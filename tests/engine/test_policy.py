"""The policy that ships is the one that the table of evidence gives."""

from pathlib import Path

import numpy as np
import pytest

from unknot.estimate._policy import shipped


@pytest.fixture(scope="module")
def fitting():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
        import _policy_fitting

    return _policy_fitting


def test_a_refit_decides_as_the_shipped_numbers_do(fitting):
    """Up to the rounding of another processor, which the optimisers carry a little way."""
    estimates, remedies, novelty = tables = fitting.load()
    policies = shipped(), fitting.fit_policy(*tables)

    def gap(ask):
        return np.abs(np.subtract(*map(ask, policies))).mean()

    numbers = fitting.columns(remedies)
    assert gap(lambda policy: policy.gains(numbers)[:3]) < 0.003
    for view in ("features", "outputs", "late labels"):
        numbers = fitting.columns(fitting.needs_policy(estimates, view))
        assert gap(lambda p, v=view, n=numbers: [*p.weights(v, n).values()]) < 0.01
        assert gap(lambda p, v=view, n=numbers: p.severity(v, n)) < 0.002
        assert gap(lambda p, v=view, n=numbers: sum(p.reaches(v, n)["accuracy"][0].values())) < 0.1
    numbers = fitting.columns(fitting.needs_policy(estimates, "features"))
    assert gap(lambda policy: policy.odds_of_measurement(numbers)) < 0.005
    numbers = fitting.columns(novelty)
    assert gap(lambda policy: policy.odds_of_new_class(numbers)) < 0.005
    assert gap(lambda policy: policy.new_share(numbers)) < 0.01


def test_no_family_is_in_two_folds(fitting):
    estimates, *_ = fitting.load()
    folds = estimates.assign(fold=fitting.folds_of(estimates, 8)).groupby("family").fold
    assert folds.nunique().max() == 1
    assert folds.first().nunique() == 8
