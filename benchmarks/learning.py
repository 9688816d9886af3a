"""What `AutoAdapter` gains from a few target labels, beside two plain ways to use them.

    python benchmarks/learning.py [--labels 100] [everyday] [instruments] [field] [research]

Each method is scored on the rows that it had no label for, against plain boosted trees without
labels. Each task is given a policy that was fitted without its family.
"""

import argparse
import sys
import warnings

import numpy as np
import pandas as pd
from _left_out import cached, policies, using
from _shifts import SCORED, natural
from _tasks import plain
from accuracy import gain, report
from joblib import Parallel, delayed
from sklearn.dummy import DummyClassifier

import unknot

FEWEST_LEFT = 100
OURS, REFIT = "Picked, and learnt from", "Random: trees refitted, with ten times the weight"


@cached(ignore=["task"])
def plain_ways(key, task, n):
    """Which rows the trees get right without labels, and the accuracy of each way with them."""
    T, truth = task.X_target, task.y_target
    rows = np.random.default_rng(0).permutation(len(truth))[:n]
    X, y = pd.concat([task.X, T.iloc[rows]]), np.r_[task.y, truth[rows]]
    # Early stopping splits by class, which a class of one row does not allow.
    refit = plain(task).set_params(histgradientboostingclassifier__early_stopping=False)
    refit.fit(
        X, y, histgradientboostingclassifier__sample_weight=np.repeat([1, 10], [len(y) - n, n])
    )
    alone = unknot.AutoAdapter() if len(set(truth[rows])) > 1 else DummyClassifier()
    ways = {REFIT: refit, "Random: a model of those rows alone": alone.fit(T.iloc[rows], y[-n:])}
    without = plain(task).fit(task.X, task.y).predict(T) == truth
    return without, {
        name: np.delete((model.predict(T) == truth) * 1 - without, rows).mean()
        for name, model in ways.items()
    }


def measured(task, policy, n):
    warnings.simplefilter("ignore")
    T, truth = task.X_target, task.y_target
    without, others = plain_ways((task.family, task.name), task, n)
    with using(policy):
        model = unknot.AutoAdapter().fit(task.X, task.y, T, task.sample_domain)
        picked, labels = model.pick(T, n), np.full(len(truth), None)
        known = picked.rows[np.isin(truth[picked.rows], task.y)]
        labels[known] = truth[known]
        model.fit(task.X, task.y, T, task.sample_domain, y_target=labels, picked=picked)
    is_right, estimate = model.predict(T) == truth, model.estimated_accuracy_
    found = {OURS: np.delete(is_right * 1 - without, picked.rows).mean()} | others
    print(task.family, task.name, *(f"{100 * x:+.1f}" for x in found.values()), file=sys.stderr)
    covers = estimate.low <= np.delete(is_right, picked.rows).mean() <= estimate.high
    return {"set": task.kind, "covers": covers, "width": estimate.width} | found


def summary(t):
    return {
        "Tasks": len(t),
        **{name: gain(points) for name, points in t.loc[:, OURS:].items()},
        "Lead over the refit": f"{100 * np.mean(t[OURS] - t[REFIT]):+.1f}",
        "Accuracy's range covers; width": f"{t.covers.mean():.0%}; {100 * t.width.mean():.0f}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SCORED)
    parser.add_argument("--labels", type=int, default=100)
    options = parser.parse_args()
    n = options.labels
    tasks = (t for t in natural() if t.kind in options.sets and len(t.y_target) >= n + FEWEST_LEFT)
    results = pd.DataFrame(
        Parallel(-1)(delayed(measured)(t, policies()[t.family], n) for t in tasks)
    )
    sets = dict(iter(results.groupby("set", sort=False))) | {"all": results}
    report({name.capitalize(): summary(rows) for name, rows in sets.items()})
