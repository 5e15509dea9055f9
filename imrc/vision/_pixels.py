"""Open an image file as 8-bit RGB, and add noise to it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from ..datasets._noise import add_noise

# Networks scale the shorter side to their own size, which makes a thin strip enormous.
_MAX_ASPECT = 100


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
    """Deep grey values as bytes. The type alone sets the scale, so that all images share it.

    White is 1 for floats and 65,535 for integers, as Pillow also opens 16-bit files as 32-bit.
    """
    white, low, high = 1 if grey.dtype.kind == "f" else 2**16 - 1, grey.min(), grey.max()
    if not 0 <= low <= high <= white:
        raise ValueError(f"its pixels run from {low:g} to {high:g}; scale them into 0 to {white:,}")
    return (grey * (255 / white)).round().astype(np.uint8)
