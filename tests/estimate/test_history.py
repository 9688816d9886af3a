"""A monitor's history, and the alerts that gather evidence over it."""

import datetime
import pickle

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit, softmax
from scipy.stats import binom, binomtest
from sklearn.metrics import f1_score, mean_absolute_error, recall_score

import unknot
from unknot import InputError, Monitor
from unknot.monitor._breaks import count_evidence
from unknot.monitor._detection import Fall, runs

DROP = "recall drops 0.1"


def model(X):
    amount, age = X["amount"].fill_null(20).to_numpy(), X["age"].to_numpy()
    is_web = (X["channel"] == "web").to_numpy()
    return expit(2 * np.log(amount + 1e-3) - 0.06 * age + 1.5 * is_web - 6)


def night(seed, n=400, missed=0.0, web=0.3, **spoilt):
    """``missed`` is the share of the web's rows that are frauds which nothing shows."""
    rng = np.random.default_rng(seed)
    X = pl.DataFrame(
        {
            "amount": rng.lognormal(3, 1, n),
            "age": rng.integers(18, 80, n),
            "channel": np.where(rng.random(n) < web, "web", rng.choice(["shop", "post"], n)),
            "noise": rng.normal(size=n),
        }
    )
    y = rng.random(n) < model(X) + missed * (X["channel"] == "web").to_numpy()
    X = X.with_columns(**spoilt)
    return {"outputs": model(X), "X": X, "y": y}


def unlabelled(rows):
    return rows | {"y": None}


def fitted(*alerts, n=5000, **options):
    return Monitor(0.3, alerts=alerts, **options).fit(**night(10**6, n))


def day(number):
    return datetime.date(2026, 3, 1) + datetime.timedelta(number)


def test_any_order_of_arrival_gives_one_history(tmp_path):
    nights = [night(k, missed=0.5 * (k > 1)) for k in range(5)]
    nights[4] = unlabelled(nights[4])
    orderly, jumbled = (fitted(DROP, "broken", segments=["channel"]) for _ in "12")
    for k, rows in enumerate(nights):
        orderly.observe(period=day(k), **rows)
    half = nights[2] | {
        "y": [label if row % 2 else None for row, label in enumerate(nights[2]["y"])]
    }
    jumbled.update(**night(9, missed=0.9))
    for k, rows in [(4, nights[4]), (2, unlabelled(nights[2])), (2, half), *enumerate(nights[:4])]:
        jumbled.observe(period=str(day(k)), **rows)
    unknot.save(jumbled, tmp_path / "m.unknot")
    jumbled = pickle.loads(pickle.dumps(unknot.load(tmp_path / "m.unknot")))
    jumbled.observe(period=np.datetime64(day(1), "ns"), **nights[1])
    assert_frame_equal(jumbled.history(), orderly.history(), check_exact=True)
    assert jumbled.incidents() == orderly.incidents() != []


def test_the_history_has_the_labels_figure_with_an_interval_for_the_system():
    monitor, rows = fitted(), night(1)
    assert monitor.history().columns == [
        "period",
        "segment",
        "metric",
        "value",
        "low",
        "high",
        "basis",
        "rows",
    ]
    found = monitor.observe(period="2026-03", **rows).metrics["recall"]
    [kept] = monitor.history().filter(metric="recall").to_dicts()
    hits = rows["outputs"][rows["y"]] >= 0.3
    wilson = binomtest(hits.sum(), len(hits)).proportion_ci(method="wilson")
    assert [kept[name] for name in ("period", "segment", "basis")] == ["2026-03", "all", "labels"]
    assert kept["value"] == found.value == pytest.approx(hits.mean())
    assert [kept["low"], kept["high"]] == [found.low, found.high] == pytest.approx(wilson, abs=0.01)


def test_the_file_does_not_grow_with_a_periods_rows(tmp_path):
    sizes = []
    for n in (200, 20_000):
        monitor = fitted(n=500)
        monitor.observe(period=1, **night(1, n))
        unknot.save(monitor, path := tmp_path / f"{n}.unknot")
        sizes.append(path.stat().st_size)
    assert abs(sizes[1] - sizes[0]) < 300


