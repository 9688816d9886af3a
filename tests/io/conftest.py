from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pytest

from unknot import io
from unknot.data._columns import Columns


@dataclass
class Read:
    sources: io.SourceTables
    target: io.TargetTable
    as_array: Callable

    @property
    def features(self):
        return [feature.name for feature in self.sources.schema.features]

    def whole_target(self):
        matrix = self.as_array(self.target.encoder.encode(self.target.table.take()))
        return matrix, self.target.encoder.finish()

    @property
    def labels(self):
        return np.array(self.sources.classes)[self.sources.codes].tolist()


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read():
    def read(source, target=None, label="label", **options):
        reading = io.Reading(label=label, **options)
        paths = source if isinstance(source, list) else [source]
        sources = io.read_sources(paths, reading, 0, target)
        target = io.read_target(target or paths[0], sources.schema, reading, seed=0)
        columns = replace(Columns.learn(sources.X, kinds=sources.declared().kinds), medians=np.nan)

        def as_array(frame):
            """Indicators for categories, and NaN for missing numbers."""
            return columns.finite(columns.encode(frame))

        sides = (replace(side, X=as_array(side.X)) for side in (sources, target))
        return Read(*sides, as_array)

    return read
