"""The data of the JCPOT experiments: the paper's Gaussians, and real stand-ins for its images."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.io import loadmat
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from unknot._typing import Floats, Ints
from unknot.experiments._downloads import require

HOSPITALS = ("cleveland", "hungarian", "switzerland", "va")
OFFICE = ("amazon", "Caltech10", "dslr", "webcam")
REGIONS = tuple(f"Region {k}" for k in range(1, 6))
PATIENTS = ("1228", "1369")
_CELLS = 2_000

LabelledRows = tuple[Floats, Ints]


class LabelShiftTask(NamedTuple):
    X: Floats
    y: Ints
    domains: Ints
    X_target: Floats
    y_target: Ints
    """For scoring only."""


def _task(sources: list[LabelledRows], target: LabelledRows) -> LabelShiftTask:
    domains = np.repeat(np.arange(len(sources)), [len(y) for _, y in sources])
    return LabelShiftTask(
        np.vstack([X for X, _ in sources]), np.hstack([y for _, y in sources]), domains, *target
    )


def gaussians(
    n_sources: int, variance: float, seed: int, source_rows: int = 500, target_rows: int = 400
) -> LabelShiftTask:
    """Two classes at (±1, 0). Each source has a random mix, and the target (0.2, 0.8)."""
    rng = np.random.default_rng([seed, n_sources])

    def draw(size: int, second_share: float) -> LabelledRows:
        y = (np.arange(size) < round(size * second_share)).astype(int)
        return rng.normal(np.outer(2 * y - 1, [1, 0]), np.sqrt(variance)), y

    sources = [draw(source_rows, rng.uniform(0.1, 0.9)) for _ in range(n_sources)]
    return _task(sources, draw(target_rows, 0.8))


def hospitals(data_dir: Path) -> Iterator[LabelShiftTask]:
    """Each hospital in turn is the target, on the ten columns that all four recorded."""
    remedy = "Put the UCI heart disease files (Janosi, Steinbrunn, Pfisterer and Detrano) there."
    paths = [
        require(data_dir / f"heart_disease/processed.{name}.data", remedy) for name in HOSPITALS
    ]
    tables = [np.genfromtxt(path, delimiter=",") for path in paths]
    samples = [(table[:, :10], (table[:, 13] > 0).astype(int)) for table in tables]
    return map(_standardised, _each_as_target(samples))


def office_caltech(data_dir: Path, seed: int) -> Iterator[LabelShiftTask]:
    """Each domain in turn is the target. Every domain keeps 30% of a random half of its classes."""
    remedy = "Put the SURF features of Office-Caltech (Gong et al. 2012) there."
    rng, samples = np.random.default_rng(seed), []
    for name in OFFICE:
        stored = loadmat(require(data_dir / f"office_caltech10/surf/{name}_SURF_L10.mat", remedy))
        counts, y = stored["fts"].astype(float), stored["labels"].ravel().astype(int) - 1
        kept = np.isin(y, rng.permutation(10)[:5]) | (rng.random(len(y)) < 0.3)
        samples.append((np.sqrt(counts / counts.sum(axis=1, keepdims=True))[kept], y[kept]))
    for task in _each_as_target(samples):
        steps = make_pipeline(StandardScaler(), PCA(50, random_state=0), Normalizer()).fit(task.X)
        yield task._replace(X=steps.transform(task.X), X_target=steps.transform(task.X_target))


def land_cover(data_dir: Path) -> Iterator[LabelShiftTask]:
    """A year of MODIS vegetation indices. Regions are clusters of position, from west to east."""
    remedy = "Put the MODIS NDVI samples of the sits package (Simoes et al. 2021) there."
    table = pl.read_csv(require(data_dir / "field/modis_land_cover.csv", remedy))
    X = table.select("^ndvi_.*$").to_numpy()
    y = np.unique(table["label"].to_numpy(), return_inverse=True)[1]
    places = table.select("longitude", "latitude").to_numpy()
    regions = KMeans(len(REGIONS), n_init=10, random_state=0).fit(places)
    members = (regions.labels_ == k for k in regions.cluster_centers_[:, 0].argsort())
    return map(_standardised, _each_as_target([(X[rows], y[rows]) for rows in members]))


def cytometry(data_dir: Path, seed: int) -> Iterator[LabelShiftTask]:
    """Ten kinds of T cell, in a random sample from each of two patients."""
    remedy = "Put the HIPC tables of CytOpT (Freulon, Bigot and Hejblum) there."
    paths = [require(data_dir / f"field/cytometry_{name}.csv.gz", remedy) for name in PATIENTS]
    tables, rng = [pl.read_csv(path) for path in paths], np.random.default_rng(seed)
    kinds = np.unique(np.concatenate([table["cell_type"].to_numpy() for table in tables]))
    drawn = [table[rng.permutation(len(table))[:_CELLS]] for table in tables]
    samples: list[LabelledRows] = [
        (table.drop("cell_type").to_numpy(), np.searchsorted(kinds, table["cell_type"].to_numpy()))
        for table in drawn
    ]
    return map(_standardised, _each_as_target(samples))


def _standardised(task: LabelShiftTask) -> LabelShiftTask:
    scaler = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(task.X)
    return task._replace(X=scaler.transform(task.X), X_target=scaler.transform(task.X_target))


def _each_as_target(samples: list[LabelledRows]) -> Iterator[LabelShiftTask]:
    for k, target in enumerate(samples):
        yield _task(samples[:k] + samples[k + 1 :], target)
