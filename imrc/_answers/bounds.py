"""How wrong a classifier may be, from mistakes on rows that a rule had not learned from.

`error_rate` turns the `Trial`s of the tasks around one into a posterior, and a bound is a quantile
of that. `python -m bench.coverage` sets the constants, and measures them on left-out data sets.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Floats, Indices, spread
from .._data.history import NO_ID
from .._data.identity import first_copies
from .._model.decision import Decision
from .._model.rule import Rule
from .._model.state import Place, State
from .._model.track import UNTESTED, UNTESTED_ROW, WRONG, Trial
from .._system import each
from . import error_rate
from .check import Finding, inspect_rows, sample_rows
from .error_rate import MOST_ROWS, ErrorRates, Evidence, angle

_DOUBT_SLOPE = 0.85  # by how much the angle of the error follows that of the doubt
_CLASS_INSTABILITY = 0.13  # a small move of the decision trades many misses between the classes
_NEARLY_ALL = 0.97  # a rule that never predicts a class misses all of it, so a bound here becomes 1


class Mistake(NamedTuple):
    """What counts as one: a wrong answer of `predict`, on all rows or on those of one class."""

    decision: Decision
    of_class: int | None  # a class code

    def answer(self, probabilities: Floats) -> tuple[Indices, Floats]:
        """The position of each row's predicted label, and the doubt: 1 − its probability."""
        predicted = self.decision.choose(probabilities)
        return predicted, 1 - probabilities[np.arange(len(predicted)), predicted]


class Question(NamedTuple):
    """Which error is asked about: that of the task at `position`, or one `steps` after it."""

    position: int
    steps: int
    mistake: Mistake
    confidence: float
    rows: float = math.inf  # how many are at hand, if the error on those is meant
    doubt: float | None = None  # the mean on those rows, if the rule's probabilities can be trusted


class Assessment(NamedTuple):
    """Of an error. The default is that of no evidence."""

    bound: float = 1.0
    estimate: float = math.nan
    findings: tuple[Finding, ...] = ()
    columns: Mapping[str | int, float] = {}  # as `Check` has them


def ask(state: State, task: Any, confidence: float, decision: Decision, label: Any) -> Question:
    """From a caller's arguments. `label` is the class that is asked about, or None."""
    classes = state.history.classes
    position, steps = state.place(task)
    if task is not None and not steps:  # inside a gap, an old rule serves as a forecast does
        steps = state.steps_past(task)
    code = None
    if label is not None:
        at = [j for j, known in enumerate(classes.labels) if np.ndim(label) == 0 and known == label]
        if not at:
            raise ValueError(
                f"of_class must be one of the model's classes, {classes.listed()}; got {label!r}"
            )
        code = [*classes.columns.tolist(), at[0]].index(at[0])  # if only declared, no row has it
    return Question(position, steps, Mistake(decision, code), confidence)


def assess(state: State, question: Question) -> Assessment:
    """A forecast gets the worst of the leads that reach its horizon, so that it never narrows."""
    position, steps, mistake = question[:3]
    leads = [0]  # then 1, 2, 4 and so on
    while leads[-1] < steps:
        leads.append(2 * leads[-1] or 1)
    if leads[-1] > position:  # no such forecast could be tried
        return Assessment()
    by_lead = [_assess_lead(state, question, lead) for lead in leads]
    bound, estimate = max(one.bound for one in by_lead), by_lead[-1].estimate
    if mistake.of_class is None:
        return Assessment(bound, estimate)
    # A rule's share of a class moves its misses at once, before any trial can show it.
    bound = max(bound, _missed_in_sample(state, question))
    return Assessment(1.0 if bound > _NEARLY_ALL else bound, estimate)


def assess_rows(state: State, question: Question, X: Any) -> Assessment:
    """Of the error on these very rows, widened by what a check of them finds."""
    X = state.mapped(X)
    if not X.shape[0]:
        raise ValueError("X has no rows, so there is nothing to judge")
    rule, mistake, sample = _rule_for(state, question), question.mistake, sample_rows(X)
    predict = partial(mistake.decision.apply, rule)
    findings, changed, columns = inspect_rows(state, Place(*question[:2]), sample, predict)
    if mistake.of_class is not None:  # every prediction that a fault changed may be of this class
        return Assessment(findings=findings) if findings else assess(state, question)

    doubts: list[float | None] = []
    if state.method.calibrated:
        doubts.append(float(mistake.answer(rule.probabilities(sample))[1].mean()))
    if findings or not doubts:  # a rule may be sure of rows unlike any that it knows
        doubts.append(None)
    options = (assess(state, question._replace(rows=X.shape[0], doubt=doubt)) for doubt in doubts)
    bound, estimate, *_ = max(options, key=lambda option: option.bound)
    # At worst, each prediction that a fault has changed was right before.
    return Assessment(min(bound + changed, 1.0), min(estimate + changed, 1.0), findings, columns)


