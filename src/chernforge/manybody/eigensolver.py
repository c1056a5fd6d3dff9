"""The lowest levels of a group of sectors, with their multiplicity, for many Hamiltonians at once.

Runs go on until every sector is shown to hold no further level below the last one wanted. Single precision
finds and excludes levels; every energy reported is a Rayleigh quotient in double precision.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from chernforge.arrays import Array
from chernforge.manybody import lanczos
from chernforge.manybody.hamiltonian import Hamiltonian
from chernforge.manybody.kernels import LANES
from chernforge.manybody.operator import Operator, Tables
from chernforge.manybody.sector import Sector
from chernforge.manybody.workspace import LARGEST_IN_LANES, Budget, scratch, tables_for

PRECISE_RESIDUAL = 3e-8
ROUGH_RESIDUAL = 2e-5
"""Residuals at which levels count as converged, in units of the spread of the spectrum."""
ROUGH_ERROR = 1e-7
"""The error allowed in an energy found in single precision, in units of the interaction scale."""
_DENSE_DIMENSION = 80
_FEWEST_LANES = 3
_MOST_ROUGH_RUNS = 8
_MOST_IDLE_RUNS = 40
_last_steps: WeakKeyDictionary[Hamiltonian, int] = WeakKeyDictionary()


@dataclass(eq=False)
class Levels:
    """What is known of one Hamiltonian's lowest levels in one sector. Energies are in its own units."""

    hamiltonian: Hamiltonian
    sector: Sector
    precise: bool = True
    energies: Array = field(default_factory=lambda: np.empty(0))
    residuals: Array = field(default_factory=lambda: np.empty(0))
    vectors: list[Array] = field(default_factory=list)
    floor: float = -np.inf
    """All other levels lie above this."""
    estimates: Array = field(default_factory=lambda: np.empty(0))
    """Upper bounds on the next levels."""
    runs: int = 0
    failures: int = 0
    suspicious: bool = False
    """The last run saw a level that it did not converge."""

    @property
    def failed(self) -> bool:
        return self.failures > 2 or self.runs > 2 * len(self.energies) + _MOST_IDLE_RUNS

    @property
    def tie(self) -> float:
        """Levels closer than this may stand in for each other."""
        if self.sector.space.particles < 2:
            return 0.0
        finest = PRECISE_RESIDUAL * self.hamiltonian.reduced[1]
        return finest if self.precise else max(finest, ROUGH_ERROR * self.hamiltonian.interaction_scale)

    @property
    def errors(self) -> Array:
        """An estimate for each energy: the residual, or its square over the distance to the next level."""
        distances = self.estimates[:1].min(initial=np.inf) - self.energies
        rounding = 1e-14 * (np.abs(self.energies) + self.hamiltonian.interaction_scale)
        return self.residuals**2 / np.maximum(distances, self.residuals + 1e-300) + rounding

    def forget(self) -> None:
        """Start again in double precision."""
        self.energies, self.residuals, self.vectors = np.empty(0), np.empty(0), []
        self.floor, self.estimates, self.precise, self.suspicious = -np.inf, np.empty(0), True, False


class Demand(NamedTuple):
    """One more run is needed: for `count` levels below `ceiling`, or with 0 to see that there is none."""

    levels: Levels
    count: int
    ceiling: float


def ceiling_of(group: Sequence[Levels], wanted: int) -> float:
    """An upper bound on the `wanted`-th level of a group, in which a sector may appear several times."""
    known = np.concatenate(
        [part for levels in group for part in (levels.energies, levels.estimates + levels.tie)]
    )
    return float(np.partition(known, wanted - 1)[wanted - 1]) if len(known) >= wanted else np.inf


