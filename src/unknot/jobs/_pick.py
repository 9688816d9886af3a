"""``unknot pick``: choose the rows that are worth labelling."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from unknot import io
from unknot._errors import InputError
from unknot._labels import MISSING, describe
from unknot.jobs import _to_label
from unknot.jobs._decision import load_model
from unknot.jobs._predict import opened
from unknot.jobs._record import collecting_warnings
from unknot.jobs._stage import stage
from unknot.jobs._summary import Summary
from unknot.jobs.inputs import open_pool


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
        pool = open_pool(load_model(model_path, trusted)[0], str(model_path), data, dialect)
        target = pool.table, pool.label
        old = out.read_bytes() if out.is_file() else b""
        if is_started := bool(old) and not _to_label.is_untouched(old):
            _require_sheet(str(out))
            labels = [*labels, str(out)]
        earlier = _to_label.read_labelled(labels, *target, pool.classes)
        rows, pick_among = pool.sample(earlier.rows, seed)
        _, after = earlier.among(rows)
        if n > (free := len(rows) - len(after or ())):
            raise InputError(f"-n {n:,} is too many: {free:,} rows of {data} can be picked.")
        picked = earlier.joined(pick_among(n, after), rows)
        sheets = [_to_label.open_labels(path) for path in labels]
        new = _to_label.make_sheet(*target, picked.rows, picked.design, sheets, pool.outputs)
        if is_started and (lost := _to_label.lost_words(old, new)):
            raise InputError(
                f"Adding to {out} would lose {describe(lost, 3)}. Choose another --out, and give "
                "this file as --labels."
            )
        with opened(out) as file:
            file.write(new)
    summary = Summary(command="pick", label=pool.label or _to_label.LABEL, classes=pool.classes)
    return replace(
        summary,
        task="classification" if pool.classes else "regression",
        n_target=len(picked.rows),
        n_target_labelled=int(np.sum(picked.codes != MISSING)),
        warnings=cautions,
    )


def _require_sheet(path: str) -> None:
    try:
        _to_label.open_labels(path)
    except InputError:
        raise InputError(
            f"{path} exists, and is not a file of picked rows. Choose another --out."
        ) from None
