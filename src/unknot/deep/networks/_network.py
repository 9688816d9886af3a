"""A classifier whose inner layers the methods can read."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from unknot._errors import InputError
from unknot._labels import describe
from unknot._typing import Ints
from unknot.deep.data._inputs import Inputs

_VALUES_PER_CHUNK = 100_000


@dataclass(frozen=True)
class Outputs:
    """What a network computes for a batch. Every field has one row per input."""

    trunk: Tensor
    """The flattened convolutional features, or ``features`` where there are none."""
    features: Tensor
    """The last hidden layer."""
    logits: Tensor
    """The raw outputs."""
    bottleneck: Tensor
    """What the layers after ``features`` receive: the same, unless a method has a bottleneck."""

    def rows(self, rows: slice) -> "Outputs":
        return Outputs(*(getattr(self, field.name)[rows] for field in fields(self)))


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
        self._mixes_rows = any(
            isinstance(m, nn.modules.batchnorm._BatchNorm) for m in self.modules()
        )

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

    def forward(self, inputs: Tensor) -> Outputs:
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
            logits = self.module(inputs)
        features = seen.get("features", logits)
        layers = seen.get("trunk", features), features, logits, seen.get("bottleneck", features)
        return Outputs(*(layer.float() for layer in layers))

    def both(self, source: Tensor, target: Tensor) -> tuple[Outputs, Outputs]:
        """Outputs for two batches. Batch normalisation sees each domain alone."""
        if self._mixes_rows:
            return self(source), self(target)
        joint = self(torch.cat([source, target]))
        return joint.rows(slice(len(source))), joint.rows(slice(len(source), None))

    @torch.no_grad()
    def infer(self, inputs: Tensor) -> Outputs:
        """Outputs in evaluation mode, which leaves every weight and buffer as it was."""
        was_training = self.training
        try:
            return self.eval()(inputs.to(self.device))
        finally:
            self.train(was_training)

    def scan(self, inputs: Inputs, rows: Ints) -> Iterator[Outputs]:
        """``infer`` on a few of the rows at a time."""
        size = max(64, _VALUES_PER_CHUNK // int(np.prod(inputs.shape)))
        for start in range(0, len(rows), size):
            yield self.infer(inputs.take(rows[start : start + size]))

    def read(self, inputs: Inputs, rows: Ints | None = None, layer: str = "logits") -> Tensor:
        """One field of ``infer``, on the CPU, for any number of rows."""
        rows = np.arange(len(inputs)) if rows is None else rows
        return torch.cat([getattr(part, layer).cpu() for part in self.scan(inputs, rows)])
