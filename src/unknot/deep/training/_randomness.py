"""Seeding that leaves the caller's generators as they were."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch.backends import cudnn

# Dropout and initialisers draw from PyTorch's global generator, which threads share.
_generator_lock = threading.RLock()


@contextmanager
def seeded(device: torch.device, *key: int) -> Iterator[None]:
    """Make PyTorch's draws inside the block a function of ``key`` alone.

    Each training step has its own key, so a resumed run needs no saved generator state.
    """
    seed = int(np.random.SeedSequence(key).generate_state(1)[0])
    accelerators = [] if device.type == "cpu" else [device]
    kind = device.type if accelerators else "cuda"
    with _generator_lock, torch.random.fork_rng(accelerators, device_type=kind):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        elif device.type == "mps":
            torch.mps.manual_seed(seed)
        # cuDNN's fastest gradients add up in no fixed order, and training amplifies the rounding.
        before, cudnn.deterministic = cudnn.deterministic, True
        try:
            yield
        finally:
            cudnn.deterministic = before
