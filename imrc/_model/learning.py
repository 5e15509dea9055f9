"""How rows change a state: each batch is tested on its forecast, held, and handed to the method."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._arrays import Array, Floats, Indices
from .._data.classes import Classes
from .._data.columns import Columns
from .._data.features import Features
from .._data.history import Batch, History
from .._data.identity import fingerprints, in_order, meet_by_chance, reconciled, without_copies
from .._data.text import hashed_kind
from .._errors import InputError, warn
from .._system import require_memory
from .ledger import Ranked
from .reading import Lesson, Policy, by_task
from .state import Method, State
from .track import Forecast, TrackRecord

MOST_PARAMETERS = 20_000_000  # classes × dense features: 160 MB for each such matrix
_ROWS_JUDGED = 10_000  # the latest, which show a column's kind; so a task's cost does not grow


def start(method: Method, lesson: Lesson, policy: Policy, transformer: Any = None) -> State:
    """Learn a first lesson. A copy of any transformer is fitted on its first task."""
    features, width = lesson.features, lesson.features.width
    if transformer is not None:
        features, batch = _task_rows(features, lesson, *lesson.tasks[0])
        # Later rows are hidden by the transformer, so these alone can show what is to be hashed.
        columns = _turning(features.columns, lesson.features.columns, [batch.X], lesson)
        X, y = columns.rehash(features.columns, batch.X), lesson.classes.labels[batch.y]
        features = replace(features, columns=columns).transforming(transformer, X, y)
        width = features.mapped(X[:1]).shape[1]
    history = History.empty(lesson.axis, lesson.classes, width, features.sparse)
    state = State(features, history, TrackRecord(), method)
    return learn(state, lesson._replace(features=features), policy)


def learn(state: State, lesson: Lesson, policy: Policy) -> State:
    """Late tasks come together, and then each new one in turn."""
    if not lesson.tasks:
        return state
    state = _prepare(state, lesson, policy)
    lost: list[int] = []
    late = [
        task for task in lesson.tasks if len(state.history) and task[0] <= state.history.keys[-1]
    ]
    if late:
        before = state.features.columns
        state, lost = _learn_late(state, lesson, late, policy)
        state = _turned(state, before, lesson, [], policy) or state
    for key, rows in lesson.tasks[len(late) :]:
        before = state.features.columns
        state, batch, has_copies = _encode(state, lesson, key, rows)
        batch = without_copies(batch) if has_copies else batch
        state = _turned(state, before, lesson, [batch], policy) or _learn_next(state, batch, policy)
    if lost and not np.isin(lost, state.history.rows["y"]).all():
        # A class whose rows have all been corrected was only a slip.
        return keep(state, np.ones(len(state.history.rows), bool), policy)
    return state


def keep(state: State, kept: Array, policy: Policy) -> State:
    """The state that `fit` makes of these held rows, given as a boolean for each."""
    history, features, at = state.history, state.features, np.flatnonzero(kept)
    rows = Batch(None, *(history.rows[name][at] for name in Batch._fields[1:]))
    positions = history.tasks_of(at)
    keys, axis = history.keys[positions], history.axis
    if axis.unit == "natural":  # its categories came with the rows
        axis = replace(axis, categories=tuple(axis.labels(np.unique(keys))))
        keys = axis.moved(keys, history.axis)

    # A label goes with its last row. One that was only declared stays, or that the decision names.
    y, labels = history.classes.columns[rows.y], history.classes.labels
    named = policy.preference.named
    gone = np.setdiff1d(history.classes.columns, y)
    stays = np.delete(np.arange(len(labels)), gone[[c not in named for c in labels[gone].tolist()]])
    classes = Classes(labels[stays], np.empty(0, np.intp))
    rows = rows._replace(y=stays.searchsorted(y))

    # The history holds only a transformer's output, which is taken as plain columns here.
    is_mapped = features.transformer is not None
    columns, _, texts = (Columns(state.width) if is_mapped else features.columns).uncoded(rows.X)
    plain, tasks = Features(columns, features.sparse), by_task(keys, rows.w)
    lesson = Lesson(plain, axis, classes, rows, texts, tasks, has_copies=False)
    fresh = start(state.method.before(state, -history.forgotten), lesson, policy)
    if is_mapped:
        fresh = replace(fresh, features=replace(features, sample=None))
    if positions[0] or not history.forgotten:
        return fresh
    # While the oldest task stays, those that `max_tasks` has dropped before it stay refused.
    marked = replace(fresh.history, forgotten=history.forgotten)
    return replace(
        fresh, history=marked, method=fresh.method.restored(marked, fresh.method.saved())
    )


def relearn(state: State, batches: Sequence[Batch], policy: Policy, afresh: bool = False) -> State:
    """Go back to before the latest tasks, and learn these in their place.

    `afresh` is for all tasks, when not even what the method knows of forgotten ones still holds.
    """
    position, track = len(state.history) - len(batches), state.track
    method = state.method.before(state, -state.history.forgotten if afresh else position)
    history = state.history.before(position, batches)
    state = State(state.features, history, track.before(state.history, position), method)
    for batch in batches:
        state = _learn_next(state, batch, policy._replace(max_tasks=None))
    # The theorems are about the forecasts that were made, so a replay adds nothing to their counts.
    new = state.track
    track = replace(track, tasks=new.tasks, rows=new.rows, class_totals=new.class_totals)
    return replace(state, track=track)


def _turned(
    state: State, before: Columns, lesson: Lesson, new: list[Batch], policy: Policy
) -> State | None:
    """If the held and `new` rows show a column to be text or identifiers, all are learned afresh.

    That gives the state which knew it from the start. `before` are the columns without these rows.
    """
    history, old = state.history, state.features.columns
    if state.features.transformer is not None or not lesson.undeclared:
        return None
    parts = [history.rows["X"][-_ROWS_JUDGED:], *(batch.X for batch in new)]
    if (columns := _turning(old, before, parts, lesson)) is old:
        return None
    batches = [
        in_order(batch._replace(X=columns.rehash(old, batch.X)), columns.categories)
        for batch in (*map(history.batch, range(len(history))), *new)
    ]
    method = state.method
    if len(history):
        method, history = method.before(state, -history.forgotten), history.before(0, batches)
    features = replace(state.features, columns=columns)
    state = State(features, _of_kinds(history, columns), TrackRecord(), method)
    for batch in batches:
        state = _learn_next(state, batch, policy)
    return state


def _turning(old: Columns, before: Columns, parts: list[Floats], lesson: Lesson) -> Columns:
    """`Columns.turning`, which warns of identifiers, and of a text whose values go on to repeat."""
    columns = old.turning(before, parts, lesson.undeclared)
    remedy = "to learn each value as a level, give it a categorical type, or in a file --keep it"
    for j in sorted({*columns.hashed} - {*old.hashed}):
        cells, label = lesson.rows.X[:, j], columns.labels[j]
        if columns.kind(j) == "identifier":
            took = "holds identifiers, so it is left out but for values that come again"
        else:
            texts = lesson.texts[j]
            counts = np.bincount(cells[~np.isnan(cells)].astype(np.intp), minlength=len(texts))
            if counts.sum() <= 2 * len(texts) or hashed_kind(label, texts, counts):
                continue
            took = "was taken for free text by its first rows, though its values repeat"
        warn(UserWarning(f"column {label!r} {took}; {remedy}"))
    return columns


def _of_kinds(history: History, columns: Columns) -> History:
    """The history that knows which of these columns are categories, and which are hashed."""
    categorical = np.isin(np.arange(columns.width), columns.categories)
    return replace(history, categorical=categorical, hashed=columns.hashed)


def _learn_next(state: State, batch: Batch, policy: Policy) -> State:
    forecast = _forecast(state, batch, policy)
    track = state.track.after(state.history, batch, forecast)
    history = state.history.appended(batch)
    return _advance(state, history, track, batch.key, policy.max_tasks, forecast)


def _advance(
    state: State,
    history: History,
    track: TrackRecord,
    since: Any,
    max_tasks: int | None,
    forecast: Forecast | None = None,
) -> State:
    """Forget the tasks beyond `max_tasks`, and let the method follow the history."""
    features = state.features
    if max_tasks and len(history) > max_tasks:
        history = history.last(max_tasks)
        features, track = _without_lost_levels(features, history), track.within(history)
    method = state.method.learn(state, history, since, forecast and forecast.scores)
    following = State(features, history, track, method)
    if forecast is not None and history.forgotten == state.history.forgotten:
        following.lasting_answers.update(state.lasting_answers.copy())
    return following


def _forecast(state: State, batch: Batch, policy: Policy) -> Forecast | None:
    """Test a batch on the rule that the tasks before it give, if there are any."""
    history = state.history
    earlier = int(history.keys.searchsorted(batch.key)) - 1 if len(history) else -1
    if earlier < 0:
        return None
    rule = state.rule(earlier, steps=int(history.steps(earlier, batch.key)))
    scores, decision = rule.scores(batch.X), state.decision(policy.preference)
    predicted = decision.apply(rule, batch.X, scores)
    truth = history.classes.columns[batch.y]

    present, beliefs = state.beliefs(earlier, scores)
    among = np.full(scores.shape[1], -1)  # where each label stands in `beliefs`, if it does
    among[present] = np.arange(len(present))
    doubt = 1 - beliefs[np.arange(len(truth)), among[predicted]]
    ranked = Ranked(beliefs, among[truth], state.method.calibrated)
    return Forecast(scores, predicted != truth, doubt, decision.code, ranked)


def _learn_late(
    state: State, lesson: Lesson, tasks: Sequence[tuple[Any, Indices]], policy: Policy
) -> tuple[State, list[int]]:
    """With rows of held tasks, or of tasks between them; and the classes that lost all rows."""
    revised, new = {}, []
    for key, rows in tasks:
        state, batch, has_copies = _encode(state, lesson, key, rows)
        position = int(state.history.keys.searchsorted(key))
        is_held = state.history.keys[position] == key
        if is_held and not (lesson.replace or lesson.again):
            replaced, batch = reconciled(state.history.batch(position), batch, not has_copies)
        else:
            batch, replaced = without_copies(batch) if has_copies else batch, None
        if is_held and lesson.replace:
            replaced = batch
        elif len(batch.y):
            new.append(batch)
        if replaced is not None:
            revised[position] = in_order(replaced, np.flatnonzero(state.history.categorical))
    lost, held = [], state.history.rows["y"]
    if revised:
        later = range(min(revised), len(state.history))
        state = relearn(state, [revised.get(at) or state.history.batch(at) for at in later], policy)
        lost = np.setdiff1d(held, state.history.rows["y"]).tolist()
    if new:
        track, forecasts = state.track, [_forecast(state, batch, policy) for batch in new]
        for batch, forecast in zip(new[::-1], forecasts[::-1], strict=True):
            track = track.after(state.history, batch, forecast)
        state = _advance(state, state.history.merged(new), track, new[0].key, None)
    if revised:  # only now does the history have all rows that have codes
        features = replace(state.features, sample=None)
        state = state.with_features(_without_lost_levels(features, state.history))
    if policy.max_tasks and len(state.history) > policy.max_tasks:
        state = _advance(
            state, state.history, state.track, state.history.keys[-1], policy.max_tasks
        )
    return state, lost


def _prepare(state: State, lesson: Lesson, policy: Policy) -> State:
    """The state on the lesson's columns, axis and labels, if there is memory to learn it."""
    if added := lesson.features.width - state.features.width:  # held rows get gaps there
        old, more = state.history, ((0, 0), (0, added))
        batches = [old.batch(position) for position in range(len(old))]
        batches = [b._replace(X=np.pad(b.X, more, constant_values=np.nan)) for b in batches]
        wider = replace(old, categorical=np.pad(old.categorical, more[1]))
        state = relearn(replace(state, history=wider), batches, policy, afresh=True)

    history, method = state.history, state.method
    if lesson.axis != history.axis:
        method = method.moved(lambda keys: lesson.axis.moved(keys, state.history.axis))
        history = history.on(lesson.axis)
    if history.forgotten:
        history.place(np.array([lesson.tasks[0][0]]))  # refuses a task that is gone
    if lesson.classes is not history.classes:
        history = replace(history, classes=lesson.classes)
    sizes = [len(rows) for _, rows in lesson.tasks]
    _check_size(method, history, sizes, policy.max_tasks)
    if len(sizes) > 1 and policy.max_tasks is None:
        history = replace(history, rows=history.rows.expecting(sum(sizes)))
    if history is state.history:
        return state.with_features(lesson.features)
    return State(lesson.features, history, state.track, method)


