"""How results are drawn: as text, pages, frames and plots. It imports no result type.

Matplotlib, Jinja and Polars load when something is first drawn with them.
"""

from unknot.report._comparison import Comparison, Line
from unknot.report._figures import DomainMap
from unknot.report._numbers import (
    ERROR_NAMES,
    METRIC_NAMES,
    amount,
    amounts,
    figure,
    percent,
    points,
    span,
)
from unknot.report._page import Example, Pictures, render
from unknot.report._readable import Readable

__all__ = [
    "ERROR_NAMES",
    "METRIC_NAMES",
    "Comparison",
    "DomainMap",
    "Example",
    "Line",
    "Pictures",
    "Readable",
    "amount",
    "amounts",
    "figure",
    "percent",
    "points",
    "render",
    "span",
]