def test_a_period_that_shrinks_or_is_of_another_kind_is_spoken_of():
    monitor = fitted(n=500)
    monitor.observe(period=day(0), **night(1))
    with pytest.warns(unknot.DataWarning, match="more rows or labels"):
        monitor.observe(period=day(0), **unlabelled(night(1)))
    for other in (7, "2026-03"):
        with pytest.raises(InputError, match="Name every period alike"):
            monitor.observe(period=other, **night(2))
    assert monitor.history().select("period", "basis").unique().rows() == [
        (str(day(0)), "estimate")
    ]


def test_a_fall_that_only_labels_show_is_told_held_and_cleared():
    monitor = fitted(DROP, "broken", segments="channel")
    for k in range(9):
        found = monitor.observe(period=day(k), **night(k, missed=0.4 * (k >= 3)))
        assert k >= 3 or not found.alerts
    whole, web = sorted(found.alerts, key=lambda alert: alert.segment or "")
    fallen = [night(k, missed=0.4) for k in range(3, 9)]
    hits = np.concatenate([rows["outputs"][rows["y"]] >= 0.3 for rows in fallen])
    assert (whole.since, whole.basis, web.segment) == (str(day(3)), "labels", "channel=web")
    assert whole.value == pytest.approx(hits.mean(), abs=0.01)
    assert "channel=web makes" in whole.cause

    # The rows look well, but the labels have shown that they mislead.
    for k in range(9, 13):
        found = monitor.observe(period=day(k), **unlabelled(night(k, missed=0.4)))
        assert len(found.alerts) == 2
    assert found.metrics["recall"].low < hits.mean() < found.metrics["recall"].high
    assert found.metrics["recall"].high < monitor.metrics_["recall"].value
    spoilt = night(12, missed=0.4, amount=pl.col("amount") * 1000)
    assert monitor.observe(period=day(12), **unlabelled(spoilt)).metrics["recall"].high > 0.99
    monitor.observe(period=day(12), **unlabelled(night(12, missed=0.4)))
    ended = [monitor.observe(period=day(k), **night(k)).cleared for k in range(13, 22)]
    assert sum(map(len, ended)) == 2
    assert all("cleared in 2026-03" in str(one) for one in monitor.incidents())


def test_picked_labels_alone_show_a_fall():
    monitor = fitted(DROP)
    for k in range(8):
        rows = night(k, 2000, missed=0.6)
        picked, y = monitor.pick(rows["outputs"], 100, rows["X"]), np.full(2000, None)
        y[picked.rows] = rows["y"][picked.rows]
        found = monitor.observe(period=k, picked=picked, **rows | {"y": y})
    [alert] = found.alerts
    assert alert.low < recall_score(rows["y"], rows["outputs"] >= 0.3) < alert.high


def test_estimates_alone_raise_an_alert_and_labels_overrule_them():
    def rows(seed, unsure, n=2000):
        rng = np.random.default_rng(seed)
        is_new = rng.random(n) < unsure
        scores = np.where(is_new, rng.uniform(0.4, 0.6, n), rng.beta(0.2, 0.2, n))
        return {"outputs": scores, "X": pl.DataFrame({"new": is_new}), "y": rng.random(n) < scores}

    monitor = Monitor(alerts=["accuracy drops 0.1"]).fit(**rows(0, 0.1, 8000))
    [alert] = monitor.observe(period=1, **unlabelled(later := rows(1, 0.9))).alerts
    assert (alert.basis, "'new'" in alert.cause) == ("estimate", True)
    assert not monitor.observe(period=1, **later | {"y": later["outputs"] > 0.5}).alerts
    assert not monitor.observe(period=2, **unlabelled(rows(2, 0.9))).alerts


