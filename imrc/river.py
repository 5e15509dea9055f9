"""A river classifier that gathers arriving rows into tasks."""

import copy
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import IMRC, AutoIMRC
from . import _arguments as parameters
from ._arrays import Array, Floats
from ._data.axis import Axis
from ._data.cells import MISSING, date_in, is_code, is_gap, kind_of, level_of, number_in, stray_word
from ._data.classes import Classes
from ._data.identity import Ids
from ._data.input import LARGEST_VALUE, vector, weights
from ._data.task_labels import is_single
from ._model import inside

try:
    import narwhals
    from river import base
except ImportError as error:
    raise ImportError('imrc.river needs river: pip install "imrc-learn[river]"') from error

__all__ = ["Classifier"]


_NUMBERS = ("number", "numeral")

_Features = dict[Hashable, Any]


class _Example(NamedTuple):
    x: _Features
    y: Any
    w: float
    row_id: Any


class _Batch(NamedTuple):
    examples: list[_Example]
    task: Any


class _Layout(NamedTuple):
    """Where the model has each feature. The columns past the last are spare, and hold 0.

    Attributes:
        kinds: Of each feature that has had a value, as `kind_of` gives it. "numeral" is a number
            that came as text, and becomes a category if other text follows, as it would in `fit`.
    """

    positions: dict[Hashable, int]
    kinds: dict[Hashable, str]
    width: int

    @property
    def others(self) -> dict[Hashable, str]:
        """The kinds of the features that are no numbers."""
        return {name: kind for name, kind in self.kinds.items() if kind not in _NUMBERS}

    def table(self, rows: Sequence[_Features]) -> Any:
        others = {self.positions[name]: kind for name, kind in self.others.items()}
        X = np.zeros((len(rows), self.width), object if others else float)
        X[:, list(others)] = np.nan
        for i, row in enumerate(rows):
            for name in row.keys() & self.positions.keys():
                kind, value = self.kinds.get(name), row[name]
                if kind in _NUMBERS:
                    value = number_in(value)
                elif kind == "category":
                    value = level_of(value)
                X[i, self.positions[name]] = np.nan if kind is None or value is None else value
        if not others:
            return X
        from pandas import DataFrame

        # With a type, since a category stays one even in a task where all its values are numerals.
        return DataFrame(X).astype({at: "category" for at in others if others[at] == "category"})


