"""Images through a vision model, with its own preprocessing and pooling."""

import hashlib
import inspect
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from unknot._errors import InputError
from unknot._typing import Array
from unknot.data._images import as_seen, from_array, opened
from unknot.deep.encoders._files import ModelFiles


def image_key(image: Any, row: int) -> bytes:
    """A digest of the content, so that neither a file's name nor its date matters."""
    if not isinstance(image, str | os.PathLike):
        seen = _as_rgb(image, row)
        return hashlib.sha256(repr(seen.size).encode() + seen.tobytes()).digest()
    try:
        with Path(image).open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(
            f"The image {os.fspath(image)[:200]!r} cannot be opened ({cause}). Check the path. "
            "If this is text, name a text model."
        ) from None


def _as_rgb(image: Any, row: int) -> Image.Image:
    if isinstance(image, str | os.PathLike):
        with opened(image) as file:
            return as_seen(file)
    if isinstance(image, torch.Tensor):
        image = image.numpy(force=True)
    name = f"Item {row} of X"
    if not isinstance(image, Image.Image):
        return as_seen(from_array(np.asarray(image), name))
    try:
        return as_seen(image)
    except (OSError, SyntaxError) as error:
        name = getattr(image, "filename", "") or name
        raise InputError(f"{name} is not a readable image ({error}). Remove it.") from None


class ImageModel:
    def __init__(self, files: ModelFiles, device: torch.device, size: int | None) -> None:
        self._processor = files.load("AutoImageProcessor")
        self._sizes = _resized(self._processor, size) if size else {}
        self._network, self._has_pooler = files.network(device)
        # A model of both images and texts, such as CLIP, has a method for each.
        self._forward = getattr(self._network, "get_image_features", self._network.forward)
        can_stretch = "interpolate_pos_encoding" in inspect.signature(self._forward).parameters
        self._options = {"interpolate_pos_encoding": True} if size and can_stretch else {}
        if hasattr(self._network.config, "mask_ratio"):
            # A masked autoencoder hides patches at random, even in evaluation.
            self._network.config.mask_ratio = 0.0

    def prepare(self, images: Sequence[Any], rows: Sequence[int]) -> list[Array]:
        """One at a time, so that only one photograph is ever held at its full size."""
        return [
            self._processor([_as_rgb(images[row], row)], **self._sizes)["pixel_values"][0]
            for row in rows
        ]

    def embed(self, prepared: list[Array]) -> tuple[Array, list[bool]]:
        are_alike = len({pixels.shape for pixels in prepared}) == 1
        batches = [prepared] if are_alike else [[pixels] for pixels in prepared]
        vectors = [self._pooled(torch.as_tensor(np.stack(batch))) for batch in batches]
        return torch.cat(vectors).numpy(force=True), [False] * len(prepared)

    def _pooled(self, pixels: torch.Tensor) -> torch.Tensor:
        pixels = pixels.to(self._network.device, torch.float32)
        output = self._forward(pixel_values=pixels, **self._options)
        if isinstance(output, torch.Tensor):
            return output
        if self._has_pooler and output.get("pooler_output") is not None:
            return output.pooler_output.flatten(1)
        # The class token, or the mean of a map of features.
        hidden = output.last_hidden_state
        return hidden[:, 0] if hidden.ndim == 3 else hidden.mean((2, 3))


def _resized(processor: Any, size: int) -> dict[str, dict[str, int]]:
    """The processor's sizes, in their own proportions, such that ``size`` reaches the model."""
    settings = processor.to_dict()
    names = ["size", "crop_size"] if settings.get("do_center_crop") else ["size"]
    sizes = {name: {k: n for k, n in dict(settings[name]).items() if n} for name in names}
    scale = size / min(sizes[names[-1]].values())
    return {name: {k: round(n * scale) for k, n in own.items()} for name, own in sizes.items()}
