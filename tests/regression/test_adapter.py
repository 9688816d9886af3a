"""`RegressionAdapter`, on shifts whose truth is known."""

import json
import zipfile

import numpy as np
import pytest
from safetensors.numpy import load
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import unknot
from unknot import InputError, RegressionAdapter


def error(predicted, y):
    return np.abs(predicted - y).mean()


def covered(ends, y):
    return np.mean((ends[:, 0] <= y) & (y <= ends[:, 1]))


def holds(interval, truth):
    return interval.low <= truth <= interval.high


def labelled(picked, y):
    labels = np.full(len(y), np.nan)
    labels[picked.rows] = y[picked.rows]
    return {"y_target": labels, "picked": picked}


def own_pipeline():
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    return make_pipeline(columns, Ridge())


@parametrize_with_checks([RegressionAdapter()])
@pytest.mark.filterwarnings("ignore")
def test_it_is_a_scikit_learn_regressor(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def unshifted(houses):
    Xt, yt = houses(3000, 1)
    return RegressionAdapter().fit(*houses(2000, 0), X_target=Xt), Xt, yt


def test_no_shift_is_left_alone_and_gets_a_narrow_range(unshifted):
    model, Xt, yt = unshifted
    assert (model.shift_.cause, model.adapted_) == ("none", False)
    assert holds(model.estimated_error_, error(model.predict(Xt), yt))
    assert model.estimated_error_.high < 1.25 * model.estimated_error_.low


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_intervals_cover_their_level_in_small_and_large_houses(unshifted, level):
    model, Xt, yt = unshifted
    ends, is_large = model.predict_interval(Xt, level), (Xt.area > Xt.area.median()).to_numpy()
    for rows in (is_large, ~is_large):
        assert covered(ends[rows], yt[rows]) == pytest.approx(level, abs=0.15 * (1 - level) + 0.02)
    assert np.ptp(ends[is_large], axis=1).mean() > 1.5 * np.ptp(ends[~is_large], axis=1).mean()


def test_a_new_population_is_not_standardised_and_its_larger_error_is_foreseen(houses):
    Xt, yt = houses(1500, 1, larger=0.35)
    model = RegressionAdapter().fit(*houses(1500, 0), X_target=Xt)
    assert not model.adapted_
    assert model.shift_.columns[0].name == "area"
    assert holds(model.estimated_error_, error(model.predict(Xt), yt))
    assert model.estimated_error_.value > 1.4 * model.source_metrics_["mae"].value
    assert covered(model.predict_interval(Xt), yt) > 0.85


@pytest.fixture(scope="module")
def transferred(spectra):
    Xt, yt = spectra(300, 1, is_other=True)
    return RegressionAdapter().fit(*spectra(300, 0), X_target=Xt), Xt, yt


def test_a_calibration_is_transferred_to_rows_that_fit_never_saw(transferred, spectra):
    model, (X, y) = transferred[0], spectra(200, 2, is_other=True)
    assert model.shift_.cause != "population"
    assert error(model.predict(X), y) < error(model.predict_source_only(X), y) / 2
    assert "standardising: applied" in model.assess(transferred[1]).to_html()
    np.testing.assert_allclose(model.predict(X[:1]), model.predict(X)[:1])


def test_a_transfer_spares_rows_of_the_old_instrument(transferred, spectra):
    X, _ = spectra(100, 2)
    np.testing.assert_allclose(transferred[0].predict(X), transferred[0].predict_source_only(X))


def test_expect_overrules_the_policy_both_ways(spectra, houses):
    Xt, _ = spectra(300, 1, is_other=True)
    assert not RegressionAdapter(expect="population").fit(*spectra(300, 0), Xt).adapted_
    Xt, yt = houses(600, 1)
    Xt["distance"] += 6
    model = RegressionAdapter(expect="measurement").fit(*houses(600, 0), Xt)
    assert error(model.predict(Xt), yt) < 0.7 * error(model.predict_source_only(Xt), yt)


def test_the_blend_does_not_explode_off_its_support(spectra):
    X, y = spectra(300, 0)
    wild = X + np.random.default_rng(0).normal(0, 10, X.shape)
    assert np.abs(LinearRegression().fit(X, y).predict(wild)).max() > 10
    predicted = RegressionAdapter().fit(X, y).predict(wild)
    assert y.min() - 1 < predicted.min() < predicted.max() < y.max() + 1


@pytest.mark.parametrize("start", ["ours", "pipeline", "frozen"])
def test_a_column_in_another_unit_is_repaired(houses, start):
    estimator = None if start == "ours" else own_pipeline()
    if start == "frozen":
        estimator = FrozenEstimator(estimator.fit(*houses(500, 5)))
    Xt, yt = houses(1000, 1)
    Xt["distance"] *= 1000
    model = RegressionAdapter(estimator).fit(*houses(1000, 0), Xt)
    column = model.shift_.columns[0]
    assert (column.name, column.fault, column.remedy) == ("distance", "unit", "repaired")
    after, before = error(model.predict(Xt), yt), error(model.predict_source_only(Xt), yt)
    assert after < 1.15 * model.source_metrics_["mae"].value < before
    assert model.estimated_gain_.value == pytest.approx(before - after, rel=0.15)
    assert covered(model.predict_interval(Xt), yt) == pytest.approx(0.9, abs=0.04)
    if start == "frozen":
        np.testing.assert_array_equal(model.predict_source_only(Xt), estimator.predict(Xt))


def test_an_emptied_column_is_done_without(houses):
    Xt, yt = houses(1000, 1)
    Xt["age"] = np.nan
    model = RegressionAdapter().fit(*houses(1000, 0), Xt)
    assert model.shift_.columns[0].remedy == "left out"
    assert holds(model.estimated_error_, error(model.predict(Xt), yt))


@pytest.mark.parametrize("kind", ["skewed", "zero-heavy", "counts"])
def test_awkward_outcomes_need_no_preparation(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 4))
    signal = np.exp(X[:, 0] + 0.5 * X[:, 1])
    y = {
        "skewed": 1e6 * signal * rng.lognormal(0, 0.4, 4000),
        "zero-heavy": signal * rng.gamma(4, 1, 4000) * (X[:, 0] + rng.normal(0, 0.3, 4000) > 0.7),
        "counts": rng.poisson(signal),
    }[kind]
    model = RegressionAdapter().fit(X[:2000], y[:2000], X[2000:])
    predicted, ends, y = model.predict(X[2000:]), model.predict_interval(X[2000:]), y[2000:]
    assert error(predicted, y) < 0.7 * error(np.median(y), y)
    assert predicted.mean() == pytest.approx(y.mean(), rel=0.15)
    assert ends.min() >= 0
    assert 0.87 < covered(ends, y) < 0.97


