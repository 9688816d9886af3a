"""The one training loop: batches, optimiser, schedule, history and checkpoints."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from unknot._progress import track
from unknot.deep.data._inputs import Domain
from unknot.deep.methods._base import Method, Oracle, TrainingBatch
from unknot.deep.networks._network import Network
from unknot.deep.training._batches import Batches
from unknot.deep.training._checkpoint import Checkpoint
from unknot.deep.training._plan import SCHEDULES, Plan, Stream
from unknot.deep.training._randomness import seeded
from unknot.deep.training._workers import Workers

_FLUSH_EVERY = 50


class TrainingError(RuntimeError):
    """Training met a loss or a weight that is not finite."""


class Trainer:
    """Trains ``network`` in place. Each step is a function of the seed and the step's number."""

    def __init__(
        self,
        network: Network,
        method: Method,
        augment: nn.Module,
        source: Domain,
        target: Domain | None,
        plan: Plan,
        workers: Workers,
    ) -> None:
        self.network, self.method, self.augment = network, method, augment
        self.plan, self.workers = plan, workers
        self.source = source
        self.target = _as_allowed(target, method)
        self.step = 0
        self.history: list[dict[str, Any]] = []
        self.notes: list[str] = []

        network.place(workers.device)
        network.mixed_precision = plan.mixed_precision
        self._modules = nn.ModuleDict({"network": network, "method": method}).to(workers.device)
        augment.to(workers.device)
        # A user's own module was initialised by each process for itself.
        workers.share([*self._modules.parameters(), *self._modules.buffers()])
        self._parameters = [p for p in self._modules.parameters() if p.requires_grad]
        self._optimiser = torch.optim.Adam(self._parameters, plan.learning_rate, fused=True)
        self.batches = Batches(source, self.target, plan, workers)

    def run(
        self,
        measure: Callable[[], dict[str, Any]],
        checkpoint: Path | None,
        identity: dict[str, Any],
        n_jobs: int = 0,
    ) -> None:
        """Train to the last step, and write ``checkpoint`` with each row of the history.

        ``measure`` gives that row. Nothing that it returns affects training. ``n_jobs`` processes
        load batches ahead.
        """
        self._modules.train()
        losses: list[Tensor] = []
        batches = self.batches.starting_at(self.step, n_jobs)
        for batch in track(batches, "Training", self.plan.steps - self.step):
            losses.append(self.advance(batch))
            # On other devices, reading a loss would make the host wait: that is left to the record.
            if self.workers.device.type == "cpu" and not losses[-1].isfinite():
                raise self._diverged(checkpoint)
            self._review()
            if self.step % self.plan.record_every == 0 or self.step == self.plan.steps:
                total = sum(torch.stack(losses).tolist())
                if not (math.isfinite(total) and all(p.isfinite().all() for p in self._parameters)):
                    raise self._diverged(checkpoint)
                try:
                    self._record(total / len(losses), measure)
                except FloatingPointError as error:
                    raise self._diverged(checkpoint) from error
                losses.clear()
                if checkpoint is not None and self.workers.rank == 0:
                    self._snapshot(identity).write(checkpoint)
        self._modules.eval()

    def advance(self, batch: TrainingBatch) -> Tensor:
        """Take one step and return its loss, on the device."""
        rate = self.plan.learning_rate * SCHEDULES[self.plan.schedule](batch.progress)
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.zero_grad()
        with seeded(self.workers.device, self.plan.seed, Stream.STEP, self.step, self.workers.rank):
            loss = self.method.objective(self.network, batch, self.augment)
            loss.backward()
        mean_loss = self.workers.average(loss, self._parameters)
        self._optimiser.step()
        self.step += 1
        if self.step % _FLUSH_EVERY == 0:
            self._flush_momentum()
        return mean_loss

    def _flush_momentum(self) -> None:
        """Zero the momentum of dead units before it decays to denormal numbers, which are slow."""
        for state in self._optimiser.state.values():
            state["exp_avg"].masked_fill_(state["exp_avg"].abs() < 1e-30, 0.0)

    def _review(self) -> None:
        # Every process reviews the same network on the same rows, so all decide alike.
        self.workers.share(self.network.buffers())
        if self.target is not None:
            with seeded(self.workers.device, self.plan.seed, Stream.REVIEW, self.step):
                note = self.method.review(
                    self.network, self.source, self.target.inputs, self.step, self.plan.steps
                )
            if note is not None:
                self.notes.append(note)

    def _record(self, loss: float, measure: Callable[[], dict[str, Any]]) -> None:
        epoch = self.step / self.plan.steps_per_epoch
        with seeded(self.workers.device, self.plan.seed, Stream.RECORD):
            self.history.append({"step": self.step, "epoch": epoch, "loss": loss, **measure()})

    def _snapshot(self, identity: dict[str, Any]) -> Checkpoint:
        tensors = dict(self._modules.state_dict())
        for index, state in self._optimiser.state_dict()["state"].items():
            tensors |= {f"adam.{index}.{name}": value for name, value in state.items()}
        return Checkpoint(self.step, identity, self.history, self.notes, tensors)

    def restore(self, saved: Checkpoint) -> None:
        """Go on from a checkpoint. A method whose layers have changed since then starts afresh."""
        self.step, self.history, self.notes = saved.step, saved.history, saved.notes
        self.network.load(saved.part("network"))
        n_restored = sum(p.requires_grad for p in self.network.parameters())
        if _shapes(own := saved.part("method")) == _shapes(self.method.state_dict()):
            self.method.load_state_dict(own)
            n_restored = len(self._parameters)
        adam = self._optimiser.state_dict()
        for key, value in saved.part("adam").items():
            index, name = key.split(".")
            if int(index) < n_restored:
                if name != "step":
                    # Fused Adam walks raw memory, so its state must be laid out like the parameter.
                    value = torch.empty_like(self._parameters[int(index)].data).copy_(value)
                adam["state"].setdefault(int(index), {})[name] = value
        self._optimiser.load_state_dict(adam)

    def _diverged(self, checkpoint: Path | None) -> TrainingError:
        kept = ""
        if checkpoint is not None and self.history:
            kept = f" The last good state, at step {self.history[-1]['step']}, is in {checkpoint}."
        return TrainingError(
            f"Training stopped at step {self.step} of {self.plan.steps}: a loss, weight or output "
            f"is not finite. Lower learning_rate (now {self.plan.learning_rate:g}) or the method's "
            f"weight.{kept}"
        )


def _shapes(state: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in state.items()}


def _as_allowed(target: Domain | None, method: Method) -> Domain | None:
    """As much of the target as the method may see: nothing, the inputs, or the labels too."""
    if target is None or not method.uses_target:
        return None
    return target if isinstance(method, Oracle) else Domain(target.inputs)
