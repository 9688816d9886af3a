"""The typed summary, and the words, figures and pages that are drawn from it."""

from unknot.report._figures import DomainMap
from unknot.report._monitor_verdict import MonitorVerdict
from unknot.report._monitoring import findings_of, summarise
from unknot.report._numbers import METRIC_NAMES, percent, points, span
from unknot.report._page import Example, Pictures, render, render_diagnosis
from unknot.report._steps import NextStep
from unknot.report._summary import (
    Accuracy,
    Change,
    Column,
    Findings,
    Group,
    Grouping,
    Interval,
    Scores,
    Source,
    Summary,
    Words,
)
from unknot.report._verdict import Verdict

__all__ = [
    "METRIC_NAMES",
    "Accuracy",
    "Change",
    "Column",
    "DomainMap",
    "Example",
    "Findings",
    "Group",
    "Grouping",
    "Interval",
    "MonitorVerdict",
    "NextStep",
    "Pictures",
    "Scores",
    "Source",
    "Summary",
    "Verdict",
    "Words",
    "findings_of",
    "percent",
    "points",
    "render",
    "render_diagnosis",
    "span",
    "summarise",
]
