import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OutputCodeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from unknot import (
    BBSE,
    AutoAdapter,
    BetaEM,
    BetaKMM,
    InputError,
    UnknotWarning,
    estimate_accuracy,
    load,
    save,
)


def orders(n, seed, late=0.5):
    rng = np.random.default_rng(seed)
    y = np.where(rng.random(n) < late, "late", "on time")
    X = pd.DataFrame(
        {
            "order_id": [f"A{seed}-{i}" for i in range(n)],
            "grams": rng.normal(500 + 150 * (y == "late"), 60),
            "carrier": np.where(rng.random(n) < 0.3 + 0.3 * (y == "late"), "road", "air"),
        }
    )
    return X, y


def pipeline():
    columns = make_column_transformer((StandardScaler(), ["grams"]), (OneHotEncoder(), ["carrier"]))
    return make_pipeline(columns, LogisticRegression())


def test_a_pipeline_gets_the_users_own_columns():
    (X, y), (X_target, _) = orders(300, 0), orders(300, 1)
    model = AutoAdapter(pipeline()).fit(X, y, X_target)
    assert not model.adapted_
    own = pipeline().fit(X, y).predict_proba(X_target)
    assert_allclose(model.predict_proba(X_target), own, atol=1e-6)


def test_a_bare_classifier_gets_our_encoding():
    (X, y), (X_target, y_target) = orders(300, 0), orders(300, 1)
    X.loc[::9, "grams"] = np.nan
    model = AutoAdapter(LogisticRegression(max_iter=999)).fit(X, y, X_target)
    assert model.score(X_target, y_target) > 0.85


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda X: X, "class_mix"),
        (lambda X: X.assign(grams=X.grams / 1000), "measurement"),
        (lambda X: X.assign(grams=X.grams.where(X.index % 3 > 0)), "measurement"),
    ],
)
def test_a_frozen_model_is_kept_and_adapted_from_outside(change, cause):
    fitted = pipeline().fit(*orders(500, 2))
    coefficients = fitted[-1].coef_.copy()
    (X, y), (X_target, y_target) = orders(500, 0), orders(500, 1, late=0.85)
    model = AutoAdapter(FrozenEstimator(fitted)).fit(X, y, change(X_target))
    assert model.shift_.cause == cause
    assert model.score(change(X_target), y_target) > 0.88
    assert_array_equal(fitted[-1].coef_, coefficients)
    assert_array_equal(model.predict_proba_source_only(X_target), fitted.predict_proba(X_target))


def test_a_frozen_model_may_know_a_class_that_the_rows_lack():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 600)
    X = rng.normal(size=(600, 3)) + 4 * np.eye(3)[y]
    fitted, kept = LogisticRegression().fit(X, y), y != 1
    model = AutoAdapter(FrozenEstimator(fitted)).fit(X[kept][::2], y[kept][::2], X[kept][1::2])
    assert model.classes_.tolist() == [0, 1, 2]
    assert_array_equal(model.predict_proba_source_only(X), fitted.predict_proba(X))
    with pytest.raises(InputError, match="none of the classes in y"):
        AutoAdapter(FrozenEstimator(fitted)).fit(X, y + 5, X)


def test_balanced_class_weights_are_no_shift():
    (X, y), (X_target, _) = orders(800, 0, late=0.1), orders(800, 1, late=0.1)
    balanced = pipeline().set_params(logisticregression__class_weight="balanced")
    model = AutoAdapter(balanced).fit(X, y, X_target)
    assert model.shift_.cause == "none"
    assert model.proportions_[0] == pytest.approx(0.1, abs=0.03)


def test_sample_weights_reach_a_pipelines_last_step():
    X, y = orders(200, 0)
    weights = np.where(y == "late", 3.0, 1.0)
    estimator = pipeline().set_params(logisticregression=DummyClassifier())
    model = AutoAdapter(estimator).fit(X, y, sample_weight=weights)
    assert model.predict_proba(X)[0, 0] == pytest.approx(np.average(y == "late", weights=weights))


