"""Format 1's adapters: present-day ones that predict as they were fitted to, until refitted."""

from importlib import import_module
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from unknot import adapt
from unknot._errors import InputError
from unknot._storable import storable
from unknot._typing import Array, Floats
from unknot.bounds._outputs import as_outputs
from unknot.estimate._judging import Gain
from unknot.persist import _schema
from unknot.persist.format1._classifiers import Calibrated, Model
from unknot.persist.format1._committee import FeatureShiftModel
from unknot.persist.format1._features import Features
from unknot.persist.format2 import _network

_CHUNK = 20_000
_SIGNALS = ("as is", "realigned", "as is, smoothed", "realigned, smoothed")
_BASE_MARGIN, _MARGIN_PER_DOUBT = 0.04, 0.12
_CAUSES = {"none": "none", "label": "class_mix", "feature": "unclear"}


def _become(value: Any, cls: type, state: dict[str, Any]) -> None:
    """Turn ``value`` into a ``cls`` in place, since skops and the caller already hold it."""
    vars(value).clear()
    value.__class__ = cls
    _schema.set_state(value, _schema.with_defaults(cls, state))


class Verdict:
    def __setstate__(self, state: dict[str, Any]) -> None:
        _become(self, adapt.Shift, state | {"cause": _CAUSES[state["kind"]]})


class Estimate:
    def __setstate__(self, state: dict[str, Any]) -> None:
        _become(self, adapt.AccuracyEstimate, state)


class AdaptationPipeline:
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
    _model: Model
    _n_rows: tuple[int, int]
    _always_fitted: ClassVar[tuple[str, ...]] = ("classes_", "_features", "_model")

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

    def _chunked(self, model: Model, X: ArrayLike) -> Floats:
        rows = self._features.encode(X, type(self).__name__)
        return np.vstack([model.proba(rows[i : i + _CHUNK]) for i in range(0, len(rows), _CHUNK)])


@storable("persist.1.auto")
class AutoAdapter(Stored, adapt.AutoAdapter):
    shift_: adapt.Shift
    estimated_accuracy_: adapt.AccuracyEstimate
    source_only_accuracy_: adapt.AccuracyEstimate
    candidates_: list[Any]
    source_proba_: Floats
    _unadapted: Model  # type: ignore[assignment]
    _judge: Calibrated | FeatureShiftModel
    _n_validated: int

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "classes_" in state:
            state = state | {"adapted_": "shift_" in state and state["shift_"].kind != "none"}
        if "shift_" in state:
            # Format 1 kept no paired comparison, so the range is all that the two ranges allow.
            after, before = state["estimated_accuracy_"], state["source_only_accuracy_"]
            gain = after.value - before.value, after.low - before.high, after.high - before.low
            state["estimated_gain_"] = Gain(*(gain if state["adapted_"] else (0.0, 0.0, 0.0)))
        super().__setstate__(state)

    def _points(self, X: ArrayLike) -> None:
        return None

    def predict_source_only(self, X: ArrayLike) -> Array:
        return self.classes_[self.predict_proba_source_only(X).argmax(axis=1)]

    def predict_proba_source_only(self, X: ArrayLike) -> Floats:
        return self._chunked(self._unadapted, X)

    def label_posteriors(self, X: ArrayLike) -> Floats:
        return self._label_guesses(X)[0]

    def accuracy_of(self, X: ArrayLike, proba: ArrayLike) -> adapt.AccuracyEstimate:
        pooled, guesses = self._label_guesses(X)
        predicted = as_outputs(proba, "proba", len(self.classes_)).argmax(axis=1)
        if len(predicted) != len(pooled):
            raise InputError(f"X has {len(pooled)} rows but proba has {len(predicted)}.")
        confusion = _confusion(pooled, predicted)
        value, n_source = float(np.clip(np.trace(confusion), 0, 1)), self._n_validated
        rate = (value * n_source + 2) / (n_source + 4)
        margin = 1.96 * float(np.sqrt(rate * (1 - rate) * (1 / n_source + 1 / len(predicted))))
        signals = {"calibrated for the new class mix": value}
        if guesses is not None:
            agreements = [float(np.trace(_confusion(guess, predicted))) for guess in guesses]
            signals = dict(zip(_SIGNALS, agreements, strict=True))
            doubt = 1 - pooled.max(axis=1).mean()
            allowance = _BASE_MARGIN + _MARGIN_PER_DOUBT * doubt + np.ptp(agreements) / 2
            margin = float(np.hypot(allowance, margin))
        low, high = max(value - margin, 0.0), min(value + margin, 1.0)
        return adapt.AccuracyEstimate(value, low, high, "auto", self.classes_, confusion, signals)

    def _label_guesses(self, X: ArrayLike) -> tuple[Floats, Floats | None]:
        if "shift_" not in vars(self):
            raise InputError(
                "This AutoAdapter was fitted without a target, so it cannot judge one."
            )
        rows = self._features.encode(X, "AutoAdapter")
        if isinstance(self._judge, Calibrated):
            return self._judge.proba(rows), None
        guesses = self._judge.guesses(rows, self._judge.classifier.proba(rows))
        return self._judge.pool(guesses), guesses


def _confusion(posteriors: Floats, predicted: Array) -> Floats:
    floored = posteriors + 1e-9
    shares = floored / floored.sum(axis=1, keepdims=True) / len(predicted)
    return shares.T @ np.eye(posteriors.shape[1])[predicted]


class _Transport(Stored):
    reg_: float
    n_iter_: int
    converged_: bool


@storable("persist.1.jcpot")
class JCPOT(_Transport, adapt.JCPOT):
    source_weights_: Floats

    def predict_proba(self, X: ArrayLike) -> Floats:
        # The present-day method calls this one for each block of a Dask array.
        return (
            adapt.JCPOT.predict_proba(self, X) if hasattr(X, "dask") else super().predict_proba(X)
        )

    def predict(self, X: ArrayLike) -> Array:
        return adapt.JCPOT.predict(self, X) if hasattr(X, "dask") else super().predict(X)


@storable("persist.1.otda")
class OTDA(_Transport, adapt.OTDA):
    pass


@storable("persist.1.beta_em")
class BetaEM(Stored, adapt.BetaEM):
    pass


@storable("persist.1.bbse")
class BBSE(Stored, adapt.BBSE):
    pass


@storable("persist.1.beta_kmm")
class BetaKMM(Stored, adapt.BetaKMM):
    pass


@storable("persist.1.mda_causal")
class MDACausal(Stored, adapt.MDACausal):
    pass
