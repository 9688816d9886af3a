"""Figures and the HTML page, drawn from saved results only."""

from unknot.report._images import render_images
from unknot.report._page import render_adaptation, render_diagnosis, render_outputs
from unknot.report._words import measured_range, percent, span, verdict

__all__ = [
    "measured_range",
    "percent",
    "render_adaptation",
    "render_diagnosis",
    "render_images",
    "render_outputs",
    "span",
    "verdict",
]