def blobs(n, seed, mix=(0.5, 0.5), gap=1.5):
    rng = np.random.default_rng(seed)
    codes = rng.choice(len(mix), n, p=mix)
    X = rng.normal(size=(n, 3)) + gap * np.eye(3)[codes]
    return X, np.array(["ok", "fraud", "error"])[codes]


class Contrary(ClassifierMixin, BaseEstimator):
    """Its classes are not sorted, and it never decides for the first of them."""

    def fit(self, X, y):
        self.inner_ = LogisticRegression().fit(X, y)
        self.classes_ = self.inner_.classes_[::-1]
        return self

    def predict_proba(self, X):
        return self.inner_.predict_proba(X)[:, ::-1] / 2

    def predict(self, X):
        return self.classes_[1 + self.predict_proba(X)[:, 1:].argmax(axis=1)]


THREE = (0.4, 0.3, 0.3)
RECALL_FIRST = make_scorer(fbeta_score, beta=4, pos_label="fraud")
OWN_RULES = {
    "threshold": (FixedThresholdClassifier(LogisticRegression(), threshold=0.93), (0.5, 0.5)),
    "tuned": (TunedThresholdClassifierCV(LogisticRegression(), scoring=RECALL_FIRST), (0.5, 0.5)),
    "margins": (FixedThresholdClassifier(RidgeClassifier(), threshold=-0.8), (0.5, 0.5)),
    "pairwise": (make_pipeline(StandardScaler(), SVC(decision_function_shape="ovo")), THREE),
    "no scores": (OutputCodeClassifier(LogisticRegression(), random_state=0), THREE),
    "contrary": (Contrary(), THREE),
}


@pytest.mark.parametrize("name", OWN_RULES)
def test_predictions_and_estimates_are_of_the_models_own_decisions(name):
    estimator, mix = OWN_RULES[name]
    fitted = clone(estimator).fit(*blobs(300, 0, mix))
    (X, y), (X_target, y_target) = blobs(600, 1, mix), blobs(1500, 2, mix)
    model = AutoAdapter(FrozenEstimator(fitted)).fit(X, y, X_target)
    assert_array_equal(model.predict(X_target), fitted.predict(X_target))
    assert_array_equal(model.predict_source_only(X_target), fitted.predict(X_target))
    assert model.source_metrics_["accuracy"].value == pytest.approx(fitted.score(X, y))
    proba = model.predict_proba(X_target)
    assert_allclose(proba.sum(axis=1), 1)
    assert np.mean(model.classes_[proba.argmax(axis=1)] == y_target) > 0.68
    by_name = estimate_accuracy(FrozenEstimator(fitted), X, y, X_target, method="cbpe")
    for estimate in (model.estimated_accuracy_, by_name):
        assert estimate.value == pytest.approx(fitted.score(X_target, y_target), abs=0.05)


@pytest.mark.parametrize("adapter", [BetaEM, BBSE])
def test_a_named_correction_keeps_the_threshold(adapter):
    cautious = FixedThresholdClassifier(LogisticRegression(), threshold=0.1, pos_label="fraud")
    (X, y), (X_target, _) = blobs(800, 0), blobs(800, 1, (0.8, 0.2))
    model = adapter(cautious).fit(X, y, X_target)
    at_threshold = np.where(model.predict_proba(X_target)[:, 0] >= 0.1, "fraud", "ok")
    assert np.mean(model.predict(X_target) == at_threshold) > 0.98


def test_a_threshold_outlasts_a_new_class_mix_and_saving(tmp_path):
    cautious = FixedThresholdClassifier(LogisticRegression(), threshold=0.1, pos_label="fraud")
    (X, y), (X_target, y_target) = blobs(800, 0), blobs(1500, 1, (0.8, 0.2))
    save(AutoAdapter(cautious).fit(X, y, X_target), tmp_path / "model.unknot")
    model = load(tmp_path / "model.unknot")
    assert model.adapted_
    at_threshold = np.where(model.predict_proba(X_target)[:, 0] >= 0.1, "fraud", "ok")
    assert np.mean(model.predict(X_target) == at_threshold) > 0.98
    assert model.estimated_accuracy_.value == pytest.approx(
        model.score(X_target, y_target), abs=0.05
    )


