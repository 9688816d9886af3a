"""How results are drawn: as text, pages, frames and plots. It imports no result type.

Matplotlib, Jinja and Polars load when something is first drawn with them.
"""

from unknot.report._comparison import Comparison, Line
from unknot.report._figures import DomainMap
from unknot.report._numbers import METRIC_NAMES, figure, percent, points, span
from unknot.report._page import Example, Pictures, render
from unknot.report._readable import Readable

__all__ = [
    "METRIC_NAMES",
    "Comparison",
    "DomainMap",
    "Example",
    "Line",
    "Pictures",
    "Readable",
    "figure",
    "percent",
    "points",
    "render",
    "span",
]
