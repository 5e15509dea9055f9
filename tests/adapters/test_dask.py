from uuid import uuid4

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from streams import assert_same, blobs, published

from imrc import IMRC, AutoIMRC, TimeWarning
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
        model.fit(rows[FEATURES], rows["y"], task=rows["week"], sample_weight=rows.get("w"))
        assert_same(models[store], model, rows[FEATURES])
        assert_array_equal(
            predictions[rows.index], model.predict(rows[FEATURES], task=rows["week"])
        )


@pytest.mark.parametrize(("estimator", "partitions"), [(AutoIMRC, 1), (IMRC, 7), (published, 3)])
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
    frame.loc[0, "b"], frame.loc[40, "store"] = np.inf, None
    with pytest.warns(UserWarning, match="'s0'.*infinity.*'b'"):
        models = fit_groups(AutoIMRC(), lazy(frame), label="y", **ROLES)
    assert set(models.errors) == {"s0", None}
    assert list(models) == ["s1", "s2", "s3", "s4", "s5"]
    frame.loc[80, "c"], frame.loc[81, "c"], frame.loc[120, "week"] = np.inf, np.nan, -1
    with pytest.warns(UserWarning, match="left predictions missing"):
        predictions = predict(models, lazy(frame, 1), **ROLES).compute()
    assert sorted(predictions.index[predictions.isna()]) == [*range(36), 40, *range(72, 144)]


@pytest.mark.parametrize("values", [[True, False, None], [1, 20, 3]])
def test_a_column_of_objects_is_read_as_on_one_machine(frame, values):
    frame["c"] = np.resize(np.array(values, object), len(frame))
    models = fit_groups(AutoIMRC(), lazy(frame), label="y", **ROLES)
    own = frame[frame["store"] == "s0"]
    assert_same(models["s0"], AutoIMRC().fit(own[FEATURES], own["y"], task=own["week"]), own)


def test_ids_reach_the_models_and_warnings_the_caller(frame):
    frame = frame.assign(id=frame.index, week=frame["week"].mask(frame.index == 0, -900))
    with pytest.warns(TimeWarning, match="group 's0': task -900"):
        models = fit_groups(AutoIMRC(), lazy(frame), label="y", row_id="id", **ROLES)
    assert models["s0"].forget(row_id=0).tasks_.tolist() == [0, 1, 2]
    assert models["s0"].feature_names_in_.tolist() == FEATURES


def test_mistakes_are_refused_before_any_work(frame):
    with pytest.raises(ValueError, match="no column 'label'"):
        fit_groups(AutoIMRC(), lazy(frame), label="label", **ROLES)
    with pytest.raises(ValueError, match="drift must be"):
        fit_groups(AutoIMRC(drift=-1), lazy(frame), label="y", **ROLES)
    with pytest.raises(ValueError, match="no column 'c'"):
        predict(AutoIMRC().fit(frame[FEATURES], frame["y"]), lazy(frame[["a", "b"]]))


def test_raw_columns_periods_and_weights(frame):
    frame["a"] = np.where(frame["a"] > 0, "light", "dark")
    frame.loc[::7, "a"], frame.loc[::5, "b"] = None, np.nan
    frame["week"] = pd.to_datetime(31 * frame["week"] + frame.index % 9, unit="D")
    frame["w"] = frame.index % 4
    model = AutoIMRC(every="month", class_weight="balanced")
    models = fit_groups(model, lazy(frame), label="y", weight="w", **ROLES)
    assert_local(models, predict(models, lazy(frame), **ROLES).compute(), frame, model)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=False,  # which start far sooner; over TCP, all that travels is still pickled
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=str(tmp_path_factory.mktemp("cluster")),
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def on_cluster(client):
    with dask.config.set(scheduler=client), client.as_current():
        yield


@pytest.mark.usefixtures("on_cluster")
def test_tasks_from_pd_cut_on_a_cluster(frame):
    frame["week"] = pd.cut(9 + frame["week"], [8, 9, 10, 11])  # as text, (10, 11] would be first
    models = fit_groups(IMRC(), lazy(frame), label="y", **ROLES)
    predictions = predict(models, lazy(frame), **ROLES).compute()
    for store, rows in frame.groupby("store"):
        local = IMRC().fit(rows[FEATURES], rows["y"], task=rows["week"])
        assert models[store].tasks_.tolist() == local.tasks_.tolist()
        assert_array_equal(
            predictions[rows.index], local.predict(rows[FEATURES], task=rows["week"])
        )


@pytest.mark.usefixtures("on_cluster")
def test_the_models_do_not_travel_with_each_partition(frame, tmp_path):
    class Traced:
        """Leaves a mark each time that it is unpickled."""

        def __setstate__(self, state):
            vars(self).update(state)
            (tmp_path / uuid4().hex).touch()

    model = AutoIMRC().fit(frame[FEATURES], frame["y"])
    model.metadata["trace"] = trace = Traced()
    trace.state = "any"
    scored = predict({"s0": model}, lazy(frame[frame["store"] == "s0"], 18), group="store")
    assert scored.compute().notna().all()
    assert 1 <= len(list(tmp_path.iterdir())) <= 6


@pytest.mark.usefixtures("on_cluster")
def test_a_group_that_cannot_be_scored_is_named_to_the_client(frame):
    model = AutoIMRC().fit(frame[FEATURES], frame["y"])
    with pytest.warns(UserWarning, match="'s5': it has no model"):
        scored = predict({"s0": model}, lazy(frame, 1), group="store").compute()
    assert_array_equal(scored.notna(), frame["store"] == "s0")
