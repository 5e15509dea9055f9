"""The warnings with which `IMRC` says that the published method has broken down, and what to do."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._builds import core
from .._util.arrays import Floats, spread
from .._util.errors import EmptyUncertaintySetWarning, warn

if TYPE_CHECKING:
    from .._learning.learner import Learner

# A rule is tried on up to 300 rows of the latest three tasks. On fewer than 20, even a sound rule
# may happen to give one class.
_TASKS_TRIED, _MOST_ROWS, _FEWEST_ROWS = 3, 300, 20
_UNLIKE_SCALES = 30  # features this many times larger or smaller than 1 defeat the solver's steps


def warn_of_no_risk(task: Any, X: Floats, tau: Floats) -> None:
    warn(
        f"minimax_risk is NaN for task {task}: no distribution on its {len(X):,} rows has all "
        f"{tau.size:,} moments that were tracked from other tasks, so the uncertainty set is "
        "empty. The rule still classifies, and error_bound still bounds its error. A larger "
        'lambda0 widens the set, and with using="single" it is never empty',
        EmptyUncertaintySetWarning,
    )


def on_a_constant_rule(learner: "Learner") -> str | None:
    """What to say if the latest rule gives one class to all recent rows, which have several."""
    history, last = learner.history, len(learner.history) - 1
    span = history.span(max(last - _TASKS_TRIED + 1, 0), last)
    rows = span.start + spread(span.stop - span.start, _MOST_ROWS)
    latest = history.batch(last).y
    if len(rows) < _FEWEST_ROWS or np.all(latest == latest[0]):
        return None
    rule: Any = learner.rule(last)
    predicted = core.best_class(rule.scores(history.rows["X"][rows]))
    if np.any(predicted != predicted[0]):
        return None

    size = np.abs(rule.problem.X).max()
    if learner.settings.features == "linear" and not 1 / _UNLIKE_SCALES < size < _UNLIKE_SCALES:
        remedy = f'The features reach {size:.3g}, so try features="standardized"'
    else:
        remedy = f"Try a smaller lambda0, such as {learner.settings.lambda0 / 10:g}"
    return (
        f"the rule of task {history.label(last)} is constant: it predicts "
        f"{history.classes.labels[predicted[0]]} for every recent row, although the task has "
        f"several classes. {remedy}, or use AutoIMRC, which also suits a rare class"
    )
