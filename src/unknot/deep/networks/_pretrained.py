"""ResNet-18 with ImageNet weights, from the Hugging Face hub or a local folder."""

import os
import re
import warnings
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from unknot._errors import InputError, ModelUnavailableError, UnknotWarning
from unknot.deep._hub import fetch
from unknot.deep.networks._network import Network

_HUB_NAME, _SECOND_CHOICE = "microsoft/resnet-18", "timm/resnet18.a1_in1k"
_WEIGHTS = "model.safetensors"
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_STD = (0.229, 0.224, 0.225)
# From timm's names for the weights to those of transformers, applied in this order.
_RENAMES: dict[str, Any] = {
    r"^resnet\.": "",
    r"^(conv|bn)1": r"embedder.embedder.\1",
    r"^layer(\d)": lambda match: f"encoder.stages.{int(match[1]) - 1}.layers",
    r"(conv|bn)(\d)": lambda match: f"layer.{int(match[2]) - 1}.{match[1]}",
    r"downsample\.0": "shortcut.conv",
    r"downsample\.1": "shortcut.bn",
    r"\bconv\b": "convolution",
    r"\bbn\b": "normalization",
}


class _Classifier(nn.Module):
    shift: Tensor
    scale: Tensor

    def __init__(self, backbone: Any, sample: Tensor, n_classes: int, raw_pixels: bool) -> None:
        super().__init__()
        # The weights expect pixels from 0 to 1, standardised as ImageNet was.
        low, high = min(float(sample.min()), 0.0), max(float(sample.max()), 1.0)
        mean, std = torch.tensor([_IMAGENET_MEAN, _IMAGENET_STD])[..., None, None]
        if raw_pixels:
            mean, std = torch.zeros_like(mean), torch.ones_like(std)
        self.register_buffer("shift", low + (high - low) * mean)
        self.register_buffer("scale", (high - low) * std)
        self.backbone = backbone
        self.hidden = nn.Flatten()
        self.head = nn.Linear(backbone.config.hidden_sizes[-1], n_classes)

    def forward(self, images: Tensor) -> Tensor:
        pooled = self.backbone((images - self.shift) / self.scale).pooler_output
        return self.head(self.hidden(pooled))


def pretrained_resnet18(
    sample: Tensor, n_classes: int, *, raw_pixels: bool, download: bool
) -> Network:
    if sample.shape[1] not in (1, 3):
        raise InputError(f"resnet18 needs grey or RGB images, not {sample.shape[1]} channels.")
    try:
        from transformers import ResNetConfig, ResNetModel
    except ImportError:
        raise InputError("resnet18 needs transformers: pip install 'unknot[deep]'.") from None

    config = ResNetConfig(layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512])
    backbone = ResNetModel(config)
    if download:
        _load_weights(backbone)
    return Network(_Classifier(backbone, sample, n_classes, raw_pixels), "hidden")


def _load_weights(backbone: nn.Module) -> None:
    chosen = os.environ.get("UNKNOT_RESNET18")
    causes = []
    for origin in [chosen] if chosen else [_HUB_NAME, _SECOND_CHOICE]:
        try:
            backbone.load_state_dict(
                _read(fetch(origin, [_WEIGHTS], None, offline=False) / _WEIGHTS)
            )
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            causes.append(str(error).partition("\n")[0].rstrip(".: "))
            continue
        if origin == _SECOND_CHOICE and not chosen:
            message = f"{_HUB_NAME} could not be read, so resnet18 starts from {origin}."
            warnings.warn(message, UnknotWarning, stacklevel=2)
        return
    raise ModelUnavailableError(
        f"The weights of resnet18 could not be read from {chosen or _HUB_NAME}: {causes[0]}. "
        f"UNKNOT_RESNET18 may name a folder that holds the {_WEIGHTS} of {_HUB_NAME}."
    )


def _read(path: Path) -> dict[str, Tensor]:
    """The weights without the ImageNet head, under the names of transformers."""
    weights = {}
    for name, tensor in load_file(path).items():
        for pattern, replacement in _RENAMES.items():
            name = re.sub(pattern, replacement, name)
        if not name.startswith(("fc.", "classifier.")):
            weights[name] = tensor
    return weights