class Classifier(base.MiniBatchClassifier):
    """Learns `task_size` rows at a time, and predicts with the forecast for the open task.

    A feature takes its kind from its first value, as a column does. A number that a row lacks is
    0, and any other feature that it lacks is a gap. When new features no
    longer fit, the model is fitted again, so the adapter keeps its own copy of the model's rows.

    Args:
        model: An `imrc.AutoIMRC` or `imrc.IMRC` to copy the settings of. The default is
            `AutoIMRC(max_tasks=200)`, whose memory is bounded.
        task_size: Rows per task. With task labels, the most rows that wait to be learned.
        task_feature: The feature that holds each row's task label. Or pass `task=` with each row.

    Attributes:
        model_: The fitted model, or None before the first task is complete.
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
        self.task_size = parameters.count("task_size", task_size)
        self.task_feature = task_feature
        self.model_: AutoIMRC | IMRC | None = None
        self._layout = _Layout({}, {}, 0)
        self._kinds: dict[Hashable, str] = {}  # for each feature that has had a value
        self._learned: list[_Batch] = []
        self._waiting: list[_Example] = []
        self._task: Any = 0  # of the waiting rows
        self._classes = Classes.none()
        self._axis: Axis | None = None  # None while the rows come without task labels
        inside.check_settings(self._unfitted())

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def _every(self) -> str | None:
        return None if self.model is None else self.model.every

    def learn_one(
        self, x: dict[Any, Any], y: Any, task: Any = None, *, w: float = 1.0, row_id: Any = None
    ) -> None:
        """Add a row to its task, in place of one with its `row_id`. `w` scales its say."""
        (row, task), label = self._checked(x, task), vector([y], "y")
        classes, weight = self._classes.including(label), weights([w], 1)[0]
        classes.check_weighted(None if self.model is None else self.model.class_weight)
        if self._waiting and (row_id is None) != (self._waiting[0].row_id is None):
            raise ValueError("give a row_id with every row of a task, or with none")
        waiting = self._without(self._waiting, [row_id]) if row_id is not None else None
        if len(self._classes.labels) and (task is None) != (self._axis is None):
            raise ValueError("give a task label with every row, or with none")
        if task is None and self._every is not None:
            raise ValueError(f"every={self._every!r} needs a date as each row's task label")
        if weight == 0:
            return
        if task is not None and (self._axis is None or task != self._task):
            self._open(task)
        if waiting is not None and self._waiting:
            self._waiting = waiting
        self._classes = classes
        self._kinds |= {name: self._kind(name, x[name]) for name in row if row[name] is not None}
        self._waiting.append(_Example(row, label[0], weight, row_id))
        if len(self._waiting) >= self.task_size:
            self.flush()

    def learn_many(
        self, X: Any, y: Any, w: Any = None, *, task: Any = None, row_id: Any = None
    ) -> None:
        """`learn_one` on each row of a table in turn. If one is refused, none is learned."""
        trial = copy.copy(self)
        for name in ("model_", "_kinds", "_learned", "_waiting"):  # what learning changes
            setattr(trial, name, copy.copy(getattr(self, name)))
        labels = vector(y, "y", len(X)).tolist()
        ids = [None] * len(X) if row_id is None else vector(row_id, "row_id", len(X)).tolist()
        rows = zip(_rows(X, task), labels, weights(w, len(X)), ids, strict=True)
        for (x, own), label, weight, own_id in rows:
            trial.learn_one(x, label, own, w=weight, row_id=own_id)
        vars(self).update(vars(trial))

    def forget(self, row_id: Any) -> None:
        """Forget the rows with these ids, in the model and in the adapter's own copy."""
        ids = [row_id] if is_single(row_id) else list(row_id)
        self.flush()
        if self.model_ is not None:
            self._classes = Classes.none().including(self.model_.forget(row_id=ids).classes_)
        batches = (_Batch(self._without(examples, ids), task) for examples, task in self._learned)
        self._learned = [batch for batch in batches if batch.examples]

    @staticmethod
    def _without(examples: list[_Example], ids: list[Any]) -> list[_Example]:
        digests = Ids.of(ids).digests
        if not examples or examples[0].row_id is None:
            return examples
        gone = np.isin(Ids.of([example.row_id for example in examples]).digests, digests)
        return [example for example, is_gone in zip(examples, gone, strict=True) if not is_gone]

    def flush(self) -> None:
        """Learn the waiting rows now. Without task labels, that closes their task."""
        if not self._waiting:
            return
        batch, layout = _Batch(self._waiting, self._task), self._grown_layout()
        model, batches = self.model_, [batch]
        if model is None or (layout.others, layout.width) != (
            self._layout.others,
            self._layout.width,
        ):
            model, batches = self._unfitted(), [*self._learned, batch]
        for examples, task in batches:
            rows, y, w, ids = zip(*examples, strict=True)
            options = {"sample_weight": w, "row_id": None if ids[0] is None else ids}
            model.partial_fit(layout.table(rows), y, task=task, classes=self._declared(), **options)
        self.model_, self._layout, self._waiting = model, layout, []
        self._learned.append(batch)
        while self._learned and self._is_forgotten(self._learned[0].task):
            del self._learned[0]
        if self._axis is None:
            self._task += 1

    def predict_proba_one(self, x: dict[Any, Any], task: Any = None, **_: Any) -> dict[Any, float]:
        probabilities = self._probabilities([self._checked(x, task)])[0]
        return dict(zip(self._classes.labels.tolist(), probabilities.tolist(), strict=True))

    def predict_one(self, x: dict[Any, Any], task: Any = None, **_: Any) -> Any:
        return self._predictions([self._checked(x, task)])[0]

    def predict_proba_many(self, X: Any, *, task: Any = None) -> Any:
        """A pandas DataFrame with a column for each class."""
        from pandas import DataFrame

        probabilities = self._probabilities([self._checked(*row) for row in _rows(X, task)])
        return DataFrame(probabilities, getattr(X, "index", None), self._classes.labels.tolist())

    def predict_many(self, X: Any, *, task: Any = None) -> Any:
        """A pandas Series of classes."""
        from pandas import Series

        predictions = self._predictions([self._checked(*row) for row in _rows(X, task)])
        return Series(predictions, getattr(X, "index", None))

    def _probabilities(self, queries: list[tuple[_Features, Any]]) -> Floats:
        """Rows × all classes seen. Until there is a model, these are the waiting rows' shares."""
        labels = self._classes.labels
        probabilities = np.zeros((len(queries), len(labels)))
        if self.model_ is None:
            totals = [sum(one.w for one in self._waiting if one.y == label) for label in labels]
            probabilities[:] = np.divide(totals, sum(totals))
        elif queries:
            learned = labels.searchsorted(self.model_.classes_)
            probabilities[:, learned] = self._ask(self.model_.predict_proba, queries)
        return probabilities

    def _predictions(self, queries: list[tuple[_Features, Any]]) -> list[Any]:
        if not queries or not len(self._classes.labels):
            return [None] * len(queries)
        if self.model_ is None:
            return self._classes.labels[self._probabilities(queries).argmax(axis=1)].tolist()
        return self._ask(self.model_.predict, queries).tolist()

    def _ask(self, method: Any, queries: list[tuple[_Features, Any]]) -> Array:
        rows, tasks = zip(*queries, strict=True)
        one_each = [self._task if task is None else task for task in tasks]
        return method(self._layout.table(rows), task=one_each if len(rows) > 1 else one_each[0])

    def _open(self, task: Any) -> None:
        """Turn to the rows of `task`. Those of another task that wait are learned first."""
        axis, keys = Axis.placing(self._axis, task, 1, self._every)
        if self.model_ is not None:  # now, since no later call could mend rows that wait
            inside.check_task(self.model_, task, self._task)
        if self._axis is None or keys[0] != axis.locate(self._task, 1)[0]:
            self.flush()
            if self._is_forgotten(task):
                raise ValueError(
                    f"task {task} precedes the tasks that max_tasks keeps; it has been forgotten"
                )
        self._axis, self._task = axis, task

    def _is_forgotten(self, task: Any) -> bool:
        model = self.model_
        if model is None or model.max_tasks is None or len(model.tasks_) < model.max_tasks:
            return False
        return bool(inside.precedes_first(model, task, 1)[0])

    def _grown_layout(self) -> _Layout:
        """With the waiting rows' new features. The width doubles, so that refits stay rare."""
        known, _, width = self._layout
        new = sorted({name for one in self._waiting for name in one.x} - known.keys(), key=repr)
        positions = {name: position for position, name in enumerate([*known, *new])}
        if len(positions) > width or not width:
            width = max(len(positions), 2 * width, 1)
        return _Layout(positions, {n: self._kinds[n] for n in positions if n in self._kinds}, width)

    def _declared(self) -> Array | None:
        """A refit starts at the first task, which may lack a class that has a weight."""
        weighs = self.model is not None and isinstance(self.model.class_weight, Mapping)
        return self._classes.labels if weighs else None

    def _unfitted(self) -> AutoIMRC | IMRC:
        if self.model is None:
            return AutoIMRC(max_tasks=200)
        return type(self.model)(**copy.deepcopy(self.model.get_params()))

    def _checked(self, x: dict[Any, Any], task: Any) -> tuple[_Features, Any]:
        row = dict(x)
        if self.task_feature is not None:
            if task is not None or row.get(self.task_feature) is None:
                raise ValueError(
                    f"the task label must be in x[{self.task_feature!r}], and only there"
                )
            task = row.pop(self.task_feature)
        return {name: self._value(name, value) for name, value in row.items()}, task

    def _kind(self, name: Hashable, value: Any) -> str:
        """That of a feature which has had this value too."""
        known, own = self._kinds.get(name), kind_of([value])
        own = "numeral" if own == "number" and isinstance(value, str) else own
        if (known, own) != ("numeral", "category"):
            return known or own
        examples = [*(one for batch in self._learned for one in batch.examples), *self._waiting]
        seen = {value, *(one.x.get(name) for one in examples)}
        return own if stray_word(list(seen)) is None else "numeral"

    def _value(self, name: Hashable, value: Any) -> Any:
        """The value if it suits its feature, and None for a gap."""
        kind = self._kind(name, value)
        if is_gap(value, MISSING) if kind == "category" else is_gap(value):
            return None
        number = None if is_code(value) else number_in(value)
        if kind == "date" and (date := date_in(value)) is not None:
            return date
        if kind in _NUMBERS and number is not None and abs(number) <= LARGEST_VALUE:
            return value
        if kind == "category" and isinstance(value, Hashable) and not np.isinf(number or 0):
            return value
        wanted = {"category": "a number or text", "date": "a date"}.get(kind, "a finite number")
        before = ", as before" * (name in self._kinds)
        raise ValueError(
            f"x[{name!r}] is {value!r}; it must be {wanted}{before}, or None for a gap"
        )


def _rows(X: Any, task: Any) -> Iterator[tuple[dict[Any, Any], Any]]:
    """Each row of a table as a dict, with its task label if there is one."""
    if task is None or is_single(task):
        task = [task] * len(X)
    elif len(task) != len(X):
        raise ValueError(f"task has {len(task)} values for {len(X)} rows")
    return zip(narwhals.from_native(X, eager_only=True).iter_rows(named=True), task, strict=True)
