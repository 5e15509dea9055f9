"""Model files: whole round trips, files of every format version, and damage."""

import errno
import json
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import inside
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import PolynomialFeatures
from streams import assert_same, blobs, customers

import imrc
from imrc import AutoIMRC, ModelFileError, RandomFourierFeatures
from imrc._storage import container

X, Y, TASK = blobs()
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.imrc"


def reloaded(model, path):
    model.save(path)
    return imrc.load(path)


@pytest.mark.parametrize(
    "settings",
    [{}, {"features": RandomFourierFeatures(n_components=20)}, {"max_tasks": 2, "n_jobs": 2}],
)
def test_a_loaded_model_goes_on_as_the_original(estimator, settings, path):
    model = estimator(**settings).fit(
        pd.DataFrame(X, columns=list("aßc")), np.array(["é", "b"])[Y], task=TASK
    )
    model.metadata["owner"] = ["team", 1]
    loaded = reloaded(model, path)
    assert (repr(loaded), loaded.metadata) == (repr(model), model.metadata)
    assert_array_equal(loaded.feature_names_in_, model.feature_names_in_)
    for one in (model, loaded):
        one.partial_fit(X[:24], np.array(["é", "b", "new"])[np.arange(24) % 3], task=TASK[:24] + 4)
    assert_same(loaded, model, X)
    assert loaded.summary() == model.summary()


@pytest.mark.parametrize(
    "labels",
    [
        np.arange(5) / 2,
        pd.date_range("2024-03-01", periods=5),
        pd.period_range("2023Q3", periods=5, freq="Q"),
        pd.Categorical(list("edcba"), categories=list("edcbaz"), ordered=True),
    ],
)
def test_task_labels_survive(labels, path):
    model = AutoIMRC().fit(X, Y, task=labels[TASK])
    loaded = reloaded(model, path)
    assert loaded.tasks_.tolist() == model.tasks_.tolist()
    assert_array_equal(*(one.predict_proba(X, task=labels[TASK]) for one in (loaded, model)))


@pytest.mark.parametrize("settings", [{}, {"features": RandomFourierFeatures(n_components=20)}])
def test_a_table_with_weights_goes_on_as_the_original(estimator, settings, path):
    table, y, task = customers()
    table["note"] = np.where(task < 4, None, "später")
    dates, w = np.datetime64("2024-01-15") + 31 * task, 1 + np.arange(len(y)) % 3
    model = estimator(every="month", class_weight={1: 2.0}, **settings)
    model.fit(table[:60], y[:60], task=dates[:60], sample_weight=w[:60])
    loaded = reloaded(model, path)
    assert repr(loaded) == repr(model)
    for one in (model, loaded):
        one.partial_fit(table[50:], y[50:], task=dates[50:], sample_weight=w[50:])
    assert inside.columns(loaded) == inside.columns(model)
    assert_array_equal(*(one.predict_proba(table, task=dates) for one in (loaded, model)))
    assert_array_equal(loaded.predict_set(table), model.predict_set(table))
    assert loaded.importance() == model.importance()
    assert loaded.summary() == model.summary()


