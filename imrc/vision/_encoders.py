"""Load the network that turns images into rows."""

from __future__ import annotations

import os
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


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
