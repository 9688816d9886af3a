"""The settings of a training run."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

PROTOCOLS = ("paper", "standardised")
SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda progress: 1.0,
    "cosine": lambda progress: (
        min(1.0, 0.1 + 30 * progress) * (1 + math.cos(math.pi * progress)) / 2
    ),
}


class Stream(IntEnum):
    """Separate streams of randomness. Checkpoints rely on the numbers."""

    SOURCE, TARGET, STEP, REVIEW, RECORD, LOAD = range(1, 7)


@dataclass(frozen=True)
class Plan:
    """Everything about a run but its network, method and data, with every default resolved."""

    steps: int
    steps_per_epoch: int
    record_every: int
    batch_size: int
    learning_rate: float
    schedule: str
    seed: int
    shuffle: bool
    restarts_each_epoch: bool
    """Whether the rows that an epoch leaves unread are skipped."""
    mixed_precision: bool
