"""What `AutoAdapter` gains from a few target labels, beside two plain ways to use them.

Run: python benchmarks/learning.py SET [NUMBER OF LABELS]...
Each method is scored on the rows that it had no label for, against a plain model without labels:
boosted trees, or on the research tasks logistic regression. The other ways are run at 100 labels.
"""

import sys
import warnings
from collections import defaultdict

import numpy as np
import pandas as pd
from _tasks import SETS, baseline, plain
from accuracy import report_estimates, report_gains
from sklearn.dummy import DummyClassifier

import unknot

FEWEST_LEFT, COMPARED_AT = 100, 100


def taught(task, adapter, n):
    """The labelled rows, and the model."""
    if not n:
        return [], adapter
    T, truth = task.X_target, task.y_target
    picked, labels = adapter.pick(T, n), np.full(len(truth), None)
    known = picked.rows[np.isin(truth[picked.rows], task.y)]
    labels[known] = truth[known]
    return picked.rows, unknot.AutoAdapter().fit(task.X, task.y, T, y_target=labels, picked=picked)


def refitted(task, model, rows):
    X, y = pd.concat([task.X, task.X_target.iloc[rows]]), np.r_[task.y, task.y_target[rows]]
    weights = np.repeat([1, 10], [len(task.y), len(rows)])
    return rows, model.fit(X, y, **{f"{model.steps[-1][0]}__sample_weight": weights})


def alone(task, rows):
    model = unknot.AutoAdapter() if len(set(task.y_target[rows])) > 1 else DummyClassifier()
    return rows, model.fit(task.X_target.iloc[rows], task.y_target[rows])


def main(tasks, plain_model, sizes):
    gains, estimates = defaultdict(list), defaultdict(list)
    for task in tasks:
        T, truth = task.X_target, task.y_target
        without = plain_model(task).fit(task.X, task.y).predict(T) == truth
        adapter = unknot.AutoAdapter().fit(task.X, task.y, T)
        for n in (n for n in sizes if len(truth) - n >= FEWEST_LEFT):
            methods = {f"{n} picked labels": taught(task, adapter, n)}
            if n == COMPARED_AT:
                drawn = np.random.default_rng(0).permutation(len(truth))[:n]
                methods[f"{n} random, weighted ten times"] = refitted(
                    task, plain_model(task), drawn
                )
                methods[f"{n} random, alone"] = alone(task, drawn)
            for name, (rows, model) in methods.items():
                accuracy = np.delete(model.predict(T) == truth, rows).mean()
                gains[name].append(100 * (accuracy - np.delete(without, rows).mean()))
                if hasattr(model, "estimated_accuracy_"):
                    estimates[name].append((model.estimated_accuracy_, accuracy))
                print(task.family, task.name, name, f"{gains[name][-1]:+.1f}", file=sys.stderr)
    counted = {f"{name}, {len(points)} tasks": np.array(points) for name, points in gains.items()}
    report_gains("Gain", counted)
    print()
    report_estimates(estimates)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, *sizes = sys.argv[1:]
    plain_model = (lambda _: baseline()) if name == "research" else plain
    main(SETS[name](), plain_model, [*map(int, sizes)] or [0, 25, 50, 100, 400])
