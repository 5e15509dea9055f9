"""A model's tasks as a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

_MOST_SHOWN, _SHOWN_AT_EACH_END = 60, 10  # as pandas cuts a long table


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
        cells, omission = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in cells]
        if omission:
            lines.insert(1 + _SHOWN_AT_EACH_END, omission)
        return "\n".join([*lines, "", *self._choices()])

    def _repr_html_(self) -> str:
        from html import escape

        def line(tag: str, row: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"

        (header, *rows), omission = self._cells()
        lines = [line("td", row) for row in rows]
        if omission:
            across = f'<tr><td colspan="{len(header)}">{omission}</td></tr>'
            lines.insert(_SHOWN_AT_EACH_END, across)
        table = f"<table><thead>{line('th', header)}</thead><tbody>{''.join(lines)}</tbody></table>"
        choices = escape("\n".join(self._choices()))
        return f"{table}<pre>{choices}</pre>"

    def _cells(self) -> tuple[list[list[str]], str]:
        """The header and the rows that are shown, and a note of those between that are not."""
        shown = self._tasks
        if len(shown) > _MOST_SHOWN:
            shown = shown[:_SHOWN_AT_EACH_END] + shown[-_SHOWN_AT_EACH_END:]
        cells = [["task", "rows", "ESS", "error", f"{100 * self.confidence:g}% bound", "drift"]]
        cells += [
            [str(task), f"{rows:,}", f"{ess:,.1f}", f"{error:.3f}", f"{bound:.3f}", f"{drift:.2g}"]
            for task, rows, ess, error, bound, drift in shown
        ]
        omitted = len(self) - len(shown)
        return cells, f"... {omitted:,} more tasks ..." if omitted else ""

    def _choices(self) -> list[str]:
        return [f"{name}: {_plain(value)}" for name, value in self.choices.items()]


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return "".join(f"\n  {_plain(share):>5}  {name}" for name, share in value.items())
    if isinstance(value, list):
        return ", ".join(map(_plain, value)) or "none"
    return f"{value:.3g}" if isinstance(value, float) else str(value)
