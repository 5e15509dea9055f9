"""The rows of one solve, and how some are drawn from them."""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any, Self

import numpy as np

from .._arrays import Array, Floats, Indices, Singles, mix, spread
from .._data.history import History
from .._system import each
from .scales import DenseScales, Points, Scales, SparseScales

# What lots are drawn for. Tuning takes further ones, from the last on.
BOOSTING, DITHERING, SAMPLING, BAGGING, INDUCING, CALIBRATING, TUNING = range(-2, 5)

# A solve learns all rows, since 150,000 of a million lost .008 of skill. But it stops at so many
# rows or cells, which take under a minute and about a gigabyte, or for very wide rows at so few.
_MOST_ROWS, _MOST_CELLS, _MOST_WIDE_ROWS = 1_000_000, 30_000_000, 40_000
_FEWEST_ROWS, _CELLS = 1000, 100_000  # set the scales; a narrow table affords its rare values
_CELLS_AT_ONCE = 2**22  # that are measured together, in a few copies of 32 MB
_HEAVIEST = 100.0  # unit weights; a later row that outweighs those of the rebuild counts as this


@dataclass(frozen=True)
class Settings:
    """AutoIMRC's checked parameters, and the `tails` of the ranks, as a `Tuning` records them."""

    features: str
    drift: Any
    regularization: Any
    max_support: Any
    random_state: int
    tails: float = (
        1.0  # knots; 64 or 256 would show in the kernel too, which gained next to nothing
    )

    @property
    def has_kernel(self) -> bool:
        return self.features in ("auto", "kernel")

    @property
    def has_forest(self) -> bool:
        """Trees or a scorecard could follow no drift or ridge that the user has fixed."""
        return self.features == self.drift == self.regularization == "auto"

    @property
    def has_scorecard(self) -> bool:
        return self.features != "kernel" and self.drift == self.regularization == "auto"


