"""Score each family of data with a policy that was fitted without it."""

import os
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

import _policy_fitting as fitting
from joblib import Memory

from unknot.estimate import _policy

FOLDS = 8
cached = Memory(os.environ.get("BENCHMARK_CACHE"), verbose=0).cache


@cached
def _fitted_without(tables, families, recipe):
    """``recipe`` is there so that a change to the fitting empties the cache."""
    return fitting.fit_policy(*(rows[~rows.family.isin(families)] for rows in tables))


@cache
def policies():
    """By family. An eighth of the families are left out together."""
    estimates, *_ = tables = fitting.load()
    recipe, found = Path(fitting.__file__).read_text(), {}
    others = set(tables[-1].family) - set(estimates.family)  # They have only a new class's tasks.
    for fold, rows in estimates.groupby(fitting.folds_of(estimates, FOLDS)):
        families = sorted(set(rows.family) | (others if fold == 0 else set()))
        found |= dict.fromkeys(families, _fitted_without(tables, families, recipe))
    return found


@contextmanager
def using(policy):
    with mock.patch.object(_policy, "shipped", return_value=policy):
        yield
