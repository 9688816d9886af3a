"""The batches of a run, loaded ahead of the device."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from unknot.deep.data._inputs import Domain
from unknot.deep.data._sampling import RowOrder
from unknot.deep.methods._base import TrainingBatch
from unknot.deep.training._plan import Plan, Stream
from unknot.deep.training._randomness import seeded
from unknot.deep.training._workers import CPU, Workers


class Batches(Dataset[dict[str, Tensor]]):
    """One process's rows for each step, as a function of the seed and the step's number."""

    def __init__(self, source: Domain, target: Domain | None, plan: Plan, workers: Workers) -> None:
        self.plan, self.workers = plan, workers
        epoch = plan.steps_per_epoch * plan.batch_size * workers.size
        per_pass = epoch if plan.restarts_each_epoch else None
        sides = {"source": (source, Stream.SOURCE), "target": (target, Stream.TARGET)}
        self._sides = {
            name: (domain, RowOrder(len(domain.inputs), self._key(stream), per_pass))
            for name, (domain, stream) in sides.items()
            if domain is not None
        }

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        plan, workers = self.plan, self.workers
        tensors: dict[str, Tensor] = {}
        for name, (domain, order) in self._sides.items():
            rows = order.batch(step * workers.size + workers.rank, plan.batch_size)
            # A Dataset may transform its items at random.
            with seeded(CPU, plan.seed, Stream.LOAD, step, workers.rank, len(tensors)):
                tensors[name] = domain.inputs.take(rows)
            if domain.labels is not None:
                tensors[f"{name}_labels"] = torch.from_numpy(domain.labels[rows])
        return tensors

    def starting_at(self, first: int, n_jobs: int) -> Iterator[TrainingBatch]:
        """The batches on the device. Copies do not block, so the host loads while it computes."""
        plan, device = self.plan, self.workers.device
        on_host = all(domain.inputs.is_on_host for domain, _ in self._sides.values())
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=(steps := range(first, plan.steps)),
            num_workers=n_jobs if on_host else 0,
            pin_memory=on_host and device.type == "cuda",
            generator=torch.Generator(),  # Else the loader draws from the caller's.
        )
        for step, loaded in zip(steps, loader, strict=True):
            moved = {
                name: tensor.to(device, non_blocking=device.type == "cuda")
                for name, tensor in loaded.items()
            }
            yield TrainingBatch(
                source=moved["source"],
                labels=moved["source_labels"],
                target=moved.get("target", moved["source"][:0]),
                target_labels=moved.get("target_labels"),
                progress=step / plan.steps,
                epoch_start=(step - step % plan.steps_per_epoch) / plan.steps,
            )

    def _key(self, stream: Stream) -> tuple[int, int] | None:
        return (self.plan.seed, stream) if self.plan.shuffle else None
