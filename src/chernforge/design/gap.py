"""The gap above a phase's ground states less their splitting, as a smooth function of the band."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.adjoint import BandGradient
from chernforge.bands.projected import ProjectedBand
from chernforge.design.manifold import Manifold
from chernforge.design.smooth import smooth_max, smooth_min, waterline
from chernforge.label.diagonalization import NotConverged
from chernforge.manybody.adjoint import band_gradient
from chernforge.manybody.density import density_of
from chernforge.manybody.eigensolver import Demand, ceiling_of, demand_on, meet
from chernforge.manybody.entanglement import entanglement_spectrum
from chernforge.manybody.spectrum import Level, Spectrum, State, complete_lowest
from chernforge.manybody.workspace import Budget
from chernforge.resources import map_threads

MANIFOLD_WIDTH = 0.25
"""The width of the smooth extremes within the manifold, over that of the minimum above it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Gap:
    """`value` = smooth min(excited) - 2 smooth max(manifold) + smooth min(manifold).

    `gap` and `splitting` are the sharp ones. The gap is negative while another level lies among the manifold's.
    """

    value: float
    gap: float
    splitting: float
    spectrum: Spectrum
    manifold: list[Level]
    weights: dict[tuple[int, int], float]
    """d value / d energy, by the solved sector's momentum and the level's rank in it."""

    def gradient(self, band: ProjectedBand, budget: Budget) -> BandGradient:
        states = []
        for k, rank in self.weights:
            levels = self.spectrum.sectors[k]
            states.append(State(levels.sector, levels.energies[rank], levels.vectors[rank]))
        return band_gradient(band, density_of(states, budget, list(self.weights.values())))

    def entanglement_gaps(self, manifold: Manifold, threads: int) -> tuple[float, float]:
        """The entanglement gaps at the phase's own count and at its rival's; NaN where none can be tested."""
        if not manifold.kept or manifold.count is None:
            return np.nan, np.nan
        found = entanglement_spectrum(self.spectrum.states(self.manifold), manifold.kept, threads)
        own, rival = (
            found.gap_at(count)[0] if count and count < len(found.levels) else np.nan
            for count in (manifold.count, manifold.rival_count)
        )
        return own, rival


def measure_gap(
    spectrum: Spectrum, manifold: Manifold, width: float, budget: Budget, likely: Collection[int] = ()
) -> Gap:
    """Solve `spectrum` as far as the smooth gap needs. The `likely` sectors of the next levels go first."""
    momenta = manifold.momenta
    if momenta is None:
        complete_lowest({spectrum: manifold.degeneracy}, (), budget)
        momenta = tuple(level.momentum for level in spectrum.lowest(manifold.degeneracy))
    counts = Counter(momenta)
    _solve(spectrum, counts, width, budget, likely)
    found = spectrum.lowest(sum(len(levels.energies) for levels in spectrum.sectors))
    ground = [level for level in found if level.rank < counts[level.momentum]]
    excited = [level for level in found if level.rank >= counts[level.momentum]]
    if not spectrum.converged or len(ground) < manifold.degeneracy or not excited:
        raise NotConverged("the eigensolver did not find the ground states and a level above them")
    own = [level.energy for level in ground]
    above = smooth_min([level.energy for level in excited], width)
    top, bottom = smooth_max(own, MANIFOLD_WIDTH * width), smooth_min(own, MANIFOLD_WIDTH * width)
    return Gap(
        value=above.value - 2 * top.value + bottom.value,
        gap=excited[0].energy - own[-1],
        splitting=own[-1] - own[0],
        spectrum=spectrum,
        manifold=ground,
        weights=_by_solved_level(
            spectrum, [*excited, *ground], np.concatenate([above.weights, bottom.weights - 2 * top.weights])
        ),
    )


def _solve(
    spectrum: Spectrum, counts: Counter[int], width: float, budget: Budget, likely: Collection[int]
) -> None:
    """Rounds of one run in each sector that may still hold a level below the waterline."""
    first = {*counts, *likely}
    demands = [
        demand for demand in _demands(spectrum, counts, width) if demand.levels.sector.momentum in first
    ]
    while True:
        map_threads(lambda demand: meet([demand], budget), demands, budget.jobs)
        if not (demands := _demands(spectrum, counts, width)):
            return


def _demands(spectrum: Spectrum, counts: Counter[int], width: float) -> list[Demand]:
    bounds = [
        np.sort(np.concatenate([levels.energies, levels.estimates + levels.tie]))[counts[k] :]
        for k, levels in enumerate(spectrum.sectors)
    ]
    line, demands = waterline(np.concatenate(bounds), width), []
    for levels in spectrum.distinct:
        count = counts[levels.sector.momentum]
        is_sighted = levels.estimates.min(initial=np.inf) <= line
        # A rough solve spares the run that would only look for an exact copy of an excited level.
        if levels.precise or count or is_sighted or not len(levels.energies):
            ceiling = max(line, ceiling_of([levels], count)) if count else line
            demands.append(demand_on(levels, ceiling, count))
    return [demand for demand in demands if demand]


def _by_solved_level(
    spectrum: Spectrum, levels: Sequence[Level], weights: Array
) -> dict[tuple[int, int], float]:
    merged: dict[tuple[int, int], float] = {}
    for level, weight in zip(levels, weights.tolist(), strict=True):
        if weight:
            key = spectrum.sectors[level.momentum].sector.momentum, level.rank
            merged[key] = merged.get(key, 0.0) + weight
    return merged
