"""Regression on real shifts, each family with a policy that was fitted without it.

    python benchmarks/regression.py tasks [--set NAME]...
    python benchmarks/regression.py streams [--nannyml PYTHON]

Errors are multiples of those of plain boosted trees. MAPIE must be installed. NannyML needs an
environment of its own (pip install nannyml statsmodels), whose interpreter is PYTHON.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
import warnings
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import regression_policy
from _regression_shifts import logs, natural
from _tasks import field
from mapie.regression import SplitConformalRegressor
from sklearn.base import clone

from unknot import Monitor, RegressionAdapter
from unknot.estimate import _regression_policy
from unknot.outcomes._error_metrics import ERROR_METRICS, error_metrics


@cache
def policy_without(family):
    table = regression_policy.load()
    return regression_policy.fit_policy(table[table.family != family])


def leaving_out(family):
    return mock.patch.object(_regression_policy, "shipped", return_value=policy_without(family))


def holds(interval, truth):
    return interval.low <= truth <= interval.high


def intervals(name, predicted, ends, y):
    """Their coverage, and their width over that of the same intervals scaled to cover 90%."""
    reach = np.where(y < predicted, predicted - ends[:, 0], ends[:, 1] - predicted)
    needed = np.abs(y - predicted) / np.maximum(reach, 1e-12)
    return {
        f"covered: {name}": np.mean(needed <= 1),
        f"width: {name}": 1 / np.quantile(needed, 0.9),
    }


def baselines(task):
    X, y, Xt, yt = task.X, task.y, task.X_target, task.y_target
    started = time.process_time()
    plain = field.plain(X, regression=True).fit(X, y)
    seconds, numbers = time.process_time() - started, X.select_dtypes("number").columns
    centred = Xt.assign(**(Xt[numbers] - Xt[numbers].mean() + X[numbers].mean()))
    cut = len(y) * 3 // 4
    A, At = (plain[0].transform(rows).astype(float) for rows in (X, Xt))
    conformal = SplitConformalRegressor(clone(plain[-1]), 0.9, prefit=False).fit(A[:cut], y[:cut])
    predicted, ends = conformal.conformalize(A[cut:], y[cut:]).predict_interval(At)
    errors = {"a constant": np.median(y), "per-domain centring": plain.predict(centred)}
    unit = np.abs(plain.predict(Xt) - yt)
    found = {f"error: {name}": np.abs(p - yt).mean() / unit.mean() for name, p in errors.items()}
    return unit, seconds, found | intervals("MAPIE", predicted, ends[:, :, 0], yt)


def without_labels(model, task, unit):
    Xt, yt = task.X_target, task.y_target
    predicted, before = model.predict(Xt), np.abs(model.predict_source_only(Xt) - yt).mean()
    true = error_metrics(predicted, yt, np.ones(len(yt)))
    return {
        "error: unadapted": before / unit.mean(),
        "error: unknot": true["mae"] / unit.mean(),
        "miss: no change": abs(np.log(model.source_metrics_["mae"].value / true["mae"])),
        "miss: unknot": abs(np.log(model.estimated_error_.value / true["mae"])),
        "ratio: MAE's range": model.estimated_error_.high / model.estimated_error_.low,
        **{f"held: {n}": holds(model.estimated_metrics_[n], true[n]) for n in ERROR_METRICS},
        "held: the gain": holds(model.estimated_gain_, before - true["mae"])
        if model.adapted_
        else np.nan,
        **intervals("unknot", predicted, model.predict_interval(Xt), yt),
    }


def with_labels(model, task, unit, n, name):
    """Scored on the rows that have no label."""
    X, y, Xt, yt = task.X, task.y, task.X_target, task.y_target
    picked, labels = model.pick(Xt, n), np.full(len(yt), np.nan)
    labels[picked.rows], rest = yt[picked.rows], np.delete(np.arange(len(yt)), picked.rows)
    taught = RegressionAdapter().fit(X, y, Xt, y_target=labels, picked=picked)
    both = pd.concat([X, Xt.iloc[picked.rows]]), np.r_[y, yt[picked.rows]]
    weights = {"histgradientboostingregressor__sample_weight": np.r_[np.ones(len(y)), [10] * n]}
    refit = field.plain(X, regression=True).fit(*both, **weights)
    Xt, yt, unit = Xt.iloc[rest], yt[rest], unit[rest].mean()
    error = np.abs((predicted := taught.predict(Xt)) - yt).mean()
    return {
        f"error: weighted refit, {name}": np.abs(refit.predict(Xt) - yt).mean() / unit,
        f"error: unknot, {name}": error / unit,
        f"held: mae, {name}": holds(taught.estimated_error_, error),
        **intervals(f"unknot, {name}", predicted, taught.predict_interval(Xt), yt),
    }


def tasks(names):
    rows = []
    for kind, task in natural():
        if kind not in names:
            continue
        unit, seconds, row = baselines(task)
        with leaving_out(task.family):
            started = time.process_time()
            model = RegressionAdapter().fit(task.X, task.y, task.X_target)
            row["ratio: time to fit"] = (time.process_time() - started) / seconds
            row |= without_labels(model, task, unit)
            row |= with_labels(model, task, unit, 10, "10 labels")
            row |= with_labels(model, task, unit, min(100, len(unit) // 3), "100 labels")
        applied = ", ".join(each["name"] for each in model.remedies_ if each["applied"])
        shown = (row[f"error: {name}"] for name in ("unadapted", "unknot", "unknot, 100 labels"))
        print(
            task.family,
            task.name,
            *map("{:.2f}".format, shown),
            model.shift_.cause,
            applied,
            flush=True,
        )
        rows.append(row | {"set": kind})
    table = pd.DataFrame(rows).set_index("set").astype(float)
    multiples = table.filter(regex="^(error|width|ratio)")
    summaries = {
        "Geometric means": np.exp(np.log(multiples).groupby("set").mean()),
        "Worst": table.filter(regex="^error").groupby("set").max(),
        "Means": table.drop(columns=list(multiples)).groupby("set").mean(),
    }
    for title, summary in summaries.items():
        print(f"\n{title}\n{summary.T.round(3).to_string()}")


def nannyml(python, parts):
    log = pd.concat(X.assign(predicted=p, y=y, batch=at) for at, (p, y, X) in enumerate(parts))
    with tempfile.TemporaryDirectory() as folder:
        log.to_csv(path := Path(folder) / "log.csv", index=False)
        command = [python, Path(__file__).with_name("_nannyml_dle.py"), path]
        environment = os.environ | {"NML_DISABLE_USAGE_LOGGING": "1"}
        printed = subprocess.run(
            command, env=environment, check=True, stdout=subprocess.PIPE
        ).stdout
    return json.loads(printed.splitlines()[-1])


def seconds_to_check(parts):
    monitor, started = Monitor(task="regression").fit(*parts[0]), time.process_time()
    for predicted, _, X in parts[1:]:
        monitor.check(predicted, X)
    return time.process_time() - started


def streams(python):
    rows, seconds = [], []
    for name, parts in logs():
        peer = nannyml(python, parts) if python else None
        seconds += [(peer["seconds"], seconds_to_check(parts))] if peer else []
        monitor, late = (Monitor(task="regression").fit(*parts[0]) for _ in range(2))
        last = monitor.metrics_["mae"].value
        for period, (predicted, y, X) in enumerate(parts[1:]):
            with leaving_out(name):
                ranges = {
                    "Monitor, predictions alone": monitor.check(predicted).metrics["mae"],
                    "Monitor": monitor.check(predicted, X).metrics["mae"],
                    "Monitor, late labels": late.check(predicted, X).metrics["mae"],
                }
            late.update(predicted, y, X, period=period)
            guesses = {"no change": monitor.metrics_["mae"].value, "the last batch's": last}
            guesses |= {"NannyML's DLE": peer["estimates"][period]} if peer else {}
            last = true = np.abs(predicted - y).mean()
            for method, value in (guesses | {n: x.value for n, x in ranges.items()}).items():
                row = {"stream": name, "method": method, "|log ratio|": abs(np.log(value / true))}
                row["relative error"] = abs(value / true - 1)
                rows.append(
                    row
                    | {"held": holds(ranges[method], true) + 0.0 if method in ranges else np.nan}
                )
    table = pd.DataFrame(rows)
    print(table.pivot_table("|log ratio|", "method", "stream").round(2).to_string(), end="\n\n")
    print(table.drop(columns="stream").groupby("method").mean().round(3))
    if seconds:
        print("12 batches: NannyML {:.2f} s, Monitor {:.2f} s.".format(*np.mean(seconds, axis=0)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["tasks", "streams"])
    parser.add_argument("--set", action="append", dest="sets")
    parser.add_argument("--nannyml", metavar="PYTHON")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.what == "tasks":
        tasks(arguments.sets or ["everyday_regression", "instrument_regression", "field"])
    else:
        streams(arguments.nannyml)
