"""The trees' loops against their twins, and what the forest and the boosted trees learn."""

import numpy as np
import pytest
from arrays import randoms
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from imrc import AutoIMRC, _reference
from imrc._auto import _trees
from imrc._auto.forest import Forest
from imrc._auto.sample import Sample


def arguments(random, rows, classes, width=40):
    """Of `grow`, for three trees on cells that are often equal."""
    table = (random.integers(-9, 10, (rows, width)) / 256).astype(np.float32)
    weights = random.choice([0.001, 0.7, 1, 100], rows).astype(np.float32)
    y, bags = random.integers(classes, size=rows), random.integers(rows + 1, size=(2, 3))
    return (
        table,
        random.random(width) < 0.3,
        y,
        weights,
        classes,
        *bags,
        int(random.integers(2**32)),
    )


@settings(max_examples=25)
@given(st.sampled_from([1, 3, 4, 9, 33, 90]), st.integers(1, 4), st.sampled_from([32, 45]), randoms)
def test_each_loop_equals_its_twin(rows, classes, width, random):
    table, _, y, weights, *_ = given = arguments(random, rows, classes, width)
    assert_array_equal(nodes := _trees.grow(*given), _reference.grow(*given))
    assert_array_equal(
        leaves := _trees.descend(table, nodes, 3), _reference.descend(table, nodes, 3)
    )
    counts, twin, weights = *np.zeros((2, len(nodes), classes)), weights.astype(float)
    _trees.tally(leaves, counts, y, weights)
    _reference.tally(leaves, twin, y, weights)
    assert_allclose(counts, twin, rtol=1e-12, atol=0)
    ballots = np.where(random.random(leaves.shape) < 0.3, -1, leaves), counts, y, weights
    assert_allclose(_trees.vote(*ballots), _reference.vote(*ballots), rtol=0, atol=1e-9)


@settings(max_examples=25)
@given(st.sampled_from([1, 9, 33, 150]), st.integers(2, 4), st.integers(0, 4), randoms)
def test_a_tree_of_steps_equals_its_twin(rows, classes, depth, random):
    table, is_code, *_, seed = arguments(random, rows, classes)
    derivatives = random.normal(size=(2, classes, rows)).astype(np.float32)
    derivatives[1] **= 2
    given = table, is_code, derivatives, depth, 12, 2.0, seed
    assert_array_equal(_trees.grow_steps(*given), _reference.grow_steps(*given))


