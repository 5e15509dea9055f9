import os

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from streams import assert_same, blobs

from imrc import AutoIMRC
from imrc.dask import fit_groups, predict

FEATURES = list("abc")
ROLES = {"group": "store", "task": "week"}


@pytest.fixture
def frame():
    """Six stores in shuffled rows, of which every other has its classes reversed."""
    parts = []
    for store in range(6):
        X, y, task = blobs(tasks=3, seed=store)
        labels = np.array(["no", "yes"])[y ^ store % 2]
        parts.append(
            pd.DataFrame(X.round(), columns=FEATURES).assign(y=labels, week=task, store=f"s{store}")
        )
    return pd.concat(parts, ignore_index=True).sample(frac=1, random_state=0)


def lazy(frame, partitions=4):
    return dd.from_pandas(frame, partitions, sort=False)


def assert_local(models, predictions, frame, model):
    assert list(models) == sorted(set(frame["store"]))
    for store, rows in frame.groupby("store"):
        model.fit(rows[FEATURES], rows["y"], task=rows["week"])
        assert_same(models[store], model, rows[FEATURES])
        assert_array_equal(
            predictions[rows.index], model.predict(rows[FEATURES], task=rows["week"])
        )


@pytest.mark.parametrize("partitions", [1, 7])
def test_results_equal_local_ones(estimator, frame, partitions):
    models = fit_groups(estimator(), lazy(frame, partitions), label="y", **ROLES)
    predictions = predict(models, lazy(frame, partitions), **ROLES)
    assert isinstance(predictions, dd.Series)
    assert_local(models, predictions.compute(), frame, estimator())


@pytest.mark.parametrize("labels", [[False, True], [3, 7], [1.0, 2.0], ["a", "b"]])
def test_one_model_or_many_keep_the_labels_type(frame, labels):
    frame["y"] = np.array(labels)[(frame["a"] > 0).astype(int)]
    model = AutoIMRC().fit(frame[FEATURES], frame["y"], task=frame["week"])
    empty_first = lazy(frame).map_partitions(
        lambda part, partition_info=None: part[: 99 * partition_info["number"]], meta=frame[:0]
    )
    for models in (model, dict.fromkeys(frame["store"], model)):
        found = predict(models, empty_first, **ROLES).compute()
        assert list(map(repr, found.tolist())) == list(map(repr, frame["y"][found.index].tolist()))


def test_a_bad_group_is_reported_and_the_rest_are_kept(frame):
    frame.loc[0, "b"], frame.loc[40, "store"] = np.nan, None
    with pytest.warns(UserWarning, match="'s0'.*NaN.*'b'"):
        models = fit_groups(AutoIMRC(), lazy(frame), label="y", **ROLES)
    assert set(models.errors) == {"s0", None}
    assert list(models) == ["s1", "s2", "s3", "s4", "s5"]
    frame.loc[80, "c"], frame.loc[120, "week"] = np.inf, -1
    with pytest.warns(UserWarning, match="left predictions missing"):
        predictions = predict(models, lazy(frame), **ROLES).compute()
    assert sorted(predictions.index[predictions.isna()]) == [*range(36), 40, 80, 120]


def test_mistakes_are_refused_before_any_work(frame):
    with pytest.raises(ValueError, match="no column 'label'"):
        fit_groups(AutoIMRC(), lazy(frame), label="label", **ROLES)
    with pytest.raises(ValueError, match="drift must be"):
        fit_groups(AutoIMRC(drift=-1), lazy(frame), label="y", **ROLES)
    with pytest.raises(ValueError, match="no column 'c'"):
        predict(AutoIMRC().fit(frame[FEATURES], frame["y"]), lazy(frame[["a", "b"]]))


def test_a_worker_may_end_midway(frame, tmp_path):
    mark, parent = tmp_path / "ended", os.getpid()

    class EndsItsWorkerOnce:
        def transform(self, X):
            if os.getpid() != parent and not mark.exists():
                mark.touch()
                os._exit(1)
            return X

    model = AutoIMRC(features=EndsItsWorkerOnce())
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            local_directory=str(tmp_path),
        ) as cluster,
        Client(cluster),
    ):
        models = fit_groups(model, lazy(frame), label="y", **ROLES)
        predictions = predict(models, lazy(frame), **ROLES).compute()
    assert mark.exists()
    assert_local(models, predictions, frame, model)
