"""Studies in Slurm jobs, with stand-ins for Slurm's commands and real workers on loopback."""

import os
import signal
import subprocess
import sys
from importlib.util import find_spec

import pytest
import xarray

from chernforge.errors import InputError
from chernforge.files import Files
from chernforge.store.load import load
from chernforge.study import filling, slurm
from chernforge.study import run as running

pytestmark = [
    pytest.mark.usefixtures("no_report"),
    pytest.mark.skipif(not find_spec("dask_jobqueue"), reason="dask-jobqueue is not installed"),
]

JOBS = {"jobs": 1, "cores": 1, "memory": "2 GB", "queue": "short"}
SITE = {
    "jobqueue.slurm.scheduler-options": {"host": "127.0.0.1"},
    "jobqueue.slurm.worker-extra-args": ["--host 127.0.0.1", "--no-dashboard", "--no-nanny"],
    "jobqueue.slurm.python": f"exec {sys.executable}",
    "jobqueue.slurm.death-timeout": 10,
}
# A job's number is that of its process.
STAND_INS = {
    "sbatch": 'cp "$1" job; bash job >/dev/null 2>&1 & echo $! | tee running-$!',
    "squeue": "ls | sed -n s/running-//p",
    "scancel": 'echo "$1" >> cancelled; [ -e running-$1 ] && kill -9 "$1"',
}


@pytest.fixture
def site(command, cloud, saved, tmp_path, monkeypatch):
    """Runs the study `cloud` on a site with these changes to its commands."""
    import dask

    # Its defaults must be there before SITE, or they would be undone with it.
    slurm.import_jobqueue()

    def run(jobs=JOBS, **scripts):
        for name, script in (STAND_INS | scripts).items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        with dask.config.set(SITE):
            return command("run", saved(cloud), "--out", "out", "--slurm", saved(jobs, "jobs.toml"))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(slurm, "SECONDS_BETWEEN_QUERIES", 0)
    return run


def test_an_ended_job_is_replaced_and_all_end_before_the_stages(site, cloud, tmp_path, monkeypatch):
    running.run(cloud, "local")
    stored, cancelled = [], []

    def write(files, name, content, real=Files.write_bytes):
        real(files, name, content)
        stored.append(name)
        if len(stored) == 6:
            (job,) = tmp_path.glob("running-*")
            os.kill(int(job.read_text()), 9)
            job.unlink()

    def conclude(*arguments, real=running._conclude):
        cancelled.extend((tmp_path / "cancelled").read_text().split())
        return real(*arguments)

    monkeypatch.setattr(filling, "LARGEST_CHUNK", 100)
    monkeypatch.setattr(Files, "write_bytes", write)
    monkeypatch.setattr(running, "_conclude", conclude)
    assert site().status == 0
    assert len(set(cancelled)) == 2 and "#SBATCH -p short" in (tmp_path / "job").read_text()
    xarray.testing.assert_identical(load("out"), load("local"))


def test_a_refused_job_is_an_error_that_cancels_the_others(site, tmp_path):
    sbatch = "if [ -e taken ]; then echo 'sbatch: error: too many jobs' >&2; exit 1; fi; touch taken; echo 7"
    result = site(JOBS | {"jobs": 2}, sbatch=sbatch, scancel='echo "$1" >> cancelled')
    assert (result.status, result.err) == (2, "error: Slurm took no job: sbatch: error: too many jobs\n")
    assert (tmp_path / "cancelled").read_text() == "7\n" and not (tmp_path / "out").exists()


def test_an_interruption_cancels_the_job_that_is_being_submitted(site, tmp_path, request):
    # Tests that run in the background inherit a Ctrl-C that is ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    result = site(sbatch="kill -INT $PPID; sleep 0.5; echo 7", scancel='echo "$1" >> cancelled')
    assert result.status == 130 and (tmp_path / "cancelled").read_text() == "7\n"


def test_fruitless_jobs_end_the_run_but_a_silent_slurm_does_not(site, tmp_path, monkeypatch):
    monkeypatch.setenv("SQUEUE_PARTITION", "other")
    squeue = "echo $SQUEUE_PARTITION >> asked; echo busy >&2; [ $(wc -l < asked) -gt 2 ]"
    result = site(JOBS | {"jobs": 2}, sbatch="echo >> jobs; wc -l < jobs", squeue=squeue, scancel="true")
    assert result.status == 1 and (tmp_path / "asked").read_text() == "\n" * 3
    assert result.err.count("squeue fails, so ended jobs go unseen: busy") == 1
    assert "job 1 ended without finishing a chunk" in result.err and "error: out: Slurm job 2" in result.err


def test_an_unknown_interface_is_bad_input():
    jobs = slurm.Slurm.parse(JOBS | {"interface": "nowhere0"})
    with (
        pytest.raises(InputError, match="'nowhere0' is not a valid network interface"),
        slurm.submitted(jobs),
    ):
        pass


def test_ctrl_c_still_interrupts_once_dask_jobqueue_is_imported():
    script = (
        "import signal, chernforge.study.slurm; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "chernforge.study.slurm.import_jobqueue(); signal.raise_signal(signal.SIGINT)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode != 0 and result.stderr.endswith("KeyboardInterrupt\n")


def test_a_slurm_file_cannot_put_commands_into_the_job_script(saved):
    with pytest.raises(InputError, match="queue"):
        slurm.read_slurm(saved(JOBS | {"queue": "short\necho hello"}))
