import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax

import unknot

CLASSES = ["cat", "dog", "hare"]


def outputs(count, margin, seed):
    """A calibrated model, which is less sure at a smaller margin."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 3, count)
    proba = softmax(margin * (margin * np.eye(3)[codes] + rng.normal(size=(count, 3))), axis=1)
    columns = {f"proba_{name}": column for name, column in zip(CLASSES, proba.T, strict=True)}
    return pl.DataFrame(columns | {"animal": np.array(CLASSES)[codes]})


SOURCE = outputs(300, 3, seed=0)
TARGET = pl.concat([outputs(150, 3, seed=1), outputs(150, 1, seed=2)])


def hits(frame):
    return np.array(CLASSES)[frame[:, :3].to_numpy().argmax(axis=1)] == frame["animal"].to_numpy()


@pytest.fixture
def diagnose(unknot_cli, tmp_path):
    def call(target, *options, source=SOURCE):
        source.write_csv(tmp_path / "source.csv")
        target.write_csv(tmp_path / "target.csv")
        files = [tmp_path / "source.csv", "--target", tmp_path / "target.csv"]
        return unknot_cli(
            "diagnose", *files, "--label", "animal", "--out", tmp_path / "out", *options
        )

    return call


def test_the_command_agrees_with_the_library_in_any_column_order(diagnose):
    summary = diagnose(TARGET.select(reversed(TARGET.columns)), "--json").json
    expected = unknot.diagnose(SOURCE[:, :3], SOURCE["animal"], TARGET[:, :3], TARGET["animal"])
    for name in ("source_risk", "marginal_distance", "label_entanglement", "label_shift_bound"):
        assert summary["diagnosis"][name] == pytest.approx(getattr(expected, name))
    assert summary["target_accuracy"] == hits(TARGET).mean()
    pair, first = summary["diagnosis"]["entangled_pairs"][0], expected.entangled_pairs[0]
    assert pair["target_place"].endswith(f"target.csv, line {first.target_row + 2}")
    assert pair["target_label"] == TARGET["animal"][first.target_row]


def test_without_target_labels_entanglement_is_only_estimated(diagnose):
    summary = diagnose(TARGET.drop("animal"), "--json").json
    assert summary["target_accuracy"] is summary["diagnosis"]["label_entanglement"] is None
    assert summary["estimated_accuracy"]["value"] == pytest.approx(hits(TARGET).mean(), abs=0.08)


def test_a_few_labels_give_intervals(diagnose, tmp_path):
    few = TARGET.with_columns(animal=pl.when(pl.int_range(pl.len()) % 6 == 0).then("animal"))
    summary = diagnose(few, "--json").json
    assert (summary["n_target_labelled"], summary["target_accuracy"]) == (
        50,
        hits(TARGET)[::6].mean(),
    )
    low, high = summary["diagnosis"]["intervals"]["target_accuracy"]
    assert low < hits(TARGET).mean() < high
    low, high = summary["diagnosis"]["intervals"]["target_risk"]
    assert f"{low:.3f} to {high:.3f}" in (tmp_path / "out/report.html").read_text()


def test_labels_that_the_source_lacks_count_as_errors(diagnose):
    strange = pl.Series([f"new {row}" for row in range(100)]).append(TARGET["animal"][100:])
    summary = diagnose(TARGET.with_columns(animal=strange), "--json").json
    assert summary["target_accuracy"] == hits(TARGET)[100:].sum() / 300
    assert summary["diagnosis"]["target_accuracy"] == pytest.approx(summary["target_accuracy"])
    assert summary["diagnosis"]["classes"] == [*CLASSES, "(others)"]
    assert any("labels that the source lacks" in warning for warning in summary["warnings"])


def test_figures_for_each_period(diagnose):
    days = [f"2024-{month}-{1 + row % 28:02} 09:30" for month in ("10", "09") for row in range(150)]
    dated = TARGET.with_columns(seen=pl.Series(days))
    september, october = diagnose(dated, "--by", "Seen", "--period", "month", "--json").json["by"][
        "groups"
    ]
    assert (september["name"], october["name"]) == ("2024-09", "2024-10")
    assert september["target_accuracy"] == hits(TARGET)[150:].mean()
    assert september["estimated_accuracy"]["value"] < october["estimated_accuracy"]["value"] - 0.15
    assert "2024-Q3" in diagnose(dated, "--by", "seen", "--period", "quarter").stdout


def spoil(frame, column, value):
    return frame.with_columns(frame[column].clone().scatter(4, value))


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        (
            SOURCE,
            spoil(TARGET, "proba_dog", 3.2),
            "line 6, column 'proba_dog': '3.2' is not a prob",
        ),
        (SOURCE, spoil(TARGET, "proba_dog", None), "line 6, column 'proba_dog': '' is not a prob"),
        (SOURCE, spoil(TARGET, "proba_dog", 0.5), "line 6: the probabilities sum to"),
        (SOURCE, TARGET.drop("proba_hare"), "target.csv has outputs for the classes 'cat', 'dog',"),
        (
            spoil(SOURCE, "animal", "newt"),
            TARGET,
            "line 6, column 'animal': the label 'newt' has no",
        ),
        (SOURCE.select("animal", x=1), TARGET, "needs a column proba_<class> for each class"),
    ],
)
def test_bad_outputs_are_named_with_their_line(source, target, message, diagnose, tmp_path):
    outcome = diagnose(target, source=source)
    assert outcome.code == 2
    assert message in outcome.stderr
    assert not (tmp_path / "out").exists()


def log(count, seed, web=0.1, month=1):
    """A fraud model that misses the frauds among web orders."""
    rng = np.random.default_rng(seed)
    is_web, fraud = rng.random(count) < web, rng.random(count) < 0.25
    basket = rng.normal(size=count) + np.where(is_web, 0, 2.5) * fraud
    columns = {
        "day": [f"{1 + row % 28}/{month}/2024" for row in range(count)],
        "channel": np.where(is_web, "web", "shop"),
        "age": rng.integers(18, 80, count),
        "risk": expit(2.5 * basket - 4).round(5),
        "animal": np.where(fraud, "fraud", "legit"),
    }
    return pl.DataFrame(columns)


HOLDOUT, LIVE = log(2000, 0), log(1500, 1, web=0.5)
SCORED = ["--score", "risk", "--positive", "fraud", "--threshold", "0.3"]
RECALL = (LIVE.filter(animal="fraud")["risk"] >= 0.3).mean()


def test_a_score_and_a_threshold_raise_an_alert_that_names_the_feature(diagnose, tmp_path):
    outcome = diagnose(LIVE.drop("animal"), *SCORED, "--alert", "recall<0.75", source=HOLDOUT)
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert outcome.code == 3
    assert "recall<0.75" in outcome.stderr
    assert summary["alerts"][0]["whole_range"]
    assert summary["metrics"]["recall"]["value"] == pytest.approx(RECALL, abs=0.07)
    assert next(iter(summary["feature_effects"]["recall"])) == "channel"
    assert summary["features"] == ["channel", "age"]


def test_a_saved_monitor_remembers_the_columns_but_not_the_rules(diagnose, unknot_cli, tmp_path):
    diagnose(LIVE, *SCORED, "--alert", "recall<0.65", source=HOLDOUT)
    first = json.loads((tmp_path / "out/summary.json").read_text())
    LIVE.drop("age", "animal").write_csv(tmp_path / "next.csv")
    again = ["diagnose", tmp_path / "out/monitor.unknot", "--out", tmp_path / "out", "--json"]
    outcome = unknot_cli(
        *again, "--target", tmp_path / "target.csv", "--target", tmp_path / "next.csv"
    )
    same, lacking = outcome.json["by"]["groups"]
    assert (outcome.code, len(outcome.json["targets"])) == (0, 2)
    assert same["estimated_metrics"] == first["estimated_metrics"]
    assert same["metrics"]["recall"] == dict.fromkeys(
        ["value", "low", "high"], pytest.approx(RECALL)
    )
    assert lacking["metrics_basis"] == "estimate"
    assert any("'age' are not there" in note for note in outcome.json["notes"])
    refused = unknot_cli(*again, "--target", tmp_path / "next.csv", "--threshold", "0.5")
    assert "another --positive or --threshold" in refused.stderr


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"risk": 100 * pl.col("risk")}, [*SCORED[:-1], "30"]),
        ({"risk": pl.format("{}%", 100 * pl.col("risk"))}, SCORED),
        ({"Legit": 1 - pl.col("risk"), "Fraud": pl.col("risk")}, SCORED[2:]),
        ({"p_fraud": pl.col("risk")}, ["--score", "p_fraud", *SCORED[4:]]),
        ({"flag": (pl.col("risk") >= 0.3).cast(int)}, [*SCORED[:4], "--decision", "flag"]),
        ({"flag": pl.col("risk") >= 0.3}, [*SCORED[2:4], "--decision", "flag"]),
    ],
)
def test_outputs_as_people_log_them(diagnose, columns, options):
    source, target = (rows.with_columns(**columns) for rows in (HOLDOUT, LIVE))
    summary = diagnose(target, *options, "--features", "channel", "--json", source=source).json
    assert summary["metrics"]["recall"]["value"] == pytest.approx(RECALL)
    assert summary["estimated_metrics"]["recall"]["value"] == pytest.approx(RECALL, abs=0.07)


def test_probabilities_rounded_to_one_decimal(diagnose):
    source, target = (rows.with_columns(pl.col(pl.Float64).round(1)) for rows in (SOURCE, TARGET))
    assert diagnose(target, "--json", source=source).json["target_accuracy"] == hits(target).mean()


def test_late_labels_reach_later_periods_only(diagnose, unknot_cli, tmp_path):
    def estimates(outcome):
        return [g["estimated_accuracy"]["value"] for g in outcome.json["by"]["groups"]]

    swap = {"fraud": "legit", "legit": "fraud"}
    months = [log(500, month, month=month) for month in (11, 9, 10)]
    months[2] = months[2].with_columns(pl.col("animal").replace(swap))
    options = ["--by", "day", "--period", "month", "--late-labels", "--json"]
    september, october, november = first = estimates(
        diagnose(pl.concat(months), *SCORED, *options, source=HOLDOUT)
    )
    assert min(september, october) > 0.8 > 0.3 > november
    files = [tmp_path / "out/monitor.unknot", "--target", tmp_path / "target.csv"]
    assert estimates(unknot_cli("diagnose", *files, "--out", tmp_path / "out", *options)) == first


def test_labels_of_one_period_are_no_sample_of_the_next(diagnose):
    later = log(1500, 3, web=0.6, month=2).with_columns(animal=pl.lit(None, pl.String))
    options = ["--by", "day", "--period", "month", "--json"]
    summary = diagnose(pl.concat([log(1500, 2), later]), *SCORED, *options, source=HOLDOUT).json
    bases = [rows["metrics_basis"] for rows in (summary, *summary["by"]["groups"])]
    assert bases == ["estimate", "labels", "estimate"]
    assert (summary["n_target_labelled"], summary["warnings"]) == (1500, [])


def test_picked_rows_come_back_as_labels(diagnose, unknot_cli, tmp_path):
    diagnose(LIVE.drop("animal"), *SCORED, source=HOLDOUT)
    monitor, target, sheet = (
        tmp_path / "out/monitor.unknot",
        tmp_path / "target.csv",
        tmp_path / "l.csv",
    )
    assert unknot_cli("pick", monitor, target, "-n", "200", "--out", sheet).code == 0
    rows = pl.read_csv(sheet)
    rows.with_columns(animal=LIVE["animal"][rows["row"] - 1]).write_csv(sheet)
    options = ["--target", target, "--labels", sheet, "--out", tmp_path / "out", "--json"]
    summary = unknot_cli("diagnose", monitor, *options).json
    truth = ((LIVE["risk"] >= 0.3) == (LIVE["animal"] == "fraud")).mean()
    accuracy = summary["metrics"]["accuracy"]
    assert (summary["n_target_labelled"], summary["warnings"]) == (200, [])
    assert accuracy["value"] == pytest.approx(truth, abs=0.07)
    assert 0.05 < accuracy["high"] - accuracy["low"] < 0.13
    assert summary["target_accuracy"] == accuracy["value"]


def test_labels_for_flagged_rows_alone_do_not_take_over_the_headline(diagnose):
    flagged = LIVE.with_columns(animal=pl.when(pl.col("risk") >= 0.3).then("animal"))
    summary = diagnose(flagged, *SCORED, "--json", source=HOLDOUT).json
    assert summary["metrics"]["recall"]["value"] == pytest.approx(RECALL, abs=0.07)
    assert any("not a random draw" in warning for warning in summary["warnings"])


def test_dates_that_could_be_read_two_ways_need_their_order(diagnose):
    dated = TARGET.with_columns(day=pl.Series(["01/02/2024", "03/02/2024"] * 150))
    options = ["--by", "day", "--period", "month", "--json"]
    assert "--date-order dmy or --date-order mdy" in diagnose(dated, *options).stderr
    groups = diagnose(dated, *options, "--date-order", "mdy").json["by"]["groups"]
    assert [group["name"] for group in groups] == ["2024-01", "2024-03"]


@pytest.mark.parametrize(
    ("flipped", "advice"), [("score", "are logged before you retrain"), ("animal", "Retrain on")]
)
def test_retraining_is_not_the_remedy_for_scores_logged_backwards(
    diagnose, tmp_path, flipped, advice
):
    rng = np.random.default_rng(0)
    size = rng.normal(0, 2, 2000)
    animal = (rng.random(2000) < expit(size)).astype(int)
    rows = pl.DataFrame({"size": size, "score": expit(size), "animal": animal})
    target = rows[1000:].with_columns((1 - pl.col(flipped)).alias(flipped))
    diagnose(target, "--score", "score", source=rows[:1000])
    assert advice in (tmp_path / "out" / "report.html").read_text()


PLACED = SOURCE.with_columns(
    site=np.repeat(["east", "west", "north"], 100),
    since=np.repeat([f"{day}/01/2026" for day in (13, 14, 15, 16)], 75),
    customer=np.arange(300) // 5,
    animal=pl.when(pl.int_range(300) > 0).then("animal"),
)


@pytest.mark.parametrize(
    ("option", "column", "rows"),
    [
        ("--domain", "site", {"east": 99, "north": 100, "west": 100}),
        ("--time", "since", {f"2026-01-{day}": 75 - (day == 13) for day in (13, 14, 15, 16)}),
    ],
)
def test_the_source_may_name_its_sites_times_and_units(diagnose, tmp_path, option, column, rows):
    options = option, column, "--group", "customer", "--json"
    summary = diagnose(PLACED.drop("animal"), *options, source=PLACED).json
    assert {own["name"]: own["rows"] for own in summary["left_out"]["each"]} == rows
    last = hits(SOURCE)[PLACED[column] == PLACED[column].max()]
    assert summary["left_out"]["each"][-1]["left_out_score"] == pytest.approx(last.mean())
    assert [summary["set_aside"][name] for name in (column, "customer")] == [option[2:], "group"]
    assert 'id="sources"' in (tmp_path / "out/report.html").read_text()
    saved = unknot.load(tmp_path / "out/monitor.unknot")
    assert saved.reference_.groups.tolist() == PLACED["customer"][1:].to_list()


def test_origins_that_cannot_be_used_are_refused(diagnose, unknot_cli, tmp_path):
    assert "is the label" in diagnose(TARGET, "--group", "animal").stderr
    undated = PLACED.with_columns(since=pl.when(pl.int_range(300) != 7).then("since"))
    assert "line 9" in diagnose(TARGET, "--time", "since", source=undated).stderr
    assert diagnose(TARGET).code == 0
    files = tmp_path / "out/monitor.unknot", "--target", tmp_path / "target.csv"
    outcome = unknot_cli("diagnose", *files, "--domain", "site", "--out", tmp_path / "next")
    assert (outcome.code, "labelled table" in outcome.stderr) == (2, True)
