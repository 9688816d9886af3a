"""A class that the source lacks is found, counted as errors, and learnt from a few labels."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import unknot
from unknot import AutoAdapter, InputError

NAMES = np.array(["cat", "dog", "hare", "lynx"])


def animals(counts, seed):
    """Each class lies 5 standard deviations out along an axis of its own."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(range(4), counts))
    X = 5 * np.eye(4, 6)[y] + rng.normal(size=(len(y), 6))
    return pl.DataFrame(X, schema=[*"abcdef"]), NAMES[y]


X, y = animals([300, 300, 300, 0], 0)
T, truth = animals([250, 250, 250, 250], 1)


@pytest.fixture(scope="module")
def model():
    return AutoAdapter().fit(X, y, T)


def test_its_share_is_found_and_counts_as_errors(model):
    share, accuracy = model.new_class_share_, model.estimated_accuracy_
    assert model.shift_.cause == "new_class"
    assert 0 < share.low <= 0.25 <= share.high
    assert share.value == pytest.approx(0.25, abs=0.05)
    assert accuracy.value == pytest.approx(model.score(T, truth), abs=0.05)
    assert_allclose(model.proportions_, 1 / 3, atol=0.03)
    assert model.shift_.traits[0].name.startswith(("d ≥", "d >"))
    balanced = model.assess(T).metrics["balanced_accuracy"]
    assert balanced.low <= balanced_accuracy_score(truth, model.predict(T)) <= balanced.high


def test_rows_never_seen_are_judged_one_at_a_time(model, tmp_path):
    later, labels = animals([50, 50, 50, 50], 2)
    novelty, sets = model.novelty(later), model.predict_set(later)
    assert roc_auc_score(labels == "lynx", novelty) > 0.99
    assert_allclose(model.novelty(later[3:4]), novelty[3:4], atol=1e-4)
    assert_array_equal(~sets.any(axis=1), novelty > 0.5)
    assert (model.error_chances(later) >= novelty - 1e-9).all()
    unknot.save(model, tmp_path / "model.unknot")
    assert_allclose(unknot.load(tmp_path / "model.unknot").novelty(later), novelty)


def test_unknown_labels_the_new_rows_and_no_others():
    predicted = AutoAdapter(unknown="other").fit(X, y, T).predict(T)
    assert np.mean(predicted == np.where(truth == "lynx", "other", truth)) > 0.95
    same, _ = animals([300, 300, 300, 0], 3)
    assert "other" not in AutoAdapter(unknown="other").fit(X, y, same).predict(same)


def test_checking_the_doubtful_rows_buys_what_is_said(model):
    is_right, chances = model.predict(T) == truth, model.error_chances(T)
    triage = model.assess(T).triage
    assert len(triage) >= 3
    for checked, cutoff, rest in triage:
        assert np.mean(chances > cutoff) == pytest.approx(checked)
        assert (
            rest.low <= is_right[chances <= cutoff].mean() <= rest.high + 0.005
        )  # As it is shown.


@pytest.mark.parametrize("change", ["none", "class mix", "drift", "population"])
def test_other_shifts_are_no_new_class(change):
    announced = 0
    for seed in range(5):
        rows, _ = animals(
            [600, 200, 100, 0] if change == "class mix" else [300] * 3 + [0], seed + 5
        )
        if change == "drift":
            rows = rows * 1.3 + 1
        elif change == "population":
            rows = rows.filter(pl.col("e") + pl.col("f") > 0)
        announced += AutoAdapter("linear").fit(X, y, rows).new_class_share_.low > 0
    assert announced == 0


def test_a_user_who_expects_one_gets_it_under_drift_too():
    model = AutoAdapter(expect="new_class").fit(X, y, T * 1.2 + 0.7)
    assert model.new_class_share_.low > 0
    assert roc_auc_score(truth == "lynx", model.novelty(T * 1.2 + 0.7)) > 0.95


def test_one_that_is_expected_in_vain_leaves_the_truth_in_range():
    rows, labels = animals([300, 300, 300, 0], 3)
    model = AutoAdapter(expect="new_class").fit(X, y, rows)
    said = model.assess(rows).metrics["balanced_accuracy"]
    assert said.low <= balanced_accuracy_score(labels, model.predict(rows)) <= said.high + 0.005


