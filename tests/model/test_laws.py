"""A state machine: whatever else happens to a model, it equals one that only ever learned."""

import copy
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import get_ident

import inside
import numpy as np
import pytest
from arrays import randoms
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from numpy.testing import assert_allclose, assert_array_equal
from streams import answers, assert_same, blobs, pickled

import imrc
from imrc import IMRC, AutoIMRC
from imrc import _system as threads

PROBES = np.random.default_rng(0).normal(size=(5, 3))


def as_table(X):
    """The last column as text, with new levels far from 0, and gaps in two columns."""
    table = X.astype(object)
    table[:, 2] = [f"level {value:.0f}" for value in X[:, 2]]
    table[X[:, 0] > 1.5, 1:3] = None
    return table


KINDS = [
    (IMRC, {}),
    (IMRC, {"loss": "log", "backward_steps": None, "window": 3}),
    (IMRC, {"variant": "published", "max_iter": 60}),
    (IMRC, {"variant": "published", "max_iter": 60, "backward_steps": None, "window": 3}),
    (AutoIMRC, {}),
    (AutoIMRC, {"features": "linear", "drift": 0.1, "max_support": 20}),
]
pytestmark = pytest.mark.filterwarnings("ignore::imrc.ConstantRuleWarning")
counts = st.sampled_from([1, 2, 5, 14])


class Laws(RuleBasedStateMachine):
    @initialize(
        kind=st.sampled_from(KINDS),
        max_tasks=st.sampled_from([None, 3]),
        class_weight=st.sampled_from([None, "balanced", {7: 3.0}]),
        form=st.sampled_from([np.copy, as_table]),
        weighted=st.booleans(),
        random=randoms,
    )
    def start(self, kind, max_tasks, class_weight, form, weighted, random):
        self.build = lambda: kind[0](**kind[1], max_tasks=max_tasks, class_weight=class_weight)
        self.form, self.weights, self.probes = form, [0.5, 1, 6] if weighted else [1], form(PROBES)
        self.model, self.plain, self.random = self.build(), self.build(), random
        self.batches, self.labels, self.in_order = [], [7, 3], True
        self.learn(4, 0)

    def learn(self, n, task):
        y = self.random.choice(self.labels, n)
        X = self.random.normal(size=(n, 3)) + y[:, None] % 3
        X, w = self.form(X), self.random.choice(self.weights, n).astype(float)
        self.batches.append((X, y, np.full(n, task), w))
        self.plain.partial_fit(X, y, task=task, sample_weight=w)
        order = self.random.permutation(n)
        given = X[order], y[order], w[order]
        self.model.partial_fit(given[0], given[1], task=task, sample_weight=given[2])
        for array, original in zip(given, (X, y, w), strict=True):
            assert np.array_equal(array, original[order])
            array[:] = -1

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

    @rule(fault=st.sampled_from(["infinity", "width", "label", "task", "weight"]))
    def refused(self, fault):
        X, y, task = self.form(np.full((2, 3 + (fault == "width")), -9.0)), [99, 3], [90, 91]
        X[1, 0] = np.inf if fault == "infinity" else 1
        y[1], task[1] = "a" if fault == "label" else 3, "later" if fault == "task" else 91
        w = [1, -1 if fault == "weight" else 1]
        with pytest.raises(ValueError, match=r"row \d|features"):
            self.model.partial_fit(X, y, task=task, sample_weight=w)

    @rule(ahead=st.integers(0, 3))
    def explained_and_checked(self, ahead):
        model, task = self.model, self.model.tasks_[-1] + ahead
        reasons = model.explain(self.probes, task)
        scores = model.decision_function(self.probes, task=task)
        assert_allclose(reasons.base + reasons.values.sum(axis=1), scores, rtol=1e-5, atol=1e-5)
        assert sum(model.importance(task).values()) == pytest.approx(1, rel=1e-9, abs=0)
        assert model.predict_set(self.probes, task=task).any(axis=1).all()
        assert str(model.check(self.probes, task)) == str(self.plain.check(self.probes, task))
        assert 0 < model.error_bound(task, X=self.probes) <= 1
        assert 0 < model.error_bound(task, of_class=self.batches[-1][1][0]) <= 1

    @rule(ahead=st.integers(0, 9), using=st.sampled_from(["single", "forward", "all"]))
    def query(self, ahead, using):
        tasks = self.model.tasks_
        probabilities = self.model.predict_proba(self.form(PROBES * 1e6), task=tasks[-1] + ahead)
        assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-12, atol=0)
        assert self.model.task_model(self.random.choice(tasks), using).ess >= 1
        assert 0 < self.model.error_bound(tasks[0] + ahead) <= 1
        self.model.decision_function(self.probes)[:] = 0
        self.model.classes_[:] = self.model.tasks_[:] = 0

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
        X, y, task, w = map(np.concatenate, zip(*self.batches[::-1], strict=True))
        self.model.fit(X, y, task=task, sample_weight=w)

    @precondition(
        lambda self: getattr(self.model, "variant", "") == "published" and self.form is np.copy
    )
    @rule()
    def moments_are_exact(self):
        X, y, task, w = map(np.concatenate, zip(*self.batches, strict=True))
        for label in self.model.tasks_:
            own = task == label
            shares = (y[own, None] == self.model.classes_) * w[own, None] / w[own].sum()
            tau = self.model.task_model(label, "single").tau
            assert_allclose(tau[:, 1:], shares.T @ X[own], rtol=0, atol=1e-12)

    @invariant()
    def equals_the_plain_model(self):
        assert_same(copy.copy(self.model), pickled(self.plain), self.probes)
        assert_array_equal(self.model.predict(self.probes), self.plain.predict(self.probes))
        assert_array_equal(self.model.predict_set(self.probes), self.plain.predict_set(self.probes))


TestLaws = Laws.TestCase
# Shrinking a failure would take many minutes, and the steps that led to it are printed anyway.
TestLaws.settings = settings(max_examples=30, stateful_step_count=14, phases=[Phase.generate])


def test_threads_change_no_result(estimator):
    X, y, task = blobs(tasks=12, classes=3)
    model, threaded = (estimator(n_jobs=jobs).fit(X, y, task=task) for jobs in (None, 2))
    assert_array_equal(
        threaded.decision_function(X, task=task), model.decision_function(X, task=task)
    )
    assert threaded.summary() == model.summary()


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="only Linux can confine a process")
def test_all_processors_are_those_that_the_process_may_use(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {3})
    with threads.allowing(-1):
        assert set(threads.each(lambda _: get_ident(), range(8))) == {get_ident()}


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
