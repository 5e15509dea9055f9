"""What `IMRC` keeps of each task, and how that is laid out as columns, in memory and in files.

Classes and features that came after a task have zeros in its row.
"""

from typing import NamedTuple

import numpy as np

from .._arrays import Array, Buffers, Floats
from .expansion import GAP, NUMBER, AsGiven, Expansion
from .tracking import Estimate, padded

_MATRICES = ("mean", "tau", "s", "mu")  # tasks × class codes × features, the constant first
# Tasks × features. With "width", their number at each task, they are there only for an `Expansion`.
_FEATURES = {"column": "int64", "level": "int64", "centre": "float64", "scale": "float64"}


class Record(NamedTuple):
    """τ and s are those of the centred features, and μ applies to the scaled ones."""

    mean: Floats  # the task's own τ, for d²
    forward: Estimate
    mu: Floats  # the forward solution, from which later solves start
    objective: float
    expansion: Expansion | AsGiven


def record_at(records: Buffers, index: int, shape: tuple[int, int]) -> Record:
    """One task's record, with its matrices padded to a shape."""
    mean, tau, s, mu = (padded(records[name][index], shape) for name in _MATRICES)
    forward, objective = Estimate(tau, s, records["ess"][index]), records["objective"][index]
    return Record(mean, forward, mu, float(objective), expansion_at(records, index))


def expansion_at(records: Buffers, index: int) -> Expansion | AsGiven:
    columns = records.columns()
    if "width" not in columns:
        return AsGiven(columns["mu"].shape[2] - 1)
    width = columns["width"][index]
    return Expansion(*(columns[name][index, :width] for name in Expansion._fields))


def appended(records: Buffers, record: Record) -> Buffers:
    """With one more record, which is at least as large as the others."""
    row = {"mean": record.mean, **record.forward._asdict(), "mu": record.mu}
    row["objective"] = record.objective
    if isinstance(record.expansion, Expansion):
        features = (record.mu.shape[1] - 1,)
        row |= {name: padded(part, features) for name, part in record.expansion._asdict().items()}
        row["width"] = record.expansion.width
    if len(records) and records["mu"].shape[1:] != record.mu.shape:
        records = Buffers(
            {name: padded(records[name], (len(records), *np.shape(row[name]))) for name in row}
        )
    return records.appended(**row)


def layout(
    records: Buffers, tasks: int, codes: int, columns: int
) -> dict[str, tuple[str, tuple[int, ...]]]:
    """The type and shape that each column of a file's records must have."""
    found: dict[str, tuple[str, tuple[int, ...]]] = {}
    features = columns
    if "width" in records.columns():
        features = records["column"].shape[-1]
        found = {name: (kind, (tasks, features)) for name, kind in _FEATURES.items()}
        found["width"] = "int64", (tasks,)
    found |= dict.fromkeys(_MATRICES, ("float64", (tasks, codes, features + 1)))
    return found | dict.fromkeys(("objective", "ess"), ("float64", (tasks,)))


def sound(records: Buffers, categorical: Array) -> bool:
    """Whether records of the right layout could have been learned from such columns."""
    if records["s"].min() < 0 or records["ess"].min() < 1:
        return False
    if "width" not in records.columns():
        return not categorical.any()
    column, level, width = records["column"], records["level"], records["width"]
    return bool(
        np.all((column >= 0) & (column < len(categorical)))
        and np.all((level >= 0) | (level == NUMBER) | (level == GAP))
        and np.all((width > 0) & (width <= column.shape[1]))
        and np.all(np.diff(width) >= 0)
        and records["scale"].min() >= 0
    )