@pytest.mark.parametrize(
    ("spoilt", "column", "words"),
    [
        ({"amount": pl.lit(None, pl.Float64)}, "amount", "is empty in 100%"),
        ({"amount": 20.0}, "amount", "has one value in 100%"),
        (
            {"amount": pl.when(pl.col("noise") > 0).then("amount").otherwise(0)},
            "amount",
            "one value",
        ),
        ({"amount": pl.col("amount") * 100}, "amount", "about 100 times"),
        ({"age": pl.col("age") / 10}, "age", "about 0.1 times"),
        ({"channel": pl.lit("web")}, "channel", "has one value"),
        ({"channel": pl.lit("n.n.")}, "channel", "hardly had"),
    ],
)
def test_a_broken_column_is_named_and_clears(spoilt, column, words):
    monitor = fitted("broken")
    first, second, third = (
        monitor.observe(period=k, **unlabelled(night(k, **spoilt if k == 1 else {})))
        for k in range(3)
    )
    [alert] = second.alerts
    assert (first.alerts, alert.column, third.alerts) == ([], column, [])
    assert words in str(alert)
    assert third.cleared[0].cleared == "2"


@pytest.mark.filterwarnings("ignore::unknot.DataWarning")
@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda s: s[::-1], "wrong rows"),
        (lambda s: 1 - s, "other class"),
        (lambda s: 0 * s + 0.25, "fallback"),
    ],
)
def test_a_broken_feed_shows_in_one_check(spoil, words):
    monitor, rows = fitted("broken"), night(1)
    [alert] = monitor.check(spoil(rows["outputs"]), rows["X"]).alerts
    assert (alert.column, words in alert.cause, len(monitor.history())) == (None, True, 0)


@pytest.mark.parametrize(
    "change", [{"web": 0.75}, {"amount": pl.col("amount") * 1.3}, {"noise": 0.0}]
)
def test_drift_and_columns_that_the_model_ignores_are_not_broken(change):
    assert not fitted("broken").observe(period=1, **unlabelled(night(1, 4000, **change))).alerts


def test_a_column_that_has_one_value_a_night_by_nature_is_not_broken():
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"month": rng.integers(1, 13, 3000), "rain": rng.normal(size=3000)})
    scores = expit(X["month"] / 4 + X["rain"] + rng.normal(size=3000) - 2).to_numpy()
    monitor = Monitor(alerts="broken").fit(scores, rng.random(3000) < scores, X)
    for k, rain in enumerate([0.3, -0.5, 0.1]):
        own = pl.DataFrame({"month": [8] * 400, "rain": [rain] * 400})
        monitor.observe(expit(rain + rng.normal(size=400)), k, own)
    assert monitor.incidents() == []


def test_a_column_that_is_nearly_always_zero_is_watched_too():
    rng = np.random.default_rng(0)
    gain = rng.lognormal(8, 1, 9000) * (rng.random(9000) < 0.08)
    X, scores = pl.DataFrame({"gain": gain}), expit(rng.normal(size=9000) + 3 * (gain > 0))
    monitor = Monitor(alerts="broken").fit(scores, rng.random(9000) < scores, X)
    for k in (1, 2):
        found = monitor.observe(expit(rng.normal(size=400)), k, X[:400] * 0)
    assert [alert.column for alert in found.alerts] == ["gain"]


@pytest.mark.parametrize("allowed", [0.002, 0.1, 0.5, 0.97])
def test_a_counts_evidence_is_worth_one_on_average(allowed):
    counts = np.arange(61)
    odds = np.exp(count_evidence(counts, 60, allowed))
    assert binom.pmf(counts, 60, allowed) @ odds == pytest.approx(1)
    assert binom.pmf(counts, 60, allowed / 2) @ odds < 1


@pytest.mark.parametrize("positives", [5, 50])
def test_alerts_begin_no_more_often_than_stated_at_the_worst_sound_recall(positives):
    recall = np.random.default_rng(0).binomial(positives, 0.65, 20_000) / positives
    evidence = Fall(0.6, 0.1, 1, True)._evidence(recall, np.full(20_000, positives))
    assert 0 < len([*runs(evidence, np.log(100))]) < 200


