"""Single-task, forward and forward-backward learning, as in the paper."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._data.history import Batch, History
from .._learning.learner import UNTESTED, Learner, Trial
from .._util.arrays import Floats, Indices
from .._util.buffers import Buffers
from .._util.threads import each, together
from .ess import carried
from .minimax import MinimaxRule, Problem

_MATRICES = ("mean", "tau", "s", "mu")


@dataclass(frozen=True)
class Settings:
    lambda0: float
    window: int
    backward_steps: int | None
    max_iter: int
    solver: str
    features: str


class Tracked(NamedTuple):
    """τ and s with a row per class code, and the number of rows that they are worth."""

    tau: Floats
    s: Floats
    ess: float


class PublishedLearner(Learner):
    """A record holds a task's own τ (`mean`) and its forward τ, s, μ, objective and ESS.

    The records of `window` forgotten tasks stay, since d² and the next forward step need them.
    """

    instability = 0.05, 0.3  # a rule rests on its task's most extreme rows
    cross_fits_the_past = False
    settings: Settings

    def _next(self, history: History, batch: Batch) -> tuple[Trial, Buffers]:
        records = _widened(self.records, len(history.classes.columns))
        trial, record = together(
            lambda: self._test(batch),
            lambda: self._forward(records, batch, history.present(-1)),
        )
        return trial, records.appended(**record)

    def _late(self, history: History, late: Sequence[Batch]) -> tuple[list[Trial], Buffers]:
        first = int(history.keys.searchsorted(late[0].key))
        records = self.records.sliced(0, self._record(first))
        records = _widened(records, len(history.classes.columns))
        for position in range(first, len(history)):
            record = self._forward(records, history.batch(position), history.present(position))
            records = records.appended(**record)
        return each(self._test, late), records

    def _test(self, batch: Batch) -> Trial:
        rule = self._forecast_for(batch)
        return UNTESTED if rule is None else self.trial(rule.scores(batch.X), batch.y)

    def _forward(self, earlier: Buffers, batch: Batch, present: Indices) -> dict[str, Any]:
        """The record of the task that follows `earlier`."""
        own = tracked = self._single(batch)
        mu = np.zeros(own.tau.shape)
        if len(earlier):
            means = np.concatenate([earlier["mean"][-self.settings.window :], [own.tau]])
            d2 = self._changes(means)[-1]
            ess = own.ess + carried(earlier["ess"][-1], own.ess * own.s.max(), d2.max())
            before = Tracked(*(earlier[name][-1] for name in Tracked._fields))
            tau, s = _along(_core.forward, [before, own], np.array([d2, d2]))
            tracked, mu = Tracked(tau[-1], s[-1], ess), earlier["mu"][-1].copy()
        mu[present], objective = self._solve(self._problem(batch.X, tracked, present), mu[present])
        return {"mean": own.tau, **tracked._asdict(), "mu": mu, "objective": objective}

    def _rule(self, position: int, using: str) -> MinimaxRule:
        if using == "single":
            own = self._single(self.history.batch(position))
            return self._solved(position, own, np.zeros(own.tau.shape))
        record = {name: self.records[name][self._record(position)] for name in self.record_shapes()}
        if using == "forward" or self.settings.backward_steps == 0:
            return self._recorded(position, self.history.batch(position).X, record)
        return self._solved(position, self._smoothed(position), record["mu"])

    def _forecast(self, position: int, steps: int) -> MinimaxRule:
        at = self._record(position)
        d2 = self._changes_from(position, position)[0]
        own = self._single(self.history.batch(position))
        ess = carried(self.records["ess"][at], own.ess * own.s.max(), steps * d2.max())
        s = self.records["s"][at] + steps * d2
        return self._solved(
            position, Tracked(self.records["tau"][at], s, ess), self.records["mu"][at]
        )

    def rule_without(self, position: int, held_out: Indices, using: str) -> MinimaxRule:
        key, X, y = self.history.batch(position)[:3]
        rest = Batch(key, np.delete(X, held_out, axis=0), np.delete(y, held_out))
        earlier = self.records.sliced(0, self._record(position))
        record = self._forward(earlier, rest, self.history.present(position))
        return self._recorded(position, rest.X, record)

    def _smoothed(self, position: int) -> Tracked:
        """The forward estimate of a task, fused with the backward one of the next."""
        forward = Tracked(*(self.records[name][self._record(position)] for name in Tracked._fields))
        own, d2 = self._ahead(position)
        if len(own) == 1:
            return forward
        ess = _backward_ess(own, d2)[0] - own[0].ess
        tau, s = _along(_core.smooth, [forward, *own[1:]], d2)
        return Tracked(tau[0], s[0], forward.ess + ess)

    def _ahead(self, position: int) -> tuple[list[Tracked], Floats]:
        """The own estimates and d² of a task and of the later ones that it learns from."""
        steps, last = self.settings.backward_steps, len(self.history) - 1
        last = last if steps is None else min(position + steps, last)
        own = [self._single(self.history.batch(j)) for j in range(position, last + 1)]
        return own, self._changes_from(position, last)

    def borrowed(self, position: int, using: str) -> Floats:
        sizes = self.history.sizes(0, len(self.history) - 1)
        rows = np.zeros(len(sizes))
        rows[position] = sizes[position]
        if using != "single":
            forward = self.records["ess"][self._record(0) : self._record(position) + 1]
            rows[position::-1] = _parts(sizes[position::-1], forward[::-1])
        if using == "all":
            backward = _backward_ess(*self._ahead(position))
            later = slice(position, position + len(backward))
            rows[later] = _parts(sizes[later], backward)
        return rows

    def ess_and_drift(self, position: int) -> tuple[float, float]:
        own = self._single(self.history.batch(position))
        variance, change = own.ess * own.s.sum(), self._changes_from(position, position).sum()
        drift = float(change / variance) if variance else np.inf if change else 0.0
        return float(self._smoothed(position).ess), drift

    def choices(self) -> dict[str, Any]:
        return dict(vars(self.settings))

    def record_shapes(self) -> dict[str, tuple[str, tuple[int, ...]]]:
        count = len(self.history) + min(self.history.forgotten, self.settings.window)
        matrix = (count, len(self.history.classes.columns), self.history.rows["X"].shape[1] + 1)
        shapes = dict.fromkeys(_MATRICES, matrix) | dict.fromkeys(("objective", "ess"), (count,))
        return {name: ("float64", shape) for name, shape in shapes.items()}

    def records_are_sound(self) -> bool:
        return bool(self.records["s"].min() >= 0 and self.records["ess"].min() >= 1)

    def _records_kept_longer(self) -> int:
        return self.settings.window

    def _record(self, position: int) -> int:
        return position + len(self.records) - len(self.history)

    def _single(self, batch: Batch) -> Tracked:
        codes = len(self.history.classes.columns)
        return Tracked(
            *_core.moments(batch.X, batch.y, np.ones(len(batch.y)), codes), float(len(batch.y))
        )

    def _changes(self, means: Floats) -> Floats:
        return _core.change(means.reshape(len(means), -1), self.settings.window).reshape(
            means.shape
        )

    def _changes_from(self, first: int, last: int) -> Floats:
        """d² of the tasks from `first` to `last`."""
        start = max(self._record(first) - self.settings.window, 0)
        means = self.records["mean"][start : self._record(last) + 1]
        return self._changes(means)[first - last - 1 :]

    def _problem(self, X: Floats, tracked: Tracked, present: Indices) -> Problem:
        return Problem(X, tracked.tau[present], tracked.s[present], self.settings.lambda0)

    def _solve(self, problem: Problem, start: Floats) -> tuple[Floats, float]:
        return problem.solve(self.settings.solver, start, self.settings.max_iter)

    def _solved(self, position: int, tracked: Tracked, start: Floats) -> MinimaxRule:
        X, present = self.history.batch(position).X, self.history.present(position)
        mu = start.copy()
        mu[present], objective = self._solve(self._problem(X, tracked, present), mu[present])
        return self._recorded(position, X, {**tracked._asdict(), "mu": mu, "objective": objective})

    def _recorded(self, position: int, X: Floats, record: dict[str, Any]) -> MinimaxRule:
        present, classes = self.history.present(position), self.history.classes
        tracked = Tracked(*(record[name] for name in Tracked._fields))
        return MinimaxRule(
            self._problem(X, tracked, present),
            record["mu"][present],
            float(record["objective"]),
            float(tracked.ess),
            classes.columns[present],
            len(classes.labels),
        )


def _along(recursion: Any, tasks: Sequence[Tracked], d2: Floats) -> tuple[Floats, Floats]:
    """Run a compiled recursion over consecutive tasks."""
    arrays = [task.tau for task in tasks], [task.s for task in tasks], d2
    tau, s = recursion(*(np.reshape(array, (len(tasks), -1)) for array in arrays))
    return tau.reshape(d2.shape), s.reshape(d2.shape)


def _backward_ess(own: Sequence[Tracked], d2: Floats) -> Floats:
    ess = np.array([task.ess for task in own])
    for j in reversed(range(len(own) - 1)):
        ess[j] += carried(ess[j + 1], own[j].ess * own[j].s.max(), d2[j + 1].max())
    return ess


def _parts(sizes: Indices, ess: Floats) -> Floats:
    """What each task adds to the ESS of the first, where each has borrowed from the next."""
    return sizes * np.append(1, ((ess - sizes)[:-1] / ess[1:]).cumprod())


def _widened(records: Buffers, codes: int) -> Buffers:
    """The records with zeros for classes that came after them."""
    if not len(records) or records["mu"].shape[1] == codes:
        return records
    padding = ((0, 0), (0, codes - records["mu"].shape[1]), (0, 0))
    return Buffers(records.columns() | {name: np.pad(records[name], padding) for name in _MATRICES})