@pytest.mark.parametrize("adapter", [AutoAdapter, BBSE, BetaKMM])
def test_every_adapter_gives_its_estimator_the_labels_and_the_weights(adapter):
    (X, y), weights = blobs(200, 0), np.tile([0.5, 1.5], 100)
    inner = LogisticRegression(class_weight={"ok": 1, "fraud": 5})
    for estimator in (inner, CalibratedClassifierCV(LogisticRegression())):
        own = clone(estimator).fit(X, y, sample_weight=weights)
        with config_context(enable_metadata_routing=True):
            model = adapter(estimator=estimator).fit(X, y, sample_weight=weights)
        assert np.mean(model.predict(X) == own.predict(X)) > 0.96
    strict = FixedThresholdClassifier(LogisticRegression(), threshold=0.9)
    assert_array_equal(adapter(estimator=strict).fit(X, y).predict(X), strict.fit(X, y).predict(X))


@pytest.mark.parametrize("n_labelled", [0, 2])
def test_a_class_that_the_labelled_rows_lack_is_neither_lost_nor_called_wrong(n_labelled):
    fitted = LogisticRegression().fit(*blobs(500, 0, THREE, gap=2.5))
    (X, y), (X_target, y_target) = blobs(600, 1, THREE, gap=2.5), blobs(600, 2, THREE, gap=2.5)
    kept = (y != "error") | (np.cumsum(y == "error") <= n_labelled)
    with pytest.warns(UnknotWarning, match="'error'"):
        model = AutoAdapter(FrozenEstimator(fitted)).fit(X[kept], y[kept], X_target)
    assert_array_equal(model.predict(X_target), fitted.predict(X_target))
    estimate, truth = model.estimated_accuracy_, fitted.score(X_target, y_target)
    assert estimate.low < truth < estimate.high
    for method in ("atc", "doc", "cot", "cbpe"):
        with pytest.warns(UnknotWarning, match="too few such rows"):
            estimate = estimate_accuracy(
                FrozenEstimator(fitted), X[kept], y[kept], X_target, method=method
            )
        assert estimate.low < truth < estimate.high


def named(n, seed):
    X, y = blobs(n, seed)
    return pd.DataFrame(X, columns=["dose mg", "age", "noise"]), y


class Codes(BaseEstimator):
    def fit(self, X, y):
        return self

    def transform(self, X):
        return X.assign(carrier=X.carrier.cat.codes)


BY_POSITION = LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1)


@pytest.mark.parametrize("estimator", [BY_POSITION, LogisticRegression()])
def test_a_frozen_model_gets_the_columns_that_it_was_fitted_on(estimator):
    fitted = clone(estimator).fit(*named(300, 0))
    (X, y), (X_target, y_target) = named(300, 1), named(600, 2)
    source = X.iloc[:, ::-1].assign(row_id=range(300))
    target = X_target.iloc[:, [1, 2, 0]].rename(columns=str.upper).assign(extra=1.0)
    model = AutoAdapter(FrozenEstimator(fitted)).fit(source, y, target)
    assert_array_equal(model.predict_proba_source_only(target), fitted.predict_proba(X_target))
    for method in ("auto", "cbpe"):
        estimate = estimate_accuracy(FrozenEstimator(fitted), source, y, target, method=method)
        assert estimate.value == pytest.approx(fitted.score(X_target, y_target), abs=0.06)
    with pytest.raises(InputError, match="lack the columns 'age'"):
        AutoAdapter(FrozenEstimator(fitted)).fit(X.drop(columns="age"), y)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame])
def test_a_model_without_names_gets_the_sources_order(container):
    (X, y), (X_target, _) = named(200, 0), named(200, 1)
    fitted = clone(BY_POSITION).fit(X.to_numpy(), y)
    model = AutoAdapter(FrozenEstimator(fitted)).fit(container(X.to_dict("list")), y)
    backwards = container(X_target.iloc[:, ::-1].to_dict("list"))
    assert_array_equal(model.predict(backwards), fitted.predict(X_target.to_numpy()))


