import json
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest

from unknot.cli._app import run


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.code == 0, self.stderr
        return json.loads(self.stdout)


@pytest.fixture
def unknot_cli(capsys):
    def call(*arguments):
        code = run([str(argument) for argument in arguments])
        return Outcome(code, *capsys.readouterr())

    return call


def _animals(counts, seed):
    """Three well-separated classes, with an id, a category and a gap."""
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.repeat([0, 1, 2], counts))
    X = np.array([[0, 0], [4, 0], [0, 4]])[codes] + rng.normal(size=(len(codes), 2))
    X[0, 0] = np.nan
    return pl.DataFrame(
        {
            "id": [f"{seed}{row:05}" for row in range(len(codes))],
            "length": X[:, 0].round(3),
            "weight": X[:, 1].round(3),
            "coat": rng.choice(["short", "long"], len(codes)),
            "animal": np.array(["cat", "dog", "hare"])[codes],
        }
    ).fill_nan(None)


@pytest.fixture(scope="session")
def source():
    return _animals([80, 80, 80], seed=1)


@pytest.fixture(scope="session")
def target():
    return _animals([140, 40, 20], seed=0)


@pytest.fixture(scope="session")
def adapted(tmp_path_factory, source, target):
    """A folder with source.csv, target.csv, and the results of adapting in out/."""
    folder = tmp_path_factory.mktemp("adapted")
    source.write_csv(folder / "source.csv")
    target.write_csv(folder / "target.csv")
    files = [str(folder / "source.csv"), "--target", str(folder / "target.csv")]
    assert run(["adapt", *files, "--label", "animal", "--out", str(folder / "out")]) == 0
    return folder
