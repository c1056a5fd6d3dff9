"""The overlap of states in a Chern band with the ground states of the lowest Landau level.

The two have the same momenta, so only the phase of each Bloch state must be matched. It is chosen so that
the links <u_k|u_{k+q}> agree best with the level's.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product

import numpy as np

from chernforge.arrays import Array, adjoint
from chernforge.bands.landau import project_landau
from chernforge.bands.mesh_geometry import shortest_steps
from chernforge.bands.projected import ProjectedBand
from chernforge.manybody.diagnostics.pictures import LEAST_BAND_WEIGHT, first_flavour, in_first_band, physical
from chernforge.manybody.diagnostics.transport import Transport
from chernforge.manybody.eigensolver import meet
from chernforge.manybody.hamiltonian import band_hamiltonian
from chernforge.manybody.levels import Levels, ceiling_of, demand_on
from chernforge.manybody.space import Space
from chernforge.manybody.spectrum import State, sectors_of
from chernforge.manybody.workspace import Budget
from chernforge.models.landau import landau_level

_OFFSETS = np.array(list(product(np.arange(4) / 4, repeat=2)))
"""Places in the cell for the level's origin. Moving it turns all links of one direction alike."""


def landau_overlap(band: ProjectedBand, states: Sequence[State], budget: Budget) -> float:
    """The mean weight of `states` in as many lowest Coulomb states of their sectors, on the same torus.

    Of several bands, each state's part in the first counts, if that is not negligible.
    """
    space, level = states[0].sector.space, _level_like(band)
    hamiltonian = band_hamiltonian(level, Space(space.cluster, physical(space).particles, space.bosons))
    angles, is_reversed = _matching_gauge(band, first_flavour(space), level)
    regauged = Transport.turning(hamiltonian.space, -angles[:, None])
    by_momentum: defaultdict[int, list[Array]] = defaultdict(list)
    for state in states:
        part, weight = in_first_band(state, conjugate=space.holes != hamiltonian.space.holes)
        vector = (part.vector.conj() if is_reversed else part.vector) * (weight >= LEAST_BAND_WEIGHT)
        by_momentum[part.sector.momentum].extend(regauged(part.sector, [vector]))
    total = 0.0
    for momentum, vectors in by_momentum.items():
        levels = Levels(hamiltonian, sectors_of(hamiltonian.space)[momentum])
        while demand := demand_on(levels, ceiling_of([levels], len(vectors)), len(vectors)):
            meet([demand], budget)
        total += sum(abs(np.vdot(*pair)) ** 2 for pair in product(levels.vectors[: len(vectors)], vectors))
    return float(total) / len(states)


def _level_like(band: ProjectedBand) -> ProjectedBand:
    first, second = band.lattice.vectors @ [1, 1j]
    shape = {"aspect": abs(second / first), "angle": abs(np.angle(second / first, deg=True))}
    return project_landau(landau_level(parameters=shape), band.cluster)


def _matching_gauge(band: ProjectedBand, flavour: int, level: ProjectedBand) -> tuple[Array, bool]:
    """Angles z for which exp(i z_k) u_k has the level's links, and whether u must be conjugated first.

    The sum over links of conj(level's) * band's is a quadratic form in exp(i z): its top eigenvector gives z.
    """
    cluster = band.cluster
    steps = shortest_steps(cluster, band.lattice)
    own, wanted = _links(band, flavour, steps), _links(level, 0, steps)
    shifts = np.eye(cluster.sites)[cluster.add[cluster.index(steps)]]
    turns = np.exp(2j * np.pi * _OFFSETS @ steps.T)
    forms = np.einsum("csk,os,skp->cokp", [own * wanted.conj(), own.conj() * wanted.conj()], turns, shifts)
    values, vectors = np.linalg.eigh(forms + adjoint(forms))
    best = np.unravel_index(values[..., -1].argmax(), values.shape[:2])
    return np.angle(vectors[best][:, -1]), bool(best[0])


def _links(band: ProjectedBand, flavour: int, steps: Array) -> Array:
    """<u_k|u_{k + step}> (steps, sites)."""
    nearest = np.abs(band.transfers - steps[:, None]).max(axis=2).argmin(axis=1)
    return band.form_factors[nearest, :, :, flavour, flavour].sum(axis=1)
