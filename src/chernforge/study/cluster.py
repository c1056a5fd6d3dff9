"""Workers on other machines, through Dask."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from chernforge.errors import InputError, located, require_extra
from chernforge.schema import Table, read_toml
from chernforge.study.progress import say
from chernforge.study.workers import Workers

CONNECTION_SECONDS = 15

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

    def cluster(self) -> Any:
        """The dask-jobqueue cluster, with its jobs submitted."""
        require_extra("cluster", "dask_jobqueue")
        import dask
        from dask_jobqueue import SLURMCluster

        cluster = SLURMCluster(
            **self.model_dump(exclude={"jobs"}, exclude_none=True),
            processes=self.cores,
            scheduler_options={
                "dashboard_address": None,
                **dask.config.get("jobqueue.slurm.scheduler-options"),
            },
        )
        # Unlike a fixed size, this replaces jobs that reach their time limit.
        cluster.adapt(minimum_jobs=self.jobs, maximum_jobs=self.jobs)
        return cluster


def read_slurm(path: Path) -> Slurm:
    with located(path):
        return Slurm.parse(read_toml(path))


@contextmanager
def dask_workers(scheduler: Any) -> Iterator[Workers]:
    """The workers of an address, a Dask client or cluster, or `Slurm`. Only what is opened here is closed."""
    require_extra("cluster", "distributed")
    from distributed import Client, KilledWorker

    with ExitStack() as stack:
        if isinstance(scheduler, Slurm):
            scheduler = stack.enter_context(scheduler.cluster())
        if isinstance(scheduler, Client):
            client = scheduler
        else:
            try:
                client = stack.enter_context(
                    Client(scheduler, timeout=CONNECTION_SECONDS, set_as_default=False)
                )
            except (OSError, ValueError) as error:
                raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None
        if not client.nthreads():
            say("waiting for workers")
        try:
            yield Workers(
                client.get_executor(pure=False), lambda: max(1, sum(client.nthreads().values())), False
            )
        except (CancelledError, KilledWorker) as error:
            raise ConnectionError(f"the Dask cluster lost the work ({error!r})") from None
