"""``unknot adapt`` for a label that is a number."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

import unknot
from unknot import io, persist
from unknot._cluster import connect
from unknot._errors import InputError
from unknot._progress import track
from unknot._typing import Floats
from unknot.data import as_text
from unknot.estimate import LEVEL
from unknot.jobs import _compare
from unknot.jobs._decision import refuse_class_options
from unknot.jobs._stage import stage
from unknot.jobs._summary import Summary
from unknot.jobs.inputs import TableTask, text_encoder
from unknot.report import Pictures
from unknot.results import counted_errors


def adapt_amounts(task: TableTask, folder: Path) -> tuple[Summary, Pictures]:
    """Fit, and write the model and its predictions."""
    sources, target = task.sources, task.target
    model = _fit(task)
    persist.save(io.TableModel(sources.schema, model), folder / "model.unknot")
    # The model is final before the target's own labels are read.
    y = np.full(target.count, np.nan)
    if target.encoder.label:
        y = io.read_amounts(target.table, target.encoder.label)[0]
    with (folder / "predictions.csv").open("wb") as file:
        also = model.predict_source_only if model.adapted_ else None
        after, before = write_amounts(file, target.encoder, model.predict_with_interval, also)

    with stage("Assessing"):
        found, scored = replace(model.assess(target.X), n_rows=target.count), y.copy()
        if given := task.given:
            scored[given.answered] = np.nan
            y = np.where(np.isnan(y), given.amounts(np.arange(target.count))[0], y)
        if not np.isnan(scored).all():
            found = counted_errors(found, scored, after, before)
        X, X_target = (model.columns_.encode(side).dense for side in (sources.X, target.X))
        moved, encoder = {column.name for column in model.shift_.columns}, model.columns_.encoder
        summary = replace(
            task.describe(),
            n_target_labelled=found.n_labelled,
            encoder=encoder and encoder.name_,
            encoder_revision=encoder and encoder.revision_,
            assessment=found,
            diagnosis=unknot.diagnose(
                model.source_predictions_, sources.y, before, y, loss="absolute"
            ),
            distributions=_compare.distributions(moved, model.columns_.features, X, X_target),
        )
    return summary, Pictures()


def _fit(task: TableTask) -> Any:
    sources, fitting, table = task.sources, task.fitting, task.sources.tables[0]
    refuse_class_options(
        {
            f"--method {fitting.method}": fitting.method != "auto",
            "--expect class_mix": fitting.expect == "class_mix",
            "--expect new_class": fitting.expect == "new_class",
            "--unknown": fitting.unknown is not None,
            "--threshold": fitting.threshold is not None,
            "--positive": fitting.positive is not None,
        }
    )
    repair = [table.require(name, "--repair") for name in table.listed(fitting.repair)]
    model = unknot.RegressionAdapter(
        None, fitting.seed, fitting.expect, text_encoder(fitting), repair or None
    )
    labels, picked = task.given.amounts(task.target.positions) if task.given else (None, None)
    given: dict[str, Any] = {"y_target": labels, "picked": picked, **sources.origins}
    X: Any = sources.declared()
    with connect(fitting.scheduler), stage("Fitting"):
        return model.fit(X, sources.y, task.target.X, sample_weight=sources.weights, **given)


def write_amounts(
    file: IO[bytes],
    encoder: io.TableEncoder,
    predict: Callable[[Any], Floats],
    other: Callable[[Any], Floats] | None = None,
) -> tuple[Floats, Floats]:
    """Write each row's ids, ``prediction``, and ``low`` and ``high`` if ``predict`` gives those.
    Returns the predictions, and those of the ``other`` model or else the same."""
    own: list[Floats] = []
    others: list[Floats] = []
    for rows in track(encoder.table.chunks([*encoder.columns, *encoder.ids]), "Predicting"):
        X = encoder.encode(rows)
        found = io.predict_in_threads(predict, X).reshape(len(X), -1)
        # Ten digits hide the rounding that varies with the number of rows in a chunk.
        cells = (pl.Series(column, dtype=pl.Float64).round_sig_figs(10) for column in found.T)
        results = dict(zip(("prediction", "low", "high"), cells, strict=False))
        ids = {f"input_{n}" if n in results else n: as_text(rows.cells[n]) for n in encoder.ids}
        io.write_csv(file, ids | results, header=not own)
        own.append(found[:, 0].copy())
        others.append(io.predict_in_threads(other, X) if other else own[-1])
    return np.concatenate(own), np.concatenate(others)


def predict_amounts(
    model: io.TableModel,
    path: str,
    dialect: io.Dialect,
    file: IO[bytes],
    level: float | None,
    unadapted: bool,
) -> Summary:
    """The unadapted model, and a regressor that is not ours, have no intervals."""
    estimator, ask = model.estimator, model.estimator.predict
    if isinstance(estimator, unknot.RegressionAdapter):
        ask = partial(estimator.predict_with_interval, level=LEVEL if level is None else level)
        ask = estimator.predict_source_only if unadapted else ask
    elif unadapted or level is not None:
        raise InputError("--unadapted and --level need a RegressionAdapter. Leave them out.")
    table = io.open_table(path, dialect, model.schema.expected)
    encoder = io.TableEncoder(model.schema, table)
    count = len(write_amounts(file, encoder, lambda X: ask(model.as_fitted(X)))[0])
    missing = {"target": encoder.finish()}
    return Summary(
        command="predict",
        task="regression",
        n_target=count,
        missing_cells=missing,
        notes=table.notes,
    )
