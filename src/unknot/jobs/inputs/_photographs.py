"""Photographs: a frozen encoder's embeddings, adapted as a table of numbers is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline

import unknot
from unknot import io
from unknot._errors import InputError
from unknot._typing import Array, Ints
from unknot.adapt import make_adapter
from unknot.data import as_seen, from_array, opened, sample_rows
from unknot.jobs import _compare
from unknot.jobs._bound import diagnose_outputs
from unknot.jobs._decision import Decision
from unknot.jobs._stage import stage
from unknot.jobs._summary import Summary
from unknot.jobs.inputs._images import ImageTask
from unknot.jobs.inputs._judged import FitInputs, Judged, read_given
from unknot.jobs.inputs._task import Emit, Fitting, Picker, Pool, PredictedRows, doubts_of, picker
from unknot.report import Example, Pictures
from unknot.results import Assessment

if TYPE_CHECKING:
    from unknot.deep import Encoder

DEFAULT_ENCODER = "facebook/dinov2-small"
_PAIRS, _EXAMPLES, _SIDE = 8, 6, 128
_MOST_OUTPUTS = 5_000


class PhotographTask(ImageTask):
    writes = True

    def __init__(
        self, sources: Sequence[str], target: str, reading: io.Reading, fitting: Fitting
    ) -> None:
        make_adapter(fitting.method, fitting.seed)  # Refuses an unknown one before the slow part.
        parts = {path: io.list_images(path, reading.label) for path in sources}
        super().__init__(parts, target, io.list_images(target, reading.label), reading, fitting)
        rows, self.weights = sample_rows(self.codes, reading.max_rows, fitting.seed)
        items = [item for part in parts.values() for item in part.items]
        self.items, self.names = [items[r] for r in rows], [self.names[r] for r in rows]
        sizes = [len(part.names) for part in parts.values()]
        self.codes, self.domains = self.codes[rows], np.repeat(range(len(parts)), sizes)[rows]
        self.fitted = sample_rows(len(self.target.names), reading.max_rows, fitting.seed).rows
        self.given = read_given(fitting, _names(self.target, target), None, self.classes)
        if self.given:
            self.fitted = np.union1d(self.fitted, self.given.rows)
            self.classes, places, self.given = self.given.teaching(self.classes)
            self.codes = places[self.codes]

        self.encoder = _image_encoder(fitting, self.items[:1])
        self.X = self.encoder.transform(self.items)
        self.X_target = self.encoder.transform(self.target.items)

    def fit(self) -> "PhotographFit":
        rest = self.codes, self.domains, self.weights, self.X_target[self.fitted], self.fitted
        names = np.array([source["name"] for source in self._inputs.sources], object)
        origins = {"sample_domain": names[self.domains]}
        inputs = FitInputs(self.classes, self.X, self.X, *rest, self.given, origins=origins)
        return PhotographFit(self, Judged.fit(inputs, self.fitting))

    def describe(self) -> Summary:
        summary, encoder = super().describe(), self.encoder
        revision = f", revision {encoder.revision_[:7]}" if encoder.revision_ else ""
        notes = [*summary.notes, f"The images were embedded by {encoder.name_}{revision}."]
        if len(self.X) < (summary.n_source or 0) or len(self.fitted) < len(self.X_target):
            notes.append(
                f"Fitted on samples of {len(self.X):,} source and {len(self.fitted):,} target "
                "images. --max-rows changes this."
            )
        return replace(
            summary,
            n_source_fitted=len(self.X),
            n_target_fitted=len(self.fitted),
            method=self.fitting.method,
            encoder=encoder.name_,
            encoder_revision=encoder.revision_,
            notes=notes,
        )


def _image_encoder(fitting: Fitting, examples: Sequence[Any]) -> "Encoder":
    try:
        from unknot.deep import Encoder
    except ModuleNotFoundError as error:
        raise InputError(str(error)) from None
    name = fitting.encoder or DEFAULT_ENCODER
    with stage(f"Fetching {name}"):
        encoder = Encoder(name, device=fitting.device, image_size=fitting.size).fit(examples)
    if encoder.modality_ != "image":
        raise InputError(f"--encoder {name} is for text. For images, try {DEFAULT_ENCODER}.")
    return encoder


@dataclass(frozen=True)
class PhotographFit:
    task: PhotographTask
    judged: Judged

    @property
    def model(self) -> object:
        return unknot.make_pipeline(self.task.encoder, self.judged.adapter)

    def predict(self, decision: Decision, *, unadapted: bool) -> Iterator[PredictedRows]:
        guesses, names = self.judged.guesses, {"image": pl.Series(self.task.target.names)}
        before = guesses.unadapted if unadapted else None
        doubts = doubts_of(self.judged.adapter, self.task.X_target, decision)
        yield PredictedRows(names, guesses.proba, before, doubts=doubts)

    def assess(self, decision: Decision) -> Assessment:
        found = self.judged.assess(decision)  # Nobody can act on an embedding's axes.
        return replace(found, shift=replace(found.shift, columns=(), traits=()))

    def explain(
        self, summary: Summary, predicted: Ints, labels: io.Labels | None
    ) -> tuple[Summary, Pictures]:
        """The unadapted model's bound, a map of the embeddings, and images to look at."""
        task, before = self.task, self.judged.guesses.unadapted
        diagnosis, places = diagnose_outputs(
            self.judged.judge.source_proba_,
            task.codes,
            before,
            labels.codes if labels else None,
            summary.classes + (labels.unknown if labels else []),
            (task.names.__getitem__, task.target_names.__getitem__),
            target_posteriors=self.judged.guesses.posteriors,
            target_proportions=self.judged.judge.proportions_,
            max_outputs=_MOST_OUTPUTS,
        )
        pairs = [
            (task.items[pair.source_row], task.target.items[pair.target_row])
            for pair in diagnosis.entangled_pairs
        ]
        pictures = Pictures(
            map=_compare.draw_map(task.X, task.codes, task.X_target, predicted, task.fitting.seed),
            pairs=[(_pixels(source), _pixels(target)) for source, target in pairs[:_PAIRS]],
            examples=self._examples(before.argmax(axis=1)),
        )
        diagnosis = self.judged.measure_bound(diagnosis)
        return replace(summary, diagnosis=diagnosis, places=places), pictures

    def _examples(self, unadapted: Ints) -> dict[str, list[Example]]:
        task, classes = self.task, self.task.classes
        proba = self.judged.guesses.proba
        predicted, confidence = proba.argmax(axis=1), proba.max(axis=1)
        unsure_first = np.argsort(confidence, kind="stable")
        changed = unsure_first[predicted[unsure_first] != unadapted[unsure_first]][::-1]
        shown = np.intersect1d(predicted, task.codes)
        shown = shown[np.argsort(-np.bincount(predicted)[shown], kind="stable")][:_EXAMPLES]

        def source(row: int) -> Example:
            return Example(_pixels(task.items[row]), task.names[row], classes[task.codes[row]])

        def target(row: int) -> Example:
            was = f", was {classes[unadapted[row]]}" * bool(unadapted[row] != predicted[row])
            caption = f"{classes[predicted[row]]} {confidence[row]:.0%}{was}"
            return Example(_pixels(task.target.items[row]), task.target.names[row], caption)

        return {
            "Typical of the source": [source(_central(task.X, task.codes == c)) for c in shown],
            "Typical of the target": [
                target(_central(task.X_target, predicted == c)) for c in shown
            ],
            "Changed by adapting": [target(row) for row in changed[:_EXAMPLES]],
            "The least certain": [target(row) for row in unsure_first[:_EXAMPLES]],
        }