def test_many_segments_share_the_rate_of_false_alarms():
    def rows(seed, n):
        rng = np.random.default_rng(seed)
        scores, X = rng.beta(1, 2, n), pl.DataFrame({"shop": rng.integers(0, 12, n)})
        return {"outputs": scores, "X": X, "y": rng.random(n) < scores}

    monitor = Monitor(0.3, alerts=DROP, false_alarms=0.05, segments="shop").fit(**rows(0, 2400))
    assert not any(monitor.observe(period=k, **rows(k, 240)).alerts for k in range(1, 13))
    usual = monitor.metrics_["recall"].value
    lows = monitor.history().filter(pl.col("value") < usual - 0.1, metric="recall")
    assert lows["period"].n_unique() > 9  # A plain limit would fire on most nights.


def orders(seed, n_customers, task, wrong=0.0):
    """A customer's orders, twelve on average, have the same features and nearly one outcome."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(range(n_customers), rng.geometric(1 / 12, n_customers))
    x, luck, shop = (
        draw(size=n_customers)[groups] for draw in (rng.normal, rng.normal, rng.random)
    )
    X = pl.DataFrame({"x": x, "shop": np.where(shop < 0.5, "north", "south")})
    truth = x + (1 + wrong) * luck + rng.normal(size=len(x)) / 10
    outputs, y = (x, truth) if task == "regression" else (expit(2 * x), truth > 0)
    return {"outputs": outputs, "X": X, "y": y}, groups


@pytest.mark.filterwarnings("ignore::unknot.UnknotWarning")
@pytest.mark.parametrize(
    ("task", "rule"), [("classification", "accuracy drops 0.1"), ("regression", "mae rises 20%")]
)
def test_repeated_units_keep_the_rate_of_false_alarms(task, rule):
    reference, groups = orders(0, 600, task)
    nights, metric = [orders(k, 8, task)[0] for k in range(1, 31)], rule.split()[0]
    monitors = [
        Monitor(alerts=[rule, "broken"], task=task, false_alarms=0.02, segments="shop").fit(
            **reference, groups=own
        )
        for own in (None, groups)
    ]
    for monitor in monitors:
        for k, rows in enumerate(nights):
            monitor.observe(period=k, **rows)
    unaware, aware = monitors
    assert {one.metric for one in unaware.incidents()} == {metric, "broken"}
    assert len(unaware.incidents()) > 5
    assert aware.incidents() == []
    usual = aware.metrics_[metric].value
    history = aware.history().filter(metric=metric, segment="all")
    assert ((history["low"] < usual) & (usual < history["high"])).mean() >= 0.85

    for k in range(31, 34):
        rows = orders(k, 200, task, wrong=3)[0]
        found = aware.observe(period=k, **rows | {"X": rows["X"].with_columns(x=0.0)})
    assert {alert.metric for alert in found.alerts} == {metric, "broken"}


def test_segments_are_compared_with_their_own_reference_and_their_shares_add_up():
    monitor, rows = fitted(segments=["channel"]), night(1, 3000, missed=0.3, web=0.5)
    monitor.observe(period=1, **rows)
    old, shares = night(10**6, 5000), monitor.shares().filter(metric="f1")
    for name in ("web", "shop"):
        [row] = shares.filter(segment=f"channel={name}").to_dicts()
        for side, own in (("reference", old), ("value", rows)):
            at = (own["X"]["channel"] == name).to_numpy()
            assert row[side] == pytest.approx(f1_score(own["y"][at], own["outputs"][at] >= 0.3))
    monitor.observe(period=2, **unlabelled(night(2, web=0.6)))
    for period in (1, 2):
        for _, own in monitor.shares(period).group_by("metric"):
            change = own["value"][0] - own["reference"][0]
            assert [own["share"][0], own["share"][1:].sum()] == pytest.approx([change] * 2)


def test_a_segment_that_alone_gets_worse_has_the_whole_fall():
    monitor, rows = fitted(segments=["channel"]), night(10**6, 5000)
    is_web = (rows["X"]["channel"] == "web").to_numpy()
    monitor.observe(period=1, **rows | {"y": rows["y"] ^ is_web})
    shares = dict(monitor.shares().filter(metric="accuracy").select("segment", "share").rows())
    assert shares["channel=web"] == pytest.approx(shares["all"])
    assert shares["all"] < -0.1
    assert shares["channel=shop"] == pytest.approx(0, abs=1e-12)


def test_a_regressors_error_rises_but_one_wild_outcome_is_no_alert():
    def rows(seed, noise=1.0, n=400):
        rng = np.random.default_rng(seed)
        predicted = rng.normal(50, 5, n)
        return {"outputs": predicted, "y": predicted + noise * rng.standard_t(4, n)}

    rules = ["mae rises 20%", "bias drops 1", "r2 drops 0.05"]
    monitor, wild = Monitor(task="regression", alerts=rules).fit(**rows(0, n=4000)), rows(1)
    wild["y"][0] = 1e4
    assert not monitor.observe(period=1, **wild).alerts
    assert not monitor.observe(period=2, **rows(2)).alerts
    alerts = monitor.observe(period=3, **(worse := rows(3, 2))).alerts
    assert {alert.metric for alert in alerts} == {"mae", "r2"}
    mae = mean_absolute_error(worse["y"], worse["outputs"])
    assert monitor.history().filter(period="3", metric="mae")["value"].item() == pytest.approx(mae)


@pytest.mark.parametrize("factor", [3, 100, 1e4])
def test_a_vast_rise_in_the_error_is_told_at_once(factor):
    rng = np.random.default_rng(0)
    predicted, rules = rng.normal(0, 5, 4000), ["mae rises 20%", "rmse rises 20%", "r2 drops 0.05"]
    y = predicted + rng.normal(size=4000)
    monitor = Monitor(task="regression", alerts=rules).fit(predicted, y)
    found = monitor.observe(factor * predicted[:400], 1, y=y[:400])
    assert [alert.rule for alert in found.alerts] == rules


def test_a_reference_that_is_too_small_for_a_rule_says_so():
    with pytest.warns(unknot.UnknotWarning, match="too few rows to show less"):
        fitted("recall drops 0.05", n=600).observe(period=1, **night(1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alerts": "recall rises 0.1"}, "Write 'drops'"),
        ({"alerts": "recall drops 10"}, "above 1"),
        ({"alerts": "recall drops 0"}, "above 0"),
        ({"alerts": "recall drops"}, "is not a rule"),
        ({"false_alarms": 0}, "between 0 and 1"),
        ({"segments": "region"}, "a frame that has it"),
        ({"segments": "amount"}, "makes no segments"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Monitor(**options).fit(**night(0))


def animals(counts, seed):
    """Each class lies far out along an axis of its own. The model knows three."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(range(4), counts))
    X = 5 * np.eye(4, 6)[y] + rng.normal(size=(len(y), 6))
    return {"outputs": softmax(X[:, :3], axis=1), "X": X, "y": y}


