"""Measure how the data itself changes: its inputs, its class shares, and the rule between them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._arrays import Indices
from .._stream import Stream
from .clocks import tells_time
from .inputs import Aspect, Inputs, Movement, class_movement, input_changes
from .rule import Rule, rule_change
from .scan import random_signs

__all__ = ["Aspect", "Drift", "Movement", "measure_drift"]

# Beyond these sizes the tests see changes too small to report, so a random sample serves.
_MOST_ROWS = 20_000
_MOST_CELLS = 1_000_000
_FEWEST_SAMPLED = 1_000
_MOST_LABELS = 60_000  # more, since a rare class has few of them
_MOST_SPANS = 150  # neighbouring periods are merged down to this many
_MOST_RULE_SPANS = 60  # fewer, since each has an intercept to fit

# With fewer independent rows than this, or fewer outside the commonest class, even a change of
# one standard deviation can be missed. Then finding nothing says nothing.
_FEWEST_SUBJECTS = 100
_FEWEST_UNCOMMON = {"inputs": 0, "class_shares": 15, "rule": 30}


@dataclass(frozen=True)
class Drift:
    """What changes with time. Columns go by their position.

    Attributes:
        clocks: The columns that only tell the time. They take no part in the tests.
        subjects: How many independent rows, or groups of rows, there are.
        uncommon: How many of those have a row outside the commonest class.
    """

    inputs: Inputs
    classes: Movement
    rule: Rule
    clocks: list[int]
    subjects: int
    uncommon: int

    @property
    def parts(self) -> dict[str, bool | None]:
        """Whether each part changes; None where there are too few rows to know."""
        found = {
            "inputs": bool(self.inputs.changed) or self.inputs.together,
            "class_shares": self.classes.moved,
            "rule": self.rule.changed,
        }
        return {
            part: changed or (False if self._has_rows_for(part) else None)
            for part, changed in found.items()
        }

    @property
    def found(self) -> bool:
        return any(self.parts.values())

    def _has_rows_for(self, part: str) -> bool:
        return self.subjects >= _FEWEST_SUBJECTS and self.uncommon >= _FEWEST_UNCOMMON[part]


def measure_drift(stream: Stream, seed: int) -> Drift:
    columns, y, period, subject = stream.columns, stream.classes.y, stream.period, stream.subject
    rng = np.random.default_rng(seed)
    # A period keeps one of each set of copies, so that a row sent a hundred times drowns nothing.
    distinct = np.unique(period * len(y) + stream.first_copy, return_index=True)[1]
    shuffled = rng.permutation(distinct)
    span = _merged(period, _MOST_SPANS)

    rows = shuffled[:_MOST_LABELS]
    classes = class_movement(y[rows], span[rows], random_signs(subject[rows], rng))

    rows = shuffled[: min(_MOST_ROWS, max(_MOST_CELLS // len(columns), _FEWEST_SAMPLED))]
    clocks = [at for at, column in columns.items() if tells_time(column[rows], period[rows])]
    columns = {at: column for at, column in columns.items() if at not in clocks}
    sampled = {at: column[rows] for at, column in columns.items()}
    inputs = input_changes(sampled, y[rows], span[rows], random_signs(subject[rows], rng))

    moving, span = [aspect.column for aspect in inputs.changed], _merged(period, _MOST_RULE_SPANS)
    rule = rule_change(columns, moving, shuffled, y, span, subject, rng)
    uncommon = subject[y != np.bincount(y).argmax()]
    return Drift(inputs, classes, rule, clocks, len(np.unique(subject)), len(np.unique(uncommon)))


def _merged(period: Indices, most: int) -> Indices:
    periods = period.max() + 1
    return period * min(most, periods) // periods
