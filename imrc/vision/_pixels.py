"""Open an image file as 8-bit RGB, and add noise to it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from ..datasets._noise import add_noise

# Networks scale the shorter side to their own size, which makes a thin strip enormous.
_MAX_ASPECT = 100
_USUAL_DEPTHS = (8, 10, 12, 14, 16, 24, 31)  # bits; Pillow's 32-bit integers are signed


def open_image(path: Path) -> Any:
    """The first frame in RGB, turned upright, with white behind whatever is transparent."""
    from PIL import Image, ImageOps

    with _opened(path) as stored:
        if max(stored.size) > _MAX_ASPECT * min(stored.size):
            raise ValueError(f"one side is over {_MAX_ASPECT} times the other: {stored.size}")
        image = ImageOps.exif_transpose(stored)
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255
        image = Image.fromarray(_eight_bits(np.asarray(image)))
    if "A" in image.getbands() or "transparency" in image.info:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def with_noise(image: Any, level: float, rng: np.random.Generator) -> Any:
    from PIL import Image

    values = add_noise(np.asarray(image) / np.float32(255), level, rng)
    return Image.fromarray((values * 255).round().astype(np.uint8))


def _opened(path: Path) -> Any:
    from PIL import Image, UnidentifiedImageError

    try:
        return Image.open(path)
    except UnidentifiedImageError:
        if path.suffix.lower() not in (".heic", ".heif"):
            raise
    try:
        from pillow_heif import register_heif_opener
    except ImportError:
        raise ValueError("Pillow has no decoder for HEIC: pip install pillow-heif") from None
    register_heif_opener()
    return Image.open(path)


def _eight_bits(grey: np.ndarray) -> np.ndarray:
    """Deep grey values as bytes. Such files seldom use their type's range, so the values tell it.

    White is 1 or 255 for floats, 255 or 65,535 for 16-bit integers, and the top of the least
    usual depth that holds them for 32-bit integers. Negative integers are black.
    """
    low, high = grey.min().item(), grey.max().item()
    if grey.dtype.kind == "f":
        if not 0 <= low <= high <= 255:
            raise ValueError(f"its pixels run from {low:g} to {high:g}, which is no known range")
        return (grey * (255 if high <= 1 else 1)).round().astype(np.uint8)
    depths = (8, 16) if grey.itemsize == 2 else _USUAL_DEPTHS
    depth = next(bits for bits in depths if high < 2**bits)
    return (grey.clip(min=0) >> (depth - 8)).astype(np.uint8)
