"""Time and memory at ten times the usual rows, columns, classes, sources, periods and segments.

    python benchmarks/tenfold.py [WORK ...]

A cell is the growth in processor time, and in the peak of the memory that the work itself took.
Work that is linear in that size may grow ten times.
"""

import sys
import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd
from _timing import header, row
from scipy.special import softmax

import unknot

USUAL = {"rows": 4_000, "columns": 20, "classes": 3, "sources": 3, "periods": 12, "segments": 3}


def tables(rows, columns, classes, sources, segments, **_):
    """Gaussian classes, with an offset for each source and a larger one for the target."""
    rng = np.random.default_rng(0)
    centres = rng.normal(scale=2 / columns**0.5, size=(classes, columns))
    y, sites = rng.integers(classes, size=2 * rows), rng.integers(sources, size=2 * rows)
    X = centres[y] + rng.normal(size=(2 * rows, columns))
    scores = softmax(X @ centres.T - np.sum(centres**2, axis=1) / 2, axis=1)
    amounts = X[:, :5].sum(axis=1) + rng.normal(size=2 * rows)
    X += rng.normal(scale=0.1, size=(sources, columns))[sites]
    X[rows:] += rng.normal(scale=0.4, size=columns)
    shops = rng.integers(segments, size=2 * rows).astype(str)
    frame = pd.DataFrame(X).add_prefix("x").assign(shop=np.char.add("shop ", shops))
    return [(each[:rows], each[rows:]) for each in (frame, y, amounts, scores, sites)]


def classify(X, y, amounts, scores, sites, periods):
    unknot.AutoAdapter().fit(X[0], y[0], X[1], sites[0]).predict_set(X[1])


def regress(X, y, amounts, scores, sites, periods):
    unknot.RegressionAdapter().fit(X[0], amounts[0], X[1], sites[0]).predict_interval(X[1])


def observe(X, y, amounts, scores, sites, periods):
    monitor = unknot.Monitor(alerts=["accuracy drops 0.1", "broken"], segments=["shop"])
    monitor.fit(scores[0], y[0], X[0], sample_domain=sites[0])
    rng = np.random.default_rng(0)
    for period in range(periods):
        at = rng.permutation(len(y[1]))[: len(y[1]) // 4]
        monitor.observe(scores[1][at], period, X[1].iloc[at], y[1][at])
    monitor.history()


WORK = {
    "classify": (classify, ("rows", "columns", "classes", "sources")),
    "regress": (regress, ("rows", "columns", "sources")),
    "observe": (observe, tuple(USUAL)),
}


def cost(work, sizes):
    """Tracing slows the work, so it is done twice."""
    given, started = (*tables(**sizes), sizes["periods"]), time.process_time()
    work(*given)
    seconds = time.process_time() - started
    tracemalloc.start()
    work(*given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak / 1e6])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header("Work", "Usual", *(f"{10 * size:,} {name}" for name, size in USUAL.items()))
    for name in sys.argv[1:] or WORK:
        work, sizes = WORK[name]
        work(*tables(**USUAL | {"rows": 400}), 1)  # Imports are not counted.
        usual = cost(work, USUAL)
        growth = {size: cost(work, USUAL | {size: 10 * USUAL[size]}) / usual for size in sizes}
        cells = ("{:.1f}, {:.1f}".format(*growth[size]) if size in sizes else "" for size in USUAL)
        row(name, "{:.1f} s, {:.0f} MB".format(*usual), *cells)
