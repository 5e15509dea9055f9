"""Lists of image files with their classes and tasks, from folders and from tables."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import _arguments as parameters
from .._data.axis import Axis
from .._data.classes import Classes
from .._data.input import vector
from .._data.task_labels import ordered_categories, plain

_SUFFIX = re.compile(r"\.(avif|bmp|gif|hei[cf]|jfif|jp2|jpe?g|png|p[bgnp]m|tiff?|webp)", re.I)
_LAYOUTS = ("task/class", "class/task", "class")
_MISSING = {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "-"}
# The first pattern that fits every name gives the tasks' type; 18 digits always fit in an int64.
_TASK_KINDS = {
    r"[+-]?\d{1,18}": "int64",
    r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)?": "float64",
    r"\d{4}-\d\d(-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?)?": "datetime64",
}


@dataclass(frozen=True, eq=False)
class ImageSet:
    """Image files that have not been opened yet.

    Attributes:
        paths: One path per image.
        y: The class of each, if known.
        task: The task label of each, if known.
        noise: The share of each image's values that `embed` replaces with noise, if any.
    """

    paths: Sequence[Any]
    y: Any = None
    task: Any = None
    noise: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.paths, str | os.PathLike):
            raise TypeError(f"paths must hold one path per image; got just {self.paths!r}")
        object.__setattr__(self, "paths", tuple(map(Path, self.paths)))
        for name in ("y", "task", "noise"):
            if (values := getattr(self, name)) is not None:
                if np.shape(values) != (len(self),):
                    raise ValueError(
                        f"{name} must hold one value for each of the {len(self)} paths; "
                        f"got shape {np.shape(values)}"
                    )
                object.__setattr__(self, name, _plain_array(values, name))

    def __len__(self) -> int:
        return len(self.paths)


def _plain_array(values: Any, name: str) -> np.ndarray:
    """A checked copy that NumPy can save. Ordered tasks become 0, 1, 2, ..., as with `order`."""
    if name == "task" and ordered_categories(values) is not None:
        return Axis.placing(None, values, None)[1]
    array = np.array(plain(values, None) if name == "task" else vector(values, name))
    if name == "y":
        Classes.none().including(array)  # refuses labels of mixed kinds, which would become text
    is_text = array.dtype == object and all(isinstance(value, str) for value in array)
    return array.astype(str) if is_text else array


def read_folder(
    folder: str | os.PathLike[str],
    *,
    layout: str = "task/class",
    order: Sequence[Any] | None = None,
    classes: Iterable[Any] | None = None,
) -> ImageSet:
    """List the images of a folder whose subfolders are named after tasks and classes.

    Args:
        folder: Hidden files and folders in it are passed over.
        layout: "task/class", "class/task", or "class" for images with no task. Images may lie
            at any depth below those folders.
        order: The task names in time order, which become the tasks 0, 1, 2 and so on. It is
            needed unless the names are numbers or ISO dates.
        classes: Keep only the classes with these names.
    """
    levels = parameters.option("layout", layout, *_LAYOUTS).split("/")
    rows, strays = [], []
    for path in image_files(Path(folder)):
        names = path.relative_to(folder).parts[:-1]
        if len(names) < len(levels):
            strays.append(path)
        else:
            found = dict(zip(levels, names, strict=False))
            rows.append(_Row(path, found["class"], found.get("task"), str(path.parent)))
    if not rows:
        raise ValueError(f"{folder} is not laid out as {layout}/image: it holds {strays[0]}")
    images = _assemble(rows, order, classes)
    if strays:
        message = f"left out {len(strays)} image(s) outside {layout} folders, such as {strays[0]}"
        warnings.warn(message, stacklevel=2)
    return images


def read_table(
    file: str | os.PathLike[str],
    *,
    path: str = "path",
    label: str = "label",
    task: str | None = "task",
    root: str | os.PathLike[str] | None = None,
    order: Sequence[Any] | None = None,
    classes: Iterable[Any] | None = None,
    encoding: str | None = None,
) -> ImageSet:
    """List the images of a table with a header, separated by commas, semicolons, tabs or bars.

    `path`, `label` and `task` name its columns, in any case; `task=None` reads no task. Relative
    paths start from `root`, by default the table's folder. `order` and `classes` are as in
    `read_folder`. Without `encoding`, the text's own is detected.
    """
    from .._files.formats.records import named_cells

    names = [path, label] if task is None else [path, label, task]
    start = Path(file).parent if root is None else Path(root)
    rows = []
    for place, cells in named_cells(Path(file), names, encoding):
        for name, cell in zip(names, cells, strict=True):
            if cell in _MISSING:
                raise ValueError(f"{place}: the {name} is missing (the cell holds {cell!r})")
        image = start / cells[0].replace("\\", "/")
        rows.append(_Row(image, cells[1], None if task is None else cells[2], place))
    if not rows:
        raise ValueError(f"{file} has a header but no rows")
    return _assemble(rows, order, classes)


def image_files(folder: Path) -> list[Path]:
    """Every image at any depth, in the order of the names. Links are followed, loops are not."""

    def walk(parent: Path, above: tuple[Path, ...]) -> Iterator[Path]:
        for path in sorted(parent.iterdir()):
            if path.name.startswith("."):
                continue
            if path.is_dir():
                if path.resolve() not in above:
                    yield from walk(path, (*above, path.resolve()))
            elif _SUFFIX.fullmatch(path.suffix):
                yield path

    if not (paths := list(walk(folder, (folder.resolve(),)))):
        raise ValueError(f"{folder} holds no image file")
    return paths


@dataclass
class _Row:
    """One image. `place` says where it was listed, for messages."""

    path: Path
    label: str
    task: str | None
    place: str


def _assemble(
    rows: list[_Row], order: Sequence[Any] | None, classes: Iterable[Any] | None
) -> ImageSet:
    """The images of the chosen classes. Labels that are all plain integers become numbers."""
    if classes is not None:
        kept = {classes} if isinstance(classes, str) else set(map(str, classes))
        if not kept or (absent := kept - {row.label for row in rows}):
            raise ValueError(f"no image has the class {sorted(absent) if kept else 'asked for'}")
        rows = [row for row in rows if row.label in kept]
    y = np.array([row.label for row in rows])
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", label, re.ASCII) for label in set(y)):
        y = y.astype(np.int64)
    task = None if rows[0].task is None else _task_labels(rows, order)
    return ImageSet([row.path for row in rows], y, task)


def _task_labels(rows: list[_Row], order: Sequence[Any] | None) -> np.ndarray:
    """Positions in `order`, or else the names as numbers or dates."""
    places = {str(row.task): row.place for row in rows}
    if order is not None:
        position = {str(name): j for j, name in enumerate(order)}
        if len(position) < len(order):
            raise ValueError(f"order names a task twice: {list(order)}")
        if absent := [name for name in places if name not in position]:
            raise ValueError(f"{places[absent[0]]}: the task {absent[0]!r} is not in order")
        return np.array([position[str(row.task)] for row in rows])
    misfits = []
    for pattern, dtype in _TASK_KINDS.items():
        misfits.append([name for name in places if not re.fullmatch(pattern, name, re.ASCII)])
        if not misfits[-1]:
            return np.array([row.task for row in rows], dtype=dtype)
    # Blame a name that stands out from the kind that fits the most.
    name = min(misfits, key=len)[0]
    raise ValueError(
        f"{places[name]}: the task {name!r} has no known place in time. Make all tasks numbers or "
        "all ISO dates such as 2024-01-31, or pass order=[...] with the names, earliest first"
    )
