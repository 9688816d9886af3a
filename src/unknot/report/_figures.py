"""Matplotlib figures as inline SVG. Users' text stays text, and no global setting changes."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SOURCE, TARGET, INK, LINE = "#3d74b0", "#dd7718", "#1d2530", "#dde2e8"
CLASS_COLOURS = (
    "#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee",
    "#aa3377", "#ee8833", "#332288", "#44aa99", "#885533",
)  # fmt: skip
OTHER_CLASSES = "#b9c0c8"
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": LINE,
}


@contextmanager
def _canvas(name: str, size: tuple[float, float]) -> Iterator["Axes"]:
    from matplotlib import style
    from matplotlib.figure import Figure

    # The salt keeps ids apart between figures, and alike between runs.
    with style.context(["default", _STYLE | {"svg.hashsalt": name}]), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield Figure(figsize=size, layout="constrained").add_subplot()


def _svg(axes: "Axes", description: str) -> Markup:
    from matplotlib.backends.backend_svg import FigureCanvasSVG

    text = io.StringIO()
    canvas = FigureCanvasSVG(axes.get_figure(root=True))
    canvas.print_figure(text, format="svg", metadata=dict.fromkeys(_METADATA))
    body = text.getvalue().partition("<svg ")[2]
    # Matplotlib's style rule for * would reach the whole page.
    body = body.replace("*{stroke-linejoin", ".unknot svg *{stroke-linejoin", 1)
    return Markup('<svg role="img" aria-label="{}" ').format(description) + Markup(body)


_METADATA = ("Creator", "Date", "Format", "Type")


def domain_map(view: Mapping[str, Any]) -> Markup:
    source, target = np.array(view["source"]), np.array(view["target"])
    rows, columns = np.array(view["pairs"]).T
    with _canvas("domains", (4.4, 3.6)) as axes:
        axes.plot(*source.T, "o", color=SOURCE, ms=3.5, mew=0, alpha=0.6)
        axes.plot(*target.T, "o", color=TARGET, ms=3.5, mew=0, alpha=0.6)
        axes.plot(*np.stack([source[rows].T, target[columns].T], 1), color=INK, lw=0.5, alpha=0.45)
        axes.set_axis_off()
        return _svg(axes, "Source and target rows, with lines between transported pairs")


def class_map(view: Mapping[str, Any], colours: Sequence[str]) -> Markup:
    with _canvas("classes", (4.4, 3.6)) as axes:
        for side, look in (("source", {"mfc": "none", "mew": 0.7}), ("target", {"mew": 0})):
            points, shades = np.array(view[side]), np.array(colours)[view[f"{side}_classes"]]
            for shade in dict.fromkeys(colours):
                axes.plot(*points[shades == shade].T, "o", color=shade, ms=3.8, alpha=0.8, **look)
        axes.set_axis_off()
        return _svg(axes, "The same rows, coloured by class")


def class_colours(shares: Sequence[float]) -> list[str]:
    """A colour of its own for each of the ten largest classes."""
    largest = sorted(np.argsort(shares, kind="stable")[-len(CLASS_COLOURS) :].tolist())
    own = dict(zip(largest, CLASS_COLOURS, strict=False))
    return [own.get(index, OTHER_CLASSES) for index in range(len(shares))]


def accuracy_by_group(by: Mapping[str, Any], source_accuracy: float) -> Markup:
    groups = by["groups"]
    at = np.arange(len(groups))
    value, low, high = (
        100 * np.array([group["estimated_accuracy"][key] for group in groups])
        for key in ("value", "low", "high")
    )
    truth = 100 * np.array([group["target_accuracy"] for group in groups], float)
    with _canvas("groups", (7, 3.2)) as axes:
        axes.axhline(100 * source_accuracy, color=SOURCE, lw=1.2, ls="--")
        axes.vlines(at, low, high, color=TARGET, lw=min(7, 250 / len(at)), alpha=0.35)
        axes.plot(
            at,
            value,
            "o-" if by["ordered"] else "o",
            color=TARGET,
            lw=1.2,
            ms=min(6, 250 / len(at)),
        )
        axes.plot(at, truth, "_", color=INK, ms=min(14, 400 / len(at)), mew=2)
        ticks = at[:: -(-len(at) // 12)]
        names = [_shorten(groups[index]["name"]) for index in ticks]
        crowded = sum(map(len, names)) > 50
        axes.set_xticks(ticks, names, rotation=30 * crowded, ha="right" if crowded else "center")
        axes.set_xlim(-0.5, len(at) - 0.5)
        axes.set_ylabel("Accuracy, %")
        axes.grid(axis="y", color=LINE)
        return _svg(axes, "Accuracy in each group")


def _shorten(name: str) -> str:
    name = "".join(character for character in name if character.isprintable())
    return name if len(name) <= 16 else name[:15] + "…"
