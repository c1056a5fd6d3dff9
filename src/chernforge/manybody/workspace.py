"""How a job shares out memory between tables, Lanczos vectors and eigenvectors."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from math import ceil

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.manybody.basis import MOST_CONFIGURATIONS
from chernforge.manybody.kernels import LANES
from chernforge.manybody.operator import Tables, aligned_zeros
from chernforge.manybody.sector import Sector, Table, table_bytes
from chernforge.manybody.space import Space
from chernforge.resources import available_memory, map_threads, require_memory

LARGEST_DIMENSION = 2**32
LARGEST_IN_LANES = 200_000
_MOST_STORED_BYTES = 2 * 10**9
_MOST_SHARED_BYTES = 10**9
_local = threading.local()


@dataclass(frozen=True)
class Budget:
    """`jobs` sectors are solved side by side, each by `threads` threads within these bytes."""

    jobs: int
    threads: int
    tables: int
    lanczos: int
    keeps_vectors: bool
    """Whether the eigenvectors of all sectors fit at once; if not, those needed are computed again."""


def vector_bytes(space: Space) -> int:
    return 16 * ceil(space.states() / space.cluster.sites)


def least_bytes(space: Space, levels: int) -> int:
    """What one sector needs without tables: the basis, the recurrence, and each level twice."""
    return _basis_bytes(space) + (2 + 2 * levels) * vector_bytes(space)


def check_size(space: Space, levels: int) -> None:
    """Refuse a job that cannot fit, before any work."""
    dimension = space.states() // space.cluster.sites
    job = f"a sector of about {dimension:.3g} states"
    require_memory(least_bytes(space, min(levels, max(dimension, 1))), job)
    if dimension >= LARGEST_DIMENSION or _configurations(space) >= MOST_CONFIGURATIONS:
        raise InputError(f"{job} in {space.orbitals} orbitals is beyond the limit of the state tables")


def share_out(space: Space, levels: int, sectors: int, threads: int, memory: int | None = None) -> Budget:
    """The budget for `sectors` sectors within `memory`, by default most of what is at hand."""
    vector, least = vector_bytes(space), least_bytes(space, levels)
    free = int(0.7 * available_memory()) if memory is None else memory
    keeps_vectors = sectors * levels * vector <= 0.3 * (free - least)
    free -= sectors * levels * vector * keeps_vectors
    jobs = int(max(1, min(threads, sectors, free // (least + table_bytes(space) + 50 * vector))))
    spare = free // jobs - least
    inner = int(max(1, min(threads // jobs, 1 + spare // vector)))
    spare -= (inner - 1) * vector
    tables = int(max(0, min(spare, 1.2 * table_bytes(space) + 10**6)))
    lanczos = max(0, min(spare - tables, max(_MOST_STORED_BYTES, 300 * vector)))
    return Budget(jobs, inner, tables, lanczos if lanczos >= 30 * vector else 0, keeps_vectors)


def batch_size(space: Space, threads: int) -> int:
    """How many Hamiltonians one thread labels at once. Two sets of lanes keep the later runs filled."""
    vector = vector_bytes(space)
    if vector > 16 * LARGEST_IN_LANES:
        return 1
    return 2 * LANES if 2000 * vector * threads < 0.3 * available_memory() else LANES


def tables_for(sector: Sector, budget: Budget) -> Tables:
    """Small tables depend on the cluster alone and are shared; of large ones, as many are kept as fit."""
    size = table_bytes(sector.space)
    if (
        size * sector.space.cluster.sites <= min(_MOST_SHARED_BYTES, available_memory() / 8)
        and size <= budget.tables
    ):
        shared = _shared_tables(sector.space)
        if sector.momentum not in shared:
            shared[sector.momentum] = _build(sector, len(sector.pieces), budget.threads)
        return shared[sector.momentum]
    return _build(sector, int(len(sector.pieces) * min(1.0, budget.tables / size)), budget.threads)


def scratch(size: int) -> Array:
    """This thread's `size` bytes, reused between runs since fresh pages cost more than filling them."""
    if len(getattr(_local, "memory", ())) < size or size == 0:
        _local.memory = None
        _local.memory = aligned_zeros(size, np.uint8)
    return _local.memory[:size]


@lru_cache(maxsize=2)
def _shared_tables(space: Space) -> dict[int, Tables]:
    return {}


def _build(sector: Sector, pieces: int, threads: int) -> Tables:
    def trimmed(piece: int) -> Table:
        groups, entries = sector.table(piece)
        return Table(groups[groups[:, 1:].all(axis=1)], entries.copy())

    return Tables(sector, map_threads(trimmed, range(pieces), threads))


def _configurations(space: Space) -> int:
    half = (space.cluster.sites + 1) // 2
    return sum(space.states_within(half, count) for count in range(space.particles + 1))


def _basis_bytes(space: Space) -> int:
    return _configurations(space) * (8 * space.orbitals + 64)
