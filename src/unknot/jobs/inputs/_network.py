"""Images for a network, which is trained with and without the target."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from sklearn.base import clone

import unknot
from unknot import io
from unknot._errors import InputError
from unknot._labels import MISSING, describe
from unknot._typing import Array, Floats, Ints
from unknot.jobs._bound import diagnose_outputs
from unknot.jobs._predictions import PredictionWriter
from unknot.jobs._summary import Summary
from unknot.jobs.inputs._images import MOST_OUTPUTS, SHOWN_PAIRS, ImageTask
from unknot.jobs.inputs._judged import with_mix
from unknot.jobs.inputs._task import Fitting
from unknot.outcomes import spanning
from unknot.report import Pictures
from unknot.results import Assessment

if TYPE_CHECKING:
    from unknot.deep import DeepAdapter

_HISTORY_ROWS, _SHORTEST_INTERVAL = 12, 20
_COMPARED_SIDE = 16
_HELD_SHARE, _MOST_HELD = 0.15, 2000
_ROUGH = (
    "Accuracy is estimated from each network's confidence. Adapting raises confidence whether or "
    "not it helps, so the adapted ranges hold the unadapted ones too."
)


@dataclass(frozen=True)
class _Scored:
    """A fitted network and its probabilities on the held-out source and on the target."""

    model: "DeepAdapter"
    source: Floats
    target: Floats


class NetworkTask(ImageTask):
    """The source's ``codes`` and ``names`` are those of the images that are ``held`` out."""

    def __init__(
        self, sources: Sequence[str], target: str, reading: io.Reading, fitting: Fitting
    ) -> None:
        for name in ("expect", "labels", "unknown"):
            if getattr(fitting, name):
                raise InputError(f"--{name} needs an --encoder, and not a network that is trained.")
        self.writes = os.environ.get("RANK", "0") == "0" or "TORCHELASTIC_RUN_ID" not in os.environ
        self.model = _unfitted(fitting)
        side = fitting.size or (96 if self.model.network == "resnet18" else 32)
        # Everything takes the first source's shape, with its longer side at most that.
        native = io.list_images(sources[0], reading.label).usual_shape
        scale = side / max(native[:2]) if fitting.size else min(1, side / max(native[:2]))
        shape = (*(max(1, round(length * scale)) for length in native[:2]), *native[2:])
        parts = [io.read_images(path, shape, reading.label) for path in sources]
        super().__init__(parts, io.read_images(target, shape, reading.label), reading, fitting)

        stacks = [part.pixels for part in parts]
        if len({stack.dtype == np.uint8 for stack in stacks}) > 1:
            stacks = [s / np.float32(255) if s.dtype == np.uint8 else s for s in stacks]
        pixels, (train, held) = np.concatenate(stacks), _hold_out(self.codes, fitting.seed)
        y = io.typed(self.classes)[self.codes]
        self.train, self.held = (pixels[train], y[train]), (pixels[held], y[held])
        self.codes, self.names = self.codes[held], [self.names[row] for row in held]
        steps = fitting.steps or _default_steps(self.model, max(len(train), len(self.target.names)))
        every = max(_SHORTEST_INTERVAL, steps // _HISTORY_ROWS)
        self.model.set_params(steps=steps, record_every=every)

        kept_out = f"{io.counted(len(held), 'source image')} stayed out of training, to score."
        self.inputs = replace(
            self.inputs,
            method=str(self.model.method),
            network=str(self.model.network),
            image_shape=list(self.target.pixels.shape[1:]),
            notes=[*self.inputs.notes, kept_out, _ROUGH],
        )

    def fit(self) -> object:
        self.before, self.after = self._train(None), self._train(self.target.pixels)
        self.adapter = self.after.model
        return self.adapter

    def _train(self, target: Array | None) -> _Scored:
        from unknot.deep import TrainingError

        model = clone(self.model)
        try:
            model.fit(*self.train, target, eval_source=self.held)
        except TrainingError:
            raise InputError(
                f"Training with {model.method} diverged. Try another --method or --network."
            ) from None
        source = model.predict_proba(self.held[0], domain="source")
        return _Scored(model, source, model.predict_proba(self.target.pixels))

    def predict(self, writer: PredictionWriter, compares: bool) -> Iterator[tuple[Floats, Floats]]:
        writer.write_probabilities(self.target.ids, self.after.target)
        yield self.after.target, self.before.target

    def assess(self) -> Assessment:
        """With no estimate of the gain, since confidence cannot give one."""
        before, after = self._check(self.before), self._check(self.after)
        metrics = spanning(after.estimated, before.estimated)
        ends = vars(metrics["accuracy"])
        return replace(
            with_mix(after, self.adapter.proportions_),
            metrics=metrics,
            estimated=metrics,
            reference=before.reference,
            estimated_accuracy=replace(after.estimated_accuracy, **ends),
            source_only_accuracy=before.estimated_accuracy,
            shift=replace(before.shift, columns=()),  # Nobody can act on single pixels.
            effects={},
            segments=[],
        )

    def _check(self, scored: _Scored) -> Assessment:
        (pixels, y), names, decision = self.held, io.typed(self.classes), self.decision
        positive = None if decision.positive is None else names.tolist()[decision.positive]
        monitor = unknot.Monitor(decision.threshold, positive, names)
        monitor.fit(scored.source, y, _some_pixels(pixels))
        return monitor.check(scored.target, _some_pixels(self.target.pixels))

    def explain(self, predicted: Ints, labels: io.Labels | None) -> tuple[Summary, Pictures]:
        """The adapted network's bound, and the images of its most entangled pairs."""
        diagnosis, places = diagnose_outputs(
            self.after.source,
            self.codes,
            self.after.target,
            labels.codes if labels else None,
            self.classes + (labels.unknown if labels else []),
            (self.names.__getitem__, self.target_names.__getitem__),
            target_proportions=self.adapter.proportions_,
            max_outputs=MOST_OUTPUTS,
        )
        pairs = [
            (self.held[0][pair.source_row], self.target.pixels[pair.target_row])
            for pair in diagnosis.entangled_pairs[:SHOWN_PAIRS]
        ]
        summary = replace(self.inputs, diagnosis=diagnosis, places=places)
        return replace(summary, history=self.adapter.history_), Pictures(pairs=pairs)


def is_neural(method: str) -> bool:
    return method not in unknot.adapt.ADAPTERS and ":" not in method


def _unfitted(fitting: Fitting) -> "DeepAdapter":
    try:
        from unknot.deep import DeepAdapter
        from unknot.deep.methods import METHODS, is_oracle
    except ModuleNotFoundError as error:
        raise InputError(str(error)) from None
    method = "untangled" if fitting.method == "auto" else fitting.method
    if method not in (methods := [name for name in METHODS if not is_oracle(name)]):
        raise InputError(
            f"--method {method!r} is not for images in a network. Choose from {describe(methods)}, "
            f"or with an --encoder from {describe(unknot.adapt.ADAPTERS)}."
        )
    network = fitting.network or "small_cnn"
    batch_size = 32 if network == "resnet18" else 64
    return DeepAdapter(
        network, method, batch_size=batch_size, device=fitting.device, random_state=fitting.seed
    )


def _hold_out(codes: Ints, seed: int) -> tuple[Ints, Ints]:
    """The same share of each class, which always keeps an image for training."""
    rng, labelled = np.random.default_rng(seed), np.flatnonzero(codes != MISSING)
    share = min(_HELD_SHARE, _MOST_HELD / len(labelled))
    members = [rng.permutation(np.flatnonzero(codes == c)) for c in np.unique(codes[labelled])]
    held = np.concatenate([m[: min(int(np.ceil(share * len(m))), len(m) - 1)] for m in members])
    return np.setdiff1d(labelled, held), np.sort(held)


def _default_steps(model: "DeepAdapter", rows: int) -> int:
    """A few passes for a pretrained network and many for a new one, within sensible limits."""
    passes, fewest = (4, 100) if model.network == "resnet18" else (40, 400)
    return int(np.clip(passes * rows // model.batch_size, fewest, 2400))


def _some_pixels(images: Array) -> Floats:
    """With each image's brightness and contrast, which no single pixel may show."""
    stride = -(-max(images.shape[1:3]) // _COMPARED_SIDE)
    values = images[:, ::stride, ::stride].reshape(len(images), -1).astype(np.float32)
    values = np.column_stack([values.mean(axis=1), values.std(axis=1), values])
    return values / 255 if images.dtype == np.uint8 else values
