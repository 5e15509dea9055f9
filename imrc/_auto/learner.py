"""When AutoIMRC extends its solve, rebuilds it, or tunes again.

A new task extends the solve before it. When that has no room for more centres it is rebuilt, and
when the rows have grown by half the covariance is tuned again first. The records hold these
decisions, so every solve follows from them and the rows, and a loaded model repeats it exactly.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._arrays import Array, Floats, Indices, softmax
from .._data.history import Batch, History
from .._learning.learner import Key, Learner
from .._learning.track_record import Trial
from . import breaks, windows
from .borrowing import Borrowing
from .centres import Budget
from .covariance import AnyScales, scales_of
from .expansion import Expansion
from .local import MOST_NEAR, MOST_NEAR_LEFT_OUT, Local
from .posterior import Posterior
from .records import Records
from .rule import Labelling, TrackedRule
from .sample import Sample
from .search import slot_count, tuned
from .settings import Draw, Settings
from .tuning import LINEAR, MEMORIES, TERMS, Tuning, packed_size

_GROWTH = 0.5  # the share of new rows that calls for a new tuning; all then cost three of the last
_FEWEST_AFTER_FORGETTING = 200  # rows between tunings, however few tasks are held
_USUAL_TASKS = 20  # whose mistakes a forecast's are compared with
# Once tasks are forgotten, a rebuild of more rows than this leaves out the oldest eighth of its
# tasks. It then stays right until those are gone, where else every task would call for another.
_SMALL_SOLVE, _SPARED_SHARE = 300, 8
_FEWEST_LEFT_OUT = 5  # rows in a solve
_LEVELS_AND_NEAR = 1500  # more points that a rule may have besides the centres of its budget


@dataclass(frozen=True)
class ForwardKey(Key):
    """Of the solve that has learned up to a task."""

    position: int

    def survives(self, tasks: int) -> bool:
        return self.position == tasks - 1


@dataclass(frozen=True)
class SampleKey(Key):
    """Of the sample and scales that a tuning shares with the rebuild after it."""

    history: History
    tasks: range

    def survives(self, tasks: int) -> bool:
        return len(self.history) > tasks


@dataclass(frozen=True)
class StretchKey(Key):
    """Of a solve for past tasks."""

    tasks: range


@dataclass(frozen=True)
class BorrowingKey(Key):
    tasks: range


class AutoLearner(Learner):
    instability = 0.045, 0.0  # set by bench.coverage: 0.02 covered only 90% of the streams
    cross_fits_the_past = knows_its_doubt = True
    settings: Settings
    records: Records

    # Learning

    def _next(self, history: History, batch: Batch, scores: Floats | None) -> Records:
        position = len(history) - 1
        if not position:
            return Records.first(self._tuned(history, range(1), None))
        mark, before = self._mark(batch, scores), self._forward(position - 1)
        retunes = (
            mark != breaks.STEADY
            or self._is_stale(self.records, len(batch.y), tasks=1)
            or before.covariance.scales.misses(batch.X)
        )
        if not retunes and before.can_take(history, position):
            return self.records.appended(mark, 0, len(batch.y), None)
        tasks = windows.up_to(history, np.append(self.records["mark"], mark), position)
        last, thorough = self.records.tuning(-1), mark == breaks.RETURN
        tuning = self._tuned(history, tasks, last, thorough) if retunes else None
        return self.records.appended(mark, len(tasks), len(batch.y), tuning)

    def _late(self, history: History, late: Sequence[Batch]) -> Records:
        """Earlier decisions stand, so late rows cost a replay from the latest rebuild."""
        columns, last = self._realigned(self.records.tasks, history), len(history) - 1
        columns["tuning"] = np.maximum.accumulate(columns["tuning"].clip(self.records["tuning"][0]))
        if len(history) > len(self.history):  # a new task has moved the others
            columns["reach"][0] = 1
            for position in np.flatnonzero(columns["reach"]).tolist():
                columns["reach"][position] = len(windows.up_to(history, columns["mark"], position))
        records, rows = self.records.with_columns(**columns), sum(len(batch.y) for batch in late)
        tasks = windows.up_to(history, records["mark"], last)
        if self._is_stale(records, rows, tasks=0):
            return records.with_last(len(tasks), 0, self._tuned(history, tasks, records.tuning(-1)))
        return records.with_last(records["reach"][-1], rows)

    def with_late(self, late: Sequence[Batch], class_weight: Any) -> Self:
        learner = super().with_late(late, class_weight)
        # The solve before the late rows still holds, and the next ones are likely to need it.
        key = ForwardKey(int(self.history.keys.searchsorted(late[0].key)) - 1)
        if len(learner.history) == len(self.history) and (solve := self.rules.peek(key)):
            learner.rules.get(key, lambda: solve)
        return learner

    def within(self, max_tasks: int | None) -> Self:
        learner = super().within(max_tasks)
        if learner is self:
            return self
        history, last = learner.history, len(learner.history) - 1
        if learner._rebuilt_at(last) is None:
            tasks = windows.up_to(history, learner.records["mark"], last)
            spared = len(history) // _SPARED_SHARE if len(history.rows) > _SMALL_SOLVE else 0
            records = learner.records.with_last(min(len(tasks), len(history) - spared))
            return learner.changed(records=records)
        # The solve before the last task holds none of the forgotten rows, and the next extends it.
        solve = self.rules.peek(ForwardKey(len(self.history) - 2))
        if solve and solve.tasks <= last:
            learner.rules.get(ForwardKey(last - 1), lambda: solve)
        return learner

    def _mark(self, batch: Batch, scores: Floats | None) -> int:
        if scores is None or self.settings.drift != "auto":
            return breaks.STEADY
        codes, columns = self.history.present(-1), self.history.classes.columns
        known = np.isin(batch.y, codes) if len(codes) < len(columns) else slice(None)
        recent = (self.track.tasks[name][-_USUAL_TASKS:].sum() for name in ("tested", "mistakes"))
        y, scores = codes.searchsorted(batch.y[known]), scores[known][:, columns[codes]]
        return breaks.mark(self.records["mark"], scores, y, Trial(*recent))

    def _is_stale(self, records: Records, rows: int, tasks: int) -> bool:
        """Whether the latest tuning is, once this many more rows and tasks have come."""
        tuning, untuned = records.tuning(-1), int(records["untuned"][-1]) + rows
        if self.history.forgotten:
            return untuned >= max(_GROWTH * tuning.rows, _FEWEST_AFTER_FORGETTING)
        # A long first task may be followed by short ones, which alone can show the drift.
        doubled = tasks and records.tasks_untuned() + tasks >= tuning.tasks
        return bool(doubled or untuned >= _GROWTH * tuning.rows)

    def _tuned(
        self, history: History, tasks: range, last: Tuning | None, thorough: bool = False
    ) -> Tuning:
        random = self.settings.random(Draw.TUNE, history.forgotten + tasks[-1])
        span, measured = history.span(tasks[0], tasks[-1]), self._measured(history, tasks)
        rows = span.stop - span.start
        return tuned(*measured, rows, len(tasks), last, self.settings, random, thorough)

    def _measured(self, history: History, tasks: range) -> tuple[Sample, AnyScales]:
        def find() -> tuple[Sample, AnyScales]:
            sample = Sample.for_solve(history, tasks, self.settings)
            return sample, scales_of(sample, self.settings)

        return self.rules.get(SampleKey(history, tasks), find)

    # Solves

    def _rebuilt_at(self, position: int) -> int | None:
        """The task whose solve this one's has grown from; None if its rows are not all held."""
        reach = self.records["reach"]
        rebuilt = (
            position if reach[position] else position - int(np.argmax(reach[position::-1] > 0))
        )
        return rebuilt if 0 < reach[rebuilt] <= rebuilt + 1 else None

    def _forward_tasks(self, position: int) -> range:
        """The tasks of the solve that has learned up to this one."""
        rebuilt = self._rebuilt_at(position)
        if rebuilt is None:
            return windows.up_to(self.history, self.records["mark"], position)
        return range(rebuilt + 1 - int(self.records["reach"][rebuilt]), position + 1)

    def _forward(self, position: int) -> Posterior:
        return self.rules.get(ForwardKey(position), self._replayed, position)

    def _replayed(self, position: int) -> Posterior:
        rebuilt = self._rebuilt_at(position)
        start = position if rebuilt is None else rebuilt
        solve, reached = None, position
        while solve is None and reached > start:
            solve, reached = self.rules.peek(ForwardKey(reached - 1)), reached - 1
        if solve is None:
            solve = self._solved(self._forward_tasks(start))
        for later in range(reached + 1, position + 1):
            if len(self.history.present(later)) > len(solve.codes):  # late rows brought a class
                solve = self._solved(self._forward_tasks(later))
            else:
                solve = solve.extended(self.history, later, self.settings)
        return solve

    def _solved(self, tasks: range, tuning: Tuning | None = None) -> Posterior:
        tuning = tuning or self.records.tuning(tasks[-1])
        return Posterior.of(*self._measured(self.history, tasks), tasks, tuning, self.settings)

    def _tasks_for(self, position: int, using: str) -> range:
        """The tasks that a task's classifier learns from."""
        if using == "single":
            return range(position, position + 1)
        if using == "forward":
            return self._forward_tasks(position)
        latest = self._forward_tasks(len(self.history) - 1)
        return windows.around(self.history, self.records["mark"], position, latest)

    def _local(self, position: int, using: str, most: int = MOST_NEAR) -> tuple[Local, range]:
        tasks, last = self._tasks_for(position, using), len(self.history) - 1
        if using == "single":
            solve = self._solved(tasks, self._tuned(self.history, tasks, None))
        elif using == "forward" or tasks == self._forward_tasks(last):
            solve = self._forward(tasks[-1])
        else:
            solve = self.rules.get(StretchKey(tasks), self._solved, tasks)
        if self.settings.max_support != "auto":
            most = min(most, self.settings.max_support)
        return Local.of(solve, self.history, tasks.start, position, most), tasks

    # Answers

    def _rule(self, position: int, using: str) -> TrackedRule:
        local, tasks = self._local(position, using)
        solve, time = local.posterior, float(self.history.times[position])
        expansion = Expansion(solve.covariance, *local.expansion(), time)
        return TrackedRule(expansion, self._labelling(solve), self._borrowing(tasks), position)

    def _forecast(self, position: int, steps: int) -> TrackedRule:
        solve, time = self._forward(position), float(self.history.times[position]) + steps
        dual = solve.centres.factor.unwhiten(solve.evidence.mean)
        expansion = Expansion(solve.covariance, solve.centres.points, dual, time)
        borrowing = self._borrowing(range(position + 1 - solve.tasks, position + 1))
        return TrackedRule(expansion, self._labelling(solve), borrowing, position)

    def held_out(self, position: int) -> tuple[Indices, Floats]:
        local = self._local(position, "all", MOST_NEAR_LEFT_OUT)[0]
        # With fewer rows, what is left without one says nothing about the rule with it.
        if not len(local.own) or len(local.posterior.learned) < _FEWEST_LEFT_OUT:
            return np.empty(0, np.intp), np.empty((0, len(self.history.classes.labels)))
        rows, scores = local.left_out()
        first = self.history.span(position, position).start
        return rows - first, softmax(self._labelling(local.posterior).scores(scores))

    def row_weights(self, keys: Array, position: int, steps: int) -> Floats:
        """The weights of rows with these task keys in one task's rule."""
        history, starts = self.history, breaks.standing(self.records["mark"])
        borrowing = self._borrowing(self._tasks_for(position, "all"))
        weights = borrowing.weights(history.times[position] + steps, history.time_of(keys))
        stretches = starts.searchsorted(history.place(keys), "right")
        return weights * (stretches == starts.searchsorted(position, "right"))

    def ess_and_drift(self, position: int) -> tuple[float, float]:
        borrowing, fixed = self._borrowing(self._tasks_for(position, "all")), self.settings.drift
        ess = float(borrowing.borrowed(self.history.times[position]).sum())
        return ess, borrowing.memory.drift if fixed == "auto" else fixed

    def borrowed(self, position: int, using: str) -> Floats:
        tasks, rows = self._tasks_for(position, using), np.zeros(len(self.history))
        rows[tasks.start : tasks.stop] = self._borrowing(tasks).borrowed(
            self.history.times[position]
        )
        return rows

    def choices(self) -> dict[str, Any]:
        last = len(self.history) - 1
        solve, marks = self._forward(last), self.records["mark"]
        memory = solve.covariance.memory
        shares = memory.variances[LINEAR:] / memory.variances[LINEAR:].sum()
        return {
            "drift": self.ess_and_drift(last)[1],
            "breaks": [self.history.label(int(position)) for position in breaks.standing(marks)],
            "season": int(memory.season) or None,
            "candidates": {
                f"{TERMS[LINEAR + term]}, {MEMORIES[kind]} memory": float(share)
                for (term, kind), share in np.ndenumerate(shares)
                if share
            },
            "sharpness": solve.calibration.sharpness,
        }

    def _labelling(self, solve: Posterior) -> Labelling:
        classes = self.history.classes
        known = classes.columns[solve.codes]
        return Labelling(solve.calibration, known, len(classes.labels), len(solve.learned))

    def _borrowing(self, tasks: range) -> Borrowing:
        parts = (self.history, tasks, self.records.tuning(tasks[-1]), self.settings)
        return self.rules.get(BorrowingKey(tasks), Borrowing, *parts)

    # Limits and files

    def bytes_needed(self, classes: int, width: int, task_rows: int, rows: int, tasks: int) -> int:
        """Roughly the most that learning holds at once."""
        centres = min(
            rows, Budget.of(rows, self.history.is_sparse, self.settings).most + _LEVELS_AND_NEAR
        )
        solve = 4 * centres * (8 * centres + 8 * classes)  # a few float32 matrices of each shape
        by_class = 8 * classes * (4 * task_rows + width)  # a task's scores, and the coefficients
        # The held rows with room to grow; a column's knots, and its cells in the centres and in
        # the rows that are being measured.
        by_column = 8 * (2 * rows + 3 * 127 + 8 * min(rows, centres))
        return solve + by_class + (0 if self.history.is_sparse else width * by_column)

    def restored_records(self, arrays: Mapping[str, Array]) -> Records:
        slots = slot_count(len(self.history.categorical), self.history.is_sparse)
        return Records.restored(arrays, len(self.history), packed_size(slots))

    def migrated_records(self, history: History, old: Mapping[str, Array]) -> dict[str, Array]:
        """Version 1 had another model, of which the breaks carry over. One tuning serves all."""
        marks = np.asarray(old["broke"])
        if marks.shape != (len(history),) or not np.isin(marks, (0, 1)).all():
            raise ValueError("it is damaged: there is a fault in its records")
        marks, none = marks.astype(np.int32) * breaks.BREAK, np.zeros(len(history), np.int32)
        spans = [windows.up_to(history, marks, position) for position in range(len(history))]
        return {
            "mark": marks,
            "reach": np.array(list(map(len, spans)), np.int32),
            "tuning": none,
            "untuned": none.copy(),
            "tunings": self._tuned(history, spans[-1], None).packed()[None],
        }
