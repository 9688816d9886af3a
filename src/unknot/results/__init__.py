"""`Assessment`, the one result of every front, and the verdict that is read from it."""

from unknot.results._assessment import Assessment
from unknot.results._counting import counted, counted_errors, with_few_labels
from unknot.results._facts import Grouping
from unknot.results._profile import Profile
from unknot.results._steps import Commands
from unknot.results._verdict import Verdict

__all__ = [
    "Assessment",
    "Commands",
    "Grouping",
    "Profile",
    "Verdict",
    "counted",
    "counted_errors",
    "with_few_labels",
]
