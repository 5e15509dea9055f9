"""The published variant: single-task, forward and forward-backward learning, as in the paper.

τ, s, d² and μ have a row for each class code and a column for each feature, the constant first.
docs/method.md states the formulas, and the recursions themselves are compiled.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from .._arrays import Array, Buffers, Floats, Indices
from .._builds import core
from .._data.history import Batch, History
from .._errors import warn
from .._model.rule import ROWS_COMPARED, Chances
from .._model.state import Layout, Method, State
from .features import GAP, AsGiven, FeatureMap, filled
from .rule import INSTABILITY, MinimaxRule, Problem, Settings, contributions, cross_fit

_LAMBDA0, _WINDOW = 1.0, 2  # the authors' own
_MATRIX = "records", "codes", "moments"
# The saved arrays, in the order of the fields of `Record` and of `FeatureMap`.
_OF_RECORD = "mean", "tau", "s", "ess", "mu", "objective"
_OF_MAP = "column", "level", "centre", "scale"


class Estimate(NamedTuple):
    """τ, its squared error s, and the number of rows that they are worth (the ESS)."""

    tau: Floats
    s: Floats
    ess: float


@dataclass(frozen=True, eq=False)
class Record:
    """What forward learning keeps of a task. Classes and features that came later are left out.

    Attributes:
        mean: The task's own τ, for d².
        tau, s, ess: Its forward `Estimate`, of the centred features.
        mu, objective: Its forward solution on the scaled ones, from which later solves start.
    """

    mean: Floats
    tau: Floats
    s: Floats
    ess: float
    mu: Floats
    objective: float
    feature_map: FeatureMap

    def forward(self, shape: tuple[int, int]) -> Estimate:
        return Estimate(_resized(self.tau, shape), _resized(self.s, shape), self.ess)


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

    @cached_property
    def chances(self) -> Chances:
        phi = core.phi(self.feature_scores(self.problem.X)[:, self.columns])
        return Chances("0-1", float(phi.max()))


class _Task:
    """A task's rows, as its moments and its minimax problem take them."""

    def __init__(self, history: History, batch: Batch, feature_map: FeatureMap) -> None:
        self.history, self.batch, self.feature_map = history, batch, feature_map
        self.position = int(history.keys.searchsorted(batch.key))
        self.X = filled(feature_map.centred(batch.X))
        # Of a τ, s or μ, the classes and features that exist at this task.
        self.part = history.present(self.position), slice(feature_map.width + 1)

    def own(self, shape: tuple[int, int]) -> Estimate:
        """The paper counts every row that came, and so copies too."""
        y, w, copies = self.batch.y, self.batch.w, self.batch.copies
        rows = slice(None) if copies.max() == 1 else np.arange(len(y)).repeat(copies)
        w = w[rows] / w.max()  # equal weights of any size give the same bits as none
        tau, s = core.moments(self.X[rows], y[rows], w, shape[0])
        size = max(float(w.sum() ** 2 / (w @ w)), 1.0)  # Kish's effective size
        return Estimate(_resized(tau, shape), _resized(s, shape), size)

    def problem(self, estimate: Estimate, lambda0: float) -> Problem:
        units = self.feature_map.units(self.feature_map.width + 1)
        tau, s = estimate.tau[self.part] * units, estimate.s[self.part] * units**2
        return Problem(self.feature_map.scaled(self.X), tau, s, lambda0 * np.sqrt(s))

    def rule(self, problem: Problem, mu: Floats, objective: float, ess: float) -> PublishedRule:
        classes, rows = self.history.classes, self.history.span(0, self.position)
        common = mu, objective, float(ess), classes.columns[self.part[0]], len(classes.labels)
        return PublishedRule(*common, self.feature_map, problem, self.history.rows["X"][rows])

    def carried(self, ess: float, own: Estimate, d2: Floats) -> float:
        """How many of a neighbour's `ess` rows survive a step: N·S / (S + N·Q), or N if Q = 0.

        S = ‖σ²‖∞ of the task that borrows and Q = ‖d²‖∞, both on features of one scale.
        """
        variance, change = (part.max() for part in self.scaled(own, d2))
        return float(ess * (variance / (variance + ess * change))) if change and ess else ess

    def scaled(self, own: Estimate, d2: Floats) -> tuple[Floats, Floats]:
        """σ² = n s and d², of the scaled features."""
        units = self.feature_map.units(d2.shape[1]) ** 2
        return own.ess * own.s * units, d2 * units


