"""Workers on other machines, through Dask."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any

from chernforge.errors import InputError, require_extra
from chernforge.study.progress import say
from chernforge.study.slurm import Slurm, submitted
from chernforge.study.workers import Workers

CONNECTION_SECONDS = 15


@contextmanager
def dask_workers(scheduler: Any) -> Iterator[Workers]:
    """The workers of an address, a Dask client or cluster, or `Slurm`. Only what is opened here is closed."""
    require_extra("cluster", "distributed")
    from distributed import Client, KilledWorker

    with ExitStack() as stack:
        jobs = stack.enter_context(submitted(scheduler)) if isinstance(scheduler, Slurm) else None
        scheduler = jobs.cluster if jobs else scheduler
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

        def slots() -> int:
            if jobs:
                jobs.tend()
            return max(1, sum(client.nthreads().values()))

        try:
            yield Workers(client.get_executor(pure=False), slots, is_local=False)
        except (CancelledError, KilledWorker) as error:
            raise ConnectionError(f"the Dask cluster lost the work ({error!r})") from None
