"""Self-contained HTML pages."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from unknot._typing import Array
from unknot._version import __version__
from unknot.report import _figures, _numbers, _over_time, _profile

if TYPE_CHECKING:
    import jinja2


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


def render(template: str, *, whole: bool = False, **context: Any) -> str:
    """A ``whole`` page, or its body for a notebook. The template reads the results as they are."""
    return _environment().get_template(template).render(context, whole=whole)


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("unknot.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"version": __version__, "figures": _figures, "over_time": _over_time}
    environment.globals |= {"profile": _profile, "METRIC_NAMES": _numbers.METRIC_NAMES}
    environment.filters |= {
        "percent": _numbers.percent,
        "amount": _numbers.amount,
        "points": _numbers.points,
        "number": _numbers.number,
        "term": lambda value: "–" if value is None or math.isnan(value) else f"{float(value):.3f}",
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
