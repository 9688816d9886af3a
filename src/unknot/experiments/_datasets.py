"""Readers for the data sets, in their publishers' formats. Images are uint8."""

import bz2
import gzip
import tarfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from unknot._errors import InputError
from unknot._typing import Array, Ints
from unknot.experiments._downloads import fetch, require

_CIFAR_SEVERITIES = 5
_TRAIN_SHARE = 0.8


@dataclass(frozen=True)
class Split:
    images: Array
    labels: Ints

    def __len__(self) -> int:
        return len(self.labels)

    def rows(self, rows: Array | slice) -> "Split":
        return Split(self.images[rows], self.labels[rows])


@dataclass(frozen=True)
class Dataset:
    train: Split
    test: Split

    def map(self, change: Callable[[Split], Split]) -> "Dataset":
        return Dataset(change(self.train), change(self.test))


def mnist(data_dir: Path) -> Dataset:
    def read(name: str) -> Array:
        raw = gzip.decompress(fetch(data_dir, f"mnist/{name}-ubyte.gz").read_bytes())
        shape = np.frombuffer(raw, ">u4", count=raw[3], offset=4)
        return np.frombuffer(raw, np.uint8, offset=4 + shape.nbytes).reshape(shape)

    def split(part: str) -> Split:
        return Split(read(f"{part}-images-idx3"), read(f"{part}-labels-idx1").astype(int))

    return Dataset(split("train"), split("t10k"))


def usps(data_dir: Path) -> Dataset:
    """LIBSVM's copy, with labels from 1 and pixels from −1 to 1."""
    from sklearn.datasets import load_svmlight_file

    def split(name: str) -> Split:
        with bz2.open(fetch(data_dir, f"usps/{name}")) as file:
            pixels, labels = load_svmlight_file(file, n_features=256, zero_based=False)
        images = np.rint((pixels.toarray() + 1) * 127.5).astype(np.uint8)
        return Split(images.reshape(-1, 16, 16), labels.astype(int) - 1)

    return Dataset(split("usps.bz2"), split("usps.t.bz2"))


def svhn(data_dir: Path) -> Dataset:
    """The cropped digits, where the label 10 stands for zero."""
    from scipy.io import loadmat

    if packed := _packed(data_dir / "svhn"):
        return packed

    def split(part: str) -> Split:
        arrays = loadmat(fetch(data_dir, f"svhn/{part}_32x32.mat"))
        return Split(np.moveaxis(arrays["X"], -1, 0), arrays["y"].ravel().astype(int) % 10)

    return Dataset(split("train"), split("test"))


def mnist_m(data_dir: Path) -> Dataset:
    folder = data_dir / "mnist_m"
    if packed := _packed(folder):
        return packed

    def split(part: str) -> Split:
        listing = require(
            folder / f"mnist_m_{part}_labels.txt",
            f"Unpack mnist_m.tar.gz, from the authors of DANN (Ganin et al. 2016), in {data_dir}.",
        )
        names, labels = zip(*map(str.split, listing.read_text().strip().splitlines()), strict=True)
        paths = [folder / f"mnist_m_{part}" / name for name in names]
        return Split(_read_images(paths, 32, "RGB"), np.array(labels, int))

    return Dataset(split("train"), split("test"))


def cifar10(data_dir: Path) -> Dataset:
    """The binary release, which unlike the Python one needs no pickle."""
    if packed := _packed(data_dir / "cifar10"):
        return packed
    with tarfile.open(fetch(data_dir, "cifar10/cifar-10-binary.tar.gz")) as archive:
        files = {
            Path(member.name).stem: file.read()
            for member in archive
            if member.name.endswith(".bin") and (file := archive.extractfile(member))
        }

    def split(prefix: str) -> Split:
        raw = b"".join(files[name] for name in sorted(files) if name.startswith(prefix))
        records = np.frombuffer(raw, np.uint8).reshape(-1, 1 + 3 * 32 * 32)
        images = records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        return Split(np.ascontiguousarray(images), records[:, 0].astype(int))

    return Dataset(split("data_batch"), split("test_batch"))


