"""Free text whose target has words of its own, with a known meaning."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin

import unknot
from unknot import InputError


def reviews(topic, n, seed, shared=0.5):
    """Every text has its topic's word for the class. Only some have the word that topics share."""
    rng = np.random.default_rng(seed)
    y, texts = rng.choice(["bad", "good"], n), []
    for label in y:
        words = [f"{topic}{k}" for k in rng.integers(8, size=4)] + [f"w{rng.integers(30)}"]
        words += [f"{topic}{label}"] + [label] * (rng.random() < shared)
        texts.append(" ".join(rng.permutation(words)))
    return pd.DataFrame({"review": texts}), y


@pytest.fixture(scope="module")
def fitted():
    (X, y), (X_target, y_target) = reviews("book", 400, 0), reviews("pan", 400, 1)
    return unknot.AutoAdapter().fit(X, y, X_target), X_target, y_target


def test_self_training_learns_what_the_targets_own_words_mean(fitted):
    model, X_target, y_target = fitted
    unadapted = model.classes_[model.predict_proba_source_only(X_target).argmax(axis=1)]
    assert np.mean(unadapted == y_target) < 0.8
    assert model.score(X_target, y_target) > 0.97
    assert model.adapted_
    assert model.estimated_gain_.value > 0


def test_the_new_words_and_those_that_moved_predictions_are_named(fitted):
    words = fitted[0].words_
    assert {word.text for word in words.new} == {
        "panbad",
        "pangood",
        *(f"pan{k}" for k in range(8)),
    }
    assert all(word.source == 0 < word.target for word in words.new)
    assert words.moved[0].text == f"pan{words.moved[0].favours}"


def test_the_vocabulary_is_saved(fitted, tmp_path):
    model, X_target, _ = fitted
    unknot.save(model, tmp_path / "model.unknot")
    loaded = unknot.load(tmp_path / "model.unknot")
    assert_array_equal(loaded.predict_proba(X_target), model.predict_proba(X_target))
    assert loaded.words_ == model.words_


def test_a_model_with_no_skill_does_not_train_on_its_guesses():
    (X, y), (X_target, _) = reviews("book", 300, 0), reviews("pan", 300, 1)
    model = unknot.AutoAdapter().fit(X, np.random.default_rng(0).permutation(y), X_target)
    assert model.shift_.kind == "feature"
    assert not model.adapted_
    assert model.words_.moved == ()


def test_texts_on_the_same_topic_are_no_shift_and_may_come_as_a_list():
    (X, y), (X_target, y_target) = reviews("book", 300, 0), reviews("book", 300, 1)
    model = unknot.AutoAdapter().fit(list(X.review), y, X_target.review)
    assert (model.shift_.kind, model.words_.new) == ("none", ())
    assert model.score(list(X_target.review), y_target) == 1


class Suffixes(TransformerMixin, BaseEstimator):
    """Knows, as a pretrained model would, that two topics' words mean the same."""

    def fit(self, texts, y=None):
        return self

    def transform(self, texts):
        return np.array([["good" in text, "bad" in text] for text in texts], float)


def test_embeddings_go_beside_the_words():
    (X, y), (X_target, y_target) = reviews("book", 200, 0, 0), reviews("pan", 200, 1, 0)
    assert unknot.AutoAdapter().fit(X, y).score(X_target, y_target) < 0.65
    assert unknot.AutoAdapter(encoder=Suffixes()).fit(X, y).score(X_target, y_target) > 0.95
    with pytest.raises(InputError, match="needs a column of free text"):
        unknot.AutoAdapter(encoder=Suffixes()).fit(np.eye(200), y)


def test_a_large_gain_does_not_add_up_to_a_model_that_never_errs():
    rng = np.random.default_rng(0)

    def reviews(thing, words):
        y = rng.choice(2, 600)
        meant = np.where(rng.random(600) < 0.05, 1 - y, y)
        openings = np.where(rng.random(600) < 0.5, np.array(["Poor.", "Great."])[meant], "")
        parts = zip(openings, rng.integers(2, 100, 600), np.array(words)[meant], strict=True)
        return [f"{a} After {b} days I find the {thing} {c}." for a, b, c in parts], y

    target = reviews("pan", ["flimsy", "sturdy"])[0]
    model = unknot.AutoAdapter().fit(*reviews("novel", ["dull", "gripping"]), X_target=target)
    after, before = model.estimated_accuracy_.value, model.source_only_accuracy_.value
    assert after - before == pytest.approx(model.estimated_gain_.value, abs=0.005)
    assert after < 0.99
