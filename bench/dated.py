"""The dated tables: their loading, the draws that all methods share, and the scores."""

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

VIEWS = ("next", "current", "past")
HALVES = ("design", "confirmation")

_FEWEST_ROWS = 20  # a smaller period leaves too few rows to test on
_MOST_PERIODS = 60
_TRAINING_SHARE = 0.7
_MOST_TEST_ROWS = 400
_STOPS = 5
_LEAST_PROBABILITY = 1e-6  # keeps the log loss finite on a class that no training row had


@dataclass(frozen=True, eq=False)
class DatedTable:
    """Raw columns, classes numbered from 0, and each row's period, numbered from 0."""

    name: str
    X: pd.DataFrame
    y: np.ndarray
    period: np.ndarray

    @property
    def n_classes(self) -> int:
        return int(self.y.max()) + 1

    @cached_property
    def digest(self) -> str:
        rows = pd.util.hash_pandas_object(self.X, index=False).to_numpy()
        return sha256(b"".join(part.tobytes() for part in (rows, self.y, self.period))).hexdigest()

    def with_noise_for_labels(self, seed: int) -> "DatedTable":
        """The labels shuffled over all rows, so that only their shares can be learned."""
        return replace(self, y=np.random.default_rng(seed).permutation(self.y))


@dataclass(frozen=True, eq=False)
class Draw:
    """For each period, the numbers of its training rows and of its test rows."""

    train: tuple[np.ndarray, ...]
    test: tuple[np.ndarray, ...]

    @property
    def stops(self) -> list[int]:
        """Evenly spaced periods, from a fifth of the way to the last but one."""
        periods = len(self.train)
        return sorted({round(stop) for stop in np.linspace(periods // 5, periods - 2, _STOPS)})

    @property
    def digest(self) -> str:
        return sha256(np.concatenate([*self.train, *self.test, self.stops]).data).hexdigest()

    def learned(self, last: int, first: int = 0) -> np.ndarray:
        """The training rows of the periods from `first` to `last`, both included."""
        return np.concatenate(self.train[first : last + 1])

    def trials(self) -> list[tuple[str, int, int]]:
        """Each (view, last period learned, period tested), in the order of learning."""
        trials = []
        for stop in self.stops:
            trials += [("current", stop, stop), ("next", stop, stop + 1)]
        return trials + [("past", len(self.train) - 1, stop) for stop in self.stops]


def table_names(data: Path, half: str | None = None) -> list[str]:
    """The tables in `DATA/tables`, or one of `HALVES`, which take sorted names in turn."""
    names = sorted(path.stem for path in (data / "tables").glob("*.parquet"))
    if not names:
        raise ValueError(f"{data / 'tables'} holds no .parquet file; see docs/data.md")
    return names if half is None else names[HALVES.index(half) :: 2]


def read_table(data: Path, name: str) -> DatedTable:
    """The first periods that have enough rows."""
    frame = pd.read_parquet(data / "tables" / f"{name}.parquet")
    periods, sizes = np.unique(frame["period"], return_counts=True)
    kept = periods[sizes >= _FEWEST_ROWS][:_MOST_PERIODS]
    frame = frame[frame["period"].isin(kept)].reset_index(drop=True)
    y = np.unique(frame.pop("label").to_numpy(), return_inverse=True)[1]
    period = np.searchsorted(kept, frame.pop("period"))
    # Rivals take all text as categories. imrc refuses "120+" among numbers until it is told so.
    for column in frame.select_dtypes(exclude="number"):
        if 0.5 < pd.to_numeric(frame[column].dropna(), errors="coerce").notna().mean() < 1:
            frame[column] = pd.Categorical(frame[column]).add_categories("")  # CatBoost's gap
    return DatedTable(name, frame, y, period)


def draw(table: DatedTable, n: int, seed: int) -> Draw:
    """From each period, `n` training rows or 70% if that is fewer, and up to 400 test rows."""
    rng = np.random.default_rng(seed)
    train, test = [], []
    for period in np.unique(table.period):
        rows = rng.permutation(np.flatnonzero(table.period == period))
        count = min(n, int(_TRAINING_SHARE * len(rows)))
        train.append(rows[:count])
        test.append(rows[count : count + _MOST_TEST_ROWS])
    return Draw(tuple(train), tuple(test))


def scores(probabilities: np.ndarray, y: np.ndarray, training_y: np.ndarray) -> dict[str, float]:
    """The measures of one test, from probabilities of shape (rows, classes).

    "shares_brier" is the Brier score of the training rows' class shares, against which skill is
    taken. "auc" is the mean over the tested classes of one against the rest.
    """
    classes = probabilities.shape[1]
    truth = np.eye(classes)[y]
    shares = np.bincount(training_y, minlength=classes) / len(training_y)
    of_truth = np.maximum(probabilities[np.arange(len(y)), y], _LEAST_PROBABILITY)
    tested = np.unique(y)
    areas = [roc_auc_score(y == c, probabilities[:, c]) for c in tested if len(tested) > 1]
    return {
        "brier": float(((probabilities - truth) ** 2).sum(axis=1).mean()),
        "shares_brier": float(((shares - truth) ** 2).sum(axis=1).mean()),
        "error": float((probabilities.argmax(axis=1) != y).mean()),
        "log_loss": float(-np.log(of_truth).mean()),
        "auc": float(np.mean(areas)) if areas else np.nan,
    }
