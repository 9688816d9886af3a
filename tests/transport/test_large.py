"""The paths for large problems, beside the same sums and minima taken in float64 by SciPy."""

import os
import subprocess
import sys

import numpy as np
import ot
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax
from scipy.stats import rankdata

from unknot import JCPOT
from unknot.transport import solve
from unknot.transport._cost import Cost
from unknot.transport.entropic import _gibbs
from unknot.transport.entropic._gibbs import Gibbs
from unknot.transport.entropic._single_gibbs import rounding
from unknot.transport.exact import _shortlist
from unknot.transport.exact._arcs import Arcs
from unknot.transport.exact._shortlist import StoredShortlist, StreamedShortlist

CLOUDS = {
    "plain": lambda rng, n, d: rng.normal(size=(n, d)),
    "far from zero": lambda rng, n, d: rng.normal(size=(n, d)) + 1e7,
    "far clusters": lambda rng, n, d: rng.normal(size=(n, d)) + 1e5 * (np.arange(n) % 2)[:, None],
    "heavy tails": lambda rng, n, d: rng.standard_cauchy((n, d)),
    "saturated": lambda rng, n, d: softmax(12 * rng.normal(size=(n, d + 1)), axis=1),
    "ties": lambda rng, n, d: rng.integers(40, size=(n, d)).astype(float),
    "tiny": lambda rng, n, d: 1e-60 * rng.normal(size=(n, d)),
    "huge": lambda rng, n, d: 1e60 * rng.normal(size=(n, d)),
}
SEEDS, WIDTHS = st.integers(0, 10**6), st.sampled_from([2, 3, 10, 70])


def problem(seed, cloud, d, sizes):
    rng = np.random.default_rng(seed)
    return rng, *(CLOUDS[cloud](rng, n, d) for n in rng.integers(*sizes, 2))


@pytest.mark.parametrize("kind", [StoredShortlist, StreamedShortlist])
@pytest.mark.parametrize("cloud", CLOUDS)
@settings(max_examples=8)
@given(SEEDS, WIDTHS, st.sampled_from(["euclidean", "sqeuclidean", "cityblock"]), st.booleans())
def test_a_shortlist_holds_each_points_cheapest_arc(kind, cloud, seed, d, metric, has_ceiling):
    rng, x, y = problem(seed, cloud, d, (1, 700))
    costs = cdist(x, y, metric)
    g = costs.min(axis=0) * rng.random(len(y)) + np.median(costs)
    f = np.sort(costs - g)[:, min(5, len(y) - 1)]
    reduced, shortlist = costs - f[:, None] - g, kind(Cost(x, y, metric))
    arcs = shortlist.arcs(f, g, 4, *[0.0] * has_ceiling)
    # A stored matrix of wide rows comes from a product in float64, which loses a few digits.
    error = 1e-8 if kind is StoredShortlist and d == 70 else 1e-14
    np.testing.assert_allclose(arcs.costs, costs[arcs.rows, arcs.columns], rtol=error)

    ceiling, slack = 0.0 if has_ceiling else np.inf, error * costs.max()
    listed = np.full(costs.shape, ceiling)
    listed[arcs.rows, arcs.columns] = reduced[arcs.rows, arcs.columns]
    for axis in (0, 1):
        least = np.minimum(reduced.min(axis), ceiling)
        np.testing.assert_allclose(np.minimum(listed.min(axis), ceiling), least, 0, slack)
    np.testing.assert_allclose(shortlist.nearest(g)[0], (costs - g).min(axis=1), 0, slack)


@pytest.mark.parametrize("kind", [StoredShortlist, StreamedShortlist])
@pytest.mark.parametrize("cloud", CLOUDS)
@settings(max_examples=2)
@given(SEEDS, WIDTHS, st.sampled_from(["euclidean", "sqeuclidean"]), st.booleans())
def test_column_generation_agrees_with_pot(kind, cloud, seed, d, metric, is_weighted):
    rng, x, y = problem(seed, cloud, d, (510, 700))
    a, b = (rng.dirichlet(np.ones(len(p))) if is_weighted else np.ones(len(p)) for p in (x, y))
    costs = cdist(x, y, metric)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_shortlist, "_STORED_ENTRIES", 10**9 if kind is StoredShortlist else 0)
        result = solve(x, y, a, b, metric)
    unit, (f, g) = costs.max(), result.potentials
    want = unit * ot.emd2(a / a.sum(), b / b.sum(), costs / unit, numItermax=10**8)
    assert result.converged
    assert result.cost == pytest.approx(want, rel=2e-7, abs=0)
    error = 1e-11 if kind is StoredShortlist and d == 70 else 1e-14  # As in the test above.
    assert (costs - f[:, None] - g).min() >= -error * unit


