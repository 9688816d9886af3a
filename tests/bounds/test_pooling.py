"""Pooled entanglement against the value that the true probabilities give."""

import numpy as np
import pytest
from scipy.special import softmax

from unknot import Monitor, diagnose
from unknot.estimate.few_labels._entanglement import entanglement_from_labels
from unknot.estimate.few_labels._labelled import Labelled

CHANGES = {
    "none": lambda p: p,
    "odds": lambda p: softmax(np.log(p) + np.eye(p.shape[1])[0], axis=1),
    "noise": lambda p: 0.8 * p + 0.2 / p.shape[1],
    "swap": lambda p: p[:, [1, 0, *range(2, p.shape[1])]],
    "rotation": lambda p: np.roll(p, 1, axis=1),
}


def draw(rng, p):
    return (p.cumsum(axis=1)[:, :-1] < rng.random((len(p), 1))).sum(axis=1)


def planted(seed, n, n_classes, change):
    """A calibrated model's outputs with labels on two domains, and the true entanglement."""
    rng = np.random.default_rng(seed)
    P, Q = softmax(2 * rng.normal(size=(2, n, n_classes)), axis=2)
    laws = CHANGES[change](Q)
    return (P, draw(rng, P), Q, draw(rng, laws)), np.abs(laws - Q).sum(axis=1).mean() / 2**0.5


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("n_classes", [2, 10])
def test_it_is_near_the_truth_and_the_bound_holds(n_classes, change):
    arguments, truth = planted(0, 5000, n_classes, change)
    d = diagnose(*arguments)
    assert d.label_entanglement == pytest.approx(truth, abs=0.04 if truth else 0.03)
    assert d.target_risk <= d.oracle_bound


@pytest.mark.parametrize("change", ["none", "odds", "noise"])
@pytest.mark.parametrize(
    ("n", "n_classes", "n_labelled"), [(1000, 2, 1000), (300, 4, 300), (1000, 2, 100)]
)
def test_its_interval_covers_the_truth(n, n_classes, n_labelled, change):
    covered = []
    for seed in range(50):
        (P, y, Q, z), truth = planted(seed, n, n_classes, change)
        d = diagnose(P, y, Q, np.where(np.arange(n) < n_labelled, z, np.nan))
        low, high = d.intervals["label_entanglement"]
        covered.append(low <= truth <= high)
        assert high - low < 6 / np.sqrt(n_labelled)
    assert np.mean(covered) >= 0.88


def test_outputs_that_move_with_their_labels_entangle_as_far_as_they_move():
    rng = np.random.default_rng(0)
    P, Q = (softmax(rng.normal(size=(20_000, 2)) + np.array([0, c]), axis=1) for c in (0, 1))
    d = diagnose(P, draw(rng, P), Q, draw(rng, Q))
    assert d.label_entanglement == pytest.approx(d.marginal_distance, abs=0.02)


def test_with_no_shift_the_bound_is_tight_and_the_page_blames_no_entanglement():
    arguments, _ = planted(1, 5000, 2, "none")
    d, by_rows = diagnose(*arguments), diagnose(*arguments, pool=False)
    assert d.oracle_bound < 1.15 * d.target_risk < 0.7 * by_rows.oracle_bound
    assert d.estimated_entanglement < 0.03 < 0.25 < by_rows.estimated_entanglement
    assert "Improve the model" in (page := d._repr_html_())
    assert "Open them" not in page
    page = diagnose(*planted(1, 5000, 2, "swap")[0])._repr_html_()
    assert "Train on target labels" in page
    assert "Open them" in page


@pytest.mark.parametrize("change", ["none", "noise"])
def test_a_monitors_entanglement_and_attribution_agree_with_the_bound(change):
    (P, y, Q, z), _ = planted(2, 10_000, 2, change)
    d, check = diagnose(P, y, Q, z), Monitor().fit(P, y).check(Q, y=z)
    assert check.entanglement.value == pytest.approx(d.label_entanglement)
    # Noise moves every label away from the decision, so all that it entangles is lost accuracy.
    lost = -check.attribution["accuracy"].entanglement
    assert lost == pytest.approx(d.label_entanglement / d.diameter, abs=0.015)


def test_weights_of_any_scale_give_one_entanglement():
    (P, y, Q, z), _ = planted(3, 2000, 2, "odds")
    weights = np.random.default_rng(0).integers(0, 3, 2000)
    labelled = Labelled.fully(np.eye(2)[z], z)
    small, large = (
        entanglement_from_labels(P, y, Q, labelled, source_weights=k * weights) for k in (1e-3, 1e3)
    )
    assert small.to_dict() == pytest.approx(large.to_dict())
    assert small.value > 0.1
