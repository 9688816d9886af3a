"""What is written by default can be passed on: it holds no row, text or rare string."""

import zipfile

import numpy as np
import polars as pl
import pytest
import safetensors.numpy

PRIVATE = ("@mail", "tel07", "ask zed")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("private"), np.random.default_rng(0)
    for name, topic, first in (("source", "book", 0), ("target", "pan", 30)):
        y = rng.integers(2, size=400)
        cues = [["poor", "great"][k] if rng.random() < 0.5 else "so" for k in y]
        columns = {
            "email": [f"u{k}@mail.example" for k in first + rng.integers(100, size=400)],
            "text": [f"{cues[i]} {topic}{k} ring tel07{first}{i:05}" for i, k in enumerate(y)],
            "dose": ["ask zed", *map(str, rng.normal(size=399))],
            "grade": [f"ask zed{k % 4}" for k in range(12)]
            + [*map(str, rng.integers(3, size=388))],
            "score": (0.2 + 0.4 * y + 0.3 * rng.random(400)).round(3),
            "y": y,
        }
        pl.DataFrame(columns).write_csv(folder / f"{name}.csv")
    return folder / "source.csv", "--target", folder / "target.csv", "--label", "y"


def written(folder):
    for path in folder.iterdir():
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                yield archive.read("model.json").decode()
        else:
            yield path.read_text(encoding="utf-8")


@pytest.mark.parametrize("command", ["adapt --drop score", "diagnose --score score"])
def test_odd_cells_are_quoted_in_the_terminal_alone(command, files, unknot_cli, tmp_path):
    outcome = unknot_cli(*command.split(), *files, "--out", tmp_path, "--json")
    assert "'ask zed'" in " ".join(outcome.stderr.split())
    assert any("line 2, column 'dose'" in message for message in outcome.json["warnings"])
    everything = "".join([outcome.stdout, *written(tmp_path)])
    assert [string for string in PRIVATE if string in everything] == []


@pytest.mark.parametrize("options", [[], ["--examples"]])
def test_a_map_that_would_be_the_rows_is_an_example(options, files, unknot_cli, tmp_path):
    unknot_cli("adapt", *files, "--features", "dose,score", "--out", tmp_path, *options)
    assert ('id="map"' in (tmp_path / "report.html").read_text("utf-8")) == bool(options)


@pytest.mark.parametrize("method", ["jcpot", "otda", "em", "bbse", "kmm", "mda"])
def test_a_method_says_so_if_it_keeps_rows(method, files, unknot_cli, tmp_path):
    options = "--features", "dose,score", "--method", method, "--out", tmp_path, "--json"
    messages = unknot_cli("adapt", *files, *options).json["warnings"]
    with zipfile.ZipFile(tmp_path / "model.unknot") as archive:
        arrays = safetensors.numpy.load(archive.read("arrays.safetensors")).values()
    keeps_rows = any(400 in array.shape and array.ndim == 2 for array in arrays)
    assert any("model.unknot holds rows" in message for message in messages) == keeps_rows
