import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer

import unknot
from unknot.data._columns import Columns

SOURCE = ["the pan is good", "the pot is bad bad", "good pan", "unique words here"]


def test_weights_are_scikit_learns_on_both_domains_words():
    rng = np.random.default_rng(0)
    source, target = (
        [" ".join(rng.choice(["the", "good", "bad", thing], 5)) for _ in range(40)]
        for thing in ("pan", "plot")
    )
    columns = Columns.learn(source, target)
    peer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit(source + target)
    found, expected = columns.encode(source + target).sparse, peer.transform(source + target)
    assert found.shape == expected.shape
    assert_allclose((found @ found.T).toarray(), (expected @ expected.T).toarray())


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
def test_a_missing_text_has_no_words_and_spelling_does_not_matter(container):
    rows = Columns.learn(SOURCE).encode(container(["", None, "N/A", "Ｇood  PAN", "good pan"]))
    assert rows.sparse[:3].nnz == 0
    assert_allclose(rows.sparse[[3]].toarray(), rows.sparse[[4]].toarray())


def test_scripts_without_spaces_or_with_vowel_signs_have_words():
    texts = [f"{'这' * i}很好 किताब" for i in range(20)]
    assert {"很 好", "किताब"} <= set(Columns.learn(texts).texts[0].terms)
    X = pd.DataFrame({"remark": [f"这个产品非常好用{i}" for i in range(30)]})
    assert [text.name for text in Columns.learn(X).texts] == ["remark"]


def test_words_go_beside_the_other_columns_and_into_the_file(tmp_path):
    y = np.arange(60) % 2
    remarks = [f"visit {i} went {'well' if label else 'badly'}" for i, label in enumerate(y)]
    X = pd.DataFrame({"remark": remarks, "x": np.random.default_rng(0).normal(size=60)})
    unknot.save(unknot.BetaEM().fit(X[:40], y[:40], X[40:]), tmp_path / "model.unknot")
    assert unknot.load(tmp_path / "model.unknot").score(X[40:], y[40:]) == 1


@pytest.mark.parametrize("code", [0xD83D, 0xDCFF])
def test_half_a_surrogate_pair_is_passed_over(code):
    half = chr(code)

    def rows(mark):
        remarks = [f"visit {i} went well {mark}" for i in range(30)]
        return pd.DataFrame(
            {"remark": remarks, "mood": [f"a{mark}"] * 5 + ["b"] * 25}, dtype=object
        )

    columns = Columns.learn(rows(half))
    cut, replaced = columns.encode(rows(half)), columns.encode(rows(""))
    assert_allclose(cut.dense.ravel(), [0] * 5 + [1] * 25)
    assert_allclose(cut.dense, replaced.dense)
    assert_allclose(cut.sparse.toarray(), replaced.sparse.toarray())


def test_what_all_embeddings_share_does_not_drown_the_rest():
    class Crowded:
        def fit(self, texts):
            return self

        def transform(self, texts):
            return np.array([[50.0, 1 if "good" in text else -1] for text in texts])

    texts = [f"a {['bad', 'good'][i % 2]} pan {i}" for i in range(40)]
    columns, matrix = Columns.learn_and_encode(texts, encoder=Crowded())
    expected = columns.embedding_length * np.tile([-1, 1], 20)
    assert matrix.sparse.toarray()[:, -1] == pytest.approx(expected)
