"""Images: a folder with a subfolder per class, a flat folder, or a stack in an array file."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from PIL import Image

from unknot._addresses import is_url
from unknot._errors import InputError
from unknot._labels import describe
from unknot._progress import track
from unknot._typing import Array
from unknot.data._cells import tidy
from unknot.data._images import SUFFIXES, as_seen, full_scale, is_deep, opened
from unknot.io import _limits
from unknot.io._classes import Labels, canonical, read_target_labels
from unknot.io.tables._arrays import ArrayFile
from unknot.io.tables._memory import in_memory
from unknot.io.tables._open import find_format, split_part
from unknot.io.tables._parquet import parquet_parts
from unknot.io.tables._table import Table, counted

LARGEST_SIDE = 224


@dataclass(frozen=True)
class Images:
    path: str
    items: Any
    """Paths of files, or an array of shape (N, H, W) or (N, H, W, 3)."""
    labels: list[str | None] | None
    """Class names, with None for an image outside the class folders."""
    names: list[str]
    """Paths within the folder, or row numbers."""
    notes: list[str]

    @property
    def pixels(self) -> Array:
        """The items, once `read_images` has decoded them. From a folder, uint8."""
        assert isinstance(self.items, np.ndarray)
        return self.items

    @property
    def ids(self) -> dict[str, pl.Series]:
        return {"image": pl.Series(self.names)}

    @property
    def table(self) -> Table:
        """The names alone, from which rows are picked."""
        return in_memory(pl.DataFrame(self.ids), self.path)

    def read_labels(self, classes: Sequence[str]) -> Labels | None:
        """As a target's, for scoring."""
        table = in_memory(pl.DataFrame({"label": self.labels}), self.path)
        return read_target_labels(table, "label" if self.labels else None, classes)

    @cached_property
    def shapes(self) -> Counter[tuple[int, ...]]:
        if isinstance(self.items, np.ndarray):
            return Counter({self.items.shape[1:]: len(self.items)})
        return Counter(map(_shape_of, self.items))

    @property
    def usual_shape(self) -> tuple[int, ...]:
        """An array's own, or the files' most common size, scaled to at most ``LARGEST_SIDE``."""
        if isinstance(self.items, np.ndarray):
            return self.items.shape[1:]
        [(size, _)] = Counter(shape[:2] for shape in self.shapes.elements()).most_common(1)
        size = tuple(max(round(side * min(1, LARGEST_SIDE / max(size))), 1) for side in size)
        return (*size, 3) if any(len(shape) == 3 for shape in self.shapes) else size


def holds_images(path: str | os.PathLike[str]) -> bool:
    if is_url(path):
        return False
    file, part = split_part(path)
    if file.is_dir() or find_format(file) != "arrays":
        return file.is_dir() and not parquet_parts(file)
    arrays = ArrayFile(file, part)
    return arrays.matrix is not None and len(arrays.shapes[arrays.matrix]) > 2


def list_images(path: str | os.PathLike[str], label: str | None = None) -> Images:
    """A folder's files, undecoded, or an array file's stack. ``label`` names its label array."""
    file, part = split_part(path)
    if file.is_dir():
        return _list_folder(str(path), file)
    if find_format(file) != "arrays":
        raise InputError(f"{file} holds no images. Pass a folder of images or an .npz file.")
    return _read_stack(str(path), ArrayFile(file, part, [label] if label else []), label)


def read_images(
    path: str | os.PathLike[str], shape: tuple[int, ...] | None = None, label: str | None = None
) -> Images:
    """Decode every image as ``shape``, (H, W) for grey or (H, W, 3), or else as the usual one."""
    images = list_images(path, label)
    shape, items = shape or images.usual_shape, images.items
    is_array = isinstance(items, np.ndarray)
    if others := len(items) - images.shapes[shape]:
        form = f"{shape[1]} × {shape[0]} {'colour' if len(shape) == 3 else 'grey'}"
        images.notes.append(f"{path}: converted {counted(others, 'image')} to {form}.")
    elif is_array:
        return images
    dtype = np.dtype(np.float32 if is_array and items.dtype != np.uint8 else np.uint8)
    _limits.IMAGE_BYTES.check(len(items) * int(np.prod(shape)) * dtype.itemsize, str(path))
    pixels = np.empty((len(items), *shape), dtype)
    scales = {} if is_array else _deep_scales(items)
    for black, white in scales.values():
        images.notes.append(f"{path}: took {black:g} for black and {white:g} for white.")
    for index, item in enumerate(track(items, f"Reading {path}")):
        if is_array:
            pixels[index] = _conform_array(item, shape)
        else:
            with opened(item) as image:
                pixels[index] = _conform(image, shape, scales.get(image.mode[0]))
    return replace(images, items=pixels)


