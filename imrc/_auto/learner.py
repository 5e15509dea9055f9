"""When AutoIMRC extends its solve, rebuilds it, or tunes again.

A new task extends the solve before it, and so do more rows of the latest task. Anything else, or a
solve without room for more centres, starts an *epoch*: the solve is rebuilt, and if the rows have
grown by half the covariance is tuned again first. The solve up to any task follows from the rows
and the latest epoch before it, so a loaded model goes on exactly as the saved one.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from .._arrays import Array, Buffers, Floats, Indices, softmax
from .._data.history import History
from .._model.state import Layout, Method, State
from .._model.track import Trial
from . import breaks, windows
from .borrowing import Borrowing
from .centres import Budget
from .covariance import AnyScales, scales_of
from .expansion import Expansion
from .local import MOST_NEAR, MOST_NEAR_LEFT_OUT, Local
from .posterior import Posterior
from .rule import Labelling, TrackedRule
from .sample import Sample
from .search import slot_count, tuned
from .settings import Draw, Settings
from .tuning import LINEAR, MEMORIES, TERMS, Tuning, are_sound, packed_size

_GROWTH = 0.5  # the share of new rows that calls for a new tuning; all then cost three of the last
_FEWEST_AFTER_FORGETTING = 200  # rows between tunings, however few tasks are held
_USUAL_TASKS = 20  # whose mistakes a forecast's are compared with
# Once tasks are forgotten, a solve of more rows than this leaves out up to an eighth of the tasks,
# the oldest. It then stays right until those are gone, where else every task would rebuild it.
_SMALL_SOLVE, _SPARED_SHARE = 300, 8
_FEWEST_LEFT_OUT = 5  # rows in a solve
_LEVELS_AND_NEAR = 1500  # more points that a rule may have besides the centres of its budget


@dataclass(frozen=True, eq=False)
class AutoLearner(Method):
    """The `Method` of AutoIMRC.

    Attributes:
        epochs: For each rebuild the "key" of its task, that task's "mark" as in `breaks`, the
            packed "tuning", and in "untuned" the rows that had come since that was chosen.
        solve: Up to the latest task.
        earlier: The solve up to the task before, if it is at hand. Late rows are tested on it.
    """

    settings: Settings
    epochs: Buffers = field(default_factory=lambda: Buffers({}))
    solve: Posterior | None = None
    earlier: Posterior | None = None

    instability = 0.045, 0.0  # set by bench.coverage: 0.02 covered only 90% of the streams
    calibrated = True
    layout: ClassVar[Layout] = {
        "key": ("key", ("epochs",), -np.inf, np.inf),
        "mark": ("integer", ("epochs",), breaks.STEADY, breaks.RETURN),
        "untuned": ("integer", ("epochs",), 0, 2**62),
        "tuning": ("float32", ("epochs", "hyperparameters"), -1e15, 1e15),
    }

    # Learning

    def learn(self, state: State, history: History, since: Any, scores: Floats | None) -> Self:
        if self.solve is None:
            return self._rebuild(history, breaks.STEADY, None)
        held, last = state.history, len(history) - 1
        rebuilt = int(held.keys.searchsorted(self.epochs["key"][-1]))
        untuned = int(self.epochs["untuned"][-1] + held.sizes(rebuilt + 1, state.last).sum())
        earlier: Posterior | None = None
        if since > held.keys[-1]:
            batch = history.batch(last)
            mark = self._mark(state, batch.y, scores)
            if mark != breaks.STEADY or self.solve.covariance.scales.misses(batch.X):
                return self._rebuild(history, mark, None)
            earlier, untuned = self.solve, untuned + len(batch.y)
        else:
            mark = self._marks(held)[-1]
            untuned += max(len(history.rows) - len(held.rows), 0)
            if since == held.keys[-1] and 0 < last == state.last:
                earlier = self._forward(state, last - 1)

        if self._is_stale(history, untuned):
            return self._rebuild(history, mark, None)
        if earlier is not None and self._can_extend(earlier, history, last):
            solve = earlier.extended(history, last, self.settings)
            return replace(self, solve=solve, earlier=earlier)
        method = self._rebuild(history, mark, untuned)
        return replace(method, earlier=earlier) if since == held.keys[-1] else method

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
            return breaks.STEADY
        codes, columns = state.history.present(-1), state.history.classes.columns
        known = np.isin(y, codes) if len(codes) < len(columns) else slice(None)
        recent = (state.track.tasks[name][-_USUAL_TASKS:].sum() for name in ("tested", "mistakes"))
        y, scores = codes.searchsorted(y[known]), scores[known][:, columns[codes]]
        return breaks.mark(self._marks(state.history), scores, y, Trial(*recent))

    def _is_stale(self, history: History, untuned: int) -> bool:
        """Whether the latest tuning is, after so many more rows."""
        tuning, tasks = self._tuning(-1), self._window(history, len(history) - 1)
        span = history.span(tasks[0], tasks[-1])
        enough = _GROWTH * min(tuning.rows, span.stop - span.start)
        if history.forgotten:
            return untuned >= max(enough, _FEWEST_AFTER_FORGETTING)
        # A long first task may be followed by short ones, which alone can show the drift.
        return untuned >= enough or len(tasks) >= 2 * tuning.tasks

    def _can_extend(self, solve: Posterior, history: History, position: int) -> bool:
        """Whether the solve up to the task before has the tasks that it should, and room."""
        key = self.epochs["key"][self._epoch(history, position)]
        if not history.keys[0] <= key < history.keys[position]:
            return False
        first = self._window(history, int(history.keys.searchsorted(key))).start
        return solve.tasks == position - first and solve.can_take(history, position)

    def _rebuild(self, history: History, mark: int, untuned: int | None) -> Self:
        """Start an epoch at the latest task. Without a count of `untuned` rows, tune first."""
        last, epochs = len(history) - 1, self.epochs
        marks = np.append(self._marks(history)[:-1], mark)
        tasks = self._window(history, last, marks)
        tuning, measured = self._tuning(-1) if len(epochs) else None, self._measure(history, tasks)
        if tuning is None or untuned is None:
            tuning = self._tune(history, tasks, measured, tuning, mark == breaks.RETURN)
        if len(epochs):  # one epoch a task, and none whose tasks are all forgotten
            stop = int(epochs["key"].searchsorted(history.keys[-1]))
            epochs = epochs.sliced(min(self._epoch(history, 0), stop), stop)
        packed = tuning.packed()
        epochs = epochs.appended(
            key=history.keys[-1], mark=mark, untuned=untuned or 0, tuning=packed
        )
        solve = Posterior.of(*measured, tasks, Tuning.unpacked(packed), self.settings)
        return type(self)(self.settings, epochs, solve)

    def _measure(self, history: History, tasks: range) -> tuple[Sample, AnyScales]:
        sample = Sample.for_solve(history, tasks, self.settings)
        return sample, scales_of(sample, self.settings)

    def _tune(
        self,
        history: History,
        tasks: range,
        measured: tuple[Sample, AnyScales],
        last: Tuning | None = None,
        thorough: bool = False,
    ) -> Tuning:
        random = self.settings.random(Draw.TUNE, history.forgotten + tasks[-1])
        span = history.span(tasks[0], tasks[-1])
        rows = span.stop - span.start
        return tuned(*measured, rows, len(tasks), last, self.settings, random, thorough)

    # What the epochs say of a task

    def _epoch(self, history: History, position: int) -> int:
        """The latest at or before a task. One that came late, before them all, has the first."""
        return max(int(self.epochs["key"].searchsorted(history.keys[position], "right")) - 1, 0)

    def _tuning(self, epoch: int) -> Tuning:
        return Tuning.unpacked(self.epochs["tuning"][epoch])

    def _marks(self, history: History) -> Array:
        """Each held task's."""
        marks = np.zeros(len(history), np.int8)
        if len(self.epochs) and len(marked := self.epochs["mark"].nonzero()[0]):
            marked = marked[self.epochs["key"][marked] >= history.keys[0]]
            marks[history.keys.searchsorted(self.epochs["key"][marked])] = self.epochs["mark"][
                marked
            ]
        return marks

    def _window(self, history: History, position: int, marks: Array | None = None) -> range:
        """The tasks from which a solve is rebuilt at this one."""
        tasks = windows.up_to(history, self._marks(history) if marks is None else marks, position)
        stride = len(history) // _SPARED_SHARE if len(history.rows) > _SMALL_SOLVE else 0
        spared = -history.forgotten % max(stride, 1)
        return range(max(tasks.start, spared), tasks.stop) if spared <= position else tasks

    # Solves

    def _forward(self, state: State, position: int) -> Posterior:
        """The solve that has learned up to a task."""
        at_hand = {state.last: self.solve, state.last - 1: self.earlier}.get(position)
        return at_hand or state.remembered(self._replay, position)

    def _replay(self, state: State, position: int) -> Posterior:
        earlier = state.answers.get((self._replay, position - 1))
        return self._grow(state.history, position, earlier)

    def _grow(self, history: History, position: int, earlier: Posterior | None = None) -> Posterior:
        """Rebuild at a task's epoch and extend up to it, unless its rows no longer allow that."""
        if earlier is not None and self._can_extend(earlier, history, position):
            return earlier.extended(history, position, self.settings)
        key = self.epochs["key"][self._epoch(history, position)]
        rebuilt = min(int(history.keys.searchsorted(key)), position)
        solve = self._solve(history, self._window(history, rebuilt))
        for later in range(rebuilt + 1, position + 1):
            if not self._can_extend(solve, history, later):
                return self._solve(history, self._window(history, position))
            solve = solve.extended(history, later, self.settings)
        return solve

    def _solve(self, history: History, tasks: range) -> Posterior:
        tuning = self._tuning(self._epoch(history, tasks[-1]))
        return Posterior.of(*self._measure(history, tasks), tasks, tuning, self.settings)

    def _stretch(self, state: State, tasks: range) -> Posterior:
        return self._solve(state.history, tasks)

    def _tasks_for(self, state: State, position: int, using: str) -> range:
        """The tasks that a task's classifier learns from."""
        if using == "single":
            return range(position, position + 1)
        last = position if using == "forward" else state.last
        forward = range(last + 1 - self._forward(state, last).tasks, last + 1)
        if position == last:
            return forward
        return windows.around(state.history, self._marks(state.history), position, forward)

    def _local(self, state: State, position: int, using: str, most: int) -> tuple[Local, range]:
        history, tasks = state.history, self._tasks_for(state, position, using)
        if using == "single":
            measured = self._measure(history, tasks)
            solve = Posterior.of(
                *measured, tasks, self._tune(history, tasks, measured), self.settings
            )
        elif using == "forward" or tasks == self._tasks_for(state, state.last, "forward"):
            solve = self._forward(state, tasks[-1])
        else:
            solve = state.remembered(self._stretch, tasks)
        if self.settings.max_support != "auto":
            most = min(most, self.settings.max_support)
        return Local.of(solve, history, tasks.start, position, most), tasks

    # Answers

    def rule(self, state: State, position: int, using: str, steps: int) -> TrackedRule:
        time = float(state.history.times[position]) + steps
        if steps:
            solve, tasks = self._forward(state, position), self._tasks_for(state, position, using)
            terms = solve.centres.points, solve.centres.factor.unwhiten(solve.evidence.mean)
        else:
            local, tasks = self._local(state, position, using, MOST_NEAR)
            solve, terms = local.posterior, local.expansion()
        expansion, labelling = Expansion(solve.covariance, *terms, time), _labelling(state, solve)
        return TrackedRule(expansion, labelling, state.remembered(self._borrowing, tasks), position)

    def held_out(self, state: State, position: int) -> tuple[Indices, Floats]:
        return state.remembered(self._leave_out, position)

    def _leave_out(self, state: State, position: int) -> tuple[Indices, Floats]:
        local = self._local(state, position, "all", MOST_NEAR_LEFT_OUT)[0]
        # With fewer rows, what is left without one says nothing about the rule with it.
        if not len(local.own) or len(local.posterior.learned) < _FEWEST_LEFT_OUT:
            return np.empty(0, np.intp), np.empty((0, len(state.history.classes.labels)))
        rows, scores = local.left_out()
        first = state.history.span(position, position).start
        return rows - first, softmax(_labelling(state, local.posterior).scores(scores))

    def row_weights(self, state: State, keys: Array, position: int, steps: int) -> Floats:
        """The weights of rows with these task keys in one task's rule."""
        history, starts = state.history, breaks.standing(self._marks(state.history))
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
        return float(ess), borrowing.memory.drift if fixed == "auto" else fixed

    def choices(self, state: State) -> dict[str, Any]:
        solve, marks = self._forward(state, state.last), self._marks(state.history)
        memory = solve.covariance.memory
        shares = memory.variances[LINEAR:] / memory.variances[LINEAR:].sum()
        return {
            "drift": self.ess_and_drift(state, state.last)[1],
            "breaks": [state.history.label(int(position)) for position in breaks.standing(marks)],
            "season": int(memory.season) or None,
            "candidates": {
                f"{TERMS[LINEAR + term]}, {MEMORIES[kind]} memory": float(share)
                for (term, kind), share in np.ndenumerate(shares)
                if share
            },
            "sharpness": solve.calibration.sharpness,
        }

    def _borrowing(self, state: State, tasks: range) -> Borrowing:
        tuning = self._tuning(self._epoch(state.history, tasks[-1]))
        return Borrowing(state.history, tasks, tuning, self.settings)

    # Limits and files

    def bytes_needed(self, history: History, largest: int, rows: int, tasks: int) -> int:
        classes, width = len(history.classes.labels), len(history.categorical)
        budget = Budget.of(rows, history.is_sparse, self.settings).most
        centres = min(rows, budget + _LEVELS_AND_NEAR)
        solve = 4 * centres * (8 * centres + 8 * classes)  # a few float32 matrices of each shape
        by_class = 8 * classes * (4 * largest + width)  # a task's scores, and the coefficients
        # The held rows with room to grow; a column's knots, and its cells in the centres and in
        # the rows that are being measured.
        by_column = 8 * (2 * rows + 3 * 127 + 8 * min(rows, centres))
        return solve + by_class + (0 if history.is_sparse else width * by_column)

    def saved(self) -> dict[str, Array]:
        return self.epochs.columns()

    def restored(self, history: History, arrays: dict[str, Array]) -> Self:
        keys, tunings = arrays["key"], arrays["tuning"]
        size = packed_size(slot_count(len(history.categorical), history.is_sparse))
        in_order = (
            np.all(keys[1:] > keys[:-1])
            and np.isin(keys[keys >= history.keys[0]], history.keys).all()
        )
        if not (
            in_order
            and keys[-1] >= history.keys[0]
            and tunings.shape[1] == size
            and are_sound(tunings)
        ):
            raise ValueError("it is damaged: there is a fault in its epochs")
        method = type(self)(self.settings, Buffers(arrays))
        return replace(method, solve=method._grow(history, len(history) - 1))


def _labelling(state: State, solve: Posterior) -> Labelling:
    classes = state.history.classes
    known = classes.columns[solve.codes]
    return Labelling(solve.calibration, known, len(classes.labels), len(solve.learned))
