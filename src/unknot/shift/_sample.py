"""A sample of both domains, in the forms that the tests and the remedies share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.utils.extmath import randomized_svd

from unknot._typing import Array, Floats
from unknot.data._matrix import Matrix
from unknot.data._problem import Problem
from unknot.learners._embedding import Embedding
from unknot.learners._reference import Reference
from unknot.shift._two_sample import Comparison, Profile, feature_p_value

_COMPONENTS, _TESTED_COMPONENTS = 64, 16


@dataclass(frozen=True, eq=False)
class Sample:
    problem: Problem
    embedding: Embedding
    seed: int

    @classmethod
    def of(cls, reference: Reference, problem: Problem, size: int, seed: int) -> Self:
        problem = reference.within(problem).at_most(size, size, seed)
        return cls(problem, reference.blend.embedding, seed)

    def without(self, columns: list[int]) -> Self:
        """The sample with these columns blank in both domains."""

        def blanked(X: Matrix) -> Matrix:
            return replace(
                X, dense=np.where(np.isin(range(X.dense.shape[1]), columns), np.nan, X.dense)
            )

        X, X_target = blanked(self.problem.X), blanked(self.problem.X_target)
        return replace(self, problem=replace(self.problem, X=X, X_target=X_target))

    def with_target(self, dense: Floats) -> Self:
        target = replace(self.problem.X_target, dense=dense)
        sample = replace(self, problem=replace(self.problem, X_target=target))
        vars(sample)["profile"] = self.profile
        return sample

    @cached_property
    def is_number(self) -> Array:
        return self.problem.columns.cardinalities == 0

    @cached_property
    def profile(self) -> Profile:
        source = self.problem
        return Profile.of(
            source.X.dense, ~self.is_number, source.y, source.weights, source.n_classes
        )

    def compare(self, mix: Floats | None = None) -> Comparison:
        """The columns, each by itself."""
        return self.profile.compare(self.problem.X_target.dense, self.problem.target_weights, mix)

    @cached_property
    def points(self) -> tuple[Floats, Floats]:
        return self.embedding.points(self.problem.X), self.embedding.points(self.problem.X_target)

    @cached_property
    def components(self) -> tuple[Floats, Floats]:
        """Both domains on the leading principal axes of the two together."""
        return self._projected(*self.points)

    def _projected(self, *sides: Floats) -> tuple[Floats, Floats]:
        if self.problem.X.sparse is not None:
            matrices = self.problem.X, self.problem.X_target
            sides = tuple(
                sparse.hstack(
                    [points / np.sqrt(points.shape[1] or 1), self.embedding.wide(X)[0]], "csr"
                )
                for points, X in zip(sides, matrices, strict=True)
            )
            # Every row helps to find the axes, or those that did would look more spread out.
            stacked = sparse.vstack(sides)
            size = min(_TESTED_COMPONENTS, min(stacked.shape) - 1)
            # ARPACK fails where many axes tie, as they do for texts made from one template.
            axes = randomized_svd(stacked, size, random_state=self.seed)[2].T
            centre = stacked.mean(axis=0) @ axes
            return sides[0] @ axes - centre, sides[1] @ axes - centre
        centre, axes = principal_axes(sides[0], sides[1], self.seed)
        return (sides[0] - centre) @ axes, (sides[1] - centre) @ axes

    @cached_property
    def p_value(self) -> float:
        """Against "only the class mix changed": the columns, then how they vary together."""
        apart = self.comparison.p_value if self.problem.X.dense.shape[1] else 1.0
        together = self._joint_p_value()
        return min(1.0, 2 * apart, 1.0 if together is None else 2 * together)

    def _joint_p_value(self) -> float | None:
        problem, is_fair = self.problem, ~self.embedding.favours_source
        if is_fair.all():
            components = self.components
        elif is_fair.any() or problem.X.sparse is not None:
            components = self._projected(*(side[:, is_fair] for side in self.points))
        else:
            return None
        source, target = (side[:, :_TESTED_COMPONENTS] for side in components)
        return feature_p_value(source, problem.y, target, problem.weights, problem.target_weights)

    @cached_property
    def comparison(self) -> Comparison:
        """Under the best mix, unless the source's own leaves fewer columns to explain."""
        fitted, unchanged = self.compare(), self.compare(self.problem.proportions)
        return unchanged if 0 < unchanged.moved.sum() <= fitted.moved.sum() else fitted

    def weights_for(self, mix: Floats) -> Floats:
        """The source's weights, were its class mix ``mix``."""
        problem = self.problem
        return problem.weights * (mix / np.maximum(problem.proportions, 1e-12))[problem.y]


def principal_axes(source: Floats, target: Floats, seed: int) -> tuple[Floats, Floats]:
    """The centre of both domains, and their leading axes as columns."""
    stacked = np.vstack([source, target])
    size = min(_COMPONENTS, *stacked.shape)
    solver = "covariance_eigh" if stacked.shape[1] <= 4 * _COMPONENTS else "randomized"
    with np.errstate(invalid="ignore", divide="ignore"):  # Constant rows explain no variance.
        found = PCA(size, svd_solver=solver, iterated_power=3, random_state=seed).fit(stacked)
    return found.mean_, found.components_.T
