"""`Monitor` on real streams, beside NannyML, and on a very long log.

    python benchmarks/monitoring.py streams
    python benchmarks/monitoring.py field [--nannyml PYTHON]
    python benchmarks/monitoring.py scale [--rows 10000000] [--labels]

Each stream is given a policy that was fitted without its family.
NannyML needs an environment of its own (pip install nannyml statsmodels), whose interpreter is
PYTHON. Times are CPU seconds, so set OMP_NUM_THREADS=1 for both.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from _left_out import policies, using
from _tasks import families, field
from _timing import header, row
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score

import unknot

METRICS = ("accuracy", "roc_auc", "f1")
NANNYML = "NannyML's CBPE"


def logs(stream):
    """The model's scores, the labels and the features: the reference's, then each batch's."""
    model = field.plain(stream.train[0]).fit(*stream.train)
    parts = [stream.reference, *stream.batches]
    columns, classes = 1 if len(model.classes_) == 2 else slice(None), model.classes_
    parts = [(X[np.isin(y, classes)], y[np.isin(y, classes)]) for X, y in parts]
    return [(model.predict_proba(X)[:, columns], classes.searchsorted(y), X) for X, y in parts]


def measured(scores, y, _):
    """Where there are more than two classes, accuracy alone."""
    if scores.ndim > 1:
        return [accuracy_score(y, scores.argmax(axis=1)), np.nan, np.nan]
    return [accuracy_score(y, scores > 0.5), roc_auc_score(y, scores), f1_score(y, scores > 0.5)]


def monitored(reference, batches, features, late):
    """For each batch and metric: the value, and the two ends of its range."""
    scores, y, X = reference
    monitor, results = unknot.Monitor().fit(scores, y, X if features else None), []
    for scores, y, X in batches:
        metrics = monitor.check(scores, X if features else None).metrics
        found = map(metrics.get, METRICS)
        results.append([(m.value, m.low, m.high) if m else [np.nan] * 3 for m in found])
        if late:
            monitor.update(scores, y, X if features else None)
    return results


def seconds_when_saved(reference, batches, folder):
    unknot.save(unknot.Monitor().fit(*reference[:2]), path := Path(folder, "monitor.unknot"))
    times = []
    for _ in range(3):
        started = time.process_time()
        monitor = unknot.load(path)
        for scores, _, _ in batches:
            monitor.check(scores)
        times.append(time.process_time() - started)
    return min(times)


def nannyml(python, parts, folder):
    frames = [
        pl.DataFrame({"score": scores, "y": y}).with_columns(batch=number)
        for number, (scores, y, _) in enumerate(parts)
    ]
    pl.concat(frames).write_csv(path := Path(folder, "log.csv"))
    command = [python, Path(__file__).with_name("_nannyml.py"), path, *METRICS]
    environment = os.environ | {"NML_DISABLE_USAGE_LOGGING": "1"}
    return json.loads(
        subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
    )


def false_alarms(reference):
    """Whether batches of the reference's own rows are called shifted, by outputs and features."""
    scores, y, X = reference
    rng, alarms = np.random.default_rng(0), []
    for _ in range(5):
        ends = np.array([3_000, 3_100, 3_300, 3_800, 4_700, 6_700]) * min(len(y), 6_700) // 6_700
        known, *batches, _ = np.split(rng.permutation(len(y)), ends)
        monitor = unknot.Monitor().fit(scores[known], y[known], X.iloc[known])
        alarms += [
            [monitor.check(scores[rows], x).shift.kind != "none" for x in (None, X.iloc[rows])]
            for rows in batches
        ]
    return alarms


