"""A river classifier that gathers arriving rows into tasks."""

import copy
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import timedelta
from itertools import compress, repeat
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from . import IMRC, AutoIMRC, task_index
from . import _arguments as check
from ._arrays import Array, Floats
from ._data.values import id_in
from ._errors import InputError, collecting, listed, warn

try:
    import narwhals
    import pandas as pd
    from river import base
except ImportError as error:
    raise ImportError('imrc.river needs river: pip install "imrc-learn[river]"') from error

__all__ = ["Classifier"]

_Features = dict[Any, Any]


class _Example(NamedTuple):
    x: _Features
    y: Any
    task: Any
    w: float
    row_id: Any


_Batch = tuple[_Example, ...]  # rows of one task


class _ByName(NamedTuple):
    """A model that takes rows as dicts. Learning gives a new one, and leaves this as it is.

    Attributes:
        columns: The model's column of each feature.
        blank: The row that lacks every feature: 0 for a number, and else a gap. It ends in spare
            zeros for new numbers. Any other change of columns has the model fitted again.
        batches: The model's rows, for that fit. `add_columns` would give them gaps, not zeros.
        categories: The columns that are categories although their first values may be numerals.
    """

    model: Any
    columns: dict[Hashable, int]
    blank: Floats
    batches: tuple[_Batch, ...] = ()
    categories: tuple[int, ...] = ()

    @property
    def classes(self) -> list[Any]:
        return self.model.classes_.tolist() if self.batches else []

    def learn(self, batch: _Batch) -> "_ByName":
        grown = self._widen(batch)
        try:
            grown = grown._extend(batch)
        except InputError as error:
            if not grown._turns_category(error.column, batch):
                raise
            grown = grown.refit(self.batches, grown.columns[error.column])._extend(batch)
        if grown.model.max_tasks is None:
            return grown
        held = task_index([rows[0].task for rows in grown.batches], like=grown.model) >= 0
        if not held[-1]:
            raise InputError(f"task {batch[0].task} has been forgotten, as max_tasks asks")
        return grown._replace(batches=tuple(compress(grown.batches, held)))

    def refit(self, batches: Sequence[_Batch], *categories: int) -> "_ByName":
        """A new model of rows that this one has taken, perhaps with more categories."""
        model = type(self.model)(**self.model.get_params())
        fresh = _ByName(model, self.columns, self.blank, (), self.categories + categories)
        names_classes = isinstance(model.class_weight or model.threshold, Mapping)
        try:
            for batch in batches:  # the first may lack a class that has a weight or a threshold
                fresh = fresh._extend(batch, self.classes if names_classes else None)
        except InputError as error:
            if self.columns.get(error.column) in (None, *fresh.categories):
                raise InputError(f"the held rows cannot be learned again: {error}") from None
            # The rows that made this column a category have been forgotten.
            return self.refit(batches, *categories, self.columns[error.column])
        return fresh

    def _extend(self, batch: _Batch, classes: Any = None) -> "_ByName":
        rows, y, task, w, ids = zip(*batch, strict=True)
        model, ids = copy.copy(self.model), None if ids[0] is None else ids
        self.call(
            model.partial_fit, rows, y, task=task, classes=classes, sample_weight=w, row_id=ids
        )
        return self._replace(model=model, batches=(*self.batches, batch))

    def _widen(self, batch: _Batch) -> "_ByName":
        """With a column for each feature that has its first value in this batch."""
        cells = (cell for row in reversed(batch) for cell in row.x.items())
        first = {name: v for name, v in cells if name not in self.columns and not _is_gap(v)}
        if not first and len(self.blank):
            return self
        columns = {name: j for j, name in enumerate([*self.columns, *sorted(first, key=repr)])}
        lacking = max(len(columns), 1) - len(self.blank)
        # The width doubles, so that refits stay rare.
        blank = np.pad(self.blank, (0, max(lacking, len(self.blank)) if lacking > 0 else 0))
        for name, value in first.items():
            blank[columns[name]] = 0 if isinstance(value, Number | np.bool_ | timedelta) else np.nan
        grown = self._replace(columns=columns, blank=blank)
        had_gaps = any(first.keys() & row.x.keys() for rows in self.batches for row in rows)
        is_same = np.array_equal(blank, self.blank, equal_nan=True) and not had_gaps
        return grown if is_same else grown.refit(self.batches)

    def _turns_category(self, name: Hashable, batch: _Batch) -> bool:
        """Whether a feature that began with numerals, such as "2", is a category to one `fit`."""
        values = [row.x.get(name) for rows in (*self.batches, batch) for row in rows]
        first = next((value for value in values if not _is_gap(value)), None)
        with suppress(ValueError), collecting():  # no numeral, or a stray word among measurements
            if isinstance(first, str) and np.isfinite(float(first)):
                IMRC().fit(np.fromiter(values, object)[:, None], np.zeros(len(values)))
                return True
        return False

    def call(self, method: Any, rows: Sequence[_Features], *args: Any, **options: Any) -> Array:
        """A model's method on these rows. A refused cell is named by its feature."""
        numeric = all(_is_plain(value) for x in rows for value in x.values())
        X = np.tile(self.blank, (len(rows), 1)).astype(float if numeric else object)
        for cells, x in zip(X, rows, strict=True):
            for name in x.keys() & self.columns.keys():
                cells[self.columns[name]] = x[name]
        if self.categories:
            X = pd.DataFrame(X).astype(dict.fromkeys(self.categories, "category"))
        try:
            return method(X, *args, **options)
        except InputError as error:
            if error.row is None or error.column is None:
                raise
            name = list(self.columns)[error.column]
            cell = f"x[{name!r}] is {rows[error.row].get(name)!r}: "
            raise InputError(cell, *error.args, column=name) from None

    def is_routine(self, row: _Example) -> bool:
        """Whether a row of the open task is so like those learned that it needs no trial."""
        odd_id = row.row_id is not None and _is_gap(row.row_id)
        odd_weight = not (_is_plain(row.w) and row.w > 0)
        if odd_id or odd_weight or _is_gap(row.y) or row.y not in self.classes:
            return False
        new = [value for name, value in row.x.items() if name not in self.columns]
        if not all(_is_plain(value) or _is_gap(value) for value in new):
            return False
        if not np.isnan(self.blank).any() and all(map(_is_plain, row.x.values())):
            return True
        with suppress(ValueError), collecting():  # a query checks the cells, and is quick
            self.call(self.model.decision_function, [row.x], task=row.task)
            return True
        return False


