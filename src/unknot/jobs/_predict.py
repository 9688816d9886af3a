"""``unknot predict``, and the predictions file that ``unknot adapt`` also writes."""

import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline

from unknot import io
from unknot._atomic import replacing
from unknot._errors import InputError
from unknot.data import as_text
from unknot.estimate import judged_new
from unknot.jobs._decision import Decision, load_model, refuse_class_options
from unknot.jobs._record import collecting_warnings
from unknot.jobs._regression import predict_amounts
from unknot.jobs._summary import Summary
from unknot.jobs.inputs import PredictedRows, adapter_of, predict_file


@dataclass
class PredictionWriter:
    """Appends rows of ids, ``prediction``, ``proba_<class>`` and any doubts to a CSV file."""

    file: IO[bytes]
    classes: Sequence[str]
    decision: Decision
    unknown: Any = None
    level: float | None = None
    rows: int = 0

    def __call__(self, batch: PredictedRows) -> None:
        ids, proba, decided, doubts = batch.ids, batch.proba, batch.decided, batch.doubts
        if decided is None or self.decision.threshold is not None:
            decided = self.decision.of(proba)
        if doubts and self.unknown is not None:
            decided = np.where(judged_new(doubts.novelty), len(self.classes), decided)
        results = {"prediction": pl.Series([*self.classes, str(self.unknown)]).gather(decided)}
        for name, column in zip(self.classes, proba.T, strict=True):
            # Ten decimals hide the rounding that varies with the number of rows in a chunk.
            results[f"proba_{name}"] = pl.Series(column.astype(float).round(10))
        results |= doubts.columns(self.classes) if doubts else {}
        kept = {(f"input_{n}" if n in results else n): as_text(c) for n, c in ids.items()}
        io.write_csv(self.file, kept | results, header=not self.rows)
        self.rows += len(proba)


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
        model, saved = load_model(model_path, trusted)
        relocate(model, encoder, device)
        if io.predicts_amounts(model):
            refuse_class_options(
                {"--threshold": threshold is not None, "--positive": bool(positive)}
            )
            if not isinstance(model, io.TableModel):
                model = io.TableModel.around(model, str(model_path))
            with opened(out) as file:
                return replace(
                    predict_amounts(model, data, dialect, file, level, unadapted), warnings=cautions
                )
        if unadapted:
            _undo_adapting(adapter_of(model), model_path)
        classes = [str(name) for name in getattr(model, "classes_", ())]
        decision = _overruled(saved, Decision.among(classes, threshold, positive), positive)
        with opened(out) as file:
            unknown = getattr(adapter_of(model), "unknown", None)
            writer = PredictionWriter(file, classes, decision, unknown, level)
            summary = predict_file(model, str(model_path), data, dialect, writer)
    return replace(summary, n_target=writer.rows, warnings=cautions)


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


def _undo_adapting(adapter: Any, path: Path) -> None:
    if not hasattr(adapter, "predict_proba_source_only"):
        raise InputError(
            f"{path} holds no unadapted model. Only the default method keeps one; for a network, "
            "adapt with --method erm."
        )
    vars(adapter)["predict_proba"] = adapter.predict_proba_source_only
    vars(adapter)["predict"] = adapter.predict_source_only


def relocate(model: Any, folder: Path | None, device: str) -> None:
    """Set where a saved model's network runs, and where its encoder's files now lie."""
    part = model[0] if isinstance(model, Pipeline) else model
    part = getattr(getattr(adapter_of(model), "columns_", None), "encoder", None) or part
    is_encoder = hasattr(part, "modality_")
    if folder:
        if not (is_encoder and folder.is_dir()):
            cause = "is not a folder" if is_encoder else "is not needed, as this model has none"
            raise InputError(f"--encoder {folder} {cause}.")
        part.set_params(model=folder)
    if is_encoder or hasattr(part, "network_"):
        from unknot.deep.training import find_device

        find_device(device)
        part.set_params(device=device)


@contextmanager
def opened(out: Path | None) -> Iterator[IO[bytes]]:
    if out is None:
        yield sys.stdout.buffer
    elif out.is_dir():
        raise InputError(f"{out} is a folder. Give --out a file, such as {out / 'new.csv'}.")
    elif out.exists() and not out.is_file():  # A device or a pipe cannot be replaced.
        with out.open("wb") as file:
            yield file
    else:
        out.parent.mkdir(parents=True, exist_ok=True)
        with replacing(out) as scratch, scratch.open("wb") as file:
            yield file