def test_the_unit_of_the_outcome_changes_nothing_else(houses):
    (X, y), (Xt, _) = houses(400, 0), houses(400, 1, larger=0.2)
    usual, tiny = (RegressionAdapter().fit(X, unit * y, Xt) for unit in (1, 2.0**-40))
    np.testing.assert_allclose(tiny.predict_interval(Xt) * 2**40, usual.predict_interval(Xt), 1e-3)


def test_ten_labels_remove_an_offset(houses):
    (X, y), (Xt, yt) = houses(1000, 0), houses(1000, 1)
    first = RegressionAdapter().fit(X, y, Xt)
    errors, held = [], []
    for seed in range(6):
        model = RegressionAdapter().fit(X, y, Xt, **labelled(first.pick(Xt, 10, seed), yt + 100))
        errors.append(error(model.predict(Xt), yt + 100))
        assert model.shift_.meaning_changed
        gain, true = model.estimated_gain_, error(first.predict(Xt), yt + 100) - errors[-1]
        assert gain.low > 0
        held.append(gain.low < true < gain.high)
    assert sum(held) >= 5
    assert np.mean(errors) < 1.25 * error(first.predict(Xt), yt)


def test_intervals_from_labels_keep_their_promise_over_repeated_draws(houses):
    (X, y), (Xt, yt) = houses(200, 0), houses(1500, 1, larger=0.2)
    yt = 1.2 * yt + 0.5 * Xt.age.to_numpy()
    first, shares, held = RegressionAdapter("linear").fit(X, y, Xt), [], []
    for seed in range(12):
        given = labelled(first.pick(Xt, 100, seed), yt)
        model = RegressionAdapter("linear").fit(X, y, Xt, **given)
        shares.append(covered(model.predict_interval(Xt), yt))
        held.append(holds(model.estimated_error_, error(model.predict(Xt), yt)))
    assert 0.87 < np.mean(shares) < 0.93
    assert sum(held) >= 10


@pytest.mark.parametrize("n", [1, 2, 3])
def test_the_fewest_labels_give_a_wide_answer(houses, n):
    (X, y), (Xt, yt) = houses(200, 0), houses(200, 1)
    model = RegressionAdapter().fit(X, y, Xt, y_target=[*yt[:n], *[None] * (200 - n)])
    assert np.isfinite(model.predict_interval(Xt)).all()
    assert model.estimated_error_.high > 5 * model.estimated_error_.low


