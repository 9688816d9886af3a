"""Picking rows in the shell, and learning from their labels."""

import numpy as np
import polars as pl
import pytest


@pytest.fixture
def pick(unknot_cli, adapted, tmp_path):
    def call(*options, target=adapted / "target.csv"):
        model, out = adapted / "out/model.unknot", tmp_path / "to-label.csv"
        outcome = unknot_cli("pick", model, target, "--out", out, *options)
        return outcome if outcome.code else pl.read_csv(out, infer_schema=False)

    return call


@pytest.fixture
def fill(target, tmp_path):
    def call(sheet):
        filled = sheet.with_columns(animal=target["animal"].gather(sheet["row"].cast(int) - 1))
        filled.write_csv(tmp_path / "to-label.csv")
        return filled

    return call


def test_the_sheet_holds_distinct_rows_without_their_labels(pick, target):
    sheet = pick("-n", 30)
    assert sheet["row"].n_unique() == sheet["animal"].null_count() == 30
    assert sheet["id"].equals(target["id"].gather(sheet["row"].cast(int) - 1))
    assert pick("-n", 30).equals(sheet)
    assert not pick("-n", 30, "--seed", 1).equals(sheet)


def test_a_second_round_adds_to_the_first(pick, fill):
    first = fill(pick("-n", 30))
    both = pick("-n", 20)
    assert both.head(30).equals(first)
    assert (both["row"].n_unique(), both["animal"].null_count()) == (50, 20)
    assert "150 rows of" in pick("-n", 151).stderr


def test_typed_labels_and_other_files_are_never_replaced(pick, fill, target, tmp_path):
    fill(pick("-n", 10))
    target.reverse().write_csv(tmp_path / "other.csv")
    before = (tmp_path / "to-label.csv").read_bytes()
    assert "for another file" in pick(target=tmp_path / "other.csv").stderr
    assert (tmp_path / "to-label.csv").read_bytes() == before
    assert "Choose another --out" in pick("--out", tmp_path / "other.csv").stderr


@pytest.fixture
def adapt(unknot_cli, adapted, tmp_path):
    def call(*options, target=adapted / "target.csv", out="out"):
        files = [adapted / "source.csv", "--target", target, "--out", tmp_path / out]
        return unknot_cli("adapt", *files, "--label", "animal", *options)

    return call


def test_a_new_meaning_of_the_labels_is_learnt_from_the_file_alone(pick, adapt, target, tmp_path):
    swapped = target.with_columns(pl.col("animal").replace({"cat": "dog", "dog": "cat"}))
    swapped.write_csv(tmp_path / "swapped.csv")
    swapped.drop("animal").write_csv(tmp_path / "bare.csv")
    sheet = pick("-n", 70, target=tmp_path / "bare.csv")
    rows = sheet["row"].cast(int) - 1
    answers = swapped["animal"].gather(rows).str.to_uppercase().scatter(range(60, 70), None)
    sheet.with_columns(animal=answers).sort("id").write_csv(tmp_path / "l.csv", separator=";")

    options = "--labels", tmp_path / "l.csv", "--json"
    outcome = adapt(*options, target=tmp_path / "bare.csv", out="bare")
    assert (outcome.json["n_target_trained"], outcome.json["target_accuracy"]) == (60, None)
    written = pl.read_csv(tmp_path / "bare/predictions.csv")["prediction"]
    others = np.delete((written == swapped["animal"]).to_numpy(), rows[:60])
    assert others.mean() > 0.85

    scored = adapt(*options, target=tmp_path / "swapped.csv").json
    assert pl.read_csv(tmp_path / "out/predictions.csv")["prediction"].equals(written)
    assert scored["target_accuracy"] == others.mean()


def test_labelled_rows_outside_the_sample_still_train(pick, fill, adapt, tmp_path):
    fill(pick("-n", 40))
    summary = adapt("--labels", tmp_path / "to-label.csv", "--max-rows", 100, "--json").json
    assert (summary["n_target_trained"], summary["n_target_fitted"] > 100) == (40, True)


def test_labels_that_cannot_train_are_refused(pick, adapt, tmp_path):
    pick("-n", 10)
    labels = "--labels", tmp_path / "to-label.csv"
    assert "No label is filled in" in adapt(*labels).stderr
    assert "cannot learn from --labels" in adapt(*labels, "--method", "em").stderr


ADDITIONS = {
    "a column": lambda s: s.insert_column(2, pl.Series("doubt", ["heron"] * len(s))).write_csv(),
    "over a cell": lambda s: s.with_columns(s[s.columns[3]].scatter(4, "heron")).write_csv(),
    "semicolons": lambda s: s.with_columns(note=pl.lit("héron heron")).write_csv(separator=";"),
    "a last line": lambda s: s.write_csv() + "asked about the heron\n",
    "a title": lambda s: "The heron batch\n\n" + s.write_csv(),
}


@pytest.mark.parametrize("addition", ADDITIONS)
def test_whatever_a_person_added_outlives_the_next_pick(addition, pick, tmp_path):
    path = tmp_path / "to-label.csv"
    path.write_text(ADDITIONS[addition](pick("-n", 10)), "utf-8")
    second = pick("-n", 10)
    assert "heron" in path.read_text("utf-8")
    assert addition in ("a last line", "a title") or len(second) == 20


@pytest.mark.parametrize("how", ["filtered", "emptied"])
def test_a_sheet_without_one_class_does_not_train(how, pick, fill, adapt, tmp_path):
    sheet, is_kept = fill(pick("-n", 80)), pl.col("animal") != "dog"
    emptied = sheet.with_columns(pl.when(is_kept).then("animal"))
    (emptied if how == "emptied" else sheet.filter(is_kept)).write_csv(tmp_path / "l.csv")
    assert adapt("--labels", tmp_path / "l.csv").code == 2


def test_a_monitors_sheet_hides_its_outputs_and_comes_back(unknot_cli, tmp_path):
    rng, log, sheet = np.random.default_rng(0), tmp_path / "log.csv", tmp_path / "sheet.csv"
    risk = rng.random(300)
    rows = pl.DataFrame({"age": rng.integers(20, 80, 300), "risk": risk, "said": risk > 0.4})
    rows = rows.with_columns(ill=rng.random(300) < risk)
    rows.write_csv(log)
    diagnose = "diagnose", log, "--target", log, "--label", "ill", "--score", "risk"
    diagnose += "--decision", "said", "--out", tmp_path, "--json"
    unknot_cli(*diagnose)
    unknot_cli("pick", tmp_path / "monitor.unknot", log, "--out", sheet)
    picked = pl.read_csv(sheet)
    assert picked.columns == ["row", "ill", "age", "unknot_key"]
    picked.with_columns(ill=rows["ill"].gather(picked["row"] - 1)).write_csv(sheet)
    assert unknot_cli(*diagnose, "--labels", sheet).json["n_target_labelled"] == 100