def cifar10_c(data_dir: Path, corruption: str) -> Dataset:
    """All five severities, split so that no photograph is on both sides."""

    def read(name: str) -> Array:
        member = f"CIFAR-10-C/{name}.npy"
        if (unpacked := data_dir / "cifar10_c" / member).is_file():
            return np.load(unpacked)
        with tarfile.open(fetch(data_dir, "cifar10_c/CIFAR-10-C.tar")) as archive:
            return np.load(BytesIO(archive.extractfile(member).read()))  # type: ignore[union-attr]

    everything = Split(read(corruption), read("labels").astype(int))
    is_train = np.tile(_is_train(len(everything) // _CIFAR_SEVERITIES), _CIFAR_SEVERITIES)
    return Dataset(everything.rows(is_train), everything.rows(~is_train))


def portraits(data_dir: Path) -> tuple[Dataset, Dataset]:
    """The earlier and the later half of the yearbook photographs, whose names begin with a year."""
    folder = require(
        data_dir / "portraits" / "faces_aligned_small_mirrored_co_aligned_cropped_cleaned",
        "Unpack the yearbook archive of Ginosar et al. (2015) so that this folder holds F/ and M/.",
    )
    paths = sorted(folder.glob("[FM]/*.png"), key=lambda path: (path.name, path.parent.name))
    if len(paths) < 10:
        raise InputError(f"{folder} should hold the photographs as F/*.png and M/*.png.")
    labels = np.array([path.parent.name == "M" for path in paths], int)
    everything, half = Split(_read_images(paths, 32, "L"), labels), len(paths) // 2
    return hold_out(everything.rows(slice(half))), hold_out(everything.rows(slice(half, None)))


def class_folders(folders: Sequence[Path], size: int) -> list[Dataset]:
    """One data set for each folder of ``class/*.jpg``, with the same class indices in all."""
    classes = sorted(
        {path.name for folder in folders for path in folder.iterdir() if path.is_dir()}
    )
    datasets = []
    for folder in folders:
        if not (paths := sorted(folder.glob("*/*.jpg"))):
            raise InputError(f"{folder} should hold photographs as CLASS/*.jpg.")
        labels = np.array([classes.index(path.parent.name) for path in paths])
        datasets.append(hold_out(Split(_read_images(paths, size, "RGB"), labels)))
    return datasets


def resized(dataset: Dataset, size: int, mode: str) -> Dataset:
    def split(part: Split) -> Split:
        images = [_fit(Image.fromarray(image), size, mode) for image in part.images]
        return Split(np.stack(images), part.labels)

    return dataset.map(split)


def joined(splits: Sequence[Split]) -> Split:
    images = np.concatenate([split.images for split in splits])
    return Split(images, np.concatenate([split.labels for split in splits]))


def _packed(folder: Path) -> Dataset | None:
    """A copy or a subset kept as one ``.npz`` of x_train, y_train, x_test and y_test."""
    if (path := min(folder.glob("*.npz"), default=None)) is None:
        return None
    with np.load(path) as arrays:
        parts = ("train", "test")
        return Dataset(*(Split(arrays[f"x_{p}"], arrays[f"y_{p}"].astype(int)) for p in parts))


def _is_train(n: int) -> Array:
    return np.random.default_rng(0).permutation(n) < round(_TRAIN_SHARE * n)


def hold_out(everything: Split) -> Dataset:
    is_train = _is_train(len(everything))
    return Dataset(everything.rows(is_train), everything.rows(~is_train))


def _read_images(paths: Sequence[Path], size: int, mode: str) -> Array:
    def read(path: Path) -> Array:
        with Image.open(path) as image:
            return _fit(image, size, mode)

    return np.stack([read(path) for path in paths])


def _fit(image: Image.Image, size: int, mode: str) -> Array:
    return np.asarray(image.convert(mode).resize((size, size), Image.Resampling.BILINEAR))
