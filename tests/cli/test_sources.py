"""``--domain``, ``--time`` and ``--group``."""

import numpy as np
import polars as pl
import pytest


@pytest.fixture
def adapt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    X, at = rng.normal(size=(1200, 2)), np.arange(1200)
    y = (X.sum(axis=1) + rng.normal(size=1200) / 2 > 0) ^ (at % 4 == 1)
    table = pl.DataFrame(X, schema=["a", "b"]).with_columns(
        site=np.array(["<east>", "north", "south", "west"])[at % 4],
        day=np.array([f"0{day}/0{month}/2026" for month in (1, 2) for day in (3, 4)])[at // 300],
        customer=at // 3,
        sold=y,
    )
    table.write_csv("source.csv")
    pl.DataFrame(rng.normal(size=(300, 2)), schema=["a", "b"]).write_csv("target.csv")
    return ["adapt", "source.csv", "--target", "target.csv", "--label", "sold", "--json"]


def test_the_sources_are_named_in_the_summary_and_on_the_page(unknot_cli, adapt, tmp_path):
    summary = unknot_cli(*adapt, "--domain", "site", "--group", "customer").json
    weights = {source["name"]: source["weight"] for source in summary["left_out"]["each"]}
    assert weights == pytest.approx({"<east>": 1 / 3, "north": 0, "south": 1 / 3, "west": 1 / 3})
    assert summary["set_aside"]["customer"] == "group"
    assert "&lt;east&gt;" in (tmp_path / "unknot-out/report.html").read_text()


def test_times_become_periods_once_their_order_is_known(unknot_cli, adapt):
    adapt += ["--time", "day", "--drop", "site,customer"]
    assert "--date-order" in unknot_cli(*adapt).stderr
    periods = unknot_cli(*adapt, "--date-order", "dmy").json["left_out"]
    assert periods["in_time"]
    names = [period["name"] for period in periods["each"]]
    assert names == ["2026-01-03", "2026-01-04", "2026-02-03", "2026-02-04"]
