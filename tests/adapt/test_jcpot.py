import numpy as np
import ot
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from unknot import JCPOT, OTDA, ConvergenceWarning, InputError
from unknot.adapt import target_shift_bound
from unknot.experiments._jcpot_tasks import gaussians, hospitals


def three_sources(blobs, n_classes):
    mixes = np.random.default_rng(0).dirichlet(np.full(n_classes, 3.0), 4).tolist()
    parts = [blobs(mixes[0], mix, n=60 + 40 * k, m=90, seed=k) for k, mix in enumerate(mixes[1:])]
    domains = np.repeat([0, 1, 2], [len(part.y) for part in parts])
    return (
        np.vstack([p.X for p in parts]),
        np.hstack([p.y for p in parts]),
        parts[0].X_target,
        domains,
    )


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("reg", [0.4, 1.0, 10.0])
def test_proportions_and_plans_are_pots(blobs, n_classes, reg):
    X, y, X_target, domains = three_sources(blobs, n_classes)
    Xs, ys = ([array[domains == k] for k in range(3)] for array in (X, y))
    expected, log = ot.bregman.jcpot_barycenter(
        Xs, ys, X_target, reg, numItermax=10**5, stopThr=1e-9, log=True
    )
    model = JCPOT(reg, cost_scale=None).fit(X, y, X_target, domains)
    assert np.abs(model.proportions_ - expected).sum() < 1e-3
    mass = sum(plan.T @ np.eye(n_classes)[k] for plan, k in zip(log["gamma"], ys, strict=True))
    assert_allclose(
        model.predict_proba(X_target), mass / mass.sum(axis=1, keepdims=True), atol=5e-3
    )


def test_a_small_reg_reaches_the_limit_of_the_papers_own_iteration(blobs):
    """Here POT is no reference: it caps each scaling at 1e10, which changes the path."""
    X, y, X_target, domains = three_sources(blobs, 4)
    labels = [y[domains == k] for k in range(3)]
    plans = [np.exp(-ot.dist(X[domains == k], X_target) / 0.15) for k in range(3)]
    for _ in range(1500):
        plans = [plan / plan.sum(axis=0) / len(X_target) for plan in plans]
        masses = [np.bincount(c, plan.sum(axis=1)) for c, plan in zip(labels, plans, strict=True)]
        h = np.prod(masses, axis=0) ** (1 / 3)
        for c, plan in zip(labels, plans, strict=True):
            plan *= ((h / np.bincount(c))[c] / plan.sum(axis=1))[:, None]
    model = JCPOT(0.15, cost_scale=None).fit(X, y, X_target, domains)
    assert np.abs(model.proportions_ - h).sum() < 5e-4


def test_weights_act_as_repeats_and_zero_source_weights_as_absence(blobs):
    X, y, X_target, domains = three_sources(blobs, 2)
    model = JCPOT(1.0, cost_scale=None, tol=1e-6)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    repeated = np.repeat(np.arange(len(y)), counts)
    expected = model.fit(X[repeated], y[repeated], X_target, domains[repeated]).proportions_
    assert_allclose(model.fit(X, y, X_target, domains, counts).proportions_, expected, atol=1e-4)

    alone = model.fit(X[domains == 1], y[domains == 1], X_target).proportions_
    model.set_params(source_weights=[0, 2, 0])
    assert_allclose(model.fit(X, y, X_target, domains).proportions_, alone, atol=1e-4)


@pytest.mark.parametrize("memory", [0, 2**30])
def test_outlying_rows_on_either_side_that_underflow_the_kernel(blobs, memory):
    X, y, X_target, y_target = blobs([0.2, 0.8], gap=5, n=150, m=100)
    X[0] += 60
    X_target[0] -= 60
    model = JCPOT(0.3, cost_scale=None, memory=memory).fit(X, y, X_target)
    assert model.converged_
    assert_allclose(model.proportions_, [0.2, 0.8], atol=0.04)
    assert model.score(X_target, y_target) > 0.95
    assert np.isfinite(model.predict_proba(X_target * 1e6)).all()


