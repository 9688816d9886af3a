"""One image, from a file or from memory, as it would be seen: upright, opaque, in 8 bits."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageOps

from unknot._errors import InputError
from unknot._typing import Array

SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
MOST_PIXELS = 80_000_000
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
    """Pillow decodes lazily, so a broken file is named wherever in the block it shows."""
    try:
        with Image.open(os.fspath(path), formats=_FORMATS) as image:
            if image.width * image.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise InputError(
            f"{path} is over the limit of {MOST_PIXELS:,} pixels in one image. Scale it down."
        ) from None
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(
            f"{path} is not a readable image ({error}). Convert or remove it."
        ) from None


def is_deep(image: Image.Image) -> bool:
    """True for more than 8 bits of grey, where the format does not say which value is white."""
    return image.mode[0] in "IF"


def full_scale(values: Array) -> tuple[float, float]:
    """Black and white: the ends of the smallest usual range that holds these brightnesses.

    That is 8, 10, 12 or more bits, and for fractions also 0 to 1, which filters overshoot a little.
    """
    finite = values[np.isfinite(values)].astype(float)
    peak, is_float = np.abs(finite).max(initial=0), values.dtype.kind == "f"
    if is_float and 1 / 16 < peak <= 1.1:
        white = 1.0
    elif is_float and 0 < peak < 16:
        white = 4 ** np.ceil(np.log2(peak) / 2)
    else:
        white = 4 ** max(np.ceil(np.log2(peak / (1.1 if is_float else 1) + 1) / 2), 4) - 1
    return -white * (finite.min(initial=0) < -white / 10), white


def as_seen(
    image: Image.Image, mode: str = "RGB", scale: tuple[float, float] | None = None
) -> Image.Image:
    """``scale`` is the black and white of a deep image's set. Without it, the image's own."""
    is_cut = re.search(r"RGBA?;16[BLN]", str(getattr(image, "tile", "")))
    image = ImageOps.exif_transpose(image)
    if is_cut and np.asarray(image.convert("RGB")).max() < 16:
        # Pillow keeps the high byte of a colour, which leaves 16 shades of 12 bits.
        raise OSError("its 16-bit colours use only their lowest bits")
    if is_deep(image):  # Pillow would clip the values, not scale them.
        black, white = scale or full_scale(np.asarray(image))
        shades = (np.nan_to_num(np.asarray(image, float)) - black).clip(0, white - black)
        image = Image.fromarray((shades * 255 / (white - black)).astype(np.uint8))
    elif image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    return image.convert(mode)


def are_pixels(values: Array) -> bool:
    """Whether the numbers can be brightnesses, from 0 to 1 or from 0 to 255."""
    return values.dtype.kind in "biuf" and bool(values.min() >= 0 and values.max() <= 255)


def from_array(pixels: Array, name: str) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[0] in (1, 3) and pixels.shape[2] not in (1, 3, 4):
        pixels = np.moveaxis(pixels, 0, 2)
    is_shaped = pixels.ndim >= 2 and pixels.shape[2:] in ((), (1,), (3,), (4,)) and pixels.size
    if not (is_shaped and are_pixels(pixels)):
        raise InputError(
            f"{name} is not an image. Give a path, a Pillow image, or an array of shape (H, W) or "
            "(H, W, 3) with values from 0 to 1 or from 0 to 255."
        )
    if pixels.dtype.kind in "bf":
        pixels = np.round(pixels * (255.0 if pixels.max() <= 1 else 1.0))
    return Image.fromarray((pixels[..., 0] if pixels.shape[2:] == (1,) else pixels).astype("u1"))
