"""The rows that one solve learns from."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from .._arrays import Array, Floats, Indices, Singles
from .._data.history import History
from .settings import Draw, Settings

MOST_ROWS = 40_000  # of one solve; with a thousand centres, more rows teach it next to nothing


@dataclass(frozen=True, eq=False)
class Sample:
    """Held rows in time order.

    Attributes:
        codes: The class codes that the solve knows.
        rows: Positions in `history.rows`.
        y: Each row's class, as a position in `codes`.
        times: In usual steps.
        weights: The user's.
        copies: How many rows each came as.
    """

    history: History
    codes: Indices
    rows: Indices
    y: Indices
    times: Floats
    weights: Floats
    copies: Indices

    @classmethod
    def of(cls, history: History, tasks: range, codes: Indices, most: int, random: Any) -> Self:
        """At most `most` rows of these tasks. `random()` gives the generator that picks them."""
        span = history.span(tasks[0], tasks[-1])
        sample = cls.at(history, codes, np.arange(span.start, span.stop))
        return sample if len(sample) <= most else sample[np.sort(sample.drawn(most, random()))]

    @classmethod
    def for_solve(cls, history: History, tasks: range, settings: Settings) -> Self:
        random = cache(lambda: settings.random(Draw.SAMPLE, history.forgotten + tasks[-1]))
        return cls.of(history, tasks, history.present(tasks[-1]), MOST_ROWS, random)

    @classmethod
    def at(cls, history: History, codes: Indices, rows: Indices) -> Self:
        tasks = history.tasks_of(rows)
        y, weights, copies = (history.rows[name][rows] for name in ("y", "w", "copies"))
        return cls(
            history, codes, rows, codes.searchsorted(y), history.times[tasks], weights, copies
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Indices | slice) -> Self:
        parts: list[Array] = [self.rows, self.y, self.times, self.weights, self.copies]
        return type(self)(self.history, self.codes, *(part[chosen] for part in parts))

    @property
    def X(self) -> Any:
        return self.history.rows["X"][self.rows]

    @property
    def unit_weight(self) -> float:
        """The weight that counts as one row: Σw² / Σw, so that all sum to Kish's effective size."""
        largest = self.weights.max()  # so that no square overflows
        relative = self.weights / largest
        return float(largest * (relative @ relative) / relative.sum())

    def shares(self) -> Floats:
        """Of the classes, drawn toward even ones as far as chance explains their differences.

        That is James and Stein's factor (C − 1) / χ². It also keeps a class without rows possible.
        """
        say = self.weights / self.unit_weight * self.copies / self.copies.mean()
        counts, even = np.bincount(self.y, say, len(self.codes)), 1 / len(self.codes)
        chi_square = np.sum((counts - even * say.sum()) ** 2) / (even * say.sum())
        chance = (len(counts) - 1) / max(chi_square, len(counts) - 1, 1)
        return (1 - chance) * counts / say.sum() + chance * even

    def targets(self, shares: Floats) -> Singles:
        """Rows × classes: the class indicators less the shares."""
        targets = np.empty((len(self), len(shares)), np.float32)
        targets[:] = -shares
        targets[np.arange(len(self)), self.y] += 1
        return targets

    def drawn(self, count: int, random: "np.random.Generator", odds: Any = 1.0) -> Indices:
        """Distinct positions, each next one with a chance in proportion to its `odds`.

        That is the order in which clocks ring whose waits are exponential at those rates.
        """
        waits = random.exponential(size=len(self)) / odds
        first = np.argpartition(waits, count)[:count] if count < len(self) else np.arange(len(self))
        return first[np.argsort(waits[first], kind="stable")]

    def odds(self, shares: Floats, recency: float) -> Floats:
        """For `drawn`: toward rare classes, heavy rows, and as (2 + age)^−recency recent ones."""
        age = self.times[-1] - self.times
        say = np.maximum(self.weights / self.weights.max(), 1e-100)
        return np.sqrt(say / shares[self.y]) * (2 + age) ** -recency
