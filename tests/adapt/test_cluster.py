"""A real cluster of two worker processes, on loopback."""

import os
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import unknot
from unknot._parallel import map_tasks

distributed = pytest.importorskip("distributed")
dask_array = pytest.importorskip("dask.array")


@pytest.fixture(scope="module")
def cluster():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster:
        yield cluster


@pytest.mark.parametrize(("decoding", "rows_per_block"), [("lp", 30), ("pt", 250)])
def test_sharded_jcpot_matches_the_local_fit(cluster, blobs, decoding, rows_per_block):
    X, y, X_target, _ = blobs([0.1, 0.3, 0.6], m=600)
    X_target[5, 1] = np.nan
    domains = np.arange(len(y)) % 2
    local = unknot.JCPOT(0.2, decoding=decoding).fit(X, y, X_target, domains)
    remote = dask_array.from_array(X_target, chunks=(rows_per_block, 2))
    with cluster.get_client() as client, distributed.get_task_stream(client) as stream:
        sharded = unknot.JCPOT(0.2, decoding=decoding).fit(X, y, remote, domains)
        predicted = client.compute(sharded.predict(remote)).result()
    assert np.abs(sharded.proportions_ - local.proportions_).sum() < 1e-4
    assert np.mean(predicted == local.predict(X_target)) > 0.995
    assert len({task["worker"] for task in stream.data if "step" in str(task["key"])}) == 2


def test_the_folds_are_fitted_on_the_workers(cluster, blobs):
    X, y, X_target, _ = blobs([0.2, 0.8], n=150, m=150)
    local = unknot.estimate_proportions(X, y, X_target)
    with cluster.get_client() as client, distributed.get_task_stream(client) as stream:
        remote = unknot.estimate_proportions(X, y, X_target)
    assert len(stream.data) >= 5
    assert_allclose([remote.low, remote.high], [local.low, local.high], atol=1e-4)


def test_a_cluster_of_one_thread_still_does_the_work():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(n_workers=1, threads_per_worker=1, **options) as client:
        places = map_tasks(lambda _: distributed.get_worker().address, range(3), "Working")
        assert set(places) == set(client.nthreads())


def test_work_outlives_a_worker_and_its_warnings_come_back(cluster, tmp_path):
    data = np.arange(10_000)

    def work(item):
        if item == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        warnings.warn(f"about {item}", unknot.UnknotWarning, stacklevel=1)
        return data[item]

    with cluster.get_client(), pytest.warns(unknot.UnknotWarning) as caught:
        assert map_tasks(work, range(6), "Working") == list(range(6))
    assert (tmp_path / "died").exists()
    relayed = [str(w.message) for w in caught if w.category is unknot.UnknotWarning]
    assert relayed == [f"about {item}" for item in range(6)]
