"""The methods that say why a row got its scores."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._model.rule import decide
from .._system import allowing
from .base import Stateful

if TYPE_CHECKING:
    from .._explanation.explanation import Explanation

_MOST_REASONS = 2**27  # rows × columns × classes: a gigabyte
_REASONS_AT_ONCE = 2**21  # so that working arrays stay small beside the result


class Explaining(Stateful):
    """The explanations are imported on first use, to keep the estimators' own import quick."""

    def importance(self, task: Any = None) -> dict[str | int, float]:
        """Each column's share in what moves the scores of one task's classifier. They sum to 1.

        A column goes by its name, or without one by its position. The shares say what the
        classifier uses, not whether it is right to: with nothing to learn they are noise.
        """
        from .._explanation.explanation import shares
        from .._explanation.importance import column_sizes

        state = self._fitted()
        with allowing(self.n_jobs):
            sizes = column_sizes(state, state.place(task))
        return shares(tuple(state.features.columns.labels), sizes)

    def explain(self, rows: Any, task: Any = None) -> "Explanation":
        """Split each row's scores among its columns. `task` is one label, or one for each row.

        `explain(rows).top()` gives each row's leading reasons for its predicted class.
        """
        from .._explanation.explanation import Explanation
        from .._explanation.reasons import reasons, rule_at

        state = self._fitted()
        features, labels = state.features, state.history.classes.labels
        cells = features.checked(rows)
        count, per_row = cells.shape[0], features.width * len(labels)
        if count * per_row > _MOST_REASONS:
            raise ValueError(
                f"explaining {count:,} rows takes {8e-9 * count * per_row:,.1f} GB; give at most "
                f"{_MOST_REASONS // per_row:,} rows at a time"
            )

        base, values = (
            np.empty((count, len(labels))),
            np.empty((count, features.width, len(labels))),
        )
        predicted, factors = np.empty(count, np.intp), self._class_weights(state)
        places = [(state.place(None), slice(None))] if task is None else state.places(task, count)
        step = _REASONS_AT_ONCE // per_row + 1
        with allowing(self.n_jobs):
            for place, members in places:
                positions = np.arange(count)[members]
                for some in (positions[i : i + step] for i in range(0, len(positions), step)):
                    base[some], values[some] = reasons(state, place, cells[some])
                    mapped = features.mapped(cells[some], state.width)
                    predicted[some] = decide(rule_at(state, place), mapped, factors)
        columns = tuple(features.columns.labels)
        return Explanation(columns, labels.copy(), labels[predicted], base, values)
