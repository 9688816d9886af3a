"""Markdown tables of an experiment's results."""

import numpy as np
from scipy import stats

from unknot.experiments._experiment import FIGURES, Experiment
from unknot.experiments._results import Cell, Results, cells, entanglement_and_accuracy, in_units

_LEGEND = (
    "Mean ± standard deviation over seeds, on the test splits after the last step. "
    "**Bold**: positive transfer, a higher mean than `erm` in that row. "
    "†: an oracle, trained with the help of target labels. "
    "Every figure that involves the target's classes is scored with target labels."
)


def markdown(experiment: Experiment, results: Results) -> str:
    parts = [f"# {experiment.title}", _LEGEND]
    for figure in experiment.report:
        parts += [f"## {FIGURES[figure].capitalize()}", _table(results, figure)]
    parts += [*_correlation(results), *_failures(results)]
    return "\n\n".join(parts) + "\n"


def _table(results: Results, figure: str) -> str:
    columns = list(dict.fromkeys(column for row in results.values() for column in row))
    lines = [["Scenario, network", *columns], ["---"] * (1 + len(columns))]
    for title, row in results.items():
        texts = {column: _text(cell, figure, _baseline(row)) for column, cell in row.items()}
        lines.append([title, *(texts.get(column, "") for column in columns)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _baseline(row: dict[str, Cell]) -> float:
    """The best source-only accuracy in the row. Without one, nothing counts as a gain."""
    sources = [cell for cell in row.values() if cell.finished and cell.runs[0].method == "erm"]
    return max((cell.by_seed("target_accuracy").mean() for cell in sources), default=np.inf)


def _text(cell: Cell, figure: str, baseline: float) -> str:
    if not cell.finished:
        if not cell.failed:
            return "not run"
        return "no data" if cell.failed[0][1].missing_data else "failed"
    values = in_units(figure, cell.by_seed(figure))
    digits = 1 if figure.endswith("accuracy") else 2
    text = f"{values.mean():.{digits}f}"
    if len(values) > 1:
        text += f" ± {values.std(ddof=1):.{digits}f}"
    if cell.oracle:
        text += " †"
    elif figure == "target_accuracy" and cell.by_seed(figure).mean() > baseline:
        text = f"**{text}**"
    if len(cell.finished) < len(cell.runs):
        text += f" ({len(cell.finished)} of {len(cell.runs)} runs)"
    if figure == "target_accuracy" and cell.published is not None:
        text += f" (paper: {cell.published:.1f})"
    return text


def _correlation(results: Results) -> list[str]:
    outcomes = [outcome for cell in cells(results) for _, outcome in cell.finished]
    entanglement, accuracy = entanglement_and_accuracy(outcomes)
    if len(outcomes) < 5 or not (np.ptp(entanglement) and np.ptp(accuracy)):
        return []
    return [
        f"Over these {len(outcomes)} runs, label entanglement correlates with target accuracy at "
        f"{stats.pearsonr(entanglement, accuracy).statistic:.2f} (Pearson) and "
        f"{stats.spearmanr(entanglement, accuracy).statistic:.2f} (Spearman)."
    ]


def _failures(results: Results) -> list[str]:
    reasons: dict[str, list[str]] = {}
    for cell in cells(results):
        for run, outcome in cell.failed:
            name = run.scenario if outcome.missing_data else run.name
            reasons.setdefault(" ".join(str(outcome.error).split()), []).append(f"`{name}`")
    lines = [f"- {', '.join(dict.fromkeys(names))}: {why}" for why, names in reasons.items()]
    return ["## Runs without a result", "\n".join(lines)] if lines else []
