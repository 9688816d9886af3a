"""``unknot predict``: more rows, with a saved model."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from unknot import io
from unknot._errors import InputError
from unknot._progress import track
from unknot.jobs._decision import Decision
from unknot.jobs._predictions import PredictionWriter
from unknot.jobs._record import collecting_warnings
from unknot.jobs._saved import SavedModel
from unknot.jobs._summary import Summary
from unknot.persist import format1


def predict(
    model_path: Path,
    data: str,
    out: Path | None,
    dialect: io.Dialect,
    trusted: Collection[str] = (),
    encoder: Path | None = None,
    device: str = "auto",
    *,
    threshold: float | None = None,
    positive: str | None = None,
    unadapted: bool = False,
    level: float | None = None,
) -> Summary:
    """Write a prediction for every row of ``data`` to ``out``, or to stdout."""
    io.refuse_overwriting([model_path, data], [out] if out else [])
    with collecting_warnings() as cautions:
        saved = SavedModel(model_path, trusted)
        saved.relocate(encoder, device)
        given = Decision.among(saved.classes, threshold, positive)
        decision = _overruled(saved.decision, given, positive)
        with io.writing(out) as file:
            writer = PredictionWriter(file, saved.estimator, decision, level, unadapted)
            if saved.takes_photographs or len(getattr(saved.model, "input_shape_", ())) == 3:
                summary = _predict_images(saved, data, writer)
            else:
                summary = _predict_table(saved, data, dialect, writer)
    return replace(summary, n_target=writer.rows, warnings=cautions)


def _predict_images(saved: SavedModel, path: str, writer: PredictionWriter) -> Summary:
    if saved.takes_photographs:
        images = io.list_images(path)
        writer.predict(images.ids, saved.transform(images.items))
    else:
        channels, *size = saved.model.input_shape_
        images = io.read_images(path, (*size,) if channels == 1 else (*size, channels))
        writer.write_probabilities(images.ids, saved.model.predict_proba(images.pixels))
    return Summary(command="predict", notes=images.notes)


def _predict_table(
    saved: SavedModel, path: str, dialect: io.Dialect, writer: PredictionWriter
) -> Summary:
    if released := format1.StoredTableModel.of(saved.model):
        table = io.open_table(path, dialect, released.schema.migrated().expected)
        missing = released.predict_table(table, writer.predict)
    else:
        model = saved.for_tables
        table = io.open_table(path, dialect, model.schema.expected)
        encoder = io.TableEncoder(model.schema, table)
        for ids, frame in track(encoder.frames(), "Predicting"):
            writer.predict(ids, saved.transform(model.as_fitted(frame)))
        missing = encoder.finish()
    return Summary(command="predict", missing_cells={"target": missing}, notes=table.notes)


def _overruled(saved: Decision | None, given: Decision, positive: str | None) -> Decision:
    """The options take the place of what the model was saved with, one by one."""
    if saved is None:
        return given
    if given.threshold is not None:
        return replace(saved, threshold=given.threshold) if positive is None else given
    if positive is not None and given.positive != saved.positive:
        raise InputError(
            f"The model's threshold of {saved.threshold:g} is for the other class, not for "
            f"--positive {positive}. Give --threshold too, or leave out --positive."
        )
    return saved
