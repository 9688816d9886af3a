"""From a class that is new, through a sheet of labels, to a model that knows it."""

import numpy as np
import polars as pl
import pytest


@pytest.fixture
def truth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for name, kinds in (("source", [0, 2, 3]), ("target", [0, 1, 2, 3])):
        y = rng.choice(kinds, 900)
        table = pl.DataFrame(5 * np.eye(4, 6)[y] + rng.normal(size=(900, 6)), schema=[*"abcdef"])
        names = np.array(["ant", "bee", "fly", "moth"])[y]
        (table.with_columns(kind=names) if name == "source" else table).write_csv(f"{name}.csv")
    return names


def test_a_new_class_is_flagged_picked_and_learnt(unknot_cli, truth):
    adapt = ["adapt", "source.csv", "--target", "target.csv", "--label", "kind", "--json"]
    summary = unknot_cli(*adapt, "--unknown", "other").json
    assert summary["new_class_share"]["value"] == pytest.approx(np.mean(truth == "bee"), abs=0.05)
    written = pl.read_csv("unknot-out/predictions.csv")
    assert written.columns[-3:] == ["error_chance", "novelty", "set"]
    assert (
        np.mean(written["prediction"].to_numpy() == np.where(truth == "bee", "other", truth)) > 0.95
    )
    assert (
        unknot_cli("predict", "unknot-out/model.unknot", "target.csv", "--out", "b.csv").code == 0
    )
    assert pl.read_csv("b.csv").equals(written)
    refused = unknot_cli("predict", "unknot-out/model.unknot", "target.csv", "--level", "90")
    assert (refused.code, refused.stdout) == (2, "")

    assert unknot_cli("pick", "unknot-out/model.unknot", "target.csv", "-n", "80").code == 0
    sheet = pl.read_csv("to-label.csv")
    sheet.with_columns(kind=truth[sheet["row"].to_numpy() - 1]).write_csv("to-label.csv")
    summary = unknot_cli(*adapt, "--labels", "to-label.csv").json
    assert summary["classes"] == ["ant", "bee", "fly", "moth"]
    assert summary["source_proportions"]["bee"] == 0
    assert (
        np.mean(pl.read_csv("unknot-out/predictions.csv")["prediction"].to_numpy() == truth) > 0.95
    )
