"""Where chunks are computed: the threads of this process, processes beside it, or a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Workers:
    executor: Executor
    slots: Callable[[], int]
    """How many chunks can be computed at once just now. It is asked every second while chunks are due."""
    is_local: bool


@contextmanager
def local_workers(threads: int) -> Iterator[Workers]:
    pool = ThreadPoolExecutor(threads)
    try:
        yield Workers(pool, lambda: threads, is_local=True)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def process_workers(count: int) -> Iterator[Workers]:
    """Unlike those of `multiprocessing`, these do not run the caller's script again."""
    from loky import BrokenProcessPool, ProcessPoolExecutor

    pool = ProcessPoolExecutor(count, initializer=_follow, initargs=(os.getpid(),))
    try:
        yield Workers(pool, lambda: count, is_local=True)
    except BrokenProcessPool:
        raise ChildProcessError("a worker process died; fewer threads would need less memory") from None
    finally:
        pool.shutdown(kill_workers=True)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
