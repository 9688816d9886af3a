import json

import numpy as np
import ot
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from unknot import ConvergenceWarning, InputError, UnknotWarning, diagnose
from unknot.bounds import (
    Loss,
    gaussian_distance,
    gaussian_map,
    gaussian_split,
    gradual_shift,
    joint_distance,
)

ROOT2 = np.sqrt(2)
EVEN = np.full(3, 1 / 3)


def binary(*p):
    return np.column_stack([1 - np.array(p), p])


@pytest.fixture
def sample(domain):
    rng = np.random.default_rng(0)
    return *domain(rng, 60, 3, "soft", EVEN), *domain(rng, 45, 3, "soft", [0.6, 0.3, 0.1])


def test_a_case_worked_by_hand():
    # The outputs align at a small cost, but the second pair joins different labels.
    d = diagnose(binary(0.1, 0.8), ["a", "b"], binary(0.2, 0.7), ["a", "a"], pool=False)
    assert d.source_risk == pytest.approx(0.15 * ROOT2)
    assert d.target_risk == pytest.approx(0.45 * ROOT2)
    assert d.marginal_distance == pytest.approx(0.1 * ROOT2)
    assert d.label_entanglement == d.label_distance == pytest.approx(0.5 * ROOT2)
    assert d.prediction_entanglement == pytest.approx(0.35 * ROOT2)
    assert d.label_kl == pytest.approx(np.log(2))
    np.testing.assert_allclose(d.class_mass, [[0.5, 0], [0.5, 0]])
    np.testing.assert_allclose(d.class_distances, [0.35 * ROOT2, np.nan])
    [pair] = d.entangled_pairs
    assert (pair.source_row, pair.target_row, pair.source_label, pair.target_label) == (
        1,
        1,
        "b",
        "a",
    )


def test_terms_match_a_direct_computation_with_pot(sample):
    P, y, Q, z = sample
    plan = ot.emd([], [], cdist(P, Q))
    by_class = np.array(
        [[ot.emd2([], [], cdist(P[y == c], Q[z == k])) for k in range(3)] for c in range(3)]
    )
    label_plan = ot.emd(np.bincount(y) / 60, np.bincount(z) / 45, 1e4 * (1 - np.eye(3)) + by_class)
    d = diagnose(*sample, pool=False)
    assert d.marginal_distance == pytest.approx(np.sum(plan * cdist(P, Q)))
    assert d.label_entanglement == pytest.approx(ROOT2 * np.sum(plan * (y[:, None] != z)))
    assert d.prediction_entanglement == pytest.approx(np.sum(label_plan * by_class))
    np.testing.assert_allclose(d.class_mass, np.eye(3)[y].T @ plan @ np.eye(3)[z], atol=1e-12)
    joint = ot.emd2([], [], (cdist(P, Q) + ROOT2 * (y[:, None] != z)) ** 2) ** 0.5
    assert joint_distance(*sample, order=2).value == pytest.approx(joint)


def test_the_label_plan_is_the_least_entangling_of_the_optimal_ones():
    # Classes 0 and 1 must go to 2 and 3. Their outputs match crosswise.
    P = np.array([[0.7, 0.1, 0.1, 0.1], [0.1, 0.7, 0.1, 0.1]])
    d = diagnose(P, [0, 1], P, [3, 2])
    assert d.prediction_entanglement == 0
    assert d.label_plan[0, 3] == d.label_plan[1, 2] == 0.5


