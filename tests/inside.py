"""What tests read from a model's state."""

from collections import namedtuple

import numpy as np

from imrc._data.history import Batch

Column = namedtuple("Column", "name kind levels")


def columns(model):
    known = model._state.features.columns
    return [
        Column(name, known.kind(j), tuple(known.levels.get(j, ())))
        for j, name in enumerate(known.labels)
    ]


def held(model, position=None):
    """The rows of one task, or of all, with their labels and with the task's position as key."""
    history = model._state.history
    every = np.arange(len(history.rows))
    rows = every if position is None else every[history.span(position, position)]
    batch = Batch(history.tasks_of(rows), *(history.rows[n][rows] for n in Batch._fields[1:]))
    return batch._replace(y=history.classes.labels[history.classes.columns[batch.y]])


def task_names(model):
    history = model._state.history
    return [history.axis.name(key) for key in history.keys]


def steps_ahead(model, task):
    history = model._state.history
    return history.steps(len(history) - 1, history.axis.locate(task, None)).tolist()