def test_a_second_round_of_picks_joins_the_first(unshifted):
    model, Xt, _ = unshifted
    first = model.pick(Xt, 40)
    both = first + model.pick(Xt, 60, after=first)
    assert len(set(both.rows)) == 100
    assert np.histogram(
        model.predict(Xt.iloc[first.rows]), np.quantile(model.predict(Xt), [0, 0.5, 1])
    )[0].tolist() == [20, 20]


def test_stacked_target_outcomes_are_never_read(spectra):
    (X, y), (Xt, yt) = spectra(100, 0), spectra(100, 1, is_other=True)
    apart, domains = RegressionAdapter().fit(X, y, Xt).predict(Xt), np.repeat([0, -1], 100)
    for hidden in (yt, np.nan * yt):
        model = RegressionAdapter().fit(np.r_[X, Xt], np.r_[y, hidden], sample_domain=domains)
        np.testing.assert_array_equal(model.predict(Xt), apart)


def test_a_pipeline_transforms_the_target_too(spectra):
    (X, y), (Xt, yt) = spectra(200, 0), spectra(200, 1)
    pipeline = unknot.make_pipeline(StandardScaler(), RegressionAdapter()).fit(X, y, X_target=Xt)
    assert pipeline[-1].shift_.cause == "none"
    assert pipeline.score(Xt, yt) > 0.95


def test_words_and_sparse_rows_are_learnt_from(houses, tmp_path):
    rng, (X, y) = np.random.default_rng(0), houses(1200, 0)
    words = np.array([f"{a}{b}" for a in ("lo", "ka", "mi", "su", "te", "ro") for b in "bcdfghjk"])
    X["notes"] = [" ".join(rng.choice(words, 9)) + " with a pool" * (i % 2) for i in range(1200)]
    y = y + 200 * (np.arange(1200) % 2)
    model = RegressionAdapter().fit(X[:800], y[:800], X[800:])
    unknot.save(model, tmp_path / "words.unknot")
    assert error(unknot.load(tmp_path / "words.unknot").predict(X[800:]), y[800:]) < 40

    wide = sparse.random_array((900, 6000), density=0.002, rng=rng).tolil()
    wide[::2, 0], y = 1, 5.0 * (np.arange(900) % 2 == 0) + rng.normal(0, 0.1, 900)
    X, Xt = wide.tocsr()[:600], wide.tocsr()[600:]
    model = RegressionAdapter().fit(X, y[:600], Xt, y_target=[*y[600:620], *[None] * 280])
    assert error(model.predict(Xt), y[600:]) < 0.7


@pytest.mark.parametrize("n_labels", [0, 30])
def test_a_saved_model_predicts_alike_and_holds_no_row(transferred, spectra, tmp_path, n_labels):
    (model, Xt, yt), (X, y) = transferred, spectra(300, 0)
    if n_labels:
        model = RegressionAdapter().fit(X, y, Xt, **labelled(model.pick(Xt, n_labels), yt))
    unknot.save(model, path := tmp_path / "model.unknot")
    loaded = unknot.load(path)
    np.testing.assert_array_equal(loaded.predict_interval(Xt), model.predict_interval(Xt))
    assert json.dumps(loaded.assess(Xt).to_dict()) == json.dumps(model.assess(Xt).to_dict())
    with zipfile.ZipFile(path) as archive:
        [name] = [name for name in archive.namelist() if name.endswith(".safetensors")]
        stored = np.concatenate([array.ravel() for array in load(archive.read(name)).values()])
    assert np.isin(np.r_[X.ravel(), Xt.ravel(), y, yt], stored).mean() < 0.001


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"y": ["cheap"] * 60}, "'cheap' in row 0"),
        ({"y": [1.0] * 7 + [np.inf] * 53}, "infinite in row 7"),
        ({"y": [1.0, 1e200] * 30}, "too large"),
        ({"y": [2.5] * 60}, "only one value"),
        ({"y": [1.0, None] * 30}, "no value .* in row 1"),
        ({"y_target": [1.0]}, "60 rows"),
        ({"y_target": ["high"] * 60}, "y_target holds 'high'"),
        ({"estimator": LogisticRegression()}, "regressor"),
        ({"expect": "class_mix"}, "expect"),
    ],
)
def test_bad_input_is_named(houses, change, words):
    X, y = houses(60, 0)
    settings = {name: change[name] for name in ("estimator", "expect") if name in change}
    with pytest.raises(InputError, match=words):
        RegressionAdapter(**settings).fit(X, change.get("y", y), X, y_target=change.get("y_target"))


def test_a_classifier_points_to_the_regressor(houses):
    with pytest.raises(InputError, match="RegressionAdapter"):
        unknot.JCPOT().fit(*houses(60, 0))
