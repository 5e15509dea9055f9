"""Model files: whole round trips, files of every format version, and damage."""

import errno
import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import PolynomialFeatures
from streams import assert_same, blobs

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
    assert repr(model) == then["repr"]
    assert model.classes_.tolist() == then["classes"]
    assert [[str(row.task), row.rows] for row in model.summary()] == then["tasks"]
    assert model.mean_error_bound() == pytest.approx(then["mean_error_bound"])
    assert_allclose(model.predict_proba(then["X"]), then["probabilities"], rtol=0, atol=0.02)
    model.partial_fit(then["X"], model.predict(then["X"]), task=model.tasks_[-1])
    assert model.summary()[-1].rows == then["tasks"][-1][1] + len(then["X"])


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
def test_ten_thousand_damaged_files_give_a_clear_error_or_the_model(tmp_path):
    script, one_thread = Path(__file__).with_name("fuzz_loader.py"), {"OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.check_output(
        [sys.executable, script, tmp_path], env=os.environ | one_thread
    )
    counts = json.loads(output)
    assert counts["damaged, refused"] + counts["damaged, the original"] == 10_000
    assert counts["forged, refused"] > counts["forged, usable"] > 0