@pytest.mark.parametrize("style", ["hard", "coarse", "soft"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_identical_samples_have_no_distance_or_entanglement(domain, style, n_classes):
    P, y = domain(np.random.default_rng(1), 200, n_classes, style)
    d = diagnose(P, y, P[::-1], y[::-1], range(n_classes))
    terms = d.marginal_distance, d.label_entanglement, d.prediction_entanglement, d.output_kl
    assert terms == pytest.approx([0] * 4, abs=1e-12)
    assert d.entangled_pairs == []


def test_two_classes_use_the_monotone_plan(domain):
    rng = np.random.default_rng(0)
    (P, y), (Q, z) = (domain(rng, 400, 2, "soft", mix) for mix in ([0.5, 0.5], [0.2, 0.8]))
    crossed = y[np.argsort(P[:, 1])] != z[np.argsort(Q[:, 1])]
    d = diagnose(P.astype(np.float32), y, Q, z, max_outputs=10, pool=False)
    assert d.label_entanglement == pytest.approx(ROOT2 * crossed.mean())
    assert d.estimator == "exact"


def test_zero_one_risk_is_the_error_rate(sample):
    P, y, Q, z = sample
    d = diagnose(*sample, loss="zero_one")
    assert d.source_risk == pytest.approx(np.mean(P.argmax(axis=1) != y))
    assert 1 - d.target_risk == pytest.approx(d.target_accuracy) == np.mean(Q.argmax(axis=1) == z)


@pytest.mark.parametrize(
    "loss", [cdist, lambda u, v: np.linalg.norm(u - v, axis=-1), lambda u, v: np.linalg.norm(u - v)]
)
def test_a_users_loss_in_any_common_form(sample, loss):
    assert diagnose(*sample, loss=loss).oracle_bound == pytest.approx(
        diagnose(*sample).oracle_bound
    )


def test_a_loss_that_is_no_metric_is_refused_until_its_kappa_is_given(sample):
    def squared(u, v):
        return cdist(u, v, "sqeuclidean")

    with pytest.raises(InputError, match=r"at least 2\.00"):
        diagnose(*sample, loss=squared)
    with pytest.raises(InputError, match="zero between equal"):
        diagnose(*sample, loss=lambda u, v: -np.log(u + 1e-9) @ v.T)
    ours = diagnose(*sample, loss=Loss(squared, kappa=2))
    assert ours.oracle_bound == pytest.approx(
        diagnose(*sample, loss="squared_euclidean").oracle_bound
    )


def test_without_target_labels_terms_are_none_with_a_reason(sample):
    P, y, Q, z = sample
    blind, full = diagnose(P, y, Q), diagnose(*sample)
    assert blind.wrr == full.wrr
    for name in ("target_risk", "label_entanglement", "oracle_bound", "label_shift_bound"):
        assert getattr(blind, name) is None
        assert name in blind.not_computed
    json.dumps([blind.to_dict(), full.to_dict()], allow_nan=False)

    informed = diagnose(
        P, y, Q, target_posteriors=np.eye(3)[z], target_proportions=full.target_proportions
    )
    assert informed.estimated_entanglement == pytest.approx(full.label_entanglement)
    assert informed.risk_floor == pytest.approx(full.risk_floor)


@pytest.mark.parametrize(
    "names", [[-1, 0, 5], ["x", "y", "z"], [(0, 1), (0, 2), (1, 0)], [1, "b", 2]]
)
def test_any_labels(sample, names):
    P, y, Q, z = sample
    d = diagnose(pd.DataFrame(P), [names[c] for c in y], Q, [names[c] for c in z], names)
    assert d.oracle_bound == diagnose(*sample).oracle_bound
    assert d.classes.tolist() == names


@pytest.mark.parametrize(
    ("style", "n_classes"), [("soft", 2), ("soft", 4), ("coarse", 3), ("hard", 3)]
)
@pytest.mark.parametrize("loss", ["euclidean", "zero_one"])
@pytest.mark.parametrize("pool", [True, False])
def test_intervals_from_fifty_labels_cover_the_truth(domain, style, n_classes, loss, pool):
    rng = np.random.default_rng(2)
    even = np.full(n_classes, 1 / n_classes)
    (P, y), (Q, z) = domain(rng, 60, n_classes, style, even), domain(rng, 300, n_classes, style)
    truth, covered, widths = diagnose(P, y, Q, z, loss=loss, pool=pool), [], []
    for _ in range(60):
        some = np.where(rng.permutation(300) < 50, z, np.nan)
        intervals = diagnose(P, y, Q, some, loss=loss, pool=pool).intervals
        covered.append([low <= getattr(truth, k) <= high for k, (low, high) in intervals.items()])
        widths.append(np.ptp(intervals["target_risk"]))
    assert np.mean(covered, axis=0).min() >= 0.9
    assert np.mean(widths) < 0.3 * truth.diameter


def test_subsampling_says_so_and_bounds_its_error(domain):
    rng = np.random.default_rng(0)
    (P, y), (Q, z) = (
        domain(rng, 1500, 3, "soft", EVEN),
        domain(rng, 1200, 3, "soft", [0.5, 0.3, 0.2]),
    )
    exact = diagnose(P, y, Q, z)
    with pytest.warns(UnknotWarning, match="subsamples"):
        rough = diagnose(P, y, Q, z, max_outputs=600)
    assert (rough.estimator, exact.estimator) == ("subsample", "exact")
    assert (rough.target_risk, rough.label_distance) == (exact.target_risk, exact.label_distance)
    assert len(rough.sampling_errors) == 3
    for name, error in rough.sampling_errors.items():
        assert abs(getattr(rough, name) - getattr(exact, name)) < 3 * error < 0.3


def test_mini_batches_overstate_the_distance_until_they_are_the_whole(sample):
    exact = diagnose(*sample, pool=False)
    assert diagnose(*sample, batch_size=8).marginal_distance > exact.marginal_distance
    whole = diagnose(*sample, batch_size=100, n_batches=2)
    assert whole.label_entanglement == pytest.approx(exact.label_entanglement)
    assert whole.estimator == "mini-batch"


def test_an_inner_failure_to_converge_reaches_the_result(domain, monkeypatch):
    rng = np.random.default_rng(0)
    (P, y), (Q, _) = (domain(rng, 1300, 4, "soft") for _ in range(2))
    monkeypatch.setattr("unknot.transport._solve.EXACT_ROUNDS", 1)
    with pytest.warns(ConvergenceWarning):
        d = diagnose(P**8 / (P**8).sum(axis=1, keepdims=True), y, Q, classes=range(4))
    assert not d.converged
    assert d.warnings


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source_outputs": [[2.0, -1.0], [0.0, 3.0]]}, "logits.*softmax"),
        ({"target_outputs": [[0.2, 0.3]]}, "sums to 0.5"),
        ({"target_outputs": [[0.5, 0.5], [np.nan, 1]]}, "NaN.*row 1"),
        ({"source_outputs": [0.1, 0.9]}, "column_stack"),
        ({"target_outputs": [[0.2, 0.3, 0.5]]}, "3 columns but the source has 2"),
        ({"source_labels": [0]}, "1 labels for 2 rows"),
        ({"source_labels": [0.5, 1.5]}, "continuous"),
        ({"source_labels": [0, None]}, "no label"),
        ({"source_labels": ["a", "a"]}, "Pass classes="),
        ({"target_labels": [0, 7]}, "7, which is not one of the classes"),
        ({"loss": "cross_entropy"}, "no metric"),
    ],
)
def test_bad_input_says_what_to_pass(arguments, message):
    good = {"source_outputs": np.eye(2), "source_labels": [0, 1], "target_outputs": np.eye(2)}
    with pytest.raises(InputError, match=message):
        diagnose(**good | arguments)