class Classifier(base.MiniBatchClassifier):
    """Learns `task_size` rows at a time, and predicts with the forecast for the open task.

    A feature takes its kind from its first values, as a column does. A number that a row lacks is
    0, and any other feature that it lacks is a gap. New features may call for a new fit, so the
    adapter keeps its own copy of the model's rows. A refused call leaves everything as it was.

    Args:
        model: An `imrc.AutoIMRC` or `imrc.IMRC` to copy the settings of. The default is
            `AutoIMRC(max_tasks=200)`, whose memory is bounded.
        task_size: Rows per task. With task labels, the most rows that wait to be learned.
        task_feature: The feature that holds each row's task label. Or pass `task=` with each row.

    >>> model = Classifier(task_size=4)
    >>> for size in (1, 8, 2, 9):
    ...     model.learn_one({"size": size}, "large" if size > 5 else "small")
    >>> model.predict_one({"size": 10})
    'large'
    """

    def __init__(
        self,
        model: AutoIMRC | IMRC | None = None,
        task_size: int = 25,
        task_feature: Hashable | None = None,
    ) -> None:
        if not isinstance(model, AutoIMRC | IMRC | None):
            raise TypeError(f"model must be an imrc.AutoIMRC or imrc.IMRC; got {model!r}")
        self.model = model
        self.task_size = check.count("task_size", task_size)
        self.task_feature = task_feature
        model = model or AutoIMRC(max_tasks=200)
        self._learned = _ByName(type(model)(**copy.deepcopy(model.get_params())), {}, np.zeros(0))
        self._draft = self._learned  # with the waiting rows, as far as they were tried out
        self._waiting: _Batch = ()
        self._task: Any = 0  # the open one
        self._labelled = False  # whether the rows come with task labels

    @property
    def model_(self) -> AutoIMRC | IMRC | None:
        """The fitted model, or None before the first task is complete."""
        return self._learned.model if self._learned.batches else None

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(
        self, x: _Features, y: Any, task: Any = None, *, w: float = 1.0, row_id: Any = None
    ) -> None:
        """Add a row to its task, in place of one with its `row_id`. `w` scales its say."""
        x, task = self._features_and_task(x, task)
        if self._draft.batches and (task is not None) != self._labelled:
            raise InputError("give a task label with every row, or with none")
        if w == 0:
            return
        with self._undoing_errors():
            if opens_task := self._labelled and self._is_another(task):
                self.flush()
            if self._waiting and (row_id is None) != (self._waiting[0].row_id is None):
                raise InputError("give a row_id with every row of a task, or with none")
            self._labelled, self._task = task is not None, self._task if task is None else task
            row = _Example(x, y, self._task, w, row_id)
            if row_id is not None:
                self._waiting = _without(self._waiting, {id_in(row_id)})
            self._waiting += (row,)
            # Now is the time to refuse the row, so an unusual one is learned by a copy first.
            is_new = opens_task and all(rows[0].task != task for rows in self._learned.batches)
            if is_new or not self._draft.is_routine(row):
                self._draft = self._with_waiting(row)
            if len(self._waiting) >= self.task_size:
                self.flush()

    def learn_many(
        self, X: Any, y: Any, w: Any = None, *, task: Any = None, row_id: Any = None
    ) -> None:
        """`learn_one` on each row of a table in turn. If one is refused, none is learned."""
        with self._undoing_errors():
            for row in _rows(X, y=y, task=task, w=1.0 if w is None else w, row_id=row_id):
                self.learn_one(**row)

    def flush(self) -> None:
        """Learn the waiting rows now. Without task labels, that closes their task."""
        if self._waiting:
            self._learned = self._draft = self._with_waiting()
            self._waiting, self._task = (), self._task if self._labelled else self._task + 1

    def forget(self, row_id: Any) -> None:
        """Forget the rows with these ids, in the model and in the adapter's own copy."""
        is_one = isinstance(row_id, str | bytes) or not np.iterable(row_id)
        ids = set(map(id_in, [row_id] if is_one else row_id))
        with self._undoing_errors():
            self.flush()
            batches = self._learned.batches
            if unknown := ids - {id_in(row.row_id) for rows in batches for row in rows}:
                warn(
                    UserWarning(
                        f"the model holds no row with the id {listed(sorted(map(str, unknown)))}"
                    )
                )
            if unknown != ids:
                kept = [rest for rows in batches if (rest := _without(rows, ids))]
                self._learned = self._draft = self._learned.refit(kept)

    def predict_proba_one(self, x: _Features, task: Any = None, **_: Any) -> dict[Any, float]:
        return self._probabilities([{"x": x, "task": task}])[0]

    def predict_one(self, x: _Features, task: Any = None, **_: Any) -> Any:
        return self._predictions([{"x": x, "task": task}])[0]

    def predict_proba_many(self, X: Any, *, task: Any = None) -> Any:
        """A pandas DataFrame with a column for each class."""
        rows = self._probabilities(_rows(X, task=task))
        return pd.DataFrame(rows, _index(X), None if rows else self._draft.classes)

    def predict_many(self, X: Any, *, task: Any = None) -> Any:
        """A pandas Series of classes."""
        return pd.Series(self._predictions(_rows(X, task=task)), _index(X))

    @contextmanager
    def _undoing_errors(self) -> Iterator[None]:
        before = dict(vars(self))  # which is enough, since no attribute is changed in place
        try:
            yield
        except BaseException:
            vars(self).update(before)
            raise

    def _is_another(self, task: Any) -> bool:
        if task == self._task or not (every := self._learned.model.every):
            return task != self._task
        return bool(task_index([task, self._task], every=every).any())

    def _with_waiting(self, on_trial: _Example | None = None) -> _ByName:
        """A row that proves unfit after its own call is shown in a warning, and blocks no other."""
        while rows := self._waiting:
            try:
                with collecting() if on_trial else nullcontext():  # the model is to warn only once
                    return self._learned.learn(rows)
            except InputError as error:
                if error.row is None or rows[error.row] is on_trial:
                    raise
                warn(UserWarning(f"left out the waiting row {rows[error.row]._asdict()}: {error}"))
                self._waiting = rows[: error.row] + rows[error.row + 1 :]
        return self._learned

    def _probabilities(self, queries: list[dict[str, Any]]) -> list[dict[Any, float]]:
        """Of all classes seen. Until there is a model, these are the waiting rows' shares."""
        shares = dict.fromkeys(self._draft.classes, 0.0)
        if self.model_ is None:
            total = sum(row.w for row in self._waiting)
            shares = {y: sum(r.w for r in self._waiting if r.y == y) / total for y in shares}
            return [dict(shares) for _ in queries]
        answers, classes = self._ask("predict_proba", queries), self._learned.classes
        return [shares | dict(zip(classes, answer, strict=True)) for answer in answers]

    def _predictions(self, queries: list[dict[str, Any]]) -> list[Any]:
        if self.model_ is None:
            return [max(p, key=p.__getitem__, default=None) for p in self._probabilities(queries)]
        return self._ask("predict", queries)

    def _ask(self, method: str, queries: list[dict[str, Any]]) -> list[Any]:
        pairs = [self._features_and_task(**query) for query in queries]
        rows, tasks = [x for x, _ in pairs], [self._task if t is None else t for _, t in pairs]
        return self._learned.call(getattr(self.model_, method), rows, task=tasks).tolist()

    def _features_and_task(self, x: _Features, task: Any) -> tuple[_Features, Any]:
        x = dict(x)
        if self.task_feature is None:
            return x, task
        if task is not None or x.get(self.task_feature) is None:
            raise InputError(f"the task label must be in x[{self.task_feature!r}], and only there")
        return x, x.pop(self.task_feature)


