"""What a table's free text adds: an encoder, and the words and examples on the page."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

import unknot
from unknot._errors import InputError
from unknot.data import sample_rows
from unknot.jobs._summary import Summary
from unknot.jobs.inputs._task import Fitting

_SEARCHED_ROWS, _EXAMPLES = 1_000, 5


def text_encoder(fitting: Fitting) -> Any:
    if not fitting.encoder:
        return None
    if fitting.method != "auto":
        raise InputError("For tables, --encoder goes with the default --method. Leave one out.")
    return unknot.deep.Encoder(fitting.encoder, device=fitting.device)


def with_words(summary: Summary, judge: Any, *, is_used: bool) -> Summary:
    """``is_used`` is False where another method makes the predictions, which no word moved."""
    if not hasattr(judge, "words_"):
        return summary
    words = judge.words_
    if (encoder := judge.columns_.encoder) is not None:
        notes = [*summary.notes, f"The texts were also embedded by {encoder.name_}."]
        summary = replace(
            summary, encoder=encoder.name_, encoder_revision=encoder.revision_, notes=notes
        )
    return replace(summary, words=words if is_used else replace(words, moved=()))


def changed_texts(summary: Summary, judge: Any, X: pl.DataFrame) -> list[tuple[str, str]]:
    if not (summary.words and summary.words.moved):
        return []
    column, classes = summary.words.moved[0].column, summary.classes
    X = X[sample_rows(len(X), _SEARCHED_ROWS, seed=0).rows]
    before = judge.predict_proba_source_only(X).argmax(axis=1)
    after = judge.predict_proba(X).argmax(axis=1)
    rows = np.flatnonzero((before != after) & X[column].is_not_null().to_numpy())[:_EXAMPLES]
    return [(f"{classes[before[i]]} → {classes[after[i]]}", X[column][int(i)]) for i in rows]