@pytest.mark.filterwarnings("ignore::unknot.DataWarning")
def test_a_new_class_is_found_in_the_rows_or_in_the_labels():
    monitor = Monitor(alerts="new_class").fit(**animals([700, 700, 700, 0], 0))
    assert not monitor.observe(period=1, **unlabelled(animals([130, 130, 130, 0], 1))).alerts
    for k in (2, 3, 4):
        found = monitor.observe(period=k, **unlabelled(animals([100] * 4, k)))
    [alert] = found.alerts
    assert alert.since == "2"
    assert (alert.basis, alert.value) == ("estimate", pytest.approx(0.25, abs=0.08))

    monitor = Monitor(alerts="new_class").fit(**animals([700, 700, 700, 0], 0) | {"X": None})
    for period, (count, n_alerts) in enumerate([(1, 0), (20, 1)]):
        rows = animals([130, 130, 140 - count, count], period) | {"X": None}
        alerts = monitor.observe(period=period, **rows).alerts
        assert len(alerts) == n_alerts
    assert (alerts[0].basis, alerts[0].value) == ("labels", pytest.approx(0.05))


@pytest.mark.filterwarnings("ignore::unknot.UnknotWarning")
@pytest.mark.parametrize("kind", ["scores", "decisions", "three classes", "amounts"])
def test_thin_and_odd_periods_give_ordered_figures_and_no_alert(kind):
    def rows(seed, n, is_labelled=1.0):
        rng = np.random.default_rng(seed)
        X = pl.DataFrame(
            {"x": rng.normal(size=n), "site": rng.choice([*"aaabbc", None], n).tolist()}
        )
        x, noisy = X["x"].to_numpy(), X["x"].to_numpy() + rng.normal(size=n) / 2
        outputs, y = {
            "scores": (expit(3 * x - 4), noisy > 1.3),
            "decisions": (x > 1.3, noisy > 1.3),
            "three classes": (
                softmax(np.c_[0 * x, 3 * x, 6 * x - 5], 1),
                np.digitize(noisy, [0, 1.7]),
            ),
            "amounts": (x, noisy),
        }[kind]
        return {"outputs": outputs, "X": X, "y": np.where(rng.random(n) < is_labelled, y, None)}

    rules = ["mae rises 50%", "r2 drops 0.2"] if kind == "amounts" else [DROP, "new_class"]
    task = "regression" if kind == "amounts" else "classification"
    monitor = Monitor(alerts=[*rules, "broken"], task=task, segments="site").fit(**rows(0, 600))
    for k, (n, share) in enumerate([(1, 1), (2, 0), (3, 1), (12, 0.2), (60, 0.5), (1, 0), (20, 1)]):
        assert not monitor.observe(period=k, **rows(k + 1, n, share)).alerts
    history = monitor.history()
    assert history["period"].n_unique() == 7
    assert ((history["low"] <= history["value"]) & (history["value"] <= history["high"])).all()