def test_gradual_shift_of_equal_steps():
    result = gradual_shift([(binary(0.1 + 0.1 * k, 0.9), [0, 1]) for k in range(4)])
    assert (result.a, result.epsilon, result.s) == pytest.approx((1 / 3, 0.1 * ROOT2, 3))
    # Equal steps in one direction make Lemma 4.5 tight.
    assert result.close_conditionals.value == pytest.approx(result.close_conditionals.bound)


def test_gaussian_closed_forms():
    assert gaussian_distance(0, 1, 3, 25) == pytest.approx(5)
    mean, other = np.zeros(3), np.array([1.0, 2.0, 2.0])
    sigma = np.array([[2, 0.5, 0.3], [0.5, 1, 0.2], [0.3, 0.2, 1.5]])
    matrix, offset = gaussian_map(mean + 1, sigma, other, np.diag([1, 2, 3]))
    np.testing.assert_allclose(matrix.T @ sigma @ matrix, np.diag([1, 2, 3]), atol=1e-9)
    np.testing.assert_allclose((mean + 1) @ matrix + offset, other)

    split = gaussian_split(mean, sigma, other, scale=2)
    assert split.joint == pytest.approx(gaussian_distance(mean, sigma, other, 4 * sigma))
    assert split.labels == pytest.approx(gaussian_distance(0, 1.5, 2, 6))
    assert split.joint == pytest.approx(np.hypot(split.labels, split.conditionals))


def test_of_equally_entangled_pairs_the_closest_comes_first():
    source = [[0.99, 0.01], [0.6, 0.4], [0.3, 0.7]]
    target = [[0.8, 0.2], [0.59, 0.41], [0.2, 0.8]]
    pairs = diagnose(source, [0, 0, 1], target, [1, 1, 0]).entangled_pairs
    assert [pair.source_row for pair in pairs] == [1, 2, 0]
    assert [pair.distance for pair in pairs] == pytest.approx(2**0.5 * np.array([0.01, 0.1, 0.19]))
