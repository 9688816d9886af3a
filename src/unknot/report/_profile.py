"""Figures of a regressor's predictions, and of the errors along them."""

from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup

from unknot.report._figures import INK, LINE, SOURCE, TARGET, canvas, svg

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIZE = (4.4, 2.7)


def predictions(profile: Any) -> Markup:
    with canvas("predictions", _SIZE) as axes:
        for shares, colour in ((profile.source, SOURCE), (profile.target, TARGET)):
            axes.stairs(100 * shares, profile.edges, color=colour, fill=True, alpha=0.25)
            axes.stairs(100 * shares, profile.edges, color=colour, lw=1.3)
        axes.yaxis.set_major_formatter("{x:g}%")
        return _finished(axes, "Share of rows", "The predictions on the source and the target")


def errors(profile: Any) -> Markup:
    middles = (profile.edges[1:] + profile.edges[:-1]) / 2
    with canvas("errors", _SIZE) as axes:
        axes.axhline(0, color=LINE)
        axes.plot(middles, profile.source_errors, "o-", color=SOURCE, lw=1.4, ms=2.5)
        if profile.errors is not None and not np.isnan(profile.errors).all():
            middles = middles.reshape(len(profile.errors), -1).mean(axis=1)
            axes.plot(middles, profile.errors, "D-", color=INK, lw=1.2, ms=3.5)
            axes.plot(middles, profile.biases, "o--", color=TARGET, lw=1.2, ms=3)
        axes.set_xlim(profile.edges[0], profile.edges[-1])
        return _finished(axes, "Error", "The errors of low and of high predictions")


def _finished(axes: "Axes", name: str, description: str) -> Markup:
    axes.set(xlabel="Prediction", ylabel=name)
    axes.locator_params(nbins=5)
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.tick_params(labelsize=10, color=LINE)
    axes.grid(axis="y", color=LINE)
    axes.set_axisbelow(True)
    return svg(axes, description)
