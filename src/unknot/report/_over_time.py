"""Figures of groups of rows, side by side or over time."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from markupsafe import Markup

from unknot._interval import Interval
from unknot._typing import Floats
from unknot.report._comparison import Comparison
from unknot.report._figures import INK, LINE, SOURCE, TARGET, canvas, shorten, svg

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LIMIT = "#c0392b"
_SIZE, _CROWDED, _LEAST_SPAN = (4.4, 2.5), 16, 10
_AXIS_CHARACTERS = 40


def by_group(table: Comparison, is_ordered: bool, limits: Sequence[float] = ()) -> Markup:
    """Each line's estimate and measurement, the source's value, and a ring for any remark."""
    lines, at = table.lines, np.arange(len(table.lines))
    value, low, high = _columns([line.estimated for line in lines])
    measured = _columns([line.measured for line in lines])
    fired = np.array([bool(line.remark) for line in lines])
    size = float(np.clip(120 / len(at), 2.5, 6))
    with canvas(table.title, _SIZE) as axes:
        if lines[0].source is not None:
            axes.axhline(100 * lines[0].source, color=SOURCE, lw=1.1, ls="--")
        for limit in limits:
            axes.axhline(100 * limit, color=LIMIT, lw=1.1)
        if is_ordered and len(at) > 1:
            axes.fill_between(at, low, high, color=TARGET, alpha=0.22, lw=0)
            axes.plot(value, "o-", color=TARGET, lw=1.4, ms=size * (len(at) <= 2 * _CROWDED), mew=0)
        else:
            axes.vlines(at, low, high, color=TARGET, lw=1.2 * size, alpha=0.35)
            axes.plot(value, "o", color=TARGET, ms=size, mew=0)
        axes.vlines(at, measured[1], measured[2], color=INK, lw=0.9)
        axes.plot(at, measured[0], "D", color=INK, ms=0.75 * size, mew=0)
        best = np.where(np.isnan(measured[0]), value, measured[0])
        axes.plot(at[fired], best[fired], "o", color=LIMIT, mfc="none", ms=1.9 * size, mew=1)
        _frame(axes, [shorten(line.name) for line in lines], is_ordered)
        return svg(axes, table.title)


def _columns(figures: Sequence[Interval | None]) -> Floats:
    return 100 * np.array([(f.value, f.low, f.high) if f else (np.nan,) * 3 for f in figures]).T


def _frame(axes: "Axes", names: list[str], is_ordered: bool) -> None:
    fitting = max(_AXIS_CHARACTERS // (max(map(len, names)) + 2), 2)
    # Sites have no order to read between the ticks, so more of them are named, at a slant.
    slanted = not is_ordered and len(names) > fitting
    step = -(-len(names) // (_CROWDED if slanted else fitting))
    ticks = np.arange(len(names))[::-step][::-1]
    labels = [names[index] for index in ticks]
    axes.set_xticks(ticks, labels, rotation=40 * slanted, ha="right" if slanted else "center")
    axes.set_xlim(-0.4, len(names) - 0.6)
    # A narrow scale would make noise look like a fall.
    low, high = axes.get_ylim()
    spare = max(_LEAST_SPAN - (high - low), 0) / 2
    axes.set_ylim(max(low - spare, -1), min(high + spare, 101))
    axes.yaxis.set_major_formatter("{x:g}%")
    axes.locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10])
    axes.tick_params(labelsize=10, color=LINE)
    axes.grid(axis="y", color=LINE)
    axes.set_axisbelow(True)
