"""Twisted boundaries, and the flow of the spectrum under them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.projected import ProjectedBand
from chernforge.errors import NotConverged
from chernforge.lattice.cluster import Cluster
from chernforge.manybody.diagnostics.pictures import physical
from chernforge.manybody.hamiltonian import band_hamiltonian
from chernforge.manybody.space import Space
from chernforge.manybody.spectrum import Spectrum, complete_lowest
from chernforge.manybody.symmetry import representatives
from chernforge.manybody.workspace import Budget

LEVELS_ABOVE = 3
TWISTS = 8
"""In each turn, solved side by side: most of the work is to exclude sectors, which needs cold starts."""
FLOW_ERROR = 1e-5
"""The error allowed in a level of the flow, over the interaction scale."""

Projector = Callable[[Cluster], ProjectedBand]
"""Gives the same bands on a cluster with another twist."""


@dataclass(frozen=True)
class SpectralFlow:
    """The lowest `energies` (twists, levels) and their `momenta` (twists, levels, 2).

    `twists` are in turns around the cluster's period number `period`, until every sector has come back.
    """

    period: int
    degeneracy: int
    twists: Array
    energies: Array
    momenta: Array


def moved(cluster: Cluster, shift: Array) -> Cluster:
    """`cluster` with the further twist that moves every orbital by the reduced momentum `shift`."""
    first, second = (cluster.twist + shift @ np.transpose(cluster.rows)).tolist()
    return replace(cluster, twist=(first, second))


def after_a_turn(space: Space, step: Array) -> Array:
    """A whole turn moves every orbital by `step`, and so each sector to the one numbered here."""
    return space.cluster.add[space.cluster.index(physical(space).particles * step)]


def spectral_flow(
    spectrum: Spectrum, cluster: Cluster, project: Projector, degeneracy: int, budget: Budget
) -> SpectralFlow:
    """The ground states and the next few, around the period whose twist moves the sectors the furthest."""
    space, levels = spectrum.hamiltonian.space, degeneracy + LEVELS_ABOVE
    orbits = [_orbit(after_a_turn(space, -step)) for step in cluster.steps]
    period = int(len(orbits[1]) > len(orbits[0]))
    twists = np.arange(TWISTS) / TWISTS
    spectra = [_rough(project(moved(cluster, twist * cluster.steps[period])), space) for twist in twists]
    likely = [level.momentum for level in spectrum.lowest(levels)]
    complete_lowest(dict.fromkeys(spectra, levels), likely, budget)
    if not all(twisted.converged for twisted in spectra):
        raise NotConverged("the eigensolver did not converge under a twist")
    found = np.array([[level[:2] for level in twisted.lowest(levels)] for twisted in spectra])
    # Only the first turn is computed: the later ones relabel its sectors.
    turns = orbits[period]
    sectors = np.concatenate([turn[found[..., 1].astype(int)] for turn in (*turns, turns[0])])
    count = TWISTS * len(turns) + 1
    energies = np.resize(found[..., 0], (count, found.shape[1]))
    return SpectralFlow(
        period, degeneracy, np.arange(count) / TWISTS, energies, cluster.momenta[sectors[:count]]
    )


def _rough(band: ProjectedBand, space: Space) -> Spectrum:
    hamiltonian = band_hamiltonian(band, physical(space))
    first = representatives(hamiltonian, band.lattice, band.accuracy)
    allowed = max(band.accuracy, FLOW_ERROR * hamiltonian.interaction_scale)
    return Spectrum(hamiltonian, first, precise=False, allowed_error=allowed)


def _orbit(permutation: Array) -> list[Array]:
    """The distinct powers of a shift of the sectors, the identity first."""
    powers = [np.arange(len(permutation))]
    while (following := permutation[powers[-1]])[0] != 0:
        powers.append(following)
    return powers
