"""A module for each kind of input. Each gives ``unknot adapt`` an `AdaptTask`."""

import os
from collections.abc import Sequence

from unknot import io
from unknot._errors import InputError, ModelUnavailableError
from unknot.data import are_pixels
from unknot.jobs.inputs._network import NetworkTask, is_neural
from unknot.jobs.inputs._photographs import PhotographTask
from unknot.jobs.inputs._table_amounts import RegressionTask
from unknot.jobs.inputs._table_classes import TableTask
from unknot.jobs.inputs._tables import Tables
from unknot.jobs.inputs._task import AdaptTask, Fitting

__all__ = ["Fitting", "Tables", "read_task"]

_LARGEST_FOR_A_NETWORK = 32


def read_task(
    sources: Sequence[str], target: str, reading: io.Reading, fitting: Fitting
) -> AdaptTask:
    if fitting.network or fitting.steps or fitting.size or io.holds_images(sources[0]):
        if reading.task == "regression":
            raise InputError("--task regression is for tables. Images and networks need classes.")
        return _image_task(sources, target, reading, fitting)
    tables = Tables(sources, target, reading, fitting)
    return TableTask(tables) if tables.sources.classes else RegressionTask(tables)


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
