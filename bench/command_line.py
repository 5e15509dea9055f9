"""The command line's time and peak memory on a long table and on wide ones (Linux and macOS)."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from .markdown import table
from .timing import duration

COLUMNS = 18
TABLES = {"18 numbers": 0, "14 numbers, 4 categories of 8 levels": 4}
COMMANDS = {
    "fit": "fit rows.csv --label y --time date --every year -o rows.imrc",
    "predict": "predict rows.imrc rows.csv",
}
WIDTHS, WIDE_ROWS = (400, 4000), 500
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1")
CHECKOUT = Path(__file__).parents[1]


class Run(NamedTuple):
    seconds: float
    megabytes: float

    def cells(self) -> list[str]:
        return [duration(self.seconds), f"{self.megabytes:,.0f} MB"]


def write_table(path: str, rows: int, columns: int, categories: int) -> None:
    """Ten years of rows, with a rule that turns between the last two columns."""
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    X, day = random.normal(size=(rows, columns)), random.integers(3650, size=rows)
    pull = np.cos(day / 1500) * X[:, -1] + np.sin(day / 1500) * X[:, -2]
    cells = {f"x{j}": X[:, j].round(4) for j in range(columns)}
    levels = [f"kind {letter}" for letter in "abcdefgh"]
    cells |= {f"x{j}": random.choice(levels, rows) for j in range(categories)}
    label = np.where(3 * pull > random.logistic(size=rows), "yes", "no")
    pl.DataFrame({"date": np.datetime64("2015-01-01") + day, **cells, "y": label}).write_csv(path)


def measured(checkout: Path, folder: str, arguments: str) -> Run:
    """One command of a checkout, in a process of its own."""
    environment = os.environ | ONE_THREAD | {"PYTHONPATH": str(checkout.resolve())}
    start, command = time.perf_counter(), [sys.executable, "-m", "imrc", *arguments.split()]
    child = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"imrc {arguments} failed; its error is above")
    unit = 1 if sys.platform == "darwin" else 1024  # of ru_maxrss, in bytes
    return Run(time.perf_counter() - start, usage.ru_maxrss * unit / 1e6)


def long_tables(rows: int, released: Path | None) -> str:
    lines = []
    for name, categories in TABLES.items():
        with TemporaryDirectory() as folder:
            # A child's peak starts at its parent's, so the table is made in another process.
            arguments = (str(Path(folder, "rows.csv")), rows, COLUMNS, categories)
            script = f"from {__spec__.name} import write_table; write_table{arguments!r}"
            subprocess.run([sys.executable, "-c", script], check=True, cwd=CHECKOUT)
            runs = [
                [measured(checkout, folder, words) for words in COMMANDS.values()]
                for checkout in filter(None, (CHECKOUT, released))
            ]
        for command, (own, *other) in zip(COMMANDS, zip(*runs, strict=True), strict=True):
            lines.append([f"{command}, {name}", *own.cells()])
            if other:
                lines[-1] += [*other[0].cells(), f"{other[0].seconds / own.seconds:.1f}"]
    beside = ["Released", "Its memory", "Times faster"] if released else []
    return table([f"{rows:,} rows", "Time", "Peak memory", *beside], lines)


def wide_tables() -> str:
    import imrc

    seconds = []
    with TemporaryDirectory() as folder:
        path = str(Path(folder, "wide.csv"))
        for width in (WIDTHS[0], *WIDTHS):  # the first is to warm up
            write_table(path, WIDE_ROWS, width, width // 10)
            start = time.process_time()
            imrc.read_table(path, label="y", time="date")
            seconds.append(time.process_time() - start)
    lines = [
        [f"{width:,} columns", duration(taken), f"{taken / seconds[1]:.1f}"]
        for width, taken in zip(WIDTHS, seconds[1:], strict=True)
    ]
    return table([f"Reading {WIDE_ROWS} rows", "Time", "Ratio"], lines)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.command_line", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the long tables")
    parser.add_argument("--released", type=Path, help="another built checkout to time beside this")
    given = parser.parse_args(arguments)
    print(long_tables(given.rows, given.released), end="\n\n", flush=True)
    print(wide_tables(), end="\n\n")


if __name__ == "__main__":
    main()
