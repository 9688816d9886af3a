"""The result of `diagnose`."""

import math
import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unknot._atomic import write_text
from unknot._plain import plain
from unknot._typing import Array, Floats
from unknot.bounds._where import EntangledPair
from unknot.report import Readable, render

NEED_SOME_LABELS = ("target_risk", "label_entanglement", "oracle_bound")
NEED_ALL_LABELS = ("label_distance", "prediction_entanglement", "label_shift_bound")
_SHOWN = (
    "source_risk",
    "marginal_distance",
    "label_entanglement",
    "oracle_bound",
    "target_risk",
    "risk_floor",
)
_DERIVED = (
    "wrr",
    "oracle_bound",
    "label_shift_bound",
    "low_joint_error",
    "kl_wrr",
    "kl_oracle_bound",
    "kl_label_shift_bound",
)


@dataclass(frozen=True)
class Inequality:
    """One of the paper's results, ``value <= bound``, with both sides computed.

    Attributes
    ----------
    statement : str
        The result, in the paper's symbols.
    value, bound : float
        Its two sides.
    """

    statement: str
    value: float
    bound: float

    @property
    def holds(self) -> bool:
        """Whether ``value <= bound``, but for rounding."""
        return self.value <= self.bound + 1e-6 * max(1.0, abs(self.value))


