"""Test a classifier on a stream of tasks, and ask whether a table drifts and time helps."""

import copy
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from itertools import product
from typing import Any

import numpy as np

from .. import _arguments as arguments
from .. import _arrays as arrays
from .._arrays import Floats
from .._errors import InputError, counted, quoted
from . import _scoring, _stream, _verdict
from ._drift import find_drift, find_leaks, leaking
from ._figures import Interval, Predictions, Scores
from ._scoring import Contender, Logistic, Refitted
from ._stream import Examples, SortedTable, Split, Variable, copy_groups, draw_split, holdout_split
from ._verdict import BASELINES, PARTS, VIEWS, Result

__all__ = [
    "Comparison",
    "Evaluation",
    "Interval",
    "Scores",
    "Split",
    "compare",
    "copy_groups",
    "draw_split",
    "evaluate",
    "find_leaks",
    "holdout_split",
]

_ALL_VIEWS = ("single", "next", "current", "past")
# What `--method` calls each class, and which field of `summary()` each key of a period holds.
_METHODS = {"AutoIMRC": "auto", "IMRC": "minimax"}
_SUMMARY = {"ess": "ess", "estimated_error": "error", "error_bound": "bound", "drift": "drift"}


class Evaluation:
    """Test results. Each figure maps a view to an array with a value for each scored task.

    For task j, the view says what the estimator had learned from:

        "single"    task j alone
        "next"      the tasks before j, less the last `gap` of them
        "current"   the tasks up to and including j
        "past"      all tasks, the later ones too

    Attributes:
        tasks, rows: The label of each scored task, and its number of test rows.
        error, skill, auc, average_precision: As in `Scores`; NaN where they are undefined.
        brier: The squared distance of `predict_proba` from the one-hot label, from 0 to 2.
        log_loss: In nats, with probabilities raised to at least 1e-6.
        scores: For each view, the `Scores` on all test rows together, with their intervals.

    >>> s = imrc.datasets.synthetic_stream(n_tasks=3, n=50)
    >>> result = imrc.evaluation.evaluate(imrc.IMRC(), s.X, s.y, s.task)
    >>> result.tasks.tolist(), result.error["next"].shape
    ([1, 2], (2,))
    """

    def __init__(self, tasks: np.ndarray, by_view: dict[str, Predictions]) -> None:
        period = next(iter(by_view.values())).rows["period"]
        scored, self.rows = np.unique(period, return_counts=True)
        self.tasks, self._by_view = tasks[scored], by_view
        self.error, self.brier, self.log_loss = map(self._by_task, ("error", "brier", "log_loss"))

    # These cost more, so they wait until they are asked for.
    skill = cached_property(lambda self: self._by_task("skill"))
    auc = cached_property(lambda self: self._by_task("auc"))
    average_precision = cached_property(lambda self: self._by_task("average_precision"))
    scores = cached_property(lambda self: {v: own.scores() for v, own in self._by_view.items()})

    @property
    def forward_transfer(self) -> float:
        """The mean error that earlier tasks take off a task: single minus current."""
        return self._gain("single", "current")

    @property
    def backward_transfer(self) -> float:
        """The mean error that later tasks take off a task; negative means forgetting."""
        return self._gain("current", "past")

    def _by_task(self, name: str) -> dict[str, Floats]:
        return {view: own.by_period(name) for view, own in self._by_view.items()}

    def _gain(self, before: str, after: str) -> float:
        if before not in self.error or after not in self.error:
            raise ValueError(f"this needs the views {before!r} and {after!r}; got {[*self.error]}")
        return float(np.mean(self.error[before] - self.error[after]))

    def __repr__(self) -> str:
        figures = (self.error, self.brier, self.log_loss)
        means = [[view, *(f"{own[view].mean():.3f}" for own in figures)] for view in self.error]
        header = ["view", "error", "Brier", "log loss"]
        lines = [_verdict.tabulate(f"Means over {len(self.tasks)} tasks", [header, *means])]
        for name in ("forward", "backward"):
            with suppress(ValueError):  # its views were not measured
                lines.append(f"{name + ' transfer':18}{getattr(self, name + '_transfer'):+.3f}")
        title = f"On all {self.rows.sum():,} test rows, with 95% intervals"
        ranking = _verdict.tabulate(title, _verdict.ranking_table(self.scores, {}))
        return "\n".join([*lines, "", ranking])


