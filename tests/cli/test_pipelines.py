"""A pipeline that was saved in Python, in the shell."""

import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import StandardScaler

import unknot


@pytest.mark.parametrize(
    ("adapter", "label", "doubt"),
    [(unknot.AutoAdapter, "animal", "error_chance"), (unknot.RegressionAdapter, "weight", "low")],
)
def test_it_predicts_and_picks_as_its_adapter_does(
    adapter, label, doubt, unknot_cli, source, target, tmp_path
):
    source, target = source.drop_nulls(), target.drop_nulls()
    model = unknot.make_pipeline(StandardScaler(), adapter("linear"))
    model.fit(source[["length"]], source[label], X_target=target[["length"]])
    unknot.save(model, saved := tmp_path / "model.unknot")
    target.write_csv(rows := tmp_path / "target.csv")

    written = pl.read_csv(unknot_cli("predict", saved, rows).stdout.encode())
    assert doubt in written.columns
    if label == "animal":
        assert_allclose(
            written["proba_cat"], model.predict_proba(target[["length"]])[:, 0], 0, 1e-9
        )
    else:
        assert_allclose(written["prediction"], model.predict(target[["length"]]))
    assert unknot_cli("pick", saved, rows, "-n", 7, "--out", tmp_path / "rows.csv").code == 0
    assert len(pl.read_csv(tmp_path / "rows.csv")) == 7
