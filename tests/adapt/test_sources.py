"""Named sources are scored, weighed and rehearsed on, and repeated units count once."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import unknot
from unknot import AutoAdapter, DataWarning, InputError, RegressionAdapter
from unknot.data._folds import inflation

SITES = np.repeat(["east", "north", "south", "west"], 400)


def rows(n, seed, offsets=0.0, slopes=(2.0, -2.0, 1.0)):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    logits = np.sum(X * slopes, axis=1) + offsets
    return X, (rng.random(n) < expit(logits)).astype(int), logits + rng.normal(size=n) / 2


def test_like_sources_have_like_scores_and_no_entanglement(tmp_path):
    X, y, _ = rows(1600, 0)
    sources = (model := AutoAdapter().fit(X, y, sample_domain=SITES)).sources_
    assert list(sources) == ["east", "north", "south", "west"]
    for source in sources.values():
        assert (source.rows, source.weight, source.note) == (400, pytest.approx(0.25), "")
        assert source.left_out_score == pytest.approx(0.84, abs=0.05)
        assert source.entanglement < 0.08
    unknot.save(model, tmp_path / "model.unknot")
    assert unknot.load(tmp_path / "model.unknot").sources_ == sources


@pytest.mark.parametrize("fault", ["inverted", "scrambled", "constant or rescaled"])
@pytest.mark.parametrize("adapter", [AutoAdapter, RegressionAdapter])
def test_a_source_with_bad_labels_is_named_and_left_out(adapter, fault):
    X, classes, amounts = rows(1600, 1)
    y = classes if adapter is AutoAdapter else amounts
    is_bad, T = SITES == "north", rows(300, 2)[0]
    y[is_bad] = {"inverted": 1 - y[is_bad], "scrambled": np.roll(y[is_bad], 1)}.get(
        fault, 0 if adapter is AutoAdapter else 1000 * y[is_bad]
    )
    with pytest.warns(DataWarning, match="'north'"):
        model = adapter("linear").fit(X, y, T, SITES)
    assert [s.weight for s in model.sources_.values()] == pytest.approx([1 / 3, 0, 1 / 3, 1 / 3])
    assert "'north'" in str(model.assess(T))
    without = adapter("linear").fit(X[~is_bad], y[~is_bad], T, SITES[~is_bad])
    assert np.mean(np.isclose(model.predict(T), without.predict(T), atol=0.05)) > 0.97


def test_a_source_that_was_chosen_by_its_class_stays():
    X, y, _ = rows(1600, 11)
    sites = np.where((y == 1) & (SITES == "north"), "cases", np.roll(SITES, 1)[::-1])
    sites[(SITES == "north") & (y == 0)] = "east"
    assert all(s.weight for s in AutoAdapter("linear").fit(X, y, None, sites).sources_.values())


@pytest.mark.parametrize("count", [4, 10, 100])
def test_luck_among_like_sources_is_no_loss(count):
    model = AutoAdapter("linear").fit(*rows(1600, count)[:2], None, np.arange(1600) % count)
    assert "about as well" in str(model.sources_)


@pytest.mark.parametrize(
    "written",
    [
        lambda days: days,
        lambda days: days.tz_localize("Asia/Tokyo"),
        lambda days: days.strftime("%Y%m%d"),
        lambda days: days.strftime("%Y-%m-%dT09:00+02:00"),
        lambda days: days.date,
    ],
)
def test_a_day_is_that_day_however_it_is_held(written):
    days = written(pd.to_datetime(["2020-01-01", "2020-03-05"]).repeat(100))
    model = AutoAdapter("linear").fit(*rows(200, 0)[:2], sample_time=days)
    assert list(model.sources_) == ["2020-01-01", "2020-03-05"]


def test_a_pipeline_hands_on_times_and_units():
    pipeline = unknot.make_pipeline(StandardScaler(), AutoAdapter("linear"))
    pipeline.fit(*rows(200, 0)[:2], sample_time=np.repeat([1, 2], 100), groups=np.arange(200) // 2)
    assert pipeline[-1].sources_.in_time


def test_sites_whose_labels_differ_widen_a_range_that_no_shift_would():
    """The features are alike everywhere, so only a rehearsal can show what a new site costs."""
    X, y, _ = rows(1600, 3, offsets=np.repeat([-2.5, 2.5, 2.0, -2.0], 400))
    X = np.c_[X, np.zeros(1600)]
    T, truth, _ = rows(1500, 4, offsets=3.0)
    T = np.c_[T, np.zeros(1500)]
    pooled, named = (AutoAdapter("linear").fit(X, y, T, sites) for sites in (None, SITES))
    true = named.score(T, truth)
    assert true < pooled.estimated_accuracy_.low
    assert named.estimated_accuracy_.low <= true
    assert "because the labels differ" in str(named.sources_)
    assert min(source.entanglement for source in named.sources_.values()) > 0.3


def test_a_monitor_rehearses_too():
    own = LogisticRegression().fit(*rows(2000, 5)[:2])
    X, y, _ = rows(1600, 3, offsets=np.repeat([0, 0, 0, 3.0], 400))
    T, truth, _ = rows(1500, 4, offsets=3.0)
    sites = np.repeat(["b", "c", "d", "a"], 400)
    checks = [
        unknot.Monitor()
        .fit(own.predict_proba(X), y, X, sample_domain=given)
        .check(own.predict_proba(T), T)
        for given in (None, sites)
    ]
    pooled, named = (check.metrics["accuracy"] for check in checks)
    assert named.low <= own.score(T, truth) < pooled.low


@pytest.mark.parametrize("turn", [0.0, 2.5])
def test_older_rows_fade_only_where_the_rule_has_moved(turn):
    angles, days = np.linspace(0, turn, 2000), pd.date_range("2025-01-01", periods=2000, freq="4h")
    X, y, _ = rows(2000, 6, slopes=3 * np.c_[np.cos(angles), np.sin(angles), 0 * angles])
    T, truth, _ = rows(1000, 7, slopes=3 * np.array([np.cos(turn), np.sin(turn), 0]))
    model = AutoAdapter("linear").fit(X, y, T, sample_time=days)
    first, *_, last = model.sources_.values()
    assert first.left_out_score is None
    assert next(iter(model.sources_)).startswith("2025-01-01")
    assert (last.weight > 3 * first.weight) == (turn > 0)
    gain = model.score(T, truth) - AutoAdapter("linear").fit(X, y, T).score(T, truth)
    assert gain > 0.08 if turn else abs(gain) < 0.01


def test_repeated_units_flatter_no_score_and_raise_no_alarm():
    def customers(seed):
        rng, units = np.random.default_rng(seed), np.arange(100).repeat(12)
        X, y, _ = rows(100, seed, slopes=(1, 0, 0))
        return X[units] + 0.02 * rng.normal(size=(1200, 3)), y[units], units

    held, alarms = [], []
    for seed in range(4):
        (X, y, units), (T, truth, _) = customers(seed), customers(seed + 50)
        model = AutoAdapter().fit(X, y, T, groups=units)
        assert model.source_metrics_["accuracy"].value < 0.8
        said = model.estimated_accuracy_
        held.append(said.low <= model.score(T, truth) <= said.high)
        alarms.append(model.shift_.kind != "none")
    assert AutoAdapter().fit(X, y, T).source_metrics_["accuracy"].value > 0.95
    assert sum(held) >= 3
    assert not any(alarms)


@pytest.mark.parametrize("adapter", [AutoAdapter, RegressionAdapter])
@pytest.mark.parametrize("layout", ["one", "a thousand", "tiny", "one class", "one time"])
def test_odd_sources_give_a_result(adapter, layout):
    X, classes, amounts = rows(2000, 8)
    given = {
        "one": {"sample_domain": ["only"] * 2000},
        "a thousand": {"sample_domain": np.arange(2000) // 2},
        "tiny": {"sample_domain": np.minimum(np.arange(2000) // 3, 2)},
        "one class": {"sample_domain": classes},
        "one time": {"sample_time": np.ones(2000)},
    }[layout]
    y, (T, truth, numbers) = classes if adapter is AutoAdapter else amounts, rows(500, 9)
    model = adapter("linear").fit(X, y, T, **given)
    assert sum(source.weight for source in model.sources_.values()) == pytest.approx(1)
    assert sum(source.rows for source in model.sources_.values()) == 2000
    assert model.score(T, truth if adapter is AutoAdapter else numbers) > 0.8
    assert model.assess(T).to_html()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sample_domain": ["a", None] * 50}, "sample_domain has no value in row 1"),
        ({"sample_time": [1.0, np.nan] * 50}, "sample_time has no value in row 1"),
        ({"sample_time": ["spring"] * 100}, "dates such as"),
        ({"groups": [1, 2]}, "100 rows but groups has 2"),
    ],
)
def test_origins_that_are_missing_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        AutoAdapter().fit(*rows(100, 0)[:2], **given)


def test_stacked_target_rows_take_their_times_and_units_along():
    X, y, _ = rows(600, 10)
    domains, times, units = np.repeat([0, 1, -1], 200), np.arange(600), np.arange(600) // 2
    stacked = AutoAdapter("linear").fit(X, y, None, domains, sample_time=times, groups=units)
    apart = AutoAdapter("linear").fit(
        X[:400], y[:400], X[400:], domains[:400], sample_time=times[:400], groups=units[:400]
    )
    assert_array_equal(stacked.predict_proba(X), apart.predict_proba(X))


def test_a_sources_entanglement_is_that_of_diagnose():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    y = np.argmax(
        2 * X + rng.gumbel(size=(2000, 3)) + [1.5, 0, 0] * (np.arange(2000) >= 1500)[:, None], 1
    )
    own, sites = LogisticRegression().fit(X[:1000], y[:1000]), np.arange(2000) // 500
    outputs = own.predict_proba(X)
    found = unknot.Monitor().fit(outputs, y, sample_domain=sites).sources_[3].entanglement
    whole = unknot.diagnose(outputs[:1500], y[:1500], outputs[1500:], y[1500:])
    assert found == pytest.approx(whole.label_entanglement, abs=0.05)
    assert found > 0.15


def test_copies_of_a_row_inflate_a_variance_by_their_number():
    values, weights = np.random.default_rng(0).normal(size=(300, 2)), np.ones(1500)
    assert inflation(values.repeat(5, 0), np.arange(1500) // 5, weights) == pytest.approx(5)
    assert inflation(np.ones((1500, 1)), np.arange(1500) // 5, weights) == 1
