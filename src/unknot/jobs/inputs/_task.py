"""What ``unknot adapt`` needs from any kind of input."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import polars as pl

from unknot import io
from unknot._errors import InputError
from unknot._typing import Floats, Ints
from unknot.estimate import LEVEL, Doubts, Picked
from unknot.jobs._decision import Decision
from unknot.jobs._summary import Summary
from unknot.jobs._to_label import SheetLabels
from unknot.report import Pictures
from unknot.results import Assessment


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


class PredictedRows(NamedTuple):
    """The next rows of the target, predicted."""

    ids: Mapping[str, pl.Series]
    proba: Floats
    unadapted: Floats | None = None
    decided: Ints | None = None
    """What a user's own classifier predicts, which need not be its likeliest class."""
    doubts: Doubts | None = None


def doubts_of(model: Any, X: Any, decision: Decision, level: float | None = None) -> Doubts | None:
    """None unless the default method adapted the model to a target, and that model is wanted."""
    if not hasattr(model, "new_class_share_") or "predict" in vars(model):
        if level is not None:
            raise InputError("--level needs a model that the default method adapted. Adapt again.")
        return None
    if level is not None:
        model.predict_set(X[:1], level)  # Says why, if the level is out of reach.
    decide = None if decision.threshold is None else decision.of
    ask = partial(model.doubts, level=level or LEVEL, decide=decide)
    return Doubts.joined(io.in_threads(ask, X))


class Emit(Protocol):
    """Takes the predictions, and knows how they are to be made."""

    decision: Decision
    level: float | None

    def __call__(self, batch: PredictedRows) -> None: ...


Picker = Callable[[int, Picked | None], Picked]
"""Picks so many more rows, after those of earlier rounds."""


def picker(adapter: Any, X: Any, seed: int) -> Picker:
    return lambda n, after: adapter.pick(X, n, seed, after)


class Pool(NamedTuple):
    """A file from which a saved model can pick rows to label."""

    table: io.Table
    label: str | None
    classes: list[str]
    sample: Callable[[Ints, int], tuple[Ints, Picker]]
    """From rows to include and a seed, the ascending rows to pick among."""
    outputs: Sequence[str] = ()
    """The columns that hold what the model said."""


class Fit(Protocol):
    @property
    def model(self) -> object:
        """What is saved."""

    def predict(self, decision: Decision, *, unadapted: bool) -> Iterator[PredictedRows]:
        """Every target row in order, on request by the unadapted model too."""

    def assess(self, decision: Decision) -> Assessment:
        """Without the target's own labels."""

    def explain(
        self, summary: Summary, predicted: Ints, labels: io.Labels | None
    ) -> tuple[Summary, Pictures]:
        """Add the bound and the columns, and choose the rows that the page shows."""


class AdaptTask(Protocol):
    """Sources and a target that have been read."""

    classes: list[str]
    given: SheetLabels | None

    @property
    def writes(self) -> bool:
        """False in a process that only helps another to fit."""

    def fit(self) -> Fit: ...

    def read_labels(self) -> io.Labels | None:
        """The target's own labels, for scoring."""

    def describe(self) -> Summary:
        """The inputs and how they were read, after a pass over the target."""