def test_categories_keep_the_codes_that_the_model_was_fitted_on(tmp_path):
    X, y = orders(300, 0)
    X = X[["carrier", "grams"]].astype({"carrier": pd.CategoricalDtype(["road", "air"])})
    own = clone(BY_POSITION).fit(X, y)
    model = AutoAdapter(FrozenEstimator(own)).fit(X, y)
    assert_allclose(model.predict_proba(X.astype({"carrier": str})), own.predict_proba(X))

    save(AutoAdapter(make_pipeline(Codes(), RidgeClassifier())).fit(X, y), tmp_path / "m.unknot")
    model = load(tmp_path / "m.unknot", trusted=[f"{__name__}.Codes"])
    recoded = X.assign(carrier=X.carrier.cat.reorder_categories(["air", "road"]))
    assert_array_equal(model.predict_proba(recoded), model.predict_proba(X))


def test_names_that_a_classifier_refuses_are_kept_from_it():
    X, y = named(300, 0)
    X = X.rename(columns={"age": "age [years]"})
    model = AutoAdapter(BY_POSITION).fit(X, y)
    assert_array_equal(model.predict(X), AutoAdapter(BY_POSITION).fit(X.to_numpy(), y).predict(X))


@pytest.mark.parametrize(
    "estimator",
    [RandomForestClassifier(5, random_state=0), CalibratedClassifierCV(LogisticRegression(), cv=2)],
)
def test_a_model_is_fitted_on_the_rows_and_weights_as_given(estimator):
    X, y = (np.concatenate([part, part]) for part in blobs(100, 0))
    weights = np.tile([10.0, 30.0], 100)
    own = clone(estimator).fit(X, y, sample_weight=weights)
    model = AutoAdapter(estimator).fit(X, y, sample_weight=weights)
    assert_allclose(model.predict_proba(X), own.predict_proba(X))


def test_a_model_that_knows_no_gaps_gets_the_median_for_a_missing_flag():
    X, y = named(200, 0)
    X["member"] = X.age > -0.5
    model = AutoAdapter(LogisticRegression()).fit(X, y)
    unknown = X.assign(member=pd.array([None] * 200, "boolean"))
    assert_allclose(model.predict_proba(unknown), model.predict_proba(X.assign(member=True)))


def test_dicts_are_refused_with_a_remedy_that_works():
    X, y = orders(200, 0)
    records = X.to_dict("records")
    fitted = make_pipeline(DictVectorizer(), RandomForestClassifier(5)).fit(records, y)
    with pytest.raises(InputError, match=r"a dict for each row.*FunctionTransformer"):
        estimate_accuracy(FrozenEstimator(fitted), records, y, records)
    to_dicts = FunctionTransformer(pd.DataFrame.to_dict, kw_args={"orient": "records"})
    model = AutoAdapter(FrozenEstimator(make_pipeline(to_dicts, fitted))).fit(X, y)
    assert_array_equal(model.predict(X), fitted.predict(records))


class Logarithms(LogisticRegression):
    def predict_proba(self, X):
        return np.log(super().predict_proba(X))


class OneColumn(LogisticRegression):
    def predict_proba(self, X):
        return super().predict_proba(X)[:, 1]


def test_only_probabilities_are_taken_for_probabilities():
    X, y = blobs(100, 0)
    expected = LogisticRegression().fit(X, y).predict_proba(X)
    assert_allclose(AutoAdapter(OneColumn()).fit(X, y).predict_proba(X), expected)
    with pytest.raises(InputError, match="must give 2 probabilities"):
        AutoAdapter(Logarithms()).fit(X, y)


def test_labels_that_a_frozen_model_cannot_predict_are_named():
    X, y = blobs(100, 0)
    fitted = FrozenEstimator(LogisticRegression().fit(X, (y == "ok") + 0))
    with pytest.warns(UnknotWarning, match="y holds 2, which the frozen estimator never predicts"):
        AutoAdapter(fitted).fit(X, (y == "ok") + 1)
