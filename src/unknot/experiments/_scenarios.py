"""The pairs of domains that experiments run on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from unknot._typing import Floats
from unknot.experiments import _datasets as datasets
from unknot.experiments._corruptions import CORRUPTIONS, corrupt
from unknot.experiments._datasets import Dataset, Split
from unknot.experiments._downloads import require

Pair = tuple[Dataset, Dataset]
_SKEWS = {
    "skewed": ("skewed", np.repeat([0.15, 1.0], 5)),
    "skewed-back": ("skewed the other way", np.repeat([1.0, 0.15], 5)),
    "tailed": ("long-tailed", np.geomspace(1, 0.1, 10)[3 * np.arange(10) % 10]),
}
"""Each skew's title, and the share of each digit that the target keeps."""
_SUBSET_SOURCE_START = 15_000


@dataclass(frozen=True)
class Scenario:
    title: str
    read: Callable[[Path], Pair]
    """From the data folder to the source and the target."""


def load(
    name: str, data_dir: Path, *, balanced: bool = False, seed: int = 0, rows: int | None = None
) -> Pair:
    """Source and target, with at most ``rows`` in a split. Balancing reads target labels."""
    source, target = _read(name, data_dir)
    rng = np.random.default_rng(seed)

    def prepare(split: Split) -> Split:
        if rows is not None:
            split = split.rows(np.random.default_rng(0).permutation(len(split))[:rows])
        if balanced:
            members = [np.flatnonzero(split.labels == c) for c in np.unique(split.labels)]
            each = len(split) // len(members)
            split = split.rows(np.hstack([np.resize(rng.permutation(m), each) for m in members]))
        return split

    return source.map(prepare), target.map(prepare)


@lru_cache(maxsize=2)
def _read(name: str, data_dir: Path) -> Pair:
    return SCENARIOS[name].read(data_dir)


@lru_cache(maxsize=1)
def _mnist_usps(data_dir: Path) -> Pair:
    return datasets.resized(datasets.mnist(data_dir), 16, "L"), datasets.usps(data_dir)


def _usps_mnist(data_dir: Path) -> Pair:
    mnist, usps = _mnist_usps(data_dir)
    return usps, mnist


def _skewed(read: Callable[[Path], Pair], keeps: Floats, data_dir: Path) -> Pair:
    source, target = read(data_dir)
    rng = np.random.default_rng(0)
    return source, target.map(lambda s: s.rows(rng.random(len(s)) < keeps[s.labels]))


def _two_digits(data_dir: Path) -> Pair:
    """Like Portraits, two classes of grey images that are easily confused."""

    def keep(split: Split) -> Split:
        return split.rows(np.isin(split.labels, (4, 9)))

    source, target = _mnist_usps(data_dir)
    return source.map(keep), target.map(keep)


def _mnist_mnistm(data_dir: Path) -> Pair:
    source, target = datasets.mnist(data_dir), datasets.mnist_m(data_dir)
    if len(target.train) <= _SUBSET_SOURCE_START < len(source.train):
        # MNIST-M's row i is drawn over MNIST's row i. A subset lets the domains share no digit.
        source = replace(source, train=source.train.rows(slice(_SUBSET_SOURCE_START, None)))
    return datasets.resized(source, 32, "RGB"), target


def _svhn_mnist(data_dir: Path) -> Pair:
    return datasets.svhn(data_dir), datasets.resized(datasets.mnist(data_dir), 32, "RGB")


def _cifar10_c(corruption: str, data_dir: Path) -> Pair:
    return datasets.cifar10(data_dir), datasets.cifar10_c(data_dir, corruption)


def _cifar10_c_pooled(data_dir: Path) -> Pair:
    """As in the authors' code, the split is by image: a photograph's copies fall on both sides."""
    parts = [datasets.cifar10_c(data_dir, name) for name in CORRUPTIONS]
    everything = datasets.joined([split for part in parts for split in (part.train, part.test)])
    return datasets.cifar10(data_dir), datasets.hold_out(everything)


def _cifar10_weather(data_dir: Path) -> Pair:
    sources, targets = zip(
        *(_cifar10_generated(name, data_dir) for name in CORRUPTIONS), strict=True
    )
    train, test = [part.train for part in targets], [part.test for part in targets]
    return sources[0], Dataset(datasets.joined(train), datasets.joined(test))


def _cifar10_generated(corruption: str, data_dir: Path) -> Pair:
    """Half of the training images are the source; the other half, corrupted, the target."""
    clean = datasets.cifar10(data_dir)
    ours, theirs = clean.train.rows(slice(0, None, 2)), clean.train.rows(slice(1, None, 2))
    train, test = (
        Split(corrupt(split.images, corruption, seed), split.labels)
        for seed, split in enumerate((theirs, clean.test))
    )
    return Dataset(ours, clean.test), Dataset(train, test)


def _office(root: str, domains: tuple[str, str], size: int, remedy: str, data_dir: Path) -> Pair:
    folders = [require(data_dir / root / domain, remedy) for domain in domains]
    source, target = datasets.class_folders(folders, size)
    return source, target


_office_home = partial(
    _office,
    "office_home/OfficeHomeDataset_10072016",
    ("Product", "Real World"),
    224,
    "Get Office-Home from its authors (Venkateswara et al. 2017) and unpack it in office_home/.",
)
_office_caltech = partial(
    _office,
    "office_caltech10/images",
    ("amazon", "caltech"),
    96,
    "Put the ten shared classes of Office-Caltech (Gong et al. 2012) there, as CLASS/*.jpg.",
)

_GREY_DIGITS = {
    "mnist-usps": Scenario("MNIST→USPS", _mnist_usps),
    "usps-mnist": Scenario("USPS→MNIST", _usps_mnist),
}
SCENARIOS = {
    **_GREY_DIGITS,
    **{
        f"{name}-{skew}": Scenario(f"{even.title}, {title}", partial(_skewed, even.read, keeps))
        for skew, (title, keeps) in _SKEWS.items()
        for name, even in _GREY_DIGITS.items()
    },
    "mnist-mnistm": Scenario("MNIST→MNIST-M", _mnist_mnistm),
    "svhn-mnist": Scenario("SVHN→MNIST", _svhn_mnist),
    "portraits": Scenario("Portraits", datasets.portraits),
    "two-digits": Scenario("MNIST→USPS, 4 or 9 (stand-in)", _two_digits),
    "cifar10c": Scenario("CIFAR-10→CIFAR-10-C", _cifar10_c_pooled),
    "cifar10-weather": Scenario("CIFAR-10→generated weather (stand-in)", _cifar10_weather),
    "office-home": Scenario("Office-Home, Product→Real World", _office_home),
    "office-caltech": Scenario("Office-Caltech, Amazon→Caltech (stand-in)", _office_caltech),
    **{
        f"cifar10c-{name}": Scenario(f"CIFAR-10→CIFAR-10-C {name}", partial(_cifar10_c, name))
        for name in CORRUPTIONS
    },
    **{
        f"cifar10-{name}": Scenario(
            f"CIFAR-10→generated {name} (stand-in)", partial(_cifar10_generated, name)
        )
        for name in CORRUPTIONS
    },
}
