"""A module for each kind of input. Each gives the jobs an `AdaptTask`, and the task a `Fit`."""

import os
from collections.abc import Sequence
from typing import Any

from sklearn.pipeline import Pipeline

import unknot
from unknot import io
from unknot._errors import InputError, ModelUnavailableError
from unknot.data import are_pixels
from unknot.jobs._summary import Summary
from unknot.jobs.inputs._monitored import monitor_pool
from unknot.jobs.inputs._network import NetworkTask, is_neural, predict_images
from unknot.jobs.inputs._photographs import (
    PhotographTask,
    photograph_pool,
    predict_photographs,
    takes_photographs,
)
from unknot.jobs.inputs._tables import TableTask, predict_table, table_pool
from unknot.jobs.inputs._task import AdaptTask, Emit, Fit, Fitting, Pool, PredictedRows
from unknot.jobs.inputs._texts import text_encoder
from unknot.persist import format1

__all__ = [
    "AdaptTask",
    "Fit",
    "Fitting",
    "PredictedRows",
    "TableTask",
    "adapter_of",
    "open_pool",
    "predict_file",
    "read_task",
    "text_encoder",
]

_LARGEST_FOR_A_NETWORK = 32


def read_task(
    sources: Sequence[str], target: str, reading: io.Reading, fitting: Fitting
) -> AdaptTask:
    if fitting.network or fitting.steps or fitting.size or io.holds_images(sources[0]):
        if reading.task == "regression":
            raise InputError("--task regression is for tables. Images and networks need classes.")
        return _image_task(sources, target, reading, fitting)
    return TableTask(sources, target, reading, fitting)


def _image_task(
    sources: Sequence[str], target: str, reading: io.Reading, fitting: Fitting
) -> AdaptTask:
    """Photographs go through an encoder, unless the user or their smallness calls for a network."""
    given = sources, target, reading, fitting
    trains = fitting.network or fitting.steps or is_neural(fitting.method)
    trains = trains or "TORCHELASTIC_RUN_ID" in os.environ
    if fitting.encoder:
        if trains:
            raise InputError(
                "An --encoder stays frozen, so it does not go with --network, --steps, a neural "
                "--method or torchrun. Leave out one or the other."
            )
        return PhotographTask(*given)
    if trains or fitting.size or not _are_photographs(io.list_images(sources[0], reading.label)):
        return NetworkTask(*given)
    try:
        return PhotographTask(*given)
    except ModelUnavailableError as error:
        if fitting.method != "auto":
            raise
        io.caution(
            "A small network was trained in place of the usual pretrained encoder, and is much "
            f"less accurate on photographs. {error}"
        )
    return NetworkTask(*given)


def _are_photographs(images: io.Images) -> bool:
    """An array of other values than brightnesses would mean nothing to a pretrained model."""
    is_large = max(images.usual_shape[:2]) > _LARGEST_FOR_A_NETWORK
    return is_large and (isinstance(images.items, list) or are_pixels(images.items))


def adapter_of(model: Any) -> Any:
    """The last step of a saved model."""
    if isinstance(model, Pipeline):
        return model[-1]
    return model.estimator if hasattr(model, "schema") else model


def open_pool(model: Any, name: str, path: str, dialect: io.Dialect) -> Pool:
    if isinstance(model, unknot.Monitor):
        return monitor_pool(model, path, dialect)
    adapter = adapter_of(model)
    is_adapted = isinstance(adapter, unknot.AutoAdapter | unknot.RegressionAdapter) and hasattr(
        adapter, "shift_"
    )
    if not is_adapted or format1.StoredTableModel.of(adapter):
        raise InputError(
            f"{name} cannot pick rows. Give a monitor, or a model that this version of unknot "
            "adapted to a target with the default method and no --network."
        )
    if takes_photographs(model):
        return photograph_pool(model, path)
    return table_pool(model, name, path, dialect)


def predict_file(model: object, name: str, path: str, dialect: io.Dialect, emit: Emit) -> Summary:
    """Hand ``emit`` a saved model's predictions, and return how the file was read."""
    if takes_photographs(model):
        return predict_photographs(model, path, emit)
    if len(getattr(model, "input_shape_", ())) == 3:
        return predict_images(model, path, emit)
    return predict_table(model, name, path, dialect, emit)