def most_rows(history: History) -> int:
    return min(max(_MOST_CELLS // len(history.categorical), _MOST_WIDE_ROWS), _MOST_ROWS)


class Sample:
    """Rows of some tasks, at the history's `rows`. Each `y` is a position among the `codes`.

    Attributes:
        scales: What measures the rows.
        unit_weight: The weight that counts as one row. It is Σw² / Σw, so that all sum to Kish's
            effective size. A part of a sample, or one made `like` another, has both from there.
    """

    def __init__(
        self, history: History, tasks: range, settings: Settings, rows: Indices, like: Any = None
    ) -> None:
        self.history, self.tasks, self.settings, self.rows = history, tasks, settings, rows
        self.codes = history.present(tasks[-1])
        self.y = self.codes.searchsorted(history.rows["y"][rows])
        self.weights, self.copies = history.rows["w"][rows], history.rows["copies"][rows]
        positions, starts = history.tasks_of(rows), history.tasks["start"]
        self.times = history.times[positions]
        within = rows + starts[0] - starts[positions]
        self._places = ((history.forgotten + positions << 32) + within).astype(np.uint64)
        if like:
            self.scales, self.unit_weight = like.scales, like.unit_weight

    @classmethod
    def take(cls, history: History, tasks: range, settings: Settings, like: Any = None) -> Self:
        """Up to `most_rows` of these tasks' rows, in time order."""
        span = history.span(tasks[0], tasks[-1])
        sample = cls(history, tasks, settings, np.arange(span.start, span.stop), like)
        if len(sample) <= (most := most_rows(history)):
            return sample
        return cls(history, tasks, settings, span.start + sample.draw(most, 1, SAMPLING), like)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Indices | slice) -> Self:
        by_row = "rows", "y", "weights", "copies", "times", "_places", "points"
        fields = {name: getattr(self, name)[chosen] for name in by_row}
        part = object.__new__(type(self))
        vars(part).update(vars(self), unit_weight=self.unit_weight, **fields)
        return part

    def chunks(self, rows: int) -> list[Self]:
        if 0 < len(self) <= rows:
            return [self]
        return [self[start : start + rows] for start in range(0, len(self), rows)]

    @property
    def X(self) -> Any:
        return self.history.rows["X"][self.rows]

    @cached_property
    def scales(self) -> Scales:
        if self.history.is_sparse:
            return SparseScales(self.X)
        categorical = self.history.categorical
        some = self.rows[spread(len(self), max(_FEWEST_ROWS, _CELLS // len(categorical)))]
        X, settings = self.history.rows["X"][some], self.settings
        return DenseScales(X, categorical, settings.has_kernel, settings.tails)

    @cached_property
    def points(self) -> Points:
        X, scales = self.history.rows["X"], self.scales
        step = len(self) if self.history.is_sparse else max(_CELLS_AT_ONCE // X.shape[1], 1)
        blocks = [slice(at, at + step) for at in range(0, len(self), step)]
        return reduce(add, each(lambda b: scales.measure(X[self.rows[b]], self.times[b]), blocks))

    @cached_property
    def unit_weight(self) -> float:
        relative = self.weights / self.weights.max()  # so that no square overflows
        return float(self.weights.max() * (relative @ relative) / relative.sum())

    @property
    def worths(self) -> Floats:
        """The weights, in rows of the rebuild that set the `unit_weight`."""
        return np.minimum(self.weights / self.unit_weight, _HEAVIEST)

    @property
    def frequencies(self) -> Floats:
        """How many rows each stands for where classes are counted, as copies do there."""
        return self.weights / self.unit_weight * self.copies / self.copies.mean()

    @property
    def evidence(self) -> Floats:
        """Weights for a test against chance: with copies, and in sum at most Kish's size."""
        weights = self.worths * self.copies / self.copies.mean()
        return weights / max(weights @ weights / (weights.sum() + 1e-300), 1)

    def shares(self) -> Floats:
        return shrink(np.bincount(self.y, self.frequencies, len(self.codes)))

    def odds(self, shares: Floats, recency: float) -> Floats:
        """For `draw`: toward rare classes, heavy rows, and as (2 + age)^−recency recent ones."""
        weights = np.maximum(self.weights / self.weights.max(), 1e-100)
        return np.sqrt(weights / shares[self.y]) * (2 + self.times[-1] - self.times) ** -recency

    def lots(self, purpose: int, keys: Array | None = None) -> Floats:
        """For each row a number between 0 and 1, from its place in its task or from `keys`.

        So a row that comes or goes changes no lot in another task, and few of the rows drawn.
        """
        salt = ((self.settings.random_state << 40) + purpose + 1) * 0x9E3779B97F4A7C15 % 2**64
        bits = mix((self._places if keys is None else keys.astype(np.uint64)) + np.uint64(salt))
        return ((bits >> 12).astype(np.int64) + 0.5) / 2**52

    def draw(self, count: int, odds: Floats | float, purpose: int) -> Indices:
        """The rising positions of the first rows whose exponential clocks, at these rates, ring."""
        if count >= len(self):
            return np.arange(len(self))
        return np.sort(np.argpartition(-np.log(self.lots(purpose)) / odds, count)[:count])


def shrink(counts: Array) -> Floats:
    """The classes' shares, drawn toward even ones as far as chance explains their differences.

    That is James and Stein's factor (C − 1) / χ². It also keeps a class without rows possible.
    """
    total, classes = counts.sum(), len(counts)
    chi_square = (counts @ counts) * classes / total - total
    chance = (classes - 1) / max(chi_square, classes - 1, 1)
    return (1 - chance) * counts / total + chance / classes


def indicators(y: Indices, shares: Floats) -> Singles:
    """The regression's targets, rows × classes: the class indicators less the shares."""
    return (y[:, None] == np.arange(len(shares))) - shares.astype(np.float32)
