"""Ask of a table: can it be predicted, what is changing, does time help, and what next?"""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable, Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np

from .. import _arguments as parameters
from .._model import inside
from . import _tables
from ._drift import measure_drift
from ._facts import facts
from ._findings import Findings, Notice
from ._leaks import leaking
from ._learners import Copies, check_estimator
from ._scores import Scores
from ._stream import Stream
from ._trial import BASELINES, VIEWS, Progress, run_trial
from ._verdict import QUESTIONS, verdict
from ._words import counted, printable, quoted

_REPORT_NEEDS = ("jinja2", "matplotlib")
_LINE = 100  # characters


class Comparison:
    """What `compare` found. Print it, or show it in a notebook."""

    def __init__(self, findings: Findings) -> None:
        self._found = findings

    @property
    def drifting(self) -> bool:
        """Whether the inputs, the class shares or the rule were found to change."""
        return self._found.drift.found

    @property
    def changes(self) -> dict[str, bool | None]:
        """The same for each of "inputs", "class_shares" and "rule"; None with too few rows."""
        return self._found.drift.parts

    @property
    def leaks(self) -> list[str | int]:
        """The columns that give the label away, as `find_leaks` names them."""
        return [self._found.stream.columns[at].label for at in self._found.leaks]

    @property
    def verdict(self) -> dict[str, list[str]]:
        """For "predictable", "drift", "help" and "advice": a headline, and its reasons."""
        return verdict(self._found)

    @property
    def scores(self) -> dict[str, dict[str, Scores]]:
        """By view, and then by "model" or the name of a baseline."""
        trial = self._found.trial
        return {view: {who: trial.scores[view, who] for who in trial.names} for view in VIEWS}

    def to_dict(self) -> dict[str, Any]:
        """The verdict and every figure, ready for JSON. A figure that is undefined is None."""
        return facts(self._found, self.verdict)

    def to_html(self) -> str:
        """The report: one page that needs no other file, no script and no network."""
        if missing := [name for name in _REPORT_NEEDS if find_spec(name) is None]:
            raise ImportError(f'the report needs {missing[0]}: pip install "imrc-learn[plot]"')
        from ._report import render

        return render(self._found, self.verdict, "page.html")

    def _repr_html_(self) -> str | None:
        if not all(map(find_spec, _REPORT_NEEDS)):
            return None  # a notebook then shows the text
        from ._report import render

        return render(self._found, self.verdict, "report.html")

    def __repr__(self) -> str:
        blocks = [printable(self._found.scope)]
        for key, (headline, *sentences) in self.verdict.items():
            lines = [printable(f"{QUESTIONS[key]} {headline}")]
            lines += [
                textwrap.fill(printable(text), _LINE, initial_indent="  ", subsequent_indent="    ")
                for text in sentences
            ]
            blocks.append("\n".join(lines))
        return "\n\n".join([*blocks, *map(str, _tables.all_tables(self._found))])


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
    progress: Progress | None = None,
) -> Comparison:
    """Test a table for drift, and a model against baselines on rows held out of each period.

    The baselines are the majority class, the model on each period alone and on all rows pooled, a
    plain logistic regression, and yours.

    Args:
        model: An `AutoIMRC` or `IMRC`. Only copies of it are fitted. Its `every` makes the periods.
        table: The features of each row, as the model takes them.
        y: The class of each row.
        task: The task label of each row.
        baselines: Your own classifiers by name. Copies are refitted on the rows of `table` for each
            scored period, as in `evaluate`.
        groups: The subject of each row. A subject's rows stay on one side of every split, and count
            as one piece of evidence. Copies of a row are treated so in any case.
        sample_weight: Each row's say in fitting and in the figures. The drift tests count rows.
        gap: By how many periods labels come late. The next period is predicted without those.
        seed: Picks the held-out rows.
        title: The report's heading.
        label: What the report calls y. By default its `name`, if it has one.
        period_name: Gives the text for a task label.
        notices: For the report and `to_dict`: pairs of "warning" or "note", and a text.
        progress: Called as `progress(steps, description, total)`, and returns the steps.
    """
    check_estimator("model", model)
    baselines = _checked_baselines(baselines)
    gap, seed = parameters.count("gap", gap, 0), parameters.count("seed", seed, 0)
    given = [
        Notice(parameters.option("a notice's level", level, "warning", "note"), str(text))
        for level, text in notices
    ]
    every = getattr(model, "every", None)
    stream = Stream(table, y, task, every=every, groups=groups, sample_weight=sample_weight)
    if len(stream.classes) < 2:
        only = quoted(stream.classes.labels[0])
        raise ValueError(f"every label is {only}; a classifier needs two classes or more")
    axis, keys = stream.timeline.axis, stream.timeline.keys
    names = map(period_name, stream.timeline.labels) if period_name else map(axis.name, keys)

    found = Findings(
        period_names=[str(name) for name in names],
        stream=stream,
        trial=run_trial(model, baselines, stream, gap, seed, progress or _unshown),
        method_key=inside.method(model),
        drift=measure_drift(stream, seed),
        leaks=leaking(stream.columns, stream.classes.y),
        gap=gap,
        title=title,
        label=label or _name_of(y),
        notices=given + _own_notices(stream, baselines),
    )
    return Comparison(found)


def _checked_baselines(baselines: Mapping[str, Any] | None) -> dict[str, Any]:
    if baselines is None:
        return {}
    if not isinstance(baselines, Mapping) or not all(isinstance(name, str) for name in baselines):
        raise TypeError(
            f'baselines must map names to classifiers, as {{"mine": other}}; got {baselines!r:.80}'
        )
    for name, estimator in baselines.items():
        if name in ("model", "plain logistic", *BASELINES):
            raise ValueError(f"the name {name!r} is taken by a built-in contender; choose another")
        check_estimator(f"baselines[{name!r}]", estimator)
    return dict(baselines)


def _own_notices(stream: Stream, baselines: dict[str, Any]) -> list[Notice]:
    notes = []
    if repeats := len(stream.first_copy) - len(np.unique(stream.first_copy)):
        notes.append(f"found {counted(repeats, 'repeated row')}, and kept copies together")
    for name, estimator in baselines.items():
        data = stream.labelled
        if data.weight is not None and not Copies(estimator, data).takes_weight:
            notes.append(f"the baseline {quoted(name)} takes no sample_weight, and learned without")
    return [Notice("note", text) for text in notes]


def _name_of(column: Any) -> str | None:
    name = getattr(column, "name", None)
    return name if isinstance(name, str) and name else None


def _unshown(steps: Iterable[Any], description: str, total: int) -> Iterable[Any]:
    return steps
