import json
from decimal import Decimal

import numpy as np
import ot
import pandas as pd
import pytest

from unknot import InputError, diagnose

LOSSES = pytest.mark.parametrize(("loss", "power"), [("absolute", 1), ("squared", 2)])


def rows(rng, n, centre=0.0, offset=0.0, noise=1.0):
    predictions = centre + 2 * rng.normal(size=n)
    return predictions, predictions + offset + noise * rng.normal(size=n)


def test_a_case_worked_by_hand():
    d = diagnose([20, 10], [18, 11], [13, 23], [26, 19], loss="absolute", pool=False)
    assert (d.source_risk, d.marginal_distance, d.target_risk) == (1.5, 3, 8.5)
    assert (d.label_entanglement, d.oracle_bound) == (8, 12.5)
    assert (d.label_distance, d.prediction_entanglement, d.label_shift_bound) == (8, 10, 19.5)
    assert d.risk_floor == 4.5


@LOSSES
def test_terms_match_a_direct_computation_with_pot(loss, power):
    rng = np.random.default_rng(0)
    (u, y), (v, z) = rows(rng, 60), rows(rng, 45, 1, 2)
    outputs, labels = (np.abs(a[:, None] - b) ** power for a, b in ((u, v), (y, z)))
    by_output, by_label = (ot.emd([], [], costs**2) for costs in (outputs, labels))
    d = diagnose(u, y, v, z, loss=loss, pool=False)
    assert d.kappa == power
    assert d.marginal_distance == pytest.approx(ot.emd2([], [], outputs))
    assert d.label_distance == pytest.approx(ot.emd2([], [], labels))
    assert d.label_entanglement == pytest.approx(np.sum(by_output * labels))
    assert d.prediction_entanglement == pytest.approx(np.sum(by_label * outputs))


@LOSSES
@pytest.mark.parametrize("pool", [True, False])
def test_the_bounds_hold_whatever_the_order_of_rows(loss, power, pool):
    for seed in range(150):
        rng = np.random.default_rng(seed)
        sizes, digits = rng.integers(1, 300, 2), rng.choice([0, 9])
        u, y = np.round(rows(rng, sizes[0], noise=rng.choice([0, 1])), digits)
        v, z = np.round(rows(rng, sizes[1], *rng.choice([0, 0.3, 3], 3)), digits)
        d = diagnose(u, y, v, z, loss=loss, pool=pool)
        assert d.target_risk == pytest.approx(np.mean(np.abs(v - z) ** power))
        assert d.risk_floor - 1e-9 <= d.target_risk
        assert d.target_risk <= min(d.oracle_bound, d.label_shift_bound) + 1e-9
        mirrored = diagnose(u[::-1], y[::-1], v[::-1], z[::-1], loss=loss, pool=pool)
        assert mirrored.to_dict() == d.to_dict()


@LOSSES
def test_intervals_from_a_hundred_labels_cover_the_truth(loss, power):
    rng = np.random.default_rng(1)
    (u, y), (v, z) = rows(rng, 800), rows(rng, 1000, 1, 1)
    truth, covered = diagnose(u, y, v, z, loss=loss), []
    for _ in range(100):
        d = diagnose(u, y, v, np.where(rng.permutation(1000) < 100, z, np.nan), loss=loss)
        covered.append([low <= getattr(truth, k) <= high for k, (low, high) in d.intervals.items()])
        assert np.ptp(d.intervals["target_risk"]) < 0.5 * power * truth.target_risk
    assert np.mean(covered, axis=0).min() >= 0.89


@LOSSES
@pytest.mark.parametrize(
    ("centre", "offset", "noise"), [(0, 0, 1), (1, 0, 1), (0, 0.3, 1), (0, 0, 2)]
)
@pytest.mark.parametrize("digits", [0, 9])
def test_pooling_finds_the_distance_between_two_gaussian_laws(
    loss, power, centre, offset, noise, digits
):
    rng, found, covered = np.random.default_rng(0), [], []
    truth = (centre + offset) ** power + (noise - 1) ** power * [np.sqrt(2 / np.pi), 1][power - 1]
    for _ in range(20):
        u, v = (2 * rng.normal(size=(2, 5000))).round(digits)
        y, z = u + rng.normal(size=5000), v + centre + offset + noise * rng.normal(size=5000)
        d = diagnose(u, y, v + centre, z, loss=loss)
        low, high = d.intervals["label_entanglement"]
        found.append(d.label_entanglement)
        covered.append(low <= truth <= high)
    assert np.mean(found) == pytest.approx(truth, abs=0.04 if truth else 0.02)
    assert np.mean(covered) >= 0.8


@pytest.mark.parametrize("labels", [None, [None, 5e5, 7e5], [Decimal(1), 5e5, 7e5]])
def test_it_prints_and_renders_in_the_outcomes_unit(labels):
    prices = pd.DataFrame({"price": [1e5, 2e5, 3e5]})
    d = diagnose(prices, prices.price + 12345, prices * 2, labels, loss="absolute")
    assert "12,345\n" in str(d)
    assert "12,345" in (page := d._repr_html_())
    assert not any(word in page for word in ("Accuracy", "class mix", "None", "true class"))
    assert (d.oracle_bound is None) == (labels is None) == ("oracle_bound" in d.not_computed)
    assert json.loads(json.dumps(d.to_dict(), allow_nan=False))["task"] == "regression"
    assert d.to_frame()["value"][0] == 12345


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source_labels": ["1", "n/a"]}, "must be numbers, but row 0 is '1'"),
        ({"target_labels": [1, "n/a"]}, "row 1 is 'n/a'"),
        ({"target_labels": [1, np.inf]}, "target_labels holds inf in row 1"),
        ({"target_outputs": [np.nan, 1]}, "target_outputs has no value in row 0"),
        ({"source_labels": [1, None]}, "no value in row 1"),
        ({"source_labels": None}, "required"),
        ({"source_labels": [1]}, "1 labels for 2 rows"),
        ({"target_outputs": []}, "no rows"),
        ({"source_outputs": np.eye(2)}, "loss='euclidean'"),
        ({"classes": [1, 2]}, "take no classes"),
        ({"loss": "euclidean"}, "loss='absolute'"),
    ],
)
def test_bad_input_says_what_to_pass(arguments, message):
    good = {"source_outputs": [1.5, 2], "source_labels": [1, 3], "target_outputs": [2, 4]}
    with pytest.raises(InputError, match=message):
        diagnose(**good | {"loss": "absolute"} | arguments)