def _list_folder(name: str, folder: Path) -> Images:
    visible = [path for path in _walk(folder, set()) if path.is_file()]
    paths = [path for path in visible if path.suffix.lower() in SUFFIXES]
    if not paths:
        raise InputError(
            f"{folder} holds no images ({', '.join(SUFFIXES)}). Put them in it, with a "
            "subfolder per class. For a table, name the file itself."
        )
    notes = []
    if others := len(visible) - len(paths):
        endings = sorted({path.suffix.lower() for path in visible} - {*SUFFIXES})
        notes.append(f"{folder}: skipped {counted(others, 'other file')}: {describe(endings, 3)}.")

    relative = [path.relative_to(folder) for path in paths]
    labels = [canonical(_readable(p.parts[0])) if len(p.parts) > 1 else None for p in relative]
    names = [_readable(path.as_posix()) for path in relative]
    return Images(name, paths, labels if any(labels) else None, names, notes)


def _readable(name: str) -> str:
    return tidy(os.fsencode(name).decode("utf-8", "replace"))


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Sorted, through links, and past what archivers and file managers hide."""
    if folder.resolve() in seen:
        return
    for path in sorted(folder.iterdir()):
        if not path.name.startswith((".", "__MACOSX")):
            yield from _walk(path, seen | {folder.resolve()}) if path.is_dir() else [path]


def _shape_of(path: Path) -> tuple[int, ...]:
    with opened(path) as image:
        # Asking a PNG for its EXIF data would decode it.
        sideways = "exif" in image.info and image.getexif().get(0x0112, 1) > 4
        size = image.size if sideways else image.size[::-1]
        return size if image.mode in ("1", "L", "LA") or is_deep(image) else (*size, 3)


def _deep_scales(paths: list[Path]) -> dict[str, tuple[float, float]]:
    """One scale for all whole-number images and one for fractions, so that dark ones stay dark."""
    ends: dict[str, list[float]] = {}
    for path in paths:
        with opened(path) as image:
            if is_deep(image):
                ends.setdefault(image.mode[0], []).extend(full_scale(np.asarray(image)))
    return {kind: (min(values), max(values)) for kind, values in ends.items()}


def _conform(
    image: Image.Image, shape: tuple[int, ...], scale: tuple[float, float] | None = None
) -> Array:
    image = as_seen(image, "RGB" if len(shape) == 3 else "L", scale)
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))


def _read_stack(name: str, arrays: ArrayFile, label: str | None) -> Images:
    pixels: Any = arrays.load(arrays.matrix) if arrays.matrix else np.empty(0)
    if pixels.ndim == 4 and pixels.shape[1] in (1, 3) and pixels.shape[3] not in (1, 3):
        pixels = np.moveaxis(pixels, 1, 3)
    if pixels.ndim == 4 and pixels.shape[3] == 1:
        pixels = pixels[..., 0]
    if pixels.ndim < 3 or pixels.shape[3:] not in ((), (3,)) or pixels.dtype.kind not in "biuf":
        raise InputError(
            f"{arrays.name} holds an array of shape {pixels.shape} and type {pixels.dtype}. "
            "Save images as numbers of shape (N, H, W) or (N, H, W, 3)."
        )
    if not pixels.size:
        raise InputError(f"{arrays.name} holds no images. Check that the export completed.")
    key = label if label in arrays.vectors else arrays.label
    labels = None
    if key:
        written = [canonical(str(value)) for value in arrays.vector(key).tolist()]
        labels = [None if own in ("", "nan") else own for own in written]
    return Images(name, pixels, labels, [str(row + 1) for row in range(len(pixels))], arrays.notes)


def _conform_array(image: Array, shape: tuple[int, ...]) -> Array:
    """Resize and recolour, keeping the array's own range of values."""
    if image.dtype == np.uint8:
        return _conform(Image.fromarray(image), shape)
    channels = np.atleast_3d(image).astype(np.float32)
    if len(shape) == 2 and channels.shape[2] == 3:
        channels = channels @ np.array([[0.299], [0.587], [0.114]], np.float32)
    size = (shape[1], shape[0])
    resized = [
        np.asarray(Image.fromarray(channel).resize(size, Image.Resampling.BILINEAR))
        for channel in np.moveaxis(channels, 2, 0)
    ]
    return resized[0] if len(shape) == 2 else np.broadcast_to(np.dstack(resized), shape)
