"""Open an image, and load the network that turns images into rows."""

from __future__ import annotations

import os
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..datasets._noise import add_noise

# Networks scale the shorter side to their own size, which makes a thin strip enormous.
_MAX_ASPECT = 100


class Encoder(NamedTuple):
    """`prepare` shrinks one image, so that a batch never holds many at full size."""

    prepare: Callable[[Any], Any]
    encode: Callable[[list[Any]], Any]


def require(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"imrc.vision needs {module}, which comes with the extra imrc-learn[vision]"
        ) from error


def load_encoder(model: Any, device: str) -> Encoder:
    if callable(model):
        return Encoder(lambda image: image, model)
    source = _timm_source(model)
    timm, torch = require("timm"), require("torch")
    try:
        network = timm.create_model(source, pretrained=True, num_classes=0)
    except Exception as error:
        raise OSError(
            f"could not load the model {os.fspath(model)!r}, which should be a timm model's name "
            f"on the Hugging Face hub or a folder with its config.json and weights: {error}"
        ) from error
    network.eval().to(device)

    def encode(batch: list[Any]) -> np.ndarray:
        with torch.inference_mode():
            return network(torch.stack(batch).to(device)).cpu().numpy()

    settings = timm.data.resolve_model_data_config(network)
    return Encoder(timm.data.create_transform(**settings), encode)


def _timm_source(model: Any) -> str:
    if Path(model).is_dir():
        return f"local-dir:{Path(model).resolve()}"
    if not isinstance(model, str) or Path(model).is_absolute() or model.startswith("."):
        raise FileNotFoundError(f"the model folder {model} does not exist")
    return f"hf-hub:{model}" if "/" in model else model


def open_image(path: Path) -> Any:
    """The first frame in RGB, turned upright, with white behind whatever is transparent."""
    from PIL import Image, ImageOps

    with Image.open(path) as stored:
        if max(stored.size) > _MAX_ASPECT * min(stored.size):
            raise ValueError(f"one side is over {_MAX_ASPECT} times the other: {stored.size}")
        image = ImageOps.exif_transpose(stored)
    if image.mode.startswith("I"):
        # Pillow would clip 16-bit values at 255.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.mode == "F":
        raise ValueError("its pixels are floating-point numbers, which have no known range")
    if "A" in image.getbands() or "transparency" in image.info:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def with_noise(image: Any, level: float, rng: np.random.Generator) -> Any:
    from PIL import Image

    values = add_noise(np.asarray(image) / np.float32(255), level, rng)
    return Image.fromarray((values * 255).round().astype(np.uint8))
