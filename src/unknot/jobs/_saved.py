"""A model file, as ``unknot predict`` and ``unknot pick`` use it."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from sklearn.pipeline import Pipeline

from unknot import io, persist
from unknot._errors import InputError
from unknot.jobs._decision import Decision, ThresholdedModel


class SavedModel:
    """Taken apart into any threshold, any transformers, and the ``estimator`` that follows them."""

    def __init__(self, path: Path, trusted: Collection[str]) -> None:
        self.name = str(path)
        self.model: Any = persist.load(path, trusted=trusted)
        self.decision: Decision | None = None
        if isinstance(self.model, ThresholdedModel):
            self.model, self.decision = self.model.model, self.model.decision
        is_pipeline = isinstance(self.model, Pipeline)
        self._steps = [step for _, step in self.model.steps] if is_pipeline else [self.model]
        last = self._steps[-1]
        self.estimator = last.estimator if hasattr(last, "schema") else last
        self.classes = [str(name) for name in getattr(self.estimator, "classes_", ())]

    @property
    def takes_photographs(self) -> bool:
        return len(self._steps) > 1 and getattr(self._steps[0], "modality_", None) == "image"

    @property
    def for_tables(self) -> io.TableModel:
        if isinstance(self.model, io.TableModel):
            return self.model
        return io.TableModel.around(self.model, self.name)

    def transform(self, X: Any) -> Any:
        """Rows as the ``estimator`` takes them."""
        return self.model[:-1].transform(X) if len(self._steps) > 1 else X

    def relocate(self, folder: Path | None, device: str) -> None:
        """Set where its network runs, and where its encoder's files now lie."""
        part = getattr(getattr(self.estimator, "columns_", None), "encoder", None) or self._steps[0]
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
