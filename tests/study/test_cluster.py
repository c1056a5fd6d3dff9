"""Studies on a real Dask cluster, bound to loopback."""

import os
import socket

import pytest
import xarray

from chernforge.errors import InputError
from chernforge.files import Files
from chernforge.store.load import load
from chernforge.study import cluster, filling
from chernforge.study.run import run

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.usefixtures("no_report")

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None}


def test_a_lost_worker_and_a_restarted_client_change_nothing(command, cloud, saved, tmp_path, monkeypatch):
    run(cloud, tmp_path / "local")
    monkeypatch.setattr(filling, "LARGEST_CHUNK", 100)
    # The workers' own directory is elsewhere, so they could not write to this relative path.
    with distributed.LocalCluster(n_workers=3, threads_per_worker=1, **LOOPBACK) as workers:
        monkeypatch.chdir(tmp_path)
        victim, stored = workers.workers[0].pid, []

        def write(files, name, content, real=Files.write_bytes):
            real(files, name, content)
            stored.append(name)
            if len(stored) == 6:
                os.kill(victim, 9)
            if len(stored) == 16:
                raise KeyboardInterrupt

        monkeypatch.setattr(Files, "write_bytes", write)
        arguments = ("run", saved(cloud), "--out", "remote", "--scheduler", workers.scheduler_address)
        assert [command(*arguments).status for _ in range(2)] == [130, 0]
        assert workers.scheduler.n_tasks >= 30 and workers.workers[0].pid != victim
    chunks = [name for name in stored if name.endswith(".nc")]
    assert len(chunks) == len(set(chunks))
    xarray.testing.assert_identical(load("remote"), load("local"))


def test_an_absent_scheduler_is_bad_input(cloud, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECTION_SECONDS", 0.3)
    with socket.socket() as unused, pytest.raises(InputError, match="no Dask scheduler answers"):
        unused.bind(("127.0.0.1", 0))
        run(cloud, tmp_path / "out", scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    assert not (tmp_path / "out").exists()


def test_workers_diagonalize_a_continuum_model_as_this_process_does(tmp_path):
    study = {
        "model": {"name": "tmote2"},
        "sample": {"method": "grid", "axes": {"theta": [3.2, 3.5, 3.8]}},
        "manybody": {"cluster": [3, 4], "particles": 8, "where": "chern != 0 and theta > 3.3"},
    }
    run(study, tmp_path / "local")
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as workers:
        run(study, tmp_path / "remote", scheduler=workers)
    xarray.testing.assert_allclose(load(tmp_path / "remote"), load(tmp_path / "local"), atol=1e-6)
