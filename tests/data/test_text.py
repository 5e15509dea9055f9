"""Free text and identifiers: which columns are hashed, what is learned, and what is kept."""

import pickle
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest

import imrc
from imrc import IMRC, AutoIMRC
from imrc._data.bags import as_cells
from imrc._data.text import MOST_WORDS, hash_words
from imrc._minimax.robust import Pool
from imrc._model import words
from imrc._model.words import WordCounts

FILLER = [f"word{i}" for i in range(60)]
both = pytest.mark.parametrize("estimator", [AutoIMRC, partial(IMRC, loss="log")])


def notes(n, seed=0, cues=("refund", "thanks"), filler=FILLER, space=" "):
    """A table in which one word of each note gives the class away."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    texts = [space.join(rng.permutation([cues[c], *rng.choice(filler, 6)])) for c in y]
    return pd.DataFrame({"x": rng.normal(size=n), "note": texts}), y


def kind(model, column=-1):
    columns = model._fitted().features.columns
    return columns.kind(column % columns.width)


def saved(model, tmp_path):
    model.save(path := tmp_path / "model.imrc")
    return path.read_bytes()


X, Y = notes(120)
NEW, NEW_Y = notes(60, seed=1)
TASK = np.arange(120) // 30
# The first notes come in the second task, and look like the levels of a category until the third.
LATE = X.assign(note=X.note.where(X.index >= 60, None).mask(X.index.isin([35, 36, 37]), "ok"))


@both
def test_words_are_learned_and_credited(estimator):
    model = estimator().fit(X, Y, task=TASK)
    assert model.score(NEW, NEW_Y) > 0.95
    assert model.importance()["note"] > 0.8
    explanation = model.explain(NEW)
    np.testing.assert_allclose(explanation.scores, model.decision_function(NEW), rtol=0, atol=1e-9)
    assert explanation.top(1)[0][0].value == NEW.note[0]
    shouted = NEW.assign(note=NEW.note.str.upper())
    assert np.array_equal(model.predict_proba(pl.from_pandas(shouted)), model.predict_proba(NEW))


@both
def test_a_rule_lists_what_its_words_add(estimator):
    state = estimator().fit(X, Y, task=TASK)._fitted()
    rule, rows = state.rule(state.last), state.mapped(NEW.assign(x=0.0))
    rest = rule.scores(rows) - rule.words[0].scores(rows)
    np.testing.assert_allclose(np.ptp(rest, axis=0), 0, rtol=0, atol=1e-9)


@both
def test_useless_text_is_not_trusted(estimator):
    labels = np.random.default_rng(5).permutation(Y)
    model = estimator().fit(X, labels, task=TASK)
    assert np.abs(model.predict_proba(NEW) - 0.5).mean() < 0.1
    assert model.error_bound() > 0.45


@pytest.mark.parametrize(
    ("cues", "filler", "space"),
    [
        (("退款", "谢谢"), [chr(0x4E00 + i) * 2 for i in range(60)], ""),
        (("किताब", "कातिब"), [f"शब्द{i}" for i in range(60)], " "),  # the same consonants
        (("👍", "👎"), FILLER, " "),
    ],
)
def test_other_scripts(cues, filler, space):
    model = AutoIMRC().fit(*notes(80, 0, cues, filler, space))
    assert model.score(*notes(40, 1, cues, filler, space)) > 0.95


def test_hashes_are_fixed_and_few():
    assert np.frombuffer(hash_words("123456789", "text"), "<u4") == [0xCBF43926]  # CRC-32's check
    assert hash_words("Ｌate, late fee", "text") == hash_words("fee,LATE", "text")
    assert hash_words("“it’s”", "text") == hash_words('"it\'s"', "text")
    assert len(hash_words(" ".join(map(str, range(5000))), "text")) == 4 * MOST_WORDS


@pytest.mark.parametrize("estimator", [AutoIMRC, IMRC, partial(IMRC, variant="published")])
@pytest.mark.parametrize("table", [X, LATE], ids=["at once", "late"])
@pytest.mark.filterwarnings("ignore::imrc.ConstantRuleWarning", "ignore:the published variant")
def test_every_route_gives_one_file_without_text(estimator, table, tmp_path):
    whole = saved(estimator().fit(table, Y, task=TASK, row_id=X.index), tmp_path)
    assert not any(word in whole for word in (b"word", b"refund", b'"ok"'))

    model = estimator()
    for task in range(4):
        rows = np.flatnonzero(task == TASK)[::-1]
        model.partial_fit(table.iloc[rows], Y[rows], task=task, row_id=rows)
        saved(model, tmp_path)
        model = pickle.loads(pickle.dumps(imrc.load(tmp_path / "model.imrc")))
    assert saved(model, tmp_path) == whole

    model.partial_fit(table[60:], Y[60:], task=TASK[60:], row_id=X.index[60:])
    assert saved(model, tmp_path) == whole
    model.partial_fit(NEW[:3], NEW_Y[:3], task=1, row_id=[-1, -2, -3]).forget(row_id=[-1, -2, -3])
    assert saved(model, tmp_path) == whole


def test_the_published_variant_says_that_it_reads_no_words():
    with pytest.warns(UserWarning, match="learns nothing from free text"):
        IMRC(variant="published").fit(X.assign(x=X.x + 3 * Y), Y)


def test_thirty_short_notes_show_text_and_copies_do_not_hide_it():
    assert kind(AutoIMRC().fit(pd.concat([X[:30]] * 2), np.tile(Y[:30], 2))) == "text"


def test_long_names_that_all_differ_in_a_small_first_task_stay_levels():
    table, task = X.assign(note=np.resize(X.note[:25], 120)), np.arange(120) // 10
    model, declared = (
        AutoIMRC().fit(given, Y, task=task) for given in (table, table.astype({"note": "category"}))
    )
    assert np.array_equal(model.predict_proba(table), declared.predict_proba(table))


def test_notes_that_are_too_few_to_tell_do_not_mislead():
    table, new = X.assign(x=X.x + 2 * Y)[:25], NEW.assign(x=NEW.x + 2 * NEW_Y)
    model, without = (AutoIMRC().fit(given, Y[:25]) for given in (table, table[["x"]]))
    assert kind(model) == "category"
    assert np.abs(model.predict_proba(new) - without.predict_proba(new)).mean() < 0.05


def test_late_rows_and_new_columns_may_bring_the_text():
    model = AutoIMRC().fit(X[["x"]], Y, task=TASK)
    model.partial_fit(X, Y, task=TASK, add_columns="note")
    assert len(model._fitted().history.rows) == len(X)
    assert model.score(NEW, NEW_Y) > 0.95


def test_a_column_that_begins_late_is_soon_trusted():
    table, y = notes(520)
    table.loc[10:479, "note"] = None
    assert AutoIMRC().fit(table, y, task=np.arange(520) // 10).score(NEW, NEW_Y) > 0.9


def test_forgotten_tasks_take_their_words_along():
    model = AutoIMRC(max_tasks=2).fit(X, Y, task=np.maximum(np.arange(120) // 5, 5))
    assert kind(model) == "text"
    assert len(model._fitted().history.rows["X"].bags) <= 40
    assert len(pickle.loads(pickle.dumps(model))._fitted().history.rows["X"].bags) == 10


def test_a_transformer_gets_no_text(tmp_path):
    model = AutoIMRC(features=imrc.RandomFourierFeatures()).fit(X, Y, task=TASK)
    assert b"word" not in saved(model, tmp_path)
    assert imrc.load(tmp_path / "model.imrc").importance()["note"] == 0


@pytest.mark.parametrize(
    "levels",
    [
        ["Married, spouse absent", "Married, spouse present", "Never married", "Widowed"],
        [f"Native Hawaiian or Other Pacific Islander {i}" for i in range(6)],
        [f"North Town{i} Rovers" for i in range(350)],
    ],
)
def test_categories_stay_categories(levels):
    table = pd.DataFrame({"x": X.x, "c": np.random.default_rng(0).choice(levels, len(X))})
    assert kind(IMRC().fit(table, Y, task=np.arange(120) // 10)) == "category"


@pytest.mark.parametrize(
    ("name", "values", "declared"),
    [
        ("ref", [f"A-{i * 7}" for i in range(120)], "category"),
        ("customerId", 10**6 + 37 * np.arange(120), float),
    ],
)
def test_identifiers_are_left_out_unless_their_type_says_otherwise(
    name, values, declared, tmp_path
):
    table = pd.DataFrame({"x": X.x + Y, name: values})
    with pytest.warns(UserWarning, match=f"'{name}' holds identifiers"):
        model = AutoIMRC().fit(table, Y, task=TASK)
    assert b"A-7" not in saved(model, tmp_path)
    assert model.importance()[name] == 0
    assert kind(IMRC().fit(table.astype({name: declared}), Y, task=TASK)) != "identifier"


def test_long_names_that_come_once_a_task_may_be_declared_levels():
    table = pd.DataFrame({"x": X.x + Y, "name": X.note[:30].tolist() * 4})
    with pytest.warns(UserWarning, match="'name' was taken for free text.* categorical type"):
        IMRC().fit(table, Y, task=TASK)
    model = IMRC().fit(table.astype({"name": "category"}), Y, task=TASK)
    assert kind(model) == kind(model.forget(task=0)) == "category"


def test_identifiers_that_return_are_learned():
    stores = pd.DataFrame({"store": [f"s{i}" for i in range(120)]})
    with pytest.warns(UserWarning, match="identifiers"):
        model = AutoIMRC().fit(pd.concat([stores] * 4), np.tile(Y, 4), task=np.arange(480) // 120)
    assert model.score(stores, Y) > 0.95


@pytest.mark.parametrize("most_counts", [2**20, 40])
def test_leaving_one_out_equals_counting_without_the_row(most_counts, monkeypatch):
    monkeypatch.setattr(words, "_MOST_COUNTS", most_counts)
    cells = as_cells([hash_words(text, "text") for text in X.note[:39]] + [b""])[:, None]
    w = np.random.default_rng(0).uniform(0.5, 2, 40)

    def sample(rows):
        return Pool(cells[rows], Y[:40][rows], w[rows], 2, np.zeros(1, bool), 0.0)

    counts = WordCounts.of(0, sample(slice(20)), 2).extend(sample(slice(20, 40)))
    assert len(counts.hashes) <= most_counts // 2
    cue = counts.hashes == np.frombuffer(hash_words("refund", "text"), "<u4")
    np.testing.assert_allclose(counts.counts[:, cue].T, [[w[:39] @ (1 - Y[:39]), 0]], rtol=1e-12)
    for row in (0, 25, 39) if most_counts > 40 else ():
        others = WordCounts.of(0, sample(np.arange(40) != row), 2).effects()
        left_out = counts.leave_one_out(sample([row]))
        np.testing.assert_allclose(left_out, others.scores(cells[[row]]), rtol=0, atol=1e-12)


def test_long_names_that_return_are_learned_as_levels_even_once_hashed():
    """Each name is three of ten words, which say little one by one."""
    names = np.array([" ".join(three) for three in combinations(FILLER[:10], 3)])
    is_good = np.random.default_rng(0).permutation(120) < 60
    shop, task = np.arange(960) % 120, np.arange(960) // 120
    model = AutoIMRC().fit(pd.DataFrame({"shop": names[shop]}), is_good[shop], task=task)
    assert kind(model) == "text"
    assert model.score(pd.DataFrame({"shop": names}), is_good) > 0.9
