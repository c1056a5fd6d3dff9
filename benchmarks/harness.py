"""What every benchmark shares: the row it reports, the peers at hand and the clock."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path


@dataclass(frozen=True)
class Row:
    """One job, done by chernforge and by a peer in the same run. `target` is the least ratio wanted."""

    job: str
    seconds: float
    peer: str
    peer_seconds: float
    target: float | None = None


@dataclass(frozen=True)
class Peers:
    diagham: Path | None
    """An installed FCICheckerboardLatticeModel binary."""
    wannier90: Path | None
    """The hr file of a large Wannier90 model."""

    @staticmethod
    def has(module: str) -> bool:
        return find_spec(module) is not None


def timed(job: Callable[[], object], repeats: int = 3, warm_up: bool = True) -> float:
    """The least wall time of `job`, after one untimed call that loads the kernels."""
    if warm_up:
        job()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)
