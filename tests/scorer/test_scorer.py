"""The scoring file: what it answers, what it refuses, and what it gives away."""

import copy
import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import PolynomialFeatures
from streams import blobs, published

import imrc
from imrc import IMRC, AutoIMRC, InputError, ModelFileError, RandomFourierFeatures
from imrc._data.text import hash_words
from imrc._storage import container

FIXTURES = Path(__file__).parents[1] / "fixtures" / "scorers"
X, Y, TASK = blobs(n=20, classes=3)


def loans(size, seed):
    """A table whose risk no linear rule has, and its labels."""
    random = np.random.default_rng(seed)
    income, age = random.normal(size=(2, size))
    plan, late = random.choice(["basic", "plus", "family"], size), random.random(size) < 0.3
    log_odds = 2 * income * age + (plan == "plus") + 2 * late - 1.5
    words = random.choice([f"word{number}" for number in range(30)], (size, 6))
    table = pd.DataFrame(
        {
            "income": np.exp(10 + income / 2),
            "age": np.where(random.random(size) < 0.1, np.nan, 40 + 9 * age),
            "plan": plan,
            "note": [" ".join([*w, "arrears" * int(x)]) for w, x in zip(words, late, strict=True)],
        }
    )
    return table, np.where(random.logistic(size=size) < log_odds, "bad", "good")


TABLE, LABELS = loans(600, 0)
NEW, NEW_LABELS = loans(500, 1)
YEAR = np.repeat([2022, 2023, 2024], 200)
TABLE.loc[:3, ["plan", "note"]] = "Quasimodo's own", "call Esmeralda about it"
TABLE.loc[7, "income"] = 987654321.123


@pytest.fixture
def path(tmp_path):
    return tmp_path / "scorer.imrc"


def exported(model, path, task=None):
    model.export(path, task)
    return imrc.load(path)


@pytest.fixture(scope="module")
def auto(tmp_path_factory):
    """A model, and the file of its forecast."""
    model = AutoIMRC(threshold={"bad": 0.3}).fit(TABLE, LABELS, task=YEAR)
    model.metadata["owner"] = "risk"
    model.export(file := tmp_path_factory.mktemp("auto") / "scorer.imrc", 2025)
    return model, file


def test_a_network_answers_nearly_as_its_model(auto):
    model, scorer = auto[0], imrc.load(auto[1])
    assert container.read(auto[1])[1].content["parts"] == ["network", "words"]
    own, kept = model.predict_proba(NEW, task=2025)[:, 0], scorer.predict_proba(NEW)[:, 0]
    assert own.std() > 0.15
    assert np.abs(own - kept).mean() < 0.015
    assert_array_equal(scorer.predict(NEW) == "bad", kept >= 0.3)
    assert scorer.agreement == np.mean(scorer.predict(TABLE) == model.predict(TABLE, task=2025))
    assert (scorer.task, scorer.metadata) == (2025, {"owner": "risk"})
    assert scorer.error_bound() == model.error_bound(2025)


def test_its_reasons_sum_to_its_scores_and_follow_the_models(auto):
    scorer, rows = imrc.load(auto[1]), NEW[:60].assign(income=[None, *NEW["income"][1:60]])
    own, kept = auto[0].explain(rows, 2025), scorer.explain(rows)
    assert_allclose(kept.scores, scorer.decision_function(rows), rtol=0, atol=1e-7)
    assert_array_equal(kept.predicted, scorer.predict(rows))
    assert np.corrcoef(own.values.ravel(), kept.values.ravel())[0, 1] > 0.9
    for column in range(4):  # trees and a network share a weak column's interactions differently
        assert np.corrcoef(own.values[:, column, 0], kept.values[:, column, 0])[0, 1] > 0.6


def test_dicts_are_rows_and_a_row_is_answered_alike_in_any_company(auto):
    scorer = imrc.load(auto[1])
    records = json.loads(NEW.to_json(orient="records"))
    expected = scorer.predict_proba(records)
    assert_allclose(expected, scorer.predict_proba(NEW), rtol=0, atol=1e-8)
    assert_array_equal(scorer.predict_proba(records[300]), expected[[300]])
    assert scorer.predict_proba(NEW[:0]).shape == (0, 2)
    with pytest.raises(InputError, match="lacks 'age'"):
        scorer.predict({"income": 1, "plan": "plus", "note": ""})


