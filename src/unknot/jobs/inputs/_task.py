"""What ``unknot adapt`` needs from any kind of input."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

from unknot import io
from unknot._errors import InputError
from unknot.jobs._decision import Decision
from unknot.jobs._summary import Summary
from unknot.jobs._to_label import SheetLabels, read_labelled
from unknot.report import Pictures


@dataclass(frozen=True)
class Fitting:
    """What the user chose. None leaves it to the data."""

    method: str = "auto"
    seed: int = 0
    scheduler: str | None = None
    network: str | None = None
    steps: int | None = None
    size: int | None = None
    encoder: str | None = None
    device: str = "auto"
    threshold: float | None = None
    positive: str | None = None
    expect: Any = None
    labels: Sequence[str] = ()
    """Files of target labels, which train."""
    examples: bool = False
    """Whether the report may show single texts and images."""
    repair: Sequence[str] = ()
    unknown: str | None = None

    def read_given(
        self, target: io.Table, label: str | None, classes: list[str]
    ) -> SheetLabels | None:
        """The target labels that the user gave to train on."""
        if not self.labels:
            return None
        if self.method != "auto":
            raise InputError(f"--method {self.method} cannot learn from --labels. Leave one out.")
        given = read_labelled(self.labels, target, label, classes, trains=True)
        if not len(given.answered):
            raise InputError(
                f"No label is filled in yet in {', '.join(self.labels)}. Was it saved?"
            )
        return given


class AdaptTask(ABC):
    """Sources and a target that have been read."""

    fitting: Fitting
    classes: list[str]
    """Empty if the label is a number."""
    given: SheetLabels | None
    writes = True
    """False in a process that only helps another to fit."""

    @cached_property
    def decision(self) -> Decision:
        return Decision.among(self.classes, self.fitting.threshold, self.fitting.positive)

    @abstractmethod
    def fit(self) -> object:
        """Returns the model to save."""

    @abstractmethod
    def apply(self, file: IO[bytes]) -> tuple[Summary, Pictures]:
        """Write every target row's prediction, and assess them. Only this reads their labels."""
