"""Grids in several processes and on a real cluster, with things killed along the way."""

import os
import signal
import socket
import subprocess
import sys
import time

import pytest

import unknot
from unknot import _cluster
from unknot._progress import listening
from unknot.experiments._experiment import read_experiment
from unknot.experiments._records import Records
from unknot.experiments._runner import complete

GRID = 'scenarios = ["mnist-usps"]\nmethods = ["erm", "jdot"]\nsteps = 4\nseeds = [0, 1, 2]'


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    path = tmp_path_factory.mktemp("grid") / "grid.toml"
    path.write_text(f'networks = ["mlp"]\n{GRID}')
    return read_experiment(path).runs


@pytest.fixture(scope="module")
def expected(runs, data_dir, tmp_path_factory):
    records = Records(tmp_path_factory.mktemp("alone"))
    complete(runs, records, data_dir)
    return [pytest.approx(figures, abs=1e-3) for figures in figures_of(runs, records)]


def figures_of(runs, records):
    assert all(map(records.is_finished, runs))
    return [records.outcome(run).figures for run in runs]


def test_a_killed_grid_resumes_without_redoing_or_losing_a_run(
    runs, expected, grid_file, data_dir, tmp_path
):
    records = Records(tmp_path / "records")
    arguments = ["run", str(grid_file(GRID)), "--out", str(tmp_path), "--jobs", "2"]
    command = [sys.executable, "-c", "from unknot.cli import main; main()", *arguments]
    with subprocess.Popen(command, start_new_session=True) as grid:
        while sum(map(records.is_finished, runs)) < 1:
            assert grid.poll() is None
            time.sleep(0.01)
        os.killpg(grid.pid, signal.SIGKILL)
    written = {path: path.stat().st_mtime_ns for path in records.folder.glob("[!.]*.json")}
    assert 1 <= len(written) < len(runs)

    complete(runs, records, data_dir)
    assert {path: path.stat().st_mtime_ns for path in written} == written
    assert figures_of(runs, records) == expected


def test_a_cluster_gives_the_same_records_when_a_worker_is_killed(
    runs, expected, data_dir, tmp_path
):
    from distributed import Client, LocalCluster

    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **settings) as cluster:
        with Client(cluster) as client:
            pids = client.run(os.getpid)
        killed = []

        def kill_a_busy_worker(description, done, total):
            if description == "Runs" and done == 1:
                workers = cluster.scheduler.workers
                busy = max(pids, key=lambda address: len(workers[address].processing))
                killed.append(len(workers[busy].processing))
                os.kill(pids[busy], signal.SIGKILL)

        with listening(kill_a_busy_worker):
            complete(runs, Records(tmp_path), data_dir, scheduler=cluster.scheduler_address)
    assert killed[0] > 0
    assert figures_of(runs, Records(tmp_path)) == expected


def test_an_unreachable_scheduler_is_a_clear_error(runs, data_dir, tmp_path, monkeypatch):
    monkeypatch.setattr(_cluster, "CONNECT_TIMEOUT", 0.3)
    with socket.socket() as reserved:  # Bound but not listening, so connections are refused.
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(unknot.InputError, match=f"No Dask scheduler answered at {address}"):
            complete(runs, Records(tmp_path), data_dir, scheduler=address)


def test_asking_for_the_active_client_does_not_import_dask():
    script = """
import sys
from unknot._cluster import connect
with connect(None) as client:
    assert client is None and not {"dask", "distributed"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
