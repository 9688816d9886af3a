import subprocess
import sys
import tracemalloc

import numpy as np
import ot
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import softmax

from unknot import ConvergenceWarning, InputError
from unknot.bounds import gaussian_distance
from unknot.transport import solve

METRICS = ["euclidean", "sqeuclidean", "cityblock"]


def assert_certified(result, costs, a, b, tol=1e-7):
    """A feasible plan and feasible potentials of equal value prove each other optimal."""
    f, g = result.potentials
    assert sparse.issparse(result.plan)
    assert result.converged
    np.testing.assert_allclose(result.plan.sum(axis=1), a, atol=1e-12)
    np.testing.assert_allclose(result.plan.sum(axis=0), b, atol=1e-12)
    assert (costs - f[:, None] - g).min() >= -1e-10 * (1 + costs.max())
    assert (result.plan * costs).sum() == pytest.approx(result.cost, abs=1e-12)
    assert result.cost - (a @ f + b @ g) == pytest.approx(result.gap, abs=1e-10)
    assert result.gap <= tol * result.cost + 1e-10


def softmax_rows(rng, n, sharpness=1.0, skew=0.0):
    labels = rng.choice(10, n, p=softmax(skew * np.arange(10)))
    return softmax(sharpness * (4 * np.eye(10)[labels] + rng.normal(size=(n, 10))), axis=1)


@given(st.integers(0, 10**6), st.sampled_from(METRICS), st.integers(1, 6), st.booleans())
def test_small_problems_with_ties_and_zero_weights_agree_with_pot(seed, metric, d, on_grid):
    rng = np.random.default_rng(seed)
    x, y = (rng.normal(size=(n, d)).round(0 if on_grid else 9) for n in rng.integers(1, 30, 2))
    a, b = (rng.integers(0, 4, len(side)) + (np.arange(len(side)) == 0) for side in (x, y))
    result = solve(x, y, a, b, metric)
    a, b, costs = a / a.sum(), b / b.sum(), cdist(x, y, metric)
    assert result.cost == pytest.approx(ot.emd2(a, b, costs), abs=1e-12)
    assert_certified(result, costs, a, b)


LARGE = {
    "softmax": lambda rng: (softmax_rows(rng, 1300), softmax_rows(rng, 1300, 0.7)),
    "label shift": lambda rng: (softmax_rows(rng, 1500), softmax_rows(rng, 900, skew=0.3)),
    "saturated": lambda rng: (softmax_rows(rng, 1200, 8), softmax_rows(rng, 1100, 8, skew=0.2)),
    "repeated": lambda rng: (rng.integers(3, size=(1500, 3)), rng.integers(4, size=(1100, 3))),
    "wide": lambda rng: (rng.normal(size=(1100, 40)) + 1e4, rng.normal(size=(1000, 40)) + 1e4),
    "thin": lambda rng: (rng.normal(size=(12_000, 2)), rng.normal(size=(100, 2))),
}


@pytest.mark.parametrize(
    ("name", "metric"),
    [*((name, "euclidean") for name in LARGE), ("softmax", "cityblock"), ("wide", "sqeuclidean")],
)
def test_column_generation_is_optimal_over_every_pair(name, metric):
    rng = np.random.default_rng(0)
    x, y = LARGE[name](rng)
    a, b = rng.dirichlet(np.ones(len(x))), np.full(len(y), 1 / len(y))
    assert_certified(solve(x, y, a, b, metric), cdist(x, y, metric), a, b)


def test_a_large_problem_with_a_cost_function_agrees_with_pot():
    x, y = LARGE["softmax"](np.random.default_rng(1))
    costs = cdist(x, y, "chebyshev")
    result = solve(x, y, metric=lambda u, v: cdist(u, v, "chebyshev"))
    assert result.cost == pytest.approx(ot.emd2([], [], costs, numItermax=10**8), rel=1e-7)


def test_a_loose_tolerance_still_brackets_the_optimum_and_the_cap_warns():
    rng = np.random.default_rng(0)  # Most problems take one round. Heavy tails often take two.
    problems = [(rng.lognormal(0, 2, (2000, 3)), rng.lognormal(0, 2, (1900, 3))) for _ in range(4)]
    x, y = max(problems, key=lambda problem: solve(*problem).n_iter)
    best, loose = solve(x, y), solve(x, y, tol=0.05)
    assert loose.n_iter < best.n_iter
    assert loose.cost - loose.gap - 1e-12 <= best.cost <= loose.cost + 1e-12
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert not solve(x, y, max_iter=1).converged


