"""ResNet-18 with ImageNet weights, from the Hugging Face hub or a local folder."""

import os
from typing import Any

import torch
from torch import Tensor, nn

from unknot._errors import InputError
from unknot.deep._network import Network

_HUB_NAME = "microsoft/resnet-18"
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_STD = (0.229, 0.224, 0.225)


class _Classifier(nn.Module):
    shift: Tensor
    scale: Tensor

    def __init__(self, backbone: Any, sample: Tensor, n_classes: int) -> None:
        super().__init__()
        # The weights expect pixels from 0 to 1, standardised as ImageNet was.
        low, high = min(float(sample.min()), 0.0), max(float(sample.max()), 1.0)
        mean, std = torch.tensor([_IMAGENET_MEAN, _IMAGENET_STD])[..., None, None]
        self.register_buffer("shift", low + (high - low) * mean)
        self.register_buffer("scale", (high - low) * std)
        self.backbone = backbone
        self.hidden = nn.Flatten()
        self.head = nn.Linear(backbone.config.hidden_sizes[-1], n_classes)

    def forward(self, images: Tensor) -> Tensor:
        pooled = self.backbone((images - self.shift) / self.scale).pooler_output
        return self.head(self.hidden(pooled))


def pretrained_resnet18(sample: Tensor, n_classes: int, *, download: bool) -> Network:
    if sample.shape[1] not in (1, 3):
        raise InputError(f"resnet18 needs grey or RGB images, not {sample.shape[1]} channels.")
    try:
        from transformers import ResNetConfig, ResNetForImageClassification, ResNetModel
    except ImportError:
        raise InputError("resnet18 needs transformers: pip install 'unknot[deep]'.") from None

    if download:
        origin = os.environ.get("UNKNOT_RESNET18", _HUB_NAME)
        try:
            whole = ResNetForImageClassification.from_pretrained(origin, use_safetensors=True)
        except OSError as error:
            raise InputError(
                f"The weights of resnet18 could not be read from {origin}. Without a network, "
                f"set UNKNOT_RESNET18 to a folder that holds a copy of {_HUB_NAME}."
            ) from error
        backbone = whole.resnet
    else:
        widths = [64, 128, 256, 512]
        backbone = ResNetModel(
            ResNetConfig(layer_type="basic", depths=[2] * 4, hidden_sizes=widths)
        )
    return Network(_Classifier(backbone, sample, n_classes), "hidden")
