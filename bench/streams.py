"""The streams that the accuracy benchmarks run on."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path

import numpy as np

from imrc import datasets
from imrc.evaluation import Split, draw_split

REAL = (
    "rotated_mnist",
    "utkface",
    "weather",
    "elec2",
    "keystroke",
    "gas_drift",
    "insects_gradual",
    "rialto",
    "outdoor",
    "spam",
    "usenet2",
    "anes_party",
)
DIGITS = ("rotated_digits", "noisy_digits")
BUILT_IN = (*DIGITS, *(f"drift_{drift}" for drift in datasets.DRIFTS))

# Pixels, word bits and embeddings share a unit, so they are divided by it and not standardised.
_UNITS = {"rotated_mnist": 255, "utkface": 1, "spam": 1, "usenet2": 1}
_TEST_ROWS = 300


@dataclass(frozen=True, eq=False)
class Stream:
    """Raw features, classes numbered from 0, and a number for each row's task."""

    name: str
    X: np.ndarray
    y: np.ndarray
    task: np.ndarray
    unit: float | None = None
    reserved: np.ndarray | None = None

    @property
    def n_classes(self) -> int:
        return int(self.y.max()) + 1

    @cached_property
    def scaled(self) -> np.ndarray:
        """The features as the published method and the rivals get them."""
        X = self.X.astype(float)
        if self.unit is not None:
            return X / self.unit
        spread = X.std(axis=0)
        return (X - X.mean(axis=0)) / np.where(spread > 0, spread, 1)

    def features_for(self, model: object) -> np.ndarray:
        """Of our own estimators, only the published variant needs its features scaled."""
        return self.scaled if getattr(model, "variant", None) == "published" else self.X

    @cached_property
    def digest(self) -> str:
        content = sha256(repr(self.unit).encode())
        for array in (self.X, self.y, self.task):
            content.update(np.ascontiguousarray(array).tobytes())
        return content.hexdigest()

    def split(self, n: int, seed: int) -> Split:
        return draw_split(self.task, n, seed=seed, reserved=self.reserved)

    def as_source(self, n: int, seed: int) -> "Stream":
        """Recorded rows, unlike generated ones, are the same for every `n` and `seed`."""
        return self


def stream_folder(data: Path) -> Path:
    """`DATA/streams` if there is one, or else `DATA` itself."""
    return data / "streams" if (data / "streams").is_dir() else data


def stream_names(data: Path | None) -> list[str]:
    """The streams in a folder, the twelve known ones first; with no folder, the built-in ones."""
    if data is None:
        return list(BUILT_IN)
    found = {path.stem for path in stream_folder(data).glob("*.npz")}
    if not found:
        raise ValueError(f"{stream_folder(data)} holds no .npz file; see docs/data.md")
    return [name for name in REAL if name in found] + sorted(found - set(REAL))


def read_stream(data: Path, name: str) -> Stream:
    path = stream_folder(data) / f"{name}.npz"
    with np.load(path) as arrays:
        if missing := {"X", "y", "task"} - set(arrays):
            raise ValueError(f"{path} lacks the arrays {sorted(missing)}; see docs/data.md")
        X, y, task = arrays["X"], arrays["y"], arrays["task"]
        unit = float(arrays["unit"]) if "unit" in arrays else _UNITS.get(name)
    if X.ndim != 2 or not y.shape == task.shape == X.shape[:1]:
        raise ValueError(f"{path}: X, y and task have shapes {X.shape}, {y.shape}, {task.shape}")
    if not np.isfinite(X).all():
        raise ValueError(f"{path}: X holds NaN or infinity")
    return Stream(name, X, np.unique(y, return_inverse=True)[1], task, unit)


def built_in_stream(name: str, n: int, seed: int) -> Stream:
    """A stream of `imrc.datasets`, drawn anew for each seed."""
    if name in DIGITS:
        train, test = getattr(datasets, name)(n=n, n_test=_TEST_ROWS, seed=seed)
        X, y, task = (np.concatenate(pair) for pair in zip(train, test, strict=True))
        return Stream(name, X, y, task, unit=1, reserved=np.arange(len(y)) >= len(train.y))
    stream = datasets.synthetic_stream(name.removeprefix("drift_"), n=n + _TEST_ROWS, seed=seed)
    return Stream(name, stream.X, stream.y, stream.task)
