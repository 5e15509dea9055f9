"""AutoIMRC's memory. Rules follow from the rows and a small record per task, and from no more."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from .._data.history import Batch, History
from .._learning.learner import UNTESTED, Learner, Trial
from .._util.arrays import Array, Floats, Indices, folds, spread
from .._util.buffers import Buffers
from .._util.threads import each
from . import blending
from .blending import Blend
from .drift import is_break
from .rule import BlendedRule, Columns, Solved
from .settings import Settings
from .tracking import FARTHEST, Tracked, View

_MOST_JUDGES = 2000  # the rows of a task that the candidates are judged on
_USUAL_TASKS = 20  # whose mistakes a forecast's are compared with
_STALE_SHARE, _STALE_ROWS = 1 / 32, 300  # a forecast is solved again past either


class HeldOut(NamedTuple):
    """What candidates said of rows that they had not seen, where they knew the class."""

    evidence: Floats
    offsets: Floats
    y: Indices


class AutoLearner(Learner):
    """A task's record holds:

    loss   the candidates' held-out loss on it, as a quadratic in their blend
    broke  1 if it reversed the forecast; no task borrows across such a break
    lag    how many tasks before it the candidates of its forecast were solved
    """

    instability = 0.02, 0.0
    cross_fits_the_past = True
    settings: Settings

    def _next(self, history: History, batch: Batch) -> tuple[Trial, Buffers]:
        if not len(self.history):
            return UNTESTED, self.records.appended(loss=self._own_loss(history), broke=0, lag=0)
        last = len(self.history) - 1
        trial, loss, broke = self._test(batch)
        lag = int(self.records["lag"][last]) + 1
        solved, unused = self._solved(self._source(last)), history.span(last + 2 - lag, last + 1)
        fresh = unused.stop - unused.start < min(_STALE_SHARE * solved.ess(0), _STALE_ROWS)
        if broke or not fresh or history.forgotten or len(history.present(-1)) > len(solved.codes):
            lag = 0
        return trial, self.records.appended(loss=loss, broke=int(broke), lag=lag)

    def _late(self, history: History, late: Sequence[Batch]) -> tuple[list[Trial], Buffers]:
        records, trials = self._realigned(self.records, history), []
        positions = history.keys.searchsorted([batch.key for batch in late])
        for batch, position in zip(late, positions, strict=True):
            if batch.key > self.history.keys[0]:
                trial, loss, broke = self._test(batch)
                records["loss"][position] += loss
                records["broke"][position] |= broke and batch.key not in self.history.keys
            trials.append(trial if batch.key > self.history.keys[0] else UNTESTED)
        if positions[0] == 0 and not history.forgotten:
            records["loss"][0] = self._own_loss(history)
        records["lag"][positions[0] :] = 0
        return trials, Buffers(records)

    def _test(self, batch: Batch) -> tuple[Trial, Floats, bool]:
        """How the forecast does on a batch, the candidates' loss, and whether it is a break."""
        earlier = int(self.history.keys.searchsorted(batch.key)) - 1
        solved = self._solved(self._source(earlier))
        steps = int(self.history.steps(earlier, batch.key))
        class_shares = self._view(earlier, "forward").forecast_shares(steps)
        before = self._belief(earlier, range(earlier + 1))
        evidence = solved.evidence(batch.X)
        blend = Blend.best(before).shares @ evidence
        offsets = np.log(class_shares)
        right = int(np.count_nonzero(solved.codes[(blend + offsets).argmax(axis=1)] == batch.y))
        trial = Trial(len(batch.y), len(batch.y) - right)

        known, y = _among(solved.codes, batch.y)
        recent = self.trials.sliced(max(earlier + 1 - _USUAL_TASKS, 0), earlier + 1)
        usual = Trial(*(int(recent[name].sum()) for name in Trial._fields))
        now = Trial(len(y), len(y) - right)
        if self.settings.drift == "auto" and is_break(blend[known], y, now, usual):
            return trial, np.zeros(before.shape), True
        judges = spread(len(y), _MOST_JUDGES)
        offsets = offsets[None].repeat(len(judges), axis=0)
        loss = blending.task_loss(evidence[known[judges]], offsets, y[judges], before)
        return trial, loss, False

    def _own_loss(self, history: History, position: int = 0) -> Floats:
        """With no earlier task to forecast from, folds of a task judge its candidates."""
        _, X, y = history.batch(position)[:3]
        before = blending.prior(len(self.settings.candidates))
        if len(self.settings.candidates) == 1 or len(y) < 10:
            return np.zeros(before.shape)
        view = _alone(history, position)

        def held_out(fold: Indices) -> HeldOut:
            rows = history.span(position, position).start + fold
            solved = Solved.of(replace(view, held_out=rows), self.settings)
            offsets = np.tile(np.log(solved.class_shares), (len(fold), 1))
            return HeldOut(solved.evidence(X[fold]), offsets, view.codes.searchsorted(y[fold]))

        parts = zip(*each(held_out, folds(len(y))), strict=True)
        evidence, offsets, codes = map(np.concatenate, parts)
        return blending.task_loss(evidence, offsets, codes, before)

    def _rule(self, position: int, using: str) -> BlendedRule:
        if using == "single":
            solved = Solved.of(_alone(self.history, position), self.settings)
            belief = self._belief(position, range(0)) + self._own_loss(self.history, position)
        elif using == "forward":
            solved, belief = self._solved(position), self._belief(position, range(position + 1))
        else:
            solved = Solved.of(self._view(position, using), self.settings)
            belief = self._belief(position, range(len(self.history)))
        first = position + self.history.forgotten == 0
        cross_fitted = using == "single" or (using == "forward" and first)
        return self._fitted(solved, belief, 0 if cross_fitted else self._size(position))

    def _forecast(self, position: int, steps: int) -> BlendedRule:
        class_shares = self._view(position, "forward").forecast_shares(steps)
        belief, source = self._belief(position, range(position + 1)), self._source(position)
        solved = self._solved(source)
        ess = solved.ess(steps + position - source)
        return BlendedRule(solved, Blend.best(belief), class_shares, ess, self._columns(solved))

    def rule_without(self, position: int, held_out: Indices, using: str) -> BlendedRule:
        rows = self.history.span(position, position).start + held_out
        solved = Solved.of(replace(self._view(position, using), held_out=rows), self.settings)
        judges = range(position if using == "forward" else len(self.history))
        return self._fitted(
            solved, self._belief(position, judges), self._size(position) - len(rows)
        )

    def row_weights(self, y: Indices, keys: Array, position: int, steps: int) -> Floats:
        """The weights of rows with these class codes and task keys in one task's rule."""
        view, held = self._view(position, "all"), self.history.keys
        tracked = Tracked.of(view, self.settings)
        if steps:
            near = tracked.near._replace(times=tracked.near.times - steps)
            tracked = replace(tracked, near=near, shares=view.forecast_shares(steps))
        weights = tracked.weights_for(y, (keys - held[position]) / view.gap - steps)
        segments = self.records["broke"].cumsum()
        return weights * (segments[self.history.place(keys)] == segments[position])

    def ess_and_drift(self, position: int) -> tuple[float, float]:
        tracked = Tracked.of(self._view(position, "all"), self.settings)
        return float(tracked.weights.sum()), tracked.drift

    def borrowed(self, position: int, using: str) -> Floats:
        history = self.history
        view = _alone(history, position) if using == "single" else self._view(position, using)
        tracked, stops = Tracked.of(view, self.settings), history.tasks["stop"]
        tasks = stops.searchsorted(tracked.near.rows + history.tasks["start"][0], "right")
        return np.bincount(tasks, tracked.weights, len(history)).astype(float)

    def choices(self) -> dict[str, Any]:
        last, names = len(self.history) - 1, map(str, self.settings.candidates)
        shares, sharpness = cast(BlendedRule, self.rule(last)).blend
        return {
            "drift": self.ess_and_drift(last)[1],
            "breaks": [self.history.label(int(j)) for j in self.records["broke"].nonzero()[0]],
            "candidates": dict(zip(names, shares.tolist(), strict=True)),
            "sharpness": sharpness,
        }

    def record_shapes(self) -> dict[str, tuple[str, tuple[int, ...]]]:
        tasks, count = len(self.history), len(self.settings.candidates) + 1
        whole = ("int64", (tasks,))
        return {"loss": ("float64", (tasks, count, count + 1)), "broke": whole, "lag": whole}

    def records_are_sound(self) -> bool:
        loss, lags = self.records["loss"], self.records["lag"]
        curvatures = np.linalg.eigvalsh(loss[..., :-1])
        convex = np.all(curvatures[:, 0] >= -1e-9 * (1 + curvatures[:, -1]))
        flags = np.isin(self.records["broke"], (0, 1)).all()
        return bool(convex and flags and lags.min() >= 0)

    def _reusable(self, key: Any) -> bool:
        last = len(self.history) - 1
        return key[0] == "solved" and (key[1] > last - 4 or key[1] == self._source(last))

    def _solved(self, position: int) -> Solved:
        """The candidates of a task, from the tasks up to it."""
        return self.rules.get(
            ("solved", position), lambda: Solved.of(self._view(position, "forward"), self.settings)
        )

    def _source(self, position: int) -> int:
        """The task whose candidates make the forecast from this one."""
        return max(position - int(self.records["lag"][position]), 0)

    def _view(self, position: int, using: str) -> View:
        history = self.history
        last = position if using == "forward" else len(history) - 1
        tasks = FARTHEST.around(history, position, range(last + 1))
        breaks = tasks.start + self.records["broke"][tasks.start : tasks.stop].nonzero()[0]
        if len(breaks):
            first = breaks[breaks <= position].max(initial=tasks.start)
            tasks = range(first, breaks[breaks > position].min(initial=tasks.stop))
        gap = history.median_gap(last) if last else 1.0
        return View(history, position, tasks, history.present(last), gap)

    def _belief(self, position: int, tasks: range) -> Floats:
        return blending.belief(self.records["loss"], self.history, position, tasks)

    def _fitted(self, solved: Solved, belief: Floats, unjudged: int) -> BlendedRule:
        """The rule of a task with rows, of which `unjudged` had no part in what was tested."""
        ess = solved.ess(0)
        blend = Blend.best(belief).fitted(unjudged / ess, self.settings.tracked_shares)
        return BlendedRule(solved, blend, solved.class_shares, ess, self._columns(solved))

    def _size(self, position: int) -> int:
        return int(self.history.sizes(position, position)[0])

    def _columns(self, solved: Solved) -> Columns:
        classes = self.history.classes
        return Columns(classes.columns[solved.codes], len(classes.labels))


def _alone(history: History, position: int) -> View:
    return View(history, position, range(position, position + 1), history.present(position), 1.0)


def _among(codes: Indices, y: Indices) -> tuple[Indices, Indices]:
    """The rows whose class is among `codes`, and its position there."""
    positions = np.minimum(codes.searchsorted(y), len(codes) - 1)
    known = (codes[positions] == y).nonzero()[0]
    return known, positions[known]
