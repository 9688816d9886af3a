"""Self-contained HTML pages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import jinja2

from unknot._typing import Array
from unknot._version import __version__
from unknot.report import _figures, _numbers, _over_time
from unknot.report._monitor_verdict import MonitorVerdict
from unknot.report._steps import FAULTS
from unknot.report._summary import Summary
from unknot.report._verdict import Verdict


class Example(NamedTuple):
    pixels: Array
    name: str
    caption: str


@dataclass(frozen=True)
class Pictures:
    """What a page shows of single rows, which a summary does not hold."""

    map: _figures.DomainMap | None = None
    pairs: Sequence[tuple[Array, Array]] = ()
    """The source and target image of each of the diagnosis's first entangled pairs."""
    examples: Mapping[str, Sequence[Example]] = field(default_factory=dict)
    """Rows of images, each under its heading."""
    texts: Sequence[tuple[str, str]] = ()
    """How a prediction changed, and its row's text."""

    def without_examples(self) -> "Pictures":
        """Only the map stays, unless its two axes hold so much that its points are the rows."""
        return Pictures(self.map if self.map and self.map.variance_shown < 0.95 else None)


def render(summary: Summary, pictures: Pictures | None = None) -> str:
    """The page of the summary's command."""
    verdict = (MonitorVerdict if summary.command == "diagnose" else Verdict)(summary)
    context: dict[str, Any] = {"s": summary, "verdict": verdict, "pictures": pictures or Pictures()}
    return _render(f"{summary.command}.html", **context)


def render_diagnosis(diagnosis: Mapping[str, Any], *, fragment: bool = False) -> str:
    """The page for ``Diagnosis.to_dict()``, or with ``fragment`` its body for a notebook."""
    return _render("bound.html", d=diagnosis, fragment=fragment)


def _render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render({"fragment": False} | context)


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
    environment.globals |= {"version": __version__, "figures": _figures, "FAULTS": FAULTS}
    environment.globals["METRIC_NAMES"] = _numbers.METRIC_NAMES
    environment.globals["over_time"] = _over_time
    environment.filters |= {
        "percent": _numbers.percent,
        "span": _numbers.span,
        "points": _numbers.points,
        "number": _numbers.number,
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


def _outline(histogram: Sequence[float], tallest: float) -> str:
    """An SVG path of steps, one unit wide each and at most 100 high."""
    steps = "".join(f"V{100 - 96 * height / tallest:.1f}h1" for height in histogram)
    return f"M0 100{steps}V100"


def _largest(sizes: Sequence[float], most: int) -> list[int]:
    """The positions of the ``most`` largest sizes, in their own order."""
    return sorted(sorted(range(len(sizes)), key=lambda index: -sizes[index])[:most])
