"""Small streams, and comparisons of what two models answer."""

import pickle
from functools import partial

import numpy as np
from numpy.testing import assert_array_equal

from imrc import IMRC

published = partial(IMRC, variant="published")


def blobs(tasks=5, n=12, d=3, classes=2, seed=0):
    """X, y and task: well separated classes, each in every task, that move a little."""
    random = np.random.default_rng(seed)
    task, y = np.repeat(np.arange(tasks), n), np.tile(np.arange(n) % classes, tasks)
    X = random.normal(size=(len(y), d)) / 2 + 0.02 * task[:, None]
    X[:, 0] += 2 * np.cos(2 * np.pi * y / classes)
    X[:, 1] += 2 * np.sin(2 * np.pi * y / classes)
    return X, y, task


def customers(tasks=5, n=20, seed=0):
    """A pandas table with text, a boolean, a date and gaps; y; and task."""
    import pandas as pd

    random, size = np.random.default_rng(seed), tasks * n
    y = np.arange(size) % 2
    plans = np.where(random.random(size) < 0.7, y, 2)
    table = pd.DataFrame(
        {
            "spend": random.normal(size=size) + 2 * y,
            "visits": random.integers(4, size=size),
            "plan": np.array(["basic", "plus", "family"])[plans],
            "town": [f"town {number}" for number in random.geometric(0.25, size)],
            "member": random.random(size) < 0.5,
            "joined": np.datetime64("2000-01-01") + random.integers(700, size=size),
        }
    )
    for name in ("spend", "town", "joined"):
        table[name] = table[name].mask(random.random(size) < 0.1)
    return table, y, np.repeat(np.arange(tasks), n)


def task_by_task(model, X, y, task):
    for label in np.unique(task):
        model.partial_fit(X[task == label], y[task == label], task=label)
    return model


def answers(model, X):
    """Scores for every held task and for a forecast, where tasks are numbers."""
    return np.array(
        [model.decision_function(X, task=t) for t in [*model.tasks_, model.tasks_[-1] + 2]]
    )


def assert_same(model, other, X):
    assert_array_equal(model.classes_, other.classes_)
    assert_array_equal(model.tasks_, other.tasks_)
    assert_array_equal(answers(model, X), answers(other, X))
    assert model.mean_error_bound() == other.mean_error_bound()


def pickled(model):
    return pickle.loads(pickle.dumps(model))
