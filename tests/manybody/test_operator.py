import numpy as np
import pytest
from twins.many_body import dense_hamiltonian, random_band

from chernforge.lattice.cluster import Cluster
from chernforge.manybody import operator as operator_module
from chernforge.manybody import sector as sector_module
from chernforge.manybody.hamiltonian import band_hamiltonian
from chernforge.manybody.operator import Operator, Tables
from chernforge.manybody.rayleigh_ritz import dense_matrix
from chernforge.manybody.sector import Sector
from chernforge.manybody.space import Space

TWO = (False, False)
SPACES = {
    "fermions": Space(Cluster.of("3x3"), 3),
    "tilted": Space(Cluster.of("3,1,-1,3"), 4),
    "holes": Space(Cluster.of("2x5"), 7),
    "two particles": Space(Cluster.of("2x3"), 2),
    "one particle": Space(Cluster.of("2x3"), 1),
    "one hole": Space(Cluster.of("2x3"), 5),
    "filled": Space(Cluster.of("2x3"), 6),
    "bosons": Space(Cluster.of("2x3"), 5, bosons=True),
    "two bands": Space(Cluster.of("2x2"), 3, up=TWO, higher=TWO),
    "holes in two bands": Space(Cluster.of("1x5"), 7, up=TWO, higher=TWO),
    "one hole in two bands": Space(Cluster.of("1x3"), 5, up=TWO, higher=TWO),
    "capped": Space(Cluster.of("2x3"), 4, up=TWO, higher=(False, True), cap=1),
    "capped bosons": Space(Cluster.of("2x2"), 4, True, TWO, 0, (False, True), 2),
    "spin": Space(Cluster.of("2x3"), 4, up=(True, False), particles_up=3, higher=TWO),
    "holes with spin": Space(Cluster.of("1x5"), 7, up=(True, False), particles_up=3, higher=TWO),
}


@pytest.mark.parametrize("name", SPACES)
def test_spectra_equal_those_of_the_slow_twin(name):
    space = SPACES[name]
    band = random_band(space.cluster, 1, space.flavours, up=space.up)
    hamiltonian = band_hamiltonian(band, space)
    sectors = [Sector(hamiltonian.space, k) for k in range(space.cluster.sites)]
    assert sum(sector.dimension for sector in sectors) == space.states()
    for sector in sectors[:3]:
        expected = np.linalg.eigvalsh(dense_hamiltonian(band, space, sector.momentum))
        found = np.linalg.eigvalsh(dense_matrix(hamiltonian, sector))
        np.testing.assert_allclose(found, expected, atol=1e-11)


def test_lanes_threads_and_table_free_products_agree(monkeypatch):
    monkeypatch.setattr(sector_module, "FEWEST_ROWS", 200)
    monkeypatch.setattr(operator_module, "_CACHED_BYTES", 1000)
    space = Space(Cluster.of("3x5"), 6)
    sector = Sector(space, 4)
    matrices = [band_hamiltonian(random_band(space.cluster, seed), space).reduced[2] for seed in range(5)]
    vector = np.random.default_rng(0).normal(size=(sector.dimension, 2)) @ [1, 1j]
    kept, table_free = Tables(sector, list(sector.tables())), Tables(sector, [])
    assert len(kept) > 3
    expected = [Operator(kept, [matrix], np.complex128).times(vector) for matrix in matrices]

    threaded = Operator(table_free, matrices[:1], np.complex128, threads=3)
    np.testing.assert_allclose(threaded.times(vector), expected[0], atol=1e-12)
    x, tripled = threaded.zeros(2)
    threaded.put(x, 0, vector)
    threaded.combine(tripled, np.ones(1), x, np.full(1, 2.0), x)
    np.testing.assert_allclose(threaded.dot(x, tripled), 3 * np.vdot(vector, vector).real)
    np.testing.assert_allclose(
        Operator(kept, matrices[:1], np.complex64).times(vector), expected[0], atol=1e-5
    )
    lanes = Operator(kept, matrices, np.complex64)
    x, out = lanes.zeros(2)
    for lane in range(5):
        lanes.put(x, lane, vector)
    lanes.apply(x, out)
    np.testing.assert_allclose([lanes.get(out, lane) for lane in range(5)], expected, atol=1e-5)


WIDE = {
    "several tiles": Space(Cluster.of("3x3"), 3, up=(False,) * 3, higher=(False,) * 3),
    "capped tiles": Space(Cluster.of("3x3"), 3, up=(False,) * 3, higher=(False, True, True), cap=1),
}


@pytest.mark.parametrize("name", [name for name in SPACES | WIDE if "one" not in name and name != "filled"])
def test_the_kernels_apply_the_dense_matrix(name):
    space = (SPACES | WIDE)[name]
    hamiltonian = band_hamiltonian(random_band(space.cluster, 2, space.flavours, up=space.up), space)
    sector, (centre, unit, matrix) = Sector(hamiltonian.space, 1), hamiltonian.reduced
    vector = np.random.default_rng(0).normal(size=(sector.dimension, 2)) @ [1, 1j]
    product = Operator(Tables(sector), [matrix], np.complex128).times(vector)
    np.testing.assert_allclose(
        centre * vector + unit * product, dense_matrix(hamiltonian, sector) @ vector, atol=1e-11
    )
    for lanes in (1, 2):
        single = Operator(Tables(sector), [matrix] * lanes, np.complex64)
        np.testing.assert_allclose(single.times(vector), product, atol=1e-5)