@pytest.mark.parametrize("levels", [3, 2000])
def test_a_file_is_at_most_twice_its_rows(levels, path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(levels, size=(3000, 3))).map("product {}".format)
    table[3] = random.normal(size=3000)
    AutoIMRC().fit(table, table[3] > 0, task=np.arange(3000) // 300).save(path)
    assert path.stat().st_size <= 2 * 8 * table.size


def test_a_users_own_transformer_is_never_saved_and_must_match(estimator, path):
    model = estimator(features=PolynomialFeatures()).fit(X, Y, task=TASK)
    with pytest.raises(ValueError, match="omit_transformer=True"):
        model.save(path)
    model.save(path, omit_transformer=True)
    assert_same(imrc.load(path, features=model.features_), model, X)
    for wrong in (None, RandomFourierFeatures(n_components=10).fit(X)):
        with pytest.raises(ModelFileError, match="PolynomialFeatures"):
            imrc.load(path, features=wrong)


def test_every_format_version_has_fixtures():
    assert {int(folder.name[1:]) for folder in FIXTURES.glob("v*")} == set(
        range(1, container.VERSION + 1)
    )


@pytest.mark.parametrize(
    "file", sorted(FIXTURES.glob("v*/*.imrc")), ids=lambda file: f"{file.parent.name}-{file.stem}"
)
def test_files_of_every_version_open_whole(file):
    """Beside each file stands what the release that wrote it answered."""
    model, then = imrc.load(file), json.loads(file.with_suffix(".json").read_text())
    expected = then["repr"]
    if file.parent.name in ("v1", "v2"):  # then `IMRC` had one variant, and these defaults
        expected = re.sub(r"^IMRC\(", "IMRC(variant='published', lambda0=1.0, window=2, ", expected)
    assert repr(model) == expected
    assert model.classes_.tolist() == then["classes"]
    assert [[str(row.task), row.rows] for row in model.summary()] == then["tasks"]
    assert model.mean_error_bound() == pytest.approx(then["mean_error_bound"])
    if (file.parent.name, file.stem) == ("v1", "command_line"):
        return  # its rows were one-hot, and have tests of their own
    probabilities, expected = model.predict_proba(then["X"]), np.array(then["probabilities"])
    if isinstance(model, AutoIMRC) and file.parent.name == "v1":
        # Another model is now fitted to the same rows, so only clear decisions must stand.
        clear = expected.max(axis=1) > 0.9
        assert_array_equal(probabilities.argmax(axis=1)[clear], expected.argmax(axis=1)[clear])
    else:
        assert_allclose(probabilities, expected, rtol=0, atol=0.02)
    if "forecast" in then:
        forecast = model.predict_proba(then["X"], task=model.tasks_[-1] + 1)
        assert_allclose(forecast, then["forecast"], rtol=0, atol=0.02)
    model.partial_fit(then["X"], model.predict(then["X"]), task=model.tasks_[-1], again=True)
    assert model.summary()[-1].rows == then["tasks"][-1][1] + len(then["X"])


@pytest.mark.parametrize("name", ["auto", "fourier", "published"])
def test_a_migrated_model_keeps_its_rows_and_saves_as_itself(name, path):
    file = FIXTURES / "v1" / f"{name}.imrc"
    model, (_, (content, arrays)) = imrc.load(file), container.read(file)
    held, loaded = inside.held(model), reloaded(model, path)
    assert_array_equal(held.X, arrays["X"])
    assert_array_equal(held.y, arrays["labels"][arrays["columns"][arrays["y"]]])
    assert container.read(path)[0] == container.VERSION
    assert (repr(loaded), loaded.metadata) == (repr(model), content["metadata"])
    assert loaded.summary() == model.summary()


def test_a_one_hot_model_of_the_command_line_gets_its_columns_back():
    file = FIXTURES / "v1" / "command_line.imrc"
    model, (_, (content, arrays)) = imrc.load(file), container.read(file)
    channel, data, *_ = recipe = content["metadata"]["imrc.cli"]["features"]
    assert model.feature_names_in_.tolist() == [column["name"] for column in recipe]
    X, one_hot = model._state.history.rows["X"], arrays["X"]
    assert list(model._state.features.columns.levels[0]) == channel["levels"]
    assert_array_equal(X[:, 0], one_hot[:, :6].argmax(axis=1))
    gigabytes = np.where(one_hot[:, 7], np.nan, data["centre"] + data["scale"] * one_hot[:, 6])
    assert_allclose(X[:, 1], gigabytes, rtol=1e-12, atol=0)


def test_a_published_one_hot_model_answers_a_raw_table_as_it_did(path):
    model = reloaded(imrc.load(FIXTURES / "one_hot_in_v3.imrc"), path)
    then = json.loads((FIXTURES / "one_hot_in_v3.json").read_text())
    table = pd.DataFrame(then["table"])
    assert_allclose(model.decision_function(table), then["scores"], rtol=0, atol=1e-9)
    model.partial_fit(
        table.assign(plan="a new one"), model.predict(table), task=model.tasks_[-1] + 1
    )
    assert [row.rows for row in model.summary()] == [12, 12, 12, len(table)]


@pytest.mark.parametrize(
    "failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()]
)
def test_a_failed_save_leaves_the_previous_file(failure, path, monkeypatch):
    AutoIMRC().fit(X, Y).save(path)
    before = path.read_bytes()

    def fail(_):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        AutoIMRC().fit(X, 1 - Y).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("damage", "match"),
    [
        (lambda data: data[:-1], "truncated"),
        (lambda data: b"", "truncated"),
        (lambda data: data + b"\0", "too large"),
        (lambda data: data[:-99] + bytes([data[-99] ^ 1]) + data[-98:], "checksum"),
        (lambda data: data[:8] + struct.pack("<I", 999) + data[12:], "version 999.*upgrade"),
        (lambda data: data[:16] + struct.pack("<Q", 2**50) + data[24:], "limit is 32 GiB"),
        (lambda data: b"\x80\x04a pickle" * 9, "not an imrc model"),
    ],
)
def test_damage_is_named(damage, match, path):
    AutoIMRC().fit(X, Y).save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ModelFileError, match=f"model.imrc.*{match}"):
        imrc.load(path)


@pytest.mark.skipif(sys.platform != "linux", reason="the caps on memory and time are Linux's")
def test_thousands_of_damaged_files_give_a_clear_error_or_the_model(tmp_path):
    script, one_thread = Path(__file__).with_name("fuzz_loader.py"), {"OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.check_output(
        [sys.executable, script, tmp_path], env=os.environ | one_thread
    )
    counts = json.loads(output)
    assert counts["damaged, refused"] + counts["damaged, the original"] == 3000
    assert counts["forged, refused"] > counts["forged, usable"] > 0


def test_copies_in_a_file_of_format_2_count_once():
    """Each of its 60 rows came twice."""
    model = imrc.load(FIXTURES / "copies_in_v2.imrc")
    assert inside.held(model).copies.tolist() == [2] * 60
    assert model.error_bound() < 0.2


def test_a_file_of_format_2_may_weigh_a_class_that_has_not_come(path):
    _, (content, arrays) = container.read(FIXTURES / "copies_in_v2.imrc")
    content["parameters"]["class_weight"] = [[7, 3.0]]
    container.write(path, container.Contents(content, arrays), 2)
    assert imrc.load(path).predict([[2, 0], [-2, 0]]).tolist() == [True, False]
