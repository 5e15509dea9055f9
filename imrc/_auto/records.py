"""What AutoIMRC keeps besides its rows: the decisions from which any solve can be made again."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._arrays import Array, Buffers, Singles
from . import breaks
from .tuning import Tuning, are_sound

_PER_TASK = ("mark", "reach", "tuning", "untuned")
_MOST = 2**31 - 1  # of the counts, which are saved as int32


@dataclass(frozen=True, eq=False)
class Records:
    """A row for each task, and the tunings that those name.

    Attributes:
        tasks: "mark", as in `breaks`; "reach", the tasks up to this one from which its solve was
            rebuilt, or 0 if it extends the one before; "tuning", a number that rises by one with
            each new tuning; and "untuned", the rows that have come since that was made.
        tunings: Tunings × `packed_size`. The first is that of the first task.
    """

    tasks: Buffers
    tunings: Singles

    @classmethod
    def first(cls, tuning: Tuning) -> Self:
        tasks = Buffers({name: np.array([name == "reach"], np.int32) for name in _PER_TASK})
        return cls(tasks, tuning.packed()[None])

    @classmethod
    def restored(cls, arrays: Mapping[str, Array], tasks: int, size: int) -> Self:
        """From what `columns` gave, for this many tasks and tunings of this size."""
        columns, tunings = {name: arrays[name] for name in _PER_TASK}, arrays["tunings"]
        counts = all(c.dtype == np.int32 and c.shape == (tasks,) for c in columns.values())
        if not (
            counts
            and len(arrays) == len(columns) + 1
            and min(column.min() for column in columns.values()) >= 0
            and columns["mark"].max() <= breaks.RETURN
            and np.isin(np.diff(columns["tuning"]), (0, 1)).all()
            and tunings.dtype == np.float32
            and tunings.shape == (np.ptp(columns["tuning"]) + 1, size)
            and are_sound(tunings)
        ):
            raise ValueError("it is damaged: there is a fault in its records")
        return cls(Buffers(columns), tunings)

    def __len__(self) -> int:
        return len(self.tasks)

    def __getitem__(self, name: str) -> Array:
        return self.tasks[name]

    def columns(self) -> dict[str, Array]:
        return self.tasks.columns() | {"tunings": self.tunings}

    def tuning(self, position: int) -> Tuning:
        return Tuning.unpacked(self.tunings[self["tuning"][position] - self["tuning"][0]])

    def tasks_untuned(self) -> int:
        """How many tasks have come since the latest tuning."""
        return len(self) - 1 - int(self["tuning"].searchsorted(self["tuning"][-1]))

    def sliced(self, start: int, stop: int | None = None) -> Self:
        tasks = self.tasks.sliced(start, stop)
        first, last = tasks["tuning"][[0, -1]] - self["tuning"][0]
        return type(self)(tasks, self.tunings[first : last + 1])

    def last(self, count: int) -> Self:
        return self.sliced(max(len(self) - count, 0))

    def appended(self, mark: int, reach: int, rows: int, tuning: Tuning | None) -> Self:
        """With a task of this many rows, and the tuning if a new one was made for it."""
        number, tunings = self["tuning"][-1], self.tunings
        untuned = min(int(self["untuned"][-1]) + rows, _MOST)
        if tuning is not None:
            number, untuned, tunings = number + 1, 0, np.vstack([tunings, tuning.packed()])
        tasks = self.tasks.appended(mark=mark, reach=reach, tuning=number, untuned=untuned)
        return type(self)(tasks, tunings)

    def with_columns(self, **columns: Any) -> Self:
        typed = {name: np.asarray(column, np.int32) for name, column in columns.items()}
        return type(self)(Buffers(self.tasks.columns() | typed), self.tunings)

    def with_last(self, reach: int, rows: int = 0, tuning: Tuning | None = None) -> Self:
        """With another reach for the last task, more rows, and perhaps a new tuning."""
        columns = {name: column.copy() for name, column in self.tasks.columns().items()}
        columns["reach"][-1], tunings = reach, self.tunings
        columns["untuned"][-1] = min(int(columns["untuned"][-1]) + rows, _MOST)
        if tuning is not None:
            shared = len(self) > 1 and columns["tuning"][-1] == columns["tuning"][-2]
            columns["tuning"][-1] += shared
            columns["untuned"][-1] = 0
            tunings = np.vstack([tunings if shared else tunings[:-1], tuning.packed()])
        return type(self)(Buffers(columns), tunings)
