"""The metrics against scikit-learn's, and their gradients against finite differences."""

import numpy as np
import pytest
from sklearn import metrics as sk

from unknot import Monitor
from unknot.estimate import METRICS
from unknot.outcomes._metrics import Predictions, label_mass


@pytest.mark.parametrize("classes", [2, 4])
def test_measured_metrics_are_scikit_learns(calibrated, classes):
    p, y = calibrated(600, classes)
    p = np.repeat(p[::2], 2, axis=0)  # ties
    decided, average = p.argmax(axis=1), "binary" if classes == 2 else "macro"
    truth, scores = (y, p[:, 1]) if classes == 2 else (np.eye(classes)[y], p)
    expected = [
        sk.accuracy_score(y, decided),
        sk.balanced_accuracy_score(y, decided),
        *sk.precision_recall_fscore_support(y, decided, average=average)[:3],
        sk.roc_auc_score(truth, scores),
        sk.average_precision_score(truth, scores),
    ]
    result = Monitor().fit(*calibrated(500, classes, seed=1)).check(p, y=y)
    for name, value in zip(METRICS, expected, strict=True):
        metric = result.metrics[name]
        assert metric.low == metric.high == metric.value == pytest.approx(value)


@pytest.mark.parametrize(("classes", "positive"), [(2, 0), (3, None)])
def test_gradients_match_finite_differences(calibrated, classes, positive):
    p = calibrated(40, classes)[0].round(1)
    mass, step = np.random.default_rng(0).random((2, 40, classes))
    predictions = Predictions(p.argmax(axis=1), p, positive)
    moved = predictions.values(mass + 1e-6 * step)
    for name, (value, gradient) in predictions.linearised(mass).items():
        assert (moved[name] - value) / 1e-6 == pytest.approx(np.sum(gradient * step), abs=1e-5)


def test_what_cannot_be_computed_is_none(scored):
    monitor = Monitor().fit(*scored(500))
    metrics = monitor.check(np.full(20, 0.1), y=np.zeros(20, int)).metrics
    assert {name for name in METRICS if metrics[name]} == {"accuracy", "balanced_accuracy"}


@pytest.mark.parametrize("seed", range(30))
def test_labels_give_the_same_values_as_their_masses(seed):
    rng = np.random.default_rng(seed)
    n, classes = rng.choice([3, 40]), rng.choice([2, 4])
    scores, y = rng.random((n, classes)).round(1), rng.integers(classes + seed % 2, size=n)
    said = Predictions(scores.argmax(axis=1), scores, 1 if classes == 2 else None)
    expected = said.values(label_mass(y, classes + 1))
    assert said.values_by_labels(y, classes + 1) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore::unknot.UnknotWarning")
def test_a_metric_that_no_label_could_change_has_no_range(scored):
    scores = np.random.default_rng(0).uniform(0, 0.3, 500)
    metrics = Monitor().fit(*scored(2000)).check(scores).metrics
    assert metrics["balanced_accuracy"].to_dict() == {"value": 0.5, "low": 0.5, "high": 0.5}
    assert metrics["recall"].high == 0 < metrics["accuracy"].width


def test_a_class_that_may_be_absent_leaves_the_other_ranges_of_some_use(calibrated):
    p, y = calibrated(8000, 4)
    kept = np.flatnonzero(y > 0)[:2000]
    found = Monitor().fit(*calibrated(4000, 4, seed=1)).check(p[kept], y=y[kept])
    for name in ("balanced_accuracy", "recall", "roc_auc"):
        estimate = found.estimated[name]
        assert estimate.low <= found.measured[name].value <= estimate.high
        # One class of four can move a mean over them by a quarter.
        assert estimate.width < found.estimated["accuracy"].width + 1 / 4