@dataclass(frozen=True, eq=False)
class Published(Method):
    """Holds a "record" for each task, and for the `window` forgotten ones that d² still needs."""

    settings: Settings
    records: Buffers = field(default_factory=lambda: Buffers({"record": np.empty(0, object)}))
    instability = INSTABILITY
    calibrated = False
    # The last five describe a `FeatureMap`. Features that are `AsGiven` have none of them.
    layout: ClassVar[Layout] = {
        **dict.fromkeys(("mean", "tau", "mu"), ("float64", _MATRIX, -np.inf, np.inf)),
        "s": ("float64", _MATRIX, 0, np.inf),
        "ess": ("float64", ("records",), 1, np.inf),
        "objective": ("float64", ("records",), -np.inf, np.inf),
        "width": ("integer", ("records",), 1, "features"),
        "column": ("integer", ("records", "features"), 0, "width - 1"),
        "level": ("integer", ("records", "features"), GAP, np.inf),
        "centre": ("float64", ("records", "features"), -np.inf, np.inf),
        "scale": ("float64", ("records", "features"), 0, np.inf),
    }

    @property
    def lambda0(self) -> float:
        return _LAMBDA0 if self.settings.lambda0 is None else self.settings.lambda0

    @property
    def window(self) -> int:
        return self.settings.window or _WINDOW

    # Learning

    def learn(self, state: State, history: History, since: Any, scores: Floats | None) -> Self:
        held = state.history
        if history.hashed and not len(held):
            warn(UserWarning("the published variant learns nothing from free text or identifiers"))
        records = self.before(state, int(held.keys.searchsorted(since)) if len(held) else 0).records
        first = int(history.keys.searchsorted(since))
        if len(records) and history.categorical.any() and self._is_as_given:
            # Numbers that were taken as they are now stand in a table, and are learned again so.
            records, first = records.sliced(0, 0), 0
        for position in range(first, len(history)):
            record = self._forward(records["record"], history, history.batch(position))[0]
            records = records.appended(record=record)
        return replace(self, records=records.last(len(history) + self.window))

    def before(self, state: State, position: int) -> Self:
        return replace(self, records=self.records.sliced(0, max(self._index(state, position), 0)))

    def _forward(
        self, earlier: Array, history: History, batch: Batch
    ) -> tuple[Record, MinimaxRule]:
        """The record and the rule of a batch that follows these records."""
        feature_map: FeatureMap = AsGiven(batch.X.shape[1])
        if len(earlier):
            feature_map = earlier[-1].feature_map
        elif history.categorical.any() or self.settings.features == "standardized":
            feature_map = FeatureMap.none()
        task = _Task(history, batch, feature_map.after(batch.X, history.categorical))
        shape = len(history.classes.columns), task.feature_map.width + 1
        own = forward = task.own(shape)
        mu = np.zeros(shape)
        if len(earlier):
            before, mu = earlier[-1].forward(shape), _resized(earlier[-1].mu, shape).copy()
            means = [record.mean for record in earlier[-self.window :]]
            d2 = self._changes([*means, own.tau], shape)[-1]
            tau, s = _fuse(own, before, d2)
            forward = Estimate(tau, s, own.ess + task.carried(before.ess, own, d2))
        problem = task.problem(forward, self.lambda0)
        solution, objective = problem.solve(self.settings, mu[task.part])
        mu[task.part] = solution
        record = Record(own.tau, *forward, mu, objective, task.feature_map)
        return record, task.rule(problem, solution, objective, forward.ess)

    def _changes(self, means: list[Floats], shape: tuple[int, int]) -> Floats:
        """d² of consecutive tasks, from their own τ."""
        flat = [_resized(mean, shape).ravel() for mean in means]
        return core.change(flat, self.window).reshape(-1, *shape)

    # Answers

    def rule(self, state: State, position: int, using: str, steps: int) -> MinimaxRule:
        record, task = self._record(state, position), self._task(state, position)
        shape, objective = self._shape(state), None
        estimate, mu = record.forward(shape), _resized(record.mu, shape)[task.part]
        if steps:  # a random walk stays where it is in the mean, and each step adds d² to its error
            (own,), (d2,) = self._ahead(state, position, position)
            ess = task.carried(record.ess, own, steps * d2)
            estimate = Estimate(estimate.tau, estimate.s + steps * d2, ess)
        elif using == "single":
            estimate, mu = task.own(shape), np.zeros_like(mu)
        elif using == "all" and self.settings.backward_steps != 0:
            estimate = self._smoothed(state, position)
        else:
            objective = record.objective  # forward learning has solved this one
        problem = task.problem(estimate, self.lambda0)
        if objective is None:
            mu, objective = problem.solve(self.settings, mu)
        return task.rule(problem, mu, objective, estimate.ess)

    def _smoothed(self, state: State, position: int) -> Estimate:
        """The forward estimate holds all that the earlier tasks tell, so it stands in for them."""
        own, d2 = self._ahead(state, position, self.settings.last_seen_by(position, state.last))
        forward = self._record(state, position).forward(shape := self._shape(state))
        taus, errors, _ = zip(forward, *own[1:], strict=True)
        tau, s = core.smooth(*(np.reshape(part, (len(own), -1)) for part in (taus, errors, d2)))
        from_later = _backward_ess(self._task(state, position), own, d2)[0] - own[0].ess
        return Estimate(tau[0].reshape(shape), s[0].reshape(shape), forward.ess + from_later)

    def held_out(self, state: State, position: int) -> tuple[Indices, Floats]:
        return state.remembered_for_good(_cross_fit, position)

    def borrowed(self, state: State, position: int, using: str) -> Floats:
        own = state.history.effective_sizes(0, state.last)
        rows = np.where(np.arange(len(own)) == position, own, 0)
        if using != "single":
            forward = [self._record(state, j).ess for j in range(position, -1, -1)]
            rows[position::-1] = contributions(own[position::-1], np.array(forward))
        if using == "all":
            last = self.settings.last_seen_by(position, state.last)
            later, d2 = self._ahead(state, position, last)
            backward = _backward_ess(self._task(state, position), later, d2)
            rows[position : last + 1] = contributions(own[position : last + 1], backward)
        return rows

    def ess_and_drift(self, state: State, position: int) -> tuple[float, float]:
        """The drift is Σ d² / Σ σ²."""
        (own,), (d2,) = self._ahead(state, position, position)
        variance, change = (part.sum() for part in self._task(state, position).scaled(own, d2))
        drift = float(change / variance) if variance else np.inf if change else 0.0
        return float(self._smoothed(state, position).ess), drift

    def choices(self, state: State) -> dict[str, Any]:
        return vars(self.settings) | {"lambda0": self.lambda0, "window": self.window}

    def _ahead(self, state: State, first: int, last: int) -> tuple[list[Estimate], Floats]:
        """The own estimates and d² of the tasks from `first` to `last`."""
        shape, start = self._shape(state), max(self._index(state, first) - self.window, 0)
        records = self.records["record"][start : self._index(state, last) + 1]
        own = [self._task(state, j).own(shape) for j in range(first, last + 1)]
        return own, self._changes([record.mean for record in records], shape)[-len(own) :]

    def _task(self, state: State, position: int) -> _Task:
        history = state.history
        return _Task(history, history.batch(position), self._record(state, position).feature_map)

    def _record(self, state: State, position: int) -> Record:
        return self.records["record"][self._index(state, position)]

    def _index(self, state: State, position: int) -> int:
        return position + len(self.records) - len(state.history)

    def _shape(self, state: State) -> tuple[int, int]:
        return len(state.history.classes.columns), self.records["record"][-1].feature_map.width + 1

    @property
    def _is_as_given(self) -> bool:
        return isinstance(self.records["record"][-1].feature_map, AsGiven)

    # Limits and files

    def bytes_needed(self, history: History, largest: int, rows: int, tasks: int) -> int:
        classes, width = len(history.classes.labels), len(history.categorical)
        features = max(width, self.records["record"][-1].feature_map.width if self.records else 0)
        records = classes * (features + 1) * (2 + 8 * tasks)  # 4 matrices, and their copies to save
        solver = largest * (3 * classes + 4 * features)  # the largest task's scores and features
        return 8 * (records + solver + 2 * rows * width)

    def saved(self) -> dict[str, Array]:
        """Each field of the records, with zeros for what a task lacks."""
        records = self.records["record"]
        saved = {name: _padded([getattr(one, name) for one in records]) for name in _OF_RECORD}
        for name in () if self._is_as_given else ("width", *_OF_MAP):
            saved[name] = _padded([getattr(one.feature_map, name) for one in records])
        return saved

    def restored(self, history: History, arrays: dict[str, Array]) -> Self:
        (count, _, moments), has_maps = arrays["mu"].shape, "width" in arrays
        maps: list[FeatureMap] = [AsGiven(len(history.categorical))] * count
        for j, width in enumerate(arrays.get("width", ())):
            maps[j] = FeatureMap(*(arrays[name][j, :width] for name in _OF_MAP))
        widths = [one.width for one in maps]
        grow = widths == sorted(widths) and widths[-1] < moments
        if not grow or count < len(history) or (history.categorical.any() and not has_maps):
            raise ValueError("it is damaged: there is a fault in its records")
        columns = [arrays[name] for name in _OF_RECORD]
        records = np.array([Record(*fields) for fields in zip(*columns, maps, strict=True)])
        return replace(self, records=Buffers({"record": records}))


