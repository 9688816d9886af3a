import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import ot
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import kl_div

from unknot import ConvergenceWarning, InputError
from unknot.transport import sinkhorn_divergence, solve


def problem(seed, n=30, m=23, d=3):
    rng = np.random.default_rng(seed)
    weights = (rng.dirichlet(np.full(size, 3.0)) for size in (n, m))
    return rng.normal(size=(n, d)), rng.normal(0.5, size=(m, d)), *weights


@given(st.integers(0, 10**6), st.sampled_from([0.1, 0.5, 20.0]), st.sampled_from([1, 5, 30]))
def test_the_plan_is_pots(seed, reg, d):
    x, y, a, b = problem(seed, d=d)
    costs = cdist(x, y)
    expected = ot.sinkhorn(a, b, costs, reg, numItermax=10**5, stopThr=1e-12)
    result = solve(x, y, a, b, reg=reg, tol=1e-10)
    np.testing.assert_allclose(result.plan, expected, atol=1e-8)
    assert result.cost == pytest.approx(np.sum(expected * costs))
    entropy = kl_div(expected, np.outer(a, b)).sum()
    assert result.objective == pytest.approx(result.cost + reg * entropy)


@pytest.mark.filterwarnings("ignore:If reg_type")
@pytest.mark.parametrize("penalty", [0.3, 50.0, (1.0, np.inf), (np.inf, 0.5)])
@pytest.mark.parametrize("memory", [0, 2**30])
def test_unbalanced_plan_is_pots(penalty, memory):
    x, y, a, b = problem(0)
    expected = ot.unbalanced.sinkhorn_unbalanced(
        2 * a, b, cdist(x, y), 0.1, penalty, numItermax=10**5, stopThr=1e-13
    )
    result = solve(x, y, 2 * a, b, reg=0.1, reg_marginals=penalty, tol=1e-10, memory=memory)
    np.testing.assert_allclose(result.plan, expected, atol=1e-8)
    assert result.gap < 1e-8


def test_unbalanced_transport_leaves_an_outlier_behind():
    result = solve([0, 1, 1000], [0, 1], reg=0.01, reg_marginals=1.0)
    assert result.plan[2].sum() < 1e-100 < 0.3 < result.plan[0].sum()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
@pytest.mark.parametrize("memory", [0, 2**30])
def test_a_kernel_that_underflows(dtype, metric, memory):
    result = solve([[0], [100]], [[50], [150]], None, None, metric, 0.1, dtype=dtype, memory=memory)
    np.testing.assert_allclose(result.plan, np.eye(2) / 2, atol=1e-5)


@pytest.mark.parametrize("reg", [1e-3, 1e-5, 1e-8])
@pytest.mark.parametrize("seed", range(3))
def test_a_tiny_reg_gives_the_exact_cost(reg, seed):
    x, y, a, b = problem(seed)
    result = solve(x, y, a, b, reg=reg)
    assert result.cost == pytest.approx(solve(x, y, a, b).cost, abs=3 * reg + 1e-5)
    np.testing.assert_allclose(result.plan.sum(axis=0), b, atol=1e-5)


@pytest.mark.parametrize(("reg", "outlier"), [(0.2, 40), (15.0, 0)])
def test_precision_and_streaming_do_not_change_the_answer(reg, outlier):
    x, y, a, b = problem(0, 900, 700)
    y[0] += outlier
    a[::7] = b[1::9] = 0
    results = [
        solve(x, y, a, b, "sqeuclidean", reg, dtype=dtype, memory=memory)
        for dtype in (np.float64, np.float32)
        for memory in (2**30, 0)
    ]
    plans = [result.plan for result in results]
    costs = cdist(x, y, "sqeuclidean")
    for result in results:
        assert result.cost == pytest.approx(np.sum(result.plan * costs), rel=1e-6)
    np.testing.assert_allclose(plans[0].sum(axis=0), b / b.sum(), atol=1e-6)
    assert max(np.abs(plan - plans[0]).sum() for plan in plans) < 1e-4


def test_several_threads_can_solve_at_once_and_results_pickle():
    x, y, a, b = problem(0, 900, 700)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: solve(x, y, a, b, reg=0.3), range(3)))
    assert len({result.cost for result in results}) == 1
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(results[0])).plan, results[1].plan)


def test_a_plan_too_large_to_hold_is_streamed_and_then_refused():
    x = np.linspace(0, 1, 24_000)
    result = solve(x, x + 1, reg=1e4, tol=1e-3, memory=2**20)
    assert result.cost == pytest.approx(1, rel=1e-3)
    with pytest.raises(InputError, match="24,000 × 24,000"):
        _ = result.plan


def test_the_iteration_cap_is_reported():
    x, y, a, b = problem(0)
    with pytest.warns(ConvergenceWarning, match="3 iterations"):
        assert not solve(x, y, a, b, reg=0.01, max_iter=3).converged
    with pytest.warns(ConvergenceWarning):
        assert not sinkhorn_divergence(x, y, reg=0.01, max_iter=3).converged


def test_divergence_of_a_translation_is_its_squared_length():
    x = problem(0)[0]
    assert sinkhorn_divergence(x, x, reg=0.5).value == pytest.approx(0, abs=1e-9)
    assert float(sinkhorn_divergence(x, x + np.array([3, 4, 0]), reg=0.5)) == pytest.approx(25)
