"""What 100 labels measure when `Monitor` picks the rows, beside rows drawn at random.

    python benchmarks/picking.py [--draws 50] [--features]

Boosted trees are trained on 70% of each everyday task's source, and the rest is the reference.
The entanglement's baseline is `unknot.diagnose` with 100 random labels.
"""

import argparse
import warnings

import numpy as np
from _tasks import field
from _timing import header, row

import unknot

LABELS, ENTANGLED_DRAWS = 100, 3


def only(y, rows):
    labels = np.full(len(y), np.nan)
    labels[rows] = y[rows]
    return labels


def random_error(accuracy, n, total):
    """The exact RMSE of the mean of ``n`` rows drawn without replacement."""
    return np.sqrt(accuracy * (1 - accuracy) / n * (total - n) / (total - 1))


def measure(task, draws, features):
    cut = int(0.7 * len(task.y))
    model = field.plain(task.X).fit(task.X[:cut], task.y[:cut])
    known, wanted = (np.isin(y, model.classes_) for y in (task.y[cut:], task.y_target))
    X, X_target = task.X[cut:][known], task.X_target[wanted]
    y, truth = (
        np.searchsorted(model.classes_, v) for v in (task.y[cut:][known], task.y_target[wanted])
    )
    source, target = model.predict_proba(X), model.predict_proba(X_target)
    classes, accuracy = np.arange(len(model.classes_)), np.mean(target.argmax(axis=1) == truth)
    monitor = unknot.Monitor(classes=classes).fit(source, y, X if features else None)
    entanglement = unknot.diagnose(source, y, target, truth, classes).label_entanglement

    seen = X_target if features else None
    estimates, ours, plain = [], [], []
    for seed in range(draws):
        picked = monitor.pick(target, LABELS, seen, seed)
        result = monitor.check(target, X=seen, y=only(truth, picked.rows), picked=picked)
        metric = result.metrics["accuracy"]
        estimates.append((metric.value, metric.low, metric.high))
        if seed < ENTANGLED_DRAWS:
            ours.append((result.entanglement.low, result.entanglement.high))
            labels = only(truth, np.random.default_rng(seed).permutation(len(truth))[:LABELS])
            intervals = unknot.diagnose(source, y, target, labels, classes).intervals
            plain.append(intervals["label_entanglement"])
    value, low, high = np.transpose(estimates)
    figures = [
        np.sqrt(np.mean((value - accuracy) ** 2)),
        *(random_error(accuracy, n, len(truth)) for n in (LABELS, 1.4 * LABELS)),
        np.mean((low <= accuracy) & (accuracy <= high)),
        np.mean(high - low),
    ]
    for low, high in map(np.transpose, (ours, plain)):
        figures += [np.mean((low <= entanglement) & (entanglement <= high)), np.mean(high - low)]
    return 100 * np.array(figures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=50)
    parser.add_argument("--features", action="store_true", help="Let the monitor see the features.")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", unknot.UnknotWarning)
    header(
        "Task, in points", "Accuracy: RMSE", "100 at random", "140 at random", "Covers", "Width",
        "Entanglement: covers", "Width", "At random: covers", "Width",
    )  # fmt: skip
    results = []
    for task in field.tasks():
        results.append(measure(task, arguments.draws, arguments.features))
        row(f"{task.family} {task.name}", *(f"{x:.1f}" for x in results[-1]))
    row("Mean", *(f"{x:.2f}" for x in np.mean(results, axis=0)))
    row("Least", *(f"{x:.2f}" for x in np.min(results, axis=0)))
