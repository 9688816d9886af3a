"""Adaptation tasks on real data."""

import os
import sys
import zlib
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

SHARED = Path(os.environ.get("UNKNOT_SHARED", Path(__file__).parents[2] / "shared"))
if not SHARED.is_dir():
    sys.exit(f"{SHARED} is missing: set UNKNOT_SHARED to the folder of real data.")
sys.path.append(str(SHARED))

real, field, families = map(import_module, ("real_tasks", "field_tasks", "families"))
baseline, skew = real.baseline, real.skew


def plain(task):
    """Ordinary boosted trees, unfitted. They take the task's rows as a data frame."""
    return field.plain(task.X)


def research():
    for task in real.tasks():
        X, X_target = (pd.DataFrame(rows).add_prefix("x") for rows in (task.X, task.X_target))
        yield field.Task(task.family, task.name, X, task.y, X_target, task.y_target)


def held_out():
    """Regression tables, split into two classes at the source's median, and land cover."""
    for task in field.regression_tasks():
        y, y_target = (values > np.median(task.y) for values in (task.y, task.y_target))
        yield field.Task(task.family, task.name, task.X, y, task.X_target, y_target)
    table = field.read("modis_land_cover.csv")
    readings = table.filter(like="ndvi")
    sides = {
        "west-east": table.longitude < table.longitude.median(),
        "south-north": table.latitude < table.latitude.median(),
        "early-late": table.start_date < table.start_date.sort_values().iloc[len(table) // 2],
    }
    for name, source in sides.items():
        yield field.split("modis", name, readings, table.label, source, ~source)


def tables():
    """One table of each everyday family."""
    return list({task.family: task for task in reversed(list(field.tasks()))}.values())[::-1]


def other_splits(task):
    """A task's table, split twice by a random column. The second gets another column as label."""
    rng, made = np.random.default_rng(zlib.crc32(task.family.encode())), 0
    table = pd.concat([task.X, task.X_target], ignore_index=True)
    for _ in range(40):
        X, y, label = table, np.r_[task.y, task.y_target], "y"
        if made:
            label = rng.choice(list(table))
            if (y := _as_label(table[label])) is None:
                continue
            X = table.drop(columns=label)
        by = rng.choice(list(X))
        source = _one_side(X[by], rng)
        too_few = min(source.sum(), (~source).sum()) < min(600, 0.3 * len(source))
        if too_few or _commonest_share(y[source]) > 0.95:
            continue
        name, dropped = f"{label} by {by}", [by] if rng.random() < 0.75 else []
        whole = field.split(task.family, name, X, y, source, ~source, dropped)
        sides = whole.X[:2500], whole.y[:2500], whole.X_target[:2000], whole.y_target[:2000]
        yield field.Task(task.family, name, *sides)
        if (made := made + 1) == 2:
            return


def _is_measured(column):
    return pd.api.types.is_numeric_dtype(column) and column.nunique() > 6


def _commonest_share(y):
    return pd.Series(y).value_counts(normalize=True).iloc[0]


def _as_label(column):
    if column.isna().mean() > 0.05:
        return None
    y = column > column.median() if _is_measured(column) else column.astype(str).fillna("na")
    return y.to_numpy() if 2 <= y.nunique() <= 8 and _commonest_share(y) <= 0.8 else None


def _one_side(column, rng):
    if _is_measured(column):
        side = column > column.quantile(rng.choice([0.35, 0.5, 0.65]))
    else:
        side = column == column.dropna().iloc[rng.integers(column.notna().sum())]
    return side.fillna(False).to_numpy(bool) != (rng.random() < 0.5)
