import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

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


def test_without_target_labels_entanglement_is_only_estimated(diagnose, tmp_path):
    summary = diagnose(TARGET.drop("animal"), "--json").json
    assert summary["target_accuracy"] is summary["diagnosis"]["label_entanglement"] is None
    assert summary["estimated_accuracy"]["value"] == pytest.approx(hits(TARGET).mean(), abs=0.08)
    page = (tmp_path / "out/report.html").read_text()
    assert "needs target labels" in page
    assert "Only an estimate" in page


def test_a_few_labels_give_intervals(diagnose, tmp_path):
    few = TARGET.with_columns(animal=pl.when(pl.int_range(pl.len()) % 6 == 0).then("animal"))
    summary = diagnose(few, "--json").json
    assert (summary["n_target_labelled"], summary["target_accuracy"]) == (
        50,
        hits(TARGET)[::6].mean(),
    )
    low, high = summary["diagnosis"]["intervals"]["target_accuracy"]
    assert low < hits(TARGET).mean() < high
    assert "Only 50 target rows have a label" in (tmp_path / "out/report.html").read_text()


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
