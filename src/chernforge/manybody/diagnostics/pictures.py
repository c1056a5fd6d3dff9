"""One state as particles or as holes, and its part in the lowest band."""

from dataclasses import replace

import numpy as np

from chernforge.arrays import Array
from chernforge.manybody.sector import Sector
from chernforge.manybody.space import Space
from chernforge.manybody.spectrum import State, sectors_of

LEAST_BAND_WEIGHT = 0.1
"""The weight that a state of several bands must have in the first, for that part to stand for it."""


def physical(space: Space) -> Space:
    """The space of the physical particles, if `space` is that of their holes."""
    if not space.holes:
        return space
    up = space.cluster.sites * sum(space.up) - space.particles_up
    return replace(space, particles=space.orbitals - space.particles, particles_up=up, holes=False)


def in_first_band(state: State, conjugate: bool = False) -> tuple[State, float]:
    """The part of a polarised state that lies in the first band, normalised, and that part's weight.

    With `conjugate`, fermions are written as their holes, or as particles if it is a state of holes.
    """
    space = state.sector.space
    occupied = state.sector.occupations()[:, first_flavour(space) :: space.flavours]
    inside = occupied.sum(axis=1) == space.particles
    occupied, amplitudes = occupied[inside], state.vector[inside]
    if conjugate:
        occupied, amplitudes = 1 - occupied, amplitudes * (-1) ** occupied[:, 1::2].sum(axis=1)
    particles = space.cluster.sites - space.particles if conjugate else space.particles
    one_band = Space(space.cluster, particles, space.bosons, holes=space.holes != conjugate)
    sector = sectors_of(one_band)[state.sector.momentum]
    vector = np.zeros(sector.dimension, dtype=complex)
    vector[_indices(sector, occupied)] = amplitudes
    norm = max(float(np.linalg.norm(vector)), 1e-15)
    return State(sector, state.energy, vector / norm, state.error / norm), norm**2


def first_flavour(space: Space) -> int:
    """The first band of the spin or valley that holds the particles of a polarised space."""
    return space.up.index(space.particles_up > 0)


def _indices(sector: Sector, occupied: Array) -> Array:
    """The indices of the states with the occupations (states, orbitals)."""
    basis, halves = sector.basis, []
    for steps, part in zip(
        (basis.low_steps, basis.high_steps), np.hsplit(occupied, [basis.low_steps.shape[1]]), strict=True
    ):
        configuration = np.ones(len(part), dtype=np.int64)
        for orbital, counts in enumerate(part.T):
            for held in (counts > added for added in range(counts.max(initial=0))):
                configuration[held] = steps[configuration[held], orbital] >> 8
        halves.append(configuration)
    return halves[0] + sector.offset[halves[1]]
