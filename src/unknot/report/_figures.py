"""Matplotlib figures as inline SVG. Users' text stays text, and no global setting changes."""

import base64
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from markupsafe import Markup

from unknot._typing import Array, Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SOURCE, TARGET, INK, LINE = "#3d74b0", "#dd7718", "#1d2530", "#dde2e8"
CLASS_COLOURS = (
    "#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee",
    "#aa3377", "#ee8833", "#332288", "#44aa99", "#885533",
)  # fmt: skip
OTHER_CLASSES = "#b9c0c8"
_THUMBNAIL_SIDE = 128
_METADATA = ("Creator", "Date", "Format", "Type")
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": LINE,
}


@contextmanager
def canvas(name: str, size: tuple[float, float]) -> Iterator["Axes"]:
    from matplotlib import style
    from matplotlib.figure import Figure

    # The salt keeps ids apart between figures, and alike between runs.
    with style.context(["default", _STYLE | {"svg.hashsalt": name}]), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield Figure(figsize=size, layout="constrained").add_subplot()


def svg(axes: "Axes", description: str) -> Markup:
    from matplotlib.backends.backend_svg import FigureCanvasSVG

    text = io.StringIO()
    surface = FigureCanvasSVG(axes.get_figure(root=True))
    surface.print_figure(text, format="svg", metadata=dict.fromkeys(_METADATA))
    body = text.getvalue().partition("<svg ")[2]
    # Matplotlib's style rule for * would reach the whole page.
    body = body.replace("*{stroke-linejoin", ".unknot svg *{stroke-linejoin", 1)
    return Markup('<svg role="img" aria-label="{}" ').format(description) + Markup(body)


@dataclass(frozen=True)
class DomainMap:
    """Some rows of both domains on two axes."""

    source: Floats
    target: Floats
    source_classes: Ints
    target_classes: Ints
    pairs: tuple[Ints, Ints]
    """Source rows, and the target rows that they are transported to."""
    variance_shown: float

    @property
    def placed(self) -> list[list[list[float]]]:
        """Both sides' rows, in a box of 440 by 360."""
        both = np.vstack([self.source, self.target])
        box = (both - both.min(axis=0)) / (np.ptp(both, axis=0) + 1e-12) * [424, -344] + [8, 352]
        return [side.round(1).tolist() for side in np.split(box, [len(self.source)])]


def class_colours(shares: Sequence[float]) -> list[str]:
    """A colour of its own for each of the ten largest classes."""
    largest = sorted(np.argsort(shares, kind="stable")[-len(CLASS_COLOURS) :].tolist())
    own = dict(zip(largest, CLASS_COLOURS, strict=False))
    return [own.get(index, OTHER_CLASSES) for index in range(len(shares))]


def curves(history: Sequence[Mapping[str, float]], title: str, **colours: str) -> Markup:
    steps = [row["step"] for row in history]
    with canvas(title, (4.4, 2.8)) as axes:
        for name, colour in colours.items():
            axes.plot(steps, [row[name] for row in history], "o-", color=colour, lw=1.5, ms=3)
        axes.set(xlabel="Step", ylabel=title)
        axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
        axes.grid(axis="y", color=LINE)
        return svg(axes, f"{title} over the steps of training")


def thumbnail(pixels: Array) -> str:
    """A PNG as a data URL. Values that are not bytes are stretched from black to white."""
    from PIL import Image

    if pixels.dtype != np.uint8:
        above = pixels.astype(float) - pixels.min()
        pixels = (255 * above / (above.max() or 1)).astype(np.uint8)
    image = Image.fromarray(pixels)
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    image.save(png := io.BytesIO(), "PNG")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()


def shorten(name: str, most: int = 16) -> str:
    name = "".join(character for character in name if character.isprintable())
    return name if len(name) <= most else name[: most - 1] + "…"