def _check_size(method: Method, history: History, sizes: list[int], max_tasks: int | None) -> None:
    classes, width = len(history.classes.labels), len(history.categorical)
    if classes * width > MOST_PARAMETERS and not history.is_sparse:
        raise InputError(
            f"{classes:,} classes × {width:,} features is beyond the limit of "
            f"{MOST_PARAMETERS:,} parameters; reduce the features or merge classes"
        )
    tasks, rows = len(history) + len(sizes), len(history.rows) + sum(sizes)
    if max_tasks is not None and tasks > max_tasks:
        tasks, rows = max_tasks, rows * max_tasks // tasks + max(sizes)
    require_memory(
        method.bytes_needed(history, max(sizes), rows, tasks),
        f"learning {sum(sizes):,} rows of {width:,} features and {classes:,} classes",
        "reduce the features, merge classes, or set max_tasks",
    )


def _encode(state: State, lesson: Lesson, key: Any, rows: Indices) -> tuple[State, Batch, bool]:
    """The state that has codes for one task's values, and its rows as they are held.

    Last comes whether equal rows may be copies, which a transformer's output cannot tell.
    """
    history = state.history
    features, batch = _task_rows(state.features, lesson, key, rows)
    if not len(history) or key > history.keys[-1]:
        features = features.sampling(batch.X)
    classes, y = history.classes.coding(batch.y)
    has_copies, columns = lesson.has_copies, features.columns
    if features.transformer is not None:
        has_copies = has_copies and not meet_by_chance(batch.X, fingerprints(batch.X), y).any()
    elif (
        len(columns.levels) > len(state.features.columns.levels) or columns.hashed != history.hashed
    ):
        history = _of_kinds(history, columns)
    if classes is not history.classes or history is not state.history:
        state = replace(state, history=replace(history, classes=classes))
    state = state.with_features(features)
    return state, batch._replace(X=features.mapped(batch.X, state.width), y=y), has_copies


def _task_rows(
    features: Features, lesson: Lesson, key: Any, rows: Indices
) -> tuple[Features, Batch]:
    """The features that know one task's levels, and its rows in order, before any transformer."""
    batch = lesson.rows if len(rows) == len(lesson.rows.y) else lesson.rows.only(rows)
    X = batch.X.copy() if lesson.texts or features.columns.hashed else batch.X  # to write in
    features = features.coding(X, lesson.texts)
    batch = Batch(key, features.columns.hash(X, lesson.texts), *batch[2:])
    return features, in_order(batch, features.columns.categories)


def _without_lost_levels(features: Features, history: History) -> Features:
    """Those that no held row has. Behind a transformer, the rows do not show that."""
    if features.transformer is not None or not features.columns.levels:
        return features
    return replace(features, columns=features.columns.within(history.rows["X"]))
