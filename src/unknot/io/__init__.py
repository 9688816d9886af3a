"""Files in and out: tables, images, and results. Nothing here is public."""

from unknot.data._cells import as_text
from unknot.data._dates import read_dates, without_time
from unknot.io._classes import (
    Labels,
    canonical,
    in_order,
    read_labels,
    read_target_labels,
    typed,
    warn_of_unlabelled,
)
from unknot.io._outputs import Outputs
from unknot.io._results import refuse_overwriting, staged, to_json, write_csv
from unknot.io._schema import Schema, TableEncoder
from unknot.io._table_model import TableModel, predict_in_threads
from unknot.io._task import Reading, Sources, Target, read_sources, read_target
from unknot.io.images._images import Images, holds_images, list_images, read_images
from unknot.io.tables._open import open_table
from unknot.io.tables._table import Dialect, Rows, Table, caution, counted

__all__ = [
    "Dialect",
    "Images",
    "Labels",
    "Outputs",
    "Reading",
    "Rows",
    "Schema",
    "Sources",
    "Table",
    "TableEncoder",
    "TableModel",
    "Target",
    "as_text",
    "canonical",
    "caution",
    "counted",
    "holds_images",
    "in_order",
    "list_images",
    "open_table",
    "predict_in_threads",
    "read_dates",
    "read_images",
    "read_labels",
    "read_sources",
    "read_target",
    "read_target_labels",
    "refuse_overwriting",
    "staged",
    "to_json",
    "typed",
    "warn_of_unlabelled",
    "without_time",
    "write_csv",
]