def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    task: Any,
    *,
    split: Split | Sequence[Split] | None = None,
    views: Iterable[str] = _ALL_VIEWS,
    gap: int = 0,
    groups: Any = None,
    copies: str = "apart",
) -> Evaluation:
    """Learn a stream task by task, and test on rows that were held out of each.

    Args:
        estimator: Any classifier with `fit` and `predict`. Only copies of it are fitted. If its
            `fit` has a `task` parameter, every call gets `task=`, one label per row, and its
            `partial_fit`, if it has one, is given each task after the first. Any other
            estimator is fitted afresh on all the rows that a view allows.
        task: The task label of each row. If the estimator has an `every`, that groups them.
        split: By default `draw_split(task)`. Give rivals the same split. With a list of splits, a
            task's test rows are those of them all, and the intervals hold the luck of the draw too.
        views: Those to measure; see `Evaluation`.
        gap: By how many tasks labels come late. The view "next" does without those tasks.
        groups: The subject of each row. A test row does not count if its subject is learned from.
        copies: With "apart", neither does it if a copy is learned from. With "ignore" it does.
    """
    asked = {views} if isinstance(views, str) else set(views)
    if not asked or not asked <= set(_ALL_VIEWS):
        raise InputError(f"views must be some of {_ALL_VIEWS}; got {views!r}")
    gap, every = arguments.count("gap", gap, 0), getattr(estimator, "every", None)
    _check_estimator("estimator", estimator)
    data = Examples(X, y, task, groups, None)
    splits = [] if split is None else _stream.check_splits(split, len(data.y))
    if arguments.option("copies", copies, "apart", "ignore") == "apart":
        period = np.full(len(data.y), -1) if splits else _stream.read_tasks(task, every)[2]
        for one in splits:
            for j, rows in (*enumerate(one.train), *enumerate(one.test)):
                period[rows] = j
        try:
            cells = _stream.read_cells(X)[0]
        except (TypeError, ValueError):
            pass  # texts or images, which only the estimator can read
        else:
            data.join_copies(_stream.find_copies(cells, data.y, period))
    splits = splits or [draw_split(task, groups=data.subject, every=every)]
    splits = [_stream.drop_unfair_tests(one, data.subject, gap) for one in splits]
    chosen = [view for view in _ALL_VIEWS if view in asked]
    found, _ = _scoring.predict({"model": Refitted(estimator, data)}, splits, chosen, gap)
    return Evaluation(splits[0].tasks, {view: found[view]["model"] for view in chosen})


def _check_estimator(name: str, estimator: Any) -> None:
    if isinstance(estimator, type) or not all(hasattr(estimator, m) for m in ("fit", "predict")):
        raise TypeError(f"{name} must be an object with fit and predict; got {estimator!r}")


