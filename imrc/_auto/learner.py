"""When AutoIMRC extends its solve, rebuilds it, or tunes again.

A new task extends the solve before it, and so do more rows of the latest task. Anything else, or a
solve that has no room left, starts an *epoch*, at which the solve is rebuilt. So does a growth of
the rows by 60%, after which the covariance is tuned again. The solve up to any task follows from
the rows and the latest epoch before it, so a loaded model goes on exactly as the saved one.

At a *break* the rule reverses, as when labels swap, and no task borrows across it. A rule that
reverses again soon after is changing quickly, or with a season. That *return* takes the break back.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, cast

import numpy as np

from .._arrays import Array, Buffers, Floats, Indices, softmax
from .._data.history import History
from .._model.state import Layout, Method, State
from .borrowing import Borrowing
from .hindsight import Dials, Hindsight
from .kernel import LINEAR, MEMORIES, TERMS, Tuning
from .link import Link
from .neighbourhood import MOST_NEAR, Neighbourhood
from .posterior import count_inducing
from .rule import KernelRule
from .sample import Sample, Settings, most_rows
from .solve import Solve
from .tuning import tune

STEADY, BREAK, RETURN = range(3)  # a task's mark
_SOON = 12  # tasks; so a rule that changes with the months of a year is never cut up
_USUAL_TASKS = 20  # whose mistakes a forecast's are compared with: enough to steady a rate
# How far the true classes' scores must lie below chance, in standard deviations: plainly so, or
# mildly with a rise in mistakes that is surprising by this many nats.
_REVERSED, _CONTRARY, _SURPRISING = -3.0, -1.0, 10.0
_ALL_WRONG, _FEWEST_ALL_WRONG = -2.4, 10  # ten rows cannot pass −3, even if all are missed
# A solve looks back this many tasks or rows, whichever is farther: eight years of months, or enough
# rows that a lasting rule is as good as learned. So a task costs the same on any length of stream.
_TASKS, _ROWS = 100, 4000
_GROWTH = 0.6  # the share of new rows that calls for a new tuning; 1 lost .002 of skill
_FEWEST_AFTER_FORGETTING = 200  # rows between tunings, however few tasks are held
# Once tasks are forgotten, a solve of more rows than this leaves out up to an eighth of the tasks,
# the oldest. It then stays right until those are gone, where else every task would rebuild it.
_SMALL_SOLVE, _SPARED_SHARE = 300, 8
_FEWEST_LEFT_OUT = 5  # rows; with fewer, what is left without one says nothing of the rule with it
# A bound leaves out the rows of a dozen tasks, so it takes fewer. That can only make it cautious.
_MOST_NEAR_LEFT_OUT = 500


@dataclass(frozen=True, eq=False)
class AutoLearner(Method):
    """The `Method` of AutoIMRC.

    Attributes:
        epochs: For each rebuild the "key" of its task, that task's "mark", the packed "tuning",
            in "untuned" the rows that had come since that was chosen, and the "hindsight".
        solve: Up to the latest task. After late rows or loading it is None, and is worked out when
            it is asked for, since more late rows often come first.
        earlier: A position and the solve up to it, from just before the last change. Further rows
            of the changed task are tested on it.
    """

    settings: Settings
    epochs: Buffers = field(default_factory=lambda: Buffers({}))
    solve: Solve | None = None
    earlier: tuple[int, Solve] | None = None

    # `bench.coverage --parts instability` chooses 0.05, at which one stream is covered under 80%.
    # The rest is a margin for data unlike any that it was chosen on.
    instability = 0.08
    calibrated = True
    layout: ClassVar[Layout] = {
        "key": ("key", ("epochs",), -np.inf, np.inf),
        "mark": ("integer", ("epochs",), STEADY, RETURN),
        "untuned": ("integer", ("epochs",), 0, 2**62),
        "tuning": ("float32", ("epochs", "hyperparameters"), -1e15, 1e15),
        "hindsight": ("float64", ("epochs", "sums", "dials"), -1e15, 1e15),
    }

    def __reduce__(self) -> tuple[Any, ...]:
        return AutoLearner, (self.settings, self.epochs)  # a solve is far larger than its rows

    # Learning

    def learn(self, state: State, history: History, since: Any, scores: Floats | None) -> Self:
        if not len(self.epochs):
            return self._retune(history, STEADY, Hindsight())
        held, last = state.history, len(history) - 1
        rebuilt = int(held.keys.searchsorted(self.epochs["key"][-1]))
        untuned = int(self.epochs["untuned"][-1] + held.sizes(rebuilt + 1, state.last).sum())
        if since <= held.keys[-1]:
            added = max(len(history.rows) - len(held.rows), 0)
            return self._learn_late(state, history, since, untuned + added)

        batch, solve = history.batch(last), self._forward(state, state.last)
        mark, untuned = self._mark(state, batch.y, scores), untuned + len(batch.y)
        is_new = mark != STEADY or solve.basis.kernel.scales.misses(batch.X)
        is_stale = is_new or self._is_stale(history, untuned, held.forgotten)
        if not is_stale and self._can_extend(solve, history, last):
            extended = solve.extend(history, last, self.settings)
            return replace(self, solve=extended, earlier=(last - 1, solve))
        new_rows = Sample.take(history, range(last, last + 1), self.settings, like=solve.basis)
        hindsight = solve.hindsight_after(new_rows)
        if is_stale:
            return self._retune(history, mark, hindsight)
        method = self._start_epoch(history, mark, untuned, self._tuning(history, last), hindsight)
        return replace(method, solve=method._grow(history, last))

    def _learn_late(self, state: State, history: History, since: Any, untuned: int) -> Self:
        held, last, earlier = state.history, len(history) - 1, None
        mark, position = self._marks(held)[-1], int(held.keys.searchsorted(since)) - 1
        if self._is_stale(history, untuned, held.forgotten):
            return self._retune(history, mark, self._latest_hindsight(state))
        if position >= 0 and (held.forgotten, _spared(held)) == (
            history.forgotten,
            _spared(history),
        ):
            earlier = position, self._forward(state, position)  # the late rows leave it as it is
            if position == last - 1 and self._can_extend(earlier[1], history, last):
                return replace(self, solve=None, earlier=earlier)
        carried = self._tuning(history, last), self._latest_hindsight(state)
        return replace(self._start_epoch(history, mark, untuned, *carried), earlier=earlier)

    def _latest_hindsight(self, state: State) -> Hindsight:
        """Late rows leave it as it is. After other late rows, it needs no solve."""
        if self.epochs["key"][-1] == state.history.keys[-1]:
            return self._hindsight(state.history, state.last)
        return self._forward(state, state.last).hindsight

    def before(self, state: State, position: int) -> Self:
        if position <= 0:
            return type(self)(self.settings)
        epochs = self.epochs.sliced(0, self._epoch(state.history, position - 1) + 1)
        method = type(self)(self.settings, epochs, self._forward(state, position - 1))
        # Tasks that came late may lie before the first epoch.
        return method.moved(lambda keys: np.minimum(keys, state.history.keys[position - 1]))

    def moved(self, new_keys: Callable[[Array], Array]) -> Self:
        epochs = self.epochs.columns() | {"key": new_keys(self.epochs["key"])}
        return replace(self, epochs=Buffers(epochs))

    def _mark(self, state: State, y: Indices, scores: Floats | None) -> int:
        """Of a new task, from the scores that its forecast gave to rows of these classes."""
        if scores is None or self.settings.drift != "auto":
            return STEADY
        codes, columns = state.history.present(-1), state.history.classes.columns
        known = np.isin(y, codes) if len(codes) < len(columns) else slice(None)
        tested, wrong = (state.track.tasks[n][-_USUAL_TASKS:].sum() for n in ("tested", "mistakes"))
        y, scores = codes.searchsorted(y[known]), scores[known][:, columns[codes]]
        if not _is_reversed(scores, y, usual=(wrong + 1) / (tested + 2)):
            return STEADY
        return RETURN if self._marks(state.history)[-_SOON:].any() else BREAK

    def _is_stale(self, history: History, untuned: int, forgotten: int) -> bool:
        """Whether the latest tuning is, after so many more rows."""
        tuning, tasks = self._tuning(history, -1), self._window(history, len(history) - 1)
        span = history.span(tasks[0], tasks[-1])
        enough = _GROWTH * min(tuning.rows, span.stop - span.start)
        if forgotten:
            return untuned >= max(enough, _FEWEST_AFTER_FORGETTING)
        # A long first task may be followed by short ones, which alone can show the drift.
        return untuned >= enough or len(tasks) >= 2 * tuning.tasks

    def _can_extend(self, solve: Solve, history: History, position: int) -> bool:
        """Whether the solve up to the task before has the tasks that it should, and room."""
        key = self.epochs["key"][self._epoch(history, position)]
        if not history.keys[0] <= key < history.keys[position]:
            return False
        first = self._window(history, int(history.keys.searchsorted(key))).start
        return solve.tasks == position - first and solve.can_extend(history, position)

    def _retune(self, history: History, mark: int, hindsight: Hindsight) -> Self:
        marks = np.append(self._marks(history)[:-1], mark)
        sample = Sample.take(history, self._window(history, len(history) - 1, marks), self.settings)
        last = self._tuning(history, -1) if len(self.epochs) else None
        tuning = tune(sample, last, thorough=mark == RETURN)
        method = self._start_epoch(history, mark, 0, tuning, hindsight)
        return replace(method, solve=Solve.build(sample, tuning, hindsight))

    def _start_epoch(
        self, history: History, mark: int, untuned: int, tuning: Tuning, hindsight: Hindsight
    ) -> Self:
        """At the latest task, and with no solve yet."""
        epochs, key = self.epochs, history.keys[-1]
        if len(epochs):  # one epoch a task, and none whose tasks are all forgotten
            stop = int(epochs["key"].searchsorted(key))
            epochs = epochs.sliced(min(self._epoch(history, 0), stop), stop)
        epochs = epochs.appended(
            key=key, mark=int(mark), untuned=untuned, tuning=tuning.pack(), hindsight=hindsight.sums
        )
        return type(self)(self.settings, epochs)

    # What the epochs say of a task

    def _epoch(self, history: History, position: int) -> int:
        """The latest at or before a task. One that came late, before them all, has the first."""
        return max(int(self.epochs["key"].searchsorted(history.keys[position], "right")) - 1, 0)

    def _tuning(self, history: History, position: int) -> Tuning:
        return Tuning.unpack(self.epochs["tuning"][self._epoch(history, position)])

    def _hindsight(self, history: History, position: int) -> Hindsight:
        return Hindsight(self.epochs["hindsight"][self._epoch(history, position)])

    def _marks(self, history: History) -> Array:
        """Each held task's."""
        marks = np.zeros(len(history), np.int8)
        if len(self.epochs) and self.epochs["mark"].any():
            keys, of_epochs = self.epochs["key"], self.epochs["mark"]
            held = (of_epochs != STEADY) & (keys >= history.keys[0])
            marks[history.keys.searchsorted(keys[held])] = of_epochs[held]
        return marks

    def _window(self, history: History, position: int, marks: Array | None = None) -> range:
        """The tasks from which a solve is rebuilt at this one."""
        stops, marks = history.tasks["stop"], self._marks(history) if marks is None else marks
        by_rows = int(stops.searchsorted(stops[position] - _ROWS, "right"))
        first = max(min(position + 1 - _TASKS, by_rows), 0)
        first = _unbroken(marks, position, range(first, position + 1)).start
        spared = _spared(history)
        return range(max(first, spared) if spared <= position else first, position + 1)

    # Solves

    def _forward(self, state: State, position: int) -> Solve:
        """The solve that has learned up to a task."""
        return self._at_hand(state, position) or state.remembered(self._replay, position)

    def _at_hand(self, state: State, position: int) -> Solve | None:
        fields = dict([(state.last, self.solve), self.earlier or (-1, None)])
        return fields.get(position) or state.answers.get((self._replay, position))

    def _replay(self, state: State, position: int) -> Solve:
        return self._grow(state.history, position, self._at_hand(state, position - 1))

    def _grow(self, history: History, position: int, solve: Solve | None = None) -> Solve:
        """Rebuild at a task's epoch and extend up to it; or start from the `solve` before it."""
        key = self.epochs["key"][self._epoch(history, position)]
        has_epoch = history.keys[0] <= key <= history.keys[position]
        first = int(history.keys.searchsorted(key)) if has_epoch and not solve else position
        for task in range(first, position + 1):
            if solve and self._can_extend(solve, history, task):
                solve = solve.extend(history, task, self.settings)
            else:  # at the epoch, or where late rows have since left no room
                solve = self._solve(history, self._window(history, task))
        return cast(Solve, solve)

    def _solve(self, history: History, tasks: range) -> Solve:
        tuning = self._tuning(history, tasks[-1])
        sample = Sample.take(history, tasks, replace(self.settings, tails=tuning.tails))
        return Solve.build(sample, tuning, self._hindsight(history, tasks[-1]))

    def _stretch(self, state: State, tasks: range) -> Solve:
        return self._solve(state.history, tasks)

    def _tasks_for(self, state: State, position: int, using: str) -> range:
        """The tasks that a task's classifier learns from."""
        if using == "single":
            return range(position, position + 1)
        last = position if using == "forward" else state.last
        forward = range(last + 1 - self._forward(state, last).tasks, last + 1)
        if position == last:
            return forward
        # Else a stretch, which neighbours share. Each has a quarter of it or more on either side.
        count = len(state.history)
        half = max(_TASKS, math.ceil(_ROWS * count / len(state.history.rows))) // 2
        start = position // half * half
        stretch = range(max(start - half // 2, 0), min(start + half + half // 2, count))
        stretch = _unbroken(self._marks(state.history), position, stretch)
        return forward if forward.start <= max(stretch.start, position - half // 2) else stretch

    def _solve_of(self, state: State, tasks: range, using: str) -> Solve:
        if using == "single":
            sample = Sample.take(state.history, tasks, self.settings)
            return Solve.build(sample, tune(sample), Hindsight())
        if using == "forward" or tasks == self._tasks_for(state, state.last, "forward"):
            return self._forward(state, tasks[-1])
        return state.remembered(self._stretch, tasks)

    # Answers

    def rule(self, state: State, position: int, using: str, steps: int) -> KernelRule:
        history, tasks = state.history, self._tasks_for(state, position, using)
        solve, time = self._solve_of(state, tasks, using), float(history.times[position]) + steps
        if steps:
            dials, expansion, forest = solve.hindsight.dials, solve.expansion, solve.stack.forest
            forest = forest and forest.with_weight(forest.weight + dials.forest)
        else:
            near = Neighbourhood(solve, history, tasks, self.settings, position)
            dials, expansion, forest = Dials(), near.expand(), near.forest
        link = Link(solve, history, tasks, dials)
        borrowing = state.remembered(self._borrowing, tasks)
        return KernelRule(solve.basis.kernel, *expansion, time, forest, link, position, borrowing)

    def held_out(self, state: State, position: int) -> tuple[Indices, Floats]:
        return state.remembered(self._leave_out, position)

    def _leave_out(self, state: State, position: int) -> tuple[Indices, Floats]:
        history, tasks = state.history, self._tasks_for(state, position, "all")
        solve = self._solve_of(state, tasks, "all")
        near = Neighbourhood(solve, history, tasks, self.settings, position, _MOST_NEAR_LEFT_OUT)
        if not len(near.own) or len(solve.learned) < _FEWEST_LEFT_OUT:
            return np.empty(0, np.intp), np.empty((0, len(history.classes.labels)))
        rows = near.sample.rows[near.own] - history.span(position, position).start
        # Boosted trees cannot leave a row out. They seldom do harm, so this errs toward caution.
        link, scores = Link(solve, history, tasks, Dials()), near.leave_one_out()
        added = link.widen(solve.stack.left_out(near.sample[near.own], scores))
        return rows, softmax(link.apply(scores) + added)

    def row_weights(self, state: State, keys: Array, position: int, steps: int) -> Floats:
        """The weights of rows with these task keys in one task's rule."""
        history, starts = state.history, _breaks(self._marks(state.history))
        borrowing = state.remembered(self._borrowing, self._tasks_for(state, position, "all"))
        weights = borrowing.weights(history.times[position] + steps, history.time_of(keys))
        stretches = starts.searchsorted(history.place(keys), "right")
        return weights * (stretches == starts.searchsorted(position, "right"))

    def borrowed(self, state: State, position: int, using: str) -> Floats:
        tasks, rows = self._tasks_for(state, position, using), np.zeros(len(state.history))
        borrowing = state.remembered(self._borrowing, tasks)
        rows[tasks.start : tasks.stop] = borrowing.borrowed(state.history.times[position])
        return rows

    def ess_and_drift(self, state: State, position: int) -> tuple[float, float]:
        borrowing = state.remembered(self._borrowing, self._tasks_for(state, position, "all"))
        ess, fixed = borrowing.borrowed(state.history.times[position]).sum(), self.settings.drift
        return float(ess), borrowing.drift if fixed == "auto" else fixed

    def choices(self, state: State) -> dict[str, Any]:
        solve, marks = self._forward(state, state.last), self._marks(state.history)
        kernel, stack = solve.basis.kernel, solve.stack
        shares = kernel.variances[LINEAR:] / kernel.variances[LINEAR:].sum()
        return {
            "drift": self.ess_and_drift(state, state.last)[1],
            "breaks": [state.history.label(int(position)) for position in _breaks(marks)],
            "season": int(kernel.season) or None,
            "candidates": {
                f"{TERMS[LINEAR + term]}, {MEMORIES[kind]} memory": float(share)
                for (term, kind), share in np.ndenumerate(shares)
                if share
            },
            "forest": stack.forest.weight if stack.forest else 0.0,
            "boosted_trees": sum(one.trees.count for one in (stack.boosting, stack.recent) if one),
            "sharpness": stack.calibration.sharpness,
        }

    def _borrowing(self, state: State, tasks: range) -> Borrowing:
        return Borrowing(
            state.history, tasks, self._tuning(state.history, tasks[-1]), self.settings
        )

    # Limits and files

    def bytes_needed(self, history: History, largest: int, rows: int, tasks: int) -> int:
        classes, width = len(history.classes.labels), len(history.categorical)
        most = count_inducing(rows, history.is_sparse, self.settings.max_support)[2]
        points = min(rows, most + MOST_NEAR)
        solve = 4 * points * (8 * points + 8 * classes)  # a few float32 matrices of each shape
        by_class = 8 * classes * (4 * largest + width)  # a task's scores, and the coefficients
        # The held rows with room to grow; a column's knots, and its cells in the inducing points
        # and in the rows that are being measured.
        by_column = 8 * (2 * rows + 3 * 127 + 8 * points + 3 * min(rows, most_rows(history)))
        # For each row its held-out scores, its leaves in the forest, and the boosted trees' arrays.
        by_row = min(rows, most_rows(history)) * (64 * classes + 512)
        return solve + by_class + by_row + (0 if history.is_sparse else width * by_column)

    def saved(self) -> dict[str, Array]:
        return self.epochs.columns()

    def restored(self, history: History, arrays: dict[str, Array]) -> Self:
        keys, slots = arrays["key"], 0 if history.is_sparse else 2 * len(history.categorical)
        held = keys[keys >= history.keys[0]]
        in_order = len(held) and np.all(keys[1:] > keys[:-1]) and np.isin(held, history.keys).all()
        are_sound = Tuning.are_sound(arrays["tuning"], slots)
        if not (in_order and are_sound and Hindsight.are_sound(arrays["hindsight"])):
            raise ValueError("it is damaged: there is a fault in its epochs")
        return type(self)(self.settings, Buffers(arrays))


def _spared(history: History) -> int:
    """How many of the oldest tasks a solve leaves out. It ends at the same task for many steps."""
    stride = len(history) // _SPARED_SHARE if len(history.rows) > _SMALL_SOLVE else 0
    return -history.forgotten % max(stride, 1)


def _breaks(marks: Array) -> Indices:
    """The positions of those that no return has taken back."""
    marked = np.flatnonzero(marks)
    return marked[(marks[marked] == BREAK) & (np.append(marks[marked[1:]], STEADY) != RETURN)]


def _unbroken(marks: Array, position: int, tasks: range) -> range:
    """Those of `tasks` that no break parts from the one at `position`."""
    breaks = tasks.start + _breaks(marks[tasks.start : tasks.stop])
    first = breaks[breaks <= position].max(initial=tasks.start)
    return range(first, breaks[breaks > position].min(initial=tasks.stop))


def _is_reversed(scores: Floats, y: Indices, usual: float) -> bool:
    """Whether a forecast's scores point away from the true classes, given the `usual` error."""
    n, wrong = len(y), np.count_nonzero(scores.argmax(axis=1) != y)
    rate = (wrong + 1) / (n + 2)
    # The log likelihood ratio of an error rate that has risen against one that has not.
    surprise = wrong * math.log(rate / usual) + (n - wrong) * math.log((1 - rate) / (1 - usual))
    threshold = _CONTRARY if rate > usual and surprise > _SURPRISING else _REVERSED
    if wrong == n >= _FEWEST_ALL_WRONG:
        threshold = max(threshold, _ALL_WRONG)
    if n <= 1 + threshold**2:  # too few rows to ever reach it
        return False
    # Over all shuffles of y, Σ_i scores[i, y_i] has the mean 0 once the scores are centred by row
    # and by class, and the variance Σ centred² / (n − 1) (Hoeffding, 1951).
    counts = np.bincount(y, minlength=scores.shape[1])
    centred = scores - scores.sum(axis=0) / n
    centred -= (centred @ counts)[:, None] / n
    deviation = math.sqrt((centred**2 @ counts).sum() / (n - 1))
    return bool(centred[np.arange(n), y].sum() < threshold * deviation - 1e-6)
