"""``unknot pick``: choose the rows that are worth labelling."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import unknot
from unknot import io
from unknot._errors import InputError
from unknot._labels import MISSING, describe
from unknot._typing import Ints
from unknot.estimate import Picked
from unknot.jobs import _to_label
from unknot.jobs._record import collecting_warnings
from unknot.jobs._saved import SavedModel
from unknot.jobs._stage import stage
from unknot.jobs._summary import Summary
from unknot.jobs.monitoring._logs import LogColumns, class_names, read_log
from unknot.persist import format1


class _Pool(NamedTuple):
    """A file from which a saved model can pick rows to label."""

    table: io.Table
    label: str | None
    classes: list[str]
    sample: Callable[[Ints], tuple[Ints, Any]]
    """From the rows to include, the ascending rows to pick among, and their features."""
    pick: Callable[[Any, int, int, Picked | None], Picked]
    outputs: Sequence[str] = ()
    """The columns that hold what the model said."""


def pick(
    model_path: Path,
    data: str,
    out: Path,
    n: int,
    dialect: io.Dialect,
    *,
    labels: Sequence[str] = (),
    seed: int = 0,
    trusted: Collection[str] = (),
) -> Summary:
    """Write ``n`` new rows to ``out``, after those of ``labels`` and any worked on in ``out``."""
    io.refuse_overwriting([model_path, data], [out])
    if out.suffix.lower() not in ("", ".csv", ".txt"):
        raise InputError(f"unknot pick writes CSV, so give --out a name like {out.stem}.csv.")
    with collecting_warnings() as cautions, stage("Picking"):
        pool = _open_pool(SavedModel(model_path, trusted), data, dialect, seed)
        target = pool.table, pool.label
        old = out.read_bytes() if out.is_file() else b""
        if is_started := bool(old) and not _to_label.is_untouched(old):
            _require_sheet(str(out))
            labels = [*labels, str(out)]
        earlier = _to_label.read_labelled(labels, *target, pool.classes)
        rows, X = pool.sample(earlier.rows)
        _, after = earlier.among(rows)
        if n > (free := len(rows) - len(after or ())):
            raise InputError(f"-n {n:,} is too many: {free:,} rows of {data} can be picked.")
        picked = earlier.joined(pool.pick(X, n, seed, after), rows)
        sheets = [_to_label.open_labels(path) for path in labels]
        new = _to_label.make_sheet(*target, picked.rows, picked.design, sheets, pool.outputs)
        if is_started and (lost := _to_label.lost_words(old, new)):
            raise InputError(
                f"Adding to {out} would lose {describe(lost, 3)}. Choose another --out, and give "
                "this file as --labels."
            )
        with io.writing(out) as file:
            file.write(new)
    return Summary(
        command="pick",
        label=pool.label or _to_label.LABEL,
        classes=pool.classes,
        n_target=len(picked.rows),
        n_target_labelled=int(np.sum(picked.codes != MISSING)),
        warnings=cautions,
    )


def _open_pool(saved: SavedModel, path: str, dialect: io.Dialect, seed: int) -> _Pool:
    adapter = saved.estimator
    if isinstance(adapter, unknot.Monitor):
        return _log_pool(adapter, io.open_table(path, replace(dialect, header=True)))
    is_default = isinstance(adapter, unknot.AutoAdapter | unknot.RegressionAdapter)
    if not (is_default and hasattr(adapter, "shift_")) or format1.StoredTableModel.of(adapter):
        raise InputError(
            f"{saved.name} cannot pick rows. Give a monitor, or a model that this version of "
            "unknot adapted to a target with the default method and no --network."
        )
    if saved.takes_photographs:
        images = io.list_images(path)

        def embed(_: Ints) -> tuple[Ints, Any]:
            return np.arange(len(images.names)), saved.transform(images.items)

        return _Pool(images.table, None, saved.classes, embed, adapter.pick)
    model = saved.for_tables
    target = io.read_target(path, model.schema, io.Reading(dialect=dialect), seed)

    def sample(rows: Ints) -> tuple[Ints, Any]:
        wider = target.including(rows)
        return wider.positions, saved.transform(model.as_fitted(wider.X))

    label = target.encoder.label or model.schema.label
    return _Pool(target.table, label, saved.classes, sample, adapter.pick)


def _log_pool(monitor: unknot.Monitor, table: io.Table) -> _Pool:
    batch = read_log(monitor, table).batch
    names, classes = monitor.file_columns_ or LogColumns(), class_names(monitor)
    named = (table.locate(name) for name in (names.score, names.decision) if name)
    outputs = [*filter(None, named), *((classes and io.class_columns(table, classes)) or ())]
    rows = np.arange(len(batch))
    return _Pool(table, names.label, classes, lambda _: (rows, batch), monitor.pick_batch, outputs)


def _require_sheet(path: str) -> None:
    try:
        _to_label.open_labels(path)
    except InputError:
        raise InputError(
            f"{path} exists, and is not a file of picked rows. Choose another --out."
        ) from None
