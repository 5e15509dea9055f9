"""Turn images into rows of features with a pretrained network, as the paper does."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from . import _arguments as check
from ._arrays import Array
from ._data.classes import Classes
from ._data.frames import vector
from ._data.time import Axis, ordered_categories
from ._data.time import task_labels as task_labels
from ._errors import InputError, counted, listed, warn
from .datasets import _noise_levels, _with_noise

try:
    from PIL import Image, ImageOps
    from tqdm.auto import tqdm
except ImportError as error:
    raise ImportError(
        f'imrc.vision needs {error.name}: pip install "imrc-learn[vision]"'
    ) from error

__all__ = ["Embeddings", "ImageSet", "embed", "read_folder", "read_table", "rising_noise"]

_Path = str | os.PathLike[str]
_SUFFIX = re.compile(r"\.(avif|bmp|gif|hei[cf]|jfif|jp2|jpe?g|png|p[bgnp]m|tiff?|webp)", re.I)
_MISSING = {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "-"}
# The first pattern that fits every name gives the tasks' type; 18 digits always fit in an int64.
_TASK_TYPES = {
    r"[+-]?\d{1,18}": "int64",
    r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)?": "float64",
    r"\d{4}-\d\d(-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?)?": "datetime64",
}


class ImageSet:
    """Image files that have not been opened yet, each perhaps with a class and a task label.

    Attributes:
        task: Ordered categories become 0, 1, 2 and so on.
        noise: The share of each image's values that `embed` replaces with noise, if any.

    >>> ImageSet(["a.png", "b.png"], y=["cat", "dog"], task=[2024, 2025]).task
    array([2024, 2025])
    """

    def __init__(
        self, paths: Iterable[_Path], y: Any = None, task: Any = None, noise: Any = None
    ) -> None:
        if isinstance(paths, str | os.PathLike):
            raise TypeError(f"paths must hold one path per image; got just {paths!r}")
        self.paths = tuple(map(Path, paths))
        if task is not None:
            is_ordered = ordered_categories(task) is not None
            task = Axis.placing(None, task, None)[1] if is_ordered else task_labels(task, None)
        self.y, self.task = self._column(y, "y"), self._column(task, "task")
        self.noise = self._column(noise, "noise")
        if y is not None:
            Classes.none().including(self.y)  # refuses labels of mixed kinds

    def __len__(self) -> int:
        return len(self.paths)

    def _column(self, values: Any, name: str) -> Any:
        """A checked copy that NumPy can save, or None."""
        if values is None:
            return None
        array = np.array(vector(values, name, len(self)))
        return array.astype(str) if all(isinstance(value, str) for value in array) else array


@dataclass(frozen=True, eq=False)
class Embeddings:
    """A row of `X` for each image that could be read, with its class, task label and file.

    Attributes:
        X: As float32; 512 columns for ResNet-18.
        y, task: None if the images had none.
        skipped: The reason why each other file could not be read.

    >>> rows = embed(read_folder("photos"))  # doctest: +SKIP
    >>> model = imrc.AutoIMRC().fit(rows.X, rows.y, task=rows.task)  # doctest: +SKIP
    """

    X: Array
    y: Array | None
    task: Array | None
    paths: tuple[Path, ...]
    skipped: dict[Path, str]

    def save(self, file: _Path) -> None:
        """Write `X`, `y`, `task` and `paths` to an .npz file, which the benchmarks can read."""
        arrays: Any = {
            "X": self.X,
            "y": self.y,
            "task": self.task,
            "paths": [*map(str, self.paths)],
        }
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        # `unit` tells the benchmarks that the columns share a scale.
        np.savez(file, unit=1, **{name: a for name, a in arrays.items() if a is not None})


def read_folder(
    folder: _Path,
    *,
    layout: str = "task/class",
    order: Sequence[Any] | None = None,
    classes: Iterable[Any] | None = None,
) -> ImageSet:
    """List the images of a folder whose subfolders are named after tasks and classes.

    Args:
        layout: "task/class", "class/task", or "class" for images with no task. Images may lie
            at any depth below those folders. Hidden files and folders are passed over.
        order: The task names in time order, which become the tasks 0, 1, 2 and so on. It is
            needed unless the names are numbers or ISO dates.
        classes: Keep only the classes with these names.
    """
    levels = check.option("layout", layout, "task/class", "class/task", "class").split("/")
    rows, strays = [], []
    for path in _image_files(Path(folder)):
        names = dict(zip(levels, path.relative_to(folder).parts[:-1], strict=False))
        if len(names) < len(levels):
            strays.append(path)
        else:
            rows.append((path.parent, path, names["class"], names.get("task")))
    if strays and not rows:
        raise InputError(f"{folder} is not laid out as {layout}/image: it holds {strays[0]}")
    if strays:
        left_out = f"left out {counted(len(strays), 'image')} outside {layout} folders"
        warn(UserWarning(f"{left_out}, such as {strays[0]}"))
    return _image_set(folder, rows, order, classes)


def read_table(
    file: _Path,
    *,
    path: str = "path",
    label: str = "label",
    task: str | None = "task",
    root: _Path | None = None,
    order: Sequence[Any] | None = None,
    classes: Iterable[Any] | None = None,
    encoding: str | None = None,
) -> ImageSet:
    """List the images of a table with a header, separated by commas, semicolons, tabs or bars.

    `path`, `label` and `task` name its columns, in any case; `task=None` reads no task. Relative
    paths start from `root`, by default the table's folder. `order` and `classes` are as in
    `read_folder`. Without `encoding`, the text is Unicode or Windows-1252.
    """
    from ._files.formats import named_cells

    names, rows = [path, label] if task is None else [path, label, task], []
    for place, cells in named_cells(Path(file), names, encoding):
        for name, cell in zip(names, cells, strict=True):
            if cell in _MISSING:
                raise InputError(f"{place}: the {name} is missing (the cell holds {cell!r})")
        image = Path(Path(file).parent if root is None else root, cells[0].replace("\\", "/"))
        rows.append((place, image, cells[1], None if task is None else cells[2]))
    return _image_set(file, rows, order, classes)


def rising_noise(
    images: ImageSet, *, n_tasks: int = 10, max_noise: float = 0.5, seed: int = 0
) -> ImageSet:
    """Deal images into tasks under more and more noise, after the paper's ImageNet experiment.

    Each image joins one task, and each class is spread evenly over the tasks. `embed` then
    replaces every colour value by a random one with a probability that rises evenly from 0 in
    task 0 to `max_noise` in the last.
    """
    levels = _noise_levels(n_tasks, max_noise)
    if not isinstance(images, ImageSet) or images.y is None:
        raise TypeError("images must be an ImageSet with classes, such as read_folder gives")
    if len(images) < n_tasks:
        raise InputError(f"{len(images)} images cannot fill {n_tasks} tasks")
    shuffled = np.random.default_rng(seed).permutation(len(images))
    by_class = shuffled[np.argsort(images.y[shuffled], kind="stable")]
    # Deal the images out like cards, class after class: argsort gives each its place in the deck.
    task = np.argsort(by_class) % n_tasks
    return ImageSet(images.paths, images.y, task, levels[task])


def embed(
    images: ImageSet | _Path | Iterable[_Path],
    *,
    model: _Path | Callable[[list[Any]], Any] = "timm/resnet18.a1_in1k",
    batch_size: int = 32,
    device: str = "cpu",
    progress: bool = True,
    seed: int = 0,
) -> Embeddings:
    """Run images through a network, and keep the layer before its classifier.

    An image that cannot be read is left out, and named in a warning and in `skipped`.

    Args:
        images: An `ImageSet`, some paths, or a folder, which is searched at every depth.
        model: A timm model's name on the Hugging Face hub, or a folder that holds its
            config.json and weights. Or a function from a list of RGB Pillow images to an array
            with a row for each, which needs no PyTorch.
        device: Where PyTorch runs it, such as "cuda".
        progress: Whether to show a progress bar on standard error.
        seed: Fixes the noise of a set from `rising_noise`.
    """
    check.count("batch_size", batch_size)
    check.count("seed", seed, least=0)
    if isinstance(images, str | os.PathLike):
        images = [images] if Path(images).is_file() else _image_files(Path(images))
    if not len(images := images if isinstance(images, ImageSet) else ImageSet(images)):
        raise InputError("there are no images to embed")
    # Each image is shrunk as it is read, so that a batch never holds many at full size.
    shrink, encode = (lambda image: image, model) if callable(model) else _network(model, device)
    skipped: dict[Path, str] = {}

    def inputs() -> Iterator[tuple[int, Any]]:
        for i, path in enumerate(tqdm(images.paths, unit="image", disable=not progress)):
            try:
                image = _open_rgb(path)
            except Exception as error:  # Pillow's decoders raise many kinds for a damaged file
                skipped[path] = getattr(error, "strerror", None) or str(error) or repr(error)
                continue
            if images.noise is not None and images.noise[i]:
                values, rng = np.asarray(image) / np.float32(255), np.random.default_rng([seed, i])
                noisy = 255 * _with_noise(values, images.noise[i], rng)
                image = Image.fromarray(noisy.round().astype(np.uint8))
            yield i, shrink(image)

    readable, blocks, kept = inputs(), [], list[int]()
    while batch := dict(islice(readable, batch_size)):
        rows = np.array(encode(list(batch.values())), np.float32)
        if rows.ndim != 2 or len(rows) != len(batch):
            raise InputError(f"model must give one row for each image; got shape {rows.shape}")
        blocks.append(rows)
        kept += batch
    reasons = listed(list(skipped), 20, lambda path: f"\n  {path}: {skipped[path]}")
    if not kept:
        raise InputError(f"no image could be read:{reasons}")
    if skipped:
        warn(UserWarning(f"left out {len(skipped)} of {len(images)} images:{reasons}"))
    y, task = (None if values is None else values[kept] for values in (images.y, images.task))
    return Embeddings(np.vstack(blocks), y, task, tuple(images.paths[i] for i in kept), skipped)


def _image_files(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every image at any depth, in the order of the names. Links are followed, loops are not."""
    if folder.resolve() in above:
        return
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
        if path.is_dir():
            yield from _image_files(path, (*above, folder.resolve()))
        elif _SUFFIX.fullmatch(path.suffix):
            yield path


