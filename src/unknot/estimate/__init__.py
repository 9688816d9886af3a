"""The policy, and the metrics and ranges that it gives, with a few labels or none."""

from unknot.estimate._alerts import Alert
from unknot.estimate._assessment import Assessment
from unknot.estimate._explanation import Attribution, Effect, Segment
from unknot.estimate.few_labels._picking import Picked
from unknot.outcomes._metrics import METRICS

__all__ = ["METRICS", "Alert", "Assessment", "Attribution", "Effect", "Picked", "Segment"]