def _central(X: Array, members: Array) -> int:
    distances = np.linalg.norm(X[members] - X[members].mean(axis=0), axis=1)
    return int(np.flatnonzero(members)[distances.argmin()])


def _pixels(item: Any) -> Array:
    if isinstance(item, np.ndarray):
        image = from_array(item, "An image")
    else:
        with opened(item) as file:
            image = as_seen(file)
    image.thumbnail((_SIDE, _SIDE))
    return np.asarray(image)


def takes_photographs(model: Any) -> bool:
    """Whether it is a pipeline that starts with an encoder of images."""
    return isinstance(model, Pipeline) and getattr(model[0], "modality_", None) == "image"


def photograph_pool(model: Any, path: str) -> Pool:
    images = io.list_images(path)

    def sample(_: Ints, seed: int) -> tuple[Ints, Picker]:
        X = model[:-1].transform(images.items)
        return np.arange(len(X)), picker(model[-1], X, seed)

    return Pool(_names(images, path), None, [str(name) for name in model.classes_], sample)


def _names(images: io.Images, path: str) -> io.Table:
    table = io.in_memory(pl.DataFrame({"image": images.names}))
    table.name = path
    return table


def predict_photographs(model: Any, path: str, emit: Emit) -> Summary:
    images = io.list_images(path)
    X, names = model[:-1].transform(images.items), {"image": pl.Series(images.names)}
    doubts = doubts_of(model[-1], X, emit.decision, emit.level)
    emit(PredictedRows(names, model[-1].predict_proba(X), doubts=doubts))
    return Summary(command="predict", notes=images.notes)
