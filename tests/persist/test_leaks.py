"""No row, text or rare string can be read back from what is written by default."""

import zipfile

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
from scipy.spatial.distance import cdist

import unknot
from unknot.learners._embedding import on_sphere


def saved(model, tmp_path):
    unknot.save(model, tmp_path / "model.unknot")
    with zipfile.ZipFile(tmp_path / "model.unknot") as archive:
        arrays = safetensors.numpy.load(archive.read("arrays.safetensors"))
        return archive.read("model.json").decode(), list(arrays.values())


def nearest(arrays, rows):
    """How close any stored vector comes to one of the rows."""
    tables = [t for a in arrays if a.ndim == 2 for t in (a, a.T) if t.shape[1] == rows.shape[1]]
    return cdist(np.vstack(tables), rows).min()


@pytest.mark.parametrize(("n_rows", "copies"), [(600, 1), (24, 1), (60, 8)])
def test_no_stored_vector_is_a_source_row(n_rows, copies, tmp_path):
    y = np.arange(n_rows) % 2
    X = np.random.default_rng(0).normal(size=(n_rows, 9)) + y[:, None]
    model = unknot.AutoAdapter().fit(X.repeat(copies, axis=0), y.repeat(copies))
    assert nearest(saved(model, tmp_path)[1], on_sphere(model._points(X), 1.5)) > 0.05


def test_rare_strings_are_learnt_from_but_not_stored(tmp_path):
    rng = np.random.default_rng(0)
    client, caller = rng.integers(150, size=(2, 1200))
    remarks = [f"note {i} says ring zed{k} or 0770{k % 9:07}" for i, k in enumerate(caller)]
    remarks[:40] = ["a secret that was pasted often"] * 40
    X = pl.DataFrame({"email": [f"u{k}@mail.example" for k in client], "remark": remarks})
    for y in client % 2, caller % 2:
        model = unknot.AutoAdapter().fit(X[:900], y[:900])
        manifest = saved(model, tmp_path)[0]
        assert [s for s in ("@mail", "zed", "07700", "secret", "ring") if s in manifest] == ["ring"]
        assert unknot.load(tmp_path / "model.unknot").score(X[900:], y[900:]) > 0.85