def _image_set(source: _Path, rows: list[Any], order: Any, classes: Any) -> ImageSet:
    """From each image's place in the source, path, class and task, as text."""
    if not rows:
        raise InputError(f"{source} holds no rows or files of images")
    if classes is not None:
        kept = {classes} if isinstance(classes, str) else set(map(str, classes))
        if not kept or (absent := kept - {row[2] for row in rows}):
            raise InputError(f"no image has the class {sorted(absent) if kept else 'asked for'}")
        rows = [row for row in rows if row[2] in kept]
    places, paths, labels, tasks = zip(*rows, strict=True)
    are_integers = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", one, re.ASCII) for one in set(labels))
    y = np.array(labels, np.int64 if are_integers else str)
    return ImageSet(paths, y, None if tasks[0] is None else _task_labels(tasks, places, order))


def _task_labels(names: Sequence[str], places: Sequence[Any], order: Sequence[Any] | None) -> Array:
    """Positions in `order`, or else the names as numbers or dates."""
    place = dict(zip(names, places, strict=True))
    if order is not None:
        position = {str(name): j for j, name in enumerate(order)}
        if len(position) < len(order):
            raise InputError(f"order names a task twice: {list(order)}")
        if absent := [name for name in place if name not in position]:
            raise InputError(f"{place[absent[0]]}: the task {absent[0]!r} is not in order")
        return np.array([position[name] for name in names])
    misfits = []
    for pattern, dtype in _TASK_TYPES.items():
        misfits.append([name for name in place if not re.fullmatch(pattern, name, re.ASCII)])
        if not misfits[-1]:
            return np.array(names, dtype)
    name = min(misfits, key=len)[0]  # one that stands out from the type that fits the most
    raise InputError(
        f"{place[name]}: the task {name!r} has no known place in time. Make all tasks numbers or "
        "all ISO dates such as 2024-01-31, or pass order=[...] with the names, earliest first"
    )


