"""The published variant: single-task, forward and forward-backward learning, as in the paper."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._arrays import Array, Buffers, Floats, Indices
from .._builds import core
from .._data.history import Batch, History
from .._learning.rule import ROWS_COMPARED
from .expansion import AsGiven, Expansion, filled
from .learner import MinimaxLearner
from .problem import Problem
from .records import Record, appended, expansion_at, layout, record_at, sound
from .rule import MinimaxRule
from .tracking import Estimate, Tracker, changes, contributions, padded

_LAMBDA0, _WINDOW = 1.0, 2  # the authors' own


@dataclass(frozen=True, eq=False)
class PublishedRule(MinimaxRule):
    solved: Problem
    rows_so_far: Floats

    @property
    def _learned_rows(self) -> Floats:
        return self.rows_so_far[-ROWS_COMPARED:]

    @property
    def problem(self) -> Problem:
        return self.solved

    @cached_property
    def mean_row(self) -> Floats:
        return self.problem.X.mean(axis=0)

    def _chances(self, scores: Floats) -> Floats:
        """max(score − φ(μ), 0), or uniform where that is 0 for every class."""
        excess = np.maximum(scores - self._phi, 0)
        excess[~excess.any(axis=1)] = 1
        return excess

    @cached_property
    def _phi(self) -> float:
        return float(core.phi(self.feature_scores(self.problem.X)[:, self.columns]).max())


class _Task(NamedTuple):
    """A task's rows, as its moments and its minimax problem take them."""

    batch: Batch
    X: Floats  # its rows as centred features, without gaps
    present: Indices  # the codes of the classes that exist
    expansion: Expansion | AsGiven

    def own(self, shape: tuple[int, int]) -> Estimate:
        """The paper counts every row that came, and so copies too."""
        _, _, y, w, _, copies = self.batch
        rows = slice(None) if copies.max() == 1 else np.arange(len(y)).repeat(copies)
        return Estimate.of_rows(self.X[rows], y[rows], w[rows], shape)

    def problem(self, estimate: Estimate, lambda0: float) -> Problem:
        units = self.expansion.units(self.expansion.width + 1)
        tau, s = self.part_of(estimate.tau) * units, self.part_of(estimate.s) * units**2
        return Problem(self.expansion.scaled(self.X), tau, s, lambda0 * np.sqrt(s))

    def part_of(self, array: Floats) -> Floats:
        """Of a τ, s or μ, the classes and features that exist at this task."""
        return array[self.present, : self.expansion.width + 1]