def test_memory_is_linear_in_the_points():
    rng = np.random.default_rng(0)
    x, y = softmax_rows(rng, 6000), softmax_rows(rng, 6000, 0.7)
    solve(x[:1100], y[:1100])
    tracemalloc.start()
    solve(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000 * 6000 * 8 / 5


def test_points_on_a_slanted_line_are_matched_in_order():
    rng = np.random.default_rng(0)
    p, q = rng.random(60_000), rng.beta(2, 5, 60_000)
    result = solve(np.column_stack([p, 1 - p]), np.column_stack([q, 1 - q]))
    assert result.cost == pytest.approx(np.sqrt(2) * np.abs(np.sort(p) - np.sort(q)).mean())
    np.testing.assert_array_equal(result.plan[np.argsort(p)].indices, np.argsort(q))
    assert result.converged


def test_gaussians_meet_their_closed_form():
    rng = np.random.default_rng(0)
    laws = ([0, 0], [[1, 0.5], [0.5, 1]]), ([3, 1], [[2, -0.6], [-0.6, 0.5]])
    x, y = (rng.multivariate_normal(*law, size=2500) for law in laws)
    expected = gaussian_distance(x.mean(0), np.cov(x.T), y.mean(0), np.cov(y.T)) ** 2
    assert solve(x, y, metric="sqeuclidean").cost == pytest.approx(expected, rel=0.005)


def test_cosine_distance():
    x, y = np.random.default_rng(0).normal(size=(2, 20, 4))
    assert solve(x, y, metric="cosine").cost == pytest.approx(
        ot.emd2([], [], cdist(x, y, "cosine"))
    )


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_cost_scales_with_the_points(scale):
    x, y = np.random.default_rng(0).normal(size=(2, 40, 3))
    assert solve(scale * x, scale * y).cost / scale == pytest.approx(solve(x, y).cost)


@pytest.mark.parametrize(
    "points", [np.ones((1, 3)), np.ones((5, 2)), np.eye(50), np.eye(1100)[:, :30]]
)
def test_identical_clouds_are_at_distance_zero(points):
    assert solve(points, points.copy()).cost == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("reg", [None, 0.5])
def test_uint8_points_and_float32_weights_that_miss_one(reg):
    x, y = np.array([[0, 0], [250, 0], [0, 9]], np.uint8), np.array([[255, 0]], np.uint8)
    result = solve(x, y, np.full(3, 0.3333, np.float32), reg=reg)
    assert result.plan.sum() == pytest.approx(1)
    assert result.cost == pytest.approx((255 + 5 + np.hypot(255, 9)) / 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"a": [1, 2]}, "^a must hold 3 weights"),
        ({"b": [1, -1, 1]}, "^b holds a negative"),
        ({"a": [1, np.nan, 1]}, "^a holds NaN"),
        ({"a": [0, 0, 0]}, "weight in a is zero"),
        ({"x": [[np.inf, 0, 0]]}, "^x holds NaN"),
        ({"y": np.ones((3, 2))}, "3 columns but y has 2"),
        ({"x": []}, "^x must hold a row"),
        ({"x": [["a", "b", "c"]]}, "^x must be an array of real"),
        ({"metric": "hamming"}, "^metric must be"),
        ({"metric": lambda u, v: u.sum()}, "one cost per pair"),
        ({"reg": 0}, "^reg must be positive"),
        ({"reg_marginals": 1.0}, "pass reg"),
        ({"max_iter": 0}, "^max_iter"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        solve(**{"x": np.eye(3), "y": np.eye(3)} | arguments)


@pytest.mark.parametrize("imports", ["torch, ot", "ot, torch"])
def test_pot_and_torch_load_in_either_order(imports):
    pytest.importorskip("torch")
    script = (
        f"import {imports}, unknot\n"
        "print(unknot.transport.solve([[0, 0], [0, 1]], [[3, 4], [3, 5]]).cost)\n"
        "print(torch.cuda.is_initialized())"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == ["5.0", "False"]
