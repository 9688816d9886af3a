"""A column of free text as TF-IDF weights of its words and pairs of words.

The weights are those of scikit-learn's ``TfidfVectorizer(ngram_range=(1, 2), min_df=2,
sublinear_tf=True)``. Polars splits the texts, since in Python that took most of a fit.
Rare terms are known by their digests.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.preprocessing import normalize

from unknot._storable import storable
from unknot._typing import Array, Floats
from unknot.data._cells import NO_VALUE
from unknot.data._feature import as_strings
from unknot.data._rare_strings import are_rare, count_buckets, digests
from unknot.data._sampling import sample_rows

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
"""Thai, Japanese and Chinese have no spaces, so each of their characters counts as a word."""
_WORD = rf"[{UNSPACED}!?\p{{So}}]|[^\W{UNSPACED}]+(?:'\w+)?"
_MOST_TERMS, _LEARNT_ROWS, _CHUNK_ROWS = 200_000, 20_000, 5_000


@storable("data.vocabulary", shapes={"idf": "terms", "terms": "terms"})
@dataclass(eq=False)
class Vocabulary:
    name: str
    """The column's."""
    terms: list[str]
    """The most common first."""
    idf: Floats
    pattern: str = _WORD
    n_buckets: int = 0
    """The number of possible digests."""

    @classmethod
    def learn(cls, name: str, source: Array, target: Array | None) -> Self:
        """The target's words are kept too, so that self-training can find out what they mean."""
        sides = (source,) if target is None else (source, target)
        texts = pl.concat(
            as_texts(side[sample_rows(len(side), _LEARNT_ROWS, seed=0).rows]) for side in sides
        )
        # Copies of a text do not make its words common.
        is_first = texts.is_first_distinct()
        found = _terms(texts, _WORD).unique()
        found = found.with_columns(distinct=is_first.gather(found["row"]))
        counts = found.group_by("term").agg(pl.len(), pl.sum("distinct"))
        # A term of one text alone says nothing about any other.
        kept = counts.filter(pl.col("len") > 1).sort("len", "term", descending=[True, False])
        kept = kept.head(_MOST_TERMS)
        is_long_number = kept["term"].str.contains(r"(\d ?){5}").to_numpy()
        rare = np.flatnonzero(are_rare(kept["distinct"].to_numpy(), len(texts)) | is_long_number)
        n_buckets = count_buckets(hidden := kept["term"].gather(rare).to_list())
        terms = kept["term"].scatter(rare, pl.Series(digests(hidden, n_buckets), dtype=pl.String))
        kept = kept.with_columns(terms).unique("term", keep="first", maintain_order=True)
        idf = 1 + np.log((1 + len(texts)) / (1 + kept["len"].to_numpy()))
        return cls(name, kept["term"].to_list(), idf, _WORD, n_buckets)

    def encode(self, cells: Array) -> sparse.csr_array:
        """A row of unit length for each text, and of zeros for a missing one."""
        if not self.terms:
            return sparse.csr_array((len(cells), 0))
        chunks = (cells[start : start + _CHUNK_ROWS] for start in range(0, len(cells), _CHUNK_ROWS))
        weights = sparse.vstack([self._counts(as_texts(chunk)) for chunk in chunks], format="csr")
        weights.data = (1 + np.log(weights.data)) * self.idf[weights.indices]
        return sparse.csr_array(normalize(weights, copy=False))

    def _counts(self, texts: pl.Series) -> sparse.csr_array:
        found, term = _terms(texts, self.pattern), pl.col("term")
        position = term.cast(self._positions, strict=False).to_physical()
        if self.n_buckets:
            others = found.filter(position.is_null())["term"].unique()
            hidden = pl.Series(digests(others.to_list(), self.n_buckets), dtype=pl.String)
            found = found.with_columns(term.replace(others, hidden))
        known = found.with_columns(position).drop_nulls()
        places = tuple(column.to_numpy().astype(np.int32) for column in known)
        return sparse.csr_array((np.ones(len(known)), places), (len(texts), len(self.terms)))

    @cached_property
    def _positions(self) -> pl.Enum:
        return pl.Enum(self.terms)


def as_texts(cells: Array) -> pl.Series:
    """With "" for a missing text, and one spelling of each letter and apostrophe."""
    texts = as_strings(cells).str.normalize("NFKC").str.replace_all("’", "'").str.strip_chars()
    return texts.set(texts.str.to_lowercase().is_in(list(NO_VALUE)), "")


def _terms(texts: pl.Series, pattern: str) -> pl.DataFrame:
    """The ``row`` and the ``term`` of every word, and of every two words in a row."""
    row, term = pl.col("row"), pl.col("term")
    lists = texts.str.to_lowercase().str.extract_all(pattern).to_frame("term")
    words = lists.with_row_index("row").explode("term").drop_nulls()
    pairs = words.with_columns(term + " " + term.shift(-1)).filter(row == row.shift(-1))
    return pl.concat([words, pairs])
