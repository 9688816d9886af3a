"""How well `AutoAdapter` finds a class that the source lacks.

    python benchmarks/new_classes.py [hidden] [natural]

Each task is given a policy that was fitted without its family. Target labels only score.
`accuracy.py` counts the announcements on tasks that have no new class.
"""

import argparse
import sys
import warnings
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd
from _left_out import policies, using
from _shifts import natural, with_new_classes
from accuracy import report
from joblib import Parallel, delayed
from sklearn.metrics import roc_auc_score

import unknot


def hidden():
    """The largest source of each family that has four classes or more, in two random halves."""
    for _, tasks in groupby(natural(), lambda task: task.family):
        task = max(tasks, key=lambda task: len(task.y))
        if len(classes := np.unique(task.y)) >= 4:
            rng = np.random.default_rng(1)
            halves = task.take("", "halves", *np.array_split(rng.permutation(len(task.y)), 2))
            known = halves.y != rng.choice(np.intersect1d(classes, halves.y_target))
            yield replace(halves, X=halves.X[known], y=halves.y[known])


def natural_new():
    for task in with_new_classes():
        if task.kind != "new classes":
            return
        yield task


def measured(task, policy):
    warnings.simplefilter("ignore")
    with using(policy):
        model = unknot.AutoAdapter().fit(task.X, task.y, task.X_target)
    is_new, share = ~np.isin(task.y_target, task.y), model.new_class_share_
    truth, said = model.score(task.X_target, task.y_target), model.estimated_accuracy_
    found = {
        "Announced": share.low > 0,
        "Suspected": model.shift_.new_class_suspected,
        "Share's error": abs(share.value - is_new.mean()),
        "Of assuming none": is_new.mean(),
        "Its range holds": share.low <= is_new.mean() <= share.high,
        "Accuracy's error": abs(said.value - truth),
        "Accuracy's range holds": said.low <= truth <= said.high,
    }
    if is_new.any():
        found["AUC of `novelty`"] = roc_auc_score(is_new, model.novelty(task.X_target))
        doubt = -model.predict_proba_source_only(task.X_target).max(axis=1)
        found["Of low confidence"] = roc_auc_score(is_new, doubt)
    print(task.family, task.name, f"{is_new.mean():.2f}", share, said, truth, file=sys.stderr)
    return found


def summary(rows):
    def shown(column):
        if column.dtype == bool:
            return f"{column.sum()} of {len(column)}"
        if column.name in ("AUC of `novelty`", "Of low confidence"):
            return f"{column.mean():.2f} ({column.min():.2f})"
        return f"{100 * column.mean():.1f} ({100 * column.max():.0f})"

    return {name: shown(column) for name, column in pd.DataFrame(rows).items()}


if __name__ == "__main__":
    sets = {"hidden": hidden, "natural": natural_new}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=[*sets])
    columns = {}
    for name in parser.parse_args().sets:
        jobs = (delayed(measured)(task, policies()[task.family]) for task in sets[name]())
        columns[name.capitalize()] = summary(Parallel(-1)(jobs))
    report(columns)
