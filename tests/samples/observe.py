"""Everything that a program can ask of a stored model, as plain values."""

from dataclasses import asdict, is_dataclass

import numpy as np
import polars as pl

import unknot

METHODS = ("predict", "predict_proba", "predict_proba_source_only", "embed")
HISTORY = ("segment", "metric", "value", "low", "high", "basis", "rows")


def observe(model, rows):
    X = pl.DataFrame(rows) if isinstance(rows, dict) else np.array(rows, float)
    answers = {"class": type(model).__name__}
    if rows is not None:
        answers |= {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}
    if hasattr(model, "best_estimator_"):
        answers["best_params_"] = model.best_params_
        return _plain(answers | {"best_estimator_": observe(model.best_estimator_, rows)})
    if hasattr(model, "steps"):
        if isinstance(model.steps, list):
            model, X = model[-1], model[:-1].transform(X)
    elif not hasattr(model, "get_params"):  # from the shell
        answers["estimator"] = type(model.estimator).__name__
    inner = model if hasattr(model, "get_params") else model.estimator
    answers["params"] = {name: repr(value) for name, value in inner.get_params(deep=False).items()}
    answers |= {name: getattr(model, name) for name in vars(inner) if name.endswith("_")}
    answers.pop("network_", None)
    answers.pop("review_", None)  # Worked out from the rest.
    if isinstance(model, unknot.Monitor):
        answers["check"] = model.check(X["score"], X.drop("score"))
        history = model.history().select(pl.col("period").cast(str), *HISTORY)
        answers["history"] = history.to_dicts()
    elif isinstance(inner, unknot.RegressionAdapter):
        answers["predict_interval"] = inner.predict_interval(X)
    elif hasattr(inner, "shift_"):
        # In format 1, the shell's estimator took the table already encoded.
        if inner is not model and not hasattr(inner, "feature_names_in_"):
            X = np.linspace(-1, 4, 3 * inner.n_features_in_).reshape(3, -1)
        answers["label_posteriors"] = inner.label_posteriors(X)
        answers["accuracy_of"] = inner.accuracy_of(X, inner.predict_proba_source_only(X))
        if hasattr(inner, "new_class_share_"):
            answers |= {"predict_set": inner.predict_set(X), "novelty": inner.novelty(X)}
    return _plain(answers)


def _plain(value):
    if hasattr(value, "to_dict"):
        return _plain(value.to_dict())
    if isinstance(value, list):
        return [*map(_plain, value)]
    if is_dataclass(value):
        return _plain(asdict(value))
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