class Comparison:
    """What `compare` found. Print it, or show it in a notebook.

    Attributes:
        drifting: Whether the inputs, the class shares or the rule were found to change.
        changes: The same for each of "inputs", "class_shares" and "rule"; None with too few rows.
        leaks: The columns that give the label away, as `find_leaks` names them.
        scores: By view, the `Scores` of "model" and of each baseline.

    >>> s = imrc.datasets.synthetic_stream("abrupt", n_tasks=2, n=60, n_features=4)
    >>> imrc.evaluation.compare(imrc.IMRC(), s.X, s.y, s.task).changes
    {'inputs': False, 'class_shares': False, 'rule': True}
    """

    def __init__(self, result: Result) -> None:
        self._result, self.drifting = result, result["drifting"]
        self.changes = {part: result["changes"][part] for part in PARTS}
        self.leaks = [variable.label for variable in result["leaks"]]
        self.scores = copy.deepcopy(result["scores"])

    @property
    def verdict(self) -> dict[str, list[str]]:
        """For "predictable", "drift", "help" and "advice": a headline, and its reasons."""
        return copy.deepcopy(self._result["verdict"])

    def to_dict(self) -> dict[str, Any]:
        """The verdict and every figure, ready for JSON. A figure that is undefined is None."""
        shown = {key: own for key, own in self._result.items() if not key.startswith("_")}
        facts, model = _to_json(shown, shown["classes"]), self._result["_model"]
        # The model's own account of the periods that it learned is dear, and nothing else shows it.
        summary = iter(model.summary() if hasattr(model, "summary") else ())
        for period in facts["periods"]:
            own = next(summary, None) if period["rows"] else None
            period |= {k: _to_json(getattr(own, field, None)) for k, field in _SUMMARY.items()}
        return facts

    def to_html(self) -> str:
        """The report: one page that needs no other file, no script and no network."""
        return self._render(whole_page=True)

    def _repr_html_(self) -> str | None:
        with suppress(ImportError):  # a notebook then shows the text
            return self._render(whole_page=False)
        return None

    def _render(self, whole_page: bool) -> str:
        if missing := [name for name in ("jinja2", "matplotlib") if find_spec(name) is None]:
            raise ImportError(f'the report needs {missing[0]}: pip install "imrc-learn[plot]"')
        from ._report import render

        return render(self._result, whole_page)

    def __repr__(self) -> str:
        return _verdict.as_text(self._result)


def compare(
    model: Any,
    table: Any,
    y: Any,
    task: Any,
    baselines: Mapping[str, Any] | None = None,
    groups: Any = None,
    *,
    sample_weight: Any = None,
    gap: int = 0,
    seed: int = 0,
    title: str | None = None,
    label: str | None = None,
    period_name: Callable[[Any], str] | None = None,
    notices: Iterable[tuple[str, str]] = (),
    progress: _scoring.Progress | None = None,
) -> Comparison:
    """Test a table for drift, and a model against baselines on rows held out of each period.

    Args:
        model: An `AutoIMRC` or `IMRC`. Only copies of it are fitted. Its `every` makes the periods.
        baselines: Your own classifiers by name, refitted as in `evaluate`. Built in are guessing,
            the model on each period alone and on all rows pooled, and a logistic regression.
        groups: The subject of each row. A subject's rows stay on one side of every split, and count
            as one piece of evidence. Copies of a row are treated so in any case.
        sample_weight: Each row's say in fitting and in the figures. The drift tests count rows.
        gap: By how many periods labels come late. The next period is predicted without those.
        seed: Picks the held-out rows.
        title, label, period_name: The report's heading, its name for y, and a task label's text.
        notices: For the report and `to_dict`: pairs of "warning" or "note", and a text.
        progress: Called as `progress(steps, description, total)`, and returns the steps.
    """
    _check_estimator("model", model)
    gap, seed = arguments.count("gap", gap, 0), arguments.count("seed", seed, 0)
    told = [(arguments.option("level", level, "warning", "note"), text) for level, text in notices]
    data = SortedTable(table, y, task, groups, sample_weight, getattr(model, "every", None))
    if len(data.labels) < 2:
        only = quoted(data.labels[0])
        raise InputError(f"every label is {only}; a classifier needs two classes or more")
    contenders, names = _contenders(model, {} if baselines is None else baselines, data)
    if repeats := len(data.y) - len(np.unique(data.first_copy)):
        told.append(("note", f"found {counted(repeats, 'repeated row')}, and kept copies together"))
    for who, own in contenders.items():
        if data.weighted and isinstance(own, Refitted) and "sample_weight" not in own.accepts:
            told.append(("note", f"{quoted(who)} takes no sample_weight, and learned without"))
    periods = list(map(period_name, data.tasks)) if period_name else data.task_names
    own_name, published = getattr(y, "name", None), getattr(model, "variant", None) == "published"

    splits, scorable = _stream.choose_splits(data, gap, seed), len(periods) - 1 - gap
    found, models = _scoring.predict(contenders, splits, list(VIEWS), gap, progress, scorable)
    result = {
        "title": title,
        "method": "published" if published else _METHODS.get(names["model"], names["model"]),
        "contenders": names,
        "label": label or (own_name if isinstance(own_name, str) and own_name else None),
        "gap": gap,
        "splits": len(splits),
        "notices": [{"level": level, "text": str(text)} for level, text in told],
        **_describe_scores(data, found),
        **_describe_table(data, models, seed),
        "periods": _describe_periods(data, periods, splits[0], found),
        # The rows themselves are for the charts, and stay out of the JSON.
        "_data": data,
        "_predictions": found,
        "_model": models[0],
    }
    return Comparison({"verdict": _verdict.verdict(result), **result})


