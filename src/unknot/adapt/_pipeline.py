"""A pipeline that transforms the target along with the source."""

from typing import Any, Self

import sklearn.pipeline
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from unknot._errors import InputError
from unknot._storable import storable
from unknot.data._arguments import separate

_OF_ADAPTER = ("sample_time", "groups", "y_target", "picked")


@storable("adapt.pipeline")
class AdaptationPipeline(Pipeline):
    """Fits its transformers on the source rows alone, and applies them to both domains."""

    steps: list[tuple[str, Any]]

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        X_target: Any = None,
        sample_domain: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """The arguments are those of the last step's ``fit``; ``step__name`` reaches any step."""
        name, adapter = self.steps[-1]
        if not has_fit_parameter(adapter, "X_target"):
            raise InputError(f"The last step, {name!r}, must be an adapter: it takes no X_target.")
        own = {"X_target": X_target, "sample_domain": sample_domain, "sample_weight": sample_weight}
        own |= {key: params.pop(key) for key in _OF_ADAPTER if key in params}
        for key in [key for key in params if key.startswith(f"{name}__")]:
            own[key.removeprefix(f"{name}__")] = params.pop(key)
        names = "X_target", "sample_domain", "sample_weight", "sample_time", "groups"
        rows = separate(X, y, *(own.pop(key, None) for key in names))
        if (
            rows.target_weights is not None
            and rows.target_weights.min() < rows.target_weights.max()
        ):
            raise InputError("A pipeline cannot weigh target rows: give them equal sample_weight.")

        source, target = rows.X, rows.X_target
        if len(self.steps) > 1:
            head = Pipeline(self.steps[:-1], memory=self.memory, verbose=self.verbose)
            source = head.fit_transform(source, rows.y, **params)
            target = None if target is None else head.transform(target)
            self.steps = [*head.steps, self.steps[-1]]
        elif params:
            raise InputError(f"No step takes the fit argument {next(iter(params))!r}.")
        given = {"sample_domain": rows.domains, "sample_weight": rows.weights}
        given |= {"sample_time": rows.times, "groups": rows.groups}
        own |= {key: value for key, value in given.items() if value is not None}
        adapter.fit(source, rows.y, X_target=target, **own)
        return self

    @property
    def proportions_(self) -> Any:
        return self.steps[-1][1].proportions_


def make_pipeline(*steps: Any, memory: Any = None, verbose: bool = False) -> AdaptationPipeline:
    """Like scikit-learn's ``make_pipeline``, for transformers followed by an adapter.

    A plain pipeline hands ``X_target`` to the adapter untransformed, and shows the labels of
    stacked target rows to its transformers. This one does neither, and needs no metadata routing.
    """
    named = sklearn.pipeline.make_pipeline(*steps).steps
    return AdaptationPipeline(named, memory=memory, verbose=verbose)
