"""What each of several labelled sources showed when it was left out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy.special import ndtri

from unknot._plain import plain
from unknot._storable import storable
from unknot.report import Readable

_LEVEL, _NOTABLE = 0.025, 0.02
"""A loss worth a mention: in accuracy, or as a share of the absolute error."""


@storable("evidence.source")
@dataclass(frozen=True)
class Source:
    """One source. A figure is None where it has too few rows, or nothing came before it in time.

    Attributes
    ----------
    rows : int
        Its labelled rows.
    weight : float
        Its share of the say in the model. It is 0 if the source was left out for good.
    left_out_score : float or None
        The accuracy, or the mean absolute error, on this source of a model that did not see it.
    expected_score : float or None
        What that would have been, had the model's outputs meant there what they mean elsewhere.
    distance : float or None
        From the target, between 0 and 1, in the features that the model relies on.
    entanglement : float or None
        With the other sources: how far the labels differ where the outputs are alike.
    note : str
        Why it was treated otherwise than the rest, if it was.
    """

    rows: int
    weight: float
    left_out_score: float | None = None
    expected_score: float | None = None
    distance: float | None = None
    entanglement: float | None = None
    note: str = ""


@storable("evidence.sources")
@dataclass(frozen=True, eq=False)
class Sources(Mapping[Any, Source], Readable):
    """Each `Source` by its name. Printed, it says what a new one has cost the model.

    Attributes
    ----------
    usual : float
        The score on held-out rows of all the sources together.
    metric : {"accuracy", "mae"}
        What the scores are.
    in_time : bool
        Whether they are periods, each scored by a model of those before it.
    gradual_bound : float or None
        For periods, Theorem 4.1's bound on the entanglement between the first and the rest.
    """

    names: list[Any]
    each: list[Source]
    usual: float
    metric: str = "accuracy"
    in_time: bool = False
    gradual_bound: float | None = None
    _plotted = ("left_out_score",)

    def __getitem__(self, name: Any) -> Source:
        return dict(zip(self.names, self.each, strict=True))[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return repr(dict(zip(self.names, self.each, strict=True)))

    @property
    def finding(self) -> str | None:
        """In a sentence. None unless some source was scored."""
        scored = [s for s in self.each if s.weight and s.left_out_score is not None]
        if not scored:
            return None
        scores = np.array([[s.left_out_score, s.expected_score] for s in scored], float)
        is_accuracy = self.metric == "accuracy"
        lost, foreseen = (self.usual - scores if is_accuracy else scores / self.usual - 1).T
        where = "In a later period" if self.in_time else "At a new source"
        variances = self.usual * (1 - self.usual) + 1e-6 if is_accuracy else 1.0
        errors = np.sqrt(variances / np.array([s.rows for s in scored]))
        is_sure = lost > -ndtri(_LEVEL / len(lost)) * errors
        if not is_sure.any():  # Then only their mean can be told from luck.
            lost, foreseen = (
                np.average(x, weights=errors**-2, keepdims=True) for x in (lost, foreseen)
            )
            is_sure = lost > -ndtri(_LEVEL) / np.linalg.norm(1 / errors)
        if lost.max(where=is_sure, initial=0) < _NOTABLE:
            return f"{where} this model has done about as well as on all the sources together."
        least, most = (round(100 * end) for end in (lost.min(), lost[is_sure].max()))
        size = f"{least} to {most}" if 0 < least < most else f"{'up to ' * (least < most)}{most}"
        loss = f"has lost {size} points" if is_accuracy else f"has had {size}% more error"
        is_unseen = foreseen[is_sure].sum() < lost[is_sure].sum() / 2
        reason = (
            "the labels differ where its outputs do not" if is_unseen else "the rows are harder"
        )
        return f"{where} this model {loss}, mostly because {reason}."

    @property
    def remarks(self) -> list[str]:
        left = [f"{n!r}: {s.note}" for n, s in zip(self, self.each, strict=True) if not s.weight]
        return [*filter(None, [self.finding]), *left[:3]]

    def __str__(self) -> str:
        return "\n".join(self.remarks) or "No source could be left out."

    def _table(self) -> dict[str, Any]:
        columns = {f.name: [getattr(s, f.name) for s in self.each] for f in fields(Source)}
        return {"source": [*map(str, self.names)]} | columns

    def to_dict(self) -> dict[str, Any]:
        """The fields and the finding, as values that JSON can hold."""
        each = [{"name": str(n)} | vars(s) for n, s in zip(self, self.each, strict=True)]
        own = {name: value for name, value in vars(self).items() if name != "names"}
        return plain(own | {"each": each, "finding": self.finding})
