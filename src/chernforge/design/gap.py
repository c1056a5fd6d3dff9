"""The gap above a phase's ground states less their splitting, as a smooth function of the band."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chernforge.bands.adjoint import BandGradient
from chernforge.bands.projected import ProjectedBand
from chernforge.design.manifold import Manifold
from chernforge.design.smooth import smooth_max, smooth_min, waterline
from chernforge.errors import NotConverged
from chernforge.manybody.adjoint import band_gradient
from chernforge.manybody.density import density_of
from chernforge.manybody.eigensolver import meet
from chernforge.manybody.levels import Levels, ceiling_of, demand_on
from chernforge.manybody.spectrum import Spectrum, State, complete_lowest
from chernforge.manybody.workspace import Budget
from chernforge.resources import map_threads

MANIFOLD_WIDTH = 0.25
"""The width of the smooth extremes within the manifold, over that of the minimum above it."""

Place = tuple[Levels, int]
"""A solved sector, and a level's rank in it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Gap:
    """`value` = smooth min(excited) - 2 smooth max(ground) + smooth min(ground).

    `gap` and `splitting` are the sharp ones. The gap is negative while another level intrudes.
    """

    value: float
    gap: float
    splitting: float
    ground: list[Place]
    weights: dict[Place, float]
    """d value / d energy, for the levels where that is not zero."""

    def gradient(self, band: ProjectedBand, budget: Budget) -> BandGradient:
        return band_gradient(
            band, density_of(_states(list(self.weights)), budget, list(self.weights.values()))
        )

    def entanglement_gaps(self, manifold: Manifold, threads: int) -> tuple[float, float]:
        """The entanglement gaps at the phase's own count and at its rival's; NaN where no rule counts."""
        if manifold.count is None:
            return np.nan, np.nan
        found, _ = manifold.cut.spectrum(_states(self.ground), threads)
        if found is None:
            return 0.0, np.nan
        own, rival = (
            found.gap_at(count)[0] if count and count < len(found.levels) else np.nan
            for count in (manifold.count, manifold.rival_count)
        )
        return own, rival


def gap_of(sectors: Sequence[Levels], manifold: Manifold, width: float) -> Gap:
    """The smooth gap of the levels of each momentum, which must be known up to `excited_line`."""
    counts = ground_counts(sectors, manifold)
    ground = [
        (levels, rank)
        for k, levels in enumerate(sectors)
        for rank in range(len(levels.energies))[: counts[k]]
    ]
    excited = [
        (levels, rank) for k, levels in enumerate(sectors) for rank in range(counts[k], len(levels.energies))
    ]
    if len(ground) < manifold.degeneracy or not excited or any(levels.failed for levels in sectors):
        raise NotConverged("the eigensolver did not find the ground states and a level above them")
    low, high = ([float(levels.energies[rank]) for levels, rank in places] for places in (ground, excited))
    above = smooth_min(high, width)
    top, bottom = smooth_max(low, MANIFOLD_WIDTH * width), smooth_min(low, MANIFOLD_WIDTH * width)
    weights: defaultdict[Place, float] = defaultdict(float)
    for place, weight in zip(
        excited + ground, [*above.weights, *(bottom.weights - 2 * top.weights)], strict=True
    ):
        weights[place] += weight
    return Gap(
        value=above.value - 2 * top.value + bottom.value,
        gap=min(high) - max(low),
        splitting=max(low) - min(low),
        ground=ground,
        weights={place: weight for place, weight in weights.items() if weight},
    )


def ground_counts(sectors: Sequence[Levels], manifold: Manifold) -> Counter[int]:
    """How many ground states each momentum holds: as predicted, or else as the levels show."""
    if manifold.momenta is not None:
        return Counter(manifold.momenta)
    found = sorted((energy, k) for k, levels in enumerate(sectors) for energy in levels.energies)
    return Counter(k for _, k in found[: manifold.degeneracy])


def excited_line(sectors: Sequence[Levels], counts: Counter[int], width: float) -> float:
    """An upper bound on the energy up to which excited levels enter the smooth gap."""
    bounds = [
        np.sort(np.concatenate([levels.energies, levels.estimates + levels.tie]))[counts[k] :]
        for k, levels in enumerate(sectors)
    ]
    return waterline(np.concatenate(bounds), width)


def complete_gap(spectrum: Spectrum, manifold: Manifold, width: float, budget: Budget) -> Gap:
    """The smooth gap, with every sector shown to hold no further level that would enter it."""
    complete_lowest({spectrum: manifold.degeneracy + 1}, manifold.momenta or (), budget)
    sectors = spectrum.sectors
    counts = ground_counts(sectors, manifold)
    while True:
        line = excited_line(sectors, counts, width)
        demands = [
            demand_on(levels, max(line, ceiling_of([levels], counts[k])) if counts[k] else line, counts[k])
            for k, levels in enumerate(sectors)
        ]
        if not any(demands):
            return gap_of(sectors, manifold, width)
        map_threads(lambda demand: meet([demand], budget), filter(None, demands), budget.jobs)


def _states(places: Sequence[Place]) -> list[State]:
    return [State(levels.sector, levels.energies[rank], levels.vectors[rank]) for levels, rank in places]
