"""Where training runs: a device and, under ``torchrun``, one of several processes."""

import atexit
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch import distributed as dist

from unknot._errors import InputError

CPU = torch.device("cpu")


@dataclass(frozen=True)
class Workers:
    """The processes that train one network together, as one of them sees it."""

    device: torch.device
    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls, device_name: str) -> "Workers":
        """Use the caller's process group, or start one if ``torchrun`` launched this process."""
        device = find_device(device_name)
        if not dist.is_available():
            return cls(device)
        if not dist.is_initialized() and dist.is_torchelastic_launched():
            if device.type == "cuda":
                torch.cuda.set_device(device)
            dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
            # A group cannot be started twice, so it stays for later fits.
            atexit.register(_leave)
        if dist.is_initialized():
            return cls(device, dist.get_rank(), dist.get_world_size())
        return cls(device)

    def average(self, loss: Tensor, trained: Sequence[nn.Parameter]) -> Tensor:
        """Average the gradients over all processes, in one message. Returns the mean loss.

        ``DistributedDataParallel`` allows one forward pass per backward pass, and several
        methods need more.
        """
        if self.size == 1:
            return loss.detach()
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in trained]
        flat = torch.cat([tensor.flatten() for tensor in (*gradients, loss.detach())])
        dist.all_reduce(flat)
        *means, mean_loss = (flat / self.size).split([*(p.numel() for p in trained), 1])
        for parameter, gradient, mean in zip(trained, gradients, means, strict=True):
            parameter.grad = gradient.copy_(mean.view(gradient.shape))
        return mean_loss[0].clone()

    def share(self, tensors: Iterable[Tensor]) -> None:
        """Give every process rank 0's values of these weights or buffers."""
        if self.size > 1:
            for tensor in tensors:
                sent = tensor.detach().contiguous()  # NCCL takes no other layout.
                dist.broadcast(sent, src=0)
                tensor.detach().copy_(sent)


def find_device(name: str) -> torch.device:
    """``"auto"`` is CUDA, else MPS, else the CPU. Under ``torchrun`` each rank has its own GPU."""
    launched = "LOCAL_RANK" in os.environ
    present: dict[str, Callable[[], bool]] = {
        "cuda": torch.cuda.is_available,
        "mps": lambda: torch.backends.mps.is_available() and not launched,
        "cpu": lambda: True,
    }
    if name == "auto":
        name = next(kind for kind, is_present in present.items() if is_present())
    kind, _, number = str(name).partition(":")
    count = torch.cuda.device_count() if kind == "cuda" and number else 1
    is_counted = not number or (number.isdigit() and int(number) < count)
    if kind not in present or not (present[kind]() and is_counted):
        raise InputError(f"The device {name!r} is not available. Use 'auto' or 'cpu'.")
    if name == "cuda":
        index = int(os.environ["LOCAL_RANK"]) if launched else torch.cuda.current_device()
        if index >= (count := torch.cuda.device_count()):
            raise InputError(
                f"Process {index} has no GPU: this machine has {count}. "
                f"Pass --nproc-per-node {count} to torchrun, or use the device 'cpu'."
            )
        return torch.device("cuda", index)
    return torch.device(name)


def _leave() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()
