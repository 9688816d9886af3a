"""Format 1's adapters: present-day ones that predict as they were fitted to, until refitted."""

from importlib import import_module
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from unknot import adapt
from unknot._storable import storable
from unknot._typing import Array, Floats
from unknot.adapt._guessing import Judgement
from unknot.estimate._guess import Guess, Guesser
from unknot.outcomes._batch import Batch
from unknot.persist import _schema
from unknot.persist.format1._classifiers import StoredCalibrated, StoredModel
from unknot.persist.format1._committee import FeatureShiftModel
from unknot.persist.format1._features import Features
from unknot.persist.format2 import _adapter, _network

_CHUNK = 20_000
_CAUSES = {"none": "none", "label": "class_mix", "feature": "unclear"}


def _become(value: Any, cls: type, state: dict[str, Any]) -> None:
    """Turn ``value`` into a ``cls`` in place, since skops and the caller already hold it."""
    vars(value).clear()
    value.__class__ = cls
    _schema.set_state(value, _schema.with_defaults(cls, state))


class StoredShift:
    def __setstate__(self, state: dict[str, Any]) -> None:
        _become(self, adapt.Shift, state | {"cause": _CAUSES[state["kind"]]})


class Estimate:
    def __setstate__(self, state: dict[str, Any]) -> None:
        _become(self, adapt.AccuracyEstimate, _adapter.accuracy_estimate(state))


class StoredAdaptationPipeline:
    def __setstate__(self, state: dict[str, Any]) -> None:
        _become(self, _schema.declared_class("adapt.pipeline"), state)


class StoredNetwork:
    def __setstate__(self, state: dict[str, Any]) -> None:
        _become(self, import_module("unknot.deep").DeepAdapter, _network.adapter(state))


class Stored:
    """What every format 1 adapter shares. It comes before the present-day class in the bases."""

    classes_: Array
    n_features_in_: int
    feature_names_in_: Array
    proportions_: Floats
    _features: Features
    _model: StoredModel
    _n_rows: tuple[int, int]
    _always_fitted: ClassVar[tuple[str, ...]] = ("classes_", "_features", "_model")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__name__ = cls.__name__.removeprefix("Stored")  # As users know it, when it prints.

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "classes_" not in state:
            _become(self, self._successor(), state)
        else:
            vars(self).update(_schema.with_defaults(type(self), state))

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Any:
        successor: Any = object.__new__(self._successor())
        vars(successor).update(self._settings())
        return clone(successor)

    def _successor(self) -> type:
        return type(self).__bases__[-1]

    def _settings(self) -> dict[str, Any]:
        names = [*_schema.arguments_of(type(self)), "_metadata_request"]
        return {name: value for name, value in vars(self).items() if name in names}

    def fit(
        self, X: Any, y: Any, X_target: Any = None, sample_domain: Any = None, *more: Any, **kw: Any
    ) -> Any:
        fitted = self._successor()(**self.get_params(deep=False))  # type: ignore[attr-defined]
        fitted.fit(X, y, X_target, sample_domain, *more, **kw)
        settings = self._settings()
        vars(self).clear()
        self.__class__ = type(fitted)
        vars(self).update(settings | vars(fitted))
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        return self._chunked(self._model, X)

    def predict(self, X: ArrayLike) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _chunked(self, model: StoredModel, X: ArrayLike) -> Floats:
        rows = self._features.encode(X, type(self).__name__)
        return np.vstack([model.proba(rows[i : i + _CHUNK]) for i in range(0, len(rows), _CHUNK)])


@storable("persist.1.auto")
class StoredAutoAdapter(Stored, adapt.AutoAdapter):
    shift_: adapt.Shift
    estimated_accuracy_: adapt.AccuracyEstimate
    source_only_accuracy_: adapt.AccuracyEstimate
    source_proba_: Floats
    _unadapted: StoredModel  # type: ignore[assignment]
    _judge: StoredCalibrated | FeatureShiftModel
    _n_validated: int

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "classes_" in state:
            state = state | {"adapted_": "shift_" in state and state["shift_"].kind != "none"}
        if "shift_" in state:
            # Format 1 kept no paired comparison, so the range is all that the two ranges allow.
            after, before = state["estimated_accuracy_"], state["source_only_accuracy_"]
            gain = after.value - before.value, after.low - before.high, after.high - before.low
            state["estimated_gain_"] = adapt.Interval(
                *(gain if state["adapted_"] else (0.0, 0.0, 0.0))
            )
        super().__setstate__(_adapter.with_remedies(dict(state)))

    def _points(self, X: ArrayLike) -> None:
        return None

    def predict_source_only(self, X: ArrayLike) -> Array:
        return self.classes_[self.predict_proba_source_only(X).argmax(axis=1)]

    def predict_proba_source_only(self, X: ArrayLike) -> Floats:
        return self._chunked(self._unadapted, X)

    def _judgement(self, X: ArrayLike, matrix: Any = None) -> Judgement:
        batch = Batch.of(outputs := self.predict_proba(X), outputs.argmax(axis=1))
        return Judgement(batch, self._guess(X) if "shift_" in vars(self) else Guess(outputs), batch)

    def _guess(self, X: ArrayLike, unadapted: bool = False) -> Guess:
        if "shift_" not in vars(self):
            return super()._guess(X)
        pooled = self._judge.proba(rows := self._features.encode(X, "AutoAdapter"))
        if isinstance(self._judge, FeatureShiftModel):
            pooled = self._judge.pool(self._judge.guesses(rows, self._judge.classifier.proba(rows)))
        guesser = Guesser.at_face_value(
            len(self.classes_), self._n_validated, _adapter.allowance_of(dict(vars(self)))
        )
        return guesser.guess(Batch.of(pooled, pooled.argmax(axis=1)))


class _Transport(Stored):
    reg_: float
    n_iter_: int
    converged_: bool


@storable("persist.1.jcpot")
class StoredJCPOT(_Transport, adapt.JCPOT):
    source_weights_: Floats

    def predict_proba(self, X: ArrayLike) -> Floats:
        # The present-day method calls this one for each block of a Dask array.
        return (
            adapt.JCPOT.predict_proba(self, X) if hasattr(X, "dask") else super().predict_proba(X)
        )

    def predict(self, X: ArrayLike) -> Array:
        return adapt.JCPOT.predict(self, X) if hasattr(X, "dask") else super().predict(X)


@storable("persist.1.otda")
class StoredOTDA(_Transport, adapt.OTDA):
    pass


@storable("persist.1.beta_em")
class StoredBetaEM(Stored, adapt.BetaEM):
    pass


@storable("persist.1.bbse")
class StoredBBSE(Stored, adapt.BBSE):
    pass


@storable("persist.1.beta_kmm")
class StoredBetaKMM(Stored, adapt.BetaKMM):
    pass


@storable("persist.1.mda_causal")
class StoredMDACausal(Stored, adapt.MDACausal):
    pass