def _rule_for(state: State, question: Question) -> Rule:
    """The one that `predict` uses, which inside a gap is that of the task before it."""
    return state.rule(question.position, "all", question.steps * (question.position == state.last))


def _assess_lead(state: State, question: Question, lead: int) -> Assessment:
    """From the trials of rules `lead` tasks earlier, or with 0 of the tasks' own."""
    position, _, mistake, confidence, rows, doubt = question
    tasks = _tried_tasks(state, question, lead)
    rates = state.remembered(_error_rates, tasks, lead, mistake, doubt)
    if rates is None:
        return Assessment()
    posterior = rates.ahead(lead) if lead else rates.at(position - tasks.start)

    # The variance of the angle that no trial shows: the rule is not quite one of those that were
    # tested, and the rows at hand are a sample.
    unseen = state.method.instability**2 + 1 / (4 * rows)
    if mistake.of_class is not None:
        unseen += _CLASS_INSTABILITY**2
    bound = error_rate.quantile(posterior, confidence, unseen)
    return Assessment(float(bound), error_rate.mean(posterior))


def _tried_tasks(state: State, question: Question, lead: int) -> range:
    if lead:
        return range(_neighbours(state, question).start, question.position + 1)
    return _neighbours(state, question, holding_out=True)


def _neighbours(state: State, question: Question, holding_out: bool = False) -> range:
    """A task's block and the two beside it, so that a bound's cost has a ceiling.

    A block has 15 tasks, or up to 300 as it takes to hold 300 of the rows that count. Holding rows
    out is costly, and large tasks need few neighbours, so for that 500 rows or two tasks do.
    """
    held, y, of_class = len(state.history), state.history.rows["y"], question.mistake.of_class
    rows = len(y) if of_class is None else max(int(np.count_nonzero(y == of_class)), 1)
    size = min(max(15, math.ceil(300 * held / rows)), 300)
    if holding_out:
        size = min(size, max(math.ceil(500 * held / rows), 2))
    stop = held - (state.last - question.position) // size * size  # blocks count from the last task
    return range(max(stop - 2 * size, 0), min(stop + size, held))


def _error_rates(
    state: State, tasks: range, lead: int, mistake: Mistake, doubt: float | None
) -> ErrorRates | None:
    """Their posterior, or None if no row was tested."""
    evidence = _evidence(state, tasks, lead, mistake, doubt)
    return ErrorRates.given(evidence) if evidence.tested.any() else None


def _evidence(
    state: State, tasks: range, lead: int, mistake: Mistake, doubt: float | None
) -> Evidence:
    """Of the error on rows of this doubt, if one is given."""
    if lead:
        trials = state.remembered(_forecast_trials, tasks, lead, mistake)
    else:
        trials = state.remembered(_held_out_trials, tasks, mistake)
    (tested, mistakes, doubted), harder = np.transpose(trials), np.zeros(len(tasks))

    # Other signs of a task's error: what the rule itself expected, and how its forecast did.
    is_trusted = (doubted > 0) & state.method.calibrated & (mistake.of_class is None)
    signs = [_shares(doubted, tested * is_trusted)]
    if not lead:
        recorded = np.transpose([_recorded_trial(state, position, mistake) for position in tasks])
        signs.append(_shares(recorded[1], recorded[0]))
    if doubt is not None:  # a task's rows were harder by as much as the rule doubted them more
        harder = np.nan_to_num(angle(signs[0]) - angle(doubt))
    gaps = np.diff(state.history.times[tasks.start : tasks.stop])
    classes = max(len(state.history.present(tasks[-1])), 2)
    guess = 1 - 1 / classes if mistake.of_class is None else 1.0  # a class may well be all missed
    return Evidence(tested, mistakes, np.array(signs), gaps, _DOUBT_SLOPE * harder, guess)


