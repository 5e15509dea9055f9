"""How each task's forecast did when its labels came."""

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import NamedTuple, Self

import numpy as np

from .._arrays import Array, Buffers, Floats
from .._data.history import Batch, History
from .ledger import Ledger, Ranked

UNTESTED_ROW, RIGHT, WRONG = 0, 1, 2  # a row's outcome
_MOST_WAITING = 2000  # probabilities, for the ledger: those of a hundred small tasks


class Trial(NamedTuple):
    """How a rule did on rows that it had not learned from, counted in effective rows.

    `doubt` is the number of mistakes that the rule's own probabilities expected.
    """

    tested: float
    mistakes: float
    doubt: float = 0.0

    @classmethod
    def of(cls, wrong: Array, doubt: Floats, weights: Floats) -> "Trial":
        """Rows of unequal weight are worth (Σw)² / Σw² of equal weight, which is Kish's rule."""
        if not len(weights):
            return UNTESTED
        relative = weights / weights.max()
        worth = relative * (relative.sum() / (relative @ relative))
        return cls(float(worth.sum()), float(worth @ wrong), float(worth @ doubt))


UNTESTED = Trial(0.0, 0.0, 0.0)


class Forecast(NamedTuple):
    """What the tasks before a batch made of each of its rows.

    Attributes:
        scores: Rows × labels.
        wrong: Whether `predict` missed the label.
        doubt: 1 − the probability of the class that it gave.
        decision: The code of the `Decision` under which it chose.
    """

    scores: Floats
    wrong: Array
    doubt: Floats
    decision: int
    ranked: Ranked


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """All that bounds and sets need to know of past forecasts.

    Attributes:
        tasks: For each held task the fields of its forecast's `Trial`, and its "decision".
        rows: For each held row its "outcome".
        tested, mistakes: Over all tasks, forgotten ones too. A row counts as its weight over the
            largest of its batch, which is what the martingale's proof needs.
        class_totals: The weight of all rows learned, by class code.
        settled, waiting: The `ledger` as it was, and the arguments of its settlements since. Few
            users ask for sets, so those wait until one does, or until they are many.
    """

    tasks: Buffers = field(default_factory=lambda: Buffers({}))
    rows: Buffers = field(default_factory=lambda: Buffers({}))
    tested: float = 0.0
    mistakes: float = 0.0
    class_totals: Floats = field(default_factory=lambda: np.zeros(0))
    settled: Ledger = field(default_factory=Ledger)
    waiting: tuple[tuple[Ranked, Floats, float | None], ...] = ()

    @cached_property
    def ledger(self) -> Ledger:
        return reduce(lambda ledger, due: ledger.settled(*due), self.waiting, self.settled)

    def after(self, history: History, batch: Batch, forecast: Forecast | None) -> Self:
        """With a batch that is about to join `history`. A first task has no forecast.

        Late batches may come one after another, the latest first, with the same `history`.
        """
        outcomes, trial, decision = np.full(len(batch.y), UNTESTED_ROW, np.uint8), UNTESTED, 0
        if forecast is not None:
            outcomes[:] = np.where(forecast.wrong, WRONG, RIGHT)
            trial, decision = Trial.of(forecast.wrong, forecast.doubt, batch.w), forecast.decision
        entry = trial._asdict() | {"decision": np.uint32(decision)}
        if not len(history) or batch.key > history.keys[-1]:
            tasks, rows = self.tasks.appended(**entry), self.rows.extended(outcome=outcomes)
            return self._counting(batch, forecast, tasks, rows, None)

        position = int(history.keys.searchsorted(batch.key))
        span, columns = history.span(position, position), self.tasks.columns()
        if history.keys[position] != batch.key:  # a new task between others
            span = slice(span.start, span.start)
            columns = {name: np.insert(columns[name], position, entry[name]) for name in entry}
        elif columns["decision"][position] == decision or not columns["tested"][position]:
            columns = {name: column.copy() for name, column in columns.items()}
            columns["decision"][position] = decision
            for name, count in trial._asdict().items():
                columns[name][position] += count
        rows = Buffers({"outcome": np.insert(self.rows["outcome"], span.stop, outcomes)})
        share = len(outcomes) / (len(outcomes) + span.stop - span.start)
        return self._counting(batch, forecast, Buffers(columns), rows, share)

    def within(self, history: History) -> Self:
        """Without the tasks and rows that `history` has forgotten."""
        tasks, rows = self.tasks.last(len(history)), self.rows.last(len(history.rows))
        return replace(self, tasks=tasks, rows=rows)

    def before(self, history: History, position: int) -> Self:
        """Without a task and those after it."""
        first = history.span(position, position).start
        y, w = history.rows["y"][first:], history.rows["w"][first:]
        totals = np.maximum(self.class_totals - np.bincount(y, w, len(self.class_totals)), 0)
        tasks, rows = self.tasks.sliced(0, position), self.rows.sliced(0, first)
        return replace(self, tasks=tasks, rows=rows, class_totals=totals)

    def _counting(
        self,
        batch: Batch,
        forecast: Forecast | None,
        tasks: Buffers,
        rows: Buffers,
        late_share: float | None,
    ) -> Self:
        totals = np.bincount(batch.y, batch.w, len(self.class_totals)).astype(float)
        totals[: len(self.class_totals)] += self.class_totals
        tested, mistakes = self.tested, self.mistakes
        ledger, waiting = self.settled, self.waiting
        if "ledger" in vars(self):  # someone has asked
            ledger, waiting = self.ledger, ()
        if forecast is not None:
            relative = batch.w / batch.w.max()
            tested, mistakes = tested + relative.sum(), mistakes + relative[forecast.wrong].sum()
            waiting += ((forecast.ranked, relative, late_share),)
        track = type(self)(tasks, rows, float(tested), float(mistakes), totals, ledger, waiting)
        if sum(due[0].probabilities.size for due in waiting) > _MOST_WAITING:
            return replace(track, settled=track.ledger, waiting=())
        return track