def test_two_far_points_keep_their_labels():
    with pytest.warns(match="Fewer than"):
        model = JCPOT(0.1, cost_scale=None).fit([[0], [100]], ["a", "b"], [[40], [150]])
    assert model.predict([[40], [150]]).tolist() == ["a", "b"]


@pytest.mark.parametrize("make", [JCPOT, OTDA])
def test_the_iteration_cap_is_reported(blobs, make):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        assert not make(0.01, max_iter=2).fit(*blobs([0.2, 0.8])[:3]).converged_


def test_the_papers_protocol_is_near_the_bayes_rate():
    tasks = [gaussians(count, 1.0, seed) for count in (1, 2, 8) for seed in range(4)]
    scores = [
        JCPOT().fit(t.X, t.y, t.X_target, t.domains).score(t.X_target, t.y_target) for t in tasks
    ]
    assert np.mean(scores) > 0.87


def test_an_odd_source_does_not_make_the_search_smooth_a_class_away(shared):
    for task in list(hospitals(shared / "data"))[:2]:
        model = JCPOT().fit(task.X, task.y, task.X_target, task.domains)
        assert 0.2 < model.predict(task.X_target).mean() < 0.8


def test_otda_is_sinkhorn_and_moves_rows_to_their_barycentres(blobs):
    X, y, X_target, _ = blobs([0.5, 0.5], n=60, m=50, drift=2.0)
    plan = ot.sinkhorn([], [], ot.dist(X, X_target), 1.0, numItermax=10**5)
    model = OTDA(1.0, cost_scale=None, tol=1e-6).fit(X, y, X_target)
    assert_allclose(model.predict_proba(X_target), 50 * plan.T @ np.eye(2)[y], atol=1e-4)

    expected = LogisticRegression().fit(60 * plan @ X_target, y).predict_proba(X_target)
    model.set_params(decoding="pt", estimator=LogisticRegression()).fit(X, y, X_target)
    assert_allclose(model.predict_proba(X_target), expected, atol=1e-3)


def test_the_class_regulariser_makes_rows_draw_on_fewer_classes(blobs):
    X, y, X_target, _ = blobs([0.5, 0.5])
    plain, grouped = (
        OTDA(0.2, class_reg=c).fit(X, y, X_target).predict_proba(X_target) for c in (0, 2)
    )
    assert grouped.max(axis=1).mean() > plain.max(axis=1).mean() + 0.05
    assert grouped.mean(axis=0) == pytest.approx([0.5, 0.5], abs=0.03)


@pytest.mark.parametrize(
    "setting",
    [{"reg": -1}, {"reg": "big"}, {"decoding": "x"}, {"source_weights": [1, 2]}, {"tol": -1}],
)
def test_bad_settings_are_named(blobs, setting):
    with pytest.raises(InputError, match=f"^{next(iter(setting))} must"):
        JCPOT(**setting).fit(*blobs([0.2, 0.8])[:3])


def test_proposition_two_by_hand():
    # Source a is 80% class 0 and source b 20%. One row of b's class 1 is misclassified.
    y, domains = np.array([0, 0, 0, 0, 1, 0, 1, 1, 1, 1]), list("aaaaabbbbb")
    outputs = np.eye(2)[np.append(y[:-1], 0)]
    best = target_shift_bound(outputs, y, domains, [0.35, 0.65])
    assert_allclose(best.source_weights, [0.25, 0.75], atol=1e-6)
    terms = best.source_error, best.mismatch, best.discrepancy, best.joint_error
    assert terms == pytest.approx((0.15, 0, 0.8, 0.15 + 0.65 * 0.2), abs=1e-6)
    beyond = target_shift_bound(outputs, y, domains, [0.05, 0.95])
    assert (beyond.source_weights[1], beyond.mismatch) == pytest.approx((1, 0.15), abs=1e-6)
