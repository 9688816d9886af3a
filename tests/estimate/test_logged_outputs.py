"""Scores are taken at their word, in any container, and refused where the labels refute them."""

import json
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit, logit
from sklearn.metrics import accuracy_score, precision_score, recall_score, roc_auc_score

import unknot
from unknot import InputError, Monitor, UnknotWarning
from unknot.adapt import accuracy_from_outputs, proportions_from_outputs


def figures(check):
    return [end for m in check.metrics.values() if m for end in (m.value, m.low, m.high)]


@pytest.mark.parametrize(
    ("scale", "threshold"),
    [
        (lambda s: 100 * s, 0.8),
        (lambda s: 100 * s, 1),
        (lambda s: 1000 * s, 0.9),
        (lambda s: np.where(s > 0.99, 4 * s, s), 0.6),
        (lambda s: s - 0.001, 0.2),
        (lambda s: np.rint(10 * s).astype(int), 1),
    ],
)
def test_a_threshold_is_in_the_scores_own_unit(scored, scale, threshold):
    scores, y = scored(1500)
    found = Monitor(threshold).fit(scale(scores), y).metrics_
    assert found["precision"].value == pytest.approx(precision_score(y, scale(scores) >= threshold))
    assert found["roc_auc"].value == pytest.approx(roc_auc_score(y, scale(scores)))


@pytest.mark.parametrize("votes", [7, 9, 14, 18])
@pytest.mark.parametrize(
    "form",
    [
        lambda s: s.astype(np.float32),
        lambda s: s.astype(np.float16),
        lambda s: np.c_[1 - s, s].astype(np.float32),
        lambda s: pl.Series(s, dtype=pl.Float32),
        lambda s: pd.Series([Decimal(str(x)) for x in s]),
    ],
)
def test_a_score_at_the_threshold_is_positive_in_any_type(scored, form, votes):
    scores, y = scored(400)
    counts = np.rint(20 * scores)
    found = Monitor(votes / 20).fit(form(counts / 20), y).metrics_["recall"]
    assert found.value == pytest.approx(recall_score(y, counts >= votes))


@pytest.mark.parametrize("pattern", ["{}", "p({})", "{}_chance", "Score {}"])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_the_order_of_named_columns_changes_nothing_at_any_door(calibrated, pattern, frame):
    (old, y), (new, _) = calibrated(400), calibrated(300, seed=1)
    names, rng = np.array(["ash", "elm", "oak"]), np.random.default_rng(len(pattern))

    def named(p):
        return frame({pattern.format(names[j]): p[:, j] for j in rng.permutation(3)})

    plain, shuffled = (old, names[y], new), (named(old), names[y], named(new))
    for door in (
        lambda a, y, b: figures(Monitor().fit(a, y).check(b)),
        lambda *sides: accuracy_from_outputs(*sides).value,
        lambda *sides: proportions_from_outputs(*sides).values,
        lambda *sides: unknot.diagnose(*sides).wrr,
    ):
        assert door(*shuffled) == pytest.approx(door(*plain))


def test_columns_under_other_names_are_refused(calibrated):
    p, y = calibrated(300)
    monitor = Monitor().fit(pd.DataFrame(p, columns=["first", "second", "third"]), y)
    with pytest.raises(InputError, match="Name them alike"):
        monitor.check(pd.DataFrame(p, columns=["first", "third", "other"]))


@pytest.mark.parametrize("order", [[1, 0, 2, 3], [3, 0, 1, 2]])
def test_an_order_of_classes_that_the_labels_refute_is_refused(calibrated, order):
    p, y = calibrated(800, classes=4)
    with pytest.raises(InputError, match="classes="):
        Monitor().fit(p[:, order], y)
    with pytest.raises(InputError, match="classes="):
        accuracy_from_outputs(p[:, order], y, p[:, order])
    found = Monitor(classes=order).fit(p[:, order], y).metrics_["accuracy"]
    assert found.value == pytest.approx(accuracy_score(y, p.argmax(axis=1)))


@pytest.mark.parametrize("whole", [1, 100])
def test_a_confidence_in_the_decision_is_no_score(scored, whole):
    scores, y = scored(800)
    with pytest.raises(InputError, match="confidence"):
        Monitor().fit(whole * np.maximum(scores, 1 - scores), y, decisions=(scores > 0.5) * 1)


@pytest.mark.parametrize("form", [np.log, lambda p: 7 * p**0.5, lambda p: expit(logit(p) + 1)])
def test_any_score_for_each_class_is_monitored_with_its_decisions(calibrated, form):
    (old, y), (new, truth) = calibrated(2000), calibrated(2000, seed=1)
    monitor = Monitor().fit(form(old), y, decisions=old.argmax(axis=1))
    found = monitor.check(form(new), decisions=new.argmax(axis=1)).metrics["accuracy"]
    assert found.value == pytest.approx(accuracy_score(truth, new.argmax(axis=1)), abs=0.03)


@pytest.mark.parametrize(
    "form",
    [
        lambda p: pl.Series(p.tolist()),
        lambda p: pd.DataFrame({"scores": list(p)}),
        lambda p: [{2: c, 0: a, 1: b} for a, b, c in p],
    ],
)
def test_a_vector_in_each_cell_is_a_matrix(calibrated, form):
    p, y = calibrated(300)
    found = Monitor().fit(form(p), y).metrics_["accuracy"]
    assert found.value == pytest.approx(accuracy_score(y, p.argmax(axis=1)))


