"""How a job shares out memory between tables, Lanczos vectors and eigenvectors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import ShortOfMemory
from chernforge.files import Files
from chernforge.manybody.kernels import LANES
from chernforge.manybody.operator import Operator, Tables
from chernforge.manybody.recurrence import AnyOperator
from chernforge.manybody.sector import Sector, table_bytes
from chernforge.manybody.sizes import (
    CARD_LANES,
    CARD_SHARE,
    LABEL_LEVELS,
    LARGE_DIMENSION,
    card_storage_bytes,
    card_table_bytes,
    is_large,
    least_bytes,
    least_card_bytes,
    vector_bytes,
)
from chernforge.manybody.space import Space
from chernforge.manybody.table import Table
from chernforge.resources import available_memory, map_threads

_MOST_STORED_BYTES = 2 * 10**9
_MOST_SHARED_BYTES = 10**9
_PROGRAM_BYTES = 3 * 10**8


@dataclass(frozen=True)
class Budget:
    """`jobs` sectors are solved side by side, each by `threads` threads."""

    jobs: int
    threads: int
    keeps_tables: bool
    lanczos: int
    """The bytes in which to store Lanczos vectors, which saves making them twice."""
    keeps_vectors: bool
    """Whether the eigenvectors of all sectors fit at once; if not, those needed are computed again."""
    checkpoint: Files | None = None
    """Where long runs save their state."""
    device: str = "cpu"
    card_tables: bool = False
    """Whether the card keeps a sector's table during a run."""


def share_out(
    space: Space,
    levels: int,
    sectors: int,
    threads: int,
    memory: int | None = None,
    *,
    held: int = 0,
    device: str = "cpu",
    checkpoint: Files | None = None,
) -> Budget:
    """The budget for `sectors` sectors within `memory`, by default most of what is at hand.

    The caller holds `held` bytes of it.
    """
    vector, least = vector_bytes(space), least_bytes(space, levels)
    free = (int(0.7 * available_memory()) if memory is None else memory - _PROGRAM_BYTES) - held
    keeps_vectors = sectors * levels * vector <= 0.3 * (free - least)
    free -= sectors * levels * vector * keeps_vectors
    jobs = int(max(1, min(threads, sectors, free // (least + table_bytes(space) + 50 * vector))))
    spare = free // jobs - least
    inner = int(max(1, min(threads // jobs, 2 + spare // vector)))
    spare -= max(inner - 2, 0) * vector
    keeps_tables = table_bytes(space) <= 0.8 * spare
    spare -= int(table_bytes(space)) * keeps_tables
    lanczos = min(spare, max(_MOST_STORED_BYTES, 200 * vector))
    budget = Budget(
        jobs, inner, keeps_tables, lanczos if lanczos >= 30 * vector else 0, keeps_vectors, checkpoint, device
    )
    return budget if device == "cpu" else _on_card(budget, space, levels)


def lanes_for(sector: Sector, budget: Budget) -> int:
    """The most Hamiltonians that one run takes."""
    if sector.dimension > LARGE_DIMENSION:
        return 1
    return LANES if budget.device == "cpu" else CARD_LANES


def batch_size(space: Space, threads: int, device: str = "cpu") -> int:
    """How many Hamiltonians one thread labels at once. Two sets of lanes keep the later runs filled."""
    if is_large(space):
        return 1
    if device != "cpu":
        # Only if the threads all fit with full storage, as each may then draw up a budget of its own.
        needed = (
            least_card_bytes(space, LABEL_LEVELS * 2 * CARD_LANES)
            + card_table_bytes(space)
            + card_storage_bytes(space)
        )
        return 2 * CARD_LANES if needed * threads < min(_card_memory(), 0.7 * available_memory()) else LANES
    return 2 * LANES if 2000 * vector_bytes(space) * threads < 0.3 * available_memory() else LANES


def tables_for(sector: Sector, budget: Budget) -> Tables:
    """Small tables depend on the cluster alone, so all Hamiltonians share them."""
    if not budget.keeps_tables:
        return Tables(sector)
    if table_bytes(sector.space) * sector.space.cluster.sites > min(
        _MOST_SHARED_BYTES, available_memory() / 8
    ):
        return _build(sector, budget.threads)
    shared = shared_tables(sector.space)
    if sector.momentum not in shared:
        shared[sector.momentum] = _build(sector, budget.threads)
    return shared[sector.momentum]


def operator_for(tables: Tables, matrices: Sequence[Array], dtype: Any, budget: Budget) -> AnyOperator:
    if budget.device == "cpu":
        return Operator(tables, matrices, dtype, budget.threads)
    from chernforge.manybody.cuda_operator import CudaOperator

    return CudaOperator(tables, matrices, dtype, budget.card_tables)


def _on_card(budget: Budget, space: Space, levels: int) -> Budget:
    """The host's `budget` for a card, which holds the tables and the Lanczos vectors itself."""
    needed, free = least_card_bytes(space, levels), _card_memory()
    if needed > free:
        raise ShortOfMemory(
            f"a sector of about {vector_bytes(space) // 16:.3g} states needs about {needed / 1e9:.3g} GB "
            f"on the card, and {free / 1e9:.3g} GB is available there"
        )
    jobs = min(budget.jobs, free // needed)
    spare = free // jobs - needed
    card_tables = card_table_bytes(space) <= 0.3 * spare
    lanczos = min(spare - card_tables * card_table_bytes(space), card_storage_bytes(space))
    return replace(budget, jobs=jobs, keeps_tables=False, card_tables=card_tables, lanczos=lanczos)


def _card_memory() -> int:
    from chernforge.cuda_runtime import card_memory

    return int(CARD_SHARE * card_memory())


@lru_cache(maxsize=2)
def shared_tables(space: Space) -> dict[int, Tables]:
    return {}


def _build(sector: Sector, threads: int) -> Tables:
    """Small pieces are joined, since a call to a kernel for each would cost more than they gain."""
    pieces, size = range(len(sector.pieces)), 1 if sector.dimension > LARGE_DIMENSION else 8

    def joined(start: int) -> Table:
        return Table(*map(np.concatenate, zip(*map(sector.table, pieces[start : start + size]), strict=True)))

    return Tables(sector, map_threads(joined, pieces[::size], threads))
