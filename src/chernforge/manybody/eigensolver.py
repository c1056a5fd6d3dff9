"""The lowest levels of a group of sectors, with their multiplicity, for many Hamiltonians at once.

Runs go on until every sector is shown to hold no further level below the last one wanted. Single precision
finds and excludes levels; every energy reported is a Rayleigh quotient in double precision.
"""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from chernforge.arrays import Array
from chernforge.manybody import lanczos
from chernforge.manybody.hamiltonian import Hamiltonian
from chernforge.manybody.levels import PRECISE_RESIDUAL, ROUGH_RESIDUAL, Demand, Levels, ceiling_of, demand_on
from chernforge.manybody.operator import Tables
from chernforge.manybody.rayleigh_ritz import solve_dense, solve_in_span
from chernforge.manybody.recurrence import Checkpoint, Start
from chernforge.manybody.sector import Sector
from chernforge.manybody.sizes import LARGE_DIMENSION
from chernforge.manybody.workspace import Budget, lanes_for, operator_for, tables_for
from chernforge.resources import available_memory

_DENSE_DIMENSION, _LARGEST_DENSE = 80, 8000
_FEWEST_LANES = 3
_MOST_ROUGH_RUNS = 8
_last_steps: WeakKeyDictionary[Hamiltonian, int] = WeakKeyDictionary()


def solve_sector(levels: Levels, count: int, budget: Budget) -> Levels:
    """Complete a sector's `count` lowest levels. A large sector's only level comes without its vector."""
    sector, tables = levels.sector, None
    vectors = count > 1 or sector.dimension <= LARGE_DIMENSION
    while demand := demand_on(levels, ceiling_of([levels], count), count):
        if not _is_small(sector, count):
            tables = tables or tables_for(sector, budget)
        meet([demand._replace(vectors=vectors)], budget, tables)
        vectors = True
    return levels


def meet(demands: Sequence[Demand], budget: Budget, tables: Tables | None = None) -> None:
    """Do one run for each of `demands`, which are all on one sector."""
    sector, single = demands[0].levels.sector, []
    for demand in demands:
        count = demand.wanted + len(demand.levels.energies)
        # Crowded levels, like the zero modes of a dilute filling, can defeat Lanczos.
        if _is_small(sector, count) or (demand.levels.failures and _fits_dense(sector, budget)):
            solve_dense(demand.levels, count)
            continue
        tables = tables or tables_for(sector, budget)
        if demand.levels.precise and demand.wanted:
            _run([demand], tables, budget, double=True)
        else:
            single.append(demand)
    # A run lasts as long as its slowest lane, so Hamiltonians that were equally hard before go together.
    single.sort(key=lambda demand: -_last_steps.get(demand.levels.hamiltonian, 0))
    while single and tables:
        taken = lanes_for(sector, budget) if len(single) >= _FEWEST_LANES else 1
        _run(single[:taken], tables, budget, double=False)
        single = single[taken:]


def refine(
    hamiltonian: Hamiltonian, sector: Sector, starts: Sequence[Array], budget: Budget, tolerance: float = 1e-5
) -> Levels:
    """The lowest len(starts) levels from nearby vectors, to a residual of `tolerance` times the spread.

    Nothing shows that no other level has come below them; `estimates` holds the next ones that were seen.
    """
    levels, count = Levels(hamiltonian, sector), len(starts)
    if _is_small(sector, count):
        solve_dense(levels, count)
        levels.estimates = levels.energies[count:]
    else:
        (centre, unit, matrix), tables = hamiltonian.reduced, tables_for(sector, budget)
        operator = operator_for(
            tables, [matrix], np.complex64 if tolerance >= 1e-5 else np.complex128, budget
        )
        for start in starts:
            task = lanczos.Task(1, np.inf, tolerance, Start(start, levels.vectors))
            (outcome,) = lanczos.run(operator, [task], budget.lanczos)
            # A loose run's vector is not quite a unit one, and projecting it out would then be unstable.
            found = np.linalg.qr(np.transpose(levels.vectors + (outcome.vectors or [start]))).Q
            levels.vectors = list(np.ascontiguousarray(found.T))
            levels.estimates = centre + unit * outcome.ritz.values[1:]
        solve_in_span(levels, tables, budget)
    levels.energies, levels.residuals = levels.energies[:count], levels.residuals[:count]
    del levels.vectors[count:]
    return levels


def _is_small(sector: Sector, levels: int) -> bool:
    return sector.space.particles <= 2 or sector.dimension <= max(_DENSE_DIMENSION, 6 * levels)


def _fits_dense(sector: Sector, budget: Budget) -> bool:
    size = sector.dimension
    return size <= _LARGEST_DENSE and 32 * size**2 * budget.jobs < available_memory() / 2


def _run(demands: Sequence[Demand], tables: Tables, budget: Budget, double: bool) -> None:
    tasks, matrices = [], []
    for levels, count, ceiling, vectors in demands:
        centre, unit, matrix = levels.hamiltonian.reduced
        reduced = (ceiling - levels.tie / 2 - centre) / unit
        tolerance = PRECISE_RESIDUAL if double else ROUGH_RESIDUAL
        tasks.append(lanczos.Task(count, reduced, tolerance, Start(levels.runs, levels.vectors), vectors))
        matrices.append(matrix)
    checkpoint = None
    if budget.checkpoint and len(tasks) == 1:
        (task,), sector = tasks, tables.sector
        run = task.wanted, f"{task.ceiling:.6f}", task.start.vector, len(task.start.excluded), double
        checkpoint = Checkpoint.of(budget.checkpoint, (sector.space, sector.momentum, run), *matrices)
    dtype = np.complex128 if double else np.complex64
    outcomes = lanczos.run(operator_for(tables, matrices, dtype, budget), tasks, budget.lanczos, checkpoint)
    for demand, outcome in zip(demands, outcomes, strict=True):
        _absorb(demand, outcome, double, tables, budget)


def _absorb(demand: Demand, outcome: lanczos.Outcome, double: bool, tables: Tables, budget: Budget) -> None:
    levels, (values, residuals, coefficients) = demand.levels, outcome.ritz
    centre, unit, _ = levels.hamiltonian.reduced
    levels.runs += 1
    _last_steps[levels.hamiltonian] = coefficients.shape[1]
    levels.estimates = centre + unit * (values[outcome.converged :] + outcome.rounding)
    levels.floor = max(levels.floor, centre + unit * outcome.floor)
    levels.suspicious = not outcome.converged and levels.floor < demand.ceiling - levels.tie
    if outcome.vectors:
        levels.vectors, outcome.vectors = levels.vectors + outcome.vectors, []
        solve_in_span(levels, tables, budget)
    elif outcome.converged:
        levels.energies = centre + unit * values[: outcome.converged]
        levels.residuals = unit * residuals[: outcome.converged]
    if outcome.converged and double:
        # Anything that this run missed below its lowest level is too close to it to matter.
        levels.floor = max(levels.floor, centre + unit * values[0])
    allowed = 30 * unit * (PRECISE_RESIDUAL if levels.precise else ROUGH_RESIDUAL)
    failed = (demand.wanted and levels.suspicious) or levels.residuals.max(initial=0) > allowed
    # Single precision cannot see past a highly degenerate level, and would collect its copies for ever.
    if failed or (not levels.precise and levels.runs >= _MOST_ROUGH_RUNS):
        levels.failures += levels.precise
        levels.forget()
