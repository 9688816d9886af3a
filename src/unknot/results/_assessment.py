"""The one result."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from unknot._atomic import write_text
from unknot._interval import Interval
from unknot._plain import plain
from unknot.estimate.few_labels._labelled import Labelled
from unknot.estimate.few_labels._measurement import Measurement
from unknot.report import Readable, render
from unknot.results._facts import Facts, Grouping
from unknot.results._steps import Commands
from unknot.results._verdict import Verdict

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, kw_only=True)
class Assessment(Facts, Readable):
    """How a model does on one batch. Metrics are fractions, and None where undefined.

    A regressor's are "mae", "rmse" and "bias", in the outcome's unit, and "r2". The fields for
    classes are then None or empty.

    Attributes
    ----------
    metrics : dict of str to Interval
        The best figures that there are: ``measured`` if there are labels, and else ``estimated``.
    estimated : dict of str to Interval
        Without the batch's labels. The ranges allow for shift, and are no guarantee.
    measured : dict of str to Interval, or None
        From the batch's labels: exact, or with 95% intervals if only some rows have one.
    reference : dict of str to Interval
        On the rows held out from the source.
    shift : Shift
        What differs from the reference: see ``kind`` and ``cause``.
    proportions : Proportions
        The class mix, from the labels if there are any.
    alerts : list of Alert
        The rules that ``metrics`` breaks, or that fire in this period of a monitor's history.
    cleared : list of Alert
        Those that ended in this period.
    features : list of Effect
        ``(name, effect)`` pairs, the most harmful first, for the first alert's metric or else
        for accuracy. ``effects`` has them for every metric. Empty without ``X``. For a regressor,
        what each feature's shift adds to the absolute error.
    segments : list of Segment
        Where the model probably does worst.
    outside : float or None
        The share of the rows whose features lie outside the reference.
    attribution : dict of str to Attribution
        With labels, each metric's change as class mix, population and entanglement.
    new_class_share : Interval or None
        The share of the rows that are of no known class. A new class is announced where ``low``
        is above 0. None without features or labels.
    sources : Sources or None
        What each labelled source showed when it was left out.
    triage : list of Triage
        For a few shares of the rows ``checked`` by hand, the ``accuracy`` on the rest.
    estimated_accuracy : AccuracyEstimate
        The estimated accuracy, with its confusion matrix.
    profile : Profile or None
        How a regressor's predictions are spread, and the errors along them.
    adapted, source_only_accuracy, source_only_error, estimated_gain, remedies
        From an adapter's ``assess``: its attributes of those names.
    n_trained : int
        The labels that an adapter learnt from. ``estimated`` then rests on them.
    """

    _measurement: Measurement | None = field(default=None, repr=False)
    _rows: "Callable[[], pl.DataFrame] | None" = field(default=None, repr=False)

    @property
    def template(self) -> str:
        return "regression.html" if self.is_regression else "assessment.html"

    def verdict(self, by: Grouping | None = None, commands: Commands | None = None) -> Verdict:
        """The result in words. ``by`` and ``commands`` are the shell's."""
        return Verdict(self, by, commands)

    @property
    def labelled(self) -> Labelled | None:
        """The labels that a monitor ``measured`` with, and how many rows each stands for."""
        return self._measurement.labelled if self._measurement else None

    @cached_property
    def entanglement(self) -> Interval | None:
        """The label entanglement under the Euclidean loss, from a monitor that was given labels."""
        return self._measurement.entanglement() if self._measurement else None

    @cached_property
    def rows(self) -> "pl.DataFrame | None":
        """From a monitor of classes: each row's ``error_chance``, ``novelty`` and 90% ``set``."""
        return self._rows() if self._rows else None

    def without_rows(self) -> Self:
        """A copy that is small to keep, and has no `labelled`, `entanglement` or `rows`."""
        return replace(self, _measurement=None, _rows=None, _triage=self.triage.copy)

    def to_dict(self) -> dict[str, Any]:
        """Every figure, as values that strict JSON can hold."""
        names = [*(entry.name.lstrip("_") for entry in fields(Facts)), "features", "entanglement"]
        return plain({name: _named(getattr(self, name)) for name in names if name != "profile"})

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """A self-contained page, which is also written to ``path`` if there is one."""
        page = render(self.template, whole=True, verdict=self.verdict(), run=None)
        if path is not None:
            write_text(path, page)
        return page

    def _repr_html_(self) -> str:
        return render(self.template, verdict=self.verdict(), run=None)

    def __str__(self) -> str:
        verdict = self.verdict()
        return "\n\n".join(map(str, [verdict, *verdict.remarks, *verdict.steps]))

    def _table(self) -> dict[str, Any]:
        known = {name: metric for name, metric in self.metrics.items() if metric}
        return {
            "metric": [*known],
            **{end: [getattr(m, end) for m in known.values()] for end in ("value", "low", "high")},
            "basis": ["labels" if self.is_measured or self.n_trained else "estimate"] * len(known),
            "source": [self.on_source(name) for name in known],
        }


def _named(value: Any) -> Any:
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, dict):
        return {key: _named(item) for key, item in value.items()}
    return [_named(item) for item in value] if isinstance(value, list) else value