def _contenders(
    model: Any, baselines: Mapping[str, Any], data: SortedTable
) -> tuple[dict[str, Contender], dict[str, str]]:
    """Each contender by its key, and what the verdict calls it."""
    if not isinstance(baselines, Mapping) or not all(isinstance(name, str) for name in baselines):
        raise TypeError(f"baselines must map names to classifiers; got {baselines!r:.80}")
    model = _copy_with(model, max_tasks=None)  # the view "past" asks for every period
    # A model whose `drift` is 0 pools all tasks, and unlike a refit it learns each row only once.
    time = "unused" if hasattr(model, "drift") and hasattr(model, "partial_fit") else "hidden"
    logistic = "plain logistic" if "logistic" in baselines else "logistic"
    contenders = {
        "model": Refitted(model, data),
        "majority": Contender(data),
        "alone": Refitted(model, data, "hidden", alone=True, quiet=True),
        "pooled": Refitted(_copy_with(model, drift=0), data, time, quiet=True),
        logistic: Logistic(data),
    }
    if getattr(model, "every", None) is not None:  # the user's models get the same periods
        data = copy.copy(data)
        data.task = np.empty(len(data.task), data.tasks.dtype)
        data.task[data.source] = data.tasks[data.period]
    for name, estimator in baselines.items():
        if name in ("model", "plain logistic", *BASELINES):
            raise InputError(f"the name {name!r} is taken by a built-in contender; choose another")
        _check_estimator(f"baselines[{name!r}]", estimator)
        contenders[name] = Refitted(_copy_with(estimator, max_tasks=None), data)
    names = {"model": type(model).__name__, **BASELINES, logistic: "logistic regression"}
    return contenders, names | {name: name for name in baselines}


def _copy_with(estimator: Any, **settings: Any) -> Any:
    """A shallow copy, with those of these parameters changed that it has."""
    changed = copy.copy(estimator)
    for name, value in settings.items():
        if hasattr(changed, name):
            setattr(changed, name, value)
    return changed