def _shares(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, np.nan)


def _held_out_trials(state: State, tasks: range, mistake: Mistake) -> list[Trial]:
    """Of each task's own rule, or of its forecast if it is too small to hold rows out."""
    history, span = state.history, state.history.span(tasks[0], tasks[-1])
    # Every task's rows are learned. So where a row without an id comes again in another task, label
    # and all, holding it out tests nothing but memory, and it counts as no better than a guess.
    X, y, ids = (history.rows[name][span] for name in ("X", "y", "id"))
    first = first_copies(X, y, np.ones(len(y)), tasks=len(tasks))
    repeats = (np.bincount(first)[first] > 1) & (ids == NO_ID)
    least = repeats * (1 - np.bincount(y)[y] / len(y))

    trials, held_out = [], each(partial(state.method.held_out, state), tasks)
    for position, (own, probabilities) in zip(tasks, held_out, strict=True):
        if len(own):
            rows = history.span(position, position).start + own
            trials.append(_trial(state, rows, probabilities, mistake, least[rows - span.start]))
        else:
            trials.append(_recorded_trial(state, position, mistake))
    return trials


def _forecast_trials(state: State, tasks: range, lead: int, mistake: Mistake) -> list[Trial]:
    """Of rules from `lead` or more tasks earlier.

    Forecasts of the next task were recorded when its labels came. Longer ones are replayed, and so
    are those that were recorded under another decision, or without their classes.
    """
    if lead == 1:
        recorded = [_recorded_trial(state, position, mistake) for position in tasks]
        if any(trial.tested for trial in recorded):
            return recorded
    # A replay learns an old rule anew, so five are made, from every fourth task at most.
    stride = max(lead // 2, 4)
    sources = range(0, tasks[-1] - lead + 1, stride)[-5:]
    rules = dict(zip(sources, each(partial(state.rule, using="forward"), sources), strict=True))
    X, trials = state.history.rows["X"], []
    for position in tasks:
        rule = rules.get((position - lead) // stride * stride)
        rows = _counted_rows(state, position, position, mistake)
        rows = rows[spread(len(rows), MOST_ROWS)]
        if rule is None or not len(rows):
            trials.append(UNTESTED)
        else:
            trials.append(_trial(state, rows, rule.probabilities(X[rows]), mistake))
    return trials


def _recorded_trial(state: State, position: int, mistake: Mistake) -> Trial:
    track = state.track
    if track.tasks["decision"][position] != mistake.decision.code:
        return UNTESTED
    if mistake.of_class is None:
        return Trial(*(float(track.tasks[name][position]) for name in Trial._fields))
    rows = _counted_rows(state, position, position, mistake)
    rows = rows[track.rows["outcome"][rows] != UNTESTED_ROW]
    wrong = track.rows["outcome"][rows] == WRONG
    return Trial.of(wrong, np.zeros(len(rows)), state.history.rows["w"][rows])


def _missed_in_sample(state: State, question: Question) -> float:
    """The share of a class's learned rows that the rule misses, which flatters it."""
    tasks = _neighbours(state, question)
    rows = _counted_rows(state, tasks[0], tasks[-1], question.mistake)[-MOST_ROWS:]
    if not len(rows):
        return 0.0
    probabilities = _rule_for(state, question).probabilities(state.history.rows["X"][rows])
    trial = _trial(state, rows, probabilities, question.mistake)
    return trial.mistakes / trial.tested


def _counted_rows(state: State, first: int, last: int, mistake: Mistake) -> Indices:
    """The held rows of these tasks on which such a mistake can be made."""
    span = state.history.span(first, last)
    counts = (state.history.rows["y"][span] == mistake.of_class) | (mistake.of_class is None)
    return span.start + np.flatnonzero(counts)


def _trial(
    state: State, rows: Indices, probabilities: Floats, mistake: Mistake, least: Any = 0.0
) -> Trial:
    """Of these probabilities for some held rows, each of which is at `least` so much wrong."""
    y, weights = state.history.rows["y"][rows], state.history.rows["w"][rows]
    predicted, doubt = mistake.answer(probabilities)
    wrong = np.maximum(predicted != state.history.classes.columns[y], least)
    counts = (y == mistake.of_class) | (mistake.of_class is None)
    return Trial.of(wrong[counts], doubt[counts], weights[counts])


def mean_error_bound(tested: float, mistakes: float, confidence: float) -> float:
    """The highest mean error probability p that the mistakes do not rule out.

    If row i is misclassified with probability p_i given all that came before, then for any b > 0
    exp(−b·mistakes) / Π (1 − p_i (1 − e^−b)) is a martingale that starts at 1. By Jensen's
    inequality it only shrinks when the mean p replaces each p_i. By Ville's, its average over
    stakes b ever reaches 1 / (1 − confidence) with probability at most 1 − confidence.

    A row may count as a fraction v of one, since E[Z^v] ≤ E[Z]^v keeps it a supermartingale.
    """
    stakes = 2.0 ** np.arange(3, -14.5, -0.5)  # for streams from a few rows to billions
    low, high = 0.0, 1.0
    while high - low > 1e-12:  # the wealth grows with p
        p = (low + high) / 2
        log_wealths = -stakes * mistakes - tested * np.log1p(p * np.expm1(-stakes))
        is_ruled_out = np.logaddexp.reduce(log_wealths) >= np.log(len(stakes) / (1 - confidence))
        low, high = (low, p) if is_ruled_out else (p, high)
    return high


class TaskSummary(NamedTuple):
    """One task.

    Attributes:
        task: Its label.
        rows: Its labelled rows.
        ess: How many rows its classifier is worth, those borrowed from other tasks included.
        error: The estimated error of `predict` on it; NaN with no evidence.
        bound: Its `error_bound`.
        drift: The squared change per step, as a share of the variance within a task.
    """

    task: Any
    rows: int
    ess: float
    error: float
    bound: float
    drift: float


@dataclass(frozen=True, repr=False)
class Summary(Sequence[TaskSummary]):
    """A `TaskSummary` for each task, and in `choices` what the latest classifier rests on.

    >>> model = imrc.AutoIMRC().fit([[0], [5], [1], [6]], [0, 1, 0, 1], task=[7, 7, 8, 8])
    >>> [(row.task, row.rows) for row in model.summary()]
    [(7, 2), (8, 2)]
    """

    _tasks: tuple[TaskSummary, ...]
    confidence: float
    choices: dict[str, Any]

    def __len__(self) -> int:
        return len(self._tasks)

    def __getitem__(self, index: Any) -> Any:
        return self._tasks[index]

    def to_dict(self) -> dict[str, list[Any]]:
        """A list for each column, as the DataFrame of any library takes it."""
        return {name: [getattr(row, name) for row in self] for name in TaskSummary._fields}

    def to_pandas(self) -> Any:
        from pandas import DataFrame

        return DataFrame(self.to_dict())

    def __repr__(self) -> str:
        omitted = len(self) - 20 if len(self) > 60 else 0  # as pandas cuts a long table
        cells = [["task", "rows", "ESS", "error", f"{100 * self.confidence:g}% bound", "drift"]]
        cells += [
            [str(task), f"{rows:,}", f"{ess:,.1f}", f"{error:.3f}", f"{bound:.3f}", f"{drift:.2g}"]
            for task, rows, ess, error, bound, drift in self[:10] + self[10 + omitted :]
        ]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in cells]
        if omitted:
            lines.insert(1 + 10, f"... {omitted:,} more tasks ...")
        choices = [f"{name}: {_show_choice(value)}" for name, value in self.choices.items()]
        return "\n".join([*lines, "", *choices])


def _show_choice(value: Any) -> str:
    if isinstance(value, dict):
        return "".join(f"\n  {_show_choice(share):>5}  {name}" for name, share in value.items())
    if isinstance(value, list):
        return ", ".join(map(_show_choice, value)) or "none"
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def summarise(state: State, confidence: float, decision: Decision) -> Summary:
    question, history, rows = ask(state, None, confidence, decision, None), state.history, []
    for position, size in enumerate(history.sizes(0, state.last).tolist()):
        ess, drift = state.method.ess_and_drift(state, position)
        bound, error, *_ = assess(state, question._replace(position=position))
        rows.append(TaskSummary(history.label(position), size, ess, error, bound, drift))
    mean = mean_error_bound(state.track.tested, state.track.mistakes, confidence)
    choices = state.method.choices(state) | {"mean_error_bound": mean}
    return Summary(tuple(rows), confidence, choices)
