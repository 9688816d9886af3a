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
_AXIS_CHARACTERS, _DENSE = 40, 60


def by_group(table: Comparison, is_ordered: bool, limits: Sequence[float] = ()) -> Markup:
    """Each line's estimate and measurement, the source's value, and a ring for any remark."""
    lines, at = table.lines, np.arange(len(table.lines))
    unit = 100 if table.are_shares else 1
    value, low, high = unit * _columns([line.estimated for line in lines])
    measured = unit * _columns([line.measured for line in lines])
    fired = np.array([bool(line.remark) for line in lines])
    is_dense = is_ordered and np.sum(~np.isnan(measured[0])) > max(_DENSE, len(at) / 2)
    size = float(np.clip(120 / len(at), 2.5, 6))
    with canvas(table.title, _SIZE) as axes:
        if lines[0].source is not None:
            axes.axhline(unit * lines[0].source, color=SOURCE, lw=1.1, ls="--")
        for limit in limits:
            axes.axhline(unit * limit, color=LIMIT, lw=1.1)
        if is_ordered and len(at) > 1:
            axes.fill_between(at, low, high, color=TARGET, alpha=0.22, lw=0)
            axes.plot(value, color=TARGET, lw=0.6 if is_dense else 1.4)
            # A period between labelled ones has no line or band to be seen by.
            is_gap = np.isnan(np.r_[np.nan, value, np.nan])
            lone = at[is_gap[:-2] & ~is_gap[1:-1] & is_gap[2:]]
            marked = at if len(at) <= 2 * _CROWDED else lone
            axes.plot(marked, value[marked], "o", color=TARGET, ms=size, mew=0)
            axes.vlines(lone, low[lone], high[lone], color=TARGET, lw=1.2 * size, alpha=0.35)
        else:
            axes.vlines(at, low, high, color=TARGET, lw=1.2 * size, alpha=0.35)
            axes.plot(value, "o", color=TARGET, ms=size, mew=0)
        if is_dense:
            axes.fill_between(at, measured[1], measured[2], color=INK, alpha=0.15, lw=0)
            axes.plot(measured[0], color=INK, lw=0.6)
        else:
            axes.vlines(at, measured[1], measured[2], color=INK, lw=0.9)
            axes.plot(at, measured[0], "D", color=INK, ms=0.75 * size, mew=0)
        best = np.where(np.isnan(measured[0]), value, measured[0])
        axes.plot(at[fired], best[fired], "o", color=LIMIT, mfc="none", ms=1.9 * size, mew=1)
        _frame(axes, [shorten(line.name) for line in lines], is_ordered)
        # A narrow scale would make noise look like a change.
        bottom, top = axes.get_ylim()
        if table.are_shares:
            spare = max(_LEAST_SPAN - (top - bottom), 0) / 2
            axes.set_ylim(max(bottom - spare, -1), min(top + spare, 101))
            axes.yaxis.set_major_formatter("{x:g}%")
        else:
            # The range of a period with a row or two must not flatten all the others.
            usual = np.nanmedian(np.r_[0, high - low, measured[2] - measured[1]])
            shown = np.r_[0, best, limits, lines[0].source or 0]
            reach = np.nanmax(shown) - np.nanmin(shown) + usual
            bottom, top = max(bottom, np.nanmin(shown) - reach), min(top, np.nanmax(shown) + reach)
            spare = (top - bottom) / 20  # The automatic margins were for the widest range.
            bottom, top = max(bottom, axes.dataLim.y0 - spare), min(top, axes.dataLim.y1 + spare)
            axes.set_ylim(0 if axes.dataLim.y0 >= 0 else bottom, max(top, 0))
        return svg(axes, table.title)


def _columns(figures: Sequence[Interval | None]) -> Floats:
    return np.array([(f.value, f.low, f.high) if f else (np.nan,) * 3 for f in figures]).T


def _frame(axes: "Axes", names: list[str], is_ordered: bool) -> None:
    fitting = max(_AXIS_CHARACTERS // (max(map(len, names)) + 2), 2)
    # Sites have no order to read between the ticks, so more of them are named, at a slant.
    slanted = not is_ordered and len(names) > fitting
    step = -(-len(names) // (_CROWDED if slanted else fitting))
    ticks = np.arange(len(names))[::-step][::-1]
    labels = [names[index] for index in ticks]
    axes.set_xticks(ticks, labels, rotation=40 * slanted, ha="right" if slanted else "center")
    axes.set_xlim(-0.4, len(names) - 0.6)
    axes.locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10])
    axes.tick_params(labelsize=10, color=LINE)
    axes.grid(axis="y", color=LINE)
    axes.set_axisbelow(True)
