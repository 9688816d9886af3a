"""The shifts that the regression policy is fitted on: natural ones, other splits, planted ones.

Whatever is made from a data set's rows stays in its family, so that leaving a family out leaves
out all of them.
"""

import zlib
from dataclasses import replace

import numpy as np
import pandas as pd
from _tasks import _is_measured, _one_side, families, field

SETS = ("everyday_regression", "instrument_regression")
ROWS = 1_500


def natural():
    for name in SETS:
        yield from ((name, task) for task in families.tasks(name))
    yield from (("field", task) for task in field.regression_tasks())


def every_shift():
    """Each with its kind."""
    seen = set()
    for kind, task in natural():
        yield kind, task
        back = task.X_target, task.y_target, task.X, task.y
        yield "reversed", _cut(field.Task(task.family, f"{task.name}, reversed", *back))
        if task.family not in seen or kind == "instrument_regression":
            seen.add(task.family)
            yield "planted", _planted(task)
            if kind != "instrument_regression":
                yield from (("other split", each) for each in _other_splits(task, task.y))
    for task in {task.family: task for task in families.tasks("everyday")}.values():
        if task.family not in seen:
            yield from (("other split", each) for each in _other_splits(task, None))


def _cut(task):
    sides = {name: vars(task)[name][:ROWS] for name in ("X", "y", "X_target", "y_target")}
    return replace(task, **sides)


def _rng(task):
    return np.random.default_rng(zlib.crc32(f"{task.family} {task.name}".encode()))


def _planted(task):
    """Half of the source, as another instrument would read it."""
    rng, half = _rng(task), np.arange(len(task.y)) % 2 == 0
    whole = field.split(task.family, f"{task.name}, planted", task.X, task.y, half, ~half)
    X, size = whole.X_target.copy(), np.exp(rng.uniform(np.log(0.15), np.log(1.5)))
    for name in X:
        if _is_measured(X[name]) and X[name].nunique() > 10:
            gain, offset = np.exp(rng.normal(0, size / 4)), rng.normal(0, size) * X[name].std()
            X[name] = (X[name] - X[name].mean()) * gain + X[name].mean() + offset
    return _cut(replace(whole, X_target=X))


def _other_splits(task, y, count=2):
    """The source's table, split by a random column. Without ``y``, another is the outcome."""
    rng, table = _rng(task), task.X
    numbers = [n for n in table if _is_measured(table[n]) and table[n].notna().all()]
    for _ in range(30 if y is not None or numbers else 0):
        label = None if y is not None else rng.choice(numbers)
        X, outcome = (table, y) if label is None else (table.drop(columns=label), table[label])
        by = rng.choice(list(X))
        source = _one_side(X[by], rng)
        if min(source.sum(), (~source).sum()) < min(400, 0.3 * len(source)) or X.shape[1] < 3:
            continue
        if min(pd.Series(outcome)[side].nunique() for side in (source, ~source)) < 6:
            continue
        name, dropped = f"{label or 'y'} by {by}", [by] if rng.random() < 0.7 else []
        yield _cut(field.split(task.family, name, X, outcome, source, ~source, dropped))
        if not (count := count - 1):
            return


def logs():
    """Each stream's name, and the predictions, outcomes and rows of its reference and batches."""
    for stream in families.streams(regression=True):
        model = field.plain(stream.train[0], regression=True).fit(*stream.train)
        yield (
            stream.name,
            [(model.predict(X), y, X) for X, y in (stream.reference, *stream.batches)],
        )
