"""Where chunks are computed: the threads of this process, or a Dask cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Workers:
    executor: Executor
    slots: Callable[[], int]
    """How many chunks can be computed at once just now."""
    is_local: bool


@contextmanager
def local_workers(threads: int) -> Iterator[Workers]:
    pool = ThreadPoolExecutor(threads)
    try:
        yield Workers(pool, lambda: threads, is_local=True)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
