"""What is predicted: its calibration, the rival guesses of it, and its metrics."""

from unknot.outcomes._batch import Batch
from unknot.outcomes._metrics import Metrics, label_mass, spanning

__all__ = ["Batch", "Metrics", "label_mass", "spanning"]
