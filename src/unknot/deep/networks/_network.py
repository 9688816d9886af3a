"""A classifier whose inner layers the methods can read."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.modules.batchnorm import _BatchNorm

from unknot._errors import InputError
from unknot._labels import describe
from unknot._typing import Ints
from unknot.deep.data._inputs import Inputs

_VALUES_PER_CHUNK = 100_000
_VALUES_PER_GPU_CHUNK = 2_000_000  # The host waits for each chunk.


@dataclass(frozen=True)
class Activations:
    """What a network computes for a batch. Every field has one row per input."""

    trunk: Tensor
    """The flattened convolutional features, or ``features`` where there are none."""
    features: Tensor
    """The last hidden layer."""
    logits: Tensor
    """The raw outputs."""
    bottleneck: Tensor
    """What the layers after ``features`` receive: the same, unless a method has a bottleneck."""

    def rows(self, rows: slice) -> "Activations":
        return Activations(*(getattr(self, field.name)[rows] for field in fields(self)))


class Network(nn.Module):
    """Wraps a module and returns two of its named layers beside its outputs."""

    def __init__(
        self, module: nn.Module, feature_layer: str | None, trunk_layer: str | None = None
    ) -> None:
        super().__init__()
        names = [name for name, _ in module.named_modules() if name]
        if feature_layer is not None and feature_layer not in names:
            raise InputError(
                f"The network has no layer named {feature_layer!r}. Set feature_layer to one of "
                f"{describe(names, limit=20)}."
            )
        self.module = module
        self.feature_layer = feature_layer
        self.trunk_layer = trunk_layer
        self.bottleneck: nn.Module = nn.Identity()
        """Applied to the feature layer's result on its way to the rest of the module."""
        self.feature_maps: tuple[int, ...] | None = None
        """The shape of one input's trunk before it is flattened, where that is known."""
        self.is_from_scratch = False
        """Whether the module is one of our architectures."""
        self.is_resizable = False
        """Whether a method may widen the last hidden layer."""
        self.mixed_precision = False
        """Whether the module runs in bfloat16 in training. Its outputs are float32 anyway."""
        self.source_statistics = nn.Module()
        """The source's running statistics, if kept apart. The module's own are the target's."""
        self._batch_norms = [
            n for n, layer in module.named_modules() if isinstance(layer, _BatchNorm)
        ]
        self._statistics: list[str] = []

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def place(self, device: torch.device) -> None:
        """Move to ``device``, in the layout that suits it."""
        self.to(device)
        if self.is_from_scratch:
            # Channels-last is much faster on the CPU, but breaks batch norm's gradient on MPS.
            layout = torch.contiguous_format if device.type == "mps" else torch.channels_last
            self.to(memory_format=layout)  # type: ignore[call-overload]

    def separate_domains(self) -> None:
        """From now on, keep batch norm's running statistics for each domain."""
        buffers = dict(self.module.named_buffers())
        self._statistics = [n for n in buffers if n.rpartition(".")[0] in self._batch_norms]
        for index, name in enumerate(self._statistics):
            self.source_statistics.register_buffer(str(index), buffers[name].clone())

    def load(self, weights: dict[str, Tensor]) -> None:
        """Stored weights with one set of running statistics give it to both domains."""
        shared = {
            f"source_statistics.{index}": weights[f"module.{name}"]
            for index, name in enumerate(self._statistics)
        }
        self.load_state_dict(shared | weights)

    def forward(self, inputs: Tensor) -> Activations:
        """For target rows in evaluation, and for source rows in a step without the target."""
        activations = self._run(inputs, is_source=self.training)
        if self.training:  # The target's statistics would go stale, so they follow the source's.
            for name, values in self._source_buffers().items():
                self.module.get_buffer(name).data.copy_(values)
        return activations

    def _source_buffers(self) -> dict[str, Tensor]:
        return dict(zip(self._statistics, self.source_statistics.buffers(), strict=True))

    def _run(self, inputs: Tensor, *, is_source: bool) -> Activations:
        seen: dict[str, Tensor] = {}

        def keep_trunk(_layer: nn.Module, _args: Any, result: Tensor) -> None:
            seen["trunk"] = result.flatten(1)

        def keep_features(_layer: nn.Module, _args: Any, result: Tensor) -> Tensor:
            seen["features"] = result.flatten(1)
            seen["bottleneck"] = self.bottleneck(seen["features"])
            return seen["bottleneck"].reshape(len(result), -1, *result.shape[2:])

        if inputs.device.type == "mps":
            inputs = inputs.contiguous()
        with ExitStack() as hooks:
            if self.mixed_precision and self.training:
                hooks.enter_context(torch.autocast(inputs.device.type, torch.bfloat16))
            for name, hook in ((self.trunk_layer, keep_trunk), (self.feature_layer, keep_features)):
                if name is not None:
                    hooks.enter_context(self.module.get_submodule(name).register_forward_hook(hook))
            if is_source and self._statistics:
                logits = functional_call(self.module, self._source_buffers(), inputs)
            else:
                logits = self.module(inputs)
        features = seen.get("features", logits)
        layers = seen.get("trunk", features), features, logits, seen.get("bottleneck", features)
        return Activations(*(layer.float() for layer in layers))

    def both(self, source: Tensor, target: Tensor) -> tuple[Activations, Activations]:
        """Outputs for two batches. Batch normalisation sees each domain alone."""
        if self._batch_norms:
            return self._run(source, is_source=True), self._run(target, is_source=False)
        joint = self(torch.cat([source, target]))
        return joint.rows(slice(len(source))), joint.rows(slice(len(source), None))

    @torch.no_grad()
    def infer(self, inputs: Tensor, *, is_source: bool = False) -> Activations:
        """Outputs in evaluation mode, which leaves every weight and buffer as it was."""
        was_training = self.training
        try:
            return self.eval()._run(inputs.to(self.device), is_source=is_source)
        finally:
            self.train(was_training)

    def scan(self, inputs: Inputs, rows: Ints, *, is_source: bool = False) -> Iterator[Activations]:
        """``infer`` on a few of the rows at a time."""
        values = _VALUES_PER_CHUNK if self.device.type == "cpu" else _VALUES_PER_GPU_CHUNK
        size = max(64, values // int(np.prod(inputs.shape)))
        for start in range(0, len(rows), size):
            yield self.infer(inputs.take(rows[start : start + size]), is_source=is_source)

    def read(
        self,
        inputs: Inputs,
        rows: Ints | None = None,
        layer: str = "logits",
        *,
        is_source: bool = False,
    ) -> Tensor:
        """One field of ``infer``, on the CPU, for any number of rows."""
        rows = np.arange(len(inputs)) if rows is None else rows
        parts = self.scan(inputs, rows, is_source=is_source)
        return torch.cat([getattr(part, layer).cpu() for part in parts])