@dataclass(frozen=True, eq=False, kw_only=True)
class Diagnosis(Readable):
    """The terms of the entanglement bounds for one model on two domains.

    A term that was not computed is None, and ``not_computed`` says why. The manual's page on
    the mathematics defines every term. Arrays are in the order of ``classes``. For a model
    that predicts a number, those arrays are empty and the accuracies are None.
    """

    task: str = field(default="classification", repr=False)
    """Or "regression", whose terms are in the outcome's unit, or its square."""
    classes: Array = field(default_factory=lambda: np.zeros(0), repr=False)
    loss: str
    kappa: float = field(repr=False)
    """The loss's triangle constant ϰ. It is 1 for a metric; else the bounds are scaled by it."""
    diameter: float = field(repr=False)
    n_source: int
    n_target: int
    n_labelled: int
    """The target rows that have a label."""

    source_risk: float
    source_accuracy: float | None = field(default=None, repr=False)
    source_proportions: Floats = field(default_factory=lambda: np.zeros(0), repr=False)
    marginal_distance: float
    output_kl: float = field(default=math.inf, repr=False)
    """The smaller of the two KL divergences between the outputs. Infinite unless they repeat."""
    estimated_entanglement: float | None = field(default=None, repr=False)
    """Label entanglement with ``target_posteriors`` in place of labels. Only an estimate."""
    risk_floor: float = field(repr=False)
    """The target risk is at least this, if the class mix behind it is the target's."""
    risk_floor_basis: str = field(repr=False)
    """That mix: the target's "labels", the "given" proportions, or else the "source"'s."""

    target_risk: float | None = None
    target_accuracy: float | None = field(default=None, repr=False)
    target_proportions: Floats | None = field(default=None, repr=False)
    label_entanglement: float | None = None
    pooled: bool = field(default=False, repr=False)
    """Whether that is between label distributions, and not the paper's estimate from rows."""
    pooling_cost: float = field(default=0.0, repr=False)
    """What `oracle_bound` adds so that it still holds on these rows, though they were pooled."""
    label_distance: float | None = None
    label_kl: float | None = field(default=None, repr=False)
    prediction_entanglement: float | None = None
    class_distances: Floats | None = field(default=None, repr=False)
    """Between each class's outputs in the two domains; NaN where either lacks the class."""
    label_plan: Floats | None = field(default=None, repr=False)
    close_conditionals: float | None = field(default=None, repr=False)
    consequences: dict[str, Inequality] = field(default_factory=dict, repr=False)
    """The paper's results, which are about the entanglement of single rows."""

    class_mass: Floats = field(default_factory=lambda: np.zeros((0, 0)), repr=False)
    """The mass that the output plan sends from each source class to each target class."""
    entangled_pairs: list[EntangledPair] = field(default_factory=list, repr=False)
    target_class_basis: str = field(default="labels", repr=False)
    """What the target's class is in those two: its "labels", or the model's "predictions"."""

    estimator: str = field(default="exact", repr=False)
    """How the transport terms were found: "exact", "subsample" or "mini-batch"."""
    sampling_errors: dict[str, float] = field(default_factory=dict, repr=False)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict, repr=False)
    """The 95% interval of each term that is pooled, or estimated from some of the labels."""
    not_computed: dict[str, str] = field(default_factory=dict, repr=False)
    converged: bool = True
    warnings: list[str] = field(default_factory=list, repr=False)
    _plotted = ("value",)

    @property
    def wrr(self) -> float:
        """The Wasserstein-regularised risk: the part of the bound that needs no target labels."""
        return self._regularised(self.marginal_distance)

    @property
    def oracle_bound(self) -> float | None:
        """U: `wrr` plus the label entanglement and `pooling_cost`, at least the target risk."""
        return self._with_label_entanglement(self.wrr)

    @property
    def label_shift_bound(self) -> float | None:
        """B: the bound on the target risk by way of the labels' plan."""
        return self._with_prediction_entanglement(self.label_distance)

    @property
    def low_joint_error(self) -> float | None:
        """λ: the source risk plus the target risk."""
        return None if self.target_risk is None else self.source_risk + self.target_risk

    @property
    def kl_wrr(self) -> float:
        """`wrr` with Pinsker's bound in place of the distance."""
        return self._regularised(self._pinsker(self.output_kl))

    @property
    def kl_oracle_bound(self) -> float | None:
        """`oracle_bound` with Pinsker's bound in place of the distance."""
        return self._with_label_entanglement(self.kl_wrr)

    @property
    def kl_label_shift_bound(self) -> float | None:
        """`label_shift_bound` with Pinsker's bound in place of the distance."""
        if self.label_kl is None:
            return None
        return self._with_prediction_entanglement(self._pinsker(self.label_kl))

    def to_dict(self) -> dict[str, Any]:
        """Every field and bound as JSON values. NaN becomes None, and infinity "inf"."""
        return plain(vars(self) | {name: getattr(self, name) for name in _DERIVED})

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write a self-contained report."""
        write_text(path, render("diagnosis.html", whole=True, d=self))

    def show(self, term: float) -> str:
        """A term as text, to the precision that this diagnosis's risks call for."""
        size = max(self.source_risk, self.marginal_distance, self.target_risk or 0)
        if self.task == "classification" or not size:
            return f"{term:.3f}"
        if not 1e-6 < size < 1e12:
            return f"{term:.3g}"
        return f"{term:,.{max(0, 2 - math.floor(math.log10(size)))}f}"

    def _repr_html_(self) -> str:
        return render("diagnosis.html", d=self)

    def __str__(self) -> str:
        lines = (
            f"{term:<24}{self.show(x)}" + f" ({self.show(low)} to {self.show(high)})" * (low < high)
            for term, x, low, high in zip(*self._table().values(), strict=True)
        )
        return "\n".join([f"The terms of the bound, under the {self.loss} loss:", *lines])

    def _table(self) -> dict[str, Any]:
        terms = {name: x for name in _SHOWN if (x := getattr(self, name)) is not None}
        low, high = zip(*(self.intervals.get(n, (x, x)) for n, x in terms.items()), strict=True)
        return {"term": [*terms], "value": [*terms.values()], "low": low, "high": high}

    def _pinsker(self, divergence: float) -> float:
        return self.diameter * math.sqrt(divergence / 2)

    def _regularised(self, distance: float) -> float:
        return self.kappa**2 * self.source_risk + self.kappa * distance

    def _with_label_entanglement(self, regularised: float) -> float | None:
        if self.label_entanglement is None:
            return None
        return regularised + self.kappa**2 * self.label_entanglement + self.pooling_cost

    def _with_prediction_entanglement(self, distance: float | None) -> float | None:
        if distance is None or self.prediction_entanglement is None:
            return None
        shifted = self.kappa**2 * (self.source_risk + distance)
        return shifted + self.kappa * self.prediction_entanglement
