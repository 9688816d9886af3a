"""Rank the columns that moved by what their move does to the model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from unknot._typing import Floats
from unknot.evidence._shift import ColumnShift
from unknot.remedies._case import Case
from unknot.remedies._repair import with_numbers

_ROWS, _MOST_COLUMNS = 400, 16


def with_effects(case: Case, moved: Sequence[ColumnShift]) -> list[ColumnShift]:
    """Put each column back as the source had it, and count the predictions that change."""
    rng, model = np.random.default_rng(case.seed), case.fit.model
    problem = case.problem.at_most(len(case.problem.y), _ROWS, rng)
    X, rows, columns = problem.X_target, problem.target_rows, problem.columns
    found = {columns.names.index(column.name): column for column in moved[:_MOST_COLUMNS]}
    # A user's own model cannot be handed other categories, so ours stands in for those.
    ours = model
    if model.own_columns:
        ours = replace(model, weights={"trees" if model.trees else "linear": 1.0})
    restored = {}
    for j in found:
        drawn = rng.choice(problem.X.dense[:, j], len(X), p=problem.weights / problem.weights.sum())
        match = _matched_by_value if columns.cardinalities[j] else _matched_by_rank
        restored[j] = match(X.dense[:, j], drawn, rng)

    @cache
    def outputs(is_number: bool, *changed: int) -> Floats:
        matrix = replace(X, dense=X.dense.copy())
        for j in changed:
            matrix.dense[:, j] = restored[j]
        own = with_numbers(matrix, rows, columns, [*changed]) if model.own_columns else rows
        return (model if is_number else ours).proba(matrix, own)

    ranked = []
    for j, column in found.items():
        # One broken column can hide another's effect, so the others are put back first.
        others = [k for k in found if found[k].fault and k != j]
        is_number = columns.is_held_as_number(j) or not model.own_columns
        old, new = outputs(is_number, *others), outputs(is_number, *others, j)
        effect = float(np.mean(model.decide_from(new) != model.decide_from(old)))
        ranked.append((effect, np.abs(new - old).mean(), replace(column, effect=effect)))
    ranked.sort(key=lambda row: row[:2], reverse=True)
    return [*(column for *_, column in ranked), *moved[_MOST_COLUMNS:]]


def _matched_by_rank(column: Floats, drawn: Floats, rng: np.random.Generator) -> Floats:
    matched = np.empty(len(column))
    matched[np.lexsort((rng.random(len(column)), column))] = np.sort(drawn)
    return matched


def _matched_by_value(column: Floats, drawn: Floats, rng: np.random.Generator) -> Floats:
    """As many rows as possible keep their category."""
    matched, spare = column.copy(), np.ones(len(drawn), bool)
    codes, wanted = np.nan_to_num(column, nan=-1), np.nan_to_num(drawn, nan=-1)
    changed = np.ones(len(column), bool)
    for code in np.intersect1d(codes, wanted):
        has, gets = np.flatnonzero(codes == code), np.flatnonzero(wanted == code)
        changed[has[: len(gets)]] = spare[gets[: len(has)]] = False
    matched[changed] = rng.permutation(drawn[spare])
    return matched
