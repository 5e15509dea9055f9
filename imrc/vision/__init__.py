"""Turn images into rows of features with a pretrained network, as the paper does."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from .. import _arguments as parameters
from ..datasets._noise import noise_levels
from ._encoders import Encoder, load_encoder, require
from ._image_sets import ImageSet, image_files, read_folder, read_table
from ._pixels import open_image, with_noise

__all__ = ["Embeddings", "ImageSet", "embed", "read_folder", "read_table", "rising_noise"]

_NAMED_IN_WARNING = 20


@dataclass(frozen=True, eq=False)
class Embeddings:
    """A row for each image that could be read.

    Attributes:
        X: The embeddings, as float32; 512 columns for ResNet-18.
        y: The class of each row, or None if the images had none.
        task: The task label of each row, or None likewise.
        paths: The file of each row.
        skipped: The reason why each other file could not be read.
    """

    X: np.ndarray
    y: np.ndarray | None
    task: np.ndarray | None
    paths: tuple[Path, ...]
    skipped: dict[Path, str]

    def save(self, file: str | os.PathLike[str]) -> None:
        """Write `X`, `y`, `task` and `paths` to an .npz file, which the benchmarks can read."""
        paths = np.array([str(path) for path in self.paths])
        arrays: dict[str, Any] = {"X": self.X, "y": self.y, "task": self.task, "paths": paths}
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        # `unit` tells the benchmarks that the columns share a scale.
        np.savez(file, unit=1, **{name: a for name, a in arrays.items() if a is not None})


def embed(
    images: ImageSet | str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    model: str | os.PathLike[str] | Callable[[list[Any]], Any] = "timm/resnet18.a1_in1k",
    batch_size: int = 32,
    device: str = "cpu",
    progress: bool = True,
    seed: int = 0,
) -> Embeddings:
    """Run images through a network, and keep the layer before its classifier.

    An image that cannot be read is left out, with its class and task. A warning names it, and
    so does `skipped` in the result.

    Args:
        images: An `ImageSet`, some paths, or a folder, which is searched at every depth.
        model: A timm model's name on the Hugging Face hub, or a folder that holds its
            config.json and weights. Or a function from a list of RGB Pillow images to an array
            with a row for each, which needs no PyTorch.
        batch_size: Images per call of the network.
        device: Where PyTorch runs it, such as "cuda".
        progress: Whether to show a progress bar on standard error.
        seed: Fixes the noise of a set from `rising_noise`.
    """
    parameters.count("batch_size", batch_size)
    parameters.count("seed", seed, least=0)
    if isinstance(images, str | os.PathLike):
        images = image_files(Path(images)) if not Path(images).is_file() else [images]
    if not isinstance(images, ImageSet):
        images = ImageSet(list(images))
    if not len(images):
        raise ValueError("there are no images to embed")
    require("PIL")
    tqdm = require("tqdm.auto").tqdm
    encoder = load_encoder(model, device)

    skipped: dict[Path, str] = {}
    kept: list[int] = []
    blocks = []
    with tqdm(range(len(images)), unit="image", disable=not progress) as positions:
        prepared = _prepared(images, positions, encoder, seed, skipped)
        while batch := dict(islice(prepared, batch_size)):
            blocks.append(_encoded(encoder, list(batch.values())))
            kept += batch
    if not kept:
        raise ValueError(f"no image could be read:{_listed(skipped)}")
    if skipped:
        message = f"left out {len(skipped)} of {len(images)} images:{_listed(skipped)}"
        warnings.warn(message, stacklevel=2)
    y, task = (None if values is None else values[kept] for values in (images.y, images.task))
    return Embeddings(np.vstack(blocks), y, task, tuple(images.paths[i] for i in kept), skipped)


def rising_noise(
    images: ImageSet, *, n_tasks: int = 10, max_noise: float = 0.5, seed: int = 0
) -> ImageSet:
    """Deal images into tasks under more and more noise, after the paper's ImageNet experiment.

    Each image joins one task, and each class is spread evenly over the tasks. `embed` then
    replaces every colour value by a random one with a probability that rises evenly from 0 in
    task 0 to `max_noise` in the last.
    """
    levels = noise_levels(n_tasks, max_noise)
    if not isinstance(images, ImageSet) or images.y is None:
        raise TypeError("images must be an ImageSet with classes, such as read_folder gives")
    if len(images) < n_tasks:
        raise ValueError(f"{len(images)} images cannot fill {n_tasks} tasks")
    shuffled = np.random.default_rng(seed).permutation(len(images))
    by_class = shuffled[np.argsort(images.y[shuffled], kind="stable")]
    # Deal the images out like cards, class after class: argsort gives each its place in the deck.
    task = np.argsort(by_class) % n_tasks
    return ImageSet(images.paths, images.y, task, levels[task])


def _prepared(
    images: ImageSet,
    positions: Iterable[int],
    encoder: Encoder,
    seed: int,
    skipped: dict[Path, str],
) -> Iterator[tuple[int, Any]]:
    """Each readable image's position and input to the network. The others go to `skipped`."""
    for i in positions:
        try:
            image = open_image(images.paths[i])
        except Exception as error:  # Pillow's decoders raise many kinds for a damaged file.
            skipped[images.paths[i]] = getattr(error, "strerror", None) or str(error) or repr(error)
            continue
        if images.noise is not None and images.noise[i]:
            image = with_noise(image, images.noise[i], np.random.default_rng([seed, i]))
        yield i, encoder.prepare(image)


def _encoded(encoder: Encoder, batch: list[Any]) -> np.ndarray:
    rows = np.array(encoder.encode(batch), dtype=np.float32)
    if rows.ndim != 2 or len(rows) != len(batch):
        raise ValueError(
            f"the model must give one row for each of {len(batch)} images; got shape {rows.shape}"
        )
    return rows


def _listed(skipped: dict[Path, str]) -> str:
    lines = [f"\n  {path}: {why}" for path, why in islice(skipped.items(), _NAMED_IN_WARNING)]
    more = len(skipped) - len(lines)
    return "".join(lines) + (f"\n  and {more} more" if more else "")
