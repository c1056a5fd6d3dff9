"""The cores and the memory that this process may use."""

import math
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TypeVar

from chernforge.errors import ShortOfMemory

Item = TypeVar("Item")
Result = TypeVar("Result")

_CGROUP = Path("/sys/fs/cgroup")


def available_cores() -> int:
    """Cores in this process's affinity mask, capped by its cgroup's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [limit[0] / limit[1] for limit in _cgroup_limits("cpu.max") if len(limit) == 2]
    return max(1, math.ceil(min([cores, *quotas])))


def available_memory() -> int:
    """Bytes of physical memory, capped by the limits of this process's cgroups."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limits = _cgroup_limits("memory.max") + _cgroup_limits("memory/memory.limit_in_bytes")
    return min([physical, *(limit[0] for limit in limits)])


def require_memory(needed: float, job: str) -> None:
    """Refuse `job` if it needs more bytes than there are."""
    if needed > (available := available_memory()):
        raise ShortOfMemory(
            f"{job} needs about {needed / 1e9:.3g} GB of memory, and {available / 1e9:.3g} GB is available"
        )


def map_threads(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """`function` of each item, in order. Kernels release the GIL, so threads run side by side."""
    if threads <= 1:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@cache
def _cgroup_limits(name: str) -> list[list[int]]:
    """The numbers in the file `name` of this process's cgroup and its ancestors, where a limit is set."""
    membership = Path("/proc/self/cgroup")
    if not membership.exists():
        return []
    own = _CGROUP / membership.read_text().splitlines()[-1].split(":", 2)[2].lstrip("/")
    files = [folder / name for folder in (own, *own.parents) if folder.is_relative_to(_CGROUP)]
    contents = [file.read_text().split() for file in files if file.exists()]
    return [[int(word) for word in words] for words in contents if words[0] != "max"]
