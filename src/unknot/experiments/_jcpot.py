"""The experiments of Redko et al. (2019), with the published figures beside ours."""

import json
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from unknot._atomic import write_text
from unknot._errors import DataWarning
from unknot._plain import plain
from unknot._progress import track
from unknot._typing import Floats
from unknot.adapt import BBSE, JCPOT, OTDA, BetaEM, BetaKMM, MDACausal
from unknot.experiments._downloads import MissingDataError, default_data_dir
from unknot.experiments._jcpot_baselines import Scott, target_only
from unknot.experiments._jcpot_tasks import (
    HOSPITALS,
    OFFICE,
    PATIENTS,
    REGIONS,
    LabelShiftTask,
    cytometry,
    gaussians,
    hospitals,
    land_cover,
    office_caltech,
)
from unknot.experiments._plots import save

SOURCE_COUNTS = (2, 5, 8, 11, 14, 17, 20)
VARIANCES = (1.0, 0.3)
REGS = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
SIZE_STEPS = range(1, 9)
RUNS = {"smoke": 1, "quick": 1, "paper": 5}

UNADAPTED, ORACLE = "No adaptation", "Target only (oracle)"
METHODS: dict[str, Callable[..., Any]] = {
    UNADAPTED: BetaEM,  # any adapter is plain logistic regression when it gets no target
    "JCPOT-LP": JCPOT,
    "JCPOT-PT": partial(JCPOT, decoding="pt"),
    "OTDA-LP": OTDA,
    "OTDA-PT": partial(OTDA, decoding="pt"),
    "BetaEM": BetaEM,
    "BetaEM, plain": partial(BetaEM, calibrate=False),
    "BBSE": BBSE,
    "BetaKMM": BetaKMM,
    "MDACausal": MDACausal,
    "Scott et al.": Scott,
    ORACLE: target_only,
}
MEASURES = ("Accuracy", "Proportion error (L1/2)", "Seconds to fit and predict")
PUBLISHED = (
    {
        UNADAPTED: (0.839, 0.80, 0.79, 0.81, 0.83, 0.82, 0.80),
        "JCPOT-LP": (0.87, 0.878, 0.88, 0.874, 0.88, 0.878, 0.874),
        "JCPOT-PT": (0.78, 0.813, 0.78, 0.80, 0.77, 0.79, 0.86),
        "OTDA-LP": (0.69, 0.74, 0.65, 0.76, 0.75, 0.76, 0.79),
        "BetaEM, plain": (0.82, 0.84, 0.85, 0.83, 0.87, 0.86, 0.87),
        "MDACausal": (0.86, 0.866, 0.866, 0.867, 0.85, 0.86, 0.877),
        ORACLE: (0.854,) * 7,
    },
    {
        "JCPOT-LP": (0.039, 0.045, 0.027, 0.029, 0.035, 0.033, 0.034),
        "Scott et al.": (0.01, 0.044, 0.06, 0.10, 0.22, 0.033, 0.14),
    },
    {
        "JCPOT-LP": (0.31, 1.079, 1.766, 2.285, 3.296, 4.38, 4.722),
        "OTDA-LP": (0.515, 1.04, 1.622, 2.276, 2.978, 3.824, 4.488),
        "BetaEM, plain": (0.179, 0.174, 0.241, 0.314, 0.394, 0.458, 0.524),
        "BetaKMM": (16.057, 193.331, 119.859, 117.982, 190.623, 172.903, 209.53),
        "MDACausal": (1.413, 1.547, 1.840, 2.148, 2.596, 3.246, 3.797),
    },
)

Scores = dict[str, Floats]
"""For each method, an array of shape (columns, measures)."""