def _describe_scores(data: SortedTable, found: dict[str, dict[str, Predictions]]) -> Result:
    scores = {view: {who: own.scores() for who, own in found[view].items()} for view in VIEWS}
    ahead, rivals = found["next"]["model"], list(found["next"])[1:]
    duels: Result = {view: {who: {} for who in rivals} for view in VIEWS}
    for view, who, measure in product(VIEWS, rivals, ("error", "skill")):
        duels[view][who][measure] = found[view]["model"].duel(found[view][who], measure)

    def against_best(view: str, measure: str) -> dict[str, Any] | None:
        own = [{"best_baseline": who, **d} for who in BASELINES if (d := duels[view][who][measure])]
        return min(own, key=lambda duel: duel["gain"], default=None)

    # A class is rare below 40% of an even share. Models then seldom predict it, and all err about
    # as often as guessing does.
    focus, share = str(data.labels[data.ranked[-1]]), float(np.mean(data.y == data.ranked[-1]))
    rare = share * len(data.labels) < 0.4
    tested_uncommon = ahead.rows["subject"][ahead.rows["y"] != data.commonest]
    return {
        "errors": {view: {who: s.error.value for who, s in scores[view].items()} for view in VIEWS},
        "scores": scores,
        "confusion": {view: scores[view]["model"].confusion.tolist() for view in VIEWS},
        "duels": duels,
        "comparison": {view: against_best(view, "error") for view in VIEWS},
        "skill_comparison": {view: against_best(view, "skill") for view in VIEWS},
        "other_models": {who: duels["next"][who] for who in rivals if who not in BASELINES},
        "judged_by": "skill" if rare and against_best("next", "skill") else "error",
        "rare_class": focus if rare else None,
        "rarest": {"name": focus, "share": share, "in_top_tenth": ahead.caught([0.1])[0]},
        "thresholds": ahead.by_threshold() if len(data.labels) == 2 else [],
        "held_out_rows": int(np.sum(ahead.rows["split"] == 0)),
        "tested_rows": len(ahead.rows["y"]),
        "tested_uncommon_subjects": len(np.unique(tested_uncommon)),
    }


def _describe_table(data: SortedTable, models: list[Any], seed: int) -> Result:
    drift = find_drift(data, seed)
    movement = drift.pop("movement")
    shares = [list(model.importance().values()) for model in models if hasattr(model, "importance")]
    importance = dict(enumerate(np.mean(shares, axis=0).tolist())) if shares else {}
    # A category that most rows fill, with a few rows to a level, may name people or devices.
    filled = [] if data.grouped else [v for v in data.variables if v.empty.mean() < 0.5]
    categories = [(v, len(v.levels)) for v in filled if v.levels]
    return drift | {
        "rows": len(data.y),
        "classes": list(map(str, data.labels)),
        "leaks": leaking(data.variables, data.y),
        "subject_columns": [v for v, size in categories if 1.5 <= np.sum(~v.empty) / size <= 20],
        "columns": [
            {
                "name": variable,
                "kind": variable.kind,
                "movement": movement[variable],
                "importance": importance.get(variable.position),
            }
            for variable in data.variables
        ],
    }


def _describe_periods(
    data: SortedTable, names: list[str], split: Split, found: dict[str, dict[str, Predictions]]
) -> list[Result]:
    scored = np.unique(found["next"]["model"].rows["period"]).tolist()
    errors: dict[int, Result] = {j: {view: {} for view in VIEWS} for j in scored}
    for view, who in product(VIEWS, found["next"]):
        for j, error in zip(scored, found[view][who].by_period("error"), strict=True):
            errors[j][view][who] = error
    periods, classes = [], list(map(str, data.labels))
    for j, rows in enumerate(arrays.groups(data.period)):
        shares = np.bincount(data.y[rows], minlength=len(classes)) / len(rows)
        own = {"period": str(names[j]), "rows": len(split.train[j]), "errors": errors.get(j)}
        periods.append(own | {"class_shares": dict(zip(classes, shares, strict=True))})
    return periods


def _to_json(value: Any, classes: Sequence[str] = ()) -> Any:
    """Programs read these keys: add new ones freely, but never rename one or change its meaning."""
    if isinstance(value, Scores):
        value = {key: own for key, own in value._asdict().items() if key != "confusion"}
        for key in ("recall", "precision"):
            value[key] = dict(zip(classes, value[key].values(), strict=True))
    if isinstance(value, Interval):
        return None if math.isnan(value.value) else value._asdict()
    if isinstance(value, dict):
        return {key: _to_json(own, classes) for key, own in value.items()}
    if isinstance(value, list):
        return [_to_json(own, classes) for own in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return str(value.label) if isinstance(value, Variable) else value