def _rows(X: Any, **arguments: Any) -> list[dict[str, Any]]:
    """For each row of a table, `x` and its own value of each argument, which may be one for all."""
    X = [X] if isinstance(X, dict) else X
    if not isinstance(X, list | tuple):
        X = narwhals.from_native(X, eager_only=True).iter_rows(named=True)
    rows = [{"x": x} for x in X]
    for name, values in arguments.items():
        values = values.to_pylist() if hasattr(values, "to_pylist") else values  # from Arrow
        if np.ndim(values) and len(values) != len(rows):
            raise InputError(f"{name} has {len(values)} values for {len(rows)} rows")
        for row, value in zip(rows, values if np.ndim(values) else repeat(values), strict=False):
            row[name] = value
    return rows


def _index(X: Any) -> Any:
    return X.index if isinstance(X, pd.DataFrame) else None


def _is_plain(value: Any) -> bool:
    """Whether this is a number that needs no reading, far inside the limits of a model."""
    is_real = isinstance(value, (float, int, np.floating, np.integer, np.bool_))
    return is_real and not isinstance(value, np.timedelta64) and -1e30 < value < 1e30


def _is_gap(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else pd.isna(value) is True


def _without(rows: _Batch, ids: set[str | None]) -> _Batch:
    return tuple(row for row in rows if row.row_id is None or id_in(row.row_id) not in ids)