def test_units_that_are_not_alike_hide_nothing():
    assert AutoAdapter().fit(X, y, T, groups=np.arange(len(y)) // 3).new_class_share_.low > 0


def test_other_rows_are_not_given_the_targets_verdict(model):
    assert model.assess(T.reverse()).new_class_share == model.new_class_share_
    with pytest.raises(InputError, match="not the target rows"):
        model.assess(animals([250, 250, 250, 250], 9)[0])


def test_texts_of_a_new_topic_are_found():
    rng = np.random.default_rng(0)

    def texts(topics, n):
        drawn = rng.choice(topics, n)
        words = [" ".join(f"{t}{k}" for k in rng.integers(25, size=10)) for t in drawn]
        return pl.DataFrame({"text": [f"This is a note about {w}" for w in words]}), drawn

    rows, labels = texts(["sport", "money", "food", "music"], 600)
    model = AutoAdapter().fit(*texts(["sport", "money", "food"], 600), rows)
    assert roc_auc_score(labels == "music", model.novelty(rows)) > 0.95


def test_picked_labels_teach_the_class(model):
    picked, labels = model.pick(T, 80), np.full(len(T), None)
    labels[picked.rows] = truth[picked.rows]
    taught = AutoAdapter().fit(X, y, T, y_target=labels, picked=picked)
    assert_array_equal(taught.classes_, NAMES)
    assert taught.score(T, truth) > 0.95
    assert taught.proportions_[3] == pytest.approx(0.25, abs=0.05)
    assert taught.new_class_share_.low == 0


@pytest.mark.parametrize(
    ("slips", "advice"),
    [
        (["Dog"] * 9, "Did you mean 'dog'"),
        (["lynx"], "One row"),
        (["hares", "hares"], "Did you mean 'hare'"),
        (["lynx"] * 5 + ["lynxx"], "Did you mean 'lynx'"),
        (["dgo", "dgo"], "Did you mean 'dog'"),
        (["n/a"] * 3, "Write None"),
        ([7, 7, 7], "as the classes are written"),
    ],
)
def test_a_slip_is_no_new_class(slips, advice):
    labels = [*y[:20].tolist(), *slips]
    with pytest.raises(InputError, match=advice):
        AutoAdapter().fit(X, y, X[: len(labels)], y_target=labels)


def test_a_monitor_finds_it_and_labels_overrule_the_estimate():
    own = LogisticRegression().fit(*animals([100, 100, 100, 0], 4))
    monitor = unknot.Monitor().fit(own.predict_proba(X), y, X)
    found = monitor.check(own.predict_proba(T), T)
    assert found.shift.cause == "new_class"
    assert found.metrics["accuracy"].value == pytest.approx(own.score(T, truth), abs=0.05)
    assert roc_auc_score(truth == "lynx", found.rows["novelty"]) > 0.99
    assert found.rows["set"].is_null().mean() == pytest.approx(0.25, abs=0.05)
    assert monitor.check(own.predict_proba(T)).new_class_share is None
    with pytest.warns(unknot.DataWarning, match="lynx"):
        measured = monitor.check(own.predict_proba(T), T, y=truth)
    assert measured.new_class_share == unknot.Interval(0.25, 0.25, 0.25)


def test_jcpot_makes_no_room_for_it():
    known = truth != "lynx"
    with pytest.warns(unknot.AssumptionWarning, match="2[4-6]% of the target"):
        model = unknot.JCPOT().fit(X, y, T.with_columns(pl.col("a") + 2.0 * pl.Series(~known)))
    assert_allclose(model.proportions_, 1 / 3, atol=0.03)
    assert model.score(T.filter(known), truth[known]) > 0.98


def test_jcpot_takes_no_class_that_has_grown_for_a_new_one(blobs, recwarn):
    for seed in range(30):
        X, y, X_target, _ = blobs([0.2, 0.8], [0.93, 0.07], gap=3 + seed % 4, m=200, seed=seed)
        unknot.JCPOT(0.1).fit(X, y, X_target)
    assert not [each for each in recwarn if "lies apart" in str(each.message)]
