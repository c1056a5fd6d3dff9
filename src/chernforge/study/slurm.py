"""Dask workers in Slurm jobs."""

import asyncio
import os
import signal
import subprocess
import time
from collections.abc import Awaitable, Callable, Iterator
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
        from distributed import SchedulerPlugin

        class Watcher(SchedulerPlugin):
            def transition(self, key: Any, start: str, finish: str, *_: Any, **details: Any) -> None:
                if (start, finish) == ("processing", "memory"):
                    productive.add(_job_of(cluster.scheduler.workers[details["worker"]]))

        productive: set[str] = set()
        cluster.scheduler.add_plugin(Watcher())
        self.cluster, self._productive, self._numbers = cluster, productive, count()
        self._jobs: list[Any] = []
        self._queried_at, self._complaint = time.monotonic(), ""

    def submit(self) -> None:
        spec, scheduler = self.cluster.new_spec, self.cluster.scheduler
        address = scheduler.contact_address or scheduler.address
        job = spec["cls"](address, name=f"job{next(self._numbers)}", **spec["options"])
        # Listed first, so that an interruption still cancels it.
        self._jobs.append(job)
        try:
            self.cluster.sync(_in_turn, job, job.start)
        except (RuntimeError, OSError) as error:
            self._jobs.remove(job)
            raise InputError(f"Slurm took no job: {str(error).split('stderr:')[-1].strip()}") from None

    def tend(self) -> None:
        """Replace the jobs that have ended, as at their time limit. Stop once none is left."""
        for job in self._ended():
            self._cancel(job)
            failure = self._replace(job)
            if not self._jobs:
                raise ConnectionError(failure)
            if failure:
                say(failure)

    def cancel_all(self) -> None:
        for job in list(self._jobs):
            self._cancel(job)

    def _replace(self, job: Any) -> str:
        """Why `job` has no successor, if it has none. That of a fruitless job would fare no better."""
        if job.name not in self._productive:
            return f"Slurm job {job.job_id} ended without finishing a chunk; its output file says why"
        try:
            self.submit()
        except InputError as error:
            return str(error)
        return ""

    def _ended(self) -> list[Any]:
        working = set(map(_job_of, list(self.cluster.scheduler.workers.values())))
        absent = [job for job in self._jobs if job.name not in working]
        if not absent or time.monotonic() < self._queried_at + SECONDS_BETWEEN_QUERIES:
            return []
        try:
            queued = _queued_jobs()
        except (OSError, subprocess.SubprocessError) as error:
            complaint = f"squeue fails, so ended jobs go unseen: {getattr(error, 'stderr', None) or error}"
            if complaint != self._complaint:
                say(complaint.strip())
            self._complaint = complaint
            return []
        finally:
            self._queried_at = time.monotonic()
        return [job for job in absent if job.job_id not in queued]

    def _cancel(self, job: Any) -> None:
        self._jobs.remove(job)
        self.cluster.sync(_in_turn, job, job.close)


@contextmanager
def submitted(slurm: Slurm) -> Iterator[Jobs]:
    """The jobs, which are cancelled at the end."""
    cluster_type = import_jobqueue().SLURMCluster
    import dask

    # Jobs that start together end together, and a chunk may then pass through all their dying workers.
    options = {"dashboard_address": None, "allowed_failures": 3 * slurm.jobs * slurm.cores}
    options |= dask.config.get("jobqueue.slurm.scheduler-options")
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


async def _in_turn(job: Any, action: Callable[[], Awaitable[None]]) -> None:
    """A job has no number to cancel until `sbatch` has answered, so Ctrl-C lets that finish first."""

    async def locked() -> None:
        async with job.lock:
            await action()

    await asyncio.shield(locked())


def _job_of(worker: Any) -> str:
    return str(worker.name).split("-")[0]


def _queued_jobs() -> list[str]:
    """The numbers of this user's waiting and running jobs, without the filters that the user has set."""
    unfiltered = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    command = ["squeue", "--me", "--all", "--noheader", "--format=%i"]
    answer = subprocess.run(command, env=unfiltered, capture_output=True, text=True, check=True, timeout=60)
    return answer.stdout.split()
