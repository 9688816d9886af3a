"""The page for ``unknot adapt`` on images, with training curves and thumbnails."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from PIL import Image

from unknot._typing import Array
from unknot.report import _words
from unknot.report._figures import INK, LINE, SOURCE, TARGET, _canvas, _svg
from unknot.report._page import _render

_THUMBNAIL_SIDE = 96


def render_images(summary: Mapping[str, Any], pairs: Sequence[Sequence[Array]]) -> str:
    """``pairs`` holds the source and target image of the diagnosis's first entangled pairs."""
    history = summary["history"]
    return _render(
        "images.html",
        s=summary,
        verdict=_words.verdict(summary),
        loss=_curves(history, "Training loss", {"loss": INK}),
        terms=_curves(history, "Risk", {"source_risk": SOURCE, "marginal_distance": TARGET}),
        thumbnails=[[_thumbnail(image) for image in pair] for pair in pairs],
    )


def _curves(history: Sequence[Mapping[str, float]], title: str, colours: dict[str, str]) -> Markup:
    steps = [row["step"] for row in history]
    with _canvas(title, (4.4, 2.8)) as axes:
        for name, colour in colours.items():
            axes.plot(steps, [row[name] for row in history], "o-", color=colour, lw=1.5, ms=3)
        axes.set(xlabel="Step", ylabel=title)
        axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
        axes.grid(axis="y", color=LINE)
        return _svg(axes, f"{title} over the steps of training")


def _thumbnail(pixels: Array) -> str:
    """A PNG as a data URL. Values that are not bytes are stretched from black to white."""
    if pixels.dtype != np.uint8:
        above = pixels.astype(float) - pixels.min()
        pixels = (255 * above / (above.max() or 1)).astype(np.uint8)
    image = Image.fromarray(pixels)
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    image.save(png := io.BytesIO(), "PNG")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
