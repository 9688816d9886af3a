"""JCPOT beside its paper's baselines, on real tasks with several sources.

Run: python benchmarks/jcpot_sources.py

Each task is cut to 1,500 source rows and 1,000 target rows, and then run again with half of the
target's classes thinned to 15%. Columns are one-hot or standardised on the source.
"""

import warnings

import numpy as np
from _tasks import families, skew
from _timing import header, row
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from unknot.experiments._jcpot import METHODS, ORACLE, UNADAPTED, _run
from unknot.experiments._jcpot_tasks import LabelShiftTask

SOURCE_ROWS, TARGET_ROWS = 1500, 1000
NAMES = (
    UNADAPTED, "JCPOT-LP", "JCPOT-PT", "OTDA-LP", "BetaEM", "BetaKMM", "MDACausal", "Scott et al.",
    ORACLE,
)  # fmt: skip


def prepared(task, is_skewed):
    numbers = list(task.X.select_dtypes("number"))
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        remainder=OneHotEncoder(handle_unknown="ignore", max_categories=20, sparse_output=False),
    )
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(task.y))[:SOURCE_ROWS]
    X = encoder.fit_transform(task.X.iloc[rows])
    codes = np.unique(np.r_[task.y[rows], task.y_target], return_inverse=True)[1]
    X_target, y_target = encoder.transform(task.X_target), codes[len(rows) :]
    if is_skewed:
        X_target, y_target = skew(X_target, y_target, seed=0)
    kept = rng.permutation(len(y_target))[:TARGET_ROWS]
    domains = np.unique(task.sample_domain[rows], return_inverse=True)[1]
    return LabelShiftTask(X, codes[: len(rows)], domains, X_target[kept], y_target[kept])


def compare(tasks, is_skewed):
    header("Skewed" if is_skewed else "As they are", *NAMES)
    scores = []
    for task in tasks:
        data = prepared(task, is_skewed)
        scores.append([_run(name, METHODS[name], data)[:2] for name in NAMES])
        row(f"{task.family} {task.name}", *(f"{100 * x:.1f}" for x, _ in scores[-1]))
    accuracy, mix = np.transpose(scores, (2, 1, 0))
    header("Method", "Accuracy", "Gains, losses of a point", "Worst", "Error of the mix", "Failed")
    for name, own, errors in zip(NAMES, 100 * accuracy, mix, strict=True):
        gains = own - 100 * accuracy[0]
        counts = f"{np.sum(gains > 1)}, {np.sum(gains < -1)}"
        figures = f"{np.nanmean(own):.1f}", counts, f"{np.nanmin(gains):.1f}"
        row(name, *figures, f"{np.nanmean(errors):.3f}", np.isnan(own).sum())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for is_skewed in (False, True):
        compare(families.tasks("several_sources"), is_skewed)
