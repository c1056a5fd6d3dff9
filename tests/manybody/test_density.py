from itertools import combinations, product
from math import comb

import numpy as np
import pytest
from twins.many_body import act, random_band

from chernforge.lattice.cluster import Cluster
from chernforge.manybody.density import density_of, structure_factor
from chernforge.manybody.entanglement import entanglement_spectrum
from chernforge.manybody.hamiltonian import band_hamiltonian, scattering
from chernforge.manybody.rayleigh_ritz import dense_matrix
from chernforge.manybody.sector import Sector
from chernforge.manybody.space import Space
from chernforge.manybody.spectrum import State
from chernforge.manybody.workspace import share_out

TWO = (False, False)
SPACES = {
    "fermions": Space(Cluster.of("3x3"), 4),
    "bosons": Space(Cluster.of("2x2"), 4, bosons=True),
    "capped": Space(Cluster.of("2x3"), 4, up=TWO, higher=(False, True), cap=1),
    "spin": Space(Cluster.of("2x2"), 4, up=(True, False), particles_up=2, higher=TWO),
    "holes": Space(Cluster.of("3x3"), 6),
    "holes in two bands": Space(Cluster.of("2x2"), 5, up=TWO, higher=TWO),
    "one hole": Space(Cluster.of("2x2"), 7, up=TWO, higher=TWO),
}


def ground_state(band, space):
    hamiltonian = band_hamiltonian(band, space)
    sector = Sector(hamiltonian.space, 1)
    energies, vectors = np.linalg.eigh(dense_matrix(hamiltonian, sector))
    return State(sector, energies[0], np.ascontiguousarray(vectors[:, 0]))


def as_dictionary(state):
    return dict(zip(map(tuple, state.sector.occupations().tolist()), state.vector, strict=True))


def applied(terms, amplitudes, bosons):
    result = {}
    for (operators, value), (occupations, amplitude) in product(terms, amplitudes.items()):
        reached, factor = act(operators, occupations, bosons)
        if reached is not None:
            result[reached] = result.get(reached, 0) + value * factor * amplitude
    return result


@pytest.mark.parametrize("name", SPACES)
def test_density_matrices_give_the_energy(name):
    space = SPACES[name]
    band = random_band(space.cluster, 2, space.flavours, up=space.up)
    state = ground_state(band, space)
    density = density_of([state], share_out(state.sector.space, 1, 1, 1))
    energy = (
        band.energies.ravel() @ density.one_body.diagonal()
        + (scattering(band) * density.correlations()).sum() / 2
    )
    assert energy == pytest.approx(state.energy, abs=1e-11)
    assert np.trace(density.one_body) == pytest.approx(space.particles)


@pytest.mark.parametrize("name", ["fermions", "bosons", "capped"])
def test_the_structure_factor_is_the_norm_of_the_density_on_the_state(name):
    space = SPACES[name]
    band, flavours, q = random_band(space.cluster, 3, space.flavours), space.flavours, 1
    state, expected = ground_state(band, space), 0
    for factors in band.form_factors[q]:
        terms = [
            ([(space.cluster.add[k, q] * flavours + g, 1), (k * flavours + f, -1)], np.conj(value))
            for (k, f, g), value in np.ndenumerate(factors)
        ]
        expected += sum(
            abs(value) ** 2 for value in applied(terms, as_dictionary(state), space.bosons).values()
        )
    found = structure_factor(band, density_of([state], share_out(space, 1, 1, 1)))
    assert found[q] == pytest.approx(expected / space.cluster.sites)


@pytest.mark.parametrize("name", ["fermions", "bosons", "capped", "spin"])
def test_the_entanglement_spectrum_is_that_of_the_reduced_density_matrix(name):
    space = SPACES[name]
    state = ground_state(random_band(space.cluster, 4, space.flavours, up=space.up), space)
    removals = [([(a, -1), (b, -1)], 1.0) for a, b in combinations(range(space.orbitals), 2)]
    removals += [([(a, -1), (a, -1)], 0.5**0.5) for a in range(space.orbitals) if space.bosons]
    rests = [applied([removal], as_dictionary(state), space.bosons) for removal in removals]
    keys = list({key for rest in rests for key in rest})
    matrix = np.array([[rest.get(key, 0) for key in keys] for rest in rests])
    weights = np.linalg.svd(matrix, compute_uv=False) ** 2 / comb(space.particles, 2)
    found = np.exp(-entanglement_spectrum([state], 2).levels)
    assert found[: (weights > 1e-12).sum()] == pytest.approx(weights[weights > 1e-12], abs=1e-12)
    assert found.sum() == pytest.approx(1)
