"""``unknot adapt`` and ``unknot predict`` on images."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image

from unknot import UnknotWarning, io
from unknot.cli._app import run as cli
from unknot.jobs.inputs import Fitting, _photographs, read_task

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
    options = *QUICK, "--examples", "--out", str(out), "--json"
    assert cli(["adapt", source, "--target", target, *options]) == 0

    summary = json.loads(capsys.readouterr().out)
    assert summary == json.loads((out / "summary.json").read_text(encoding="utf-8"))
    assert (summary["n_source"], summary["image_shape"]) == (129, [32, 32])
    assert summary["target_accuracy"] == pytest.approx(0.9, abs=0.05)
    assert summary["shift"]["kind"] == "feature"
    page = (out / "report.html").read_text(encoding="utf-8")
    assert page.count('<img src="data:image/png') == 16
    assert "<upright>" not in page

    again = tmp_path / "again.csv"
    assert cli(["predict", str(out / "model.unknot"), target, "--out", str(again)]) == 0
    assert again.read_bytes() == (out / "predictions.csv").read_bytes()


def test_class_folders_that_differ_only_in_case_need_a_word(bars, tmp_path, capsys):
    first = write_folder(tmp_path / "first", bars.X[:20], bars.y)
    second = write_folder(tmp_path / "second", bars.X[20:40], bars.y[20:])
    (tmp_path / "second/flat").rename(tmp_path / "second/Flat")
    command = ["adapt", first, second, "--target", first, *QUICK, "--out", str(tmp_path / "out")]
    assert cli(command) == 2
    assert "'Flat'" in capsys.readouterr().err
    assert cli([*command, "--exact-labels", "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["classes"]) == 3


@pytest.fixture
def default_encoder(image_model, tmp_path, monkeypatch):
    monkeypatch.setenv("UNKNOT_CACHE", str(tmp_path / "cache"))
    folder = shutil.copytree(image_model, tmp_path / "encoder")
    monkeypatch.setattr(_photographs, "DEFAULT_ENCODER", str(folder))
    return folder


def test_photographs_go_through_the_encoder(bars, default_encoder, tmp_path, capsys):
    source = write_folder(tmp_path / "source", bars.X[:80], bars.y)
    target, out = write_folder(tmp_path / "target", bars.X[80:], bars.y[80:]), tmp_path / "out"
    assert (
        cli(["adapt", source, "--target", target, "--out", str(out), "--json", "--examples"]) == 0
    )
    summary = json.loads(capsys.readouterr().out)
    assert (summary["encoder"], summary["network"]) == (str(default_encoder), None)
    assert summary["target_accuracy"] > 0.8
    page = (out / "report.html").read_text(encoding="utf-8")
    assert '<img src="data:image' in page
    assert "<upright>" not in page

    moved, again = default_encoder.rename(tmp_path / "moved"), tmp_path / "again.csv"
    predict = ["predict", str(out / "model.unknot"), target, "--out", str(again)]
    shutil.rmtree(tmp_path / "cache")
    assert cli(predict) == 2
    assert cli([*predict, "--encoder", str(moved), "--device", "cpu"]) == 0
    assert again.read_bytes() == (out / "predictions.csv").read_bytes()


def test_photographs_are_picked_by_name_and_their_labels_train(bars, default_encoder, tmp_path):
    source = write_folder(tmp_path / "source", bars.X[:60], bars.y)
    target, sheet = write_folder(tmp_path / "target", bars.X[60:]), tmp_path / "to-label.csv"
    adapt = ["adapt", source, "--target", target, "--out", str(tmp_path)]
    assert cli(adapt) == 0
    assert (
        cli(["pick", str(tmp_path / "model.unknot"), target, "-n", "20", "--out", str(sheet)]) == 0
    )
    rows = pl.read_csv(sheet)
    answers = [NAMES[bars.y[60 + int(name[:3])]] for name in rows["image"]]
    rows.with_columns(label=pl.Series(answers)).write_csv(sheet)
    assert cli([*adapt, "--labels", str(sheet)]) == 0
    summary = json.loads((tmp_path / "summary.json").read_text(encoding="utf-8"))
    assert (summary["n_target_trained"], summary["diagnosis"]["n_labelled"]) == (20, 20)
    assert summary["estimated_accuracy"]["value"] > 0.7
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert ("data:image" in page, ".png" in page + json.dumps(summary)) == (False, False)


def test_every_photograph_is_predicted_though_a_sample_is_fitted(bars, default_encoder, tmp_path):
    source = write_folder(tmp_path / "source", bars.X[:60], bars.y)
    target = write_folder(tmp_path / "target", bars.X[60:], bars.y[60:])
    (tmp_path / "target/flat").rename(tmp_path / "target/Flat")
    options = "--max-rows", "40", "--examples", "--out", str(tmp_path)
    assert cli(["adapt", source, "--target", target, *options]) == 0
    summary = json.loads((tmp_path / "summary.json").read_text(encoding="utf-8"))
    assert (summary["n_target_fitted"], summary["n_target_labelled"]) == (40, 69)
    assert summary["target_accuracy"] > 0.8  # "Flat" is the class "flat", as in a table.
    assert len(pl.read_csv(tmp_path / "predictions.csv")) == 69


def test_labels_teach_photographs_a_new_class(bars, default_encoder, tmp_path):
    source = write_folder(tmp_path / "source", bars.X[:60], bars.y)
    blank = np.full((20, 16, 16), 255, np.uint8)
    target = write_folder(tmp_path / "target", [*bars.X[60:100], *blank])
    answers = [NAMES[code] for code in bars.y[60:100]] + ["blank"] * 20
    sheet = pl.DataFrame({"row": range(1, 61), "label": answers})
    sheet.gather_every(3).write_csv(tmp_path / "labels.csv")
    options = "--labels", str(tmp_path / "labels.csv"), "--out", str(tmp_path)
    assert cli(["adapt", source, "--target", target, *options]) == 0
    summary = json.loads((tmp_path / "summary.json").read_text(encoding="utf-8"))
    assert summary["source_proportions"] == {"<upright>": 0.5, "blank": 0, "flat": 0.5}
    assert set(pl.read_csv(tmp_path / "predictions.csv")["prediction"][40:]) == {"blank"}


@pytest.mark.parametrize(
    ("side", "scale", "options", "kind"),
    [
        (33, 1, {}, "PhotographTask"),
        (33, 1, {"method": "em"}, "PhotographTask"),
        (32, 1, {}, "NetworkTask"),
        (33, -1, {}, "NetworkTask"),
        (33, 1, {"size": 16}, "NetworkTask"),
        (33, 1, {"method": "dann"}, "NetworkTask"),
    ],
)
def test_which_images_train_a_network(side, scale, options, kind, default_encoder, tmp_path):
    pixels = scale * np.random.default_rng(0).random((6, side, side))
    np.savez(path := str(tmp_path / "images.npz"), x=pixels, y=[0, 1] * 3)
    assert type(read_task([path], path, io.Reading(), Fitting(**options))).__name__ == kind


def test_without_the_default_encoder_a_network_is_trained_aloud(bars, default_encoder, tmp_path):
    (default_encoder / "model.safetensors").write_text("cut short")
    folder = write_folder(tmp_path / "source", bars.X[:8], bars.y)
    with pytest.warns(UnknotWarning, match="small network was trained.*could not be loaded"):
        task = read_task([folder], folder, io.Reading(), Fitting())
    assert task.inputs.image_shape == [32, 32]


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
        ("sorted", ["--network", "mlp", "--unknown", "other"], "--unknown needs an --encoder"),
        ("sorted", ["--drop", "age"], "--drop is for tables"),
        ("sorted", ["--encoder", "./absent"], "./absent is not a folder"),
        ("sorted", ["--encoder", "some/model", "--steps", "5"], "stays frozen"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(source, options, message, bars, tmp_path, capsys):
    write_folder(tmp_path / "sorted", bars.X[:8], bars.y)
    paths = [str(tmp_path / source), "--target", write_folder(tmp_path / "flat", bars.Xt[:4])]
    assert cli(["adapt", *paths, *options, "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
