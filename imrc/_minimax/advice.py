"""The warnings with which `IMRC` says that a rule or a risk is of no use, and what to do."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays import Floats, spread
from .._errors import EmptyUncertaintySetWarning, warn
from .._learning.rule import decide

if TYPE_CHECKING:
    from .._learning.learner import Learner

# A rule is tried on up to 300 rows of the latest three tasks. On fewer than 20, even a sound rule
# may happen to give one class.
_TASKS_TRIED, _MOST_ROWS, _FEWEST_ROWS = 3, 300, 20
_UNLIKE_SCALES = 30  # features this many times larger or smaller than 1 defeat the solver's steps


def warn_of_no_risk(task: Any, X: Floats, tau: Floats) -> None:
    warn(
        EmptyUncertaintySetWarning(
            f"minimax_risk is NaN for task {task}: no distribution on its {len(X):,} rows has all "
            f"{tau.size:,} moments that were tracked from other tasks, so the uncertainty set is "
            "empty. The rule still classifies, and error_bound still bounds its error. A larger "
            'lambda0 widens the set, and with using="single" it is never empty'
        )
    )


def on_a_constant_rule(learner: "Learner", class_factors: Floats | None) -> str | None:
    """What to say if the latest rule gives one class to all recent rows, which have several.

    The robust variant does that only where it has found nothing better, which is no fault. But
    under 0-1 loss it then gives the other classes no chance for a `class_weight` to multiply.
    """
    history, last, settings = learner.history, len(learner.history) - 1, learner.settings
    is_robust = settings.variant == "robust"
    if is_robust and (class_factors is None or settings.loss == "log"):
        return None
    span = history.span(max(last - _TASKS_TRIED + 1, 0), last)
    rows = span.start + spread(span.stop - span.start, _MOST_ROWS)
    latest = history.batch(last).y
    if len(rows) < _FEWEST_ROWS or np.all(latest == latest[0]):
        return None
    rule: Any = learner.rule(last)
    for some in (rows[spread(len(rows), _FEWEST_ROWS)], rows):  # a few are quicker, and mostly do
        predicted = decide(rule, history.rows["X"][some], class_factors if is_robust else None)
        if np.any(predicted != predicted[0]):
            return None

    if is_robust:
        remedy = 'For class_weight to count, try loss="log"'
    elif settings.features == "linear" and not (
        1 / _UNLIKE_SCALES < (size := np.abs(rule.problem.X).max()) < _UNLIKE_SCALES
    ):
        remedy = f'The features reach {size:.3g}, so try features="standardized"'
    else:
        remedy = f"Try a smaller lambda0, such as {learner.choices()['lambda0'] / 10:g}"
    return (
        f"the rule of task {history.label(last)} is constant: it predicts "
        f"{history.classes.labels[predicted[0]]} for every recent row, although the task has "
        f"several classes. {remedy}, or use AutoIMRC, which also suits a rare class"
    )
