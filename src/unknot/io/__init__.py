"""Files in and out: tables, images, models and results. Only ``save`` and ``load`` are public."""

from unknot.io._cells import as_text
from unknot.io._classes import (
    Labels,
    canonical,
    in_order,
    read_labels,
    read_target_labels,
    typed,
    warn_of_unlabelled,
)
from unknot.io._images import Images, holds_images, read_images
from unknot.io._model_file import load, save
from unknot.io._open import open_table
from unknot.io._outputs import Outputs, read_outputs
from unknot.io._results import refuse_overwriting, staged, to_json, write_csv
from unknot.io._schema import Encoder, Schema
from unknot.io._table import Dialect, Rows, Table, caution, counted
from unknot.io._table_model import TableModel
from unknot.io._task import Reading, Sources, Target, read_sources, read_target

__all__ = [
    "Dialect",
    "Encoder",
    "Images",
    "Labels",
    "Outputs",
    "Reading",
    "Rows",
    "Schema",
    "Sources",
    "Table",
    "TableModel",
    "Target",
    "as_text",
    "canonical",
    "caution",
    "counted",
    "holds_images",
    "in_order",
    "load",
    "open_table",
    "read_images",
    "read_labels",
    "read_outputs",
    "read_sources",
    "read_target",
    "read_target_labels",
    "refuse_overwriting",
    "save",
    "staged",
    "to_json",
    "typed",
    "warn_of_unlabelled",
    "write_csv",
]