def _cross_fit(state: State, position: int) -> tuple[Indices, Floats]:
    method, history = state.method.before(state, position), state.history
    assert isinstance(method, Published)

    def rule_from(kept: Array) -> MinimaxRule:
        rest = history.batch(position).only(np.flatnonzero(kept))
        return method._forward(method.records["record"], history, rest)[1]

    return cross_fit(history, position, rule_from)


def _fuse(own: Estimate, before: Estimate, d2: Floats) -> tuple[Floats, Floats]:
    """τ and s of a task, joined with the forward estimate that lies a step of d² before it."""
    pairs = (before.tau, own.tau), (before.s, own.s), (np.zeros_like(d2), d2)
    tau, s = core.forward(*(np.reshape(pair, (2, -1)) for pair in pairs))
    return tau[1].reshape(d2.shape).copy(), s[1].reshape(d2.shape).copy()


def _backward_ess(task: _Task, own: list[Estimate], d2: Floats) -> Floats:
    """The ESS of a task and of each later one, when it learns from the later ones among them."""
    ess = np.array([estimate.ess for estimate in own])
    for j in reversed(range(len(own) - 1)):
        ess[j] += task.carried(ess[j + 1], own[j], d2[j + 1])
    return ess


def _resized(array: Array, shape: tuple[int, ...]) -> Array:
    """With zeros added at the end of each axis, or taken from there."""
    if array.shape == shape:
        return array
    resized = np.zeros(shape, array.dtype)
    shared = tuple(map(slice, np.minimum(array.shape, shape)))
    resized[shared] = array[shared]
    return resized


def _padded(arrays: list[Any]) -> Array:
    """As one array, each with zeros up to the largest shape."""
    shape = tuple(np.max([np.shape(one) for one in arrays], axis=0))
    return np.array([_resized(np.asarray(one), shape) for one in arrays])
