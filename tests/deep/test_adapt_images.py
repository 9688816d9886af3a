"""``unknot adapt`` and ``unknot predict`` on images."""

import json

import numpy as np
import polars as pl
import pytest
from PIL import Image

from unknot.cli._app import run as cli

NAMES = ["flat", "<upright>"]
QUICK = ["--network", "mlp", "--steps", "24"]


def write_folder(folder, images, labels=None):
    for index, image in enumerate(images):
        place = folder if labels is None else folder / NAMES[labels[index]]
        place.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).resize((48, 48)).save(place / f"{index:03}.png")
    return str(folder)


def test_folders_give_predictions_a_report_and_a_model_that_repeats_them(bars, tmp_path, capsys):
    source = write_folder(tmp_path / "source", bars.X, bars.y)
    mislabelled = np.where(np.arange(80) < 8, 1 - bars.yt, bars.yt)
    target, out = write_folder(tmp_path / "target", bars.Xt, mislabelled), tmp_path / "out"
    assert cli(["adapt", source, "--target", target, *QUICK, "--out", str(out), "--json"]) == 0

    summary = json.loads(capsys.readouterr().out)
    assert summary == json.loads((out / "summary.json").read_text(encoding="utf-8"))
    assert (summary["n_source"], summary["image_shape"]) == (129, [32, 32])
    assert summary["target_accuracy"] == pytest.approx(0.9, abs=0.05)
    assert summary["shift"]["kind"] == "feature"
    page = (out / "report.html").read_text(encoding="utf-8")
    assert page.count('<img src="data:image/png') == 16
    assert "Training loss" in page
    assert "<upright>" not in page

    again = tmp_path / "again.csv"
    assert cli(["predict", str(out / "model.unknot"), target, "--out", str(again)]) == 0
    assert again.read_bytes() == (out / "predictions.csv").read_bytes()


def test_labels_in_a_target_array_change_no_prediction(bars, tmp_path):
    np.savez(tmp_path / "source.npz", x=bars.X, y=bars.y)
    np.savez(tmp_path / "bare.npz", x=bars.Xt)
    np.savez(tmp_path / "labelled.npz", x=bars.Xt, y=1 - bars.yt)
    for name in ("bare", "labelled"):
        paths = [tmp_path / "source.npz", "--target", tmp_path / f"{name}.npz"]
        assert cli(["adapt", *map(str, paths), *QUICK, "--out", str(tmp_path / name)]) == 0
    bare, labelled = (pl.read_csv(tmp_path / f"{n}/predictions.csv") for n in ("bare", "labelled"))
    assert bare.equals(labelled)
    assert np.mean(bare["prediction"].to_numpy() == bars.yt) > 0.9


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("flat", [], "one subfolder per class"),
        ("sorted", ["--method", "lje"], "not for images"),
        ("sorted", ["--network", "vgg"], "no network 'vgg'"),
        ("sorted", ["--drop", "age"], "--drop is for tables"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(source, options, message, bars, tmp_path, capsys):
    write_folder(tmp_path / "sorted", bars.X[:8], bars.y)
    paths = [str(tmp_path / source), "--target", write_folder(tmp_path / "flat", bars.Xt[:4])]
    assert cli(["adapt", *paths, *options, "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
