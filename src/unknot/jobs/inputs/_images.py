"""Labelled source images and target images, whatever is then fitted to them."""

from collections.abc import Mapping, Sequence

import numpy as np

from unknot import io
from unknot._errors import InputError
from unknot._labels import MISSING, describe
from unknot._typing import Ints
from unknot.jobs._scores import shares
from unknot.jobs._summary import Summary
from unknot.jobs._to_label import SheetLabels
from unknot.jobs.inputs._task import Fitting


class ImageTask:
    """``codes`` and ``names`` cover the sources in order. An image with no class is ``MISSING``."""

    given: SheetLabels | None = None

    def __init__(
        self,
        sources: Mapping[str, io.Images],
        target_path: str,
        target: io.Images,
        reading: io.Reading,
        fitting: Fitting,
    ) -> None:
        for_tables = {"domain": reading.domain, "id": reading.ids, "drop": reading.drop}
        for_tables |= {"features": reading.features, "scheduler": fitting.scheduler}
        for_tables |= {"repair": fitting.repair, "time": reading.time, "group": reading.group}
        for name in filter(for_tables.get, for_tables):
            raise InputError(f"--{name} is for tables, and these are images. Leave it out.")

        self.target, self.fitting = target, fitting
        self.classes, self.codes = _read_classes(sources)
        self.names = [name for path, part in sources.items() for name in self._shown(path, part)]
        self.target_names = self._shown(target_path, target)
        labelled = self.codes[self.codes != MISSING]
        notes = [note for part in (*sources.values(), target) for note in part.notes]
        sizes = {path: sum(map(bool, part.labels or [])) for path, part in sources.items()}
        self._inputs = Summary(
            command="adapt",
            sources=[{"name": name, "rows": rows} for name, rows in sizes.items()],
            target=target_path,
            classes=self.classes,
            n_source=len(labelled),
            n_target=len(self.target.names),
            source_proportions=shares(self.classes, labelled),
            seed=fitting.seed,
            notes=list(dict.fromkeys(notes)),
        )

    def _shown(self, path: str, images: io.Images) -> list[str]:
        """What the report calls each image. A file's name may be a person's."""
        numbered = [f"{path}, image {number + 1}" for number in range(len(images.names))]
        return images.names if self.fitting.examples else numbered

    def describe(self) -> Summary:
        return self._inputs

    def read_labels(self) -> io.Labels | None:
        written = self.target.labels or []
        found = {label for label in written if label is not None}
        unknown = io.in_order(found - set(self.classes))
        if len(unknown) < len(found):
            return io.Labels(_codes(written, self.classes + unknown), unknown, None)
        if unknown:
            io.caution(f"No target label ({describe(unknown)}) is a class, so none is scored.")
        return None


def _read_classes(parts: Mapping[str, io.Images]) -> tuple[list[str], Ints]:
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
    return classes, _codes(labels, classes)


def _codes(labels: Sequence[str | None], classes: list[str]) -> Ints:
    position: dict[str | None, int] = {name: index for index, name in enumerate(classes)}
    return np.array([position.get(label, MISSING) for label in labels])
