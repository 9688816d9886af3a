"""Every inequality of the paper holds exactly on samples."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from unknot.bounds import (
    Loss,
    contract_classes,
    diagnose,
    gradual_shift,
    joint_distance,
    joint_minus_marginal,
)

SLACK = 1e-9
seeds, class_counts = st.integers(0, 10**6), st.integers(2, 5)
styles = st.sampled_from(["soft", "coarse", "hard"])


def weighted(u, v):
    """A metric that treats the classes unequally."""
    return cdist(u, v, "cityblock", w=np.arange(1.0, u.shape[1] + 1))


metrics = st.sampled_from(["euclidean", "total_variation", "zero_one", Loss(weighted)])


def pair(domain, seed, n_classes, style):
    rng = np.random.default_rng(seed)
    source, target = (domain(rng, n, n_classes, style) for n in rng.integers(1, 40, 2))
    return *source, *target, np.arange(n_classes)


@settings(max_examples=200)
@given(seeds, class_counts, styles, metrics)
def test_the_bounds_of_a_metric(domain, seed, n_classes, style, loss):
    d = diagnose(*pair(domain, seed, n_classes, style), loss, pool=False)
    U, B, risks = d.oracle_bound, d.label_shift_bound, d.source_risk + d.target_risk
    assert pytest.approx(d.source_risk + d.marginal_distance + d.label_entanglement) == U
    assert d.risk_floor - SLACK <= d.target_risk <= min(U, B) + SLACK
    assert d.kl_oracle_bound >= U - SLACK
    assert d.kl_label_shift_bound >= B - SLACK
    E_y, E_hat, W_f = d.label_entanglement, d.prediction_entanglement, d.marginal_distance
    for name, sides in {
        "Theorem 3.1 (a)": (E_y, E_hat + risks + d.label_distance),
        "Theorem 3.1 (b)": (E_hat, E_y + risks + W_f),
        "Corollary 3.2 (a)": (U / 3, B),
        "Corollary 3.2 (b)": (B, 3 * U),
        "Lemma B.1": (E_y, risks + W_f),
        "Corollary B.3": (U, 2 * risks + 2 * W_f),
    }.items():
        assert (d.consequences[name].value, d.consequences[name].bound) == pytest.approx(sides)
    assert {"Lemma 4.2", "Lemma 4.3", "Lemma 4.4"} <= d.consequences.keys()
    for result in d.consequences.values():
        assert result.value <= result.bound + SLACK, result


@settings(max_examples=200)
@given(seeds, class_counts, styles, metrics | st.just("squared_euclidean"))
def test_the_pooled_bound_holds_and_pooling_costs_no_more_than_it_saved(
    domain, seed, n_classes, style, loss
):
    arguments = *pair(domain, seed, n_classes, style), loss
    d, by_rows = diagnose(*arguments), diagnose(*arguments, pool=False)
    assert d.target_risk <= d.oracle_bound + SLACK
    saved = d.kappa**2 * (by_rows.label_entanglement - d.label_entanglement)
    assert 0 <= d.pooling_cost <= max(saved, 0) + SLACK
    assert d.consequences == by_rows.consequences


@given(seeds, class_counts, styles, metrics)
def test_equal_label_shares_tie_the_two_assumptions(domain, seed, n_classes, style, loss):
    source, labels, *_, classes = pair(domain, seed, n_classes, style)
    target, _ = domain(np.random.default_rng(seed + 1), len(labels), n_classes, style)
    results = diagnose(source, labels, target, labels, classes, loss).consequences
    assert all(
        results[name].holds for name in ("Corollary 4.1 (a)", "Corollary 4.1 (b)", "Lemma 4.1")
    )


@given(seeds, class_counts, styles)
def test_the_scaled_bounds_of_the_squared_loss(domain, seed, n_classes, style):
    arguments = pair(domain, seed, n_classes, style)
    d = diagnose(*arguments, "squared_euclidean", pool=False)
    first = 4 * d.source_risk + 2 * d.marginal_distance + 4 * d.label_entanglement
    second = 4 * d.source_risk + 4 * d.label_distance + 2 * d.prediction_entanglement
    assert (d.oracle_bound, d.label_shift_bound) == pytest.approx((first, second))
    joint = joint_distance(*arguments, "squared_euclidean").risk_bound
    assert d.target_risk - SLACK <= joint <= min(first, second) + SLACK


def test_lemma_d1_counts_the_outputs_once_and_the_labels_twice():
    # The source risk is 0. The outputs are 0.5 apart and the labels 2, in squared distance.
    joint = joint_distance([[1, 0]], [0], [[0.5, 0.5]], [1], [0, 1], "squared_euclidean")
    assert joint.risk_bound == pytest.approx(2 * (0.5 + 2 * 2))


@settings(max_examples=50)
@given(seeds, class_counts, styles)
def test_joint_minus_marginal_never_exceeds_the_entanglement(domain, seed, n_classes, style):
    arguments = pair(domain, seed, n_classes, style)
    by_rows = diagnose(*arguments, pool=False).label_entanglement
    assert joint_minus_marginal(*arguments) <= by_rows + SLACK


@pytest.mark.parametrize("batch_size", [None, 4])
def test_joint_minus_marginal_of_one_pair(batch_size):
    got = joint_minus_marginal([[1, 0]], [0], [[0.5, 0.5]], [1], [0, 1], batch_size=batch_size)
    assert got == pytest.approx((0.5 + 2) ** 0.5 - 0.5**0.5)


@settings(max_examples=50)
@given(seeds, class_counts, st.floats(0, 1), st.integers(0, 3))
def test_contraction_brings_conditionals_together_and_keeps_predictions(
    domain, seed, n_classes, factor, layers
):
    P, _, Q, _, classes = pair(domain, seed, n_classes, "soft")
    y, z = P.argmax(axis=1), Q.argmax(axis=1)
    near_P, near_Q = contract_classes(P, Q, factor, layers)
    assert (near_P.argmax(axis=1).tolist(), near_Q.argmax(axis=1).tolist()) == (list(y), list(z))
    before, after = (diagnose(u, y, v, z, classes) for u, v in ((P, Q), (near_P, near_Q)))
    expected = factor**layers * before.class_distances
    np.testing.assert_allclose(after.class_distances, expected, atol=1e-7)


@given(seeds, class_counts, styles, metrics, st.sampled_from([1, 1.5, 2, 3]))
def test_the_joint_distance_lies_between_its_bounds(domain, seed, n_classes, style, loss, order):
    arguments = pair(domain, seed, n_classes, style)
    joint = joint_distance(*arguments, loss, order=order)
    for low, high in (joint.output_bounds, joint.label_bounds):
        assert low - 1e-5 <= joint.value <= high + 1e-5
    assert diagnose(*arguments, loss).target_risk <= joint.risk_bound + SLACK


@given(seeds, class_counts, styles, metrics, st.integers(1, 4))
def test_gradual_shift_bounds_closeness_and_entanglement(domain, seed, n_classes, style, loss, s):
    rng = np.random.default_rng(seed)
    domains = [domain(rng, n, n_classes, style) for n in rng.integers(n_classes, 25, s + 1)]
    for _, labels in domains:
        labels[:n_classes] = np.arange(n_classes)
    result = gradual_shift(domains, rng.random(s), loss=loss)
    assert result.steps.shape == (s, n_classes)
    assert result.close_conditionals.holds
    assert result.label_entanglement.holds


@settings(max_examples=300)
@given(seeds, class_counts, styles, st.sampled_from(["euclidean", "total_variation", "zero_one"]))
def test_no_result_depends_on_the_order_of_rows_or_classes(domain, seed, n_classes, style, loss):
    P, y, Q, z, classes = pair(domain, seed, n_classes, style)
    rng = np.random.default_rng(seed)
    i, j, c = (rng.permutation(len(items)) for items in (y, z, classes))
    before = diagnose(P, y, Q, z, classes, loss).to_dict()
    after = diagnose(P[i][:, c], y[i], Q[j][:, c], z[j], classes[c], loss).to_dict()
    for name, value in before.items():
        if isinstance(value, float):
            assert after[name] == pytest.approx(value, abs=1e-12), name
