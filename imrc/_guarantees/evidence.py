"""Mistakes on rows that a rule has not learned from, task by task.

`held_out` and `forecasts` give tasks × the fields of `Trial`.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from .._arrays import Floats, Indices, spread
from .._data.copies import first_copies
from .._data.history import NO_ID
from .._model.rule import Rule
from .._model.state import State
from .._model.track import UNTESTED, UNTESTED_ROW, WRONG, Trial
from .._system import each

_ENOUGH_ROWS = 1000  # of one task, which is as many as the grid of error rates can resolve
# Held-out rows flatter a rule that was tuned on them and has learned from later tasks, which the
# latest rule has not. Its forecast errs the other way, so it gets this say, and less as tasks grow.
_FORECASTS_SAY, _FEW_ROWS = 0.25, 10
# A replay learns an old rule anew, so few are made: from every fourth task at most, and the latest
# five of those.
_LEAST_STRIDE, _MOST_REPLAYS = 4, 5


@dataclass(frozen=True)
class Mistake:
    """What counts as one: a wrong answer of `predict`, on all rows or on those of one class.

    Attributes:
        decision: The `decision_code` of the model's `class_weight`.
        of_class: A class code, or None.
        factors: The `class_factors` of that `class_weight`.
    """

    decision: int
    of_class: int | None
    factors: Floats | None = field(compare=False)

    def answers(self, probabilities: Floats) -> tuple[Indices, Floats]:
        """The position of each row's predicted label, and the doubt: 1 − its probability."""
        weighed = probabilities if self.factors is None else probabilities * self.factors
        predicted = weighed.argmax(axis=1)
        return predicted, 1 - probabilities[np.arange(len(predicted)), predicted]


def held_out(state: State, tasks: range, mistake: Mistake) -> Floats:
    """How each task's own rule does without the row that it is tested on.

    A task that is too small to hold rows out stands on its forecast's record instead.
    """

    predictions = partial(state.method.held_out, state)
    trials, least = [], state.remembered(_least_mistakes, tasks)
    for position, (rows, probabilities) in zip(tasks, each(predictions, tasks), strict=True):
        if len(rows):
            answers = mistake.answers(probabilities)
            trial = _trial(state, position, rows, answers, mistake, least[position][rows])
            if state.method.calibrated:
                say = _FORECASTS_SAY * min(np.sqrt(_FEW_ROWS / len(rows)), 1)
                trial = _tempered(trial, _recorded(state, position, mistake), say)
            trials.append(trial)
        else:
            trials.append(_recorded(state, position, mistake))
    return np.array(trials)


def forecasts(state: State, tasks: range, lead: int, mistake: Mistake) -> Floats:
    """How rules from `lead` or more tasks earlier do on each task.

    Forecasts of the next task were recorded when its labels came. Longer ones are replayed, and so
    are those that were recorded under another `class_weight`, or without their classes.
    """
    if lead == 1:
        recorded = np.array([_recorded(state, position, mistake) for position in tasks])
        if recorded[:, 0].any():
            return recorded
    stride = max(lead // 2, _LEAST_STRIDE)
    latest = (tasks[-1] - lead) // stride * stride
    earliest = max(latest - (_MOST_REPLAYS - 1) * stride, 0)
    replay = partial(_replayed, state, mistake)
    sources = {position: (position - lead) // stride * stride for position in tasks}
    each(partial(state.rule, using="forward"), range(earliest, latest + 1, stride))
    return np.array([replay(p, s) if s >= earliest else UNTESTED for p, s in sources.items()])


def in_sample(state: State, tasks: range, rule: Rule, mistake: Mistake) -> Trial:
    """How one rule does on the rows of a class that it has learned from, which flatters it."""
    history = state.history
    span = history.span(tasks[0], tasks[-1])
    rows = span.start + np.flatnonzero(history.rows["y"][span] == mistake.of_class)[-_ENOUGH_ROWS:]
    if not len(rows):
        return UNTESTED
    probabilities = rule.probabilities(history.rows["X"][rows])
    predicted, doubt = mistake.answers(probabilities)
    wrong = predicted != history.classes.columns[mistake.of_class]
    return Trial.of(wrong, doubt, history.rows["w"][rows])


def _tempered(own: Trial, forecast: Trial, say: float) -> Trial:
    """With the rates of mistakes and doubt moved by this share toward those of the forecast."""
    if not forecast.tested:
        return own
    mistakes, doubt = (own.tested / forecast.tested * count for count in forecast[1:])
    return Trial(
        own.tested,
        own.mistakes + say * (mistakes - own.mistakes),
        own.doubt + say * (doubt - own.doubt) if doubt else own.doubt,
    )


def _recorded(state: State, position: int, mistake: Mistake) -> Trial:
    recorded = state.track.tasks
    if recorded["decision"][position] != mistake.decision:
        return UNTESTED
    if mistake.of_class is None:
        return Trial(*(float(recorded[name][position]) for name in Trial._fields))
    span, rows = state.history.span(position, position), state.history.rows
    outcomes = state.track.rows["outcome"][span]
    counted = (outcomes != UNTESTED_ROW) & (rows["y"][span] == mistake.of_class)
    return Trial.of(outcomes[counted] == WRONG, np.zeros(counted.sum()), rows["w"][span][counted])


def _replayed(state: State, mistake: Mistake, position: int, source: int) -> Trial:
    batch = state.history.batch(position)
    counted = (batch.y == mistake.of_class) | (mistake.of_class is None)
    rows = np.flatnonzero(counted)[spread(int(counted.sum()), _ENOUGH_ROWS)]
    if not len(rows):
        return UNTESTED
    answers = mistake.answers(state.rule(source, "forward").probabilities(batch.X[rows]))
    return _trial(state, position, rows, answers, mistake)


def _trial(
    state: State,
    position: int,
    rows: Indices,
    answers: tuple[Indices, Floats],
    mistake: Mistake,
    least: Floats | float = 0.0,
) -> Trial:
    """Of these answers to some rows of a task, each of which is at `least` so much of a mistake."""
    history, (predicted, doubt) = state.history, answers
    held = history.span(position, position).start + rows
    y, weights = history.rows["y"][held], history.rows["w"][held]
    wrong = np.maximum(predicted != history.classes.columns[y], least)
    counted = slice(None) if mistake.of_class is None else y == mistake.of_class
    return Trial.of(wrong[counted], doubt[counted], weights[counted])


def _least_mistakes(state: State, tasks: range) -> dict[int, Floats]:
    """For each row of these tasks, 0; or if another is just like it, the error of a guess.

    Every task's rows are learned. So where a row without an id comes again in another task, label
    and all, holding it out tests nothing but memory.
    """
    history = state.history
    span = history.span(tasks[0], tasks[-1])
    X, y, ids = (history.rows[name][span] for name in ("X", "y", "id"))
    first = first_copies(X, y, np.ones(len(y)), tasks=len(tasks))
    repeats = (np.bincount(first)[first] > 1) & (ids == NO_ID)
    least = repeats * (1 - np.bincount(y)[y] / len(y))
    stops = history.sizes(tasks[0], tasks[-1]).cumsum()
    return dict(zip(tasks, np.split(least, stops[:-1]), strict=True))
