"""One Hamiltonian's levels over all sectors, computed as far as they are asked for."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from chernforge.arrays import Array
from chernforge.manybody.eigensolver import meet, solve_sector
from chernforge.manybody.hamiltonian import Hamiltonian
from chernforge.manybody.levels import Demand, Levels, ceiling_of, demand_on
from chernforge.manybody.sector import Sector
from chernforge.manybody.space import Space
from chernforge.manybody.workspace import Budget, share_out
from chernforge.resources import map_threads


class Level(NamedTuple):
    energy: float
    momentum: int
    rank: int
    """Its place within its sector, from 0."""
    error: float


@dataclass(frozen=True, eq=False)
class State:
    """A normalised eigenvector. `error` estimates its distance from the span of the true ones."""

    sector: Sector
    energy: float
    vector: Array
    error: float = 0.0


class Spectrum:
    """`sectors[k]` holds the levels of momentum k; sectors with one representative share one object."""

    def __init__(
        self,
        hamiltonian: Hamiltonian,
        representatives: Iterable[int],
        precise: bool = True,
        allowed_error: float = 0.0,
    ) -> None:
        self.hamiltonian = hamiltonian
        self._own = [
            Levels(hamiltonian, sector, precise, allowed_error) for sector in sectors_of(hamiltonian.space)
        ]
        self.sectors = [self._own[k] for k in representatives]

    @property
    def distinct(self) -> list[Levels]:
        return list(dict.fromkeys(self.sectors))

    @property
    def converged(self) -> bool:
        return not any(levels.failed for levels in self._own)

    @property
    def precise(self) -> bool:
        return all(levels.precise for levels in self.sectors)

    def lowest(self, count: int) -> list[Level]:
        """The lowest levels found so far; `complete_lowest` makes them the lowest of all."""
        found = (
            Level(energy, k, rank, error + self.hamiltonian.accuracy)
            for k, levels in enumerate(self.sectors)
            if len(levels.energies)
            for rank, (energy, error) in enumerate(
                zip(levels.energies[:count].tolist(), levels.errors.tolist(), strict=False)
            )
        )
        return sorted(found)[:count]

    def states(self, levels: Sequence[Level]) -> list[State]:
        """The eigenvectors of `levels`, once `complete_states` has run."""
        states = []
        for level in levels:
            own, shared = self._own[level.momentum], self.sectors[level.momentum]
            taken = 1 + max(other.rank for other in levels if other.momentum == level.momentum)
            distance = np.append(shared.energies[taken:], shared.estimates).min(initial=np.inf) - level.energy
            error = own.residuals[level.rank] / max(distance, own.residuals[level.rank], 1e-300)
            states.append(State(own.sector, level.energy, own.vectors[level.rank], float(error)))
        return states

    def vector_demands(self, levels: Sequence[Level]) -> list[Demand]:
        """The runs still needed for the vectors of `levels`, which symmetry does not supply."""
        demands = []
        for level in {
            level.momentum: level for level in sorted(levels, key=lambda level: level.rank)
        }.values():
            own = self._own[level.momentum]
            own.forget_energies_without_vectors()
            matched = int((own.energies <= level.energy + 10 * (level.error + own.tie)).sum())
            if matched <= level.rank and not own.failed:
                demands.append(Demand(own, level.rank + 1 - matched, np.inf))
        return demands


@lru_cache(maxsize=4)
def sectors_of(space: Space) -> list[Sector]:
    return [Sector(space, k) for k in range(space.cluster.sites)]


def complete_sectors(
    sectors: Sequence[Levels], count: int, threads: int, memory: int | None = None, **options: Any
) -> None:
    """The `count` lowest levels of each of `sectors`; `options` are those of `share_out`."""
    budget = share_out(sectors[0].sector.space, count, len(sectors), threads, memory, **options)

    def solve(levels: Levels) -> None:
        solve_sector(levels, count, budget)
        if not budget.keeps_vectors:
            levels.vectors = []

    map_threads(solve, sectors, budget.jobs)


def complete_lowest(wanted: dict[Spectrum, int], likely: Sequence[int], budget: Budget) -> None:
    """The `wanted` lowest levels over all sectors, for spectra of one space.

    The `likely` momenta of the lowest levels go first, so that most other sectors need only be excluded.
    """
    if not wanted:
        return
    expected = Counter(likely)
    momenta = list(dict.fromkeys([*likely, *range(len(next(iter(wanted)).sectors))]))
    busy = True
    while busy:
        busy = False
        for k in momenta:
            demands = [
                demand_on(spectrum.sectors[k], ceiling_of(spectrum.sectors, count), expected[k])
                for spectrum, count in wanted.items()
                if spectrum.sectors[k].sector.momentum == k
            ]
            busy |= _meet_all(filter(None, demands), budget)


def complete_states(wanted: dict[Spectrum, Sequence[Level]], budget: Budget) -> None:
    """The eigenvectors of the `wanted` levels."""
    while _meet_all(
        (d for spectrum, levels in wanted.items() for d in spectrum.vector_demands(levels)), budget
    ):
        pass


def _meet_all(demands: Iterable[Demand], budget: Budget) -> bool:
    by_sector = defaultdict(list)
    for demand in demands:
        by_sector[demand.levels.sector.momentum].append(demand)
    for group in by_sector.values():
        meet(group, budget)
    return bool(by_sector)
