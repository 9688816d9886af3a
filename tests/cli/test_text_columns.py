import html

import numpy as np
import polars as pl

from unknot import io, jobs


def write_reviews(path, topic, seed):
    rng = np.random.default_rng(seed)
    y = rng.choice(["bad", "good"], 300)
    texts = [
        f"<script> {topic}{rng.integers(8)} w{rng.integers(90)} {topic}{label} "
        + label * (rng.random() < 0.5)
        for label in y
    ]
    columns = {"review": [None, *texts[1:]], "price": rng.normal(size=300), "label": y}
    pl.DataFrame(columns).write_csv(path)
    return str(path)


def test_text_beside_numbers_is_adapted_reported_and_predicted_again(tmp_path):
    source = write_reviews(tmp_path / "books.csv", "book", 0)
    target = write_reviews(tmp_path / "pans.csv", "pan", 1)
    out = tmp_path / "out"
    summary = jobs.adapt(
        [source], target, io.Reading(label="label"), jobs.Fitting(examples=True), out
    )
    assert summary.features == ["review", "price"]
    assert summary.missing_cells["target"] == {"review": 1}
    found = summary.assessment
    assert found.measured["accuracy"].value > 0.95 > 0.85 > found.source_only_measured.value
    assert {"pangood", "panbad"} <= {word.text for word in summary.words.new}

    page = (out / "report.html").read_text(encoding="utf-8")
    assert f">{summary.words.moved[0].text}<" in page
    assert html.escape("<script> pan") in page
    assert "<script> pan" not in page

    jobs.predict(out / "model.unknot", target, tmp_path / "again.csv", io.Dialect())
    assert (tmp_path / "again.csv").read_text() == (out / "predictions.csv").read_text()
