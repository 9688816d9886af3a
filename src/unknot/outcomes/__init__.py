"""What is predicted: its calibration, the rival guesses of it, and its metrics."""

from unknot.outcomes._amounts import Amounts
from unknot.outcomes._batch import Batch
from unknot.outcomes._metrics import Metrics, label_mass, spanning

__all__ = ["Amounts", "Batch", "Metrics", "label_mass", "spanning"]
