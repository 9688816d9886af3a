"""`AutoAdapter`'s time to fit and to predict, as a multiple of plain boosted trees'.

Run: python benchmarks/default_speed.py [predict] [large] [everyday]
Both use every core, and are timed by the clock, so leave the machine alone.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from _tasks import field, plain
from _timing import best_of, header, row

import unknot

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


def fitted(task):
    """Both models, and the seconds that each took."""
    theirs, trees = best_of(lambda: plain(task).fit(task.X, task.y), 1)
    ours, adapter = best_of(lambda: unknot.AutoAdapter().fit(task.X, task.y, task.X_target), 1)
    return trees, adapter, theirs, ours


def predict():
    header("Task", "Cause", "200,000 rows: trees, s", "Ratio", "One row: trees, ms", "Ratio")
    real = [task for task in field.tasks() if task.name in (*SINGLED_OUT, "dark-1")]
    changes = "a new class mix", "rescaled columns", "an empty column", "drift"
    for task in real + [gaussians(5_000, change) for change in changes]:
        trees, adapter, *_ = fitted(task)
        cells = []
        for n, repeats, unit in ((200_000, 1, 1), (1, 20, 1000)):
            X = task.X_target.sample(n, replace=True, random_state=0)
            theirs, ours = (
                best_of(lambda model=model, X=X: model.predict_proba(X), repeats)[0]
                for model in (trees, adapter)
            )
            cells += [f"{unit * theirs:.1f}", f"{ours / theirs:.2f}"]
        row(f"{task.family} {task.name}", f"`{adapter.shift_.cause}`", *cells)


def large():
    header("50,000 × 50", "Trees, s", "Ratio")
    for change in ("a new class mix", "rescaled columns"):
        *_, theirs, ours = fitted(gaussians(50_000, change))
        row(change, f"{theirs:.1f}", f"{ours / theirs:.2f}")


def everyday():
    header("Task", "Trees, s", "Ratio")
    ratios = []
    for task in field.tasks():
        *_, theirs, ours = fitted(task)
        ratios.append(ours / theirs)
        row(f"{task.family} {task.name}", f"{theirs:.2f}", f"{ratios[-1]:.1f}")
    print(f"\nMedian {np.median(ratios):.1f}, from {min(ratios):.1f} to {max(ratios):.1f}.")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    fitted(gaussians(200, "drift"))  # Neither pays for its imports.
    parts = {"predict": predict, "large": large, "everyday": everyday}
    for name in sys.argv[1:] or parts:
        parts[name]()
        print()
