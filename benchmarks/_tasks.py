"""Adaptation tasks on real data, in four sets.

The everyday, resplit and research sets shaped `AutoAdapter`. The held-out set shares no family of
data with them, and shaped nothing.
"""

import importlib.util
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

SHARED = Path(os.environ.get("UNKNOT_SHARED", Path(__file__).parents[2] / "shared"))


def _imported(name):
    path = SHARED / f"{name}.py"
    if not path.is_file():
        sys.exit(f"{path} is missing: set UNKNOT_SHARED to the folder of real data.")
    spec = importlib.util.spec_from_file_location(name, path)
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


real, field = _imported("real_tasks"), _imported("field_tasks")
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


def resplit():
    """Each everyday table, split six ways by a random column. Three get another column as label."""
    rng = np.random.default_rng(1)
    for task in tables():
        table = pd.concat([task.X, task.X_target], ignore_index=True)
        made = 0
        for _ in range(60):
            X, y, label = table, np.r_[task.y, task.y_target], "y"
            if made >= 3:
                label = rng.choice(list(table))
                if (y := _as_label(table[label])) is None:
                    continue
                X = table.drop(columns=label)
            by = rng.choice(list(X))
            source = _one_side(X[by], rng)
            too_few = min(source.sum(), (~source).sum()) < min(600, 0.3 * len(source))
            if too_few or _commonest_share(y[source]) > 0.95:
                continue
            name, dropped = f"{label} by {by}, {made}", [by] if rng.random() < 0.75 else []
            whole = field.split(task.family, name, X, y, source, ~source, dropped)
            sides = whole.X[:2500], whole.y[:2500], whole.X_target[:2000], whole.y_target[:2000]
            yield field.Task(task.family, name, *sides)
            if (made := made + 1) == 6:
                break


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


SETS = {"everyday": field.tasks, "resplit": resplit, "research": research, "held-out": held_out}