def demand_on(levels: Levels, ceiling: float, expected: int) -> Demand | None:
    """What `levels` must still do to be complete below `ceiling`, where it is `expected` to hold so many."""
    if levels.failed:
        return None
    sighted = int((levels.estimates + levels.tie <= ceiling).sum())
    if levels.floor >= ceiling - levels.tie and not sighted:
        doubtful = levels.errors[levels.energies <= ceiling] > levels.tie
        if levels.precise or not doubtful.any():
            return None
        levels.forget()
    if len(levels.vectors) < len(levels.energies):
        expected = max(expected, len(levels.energies) + 1)
        levels.forget()
    count = max(expected - len(levels.energies), sighted)
    probes = levels.precise and len(levels.energies) and not levels.suspicious and np.isfinite(ceiling)
    return Demand(levels, count or (0 if probes else 1), ceiling)


def meet(demands: Sequence[Demand], budget: Budget, tables: Tables | None = None) -> None:
    """Do one run for each of `demands`, which are all on one sector."""
    sector = demands[0].levels.sector
    iterative = []
    for demand in demands:
        if _is_small(sector, demand.count + len(demand.levels.energies)):
            _solve_dense(demand.levels, budget)
        else:
            iterative.append(demand)
    if not iterative:
        return
    tables = tables or tables_for(sector, budget)
    double = [demand for demand in iterative if demand.levels.precise and demand.count]
    single = [demand for demand in iterative if not (demand.levels.precise and demand.count)]
    for demand in double:
        _run([demand], tables, np.complex128, budget)
    # A run lasts as long as its slowest lane, so Hamiltonians that were equally hard before go together.
    single.sort(key=lambda demand: -_last_steps.get(demand.levels.hamiltonian, 0))
    while single:
        taken = LANES if len(single) >= _FEWEST_LANES and sector.dimension <= LARGEST_IN_LANES else 1
        _run(single[:taken], tables, np.complex64, budget)
        single = single[taken:]


def solve_sector(levels: Levels, count: int, budget: Budget) -> Levels:
    """Complete the `count` lowest levels of one sector."""
    tables = None
    while demand := demand_on(levels, ceiling_of([levels], count), count):
        if levels.sector.space.particles >= 2:
            tables = tables or tables_for(levels.sector, budget)
        meet([demand], budget, tables)
    return levels


def refine(
    hamiltonian: Hamiltonian, sector: Sector, starts: Sequence[Array], budget: Budget, tolerance: float = 1e-5
) -> Levels:
    """The lowest len(starts) levels from nearby vectors, to a residual of `tolerance` times the spread.

    Nothing shows that no other level has come below them; `estimates` holds the next ones that were seen.
    """
    levels = Levels(hamiltonian, sector)
    if _is_small(sector, len(starts)):
        _solve_dense(levels, budget)
        levels.estimates = levels.energies[len(starts) :]
    else:
        centre, unit, matrix = hamiltonian.reduced
        tables = tables_for(sector, budget)
        operator = Operator(
            tables, [matrix], np.complex64 if tolerance >= 1e-5 else np.complex128, budget.threads
        )
        for start in starts:
            task = lanczos.Task(1, np.inf, tolerance, levels.vectors, start)
            (outcome,) = lanczos.run(operator, [task], scratch(budget.lanczos))
            levels.vectors += outcome.vectors or [start]
            levels.estimates = centre + unit * outcome.ritz.values[1:]
        _polish(levels, levels.vectors, tables, budget)
    levels.energies, levels.residuals = levels.energies[: len(starts)], levels.residuals[: len(starts)]
    del levels.vectors[len(starts) :]
    return levels


def _is_small(sector: Sector, levels: int) -> bool:
    return sector.space.particles < 2 or sector.dimension <= max(_DENSE_DIMENSION, 6 * levels)


def _polish(levels: Levels, vectors: list[Array], tables: Tables, budget: Budget) -> None:
    centre, unit, matrix = levels.hamiltonian.reduced
    operator = Operator(tables, [matrix], np.complex128, budget.threads)
    energies, residuals, levels.vectors = _rayleigh_ritz(operator, vectors)
    levels.energies, levels.residuals = centre + unit * energies, unit * residuals


