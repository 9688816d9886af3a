"""Joint distribution optimal transport (Courty et al. 2017; Damodaran et al. 2018)."""

from dataclasses import dataclass

from torch import Tensor

from unknot._errors import InputError
from unknot.deep.losses._wasserstein import entropic_plan, exact_plan
from unknot.deep.methods._base import PAPER, Method, Step


@dataclass(eq=False)
class JDOT(Method):
    """Transport between (features, label) and (features, output) pairs.

    Parameters
    ----------
    feature_weight, label_weight : float
        Of the squared distance between features, and of the target output's loss under the source
        label, in the cost that decides the plan.
    squared : bool
        Whether the loss is that cost. In the authors' code its feature term is instead one norm
        over the differences of all matched pairs.
    blur : float, optional
        Gives Appendix F's Sinkhorn plan, regularised by ``blur ** 2``, in place of the exact one.
    """

    recipe = PAPER
    uses_features = True

    feature_weight: float = 1e-3
    label_weight: float = 1e-3
    squared: bool = False
    blur: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.blur is not None and not self.blur > 0:
            raise InputError(
                f"blur must be positive, or None for an exact plan, not {self.blur!r}."
            )

    def penalty(self, step: Step) -> Tensor:
        u, v = step.source.features, step.target.features
        apart = u.square().sum(1)[:, None] + v.square().sum(1) - 2 * u @ v.T
        mislabelled = self.losses(step.target).T[step.labels]
        cost = self.feature_weight * apart + self.label_weight * mislabelled
        plan = exact_plan(cost) if self.blur is None else entropic_plan(cost, self.blur**2)
        if self.squared:
            return (plan * cost).sum()
        norm = (len(u) * (plan * apart).sum()).clamp_min(1e-12).sqrt()
        return self.feature_weight * norm + self.label_weight * (plan * mislabelled).sum()
