"""All that `compare` has measured, from which the verdict, the figures and the report are drawn."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._arrays import Indices
from ._drift import Drift
from ._stream import Stream
from ._trial import BASELINES, VIEWS, Duel, Trial
from ._words import counted

# A class is rare below this part of an even share, which is 20% of the rows for two classes.
# Below it, models seldom predict the class, and all err about as often as the majority class does.
_RARE = 0.4


class Notice(NamedTuple):
    level: str  # "warning" or "note"
    text: str


@dataclass(frozen=True, eq=False)
class Findings:
    """Columns go by their position, and classes by their code."""

    stream: Stream
    trial: Trial
    method_key: str  # the model as `--method` names it
    drift: Drift
    leaks: list[int]
    gap: int
    title: str | None
    label: str | None
    period_names: list[str]
    notices: list[Notice]

    @property
    def method(self) -> str:
        return self.trial.names["model"]

    @property
    def scope(self) -> str:
        """Such as "1,000 rows in 12 periods, 2024-01 to 2024-12"."""
        rows, names = len(self.stream.period), self.period_names
        return (
            f"{counted(rows, 'row')} in {counted(len(names), 'period')}, {names[0]} to {names[-1]}"
        )

    @cached_property
    def class_names(self) -> list[str]:
        return [str(label) for label in self.stream.classes.labels]

    @cached_property
    def class_counts(self) -> Indices:
        """Periods × classes."""
        classes, periods = len(self.stream.classes), len(self.period_names)
        cells = self.stream.period * classes + self.stream.classes.y
        return np.bincount(cells, minlength=periods * classes).reshape(periods, classes)

    @property
    def focus(self) -> int:
        """The class that single figures are about: the rarest whose ranking was scored."""
        return int(self.stream.classes.ranked[-1])

    @property
    def focus_share(self) -> float:
        return self.stream.classes.counts[self.focus] / len(self.stream.period)

    @property
    def rare(self) -> bool:
        return bool(self.focus_share * len(self.stream.classes) < _RARE)

    @property
    def uncommon_tested(self) -> int:
        """How many subjects outside the commonest class were tested."""
        tested = self.trial.tested
        return len(np.unique(tested.subject[tested.y != self.stream.classes.counts.argmax()]))

    @property
    def measure(self) -> str:
        """What the verdict judges by: the error, unless a rare class makes that a tie."""
        has_skill = not np.isnan(self.trial.scores["next", "model"].skill.value)
        return "skill" if self.rare and has_skill else "error"

    @cached_property
    def duels(self) -> dict[str, Duel]:
        """By view, the model against the best baseline that does not weigh time."""
        return {view: self.trial.duel(view, self.measure, BASELINES) for view in VIEWS}

    @cached_property
    def importance(self) -> dict[str, float]:
        """Each column's share in the latest classifier, as a mean over the splits."""
        models = [model for model in self.trial.models if hasattr(model, "importance")]
        if not models:
            return {}
        shares = np.mean([list(model.importance().values()) for model in models], axis=0)
        return {column.name: float(shares[at]) for at, column in self.stream.columns.items()}

    def names(self, positions: list[int]) -> list[str]:
        return [self.stream.columns[at].name for at in positions]
