"""One solve, which serves the past, current and future tasks around its rows."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._arrays import Floats, Indices, Singles, spread
from .._data.history import History
from .._system import each
from .boosting import FEWEST_ROWS
from .hindsight import TESTED_ROWS, Hindsight
from .kernel import Kernel, Tuning
from .posterior import MOST_LEVERAGE, MOST_PENDING, ROOM, ROWS_AT_ONCE, Basis, Weights
from .sample import INDUCING, Sample, Settings, indicators
from .scales import Points
from .stack import Stack, latest_rows

# Once not every row is inducing, a task adds a few, which carry what is new in its period. It gets
# such a share of the room that this lasts until the rows have grown by half, within limits. A small
# task needs no more than one for so many rows.
_FEWEST_FROM_A_TASK, _MOST_FROM_A_TASK, _ROWS_PER_POINT = 24, 100, 4


@dataclass(frozen=True, eq=False)
class Solve:
    """It names no task by position, so it stays right when older tasks are forgotten."""

    tuning: Tuning
    basis: Basis
    weights: Weights
    tasks: int  # how many it spans, up to the latest that it has learned
    learned: Indices  # its rows, counted from the first row of those tasks
    held_out: Floats  # rows × classes: the process's scores without each, when it was learned
    stack: Stack
    hindsight: Hindsight  # on the forecasts of its tasks, and of earlier ones

    @classmethod
    def build(cls, sample: Sample, tuning: Tuning, hindsight: Hindsight) -> Self:
        basis = Basis.choose(Kernel.from_tuning(tuning, sample).override(sample.settings), sample)
        weights, held_out = _learn(basis, sample, None)
        stack = Stack.fit(sample, held_out, basis, tuning)
        learned = sample.rows - sample.history.span(sample.tasks[0], sample.tasks[0]).start
        return cls(tuning, basis, weights, len(sample.tasks), learned, held_out, stack, hindsight)

    def can_extend(self, history: History, position: int) -> bool:
        """Whether the next task brings no new class, and there is room for its inducing points."""
        basis, wanted = self.basis, self._count_wanted(history.sizes(position, position)[0])
        has_room = len(basis.points) + wanted <= basis.most
        return has_room and len(history.present(position)) == len(basis.shares)

    def extend(self, history: History, position: int, settings: Settings) -> Self:
        """With the task at `position`, which follows its own."""
        basis, tasks = self.basis, range(position - self.tasks, position + 1)
        sample = Sample.take(history, tasks[-1:], settings, like=basis)
        chosen = sample.points
        if (count := self._count_wanted(len(sample))) < len(sample):
            basis = replace(basis, is_exact=False)
            chosen = chosen[sample.draw(count, sample.odds(basis.shares, 0), INDUCING)]
        basis = basis.extend(chosen, sample.times[0])
        weights, held_out = _learn(basis, sample, self.weights)

        first = history.span(tasks[0], position).start
        learned = np.concatenate([self.learned, sample.rows - first])
        held_out = np.concatenate([self.held_out, held_out])

        def rows_from(start: int) -> tuple[Sample, Floats]:
            rows = Sample(history, tasks, settings, first + learned[start:], like=basis)
            return rows, held_out[start:]

        if self.stack.is_stale(len(learned), self.tuning):
            stack = Stack.fit(*rows_from(0), basis, self.tuning)
        else:
            stack = self.stack.extend(sample)
            if len(learned) - stack.rows >= FEWEST_ROWS:
                stack = stack.boost_recent(*rows_from(stack.rows), self.tuning)
        parts = basis, weights, len(tasks), learned, held_out, stack, self.hindsight_after(sample)
        return type(self)(self.tuning, *parts)

    def hindsight_after(self, sample: Sample) -> Hindsight:
        """Once it has forecast the rows of the next task, which are taken `like` its basis."""
        if not self.tuning.boosting or len(sample.codes) != len(self.basis.shares):
            return self.hindsight
        if len(sample) > TESTED_ROWS:
            sample = sample[spread(len(sample), TESTED_ROWS)]
        points, dual = self.expansion
        scores = self.basis.kernel.between(sample.points, points) @ dual.T
        return self.hindsight.after(self.stack, sample, scores)

    @cached_property
    def expansion(self) -> tuple[Points, Singles]:
        """Points z and classes × points of α, such that the scores are Σ α·cov(x, z)."""
        return self.basis.points, self.basis.factor.unwhiten(self.weights.mean)

    def _count_wanted(self, rows: int) -> int:
        """How many of a new task's rows should become inducing points."""
        fewest = min(_FEWEST_FROM_A_TASK, math.ceil(rows / _ROWS_PER_POINT))
        share = max(min(2 * ROOM * rows // len(self.learned), _MOST_FROM_A_TASK), fewest)
        return rows if self.basis.is_exact else min(rows, share)


def _learn(basis: Basis, sample: Sample, before: Weights | None) -> tuple[Weights, Floats]:
    """The weights with these rows, and rows × classes of scores by the weights without each.

    Without a row, its residual is divided by 1 − its leverage φ P φᵀ / noise. That costs as much as
    learning it, so all but the latest rows take the mean leverage of those.
    """
    tested, latest, older = latest_rows(sample), sample, []
    if len(others := np.delete(np.arange(len(sample)), tested)):
        latest, older = sample[tested], sample[others].chunks(ROWS_AT_ONCE)
    designs = each(basis.design, latest.chunks(ROWS_AT_ONCE))
    if before is None:
        weights = Weights.solve(*basis.accumulate([*older, *designs]))
    elif len(before.pending) + len(sample) <= MOST_PENDING and not older:
        features, targets, scale = designs[0]
        weights = before.add_rows(features * scale, targets * scale)
    else:
        weights = before.add_sums(*basis.accumulate([*older, *designs]))

    targets, leverage = indicators(sample.y, basis.shares), np.empty((len(sample), 1), np.float32)
    scores = np.empty(targets.shape)
    scores[tested] = np.concatenate([one.features @ weights.mean.T for one in designs])
    leverage[tested] = np.concatenate(each(weights.leverage, designs))
    if older:
        dual = basis.factor.unwhiten(weights.mean).T
        by_chunk = each(lambda one: basis.kernel.between(one.points, basis.points) @ dual, older)
        scores[others], leverage[others] = np.concatenate(by_chunk), leverage[tested].mean()
    return weights, targets - (targets - scores) / (1 - np.minimum(leverage, MOST_LEVERAGE))