@pytest.mark.parametrize(
    "model",
    [
        IMRC(),
        IMRC(loss="log", class_weight="balanced"),
        published(lambda0=0.01),
        AutoIMRC(features="linear"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("task", [2022, 2026])
def test_a_linear_rule_is_kept_exactly(model, task, path):
    """A third class comes only in the last year."""
    labels = np.where((YEAR == 2024) & (TABLE["age"] > 50), "retired", LABELS)
    model = copy.copy(model).fit(TABLE.drop(columns="note")[8:], labels[8:], task=YEAR[8:])
    scorer, rows = exported(model, path, task), NEW.assign(plan=["unknown", *NEW["plan"][1:]])
    for method in ("decision_function", "predict_proba"):
        expected = getattr(model, method)(rows, task=task)
        assert_allclose(getattr(scorer, method)(rows), expected, rtol=1e-9, atol=1e-4)
    assert_array_equal(scorer.predict(rows), model.predict(rows, task=task))
    apart = scorer.explain(rows).values - model.explain(rows, task).values  # by the typical row
    assert np.ptp(apart, axis=0).max() < 1e-4


def test_a_gap_that_was_never_met_is_averaged_over_as_in_the_model(path):
    model, rows = IMRC(loss="log").fit(X, Y, task=TASK), X * [np.nan, 1, 1]
    assert_allclose(exported(model, path).predict_proba(rows), model.predict_proba(rows), atol=0.03)


def test_transformers_go_with_it_as_with_a_saved_model(estimator, path):
    model = estimator(features=RandomFourierFeatures(n_components=9)).fit(X, Y, task=TASK)
    scorer = exported(model, path)
    assert_allclose(scorer.explain(X).values, model.explain(X).values, rtol=0, atol=1e-6)
    assert not np.isin(X, numbers_in(path)).any()
    model = estimator(features=PolynomialFeatures()).fit(X, Y, task=TASK)
    with pytest.raises(InputError, match="omit_transformer=True"):
        model.export(path)
    model.export(path, omit_transformer=True)
    scorer = imrc.load(path, features=model.features_)
    assert_allclose(scorer.predict_proba(X), model.predict_proba(X), rtol=0, atol=1e-6)


def test_levels_that_a_transformer_keeps_are_warned_of(path):
    model = IMRC(features=RandomFourierFeatures(n_components=9)).fit(TABLE[["plan"]], LABELS)
    with pytest.warns(UserWarning, match="every level of 'plan'"):
        model.export(path)


def test_sparse_rows_keep_only_their_common_columns(path):
    def wide(dense):
        return sparse.hstack([dense, sparse.csr_array((100, 5000))], format="csr")

    model = AutoIMRC().fit(wide(np.c_[X, np.arange(100) < 4]), Y, task=TASK)
    scorer, rows = exported(model, path), wide(np.c_[X, np.zeros(100)])
    assert container.read(path)[1].arrays["linear.columns"].tolist() == [0, 1, 2]
    assert_allclose(scorer.predict_proba(rows), model.predict_proba(rows), rtol=0, atol=1e-6)
    assert_allclose(scorer.explain(rows[:3]).scores, scorer.decision_function(rows[:3]), atol=1e-9)


def numbers_in(file):
    arrays = container.read(file)[1].arrays.values()
    return np.concatenate([array.ravel() for array in arrays if array.dtype.kind == "f"])


def secrets_in(file):
    """Which of the cells, the rare level and the rare word can be found in the bytes."""
    data, cells = file.read_bytes(), TABLE[["income", "age"]].stack().dropna().to_numpy()
    spellings = {
        "cell": [
            form for cell in cells for form in (cell.tobytes(), repr(float(cell)).encode()[:12])
        ],
        "level": [b"Quasimodo"],
        "word": [b"Esmeralda", hash_words("Esmeralda", "text")],
    }
    return {what for what, forms in spellings.items() if any(form in data for form in forms)}


@pytest.mark.filterwarnings("ignore::imrc.ConstantRuleWarning")
@pytest.mark.parametrize("make", [None, IMRC, partial(published, lambda0=0.01)])
def test_it_holds_no_cell_and_nothing_rare(make, auto, path):
    model, file = auto if make is None else (make().fit(TABLE, LABELS, task=YEAR), path)
    model.save(path)
    assert secrets_in(path) == {"cell", "level", "word"}
    if make is not None:
        model.export(file)
    assert secrets_in(file) == set()
    assert b"family" in file.read_bytes()
    numbers = numbers_in(file)
    assert not np.isin(TABLE[["income", "age"]].to_numpy(np.float32), numbers.astype("f4")).any()
    assert np.nanmax(np.abs(numbers)) < 1e6  # no knot shows the outlier
    # No NaN carries a text's digest in its payload. NumPy 1.26 may set the last bit.
    plain = np.array(np.nan).view("u8").item()
    assert set(numbers[np.isnan(numbers)].view("u8").tolist()) <= {plain, plain + 1}


def test_a_value_that_one_id_repeats_counts_once(path):
    table = pd.DataFrame({"x": X[:, 0], "name": np.where(np.arange(100) % 20, "usual", "Phoebus")})
    table.loc[table["name"] == "Phoebus", "x"] = 0.123456789
    for row_id, is_named in [(None, True), (np.arange(100) % 20, False)]:
        IMRC().fit(table, Y, task=TASK, row_id=row_id).export(path)
        assert (b"Phoebus" in path.read_bytes()) == is_named


def test_a_column_that_few_rows_fill_is_left_out(path):
    table = np.c_[X, np.where(np.arange(100) < 96, np.nan, 5000 + X[:, 0])]
    scorer = exported(IMRC().fit(table, Y, task=TASK), path)
    assert np.nanmax(np.abs(numbers_in(path))) < 100
    assert scorer.score(table, Y) > 0.9


def test_a_file_that_departs_from_its_model_is_warned_of(path):
    names = pd.DataFrame({"name": [f"name {row % 16}" for row in range(64)]})
    with pytest.warns(UserWarning, match="on only 50%"):
        AutoIMRC().fit(names, np.arange(64) % 2, row_id=np.arange(64)).export(path)


def test_reasons_do_not_count_from_a_single_row(path):
    """The published variant's own compare with the mean of the task's rows."""
    model = published().fit(X[:81], Y[:81], task=TASK[:81])
    assert not model.explain(X[[80]]).values.any()
    assert np.abs(exported(model, path).explain(X[[80]]).values).max() > 0.1


def test_too_few_rows_are_refused(path):
    with pytest.raises(InputError, match=r"needs 20 rows.*learned 19"):
        IMRC().fit(X[:19], Y[:19]).export(path)
    assert not path.exists()


@pytest.mark.parametrize(
    ("labels", "every", "task", "name"),
    [
        (np.datetime64("2023-01-15") + 91 * TASK, "quarter", "2024-05-01", "2024-Q2"),
        (np.array([f"wave {number}" for number in TASK]), None, "wave 9", "wave 9"),
        (pd.period_range("2023-01", periods=5, freq="M")[TASK], None, None, "2023-05"),
        (TASK / 2, None, np.float64(1.25), 1.25),
    ],
)
def test_it_names_its_task(labels, every, task, name, path):
    assert exported(IMRC(every=every).fit(X, Y, task=labels), path, task).task == name


def test_it_refuses_to_learn_or_to_change_and_says_why(auto):
    scorer = imrc.load(auto[1])
    for method in ("fit", "partial_fit", "forget", "set_params", "check", "predict_set"):
        with pytest.raises(InputError, match=r"scoring file.*no training rows"):
            getattr(scorer, method)(NEW, NEW_LABELS)
    with pytest.raises(InputError, match="export that again"):
        scorer.threshold = 0.5
    with pytest.raises(InputError, match="leave out task="):
        scorer.predict(NEW, task=2022)
    with pytest.raises(InputError, match="only the 95% bound"):
        scorer.error_bound(confidence=0.5)


def test_a_damaged_file_is_refused(auto, path):
    data, (content, arrays) = auto[1].read_bytes(), container.read(auto[1])[1]
    for damaged, match in [(data[:-9], "truncated"), (data[:-99] + bytes(99), "checksum")]:
        path.write_bytes(damaged)
        with pytest.raises(ModelFileError, match=match):
            imrc.load(path)
    forged = [({**content, key: [[]]}, arrays) for key in content]
    for name, array in arrays.items():
        others = {key: value for key, value in arrays.items() if key != name}
        forged += [(content, others | {name: array[..., 1:]})]
        forged += [(content, others)] * (name != "decision.thresholds")
    for contents in forged:
        container.write(path, container.Contents(*contents))
        with pytest.raises(ModelFileError, match=r"scorer\.imrc"):
            imrc.load(path)


@pytest.mark.parametrize("name", ["auto", "robust", "published"])
def test_files_of_the_first_release_answer_as_they_did(name):
    scorer = imrc.load(FIXTURES / f"{name}.imrc")
    then = json.loads((FIXTURES / "answers.json").read_text())
    assert_allclose(scorer.predict_proba(then["X"]), then[name], rtol=0, atol=1e-9)
