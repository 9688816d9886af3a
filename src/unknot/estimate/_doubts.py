"""Which rows not to trust, and what checking them by hand would buy."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from unknot._interval import Interval
from unknot._typing import Array, Floats, Ints
from unknot.estimate._estimation import Estimation
from unknot.estimate._guess import Guess
from unknot.estimate._ranges import guessed_accuracy
from unknot.estimate._sets import Sets
from unknot.outcomes._batch import Batch

if TYPE_CHECKING:
    import polars as pl

LEVEL = 0.9
"""The share of rows that a prediction set aims to hold, by default."""
_CHECKED = (0.05, 0.1, 0.2, 0.35, 0.5)


class Doubts(NamedTuple):
    """For each row. ``sets`` is None if the level needs more labelled rows than there were."""

    proba: Floats
    decisions: Ints
    error_chances: Floats
    novelty: Floats
    sets: Array | None

    @classmethod
    def joined(cls, parts: Iterable["Doubts"]) -> "Doubts":
        whole: list[Any] = [
            None if each[0] is None else np.concatenate(each) for each in zip(*parts, strict=True)
        ]
        return cls(*whole)

    def columns(self, classes: Sequence[Any]) -> dict[str, "pl.Series"]:
        """For a file. A set has braces, or a reader would take classes like 1 for numbers."""
        import polars as pl

        sets = pl.Series([None] * len(self.novelty), dtype=pl.String)
        if self.sets is not None:
            names = np.array([str(name) for name in classes], object)
            packed = np.packbits(self.sets, axis=1)
            keys = packed.view(np.dtype((np.void, packed.shape[1]))).ravel()
            _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
            sets = pl.Series(
                [f"{{{'|'.join(names[own])}}}" if own.any() else None for own in self.sets[firsts]],
                dtype=pl.String,
            )
            sets = sets.gather(places)
        chances = {"error_chance": self.error_chances, "novelty": self.novelty}
        return {name: pl.Series(x.astype(float).round(4)) for name, x in chances.items()} | {
            "set": sets
        }


class Triage(NamedTuple):
    """If the rows whose chance of error is above ``cutoff`` are checked by hand.

    Attributes
    ----------
    checked : float
        Their share.
    cutoff : float
        The chance of error above which a row is checked.
    accuracy : Interval
        On the rest.
    """

    checked: float
    cutoff: float
    accuracy: Interval


def error_chances(guess: Guess, decisions: Ints) -> Floats:
    return np.clip(1 - guess.whole.posteriors[np.arange(len(decisions)), decisions], 0, 1)


def doubts_of(estimation: Estimation, batch: Batch, classes: Array) -> "pl.DataFrame":
    """For every row of the batch that the estimation has a sample of."""
    import polars as pl

    novelty, evidence = estimation.novelty, estimation.evidence
    has_features = novelty and batch.bins.shape[1]
    chances = novelty.of(batch) if novelty and has_features else np.zeros(len(batch))
    guess = estimation.guess_of(batch)
    sets = Sets.under(estimation.shift.kind, evidence.reference, estimation.guess, evidence.batch)
    scores = guess.posteriors if sets.basis == "estimate" else batch.outputs
    held = sets.of(scores, batch.decisions, LEVEL, guess.novelty) if sets.supports(LEVEL) else None
    errors = error_chances(guess, batch.decisions)
    found = Doubts(batch.outputs, batch.decisions, errors, chances, held)
    return pl.DataFrame(found.columns(classes.tolist()))


def triage(batch: Batch, guess: Guess) -> list[Triage]:
    chances, found = error_chances(guess, batch.decisions), []
    kept = 1 - np.array(_CHECKED)
    cutoffs = np.quantile(chances, kept, weights=batch.weights, method="inverted_cdf")
    for cutoff in np.unique(np.ceil(1_000 * cutoffs) / 1_000)[::-1].tolist():
        weights = batch.weights * (chances <= cutoff)
        if checked := 1 - float(weights.sum() / batch.weights.sum()):
            found.append(Triage(checked, cutoff, guessed_accuracy(batch.decisions, weights, guess)))
    return found
