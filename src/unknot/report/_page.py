"""Self-contained HTML pages, drawn from plain records alone."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import jinja2

from unknot._version import __version__
from unknot.report import _figures, _words

Record = Mapping[str, Any]


def render_adaptation(summary: Record, view: Record | None = None) -> str:
    """The page for ``unknot adapt``. ``view`` holds the points of the map."""
    figures = None
    if view:
        colours = _figures.class_colours(list(summary["source_proportions"].values()))
        figures = {
            "domains": _figures.domain_map(view),
            "classes": _figures.class_map(view, colours),
            "colours": dict(zip(summary["classes"], colours, strict=True)),
            "variance_shown": view["variance_shown"],
        }
    return _render("adapt.html", s=summary, verdict=_words.verdict(summary), map=figures)


def render_outputs(summary: Record) -> str:
    """The page for ``unknot diagnose``."""
    plot = summary["by"] and _figures.accuracy_by_group(summary["by"], summary["source_accuracy"])
    return _render("diagnose.html", s=summary, verdict=_words.verdict(summary), plot=plot)


def render_diagnosis(diagnosis: Record, *, fragment: bool = False) -> str:
    """The page for ``Diagnosis.to_dict()``, or with ``fragment`` its body for a notebook."""
    return _render("bound.html", d=diagnosis, fragment=fragment)


def _render(template: str, fragment: bool = False, **context: Any) -> str:
    return _environment().get_template(template).render(fragment=fragment, **context)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("unknot.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"version": __version__, "OTHER_CLASSES": _figures.OTHER_CLASSES}
    environment.filters |= {
        "percent": _words.percent,
        "span": _words.span,
        "measured_range": _words.measured_range,
        "number": _number,
        "term": lambda value: "–" if value is None else f"{float(value):.3f}",
        "thousands": "{:,}".format,
        "css": lambda fraction: f"{100 * min(max(fraction, 0), 1):.2f}%",
        "outline": _outline,
        "largest": _largest,
    }
    return environment


def _visible(value: Any) -> Any:
    """Control characters and undecodable bytes have no place in a page."""
    if type(value) is not str or value.isprintable():
        return value
    return "".join(c if c.isprintable() or c.isspace() else "\ufffd" for c in value)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"


def _outline(histogram: Sequence[float], tallest: float) -> str:
    """An SVG path of steps, one unit wide each and at most 100 high."""
    steps = "".join(f"V{100 - 96 * height / tallest:.1f}h1" for height in histogram)
    return f"M0 100{steps}V100"


def _largest(sizes: Sequence[float], most: int) -> list[int]:
    """The positions of the ``most`` largest sizes, in their own order."""
    return sorted(sorted(range(len(sizes)), key=lambda index: -sizes[index])[:most])