class PublishedLearner(MinimaxLearner):
    """Holds a `Record` for each task, and for the `window` forgotten ones that d² still needs."""

    @property
    def lambda0(self) -> float:
        return _LAMBDA0 if self.settings.lambda0 is None else self.settings.lambda0

    @property
    def window(self) -> int:
        return self.settings.window or _WINDOW

    def _next(self, history: History, batch: Batch, scores: Floats | None) -> Buffers:
        return appended(self.records, self._forward(self.records, batch, history, -1))

    def _late(self, history: History, late: Sequence[Batch]) -> Buffers:
        first = int(history.keys.searchsorted(late[0].key))
        records = self.records.sliced(0, self._record_index(first))
        for position in range(first, len(history)):
            record = self._forward(records, history.batch(position), history, position)
            records = appended(records, record)
        return records

    def with_categories(self, columns: Indices, class_weight: Any) -> Self:
        """Numbers that were taken as they are now stand in a table, and are learned again so."""
        learner, history = super().with_categories(columns, class_weight), self.history
        if not len(history) or isinstance(expansion_at(self.records, -1), Expansion):
            return learner
        again = [history.batch(position) for position in range(len(history))]
        return learner._again(learner.history.before(0, again), again, class_weight, afresh=True)

    def _rule(self, position: int, using: str) -> MinimaxRule:
        record, task = self._record(position), self._task(position)
        if using == "single":
            return self._solved(task, task.own(self._shape), np.zeros(record.mu.shape))
        if using == "forward" or self.settings.backward_steps == 0:
            return self._recorded(task, record)
        smoothed = _tracker(record).smoothed(record.forward, *self._ahead(position))
        return self._solved(task, smoothed, record.mu)

    def _forecast(self, position: int, steps: int) -> MinimaxRule:
        record, d2 = self._record(position), self._changes(position, position)[0]
        task = self._task(position)
        ahead = _tracker(record).forecast(record.forward, task.own(self._shape), d2, steps)
        return self._solved(task, ahead, record.mu)

    def _refitting(self, position: int) -> Callable[[Array], MinimaxRule]:
        history, batch = self.history, self.history.batch(position)
        earlier = self.records.sliced(0, self._record_index(position))

        def rule_from(kept: Array) -> MinimaxRule:
            rest = batch.only(np.flatnonzero(kept))
            record = self._forward(earlier, rest, history, position)
            return self._recorded(_task(rest, history.present(position), record.expansion), record)

        return rule_from

    def borrowed(self, position: int, using: str) -> Floats:
        own = self.history.effective_sizes(0, len(self.history) - 1)
        rows = np.zeros(len(own))
        rows[position] = own[position]
        if using != "single":
            forward = self.records["ess"][self._record_index(0) : self._record_index(position) + 1]
            rows[position::-1] = contributions(own[position::-1], forward[::-1])
        if using == "all":
            backward = _tracker(self._record(position)).backward_ess(*self._ahead(position))
            later = slice(position, position + len(backward))
            rows[later] = contributions(own[later], backward)
        return rows

    def ess_and_drift(self, position: int) -> tuple[float, float]:
        record, (own, d2) = self._record(position), self._ahead(position)
        tracker = _tracker(record)
        return float(tracker.smoothed(record.forward, own, d2).ess), tracker.drift(own[0], d2[0])

    def bytes_needed(self, classes: int, width: int, largest: int, rows: int, tasks: int) -> int:
        """The peak memory of learning, by multiples that were fitted to measurements."""
        features = max(width, self._shape[1] - 1) if len(self.records) else width
        records = classes * (features + 1) * (2 + 11 * tasks)  # 4 matrices, in doubling buffers
        solver = largest * (3 * classes + 4 * features)  # the largest task's scores and features
        return 8 * (records + solver + 2 * rows * width)

    def choices(self) -> dict[str, Any]:
        return super().choices() | {"lambda0": self.lambda0, "window": self.window}

    def record_shapes(self) -> dict[str, tuple[str, tuple[int, ...]]]:
        history = self.history
        count = len(history) + min(max(len(self.records) - len(history), 0), self.window)
        return layout(self.records, count, len(history.classes.columns), history.rows["X"].shape[1])

    def records_are_sound(self) -> bool:
        return sound(self.records, self.history.categorical)

    def _records_kept_longer(self) -> int:
        return self.window

    def _forward(self, earlier: Buffers, batch: Batch, history: History, position: int) -> Record:
        """The record of a batch that follows `earlier`, and stands at a position in `history`."""
        expansion = self._expansion(earlier, batch, history).after(batch.X, history.categorical)
        task = _task(batch, history.present(position), expansion)
        # The records may be wider already, where they hold later tasks too.
        width = max(expansion.width + 1, earlier["mu"].shape[2] if len(earlier) else 0)
        shape = (len(history.classes.columns), width)
        own = forward = task.own(shape)
        mu = np.zeros(shape)
        if len(earlier):
            before, window = record_at(earlier, -1, shape), self.window
            means = [padded(mean, shape) for mean in earlier["mean"][-window:]]
            d2 = changes(np.array([*means, own.tau]), window)[-1]
            forward = Tracker(expansion.units(width) ** 2).forward(before.forward, own, d2)
            mu = before.mu.copy()
        problem = task.problem(forward, self.lambda0)
        solution, objective = self._solution(problem, start=task.part_of(mu))
        mu[task.present, : solution.shape[1]] = solution
        return Record(own.tau, forward, mu, objective, expansion)

    def _expansion(self, earlier: Buffers, batch: Batch, history: History) -> Expansion | AsGiven:
        """The expansion that a batch finds. The first task decides on its kind."""
        if len(earlier):
            return expansion_at(earlier, -1)
        if history.categorical.any() or self.settings.features == "standardized":
            return Expansion.none()
        return AsGiven(batch.X.shape[1])

    def _ahead(self, position: int) -> tuple[list[Estimate], Floats]:
        """The own estimates and d² of a task and of the later ones that it learns from."""
        last = self._last_seen_by(position)
        own = [self._task(j).own(self._shape) for j in range(position, last + 1)]
        return own, self._changes(position, last)

    def _changes(self, first: int, last: int) -> Floats:
        """d² of the tasks from `first` to `last`."""
        start = max(self._record_index(first) - self.window, 0)
        means = self.records["mean"][start : self._record_index(last) + 1]
        means = padded(means, (len(means), *self._shape))
        return changes(means, self.window)[-(last - first + 1) :]

    def _task(self, position: int) -> _Task:
        batch, present = self.history.batch(position), self.history.present(position)
        return _task(batch, present, expansion_at(self.records, self._record_index(position)))

    def _record(self, position: int) -> Record:
        return record_at(self.records, self._record_index(position), self._shape)

    def _record_index(self, position: int) -> int:
        return position + len(self.records) - len(self.history)

    @property
    def _shape(self) -> tuple[int, int]:
        """That of τ, s and μ: class codes × features, the constant first."""
        return len(self.history.classes.columns), self.records["mu"].shape[2]

    def _solution(self, problem: Problem, start: Floats) -> tuple[Floats, float]:
        return problem.solve(self.settings.solver, self.settings.max_iter, start)

    def _solved(self, task: _Task, estimate: Estimate, start: Floats) -> MinimaxRule:
        problem = task.problem(estimate, self.lambda0)
        mu, objective = self._solution(problem, task.part_of(start))
        return self._as_rule(task, problem, mu, objective, estimate.ess)

    def _recorded(self, task: _Task, record: Record) -> MinimaxRule:
        problem, mu = task.problem(record.forward, self.lambda0), task.part_of(record.mu)
        return self._as_rule(task, problem, mu, record.objective, record.forward.ess)

    def _as_rule(
        self, task: _Task, problem: Problem, mu: Floats, objective: float, ess: float
    ) -> MinimaxRule:
        history, position = self.history, int(self.history.keys.searchsorted(task.batch.key))
        columns, labels = history.classes.columns[task.present], len(history.classes.labels)
        common = mu, objective, float(ess), columns, labels, task.expansion
        return PublishedRule(*common, problem, history.rows["X"][history.span(0, position)])


def _task(batch: Batch, present: Indices, expansion: Expansion | AsGiven) -> _Task:
    return _Task(batch, filled(expansion.centred(batch.X)), present, expansion)


def _tracker(record: Record) -> Tracker:
    return Tracker(record.expansion.units(record.mu.shape[1]) ** 2)
