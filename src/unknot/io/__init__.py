"""Files in and out: tables, images, and results. Nothing here is public."""

from unknot.io._amounts import Task, amounts_in, find_task, read_amounts, read_source_amounts
from unknot.io._classes import (
    Labels,
    Spellings,
    canonical,
    find_classes,
    in_order,
    match_labels,
    read_labels,
    read_target_labels,
    refuse_lookalikes,
    typed,
    warn_of_unlabelled,
)
from unknot.io._exports import Sample, prometheus_text, require_place, write_history
from unknot.io._outcomes import JoinCounts, Outcomes
from unknot.io._outputs import (
    LoggedOutputs,
    class_columns,
    class_of,
    no_outputs,
    prefixed_columns,
    read_decisions,
    read_outputs,
)
from unknot.io._results import refuse_overwriting, staged, to_json, write_csv, writing
from unknot.io._roles import find_role
from unknot.io._schema import Schema, TableEncoder
from unknot.io._table_model import TableModel, in_threads, predict_in_threads, predicts_amounts
from unknot.io._task import (
    Reading,
    SourceTables,
    TargetTable,
    read_origins,
    read_sources,
    read_target,
)
from unknot.io.images._images import Images, holds_images, list_images, read_images
from unknot.io.tables._memory import in_memory
from unknot.io.tables._open import day_in, open_table, open_tables
from unknot.io.tables._table import Dialect, Table, TableRows, caution, counted

__all__ = [
    "Dialect",
    "Images",
    "JoinCounts",
    "Labels",
    "LoggedOutputs",
    "Outcomes",
    "Reading",
    "Sample",
    "Schema",
    "SourceTables",
    "Spellings",
    "Table",
    "TableEncoder",
    "TableModel",
    "TableRows",
    "TargetTable",
    "Task",
    "amounts_in",
    "canonical",
    "caution",
    "class_columns",
    "class_of",
    "counted",
    "day_in",
    "find_classes",
    "find_role",
    "find_task",
    "holds_images",
    "in_memory",
    "in_order",
    "in_threads",
    "list_images",
    "match_labels",
    "no_outputs",
    "open_table",
    "open_tables",
    "predict_in_threads",
    "predicts_amounts",
    "prefixed_columns",
    "prometheus_text",
    "read_amounts",
    "read_decisions",
    "read_images",
    "read_labels",
    "read_origins",
    "read_outputs",
    "read_source_amounts",
    "read_sources",
    "read_target",
    "read_target_labels",
    "refuse_lookalikes",
    "refuse_overwriting",
    "require_place",
    "staged",
    "to_json",
    "typed",
    "warn_of_unlabelled",
    "write_csv",
    "write_history",
    "writing",
]
