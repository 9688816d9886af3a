"""Domains as frozen encoders see them. Every column then moves, and accuracy may not."""

import numpy as np
from _tasks import SHARED, field

from unknot.experiments import _datasets as datasets
from unknot.experiments._corruptions import CORRUPTIONS, corrupt

DATA, _ROWS = SHARED / "data", 600
IMAGE_MODEL, TEXT_MODEL = "facebook/dinov2-small", "sentence-transformers/all-MiniLM-L6-v2"


def _embedded(domains, model, **options):
    from unknot.deep import Encoder

    encoder = Encoder(model, **options).fit()
    return {name: (encoder.transform(items), np.asarray(y)) for name, (items, y) in domains.items()}


def photographs(image_size=None):
    """Office-Caltech's four origins, each as its embeddings and labels."""
    folders = sorted((DATA / "office_caltech10" / "images").iterdir())
    paths = {folder.name: sorted(folder.glob("*/*.jpg")) for folder in folders}
    domains = {name: (own, [path.parent.name for path in own]) for name, own in paths.items()}
    return _embedded(domains, IMAGE_MODEL, image_size=image_size)


def _digits():
    readers = datasets.mnist, datasets.usps, datasets.svhn, datasets.mnist_m
    splits = {read.__name__: read(DATA).test.rows(slice(_ROWS)) for read in readers}
    domains = {name: (split.images, split.labels) for name, split in splits.items()}
    return _embedded(domains, IMAGE_MODEL, image_size=84)


def _weather():
    whole, domains = datasets.cifar10(DATA).train, {}
    for k, name in enumerate(["clear", *CORRUPTIONS]):
        own = whole.rows(slice(k * _ROWS, (k + 1) * _ROWS))
        domains[name] = corrupt(own.images, name, seed=k) if k else own.images, own.labels
    return _embedded(domains, IMAGE_MODEL, image_size=112)


def _reviews():
    domains = {
        task.name.partition("-")[0]: (task.X.review[:_ROWS].tolist(), task.y[:_ROWS])
        for task in field.text_tasks()
    }
    return _embedded(domains, TEXT_MODEL, max_length=96)


def embedded_families():
    """Each family's name, what tells this embedding from another of it, and its domains."""
    yield "office", "embedded", photographs()
    yield "office", "embedded small", photographs(image_size=56)
    yield "digits", "embedded", _digits()
    yield "cifar", "embedded", _weather()
    yield "reviews", "embedded", _reviews()
