"""A state machine: whatever else happens to a model, it equals one that only ever learned."""

import copy
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from arrays import randoms
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from numpy.testing import assert_allclose, assert_array_equal
from streams import answers, assert_same, blobs, pickled

import imrc
from imrc import IMRC, AutoIMRC
from imrc._model import inside

PROBES = np.random.default_rng(0).normal(size=(5, 3))
KINDS = [
    (IMRC, {"max_iter": 60}),
    (IMRC, {"max_iter": 60, "backward_steps": None, "window": 3}),
    (AutoIMRC, {}),
    (AutoIMRC, {"features": "linear", "drift": 0.1, "max_support": 20}),
]
counts = st.sampled_from([1, 2, 5, 14])


class Laws(RuleBasedStateMachine):
    @initialize(kind=st.sampled_from(KINDS), max_tasks=st.sampled_from([None, 3]), random=randoms)
    def start(self, kind, max_tasks, random):
        self.build = lambda: kind[0](**kind[1], max_tasks=max_tasks)
        self.model, self.plain, self.random = self.build(), self.build(), random
        self.batches, self.labels, self.in_order = [], [7, 3], True
        self.learn(4, 0)

    def learn(self, n, task):
        y = self.random.choice(self.labels, n)
        X = self.random.normal(size=(n, 3)) + y[:, None] % 3
        self.batches.append((X, y, np.full(n, task)))
        self.plain.partial_fit(X, y, task=task)
        given = X.copy(), y.copy()
        self.model.partial_fit(*given, task=task)
        assert np.array_equal(given[0], X)
        given[0][:], given[1][:] = np.nan, -1

    @rule(n=counts, gap=st.sampled_from([1, 1, 4]))
    def next_task(self, n, gap):
        self.learn(n, self.model.tasks_[-1] + gap)

    @rule(n=counts)
    def late_rows(self, n):
        tasks, self.in_order = self.model.tasks_, False
        earliest = tasks[0] - (self.model.max_tasks is None)
        self.learn(n, self.random.integers(earliest, tasks[-1] + 1))

    @rule()
    def new_class(self):
        self.labels.append(self.random.integers(10))

    @rule(fault=st.sampled_from(["infinity", "width", "label", "task"]))
    def refused(self, fault):
        X, y, task = np.ones((2, 3 + (fault == "width"))), [99, 3], [90, 91]
        X[1, 1] = np.inf if fault == "infinity" else 1
        y[1], task[1] = "a" if fault == "label" else 3, "later" if fault == "task" else 91
        with pytest.raises(ValueError, match=r"row \d|features"):
            self.model.partial_fit(X, y, task=task)

    @rule(ahead=st.integers(0, 9), using=st.sampled_from(["single", "forward", "all"]))
    def query(self, ahead, using):
        tasks = self.model.tasks_
        probabilities = self.model.predict_proba(PROBES * 1e6, task=tasks[-1] + ahead)
        assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-12, atol=0)
        assert self.model.task_model(self.random.choice(tasks), using).ess >= 1
        assert 0 < self.model.error_bound(tasks[0] + ahead) <= 1
        self.model.decision_function(PROBES)[:] = self.model.classes_[:] = self.model.tasks_[:] = 0

    @rule(how=st.sampled_from([pickled, copy.deepcopy]))
    def copied(self, how):
        self.model = how(self.model)

    @rule()
    def saved_and_loaded(self):
        with tempfile.TemporaryDirectory() as folder:
            self.model.save(Path(folder, "model.imrc"))
            self.model = imrc.load(Path(folder, "model.imrc"))

    @precondition(lambda self: self.in_order)
    @rule()
    def fitted_at_once(self):
        X, y, task = map(np.concatenate, zip(*self.batches[::-1], strict=True))
        self.model.fit(X, y, task=task)

    @precondition(lambda self: isinstance(self.model, IMRC))
    @rule()
    def moments_are_exact(self):
        X, y, task = map(np.concatenate, zip(*self.batches, strict=True))
        for label in self.model.tasks_:
            one_hot = y[task == label, None] == self.model.classes_
            tau = self.model.task_model(label, "single").tau
            assert_allclose(
                tau[:, 1:], one_hot.T @ X[task == label] / len(one_hot), rtol=0, atol=1e-12
            )

    @invariant()
    def equals_the_plain_model(self):
        assert_same(copy.copy(self.model), pickled(self.plain), PROBES)


TestLaws = Laws.TestCase
TestLaws.settings = settings(max_examples=40, stateful_step_count=20)


def test_threads_change_no_result(estimator):
    X, y, task = blobs(tasks=12, classes=3)
    model, threaded = (estimator(n_jobs=jobs).fit(X, y, task=task) for jobs in (None, 2))
    assert_array_equal(
        threaded.decision_function(X, task=task), model.decision_function(X, task=task)
    )
    assert threaded.summary() == model.summary()


def test_many_threads_may_predict_at_once(estimator):
    X, y, task = blobs(tasks=12)
    model = estimator().fit(X, y, task=task)
    expected = answers(pickled(model), X)
    with ThreadPoolExecutor(8) as pool:
        for found in pool.map(lambda _: answers(model, X), range(16)):
            assert_array_equal(found, expected)


def test_a_task_model_stays_as_it_was(estimator):
    X, y, task = blobs()
    model = estimator().fit(X, y, task=task)
    rule = model.task_model(2)
    before = rule.decision_function(X)
    model.partial_fit(X, 1 - y, task=task)
    assert_array_equal(rule.decision_function(X), before)
    assert not np.array_equal(model.decision_function(X, task=2), before)


def test_threads_that_learn_at_once_lose_nothing(estimator):
    X, y, task = blobs(tasks=16)
    model = estimator()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda t: model.partial_fit(X[task == t], y[task == t]), range(16)))
    assert model.tasks_.tolist() == list(range(16))
    assert sorted(inside.held(model).X[:, 0]) == sorted(X[:, 0])
