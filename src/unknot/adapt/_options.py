"""The arguments that the default adapters share: columns to repair, and target labels."""

from collections.abc import Callable
from typing import Any

from unknot._errors import InputError
from unknot._labels import describe
from unknot._typing import Array
from unknot.data._cells import match_names
from unknot.data._problem import Problem
from unknot.estimate.few_labels._picking import Picked


def columns_to_repair(repair: Any, problem: Problem) -> list[str]:
    columns = problem.columns
    wanted = [repair] if isinstance(repair, str | int) else [] if repair is None else [*repair]
    by_position: dict[Any, str] = dict(zip(columns.positions, columns.names, strict=True))
    wanted = [
        by_position.get(name, str(name)) if columns.input_names is None else str(name)
        for name in wanted
    ]
    found = match_names(wanted, columns.names, "repair")
    if unknown := [name for name in wanted if name not in found]:
        raise InputError(
            f"repair names {describe(unknown)}, which the model does not use. Choose from "
            f"{describe(columns.names, 20)}."
        )
    return [found[name] for name in wanted]


def target_labels(
    problem: Problem, y_target: Any, picked: Picked | None, read: Callable[[Any, str], Array]
) -> Array | None:
    """``y_target`` as ``read`` gives it, with an entry for each target row. None if not given."""
    if y_target is None:
        if picked is not None:
            raise InputError("picked describes the labels in y_target. Pass those too.")
        return None
    labels, n_rows = read(y_target, "y_target"), len(problem.X_target)
    if len(labels) != n_rows:
        raise InputError(
            f"The target has {n_rows} rows but y_target has {len(labels)} labels. "
            "Give one for every row, with None where there is no label."
        )
    return labels
