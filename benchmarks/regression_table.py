"""Remake the table of evidence that the regression policy is fitted on. It takes a few minutes.

    python benchmarks/regression_table.py

A row has label-free numbers and the true outcome, for one shift and one view of it.
"""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from _regression_shifts import every_shift, logs
from regression_policy import SPREADS, TABLE

from unknot import Monitor
from unknot.adapt._regression_analysis import candidates_of, estimation_of, once_applied
from unknot.data._arguments import separate
from unknot.data._problem import encode_problem
from unknot.estimate._errors import ErrorEstimation, RowReach
from unknot.evidence._evidence import Evidence
from unknot.learners._regressor import RegressionFit
from unknot.outcomes._amounts import Amounts
from unknot.outcomes._error_metrics import error_metrics
from unknot.remedies._case import Case


def row(estimation, y, **names):
    """Each metric's growth as a logarithm, and the rows that intervals of each width cover."""
    batch, expected = estimation.evidence.batch, estimation.expected
    true = error_metrics(batch.amounts, y, batch.weights)
    growth = {
        "mae": true["mae"] / expected["mae"],
        "rmse": true["rmse"] / expected["rmse"],
        "bias": abs(true["bias"] - expected["bias"]) / expected["mae"] + 0.01,
        "r2": (1 - true.get("r2", np.nan)) / expected["r2"],
    }
    found = {f"true {name}": np.log(value) for name, value in growth.items()}
    for spread in SPREADS:
        reach = RowReach(estimation.sizes, spread * expected["mae"])
        low, high = reach.intervals(batch.amounts, batch.bins, 0.9).T
        found[f"covered {spread:g}"] = np.mean((low <= y) & (y <= high))
    return (
        names
        | {"view": estimation.view, "is_quiet": estimation.is_quiet}
        | estimation.numbers
        | found
    )


def without_features(evidence):
    batch = replace(evidence.batch, bins=evidence.batch.bins[:, :0], values=None)
    own = replace(evidence.reference.batch, bins=evidence.reference.batch.bins[:, :0])
    return ErrorEstimation(Evidence(replace(evidence.reference, batch=own, watched=None), batch))


def rows_of_task(kind, task):
    y, truth = task.y.astype(float), task.y_target.astype(float)
    rows = separate(task.X, Amounts.learn(y).strata(y), task.X_target, None)
    problem = encode_problem(rows, None, y)
    case = Case.of(RegressionFit.of(problem, None, 0)[0], problem, 0)
    found, names = estimation_of(case), {"family": task.family, "kind": kind, "name": task.name}
    for view in (found, replace(found, known={}), without_features(case.evidence)):
        yield row(view, truth, **names)
    before = np.abs(case.evidence.batch.amounts - truth).mean()
    for transfer in candidates_of(case, found):
        gain = (before - np.abs(transfer.batch.amounts - truth).mean()) / found.expected["mae"]
        yield row(once_applied(transfer, found), truth, **names, remedy=transfer.name, gain=gain)


def rows_of_stream(family, parts):
    monitor = Monitor(task="regression").fit(*parts[0])
    for period, (predicted, y, X) in enumerate(parts[1:]):
        batch = replace(
            monitor.amounts_.batch(predicted), **monitor.watched_.read(X, len(y))._asdict()
        )
        evidence = Evidence(monitor.reference_, batch)
        views = [ErrorEstimation(evidence, monitor._support), without_features(evidence)]
        views += [ErrorEstimation(Evidence(monitor.latest_reference(), batch))] * (period > 0)
        yield from (row(view, y, family=family, kind="stream", name=period) for view in views)
        monitor.update(predicted, y, X, period=period)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = [each for log in logs() for each in rows_of_stream(*log)]
    for kind, task in every_shift():
        print(kind, task.family, task.name, flush=True)
        rows += rows_of_task(kind, task)
    Path(TABLE).parent.mkdir(exist_ok=True)
    settings = {"method": "gzip", "mtime": 0}
    pd.DataFrame(rows).to_csv(TABLE, index=False, float_format="%.4g", compression=settings)