@pytest.mark.filterwarnings("ignore:The reference has fewer")
@pytest.mark.parametrize("names", [np.array(["a", "b", "c", "d"]), np.array([3, 5, 8, 9])])
def test_a_class_that_is_decided_but_never_true(calibrated, names):
    p, y = calibrated(300)
    decided = names[np.where(np.arange(300) % 20, p.argmax(axis=1), 3)]
    found = Monitor().fit(decided, names[y]).metrics_["accuracy"]
    assert found.value == pytest.approx(accuracy_score(names[y], decided))


@pytest.mark.parametrize("present", [[0], [1, 3], [0, 2, 3]])
def test_macro_averages_allow_for_classes_that_a_batch_lacks(calibrated, present):
    p, y = calibrated(3000, classes=4, seed=1)
    p, y = p[np.isin(y, present)], y[np.isin(y, present)]
    found = Monitor().fit(*calibrated(4000, classes=4)).check(p).metrics["recall"]
    truth = recall_score(y, p.argmax(axis=1), average="macro", zero_division=0)
    assert found.low <= truth <= found.high


@pytest.mark.parametrize("seed", range(3))
def test_the_order_and_types_of_features_change_nothing(shops, seed):
    def rows(n, **settings):
        scores, y, X = shops(n, **settings)
        return scores, y, X.round(2).assign(rate=np.arange(n) % 7 / 10, visits=np.arange(n) % 30)

    monitor, (scores, _, X) = Monitor().fit(*rows(600)), rows(400, web=0.4, seed=seed + 1)
    types = {"rate": "float32", "spend": "Float32", "visits": "Int8", "channel": "category"}
    other = X.astype(types)[np.random.default_rng(seed).permutation(X.columns)]
    assert monitor.check(scores, other).to_dict() == monitor.check(scores, X).to_dict()


@pytest.mark.parametrize("share", [1, 0.5])
def test_scores_joined_to_the_wrong_rows_are_a_fault(shops, share):
    monitor, (scores, y, X) = Monitor().fit(*shops(2000)), shops(2000, seed=1)
    moved = int(share * 2000)
    scores = np.r_[np.roll(scores[:moved], 1), scores[moved:]]
    with pytest.warns(UnknotWarning, match="no longer follow"):
        check = monitor.check(scores, X)
    assert check.shift.cause == "measurement"
    truth = accuracy_score(y, scores > 0.5)
    assert check.metrics["accuracy"].value == pytest.approx(truth, abs=0.04)


def test_misjoined_scores_of_many_classes_are_a_fault(calibrated):
    (old, y), (new, _) = calibrated(1000), calibrated(500, seed=1)
    monitor = Monitor().fit(old, y, X=np.log(old))
    assert monitor.check(new, np.log(new)).shift.cause == "none"
    with pytest.warns(UnknotWarning, match="no longer follow"):
        assert monitor.check(new[::-1], np.log(new)).shift.cause == "measurement"


@pytest.mark.filterwarnings("ignore:Every row has the same score")
@pytest.mark.parametrize("rule", ["precision<0.5", "f1<0.5", "auc<0.6", "balanced_accuracy<0.6"])
@pytest.mark.parametrize("stuck_at", [0.0, 0.2, 1.0])
def test_a_dead_model_fires_its_alert(scored, rule, stuck_at):
    monitor = Monitor(alerts=rule).fit(*scored(600))
    assert [alert.rule for alert in monitor.check(np.full(200, stuck_at)).alerts] == [rule]


def test_a_few_quiet_rows_are_no_dead_model(scored):
    monitor = Monitor(alerts="precision<0.5").fit(*scored(600))
    with pytest.warns(UnknotWarning, match="not checked"):
        assert not monitor.check([0.1, 0.2, 0.05]).alerts
    assert monitor.check(np.linspace(0, 0.4, 200)).alerts[0].is_silent


@pytest.mark.parametrize("labelled", ["older", "shops"])
def test_labels_on_one_part_of_a_log_do_not_speak_for_the_rest(shops, labelled):
    parts = shops(1000, seed=1), shops(1000, web=0.9, seed=2)
    scores, y = (np.concatenate([part[k] for part in parts]) for k in (0, 1))
    X = pd.concat([part[2] for part in parts])
    monitor = Monitor().fit(*shops(3000, web=0.4))
    has_label = np.arange(2000) < 1000 if labelled == "older" else X.channel == "shop"
    with pytest.warns(UnknotWarning, match="unlike the others"):
        check = monitor.check(scores, X, np.where(has_label, y, None))
    found, truth = check.metrics["accuracy"], accuracy_score(y, scores > 0.5)
    assert found.low < truth < found.high
    assert found.value == pytest.approx(truth, abs=0.04)


def test_a_saved_monitor_holds_no_rare_string_and_no_rows_own_number(shops, tmp_path):
    scores, y, X = shops(1200)
    X = X.assign(doctor=[f"dr-{row % 150}-x" for row in range(1200)], pay=X.noise * 9871.3)
    monitor = Monitor().fit(scores, y, X).update(scores[:300], y[:300], X[:300])
    unknot.save(monitor, tmp_path / "monitor.unknot")
    with zipfile.ZipFile(tmp_path / "monitor.unknot") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert json.dumps("web").encode() in content
    assert b"dr-" not in content
    assert not any(value.tobytes() in content for value in X.pay.to_numpy())
