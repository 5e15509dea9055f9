"""What both methods do with arriving rows: test them, hold them, and forget the oldest."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from .. import _core
from .._data.history import Batch, History
from .._util.arrays import Array, Floats, Indices
from .._util.buffers import Buffers
from .._util.memo import Memo

_RULES_REMEMBERED = 128
_FINDINGS_REMEMBERED = 4096


class Rule(Protocol):
    """One task's classifier, on mapped rows, with a column for each known label."""

    @property
    def ess(self) -> float: ...
    def scores(self, X: Floats) -> Floats: ...
    def probabilities(self, X: Floats) -> Floats: ...


class Trial(NamedTuple):
    """How a rule did on rows that it had not learned from."""

    tested: int
    mistakes: int


UNTESTED = Trial(0, 0)


@dataclass(frozen=True, eq=False)
class Learner(ABC):
    """All that has been learned. It never changes: learning gives a new one."""

    # How far a rule's error may lie from that of the rules which were tested in its place: the
    # standard deviation of arcsin √error, as a constant part and a part over √(rows per task).
    instability: ClassVar[tuple[float, float]]
    cross_fits_the_past: ClassVar[bool]  # whether `rule_without` also takes using="all"

    settings: Any
    history: History
    records: Buffers = field(
        default_factory=lambda: Buffers({})
    )  # the method's, a row per task
    trials: Buffers = field(default_factory=lambda: Buffers({}))  # how each task's forecast did
    total: Trial = UNTESTED  # the sum of all trials, those of forgotten tasks too
    rules: Memo = field(default_factory=lambda: Memo(_RULES_REMEMBERED))
    findings: Memo = field(default_factory=lambda: Memo(_FINDINGS_REMEMBERED))

    def rule(self, position: int, using: str = "all", steps: int = 0) -> Rule:
        """A task's classifier, or with `steps` the forecast that the tasks up to it give."""
        if steps:
            return self.rules.get(("forecast", position, steps), self._forecast, position, steps)
        if using == "all" and position == len(self.history) - 1:
            using = "forward"
        return self.rules.get((using, position), self._rule, position, using)

    def trial(self, scores: Floats, y: Indices) -> Trial:
        wrong = _core.best_class(scores) != self.history.classes.columns[y]
        return Trial(len(y), int(np.count_nonzero(wrong)))

    def learned(self, batches: Iterable[Batch], max_tasks: int | None) -> Self:
        """With the rows of more tasks, given in time order."""
        learner, held = self, self.history
        for late, run in groupby(batches, lambda batch: len(held) and batch.key <= held.keys[-1]):
            if late:
                learner = learner._with_late(list(run))._within(max_tasks)
            else:
                for batch in run:
                    learner = learner._with_next(batch)._within(max_tasks)
        return learner

    def changed(self, **changes: Any) -> Self:
        """A copy that differs in these fields, and so remembers no answer."""
        rules, findings = Memo(_RULES_REMEMBERED), Memo(_FINDINGS_REMEMBERED)
        return replace(self, rules=rules, findings=findings, **changes)

    def _with_next(self, batch: Batch) -> Self:
        history = self.history.appended(batch)
        trial, records = self._next(history, batch)
        # A new task leaves in place all that was found from earlier tasks alone.
        return type(self)(
            self.settings,
            history,
            records,
            self.trials.appended(tested=trial.tested, mistakes=trial.mistakes),
            _sum([self.total, trial]),
            self.rules.keeping(self._reusable),
            self.findings.keeping(lambda key: key[0] == "trial"),
        )

    def _with_late(self, late: Sequence[Batch]) -> Self:
        history = self.history.merged(late)
        trials, records = self._late(history, late)
        counts = self._realigned(self.trials, history)
        for batch, trial in zip(late, trials, strict=True):
            position = history.keys.searchsorted(batch.key)
            counts["tested"][position] += trial.tested
            counts["mistakes"][position] += trial.mistakes
        total = _sum([self.total, *trials])
        return self.changed(history=history, records=records, trials=Buffers(counts), total=total)

    def _within(self, max_tasks: int | None) -> Self:
        if max_tasks is None or len(self.history) <= max_tasks:
            return self
        return self.changed(
            history=self.history.last(max_tasks),
            records=self.records.last(max_tasks + self._records_kept_longer()),
            trials=self.trials.last(max_tasks),
        )

    def _forecast_for(self, batch: Batch) -> Rule | None:
        """The forecast that the tasks before a batch give for it, if there are any."""
        earlier = int(self.history.keys.searchsorted(batch.key)) - 1 if len(self.history) else -1
        if earlier < 0:
            return None
        return self.rule(earlier, steps=int(self.history.steps(earlier, batch.key)))

    def _realigned(self, table: Buffers, history: History) -> dict[str, Array]:
        """Copies of per-task columns, with zeros for the tasks that only `history` has."""
        positions = history.keys.searchsorted(self.history.keys)
        columns = {}
        for name, column in table.columns().items():
            columns[name] = np.zeros((len(history), *column.shape[1:]), column.dtype)
            columns[name][positions] = column
        return columns

    def _reusable(self, key: Any) -> bool:
        """Whether a remembered rule stays right, and is worth keeping, when a task is added."""
        return key[0] == "forward" and key[1] > len(self.history) - 16

    def _records_kept_longer(self) -> int:
        """How many records of forgotten tasks the method still needs."""
        return 0

    @abstractmethod
    def _next(self, history: History, batch: Batch) -> tuple[Trial, Buffers]:
        """Test the batch that ends `history`, and give the records with its own."""

    @abstractmethod
    def _late(self, history: History, late: Sequence[Batch]) -> tuple[list[Trial], Buffers]:
        """Test the late batches that `history` has taken in, and give its records."""

    @abstractmethod
    def _rule(self, position: int, using: str) -> Rule: ...

    @abstractmethod
    def _forecast(self, position: int, steps: int) -> Rule: ...

    @abstractmethod
    def rule_without(self, position: int, held_out: Indices, using: str) -> Rule:
        """A task's classifier, learned without some of its rows."""

    @abstractmethod
    def ess_and_drift(self, position: int) -> tuple[float, float]:
        """The ESS of a task's classifier, and the drift per step as a share of the variance."""

    @abstractmethod
    def borrowed(self, position: int, using: str) -> Floats:
        """What each held task adds to the ESS of a task's classifier."""

    @abstractmethod
    def choices(self) -> dict[str, Any]:
        """What the latest classifier rests on, for `summary`."""

    @abstractmethod
    def record_shapes(self) -> dict[str, tuple[str, tuple[int, ...]]]:
        """The type and shape that each column of the records must have."""

    @abstractmethod
    def records_are_sound(self) -> bool:
        """Whether records of the right shapes also have values that could have been learned."""


def _sum(trials: Sequence[Trial]) -> Trial:
    return Trial(sum(trial.tested for trial in trials), sum(trial.mistakes for trial in trials))