def _run(demands: Sequence[Demand], tables: Tables, dtype: Any, budget: Budget) -> None:
    tolerance = PRECISE_RESIDUAL if dtype is np.complex128 else ROUGH_RESIDUAL
    tasks = []
    for levels, count, ceiling in demands:
        centre, unit, _ = levels.hamiltonian.reduced
        reduced = (ceiling - levels.tie / 2 - centre) / unit
        tasks.append(lanczos.Task(count, reduced, tolerance, levels.vectors, levels.runs))
    matrices = [demand.levels.hamiltonian.reduced[2] for demand in demands]
    outcomes = lanczos.run(Operator(tables, matrices, dtype, budget.threads), tasks, scratch(budget.lanczos))
    for demand, outcome in zip(demands, outcomes, strict=True):
        _absorb(demand, outcome, tolerance, tables, budget)


def _absorb(
    demand: Demand, outcome: lanczos.Outcome, tolerance: float, tables: Tables, budget: Budget
) -> None:
    levels = demand.levels
    centre, unit, _ = levels.hamiltonian.reduced
    levels.runs += 1
    _last_steps[levels.hamiltonian] = outcome.ritz.coefficients.shape[1]
    levels.estimates = centre + unit * (outcome.ritz.values[outcome.converged :] + outcome.rounding)
    levels.floor = max(levels.floor, centre + unit * outcome.floor)
    levels.suspicious = not outcome.converged and levels.floor < demand.ceiling - levels.tie
    if outcome.converged:
        _polish(levels, levels.vectors + outcome.vectors, tables, budget)
        if tolerance == PRECISE_RESIDUAL:
            # Anything that this run missed below its lowest level is too close to it to matter.
            levels.floor = max(levels.floor, centre + unit * outcome.ritz.values[0])
    allowed = 30 * unit * (PRECISE_RESIDUAL if levels.precise else ROUGH_RESIDUAL)
    failed = (demand.count and levels.suspicious) or levels.residuals.max(initial=0) > allowed
    # Single precision cannot see past a highly degenerate level, and would collect its copies for ever.
    if failed or (not levels.precise and levels.runs >= _MOST_ROUGH_RUNS):
        levels.failures += levels.precise
        levels.forget()


def _rayleigh_ritz(operator: Operator, vectors: list[Array]) -> tuple[Array, Array, list[Array]]:
    """The best eigenpairs in the span of `vectors`, with their true residuals."""
    span = np.stack(vectors) if len(vectors) > 1 else vectors[0][None]
    weights, directions = np.linalg.eigh(span.conj() @ span.T)
    independent = directions[:, weights > 1e-2] / np.sqrt(weights[weights > 1e-2])
    span = independent.T @ span
    images = np.stack([operator.times(vector) for vector in span])
    energies, rotation = np.linalg.eigh(span.conj() @ images.T)
    span, images = rotation.T @ span, rotation.T @ images
    residuals = [
        np.linalg.norm(image - energy * vector)
        for energy, vector, image in zip(energies, span, images, strict=True)
    ]
    return energies, np.array(residuals), list(span)


def dense_matrix(hamiltonian: Hamiltonian, sector: Sector, budget: Budget) -> Array:
    if sector.space.particles < 2:
        occupied = sector.occupations()
        return occupied @ hamiltonian.one_body @ occupied.T + hamiltonian.constant * np.eye(len(occupied))
    centre, unit, matrix = hamiltonian.reduced
    operator, identity = (
        Operator(tables_for(sector, budget), [matrix], np.complex128),
        np.eye(sector.dimension),
    )
    return unit * np.array([operator.times(column) for column in identity]).T + centre * identity


def _solve_dense(levels: Levels, budget: Budget) -> None:
    matrix = dense_matrix(levels.hamiltonian, levels.sector, budget)
    levels.energies, vectors = np.linalg.eigh(matrix)
    levels.residuals = np.linalg.norm(matrix @ vectors - vectors * levels.energies, axis=0)
    levels.vectors = list(np.ascontiguousarray(vectors.T))
    levels.floor, levels.estimates, levels.precise = np.inf, np.empty(0), True