def streams(name, python):
    estimates, truths, seconds, alarms = defaultdict(dict), {}, [], []
    for stream in {"streams": families, "field": field}[name].streams():
        reference, *batches = parts = logs(stream)
        exact = np.array([measured(*part) for part in parts])
        truths[stream.name], ranges = exact[1:], np.repeat(exact[:, :, None], 3, axis=2)
        found = {"Assume no change": ranges[[0] * len(batches)]}
        with tempfile.TemporaryDirectory() as folder:
            if python:
                peer = nannyml(python, parts, folder)
                found[NANNYML] = peer["estimates"]
                seconds.append([peer["seconds"], seconds_when_saved(reference, batches, folder)])
        with using(policies()[stream.name]):
            watched = partial(monitored, reference, batches)
            found["Monitor, outputs alone"] = watched(features=False, late=False)
            found["Monitor, with features"] = watched(features=True, late=False)
            found["Late labels: the last batch's figure"] = ranges[:-1]
            found["Late labels: Monitor, outputs alone"] = watched(features=False, late=True)
            found["Late labels: Monitor, with features"] = watched(features=True, late=True)
        for method, values in found.items():
            estimates[method][stream.name] = np.array(values)
        alarms += false_alarms(reference)

    truth = np.array(list(truths.values()))
    tables = {method: np.array(list(found.values())) for method, found in estimates.items()}
    header("Mean error, points", "Accuracy", "ROC AUC", "F1", "Accuracy's range covers", "Width")
    for method, table in tables.items():
        value, low, high = np.moveaxis(100 * table, -1, 0)
        covers = ((low <= 100 * truth) & (100 * truth <= high))[..., 0].mean()
        width = (high - low)[..., 0].mean()
        errors = np.nanmean(np.abs(value - 100 * truth), axis=(0, 1))
        row(
            method,
            *(f"{e:.2f}" for e in errors),
            *([f"{covers:.0%}", f"{width:.1f}"] if width else "––"),
        )
    print()
    header("Accuracy's error (range's width)", *truths)
    for method, table in tables.items():
        errors = 100 * np.abs(table[:, :, 0, 0] - truth[:, :, 0]).mean(axis=1)
        widths = 100 * (table[:, :, 0, 2] - table[:, :, 0, 1]).mean(axis=1)
        row(
            method,
            *(f"{e:.1f}" + f" ({w:.1f})" * bool(w) for e, w in zip(errors, widths, strict=True)),
        )
    blind, seeing = np.mean(alarms, axis=0)
    print(f"\nOf {len(alarms)} unshifted batches, called shifted:")
    print(f"{blind:.1%} by the outputs alone, {seeing:.1%} with features.")
    if seconds:
        theirs, ours = np.mean(seconds, axis=0)
        least = min(peer / own for peer, own in seconds)
        print(f"12 batches: NannyML {theirs:.2f} s, Monitor {ours:.2f} s.")
        print(f"Ratio {theirs / ours:.1f}, and on every stream at least {least:.1f}.")


def scale(rows, labels):
    def log(n, seed):
        rng = np.random.default_rng(seed)
        scores = rng.beta(1, 3, n).round(6)
        days = (19_000 + np.arange(n) * 100 // n).astype("datetime64[D]")
        return pl.DataFrame(
            {"day": days, "score": scores, "y": (rng.random(n) < scores).astype(np.int8)}
        )

    header("Rows, in 100 periods", "CPU seconds", "Peak GB")
    with tempfile.TemporaryDirectory() as folder:
        log(20_000, 0).write_csv(Path(folder, "source.csv"))
        for n in (rows, rows // 4):
            log(n, 1).drop([] if labels else ["y"]).write_csv(Path(folder, "target.csv"))
            options = "source.csv --target target.csv --label y --score score --threshold 0.3"
            options += " --by day --period day"
            command = [sys.executable, "-m", "unknot", "diagnose", *options.split()]
            child = subprocess.Popen(
                command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                sys.exit(f"unknot diagnose failed on {n:,} rows.")
            row(
                f"{n:,}",
                f"{usage.ru_utime + usage.ru_stime:.0f}",
                f"{usage.ru_maxrss * 1024 / 1e9:.2f}",
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["streams", "field", "scale"])
    parser.add_argument("--nannyml", metavar="PYTHON")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--labels", action="store_true", help="Label every row of the long log.")
    arguments = parser.parse_args()
    if arguments.nannyml and arguments.part != "field":
        parser.error("NannyML is run on the field streams, which all have two classes.")
    warnings.simplefilter("ignore")
    if arguments.part == "scale":
        scale(arguments.rows, arguments.labels)
    else:
        streams(arguments.part, arguments.nannyml)
