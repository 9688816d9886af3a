"""Photographs: a frozen encoder's embeddings, adapted as a table of numbers is."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

import unknot
from unknot import io
from unknot._errors import InputError
from unknot._typing import Array, Floats, Ints
from unknot.adapt import make_adapter
from unknot.data import as_seen, from_array, opened, sample_rows
from unknot.jobs import _compare
from unknot.jobs._predictions import PredictionWriter
from unknot.jobs._stage import stage
from unknot.jobs._summary import Summary
from unknot.jobs.inputs._images import MOST_OUTPUTS, SHOWN_PAIRS, ImageTask
from unknot.jobs.inputs._judged import JudgedTask
from unknot.jobs.inputs._task import Fitting
from unknot.report import Example, Pictures
from unknot.results import Assessment

if TYPE_CHECKING:
    from unknot.deep import Encoder

DEFAULT_ENCODER = "facebook/dinov2-small"
_EXAMPLES, _SIDE = 6, 128


class PhotographTask(ImageTask, JudgedTask):
    """The source's ``items``, ``codes`` and ``names`` are those of the sample that is fitted."""

    def __init__(
        self, sources: Sequence[str], target: str, reading: io.Reading, fitting: Fitting
    ) -> None:
        make_adapter(fitting.method, fitting.seed)  # Refuses an unknown one before the slow part.
        parts = [io.list_images(path, reading.label) for path in sources]
        super().__init__(parts, io.list_images(target, reading.label), reading, fitting)
        rows, self.weights = sample_rows(self.codes, reading.max_rows, fitting.seed)
        items = [item for part in parts for item in part.items]
        self.items, self.names = [items[r] for r in rows], [self.names[r] for r in rows]
        sizes = [len(part.names) for part in parts]
        self.codes, self.domains = self.codes[rows], np.repeat(range(len(parts)), sizes)[rows]
        self.positions = sample_rows(len(self.target.names), reading.max_rows, fitting.seed).rows
        if self.given:
            self.positions = np.union1d(self.positions, self.given.rows)

        self.encoder = _image_encoder(fitting, self.items[:1])
        self.X = self.encoder.transform(self.items)
        self.whole_target = self.encoder.transform(self.target.items)
        self.X_target = self.whole_target[self.positions]

    def fit(self) -> object:
        names = np.array([source["name"] for source in self.inputs.sources], object)
        self._fit(self.X, self.X, {"sample_domain": names[self.domains]})
        return unknot.make_pipeline(self.encoder, self.adapter)

    def predict(self, writer: PredictionWriter, compares: bool) -> Iterator[tuple[Floats, Floats]]:
        self.after = writer.predict(self.target.ids, self.whole_target)
        self.before = self._unadapted(self.whole_target, self.after)
        yield self.after, self.before

    def assess(self) -> Assessment:
        found = super().assess()  # Nobody can act on an embedding's axes.
        return replace(found, shift=replace(found.shift, columns=(), traits=()))

    def explain(self, predicted: Ints, labels: io.Labels | None) -> tuple[Summary, Pictures]:
        """The bound, a map of the embeddings, and images to look at."""
        encoder, X_target = self.encoder, self.whole_target
        names = self.names.__getitem__, self.target_names.__getitem__
        diagnosis, places = self._diagnose(X_target, self.before, labels, names, MOST_OUTPUTS)
        pairs = [
            (_pixels(self.items[pair.source_row]), _pixels(self.target.items[pair.target_row]))
            for pair in diagnosis.entangled_pairs[:SHOWN_PAIRS]
        ]
        view = _compare.draw_map(self.X, self.codes, X_target, predicted, self.fitting.seed)
        revision = f", revision {encoder.revision_[:7]}" if encoder.revision_ else ""
        notes = [*self.inputs.notes, f"The images were embedded by {encoder.name_}{revision}."]
        if len(self.X) < (self.inputs.n_source or 0) or len(self.positions) < len(X_target):
            notes.append(
                f"Fitted on samples of {len(self.X):,} source and {len(self.positions):,} target "
                "images. --max-rows changes this."
            )
        summary = replace(
            self.inputs,
            n_source_fitted=len(self.X),
            n_target_fitted=len(self.positions),
            method=self.fitting.method,
            encoder=encoder.name_,
            encoder_revision=encoder.revision_,
            diagnosis=diagnosis,
            places=places,
            notes=notes,
        )
        return summary, Pictures(view, pairs, self._examples())

    def _examples(self) -> dict[str, list[Example]]:
        classes, unadapted = self.classes, self.before.argmax(axis=1)
        predicted, confidence = self.after.argmax(axis=1), self.after.max(axis=1)
        unsure_first = np.argsort(confidence, kind="stable")
        changed = unsure_first[predicted[unsure_first] != unadapted[unsure_first]][::-1]
        shown = np.intersect1d(predicted, self.codes)
        shown = shown[np.argsort(-np.bincount(predicted)[shown], kind="stable")][:_EXAMPLES]

        def source(row: int) -> Example:
            return Example(_pixels(self.items[row]), self.names[row], classes[self.codes[row]])

        def target(row: int) -> Example:
            was = f", was {classes[unadapted[row]]}" * bool(unadapted[row] != predicted[row])
            caption = f"{classes[predicted[row]]} {confidence[row]:.0%}{was}"
            return Example(_pixels(self.target.items[row]), self.target.names[row], caption)

        return {
            "Typical of the source": [source(_central(self.X, self.codes == c)) for c in shown],
            "Typical of the target": [
                target(_central(self.whole_target, predicted == c)) for c in shown
            ],
            "Changed by adapting": [target(row) for row in changed[:_EXAMPLES]],
            "The least certain": [target(row) for row in unsure_first[:_EXAMPLES]],
        }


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
