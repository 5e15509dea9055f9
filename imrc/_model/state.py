"""A fitted model as one immutable value, and what it asks of the method that learns."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from .._arrays import Array, Floats, Indices, groups, softmax
from .._data.features import Features
from .._data.frames import is_single
from .._data.history import History
from .decision import Decision, Preference
from .rule import Rule
from .track import TrackRecord

_R = TypeVar("_R")
# How a method's arrays are saved. By name: type, a name for each axis, lowest and highest value.
# The highest may be the size of an axis.
Layout = dict[str, tuple[str, tuple[str, ...], float, float | str]]


class Method(Protocol):
    """A way to learn, with what it has solved so far. It never changes: learning gives a new one.

    A *position* counts the held tasks from 0. `using` is "single", "forward" or "all".
    """

    settings: Any  # a dataclass of the parameters that only `fit` can change
    # How far a rule's error may lie from that of the rules which were tested in its place: the
    # standard deviation of arcsin √error.
    instability: float
    calibrated: bool  # whether its probabilities are fitted to labels, and so say how hard a row is
    layout: ClassVar[Layout] = {}

    def learn(self, state: "State", history: History, since: Any, scores: Floats | None) -> Self:
        """Follow a history that differs from the state's in the tasks from the key `since` on.

        If that is just a new last task, `scores` are those that its forecast gave its rows.
        """

    def before(self, state: "State", position: int) -> Self:
        """As it was before a task came. A position below 0 is that of a forgotten task."""

    def moved(self, new_keys: Callable[[Array], Array]) -> Self:
        """For a time axis on which the tasks have other keys."""
        return self

    def rule(self, state: "State", position: int, using: str, steps: int) -> Rule:
        """A task's classifier, or with `steps` the forecast that the tasks up to it give."""

    def held_out(self, state: "State", position: int) -> tuple[Indices, Floats]:
        """Up to a thousand of a task's rows, and rows × labels from rules that did not see them."""

    def borrowed(self, state: "State", position: int, using: str) -> Floats:
        """What each held task adds to the ESS of a task's classifier."""

    def ess_and_drift(self, state: "State", position: int) -> tuple[float, float]:
        """The ESS of a task's classifier, and the drift per step as a share of the variance."""

    def choices(self, state: "State") -> dict[str, Any]:
        """What the latest classifier rests on, for `summary`."""

    def bytes_needed(self, history: History, largest: int, rows: int, tasks: int) -> int:
        """About the most memory that learning takes, with so many rows in one task and in all."""

    def saved(self) -> dict[str, Array]:
        """What it keeps beyond the rows, as `layout` lists it."""
        return {}

    def restored(self, history: History, arrays: dict[str, Array]) -> Self:
        """From arrays that fit `layout`; a ValueError if they do not fit the history."""
        return self


class Place(NamedTuple):
    """A held task, and how many steps ahead of it a forecast lies (0 for the task itself)."""

    position: int
    steps: int


class Memo(dict[Hashable, Any]):
    """The answers that were used last. Threads may share it, and a pickled copy starts empty."""

    _lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, ()

    def find(self, key: Hashable, work_out: Callable[[], _R], most: int) -> _R:
        answer = self.get(key, self)
        if answer is self:  # at worst, two threads work out the same answer
            answer = work_out()
        with self._lock:
            self.pop(key, None)
            self[key] = answer
            if len(self) > most:
                del self[next(iter(self))]
        return answer


@dataclass(frozen=True, eq=False, repr=False)
class State:
    """All that a model has learned. An estimator learns by one assignment of it, or not at all.

    Attributes:
        features: The columns, and how their cells become the rows that are held.
        history: Those rows, by task.
        track: How each task's forecast did.
        method: The solve.
    """

    features: Features
    history: History
    track: TrackRecord
    method: Method
    # They change how long a query takes, and never its result.
    answers: Memo = field(init=False, default_factory=Memo)
    lasting_answers: Memo = field(init=False, default_factory=Memo)

    def remembered(self, find: Callable[..., _R], *arguments: Hashable) -> _R:
        """`find(self, *arguments)`. Few are kept, since a rule may be as large as its rows."""
        return self.answers.find((find, *arguments), lambda: find(self, *arguments), 128)

    def remembered_for_good(self, find: Callable[..., _R], *arguments: Hashable) -> _R:
        """Likewise, for a small answer that no later task changes. The next state inherits it."""
        return self.lasting_answers.find((find, *arguments), lambda: find(self, *arguments), 4096)

    def with_features(self, features: Features) -> Self:
        """It keeps the answers, since none of them depends on how rows are read."""
        if features is self.features:
            return self
        state = replace(self, features=features)
        state.answers.update(self.answers.copy())
        state.lasting_answers.update(self.lasting_answers.copy())
        return state

    def rule(self, position: int, using: str = "all", steps: int = 0) -> Rule:
        """A task's classifier, or with `steps` the forecast that the tasks up to it give."""
        if steps or (using == "all" and position == self.last):
            using = "forward"
        return self.remembered(self.method.rule, position, using, steps)

    def beliefs(self, position: int, scores: Floats) -> tuple[Indices, Floats]:
        """The positions of the labels that exist at a task, and the softmax of their scores.

        Leaving out labels that come later makes this the same after `fit` and `partial_fit`.
        """
        present = self.history.classes.columns[self.history.present(position)]
        return present, softmax(scores[:, present])

    def least_rank(self, confidence: float) -> int:
        """From which on a label is in a row's prediction set, as `ledger` has them."""
        # By Good and Turing's estimate, a row is of a new class as often as a class had one row.
        y = self.history.rows["y"]
        if np.sum(np.bincount(y) == 1) > (1 - confidence) * len(y):
            return 0
        return self.track.ledger.threshold(confidence, len(self.history.present(-1)))

    def decision(self, preference: Preference) -> Decision:
        return preference.decision(self.history.classes, self.track.class_totals)

    @property
    def last(self) -> int:
        """The position of the latest task."""
        return len(self.history) - 1

    @property
    def width(self) -> int:
        """The number of features after any transformer."""
        return len(self.history.categorical)

    def mapped(self, X: Any) -> Any:
        """The rows of a query, as the history holds its own."""
        return self.features.mapped(self.features.checked(X), self.width)

    def place(self, task: Any) -> Place:
        """Where one task label falls; None is the latest task."""
        if task is not None and not is_single(task):
            raise ValueError(f"task must be a single label here; got {type(task).__name__}")
        return self.places(task, 1)[0][0]

    def places(self, task: Any, rows: int) -> list[tuple[Place, Indices | slice]]:
        """Where the labels of a query fall, and which rows fall in each place."""
        if task is None or not len(keys := self.history.axis.locate(task, rows)):
            return [(Place(self.last, 0), slice(None))]
        if len(keys) > 1 and (keys == keys[0]).all():
            keys = keys[:1]
        positions, steps = self.history.place(keys, task), self.history.steps(self.last, keys)
        if len(keys) == 1:
            return [(Place(int(positions[0]), int(steps[0])), slice(None))]
        shared = groups(positions + steps)
        return [(Place(int(positions[some[0]]), int(steps[some[0]])), some) for some in shared]

    def steps_past(self, task: Any) -> int:
        """By how many whole usual steps one label lies past the held task that serves it."""
        key = self.history.axis.locate(task, 1)[0]
        return self.history.whole_steps(self.place(task).position, key)