def test_what_would_read_outside_an_array_is_refused():
    table, is_code, y, weights, *rest = given = arguments(np.random.default_rng(0), 30, 2)
    nodes, counts = _trees.grow(*given), np.zeros((2, 2))
    leaves = _trees.descend(table, nodes, 3)
    for call, message in [
        (lambda: _trees.grow(table[:, :31], is_code[:31], y, weights, *rest), "32 columns"),
        (lambda: _trees.grow(table, is_code, y + 1, weights, *rest), "y must hold"),
        (lambda: _trees.grow(*given[:5], [0], [31], 0), "sizes must hold"),
        (lambda: _trees.grow_steps(table, is_code, np.ones((2, 2, 29)), 3, 2, 1, 0), "derivatives"),
        (lambda: _trees.grow_steps(table, is_code, np.ones((2, 2, 30)), 3, 0, 1, 0), "fewest"),
        (lambda: _trees.descend(table[:, :1], nodes, 3), "columns that exist"),
        (lambda: _trees.descend(table, nodes[:3], 3), "columns that exist"),
        (lambda: _trees.tally(leaves, counts, y, weights), "leaves must lie"),
        (lambda: _trees.vote(leaves, counts, y, weights), "leaves must lie"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_rows_held_out_scores_do_not_depend_on_its_label():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(120, 3)), random.integers(3, size=120)
    state = AutoIMRC().fit(X, y, task=np.arange(120) // 40)._state
    sample, shares = Sample.take(state.history, range(3), state.method.settings), np.full(3, 1 / 3)
    forest, held_out = Forest.grow(sample, shares)
    assert_array_equal(forest.leave_one_out(sample), held_out)
    for row in (0, 57, 119):
        changed = sample[np.arange(120)]
        changed.y[row] = (changed.y[row] + 1) % 3
        scores = Forest.grow(changed, shares)[1]
        assert_allclose(scores[row], held_out[row], rtol=0, atol=1e-12)
        assert np.abs(scores - held_out).max() > 0.01


def test_the_forest_finds_a_sharp_corner_and_credits_its_columns():
    X = np.random.default_rng(0).random((2600, 8))
    y, task = (X[:, 0] > 0.4) & (X[:, 1] > 0.3) & (X[:, 2] < 0.7), np.arange(600) // 100
    model, smooth = (
        AutoIMRC(features=f).fit(X[:600], y[:600], task=task) for f in ("auto", "kernel")
    )
    errors = [np.mean((one.predict_proba(X[600:])[:, 1] - y[600:]) ** 2) for one in (model, smooth)]
    assert errors[0] < 0.8 * errors[1]
    assert model.summary().choices["forest"] > 0.5
    assert smooth.summary().choices["forest"] == 0
    effects = np.abs(model.explain(X[600:700]).values).mean(axis=(0, 2))
    assert effects[:3].min() > 5 * effects[3:].max()


def test_trees_find_a_rare_class_beyond_the_outer_knots():
    random = np.random.default_rng(0)
    X = random.lognormal(size=(12_000, 4))
    model = AutoIMRC().fit(X, X[:, 0] > np.quantile(X[:, 0], 0.998), task=np.arange(12_000) // 3000)
    rows = np.c_[np.quantile(X[:, 0], [0.9965, 0.9995]), np.ones((2, 3))]
    below, above = model.predict_proba(rows)[:, 1]
    assert below < 0.2
    assert above > 0.6


def without_boosting(monkeypatch):
    monkeypatch.setattr("imrc._auto.tuning._BOOSTING_RATE", 0)
    return AutoIMRC()


def squared_error(model, X, truth):
    return np.mean((model.predict_proba(X)[:, 1] - truth) ** 2)


def test_boosted_trees_learn_what_many_rows_show_and_credit_its_columns(monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(10_000, 12))
    effects = np.sign(np.sin(3 * X[:, :8]))
    truth = 1 / (1 + np.exp(1 - effects.sum(axis=1)))
    learned = X[:8000], (random.random(10_000) < truth)[:8000]
    model, plain = AutoIMRC().fit(*learned), without_boosting(monkeypatch).fit(*learned)
    rows = X[8000:], truth[8000:]
    assert squared_error(model, *rows) < 0.8 * squared_error(plain, *rows)
    assert model.summary().choices["boosted_trees"] > 10
    assert plain.summary().choices["boosted_trees"] == 0

    reasons = model.explain(X[:100])
    totals = reasons.base + reasons.values.sum(axis=1)
    assert_allclose(totals, model.decision_function(X[:100]), rtol=0, atol=1e-9)
    sizes = np.abs(reasons.values).mean(axis=(0, 2))
    assert sizes[:8].min() > 4 * sizes[8:].max()
    assert np.corrcoef(reasons.values[:, :8, 1].ravel(), effects[:100].ravel())[0, 1] > 0.85


@pytest.mark.parametrize("levels", [2, 6, 20])
def test_boosted_trees_cannot_read_a_label_from_its_held_out_logit(levels):
    """Equal rows differ in nothing else. Of noise, the best guess is the classes' shares."""
    random = np.random.default_rng(0)
    X, y = random.integers(levels, size=(4000, 2)), random.random(4000) < 0.3
    assert squared_error(AutoIMRC().fit(X, y), X, 0.3) < 0.03**2


@pytest.mark.parametrize("weight", [5, 50])
def test_heavy_later_rows_are_no_more_evidence_for_boosted_trees(weight, monkeypatch):
    random = np.random.default_rng(0)
    X, task = random.normal(size=(4000, 5)), np.arange(4000) // 500
    truth = 1 / (1 + np.exp(-X[:, 0]))
    given = {"task": task, "sample_weight": np.where(task == 7, weight, 1)}
    model = AutoIMRC().fit(X, y := random.random(4000) < truth, **given)
    plain = without_boosting(monkeypatch).fit(X, y, **given)
    assert squared_error(model, X, truth) < squared_error(plain, X, truth) + 0.001