def _open_rgb(path: Path) -> Any:
    """The first frame in 8-bit RGB, turned upright, with white behind whatever is transparent."""
    try:
        stored = Image.open(path)
    except Image.UnidentifiedImageError:
        if path.suffix.lower() not in (".heic", ".heif"):
            raise
        try:
            import_module("pillow_heif").register_heif_opener()
        except ImportError:
            raise ValueError("Pillow has no decoder for HEIC: pip install pillow-heif") from None
        stored = Image.open(path)
    with stored:
        # Networks scale the shorter side to their own size, which makes a thin strip enormous.
        if max(stored.size) > 100 * min(stored.size):
            raise ValueError(f"one side is over 100 times the other: {stored.size}")
        image = ImageOps.exif_transpose(stored)
    if image.mode.startswith(("I", "F")):
        # Pillow would clip deep greys at 255. The type alone sets their scale, so that all images
        # share it. All integers count as 16 bits, since Pillow opens some such files as 32.
        grey, white = np.asarray(image), 1 if image.mode == "F" else 2**16 - 1
        low, high = grey.min(), grey.max()
        if not 0 <= low <= high <= white:
            raise ValueError(f"its pixels run from {low:g} to {high:g}, not within 0 to {white:,}")
        image = Image.fromarray((grey * (255 / white)).round().astype(np.uint8))
    if "A" in image.getbands() or "transparency" in image.info:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _network(model: _Path, device: str) -> tuple[Any, Any]:
    """A timm network's functions from an image to its input, and from a list of those to rows."""
    if Path(model).is_dir():
        source = f"local-dir:{Path(model).resolve()}"
    elif not isinstance(model, str) or Path(model).is_absolute() or model.startswith("."):
        raise FileNotFoundError(f"the model folder {model} does not exist")
    else:
        source = f"hf-hub:{model}" if "/" in model else model
    try:
        import timm
        import torch
    except ImportError as error:
        raise ImportError(f'embed needs {error.name}: pip install "imrc-learn[vision]"') from error
    try:
        network = timm.create_model(source, pretrained=True, num_classes=0)
    except Exception as error:  # the hub, the loaders and PyTorch each have errors of their own
        raise OSError(
            f"could not load the model {os.fspath(model)!r}, which should be a timm model's name "
            f"on the Hugging Face hub or a folder with its config.json and weights: {error}"
        ) from error
    network.eval().to(device)

    def encode(batch: list[Any]) -> Array:
        with torch.inference_mode():
            return network(torch.stack(batch).to(device)).cpu().numpy()

    return timm.data.create_transform(**timm.data.resolve_model_data_config(network)), encode
