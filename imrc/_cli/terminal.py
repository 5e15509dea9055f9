"""Print results for a person to read."""

from __future__ import annotations

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Column, Table

from .._errors import counted
from .facts import Facts
from .messages import printable

_MOST_PERIODS = 30  # about a screen
_ESTIMATORS = {"auto": "AutoIMRC", "minimax": "IMRC", "published": "IMRC, as published"}


def _scope(facts: Facts) -> str:
    """Such as "1,000 rows in 12 periods, 2024-01 to 2024-12"."""
    first, last = (facts["periods"][end]["period"] for end in (0, -1))
    span = first if first == last else f"{first} to {last}"
    return f"{counted(facts['rows'], 'row')} in {counted(len(facts['periods']), 'period')}, {span}"


def show_check(facts: Facts) -> None:
    rows, findings = counted(facts["rows"], "row"), facts["findings"]
    if not findings:
        print(f"No finding in {rows}: they are like those that the model has learned.")
    else:
        print(f"{counted(len(findings), 'finding')} in {rows}:")
    for finding in findings:
        print(printable(f"  {finding['period']}: {finding['text']}"))
    if facts["estimated_error"] is not None:
        print(f"The estimated error on them is {facts['estimated_error']:.1%}.")


def show_model(facts: Facts) -> None:
    console = _console()
    console.print(printable(f"{_ESTIMATORS[facts['method']]}: {_scope(facts)}"), style="bold")
    details = {
        "label": facts["label"],
        "classes": ", ".join(facts["classes"]),
        "time": facts["time"],
        "weight": facts["weight"],
        "columns": ", ".join(column["name"] for column in facts["columns"]),
        "left out": ", ".join(f"{name} ({why})" for name, why in facts["left_out"].items()),
    }
    grid = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, value in details.items():
        if value:
            grid.add_row(name, printable(value))
    console.print(grid)

    formats = {
        "rows": ",",
        "ess": ",.0f",
        "estimated_error": ".1%",
        "error_bound": ".1%",
        "drift": ".3g",
    }
    rows = (
        [printable(period["period"])]
        + [
            "" if period[key] is None else format(period[key], spec)
            for key, spec in formats.items()
        ]
        for period in facts["periods"][-_MOST_PERIODS:]
    )
    console.print(_table(["period", "rows", "ESS", "estimated error", "95% bound", "drift"], rows))
    if len(facts["periods"]) > _MOST_PERIODS:
        console.print(f"These are the latest {_MOST_PERIODS} periods; --json gives all.")


def _console() -> Console:
    return Console(markup=False, emoji=False, highlight=False)


def _table(headers: list[str], rows: Iterable[list[str]]) -> Table:
    figures = (Column(header, justify="right") for header in headers[1:])
    table = Table(headers[0], *figures, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    return table