@pytest.mark.filterwarnings("ignore::unknot.UnknotWarning")
@pytest.mark.parametrize(
    ("task", "metric"), [("classification", "accuracy"), ("regression", "mae")]
)
def test_repeated_units_still_widen_the_ranges_after_late_labels(task, metric):
    reference, groups = orders(0, 600, task)
    monitor, held = Monitor(task=task).fit(**reference, groups=groups), []
    monitor.update(**orders(1, 300, task)[0])
    for seed in range(2, 42):
        rows = orders(seed, 40, task)[0]
        said, truth = monitor.check(rows["outputs"]), monitor.check(**rows)
        held.append(
            said.metrics[metric].low < truth.metrics[metric].value < said.metrics[metric].high
        )
        held[-1] &= said.shift.kind == "none"
    assert np.mean(held) >= 0.8


def test_sound_periods_do_not_dilute_the_cause_of_an_alert_that_lasts():
    monitor = fitted("precision drops 0.05", "broken")
    monitor.observe(period=0, **night(0, 2000, amount=100 * pl.col("amount")))
    for k in range(1, 4):
        found = monitor.observe(period=k, **night(k, 60))
    [alert] = [one for one in found.alerts if one.metric == "precision"]
    assert "'amount'" in alert.cause


def test_a_sure_recall_does_not_lead_where_every_row_is_flagged():
    rows = unlabelled(night(0, amount=1000 * pl.col("amount")))
    assert fitted(DROP).check(**rows).leading == "accuracy"


def test_labels_that_refute_only_the_class_mix_end_the_label_free_claims():
    monitor, rows = fitted(), night(0, 2000, missed=0.4)
    found = monitor.check(**rows | {"y": np.where(np.arange(2000) < 250, rows["y"], None)})
    assert found.shift.kind == "none"
    assert found.is_refuted
    assert found.trade is None
