"""Frames and arrays, read as files are."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from unknot import io
from unknot.io.tables import _table

COLUMNS = {"size": [1.5, 2.5, 3.5], "kind": ["a", "b", "a"], "count": [1, 2, 3]}


@pytest.mark.parametrize("frame", [pl.DataFrame(COLUMNS), pd.DataFrame(COLUMNS, index=[7, 5, 1])])
def test_a_frame_is_read_in_chunks_by_position(frame, monkeypatch):
    monkeypatch.setattr(_table, "CHUNK_VALUES", 40)
    table = io.in_memory(frame)
    assert [rows.lines.tolist() for rows in table.chunks(["kind"])] == [[1, 2], [3]]
    assert {name: cells.to_list() for name, cells in table.take().cells.items()} == COLUMNS


def test_an_array_goes_by_position():
    table = io.in_memory(np.arange(6).reshape(3, 2))
    assert (table.named, table.take().cells["feature_2"].to_list()) == (False, [1, 3, 5])
