"""A model's tasks as a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

_SHOWN = 60


class TaskSummary(NamedTuple):
    """One task.

    Attributes:
        task: Its label.
        rows: Its labelled rows.
        ess: How many rows its classifier is worth, those borrowed from other tasks included.
        error: The estimated error of `predict` on it; NaN with no evidence.
        bound: Its `error_bound`.
        drift: The squared change per step, as a share of the variance within a task.
    """

    task: Any
    rows: int
    ess: float
    error: float
    bound: float
    drift: float


@dataclass(frozen=True, repr=False)
class Summary(Sequence[TaskSummary]):
    """A `TaskSummary` for each task, and in `choices` what the latest classifier rests on."""

    _tasks: tuple[TaskSummary, ...]
    confidence: float
    choices: dict[str, Any]

    def __len__(self) -> int:
        return len(self._tasks)

    def __getitem__(self, index: Any) -> Any:
        return self._tasks[index]

    def to_dict(self) -> dict[str, list[Any]]:
        """A list for each column, as the DataFrame of any library takes it."""
        return {name: [getattr(row, name) for row in self] for name in TaskSummary._fields}

    def to_pandas(self) -> Any:
        from pandas import DataFrame

        return DataFrame(self.to_dict())

    def __repr__(self) -> str:
        cut = len(self) > _SHOWN
        shown = self._tasks[:10] + self._tasks[-10:] if cut else self._tasks
        cells = [["task", "rows", "ESS", "error", f"{100 * self.confidence:g}% bound", "drift"]]
        cells += [
            [str(task), f"{rows:,}", f"{ess:,.1f}", f"{error:.3f}", f"{bound:.3f}", f"{drift:.2g}"]
            for task, rows, ess, error, bound, drift in shown
        ]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in cells]
        if cut:
            lines.insert(11, f"... {len(self) - len(shown):,} more tasks ...")
        choices = [f"{name}: {_plain(value)}" for name, value in self.choices.items()]
        return "\n".join([*lines, "", *choices])


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return "".join(f"\n  {_plain(share):>5}  {name}" for name, share in value.items())
    if isinstance(value, list):
        return ", ".join(map(_plain, value)) or "none"
    return f"{value:.3g}" if isinstance(value, float) else str(value)
