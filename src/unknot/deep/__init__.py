"""Domain adaptation with neural networks. Needs PyTorch: ``pip install 'unknot[deep]'``."""

import sys

try:
    import torch
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "Images, encoders and neural networks need PyTorch: pip install 'unknot[deep]'.",
        name="torch",
    ) from error

from unknot.deep._adapter import DeepAdapter
from unknot.deep._monitor import BoundMonitor
from unknot.deep.encoders._encoder import Encoder
from unknot.deep.losses._wasserstein import wasserstein_loss
from unknot.deep.methods._base import Method, Step
from unknot.deep.training._trainer import TrainingError

__all__ = [
    "BoundMonitor",
    "DeepAdapter",
    "Encoder",
    "Method",
    "Step",
    "TrainingError",
    "wasserstein_loss",
]

# On macOS each of the two has its own OpenMP, and the threads of the one loaded second crash.
_first = next(name for name in list(sys.modules) if name in ("lightgbm", "torch"))
if sys.platform == "darwin" and _first == "lightgbm":
    torch.set_num_threads(1)
