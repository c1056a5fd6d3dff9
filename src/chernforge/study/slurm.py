"""Dask workers in Slurm jobs."""

import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from chernforge.errors import InputError, located, require_extra
from chernforge.schema import Table, read_toml
from chernforge.study.progress import say

SECONDS_BETWEEN_QUERIES = 10.0

# These go into a job script, so they hold nothing that a shell would act on.
Word = Annotated[str, Field(pattern=r"^[\w.,:-]+$")]


class Slurm(Table):
    """The jobs to submit. Whatever else a site needs comes from Dask's own jobqueue configuration."""

    jobs: Annotated[int, Field(ge=1)]
    cores: Annotated[int, Field(ge=1)]
    """Of each job, with one worker process a core."""
    memory: Annotated[str, Field(pattern=r"^\d+(\.\d+)? ?[kMGT]i?B$")]
    """Of each job, such as "16 GB"."""
    walltime: Word | None = None
    queue: Word | None = None
    account: Word | None = None
    interface: Word | None = None
    """The network interface on which the scheduler listens and the workers reach it."""


def read_slurm(path: Path) -> Slurm:
    with located(path):
        return Slurm.parse(read_toml(path))


class Jobs:
    """The jobs of a dask-jobqueue `cluster`, whose own scaling sees neither refused nor ended ones."""

    def __init__(self, cluster: Any) -> None:
        self.cluster, self._numbers, self._queried_at = cluster, count(), time.monotonic()
        self._jobs: list[Any] = []
        self._have_worked: set[str] = set()

    def submit(self) -> None:
        spec, scheduler = self.cluster.new_spec, self.cluster.scheduler
        address = scheduler.contact_address or scheduler.address
        job = spec["cls"](address, name=f"job{next(self._numbers)}", **spec["options"])
        # Listed first, so that an interruption still cancels it.
        self._jobs.append(job)
        try:
            self.cluster.sync(job.start)
        except (RuntimeError, OSError) as error:
            raise InputError(f"Slurm took no job: {str(error).split('stderr:')[-1].strip()}") from None

    def tend(self) -> None:
        """Replace the jobs that have ended, as at their time limit, unless they never gave a worker."""
        working = {str(worker.name).split("-")[0] for worker in list(self.cluster.scheduler.workers.values())}
        self._have_worked |= working
        absent = [job for job in self._jobs if job.name not in working]
        if not absent or time.monotonic() < self._queried_at + SECONDS_BETWEEN_QUERIES:
            return
        queued, self._queried_at = _queued_jobs(), time.monotonic()
        for job in (job for job in absent if queued is not None and job.job_id not in queued):
            self._cancel(job)
            if job.name in self._have_worked:
                self.submit()
                continue
            failure = f"Slurm job {job.job_id} ended without giving a worker; its output file says why"
            if not self._jobs:
                raise ConnectionError(failure)
            say(failure)

    def cancel_all(self) -> None:
        for job in list(self._jobs):
            self._cancel(job)

    def _cancel(self, job: Any) -> None:
        self._jobs.remove(job)
        self.cluster.sync(job.close)


@contextmanager
def submitted(slurm: Slurm) -> Iterator[Jobs]:
    """The jobs, which are cancelled at the end."""
    cluster_type = import_jobqueue().SLURMCluster
    import dask

    options = {"dashboard_address": None, **dask.config.get("jobqueue.slurm.scheduler-options")}
    keys = slurm.model_dump(exclude={"jobs"}, exclude_none=True)
    try:
        cluster = cluster_type(**keys, processes=slurm.cores, scheduler_options=options)
    except RuntimeError as error:
        raise InputError(f"no Dask scheduler starts here: {error.__cause__ or error}") from None
    with cluster:
        jobs = Jobs(cluster)
        try:
            for _ in range(slurm.jobs):
                jobs.submit()
            yield jobs
        finally:
            jobs.cancel_all()


def import_jobqueue() -> Any:
    """dask-jobqueue, whose plain import makes Ctrl-C exit with status 0, as if the study were finished."""
    require_extra("cluster", "dask_jobqueue")
    on_interrupt = signal.getsignal(signal.SIGINT)
    import dask_jobqueue

    if signal.getsignal(signal.SIGINT) is not on_interrupt:
        signal.signal(signal.SIGINT, on_interrupt)
    return dask_jobqueue


def _queued_jobs() -> list[str] | None:
    """The numbers of this user's waiting and running jobs, or None while Slurm does not answer."""
    answer = subprocess.run(
        ["squeue", "--me", "--all", "--noheader", "--format=%i"], capture_output=True, text=True
    )
    return None if answer.returncode else answer.stdout.split()
