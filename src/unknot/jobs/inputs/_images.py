"""Labelled source images and target images, whatever is then fitted to them."""

from collections.abc import Sequence

import numpy as np

from unknot import io
from unknot._errors import InputError
from unknot._labels import MISSING, describe
from unknot._typing import Ints
from unknot.jobs._scores import shares
from unknot.jobs._summary import Summary
from unknot.jobs.inputs._classifying import ClassTask
from unknot.jobs.inputs._task import Fitting

MOST_OUTPUTS, SHOWN_PAIRS = 5_000, 8


class ImageTask(ClassTask):
    """``codes`` and ``names`` cover the sources in order. An image with no class is ``MISSING``."""

    def __init__(
        self, sources: Sequence[io.Images], target: io.Images, reading: io.Reading, fitting: Fitting
    ) -> None:
        for_tables = {"domain": reading.domain, "id": reading.ids, "drop": reading.drop}
        for_tables |= {"features": reading.features, "scheduler": fitting.scheduler}
        for_tables |= {"repair": fitting.repair, "time": reading.time, "group": reading.group}
        for name in filter(for_tables.get, for_tables):
            raise InputError(f"--{name} is for tables, and these are images. Leave it out.")

        self.target, self.fitting = target, fitting
        self.classes, self.codes = _read_classes(sources, reading.exact_labels)
        self.given = fitting.read_given(target.table, None, self.classes)
        if self.given:
            self.classes, places, self.given = self.given.teaching(self.classes)
            self.codes = np.where(self.codes == MISSING, MISSING, places[self.codes])
        self.names = [name for part in sources for name in self._shown(part)]
        self.target_names = self._shown(target)
        notes = [note for part in (*sources, target) for note in part.notes]
        self.inputs = Summary(
            command="adapt",
            sources=[{"name": s.path, "rows": sum(map(bool, s.labels or []))} for s in sources],
            target=target.path,
            classes=self.classes,
            n_source=int(np.sum(self.codes != MISSING)),
            n_target=len(target.names),
            source_proportions=shares(self.classes, self.codes),
            seed=fitting.seed,
            notes=list(dict.fromkeys(notes)),
        )

    def _shown(self, images: io.Images) -> list[str]:
        """What the report calls each image. A file's name may be a person's."""
        numbered = [f"{images.path}, image {number + 1}" for number in range(len(images.names))]
        return images.names if self.fitting.examples else numbered

    def read_labels(self) -> io.Labels | None:
        return self.target.read_labels(self.classes)


def _read_classes(parts: Sequence[io.Images], is_exact: bool) -> tuple[list[str], Ints]:
    labels: list[str | None] = []
    for part in parts:
        if part.labels is None:
            raise InputError(
                f"{part.path} has no labels. Give a folder one subfolder per class, or an .npz "
                "file an array of labels named y."
            )
        if strays := part.labels.count(None):
            io.caution(f"{part.path}: left out {io.counted(strays, 'image')} with no class.")
        labels += part.labels
    if not is_exact:
        io.refuse_lookalikes((name, p.path) for p in parts for name in p.labels or () if name)
    classes = io.in_order({label for label in labels if label is not None})
    if not 2 <= len(classes) < len(labels) - labels.count(None):
        raise InputError(
            f"The source needs two classes or more, and several images of each, but has "
            f"{describe(classes)}. Pass the folder that directly holds the class folders."
        )
    position: dict[str | None, int] = {name: index for index, name in enumerate(classes)}
    return classes, np.array([position.get(label, MISSING) for label in labels])
