"""What both methods do with arriving rows: test them, hold them, and forget the oldest."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from .._arrays import Array, Buffers, Floats, Indices, softmax
from .._builds import core
from .._data.history import Batch, History
from .ledger import Ranked
from .memo import Memo
from .rule import Rule, decide
from .track_record import RIGHT, UNTESTED_ROW, WRONG, Marks, TrackRecord, decision_code

_RULES_REMEMBERED = 128  # a rule may be as large as its rows
_FINDINGS_REMEMBERED = 4096  # a finding is small
_FORWARD_RULES_CARRIED = 16  # over a new task; older ones are seldom asked for again


@dataclass(frozen=True)
class Key:
    """Names a remembered answer. Each kind of answer has a frozen subclass of its own."""

    def survives(self, tasks: int) -> bool:
        """Whether the answer stays right, and worth keeping, when a task follows these many."""
        return False


@dataclass(frozen=True)
class RuleKey(Key):
    position: int
    using: str

    def survives(self, tasks: int) -> bool:
        return self.using == "forward" and self.position > tasks - _FORWARD_RULES_CARRIED


@dataclass(frozen=True)
class ForecastKey(Key):
    position: int
    steps: int


@dataclass(frozen=True, eq=False)
class Learner(ABC):
    """All that has been learned. It never changes: learning gives a new one.

    Attributes:
        records: The method's own. Like `Buffers`, they have `sliced`, `last` and `columns`.
        track: How the forecasts did.
        rules, findings: Remembered answers, large and small, each under a `Key`.
    """

    # How far a rule's error may lie from that of the rules which were tested in its place: the
    # standard deviation of arcsin √error, as a constant part and a part over √(rows per task).
    instability: ClassVar[tuple[float, float]]
    # Whether the rules of `held_out` learn from later tasks too, and so change with each new one.
    cross_fits_the_past: ClassVar[bool]
    # Whether the rules' probabilities are calibrated, so that they say how hard a row is.
    knows_its_doubt: ClassVar[bool] = False

    settings: Any
    history: History
    records: Any = field(default_factory=lambda: Buffers({}))
    track: TrackRecord = field(default_factory=TrackRecord)
    rules: Memo = field(default_factory=lambda: Memo(_RULES_REMEMBERED))
    findings: Memo = field(default_factory=lambda: Memo(_FINDINGS_REMEMBERED))

    def rule(self, position: int, using: str = "all", steps: int = 0) -> Rule:
        """A task's classifier, or with `steps` the forecast that the tasks up to it give."""
        if steps:
            return self.rules.get(ForecastKey(position, steps), self._forecast, position, steps)
        if using == "all" and position == len(self.history) - 1:
            using = "forward"
        return self.rules.get(RuleKey(position, using), self._rule, position, using)

    def beliefs(self, position: int, scores: Floats) -> tuple[Indices, Floats]:
        """The codes of the classes that exist at a task, and the softmax of their scores.

        Leaving out labels that come later makes this the same after `fit` and `partial_fit`.
        """
        codes = self.history.present(position)
        return codes, softmax(scores[:, self.history.classes.columns[codes]])

    def class_factors(self, class_weight: Any) -> Floats | None:
        """By what a checked `class_weight` multiplies the probability of each label."""
        if class_weight is None:
            return None
        classes, totals = self.history.classes, self.track.class_totals
        factors = np.zeros(len(classes.labels))  # a class that has had no rows is never predicted
        seen = classes.columns[: len(totals)][totals > 0]
        if class_weight == "balanced":
            factors[seen] = totals.sum() / (len(seen) * totals[totals > 0])
        else:
            factors[seen] = [class_weight.get(label, 1.0) for label in classes.labels[seen]]
        return factors

    def bytes_needed(self, classes: int, width: int, largest: int, rows: int, tasks: int) -> int:
        """About the most memory that learning takes, with so many rows in one task and in all."""
        return 3 * 8 * largest * classes  # the scores, probabilities and ranks of a test

    def changed(self, **changes: Any) -> Self:
        """A copy that differs in these fields, and so remembers no answer."""
        rules, findings = Memo(_RULES_REMEMBERED), Memo(_FINDINGS_REMEMBERED)
        return replace(self, rules=rules, findings=findings, **changes)

    def with_next(self, batch: Batch, class_weight: Any) -> Self:
        """With a new last task."""
        history, marks = self.history.appended(batch), self._marked(batch, class_weight)
        records = self._next(history, batch, marks.scores)

        def survives(key: Key) -> bool:
            return key.survives(len(self.history))

        return type(self)(
            self.settings,
            history,
            records,
            self.track.with_next(marks, decision_code(class_weight)),
            self.rules.keeping(survives),
            self.findings.keeping(survives),
        )

    def with_late(self, late: Sequence[Batch], class_weight: Any) -> Self:
        """With more rows of held tasks, or of tasks between them, in time order."""
        history = self.history.merged(late)
        positions = history.keys.searchsorted([batch.key for batch in late])
        stops = [history.span(position, position).stop for position in positions]
        ends = [np.arange(stop - len(b.y), stop) for b, stop in zip(late, stops, strict=True)]
        new = np.concatenate(ends)  # late rows stand at the end of their task
        marks = [self._marked(batch, class_weight) for batch in late]
        return self.changed(
            history=history,
            records=self._late(history, late),
            track=self.track.with_late(
                marks, decision_code(class_weight), self.history, history, new
            ),
        )

    def revised(self, batches: Mapping[int, Batch], class_weight: Any) -> Self:
        """With other rows in the tasks at these positions, from which on all is learned again."""
        later = range(min(batches), len(self.history))
        again = [batches.get(position) or self.history.batch(position) for position in later]
        return self._again(self.history.before(later.start, again), again, class_weight)

    def widened(self, width: int, class_weight: Any) -> Self:
        """With gaps in more columns, up to this width."""
        history, more = self.history, (0, width - len(self.history.categorical))
        again = [history.batch(position) for position in range(len(history))]
        again = [b._replace(X=np.pad(b.X, ((0, 0), more), constant_values=np.nan)) for b in again]
        start = replace(history.before(0, again), categorical=np.pad(history.categorical, more))
        return self._again(start, again, class_weight, afresh=True)

    def with_categories(self, columns: Indices, class_weight: Any) -> Self:
        """Told that these columns are categorical, some of which were empty so far."""
        categorical = np.zeros(len(self.history.categorical), bool)
        categorical[columns] = True
        return self.changed(history=replace(self.history, categorical=categorical))

    def _again(
        self, start: History, batches: Sequence[Batch], class_weight: Any, afresh: bool = False
    ) -> Self:
        """Go back to the tasks of `start`, and learn these. `afresh` keeps no record at all."""
        kept = 0 if afresh else max(len(self.records) - len(self.history) + len(start), 0)
        track = self.track.of_the_first(start, self.history)
        records = self.records.sliced(0, kept) if kept else Buffers({})
        learner = self.changed(history=start, records=records, track=track)
        for batch in batches:
            learner = learner.with_next(batch, class_weight)
        return replace(learner, track=learner.track.with_totals_of(self.track))

    def within(self, max_tasks: int | None) -> Self:
        """Without all but so many tasks."""
        if max_tasks is None or len(self.history) <= max_tasks:
            return self
        history = self.history.last(max_tasks)
        return self.changed(
            history=history,
            records=self.records.last(max_tasks + self._records_kept_longer()),
            track=self.track.of_the_last(history),
        )

    def _marked(self, batch: Batch, class_weight: Any) -> Marks:
        """Test a batch on the forecast that the tasks before it give, if there are any."""
        history, rows, weights = self.history, np.arange(len(batch.y)), batch.w
        earlier = int(history.keys.searchsorted(batch.key)) - 1 if len(history) else -1
        if earlier < 0:
            outcomes = np.full(len(rows), UNTESTED_ROW, np.uint8)
            return Marks(outcomes, np.zeros(len(rows)), None, None, batch.y, weights)

        rule = self.rule(earlier, steps=int(history.steps(earlier, batch.key)))
        scores, factors = rule.scores(batch.X), self.class_factors(class_weight)
        predicted = core.best_class(scores) if factors is None else decide(rule, batch.X, factors)
        truth = history.classes.columns[batch.y]
        outcomes = np.where(predicted == truth, RIGHT, WRONG)

        codes, beliefs = self.beliefs(earlier, scores)
        among = np.full(scores.shape[1], -1)  # where each label stands in `beliefs`, if it does
        among[history.classes.columns[codes]] = np.arange(len(codes))
        doubt = 1 - beliefs[rows, among[predicted]]
        ranked = Ranked(beliefs, among[truth], self.knows_its_doubt)
        return Marks(outcomes.astype(np.uint8), doubt, ranked, scores, batch.y, weights)

    def _realigned(self, table: Buffers, history: History) -> dict[str, Array]:
        """Copies of per-task columns, with zeros for the tasks that only `history` has."""
        positions = history.keys.searchsorted(self.history.keys)
        columns = {}
        for name, column in table.columns().items():
            columns[name] = np.zeros((len(history), *column.shape[1:]), column.dtype)
            columns[name][positions] = column
        return columns

    def _records_kept_longer(self) -> int:
        """How many records of forgotten tasks the method still needs."""
        return 0

    @abstractmethod
    def held_out(self, position: int) -> tuple[Indices, Floats]:
        """Positions within a task, and their probabilities under rules that saw no copy of them.

        There may be none, and a thousand are enough. The probabilities are rows × labels.
        """

    @abstractmethod
    def _next(self, history: History, batch: Batch, scores: Floats | None) -> Any:
        """The records, with that of the batch which ends `history`.

        `scores` are those that the forecast gave its rows, or None for the first task.
        """

    @abstractmethod
    def _late(self, history: History, late: Sequence[Batch]) -> Any:
        """The records of `history`, which has taken in these late batches."""

    @abstractmethod
    def _rule(self, position: int, using: str) -> Rule: ...

    @abstractmethod
    def _forecast(self, position: int, steps: int) -> Rule: ...

    @abstractmethod
    def ess_and_drift(self, position: int) -> tuple[float, float]:
        """The ESS of a task's classifier, and the drift per step as a share of the variance."""

    @abstractmethod
    def borrowed(self, position: int, using: str) -> Floats:
        """What each held task adds to the ESS of a task's classifier."""

    @abstractmethod
    def choices(self) -> dict[str, Any]:
        """What the latest classifier rests on, for `summary`."""

    def migrated_records(self, history: History, old: Mapping[str, Array]) -> Mapping[str, Array]:
        """The columns of the records, from those in a file of version 1."""
        return old
