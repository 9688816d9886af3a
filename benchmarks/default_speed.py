"""The default adapters' time to fit and to predict, as a multiple of plain boosted trees'.

Run: python benchmarks/default_speed.py [predict] [fit] [realign]
Both use every core, and are timed by the clock, so leave the machine alone.
"""

import sys
import warnings
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd
from _tasks import families, field
from _timing import best_of, header, row
from sklearn.linear_model import LogisticRegression

import unknot
from unknot.data._arguments import separate
from unknot.data._problem import encode_problem
from unknot.learners._embedding import Embedding
from unknot.remedies._standardising import Realignment

SINGLED_OUT = ("city-resort", "south-Darwin")


def gaussians(n, change):
    """50 columns and five classes. The target is changed so that each remedy comes into play."""
    rng = np.random.default_rng(0)
    centres = rng.normal(scale=0.45, size=(5, 50))
    mix = [0.5, 0.2, 0.1, 0.1, 0.1] if change == "a new class mix" else None
    y, y_target = rng.choice(5, n), rng.choice(5, n, p=mix)
    X, X_target = (centres[labels] + rng.normal(size=(n, 50)) for labels in (y, y_target))
    if change == "rescaled columns":
        X_target = X_target * rng.uniform(0.7, 1.4, 50) + rng.normal(scale=0.8, size=50)
    elif change == "drift":
        X_target = np.sinh(X_target + rng.normal(scale=0.4, size=50))
    elif change == "an empty column":
        X_target[:, np.ptp(centres, axis=0).argmax()] = np.nan
    X, X_target = (pd.DataFrame(rows).add_prefix("x") for rows in (X, X_target))
    return field.Task("Gaussians,", change, X, y, X_target, y_target)


def fitted(task, is_amount=False):
    """Both models, and the seconds that each took."""
    adapter = unknot.RegressionAdapter if is_amount else unknot.AutoAdapter
    theirs, trees = best_of(lambda: field.plain(task.X, is_amount).fit(task.X, task.y), 1)
    ours, adapter = best_of(lambda: adapter().fit(task.X, task.y, task.X_target), 1)
    return trees, adapter, theirs, ours


def predict():
    header("Task", "Cause", "200,000 rows: trees, s", "Ratio", "With sets or intervals", "One row")
    real = [task for task in field.tasks() if task.name in (*SINGLED_OUT, "dark-1")]
    changes = "a new class mix", "rescaled columns", "an empty column", "drift"
    tasks = [(task, False) for task in real + [gaussians(5_000, change) for change in changes]]
    for name in ("everyday_regression", "instrument_regression"):
        tasks += [(task, True) for task in islice(families.tasks(name), 0, 9, 8)]
    for task, is_amount in tasks:
        trees, adapter, *_ = fitted(task, is_amount)
        X = task.X_target.sample(200_000, replace=True, random_state=0)
        sets = adapter.predict_interval if is_amount else adapter.predict_set
        theirs, *ours = (
            best_of(partial(f, X), 2)[0] for f in (trees.predict, adapter.predict, sets)
        )
        one = [best_of(partial(model.predict, X[:1]), 20)[0] for model in (trees, adapter)]
        ratios = (f"{ratio:.2f}" for ratio in (*np.divide(ours, theirs), one[1] / one[0]))
        row(f"{task.family} {task.name}", f"`{adapter.shift_.cause}`", f"{theirs:.1f}", *ratios)


def fit():
    header("Tasks", "Median", "Least", "Most")
    for name in ("everyday", "instruments", "everyday_regression", "instrument_regression"):
        times = [fitted(task, "regression" in name)[2:] for task in families.tasks(name)]
        ratios = np.divide(*np.transpose(times)[::-1])
        row(name, *(f"{each(ratios):.1f}" for each in (np.median, np.min, np.max)))


def realign():
    """Each of five sources, and the target, has a gain and an offset of its own."""
    import harmonypy

    task, rng = gaussians(83_334, None), np.random.default_rng(1)
    X, y = task.X.to_numpy(), task.y
    sites = np.r_[np.arange(len(y)) % 5, np.full(100_000 - len(y), 5)]
    rows = np.r_[X, task.X_target[: 100_000 - len(y)]] * rng.uniform(0.7, 1.4, (6, 50))[sites]
    source, target = np.split(rows := rows + rng.normal(scale=0.8, size=(6, 50))[sites], [len(y)])

    def ours():
        return unknot.AutoAdapter().fit(source, y, target, sites[: len(y)]).predict(target)

    def realignment_alone():
        problem = encode_problem(separate(source, y, target, sites[: len(y)]))
        embedding = Embedding.fit(problem.X, problem.columns.cardinalities)
        realignment, points = Realignment.fit(problem, embedding, seed=0)
        return LogisticRegression().fit(points, y).predict(realignment.points(problem.X_target))

    def theirs():
        batches = pd.DataFrame({"site": sites.astype(str)})
        moved = harmonypy.run_harmony(rows, batches, ["site"], verbose=False).Z_corr
        return LogisticRegression().fit(moved[: len(y)], y).predict(moved[len(y) :])

    header("100,000 × 50", "Seconds", "Accuracy")
    for name, work in {
        "`AutoAdapter`, whole": ours,
        "Its realignment of every row, then logistic regression": realignment_alone,
        "harmonypy, then logistic regression": theirs,
    }.items():
        seconds, predicted = best_of(work, 1)
        row(name, f"{seconds:.1f}", f"{np.mean(predicted == task.y_target[: len(target)]):.1%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    fitted(gaussians(200, "drift"))  # Neither pays for its imports.
    parts = {"predict": predict, "fit": fit, "realign": realign}
    for name in sys.argv[1:] or parts:
        parts[name]()
        print()
