import numpy as np
import pytest
from numpy.testing import assert_array_equal

import unknot
from unknot import AutoAdapter, InputError


@pytest.fixture(scope="module")
def task(blobs):
    return blobs([0.3, 0.3, 0.4], gap=4, n=300, m=600)


@pytest.fixture(scope="module")
def untaught(task):
    return AutoAdapter().fit(task.X, task.y, task.X_target)


def taught(task, truth, picked):
    labels = np.full(len(truth), None)
    labels[picked.rows] = truth[picked.rows]
    return AutoAdapter().fit(task.X, task.y, task.X_target, y_target=labels, picked=picked)


def test_classes_that_swapped_their_meaning_are_learnt_and_reported(task, untaught, tmp_path):
    truth = np.array([1, 0, 2])[task.y_target]
    model = taught(task, truth, untaught.pick(task.X_target, 60))
    before, after = (each.score(task.X_target, truth) for each in (untaught, model))
    assert before < 0.45 < 0.9 < after
    assert model.shift_.meaning_changed
    assert "meaning" in model.shift_.explanation
    assert model.estimated_accuracy_.value == pytest.approx(after, abs=0.06)
    assert 0 < model.estimated_gain_.low < after - before < model.estimated_gain_.high

    unknot.save(model, tmp_path / "model.unknot")
    loaded = unknot.load(tmp_path / "model.unknot")
    assert_array_equal(loaded.predict_proba(task.X_target), model.predict_proba(task.X_target))


def test_labels_that_agree_do_no_harm_over_two_rounds(task, untaught):
    first = untaught.pick(task.X_target, 30)
    model = taught(task, task.y_target, first + untaught.pick(task.X_target, 30, after=first))
    assert model.shift_.meaning_changed is False
    before, after = (each.score(task.X_target, task.y_target) for each in (untaught, model))
    assert after > before - 0.01


def test_rows_that_trained_the_model_do_not_flatter_it(task, untaught):
    picked = untaught.pick(task.X_target, 150)
    draws = np.random.default_rng(0).integers(3, size=(6, len(task.y_target)))
    values = [taught(task, noise, picked).estimated_accuracy_.value for noise in draws]
    # Three standard errors: one estimate from 150 labels of pure noise varies by 0.06.
    assert np.mean(values) == pytest.approx(1 / 3, abs=0.075)


@pytest.mark.filterwarnings("ignore::unknot.UnknotWarning")
@pytest.mark.parametrize("n", [0, 1, 2])
def test_next_to_no_labels_change_next_to_nothing(task, untaught, n):
    labels = np.where(np.arange(len(task.y_target)) < n, task.y_target, np.nan)
    model = AutoAdapter().fit(task.X, task.y, task.X_target, y_target=labels)
    assert np.mean(model.predict(task.X_target) == untaught.predict(task.X_target)) > 0.97


def test_labels_that_do_not_fit_the_target_are_refused(task, untaught):
    def fit(**options):
        AutoAdapter().fit(task.X, task.y, task.X_target, **options)

    with pytest.raises(InputError, match="600 rows but y_target has 5"):
        fit(y_target=task.y_target[:5])
    with pytest.raises(InputError, match="y_target holds 3"):
        fit(y_target=task.y_target + 1)
    with pytest.raises(InputError, match="Pass those too"):
        fit(picked=untaught.pick(task.X_target, 5))


@pytest.mark.parametrize("has_design", [True, False])
@pytest.mark.parametrize("kept", [[1], [0, 2]])
def test_labels_chosen_by_their_class_do_not_train(task, untaught, kept, has_design):
    picked, labels = untaught.pick(task.X_target, 100), np.full(len(task.y_target), None)
    rows = picked.rows[np.isin(task.y_target[picked.rows], kept)]
    labels[rows] = task.y_target[rows]
    with pytest.warns(unknot.UnknotWarning, match="not used"):
        model = AutoAdapter().fit(
            task.X, task.y, task.X_target, y_target=labels, picked=picked if has_design else None
        )
    assert_array_equal(model.predict_proba(task.X_target), untaught.predict_proba(task.X_target))


def test_after_labels_every_metric_is_measured_on_rows_that_were_held_out():
    rng = np.random.default_rng(0)
    X, X_target = rng.normal(size=(2, 400, 5))
    y_target = rng.random(400) < 0.3  # Nothing foretells it, so no model beats chance.
    labels = np.where(np.arange(400) < 200, y_target, None)
    model = AutoAdapter().fit(X, X[:, 0] > 0, X_target, y_target=labels)
    for metrics in (model.assess(X_target).metrics, model.metrics_of(X_target)):
        for name in ("balanced_accuracy", "roc_auc"):
            assert 0.3 < metrics[name].value < 0.58
        assert metrics["roc_auc"].width > 0.08


def test_after_labels_the_class_mix_has_their_interval():
    rng, held = np.random.default_rng(0), []
    y = np.r_[rng.choice(2, 500), rng.choice(3, 1500)]
    X, truth = rng.normal(size=(2000, 3)) + 1.5 * np.diag([1, 1, 3])[y], y[500:]
    for _ in range(6):
        labels = np.where(rng.permutation(1500) < 100, truth, None)
        model = unknot.AutoAdapter("linear").fit(X[:500], y[:500], X[500:], y_target=labels)
        mix, shares = model.assess(X[500:]).proportions, np.bincount(truth) / 1500
        held += [(mix.low < shares) & (shares < mix.high)]
    assert np.mean(held) > 0.8
