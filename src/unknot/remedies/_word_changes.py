"""Which words are new in the target, and which moved its predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from unknot._plain import plain
from unknot._storable import storable
from unknot._typing import Array, Floats, Ints
from unknot.data._matrix import Matrix
from unknot.data._problem import Problem
from unknot.data._rare_strings import is_digest
from unknot.learners._blend import Blend
from unknot.remedies._adapted import core_of

_LISTED, _FEWEST_TEXTS = 12, 5
_NEW = 10
"""A word is new where it is this many times as common in the target."""


@storable("remedies.word")
@dataclass(frozen=True)
class Word:
    """A word or a pair of words.

    Attributes
    ----------
    text, column : str
        The word, and the column that it is in.
    source, target : float
        The share of each domain's texts that have it.
    favours : label or None
        For a word that moved predictions, the class that it moved them to.
    """

    text: str
    column: str
    source: float
    target: float
    favours: Any = None


@storable("remedies.words")
@dataclass(frozen=True)
class Words:
    """What changed in the texts.

    Attributes
    ----------
    new : tuple of Word
        The target's commonest words that the source hardly has.
    moved : tuple of Word
        The words whose new weights did most to change predictions. Empty without self-training.
    """

    new: tuple[Word, ...]
    moved: tuple[Word, ...]

    def to_dict(self) -> dict[str, Any]:
        """Both lists, as values that JSON can hold."""
        return plain(self)


def changed_words(problem: Problem, unadapted: Blend, adapted: Any, old: Ints, new: Ints) -> Words:
    """``old`` and ``new`` are the two models' predictions for the problem's target."""
    terms = [(term, text.name) for text in problem.columns.texts for term in text.terms]
    sides = (problem.X, problem.weights), (problem.X_target, problem.target_weights)
    source, target = (_shares(X.sparse, weights)[: len(terms)] for X, weights in sides)
    is_common = target * len(problem.X_target) >= _FEWEST_TEXTS
    is_common &= np.array([not is_digest(term) for term, _ in terms], bool)

    def listed(scores: Floats, favoured: Array | None = None) -> tuple[Word, ...]:
        best = np.argsort(-scores * is_common, kind="stable")[:_LISTED]
        return tuple(
            Word(
                terms[j][0],
                terms[j][1],
                float(source[j]),
                float(target[j]),
                None if favoured is None else favoured[j],
            )
            for j in best[(scores * is_common)[best] > 0]
        )

    is_single = np.array([" " not in term for term, _ in terms], bool)
    arrivals = listed(target * (is_single & (target > _NEW * source)))
    if not isinstance(adapted := core_of(adapted), Blend):
        return Words(arrivals, ())
    pushes = _pushes(problem.X_target, unadapted, adapted, old, new)[: len(terms)]
    favoured = problem.classes.astype(object)[pushes.argmax(axis=1)]
    return Words(arrivals, listed(pushes.max(axis=1), favoured))


def _shares(X: Any, weights: Floats) -> Floats:
    return weights @ (X != 0) / weights.sum()


def _pushes(X: Matrix, before: Blend, after: Blend, old: Ints, new: Ints) -> Floats:
    """For each word and class, the score that its new weight gave to rows that changed to it."""
    assert before.linear is not None
    assert after.linear is not None
    words, start = after.embedding.wide(X)[0], after.embedding.points(X[:1]).shape[1] + 1
    span = slice(start, start + words.shape[1])
    change = after.linear.coefficients[span] - before.linear.coefficients[span]
    cells = sparse.coo_array(words)
    row, word = cells.coords
    gains = cells.data * (change[word, new[row]] - change[word, old[row]])
    return sparse.coo_array((gains, (word, new[row])), shape=change.shape).toarray()
