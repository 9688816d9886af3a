"""Labelled source images and target images, read at one size and split for training."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unknot import io
from unknot._errors import InputError
from unknot._labels import MISSING, describe
from unknot._typing import Array, Ints
from unknot.jobs import _record
from unknot.jobs._record import Summary

_HELD_SHARE, _MOST_HELD = 0.15, 2000


@dataclass(frozen=True)
class Labelled:
    pixels: Array
    codes: Ints
    names: list[str]

    def rows(self, rows: Ints) -> "Labelled":
        return Labelled(self.pixels[rows], self.codes[rows], [self.names[row] for row in rows])


@dataclass(frozen=True)
class ImageTask:
    classes: list[str]
    train: Labelled
    held: Labelled
    """Source images kept out of training, to measure source accuracy."""
    target: io.Images
    truth: Ints | None
    """The target's classes, for scoring. Those in ``unknown`` follow the source's."""
    unknown: list[str]
    sources: dict[str, int]
    target_name: str
    notes: list[str]

    def describe(self) -> Summary:
        codes = np.concatenate([self.train.codes, self.held.codes])
        truth = self.truth
        return {
            "sources": [{"name": name, "rows": rows} for name, rows in self.sources.items()],
            "target": self.target_name,
            "n_source": len(codes),
            "n_target": len(self.target.names),
            "features": [],
            "image_shape": self.target.pixels.shape[1:],
            "classes": self.classes,
            "source_proportions": _record.shares(self.classes, codes),
            "n_target_labelled": 0 if truth is None else (truth != MISSING).sum(),
            "target_proportions": None if truth is None else _record.shares(self.classes, truth),
        }


def read_task(
    source_paths: Sequence[str],
    target_path: str,
    label: str | None,
    side: int,
    seed: int,
    *,
    enlarge: bool,
) -> ImageTask:
    """Read everything in the first source's shape, with its longer side at most ``side``."""
    native = io.read_images(source_paths[0], label=label).pixels.shape[1:]
    scale = side / max(native[:2]) if enlarge else min(1, side / max(native[:2]))
    shape = (*(max(1, round(length * scale)) for length in native[:2]), *native[2:])
    parts = {path: io.read_images(path, shape, label) for path in source_paths}
    target = io.read_images(target_path, shape, label)
    notes = [note for part in (*parts.values(), target) for note in part.notes]

    classes, source = _labelled(parts)
    train, held = _hold_out(source.codes, np.random.default_rng(seed))
    notes.append(f"{io.counted(len(held), 'source image')} stayed out of training, for scoring.")
    truth, unknown = _truth(target, classes)
    sizes = {path: sum(map(bool, part.labels or [])) for path, part in parts.items()}
    splits = source.rows(train), source.rows(held)
    return ImageTask(classes, *splits, target, truth, unknown, sizes, target_path, notes)


def _labelled(parts: dict[str, io.Images]) -> tuple[list[str], Labelled]:
    labels: list[str | None] = []
    for path, part in parts.items():
        if part.labels is None:
            raise InputError(
                f"{path} has no labels. Give a folder one subfolder per class, or an .npz file "
                "an array of labels named y."
            )
        if strays := part.labels.count(None):
            io.caution(f"{path}: left out {io.counted(strays, 'image')} with no class.")
        labels += part.labels
    classes = io.in_order({label for label in labels if label is not None})
    if not 2 <= len(classes) < len(labels) - labels.count(None):
        raise InputError(
            f"The source needs two classes or more, and several images of each, but has "
            f"{describe(classes)}. Pass the folder that directly holds the class folders."
        )
    stacks = [part.pixels for part in parts.values()]
    if len({stack.dtype == np.uint8 for stack in stacks}) > 1:
        stacks = [stack / np.float32(255) if stack.dtype == np.uint8 else stack for stack in stacks]
    names = [name for part in parts.values() for name in part.names]
    source = Labelled(np.concatenate(stacks), _codes(labels, classes), names)
    return classes, source.rows(np.flatnonzero(source.codes != MISSING))


def _truth(target: io.Images, classes: list[str]) -> tuple[Ints | None, list[str]]:
    found = {label for label in target.labels or [] if label is not None}
    unknown = io.in_order(found - set(classes))
    if target.labels is None or len(unknown) == len(found):
        if unknown:
            io.caution(f"No target label ({describe(unknown)}) is a class, so none is scored.")
        return None, []
    if unknown:
        io.caution(
            f"The target has labels that the source lacks ({describe(unknown)}). They count as "
            "errors in its true accuracy, and no estimate allows for them."
        )
    return _codes(target.labels, classes + unknown), unknown


def _codes(labels: Sequence[str | None], classes: list[str]) -> Ints:
    position: dict[str | None, int] = {name: index for index, name in enumerate(classes)}
    return np.array([position.get(label, MISSING) for label in labels])


def _hold_out(codes: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The same share of each class, which always keeps an image for training."""
    share = min(_HELD_SHARE, _MOST_HELD / len(codes))
    members = [rng.permutation(np.flatnonzero(codes == c)) for c in np.unique(codes)]
    held = np.concatenate([m[: min(int(np.ceil(share * len(m))), len(m) - 1)] for m in members])
    return np.setdiff1d(np.arange(len(codes)), held), np.sort(held)
