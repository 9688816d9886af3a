"""The one result."""

import os
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from unknot._atomic import write_text
from unknot._interval import Interval
from unknot._plain import plain
from unknot.estimate._accuracy_estimate import AccuracyEstimate
from unknot.estimate._alerts import Alert, Rule
from unknot.estimate._explanation import Attribution, Effect, Segment
from unknot.estimate._proportions import Proportions
from unknot.estimate.few_labels._labelled import Labelled, labels_needed
from unknot.estimate.few_labels._measurement import Measurement
from unknot.evidence._shift import Shift
from unknot.outcomes._metrics import Metrics


@dataclass(frozen=True, eq=False, kw_only=True)
class Assessment:
    """How a model does on one batch. Metrics are fractions, and None where undefined.

    Attributes
    ----------
    metrics : dict of str to Interval
        The best figures that there are: ``measured`` if there are labels, and else ``estimated``.
    estimated : dict of str to Interval
        Without the batch's labels. The ranges allow for shift, and are no guarantee.
    measured : dict of str to Interval, or None
        From the batch's labels: exact, or with 95% intervals if only some rows have one.
    reference : dict of str to Interval
        On the rows that the monitor was fitted on.
    shift : Shift
        What differs from the reference: see ``kind`` and ``cause``.
    proportions : Proportions
        The class mix, from the labels if there are any.
    alerts : list of Alert
        The rules that ``metrics`` breaks.
    features : list of Effect
        ``(name, effect)`` pairs, the most harmful first, for the first alert's metric or else
        for accuracy. ``effects`` has them for every metric. Empty without ``X``.
    segments : list of Segment
        Where the model probably does worst.
    outside : float or None
        The share of the rows whose features lie outside the reference.
    attribution : dict of str to Attribution
        With labels, each metric's change as class mix, population and entanglement.
    estimated_accuracy : AccuracyEstimate
        The label-free accuracy, with its confusion matrix.
    """

    n_rows: int
    n_labelled: int
    metrics: Metrics
    shift: Shift
    alerts: list[Alert]
    estimated: Metrics = field(repr=False)
    measured: Metrics | None = field(repr=False)
    reference: Metrics = field(repr=False)
    n_reference: int = field(repr=False)
    positive: Any = field(repr=False)
    threshold: float | None = field(repr=False)
    rules: list[Rule] = field(repr=False)
    proportions: Proportions = field(repr=False)
    estimated_proportions: Proportions = field(repr=False)
    estimated_accuracy: AccuracyEstimate = field(repr=False)
    effects: dict[str, list[Effect]] = field(repr=False)
    segments: list[Segment] = field(repr=False)
    outside: float | None = field(repr=False)
    attribution: dict[str, Attribution] = field(repr=False)
    _measurement: Measurement | None = field(repr=False)

    @property
    def features(self) -> list[Effect]:
        return self.effects.get(self.alerts[0].metric if self.alerts else "accuracy", [])

    @property
    def labelled(self) -> Labelled | None:
        """The labels that ``measured`` is from, and how many rows each stands for."""
        return self._measurement.labelled if self._measurement else None

    @cached_property
    def entanglement(self) -> Interval | None:
        """The label entanglement under the Euclidean loss, with its 95% interval. Needs labels."""
        return self._measurement.entanglement() if self._measurement else None

    def labels_needed(self, width: float, metric: str = "accuracy") -> int | None:
        """About how many more picked labels would narrow a metric's interval to ``width``.

        None until the batch has labels from which that metric can be measured.
        """
        if self.measured is None or (known := self.measured[metric]) is None:
            return None
        return labels_needed(known, width, self.n_labelled, self.n_rows)

    def to_dict(self) -> dict[str, Any]:
        """Every figure, as values that strict JSON can hold."""
        names = [entry.name for entry in fields(self) if not entry.name.startswith("_")]
        return plain(
            {name: _named(getattr(self, name)) for name in [*names, "features", "entanglement"]}
        )

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """A self-contained page, which is also written to ``path`` if there is one."""
        from unknot.report import render, summarise

        page = render(summarise(self))
        if path is not None:
            write_text(path, page)
        return page


def _named(value: Any) -> Any:
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, dict):
        return {key: _named(item) for key, item in value.items()}
    return [_named(item) for item in value] if isinstance(value, list) else value
