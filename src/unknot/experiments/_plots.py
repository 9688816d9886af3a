"""Plots of an experiment's results. They use no pyplot, so no backend is chosen."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unknot._atomic import replacing
from unknot.experiments._datasets import Split
from unknot.experiments._experiment import FIGURES
from unknot.experiments._results import Cell, Results, entanglement_and_accuracy, in_units


def curves(results: Results, figures: tuple[str, ...]) -> Figure:
    """A panel for each row and figure: the mean over runs by epoch, with one standard deviation."""
    rows = {title: row for title, row in results.items() if any(c.finished for c in row.values())}
    colours = _colours(results)
    # One method's risks and distances share a unit, and the point is to compare them.
    is_overlaid = len(colours) == 1 and not any(name.endswith("accuracy") for name in figures)
    width = 1 if is_overlaid else len(figures)
    page = Figure(figsize=(4.2 * width + 2.8, 2.9 * len(rows)), layout="constrained")
    panels = page.subplots(len(rows), width, squeeze=False)
    for (title, row), line in zip(rows.items(), panels, strict=True):
        finished = {column: cell for column, cell in row.items() if cell.finished}
        for index, figure in enumerate(figures):
            axes = line[index % width]
            for column, cell in finished.items():
                if is_overlaid:
                    _curve(axes, cell, figure, FIGURES[figure], f"C{index}")
                else:
                    _curve(axes, cell, figure, _label(column, cell), colours[column])
            axes.set(xlabel="epoch", ylabel="Euclidean loss" if is_overlaid else FIGURES[figure])
            axes.spines[["top", "right"]].set_visible(False)
        line[0].set_title(title, loc="left", fontsize="medium")
        line[-1].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    return page


def scatter(results: Results) -> Figure:
    """Target accuracy against entanglement, a point for each run."""
    page = Figure(figsize=(6.8, 4), layout="constrained")
    axes = page.subplots()
    for column, colour in _colours(results).items():
        cells = [row[column] for row in results.values() if column in row and row[column].finished]
        if cells:
            x, y = entanglement_and_accuracy([o for cell in cells for _, o in cell.finished])
            marker = "x" if cells[0].oracle else "o"
            axes.scatter(x, 100 * y, 20, colour, marker=marker, label=_label(column, cells[0]))
    axes.set(xlabel=FIGURES["label_entanglement"], ylabel=FIGURES["target_accuracy"])
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    return page


def pairs(source: Split, target: Split, rows: list[list[int]]) -> Figure:
    """Each entangled source image above the target image that transport joins it to."""
    page = Figure(figsize=(1.1 * len(rows) + 0.5, 2.9), layout="constrained")
    panels = page.subplots(2, len(rows), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for side, (name, split) in enumerate({"source": source, "target": target}.items()):
        for axes, pair in zip(panels[side], rows, strict=True):
            axes.imshow(split.images[pair[side]], cmap="gray", vmin=0, vmax=255)
            axes.set_title(f"class {split.labels[pair[side]]}", fontsize="small")
        panels[side, 0].set_ylabel(name)
    return page


def save(page: Figure, path: Path) -> None:
    with replacing(path) as scratch:
        page.savefig(scratch, dpi=130)


def _curve(axes: Axes, cell: Cell, figure: str, label: str, colour: str) -> None:
    histories = [outcome.history for _, outcome in cell.finished]
    steps = list(zip(*histories, strict=False))  # Pooled scenarios may differ in length.
    epochs = [rows[0]["epoch"] or 0.0 for rows in steps]
    values = in_units(
        figure, np.array([[row.get(figure) for row in rows] for rows in steps], float)
    )
    mean, spread = values.mean(1), values.std(1, ddof=min(1, len(histories) - 1))
    axes.plot(epochs, mean, ".--" if cell.oracle else ".-", color=colour, label=label)
    axes.fill_between(epochs, mean - spread, mean + spread, color=colour, alpha=0.15, linewidth=0)


def _colours(results: Results) -> dict[str, str]:
    columns = dict.fromkeys(column for row in results.values() for column in row)
    return {column: f"C{index}" for index, column in enumerate(columns)}


def _label(column: str, cell: Cell) -> str:
    return f"{column} (oracle)" if cell.oracle else column
