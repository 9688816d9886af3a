"""Generated fog, frost and snow: a stand-in for CIFAR-10-C, which is a 3 GB download.

The recipes follow the ideas of Hendrycks and Dietterich (2019), not their constants or their
photographs of frost, so accuracies are not comparable with the official set's.
"""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from unknot._typing import Array, Floats


def corrupt(images: Array, corruption: str, seed: int) -> Array:
    """RGB uint8 images, each corrupted at its own severity, from mild to strong."""
    rng = np.random.default_rng(seed)
    severity = rng.uniform(0.2, 1.0, (len(images), 1, 1, 1)).astype(np.float32)
    result = CORRUPTIONS[corruption](images.astype(np.float32) / 255, severity, rng)
    return np.rint(255 * result.clip(0, 1)).astype(np.uint8)


def _fog(images: Floats, severity: Floats, rng: np.random.Generator) -> Floats:
    density = 1.5 * severity
    return (images + density * _clouds(images, 1.5, rng)) / (1 + density)


def _frost(images: Floats, severity: Floats, rng: np.random.Generator) -> Floats:
    crystals = (1 - np.abs(2 * _clouds(images, 1.0, rng) - 1)) ** 3
    ice = (0.5 * crystals + 0.5 * _clouds(images, 1.5, rng)) * np.array([0.85, 0.93, 1], np.float32)
    return (1 - 0.35 * severity) * images + (0.15 + 0.45 * severity) * ice


def _snow(images: Floats, severity: Floats, rng: np.random.Generator) -> Floats:
    flakes = rng.random((*images.shape[:3], 1)) < 0.05 * severity
    streak = np.eye(4, dtype=np.float32)[None, :, :, None]
    streaks = 0.5 * ndimage.convolve(flakes.astype(np.float32), streak)
    mirrored = rng.random(len(images)) < 0.5
    streaks[mirrored] = streaks[mirrored, :, ::-1]
    glare = np.maximum(images, 1.5 * images.mean(3, keepdims=True) + 0.5)
    return images + 0.35 * severity * (glare - images) + streaks


def _clouds(images: Floats, smoothness: float, rng: np.random.Generator) -> Floats:
    """Noise from 0 to 1 whose amplitude falls as frequency ** -smoothness, one field per image."""
    n, height, width = images.shape[:3]
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
    frequency[0, 0] = np.inf
    spectrum = np.fft.rfft2(rng.standard_normal((n, height, width), np.float32))
    field = np.fft.irfft2(spectrum / frequency**smoothness, (height, width)).astype(np.float32)
    field -= field.min((1, 2), keepdims=True)
    return (field / field.max((1, 2), keepdims=True))[..., None]


CORRUPTIONS: dict[str, Callable[[Floats, Floats, np.random.Generator], Floats]] = {
    "fog": _fog,
    "frost": _frost,
    "snow": _snow,
}