@settings(max_examples=30)
@given(SEEDS, WIDTHS, st.integers(1, 4), st.floats(0.003, 3), st.sampled_from([0, 25]))
def test_streamed_steps_are_within_their_stated_rounding(seed, d, n_segments, smoothness, outlier):
    rng, x, y = problem(seed, "plain", d, (5, 1300))
    x[0, 0], y[-1, 1] = x[0, 0] + outlier, y[-1, 1] + outlier
    edges = np.array([0, *np.sort(rng.permutation(len(y) - 1)[: n_segments - 1] + 1), len(y)])
    cost, reg = Cost(x, y, "sqeuclidean"), smoothness * 2 * d
    mass = rng.dirichlet(np.full(len(x), 0.5))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_gibbs, "_FEWEST_SINGLE_ENTRIES", 0)
        gibbs = Gibbs(cost, reg, memory=0, edges=edges, tol=1.0)
    if np.isinf(error := rounding(cost, reg)):
        assert outlier
        return

    for spread in (0, 3, 40, 1):  # Each step starts from bounds that the last one left.
        logits = spread * rng.normal(size=len(y)) - 500
        parts = np.split(logits - cdist(x, y, "sqeuclidean") / reg, edges[1:-1], axis=1)
        norms = np.column_stack([logsumexp(part, axis=1) for part in parts])
        plan = np.hstack([p - norms[:, [k]] for k, p in enumerate(parts)]) + np.log(mass)[:, None]
        columns, step = logsumexp(plan, axis=0), gibbs.step(logits, np.log(mass))
        assert np.abs(np.exp(step.log_columns) - np.exp(columns)).sum() <= 2 * error * n_segments
        np.testing.assert_allclose(step.log_columns, columns, atol=0.02)
        np.testing.assert_allclose(step.row_norms, norms, atol=0.02)
        np.testing.assert_allclose(gibbs.norms(logits), norms, atol=0.02)


@pytest.mark.parametrize(("d", "tol"), [(2, 1e-4), (50, 1e-4), (2, 1e-6)])
def test_streamed_jcpot_gives_pots_proportions(d, tol):
    rng = np.random.default_rng(0)
    labels = [
        (rng.random(n) < share).astype(int) for n, share in ((500, 0.3), (601, 0.6), (999, 0.8))
    ]
    *Xs, X_target = (rng.normal(size=(len(y), d)) + 2 * y[:, None] * np.eye(d)[0] for y in labels)
    domains, reg = np.repeat([0, 1], [500, 601]), 0.3 * d
    want = ot.bregman.jcpot_barycenter(
        Xs, labels[:2], X_target, reg, numItermax=10**4, stopThr=1e-9
    )
    model = JCPOT(reg, None, tol=tol, memory=0)
    model.fit(np.vstack(Xs), np.hstack(labels[:2]), X_target, domains)
    assert model.converged_
    assert np.abs(model.proportions_ - want).sum() < 3e-4


def test_a_given_reg_does_not_depend_on_the_seed():
    X, X_target = np.split(np.random.default_rng(0).normal(size=(2600, 2)), [100])
    fits = [JCPOT(0.1, random_state=seed).fit(X, X[:, 0] > 0, X_target) for seed in (0, 1)]
    assert fits[0].reg_ == fits[1].reg_


def test_a_diagnosis_of_a_few_thousand_rows_compiles_nothing(tmp_path):
    script = (
        "import numpy as np, unknot\n"
        "rng = np.random.default_rng(0)\n"
        "P, Q = (rng.dirichlet(np.ones(3), n) for n in (3000, 1500))\n"
        "assert unknot.diagnose(P, P.argmax(1), Q, Q.argmax(1)).converged"
    )
    settings = {"NUMBA_CACHE_DIR": str(tmp_path), "POT_BACKEND_DISABLE_PYTORCH": "1"}
    subprocess.run([sys.executable, "-c", script], env=os.environ | settings, check=True)
    assert not list(tmp_path.rglob("*.nbc"))


def test_each_point_keeps_its_best_arcs():
    rng = np.random.default_rng(0)
    costs, f, g = rng.random((30, 20)), rng.random(30), rng.random(20)
    best = Arcs(*np.indices(costs.shape).reshape(2, -1), costs.ravel()).best(f, g, 3)
    by_column, by_row = (rankdata(costs - f[:, None] - g, axis=axis) for axis in (0, 1))
    np.testing.assert_array_equal(best[:2], np.nonzero((by_row <= 3) | (by_column <= 3)))
