"""One state as particles or as holes, and its part in the lowest band."""

from dataclasses import replace

import numpy as np

from chernforge.arrays import Array
from chernforge.manybody.sector import Sector
from chernforge.manybody.space import Space
from chernforge.manybody.spectrum import State, sectors_of


def physical(space: Space) -> Space:
    """The space of the physical particles, if `space` is that of their holes."""
    if not space.holes:
        return space
    up = space.cluster.sites * sum(space.up) - space.particles_up
    return replace(space, particles=space.orbitals - space.particles, particles_up=up, holes=False)


def conjugated(state: State) -> tuple[State, float]:
    """A polarised fermionic state written for its holes, or for the particles if it is a state of holes.

    Of several bands it takes the part that lies in the lowest, normalised, and also returns its weight.
    """
    space = state.sector.space
    sites, flavour = space.cluster.sites, space.up.index(space.particles_up > 0)
    occupied = state.sector.occupations()[:, flavour :: space.flavours]
    inside = occupied.sum(axis=1) == space.particles
    occupied = occupied[inside]
    other = Space(space.cluster, sites - space.particles, holes=not space.holes)
    sector = sectors_of(other)[state.sector.momentum]
    vector = np.zeros(sector.dimension, dtype=complex)
    vector[_indices(sector, 1 - occupied)] = state.vector[inside] * (-1) ** occupied[:, 1::2].sum(axis=1)
    norm = max(float(np.linalg.norm(vector)), 1e-15)
    return State(sector, state.energy, vector / norm, state.error / norm), norm**2


def _indices(sector: Sector, occupied: Array) -> Array:
    """The indices of fermionic states (states, orbitals)."""
    basis, halves = sector.basis, []
    for steps, part in zip(
        (basis.low_steps, basis.high_steps), np.hsplit(occupied, [basis.low_steps.shape[1]]), strict=True
    ):
        configuration = np.ones(len(part), dtype=np.int64)
        for orbital in range(part.shape[1]):
            held = part[:, orbital] > 0
            configuration[held] = steps[configuration[held], orbital] >> 8
        halves.append(configuration)
    return halves[0] + sector.offset[halves[1]]