def reproduce_jcpot(out: Path, scale: str, data_dir: Path | None) -> str:
    """Write ``jcpot.md``, ``jcpot.json`` and the sensitivity figure, and return the Markdown."""
    seeds, data_dir = range(RUNS[scale]), data_dir or default_data_dir()
    parts = [f"# JCPOT: Redko et al. (2019)\n\nRuns behind each figure: {len(seeds)}."]
    record: dict[str, Any] = {"format_version": 1, "scale": scale, "measures": MEASURES}
    _score(METHODS, [[gaussians(2, 1.0, 0, 300, 300)]], "Compiling")

    for variance in VARIANCES:
        title = f"Gaussians of covariance {variance:g}·I"
        columns = [[gaussians(count, variance, seed) for seed in seeds] for count in SOURCE_COUNTS]
        record[title] = scores = _score(METHODS, columns, title)
        parts.append(f"## {title}, by number of sources")
        parts += [_table(m, SOURCE_COUNTS, scores, PUBLISHED[m]) for m in range(len(MEASURES))]

    real: dict[str, tuple[Sequence[str], Callable[[], Iterable[Sequence[LabelShiftTask]]]]] = {
        "MODIS land cover": (REGIONS, lambda: [[task] for task in land_cover(data_dir)]),
        "Cytometry of two patients": (
            PATIENTS,
            lambda: zip(*(cytometry(data_dir, seed) for seed in seeds), strict=True),
        ),
        "Four hospitals": (HOSPITALS, lambda: [[task] for task in hospitals(data_dir)]),
        "Office-Caltech with skewed classes": (
            OFFICE,
            lambda: zip(*(office_caltech(data_dir, seed) for seed in seeds), strict=True),
        ),
    }
    for title, (targets, load) in real.items():
        parts.append(f"## {title}, by target (a stand-in for the paper's satellite images)")
        try:
            record[title] = scores = _score(METHODS, list(load()), title)
        except MissingDataError as error:
            parts.append(f"Not run: {error}")
        else:
            parts += [_table(measure, targets, scores, {}) for measure in range(2)]

    record["Sensitivity"] = _sensitivity(seeds, out / "jcpot-sensitivity.png")
    parts.append("## Sensitivity, with four sources\n\n![Sensitivity](jcpot-sensitivity.png)")
    markdown = "\n\n".join(parts) + "\n"
    write_text(out / "jcpot.json", json.dumps(plain(record), indent=1))
    write_text(out / "jcpot.md", markdown)
    return markdown


def _score(
    methods: dict[str, Callable[..., Any]], columns: Sequence[Sequence[LabelShiftTask]], title: str
) -> Scores:
    means = [
        [
            np.mean([_run(name, make, task) for task in runs], axis=0)
            for name, make in methods.items()
        ]
        for runs in track(columns, title)
    ]
    return dict(zip(methods, np.swapaxes(means, 0, 1), strict=True))


def _run(name: str, make: Callable[..., Any], task: LabelShiftTask) -> tuple[float, float, float]:
    """The measures of one fit. All are NaN if it did not converge."""
    started = time.perf_counter()
    if name == ORACLE:
        return make(task), 0.0, time.perf_counter() - started
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        model = make().fit(
            task.X, task.y, None if name == UNADAPTED else task.X_target, task.domains
        )
    accuracy = model.score(task.X_target, task.y_target)
    seconds = time.perf_counter() - started
    if not getattr(model, "converged_", True):
        return np.nan, np.nan, np.nan
    size = max(task.y.max(), task.y_target.max()) + 1  # The sources may lack a class.
    estimate = np.bincount(task.y, minlength=size) / len(task.y)
    estimate[model.classes_] = getattr(model, "proportions_", estimate[model.classes_])
    truth = np.bincount(task.y_target, minlength=size) / len(task.y_target)
    return accuracy, np.abs(estimate - truth).sum() / 2, seconds


def _table(
    measure: int, columns: Sequence[object], scores: Scores, published: dict[str, Any]
) -> str:
    def line(name: str, values: Iterable[float]) -> str:
        cells = ("not converged" if np.isnan(value) else f"{value:.3f}" for value in values)
        return f"| {name} | {' | '.join(cells)} |"

    lines = [
        f"| {MEASURES[measure]} | {' | '.join(map(str, columns))} |",
        "|---" * (len(columns) + 1) + "|",
    ]
    for name, values in scores.items():
        lines.append(line(name, values[:, measure]))
        if name in published:
            lines.append(line(f"*{name}, published*", published[name]))
    return "\n".join(lines)


def _sensitivity(seeds: range, path: Path) -> dict[str, Scores]:
    """The supplement's Figure 1: JCPOT against ``reg``, and against the size of the samples."""
    decodings = {name: METHODS[name] for name in ("JCPOT-LP", "JCPOT-PT")}
    tasks = [gaussians(4, 1.0, seed) for seed in seeds]
    per_reg = [
        _score({name: partial(make, reg=reg) for name, make in decodings.items()}, [tasks], "reg")
        for reg in REGS
    ]
    by_reg = {name: np.vstack([scores[name] for scores in per_reg]) for name in decodings}
    growing = [[gaussians(4, 1.0, seed, 125 * k, 200 * k) for seed in seeds] for k in SIZE_STEPS]
    by_size = _score(decodings, growing, "Sample sizes")

    page = Figure(figsize=(9, 3.3), layout="constrained")
    left, right = page.subplots(1, 2, sharey=True)
    sizes = [500 * k for k in SIZE_STEPS]
    for axes, x, scores in ((left, REGS, by_reg), (right, sizes, by_size)):
        for name, values in scores.items():
            axes.plot(x, values[:, 0], ".-", label=name)
        axes.spines[["top", "right"]].set_visible(False)
    left.set(xscale="log", xlabel="reg, in median costs", ylabel="target accuracy")
    right.set(xlabel="source rows in all (the target has 0.4 times as many)")
    right.legend(frameon=False)
    save(page, path)
    return {"reg": by_reg, "size": by_size}
