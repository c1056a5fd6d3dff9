"""With all bands kept, nothing is projected out, so everything equals its real-space value."""

import numpy as np
import pytest
from twins.lattice_particles import couplings, hamiltonian

import chernforge
from chernforge.label import evidence

SHAPE = (2, 3)
MODEL = chernforge.model("checkerboard", m=0.4, V=2.5)
CASES = [(3, False, (0, 0)), (3, True, (0.2, 0.35)), (9, False, (0.1, 0))]


def all_bands(model, particles, **keys):
    return chernforge.diagonalize(model, SHAPE, particles, band=[0, 1], threads=1, **keys)


def spectrum(result):
    return np.sort(np.concatenate([sector.energies for sector in result.sectors]))


@pytest.mark.parametrize(("particles", "bosons", "twist"), CASES)
def test_the_whole_spectrum(particles, bosons, twist):
    hopping, bonds, _ = couplings(MODEL, SHAPE, twist)
    expected = np.linalg.eigvalsh(hamiltonian(hopping, bonds, particles, bosons)[0])
    found = all_bands(MODEL, particles, bosons=bosons, twist=twist, levels=100)
    assert spectrum(found) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("bosons", [False, True])
def test_the_spectrum_equals_that_of_quspin(bosons):
    pytest.importorskip("quspin")
    from quspin import basis, operators

    hopping, bonds, _ = couplings(MODEL, SHAPE)
    states = basis.boson_basis_general(12, Nb=3) if bosons else basis.spinless_fermion_basis_general(12, Nf=3)
    static = [["+-", [[hopping[m, n], m, n] for m, n in np.argwhere(hopping)]]]
    static += [["nn", [[value, m, n] for m, n, value in bonds]]]
    checks = {"check_symm": False, "check_pcon": False, "check_herm": False}
    expected = operators.hamiltonian(static, [], basis=states, **checks).eigvalsh()
    assert spectrum(all_bands(MODEL, 3, bosons=bosons, levels=100)) == pytest.approx(expected, abs=1e-10)


def ground_state(model, particles, bosons, twist):
    hopping, bonds, positions = couplings(model, SHAPE, twist)
    matrix, occupations = hamiltonian(hopping, bonds, particles, bosons)
    energies, vectors = np.linalg.eigh(matrix)
    assert energies[1] - energies[0] > 1e-6
    return energies[0], vectors[:, 0], occupations, positions


@pytest.mark.parametrize(("particles", "bosons"), [(3, False), (3, True), (9, False)])
def test_correlations_overlap_and_charge_gap(particles, bosons):
    keys = {"bosons": bosons, "twist": (0.2, 0.35)}
    energy, vector, occupations, positions = ground_state(MODEL, particles, **keys)
    result = all_bands(MODEL, particles, degeneracy=1, **keys)
    weights = np.abs(vector) ** 2
    mean = weights @ occupations
    pairs = (occupations.T * weights) @ occupations - np.diag(mean)
    separations = positions[:, None] - positions

    correlation = evidence.pair_correlation(result)
    assert len(correlation.values) == 12
    for r, value in zip(correlation.reduced, correlation.values, strict=True):
        apart = np.isclose(np.sin(np.pi * (separations - r) / SHAPE), 0).all(axis=2)
        assert value == pytest.approx(pairs[apart].sum() / np.outer(mean, mean)[apart].sum(), abs=1e-8)

    factor = evidence.structure_factor(result)
    same_orbital = np.equal.outer(*[np.arange(12) % 2] * 2)
    connected = (pairs + np.diag(mean) - np.outer(mean, mean)) * same_orbital
    waves = np.exp(2j * np.pi * separations @ factor.reduced.T)
    assert factor.values == pytest.approx(np.tensordot(connected, waves).real / 6, abs=1e-8)
    assert evidence.occupation(result).values.sum() == pytest.approx(particles)

    other = MODEL.set(m=0.1, V=2)
    expected = abs(np.vdot(vector, ground_state(other, particles, **keys)[1])) ** 2
    assert 0.1 < expected < 0.9999
    assert evidence.overlap(result, all_bands(other, particles, degeneracy=1, **keys)) == pytest.approx(
        expected
    )

    if not bosons:
        more, fewer = (ground_state(MODEL, particles + change, **keys)[0] for change in (1, -1))
        assert evidence.charge_gap(result) == pytest.approx(more + fewer - 2 * energy, abs=1e-6)
