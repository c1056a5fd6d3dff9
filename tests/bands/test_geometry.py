import numpy as np
import pytest

import chernforge
from chernforge.bands.form_factors import form_factors, mesh_of, with_form_factors, wu_band, wu_transfers
from chernforge.bands.geometry import quantum_geometry
from chernforge.bands.mesh_geometry import MeshGeometry
from chernforge.bands.projection import project
from chernforge.errors import InputError
from chernforge.formats.model_file import model_from_document
from chernforge.label.manybody import diagonalize
from chernforge.lattice.cluster import Cluster
from chernforge.models.builder import tight_binding


def bare(band):
    return band.form_factors[..., 0, 0]


def inverted_band():
    """Its state at the zone's centre is orthogonal to those at the other symmetric momenta."""
    hoppings = []
    for (x, y), mixing in [((1, 0), 0.5j), ((0, 1), -0.5)]:
        hoppings += [("s", "s", (x, y), 0.5), ("p", "p", (x, y), -0.5)]
        hoppings += [("s", "p", (x, y), mixing), ("s", "p", (-x, -y), -mixing)]
    return tight_binding(
        lattice=[[1, 0], [0, 1]],
        orbitals={"s": [0, 0], "p": [0, 0]},
        onsite={"s": -1, "p": 1},
        hoppings=hoppings,
        bonds=[("s", "p", (0, 0), 1)],
    )


def test_geometry_matches_perturbation_theory_with_orbital_positions():
    model, k = chernforge.model("haldane"), np.array([0.13, 0.29])
    cells, matrices = model.hopping_matrices
    bonds = cells[:, None, None] + model.positions - model.positions[:, None]
    terms = matrices * np.exp(2j * np.pi * bonds @ k)
    energies, vectors = np.linalg.eigh(terms.sum(axis=0))
    velocity = np.einsum("rij,rija->aij", 1j * terms, bonds @ model.lattice.vectors)
    turn = vectors[:, 1].conj() @ velocity @ vectors[:, 0] / (energies[0] - energies[1])
    tensor = np.outer(turn.conj(), turn)
    found = quantum_geometry(model, k=k)
    assert found.metric == pytest.approx(tensor.real, abs=1e-6)
    assert found.curvature == pytest.approx(-2 * tensor[0, 1].imag, abs=1e-6)


def test_a_magic_band_is_ideal_and_others_obey_the_bound():
    ideal = quantum_geometry(chernforge.model("qbcp", alpha=0.78943), mesh=6)
    assert (ideal.curvature_integral, ideal.metric_integral) == pytest.approx((-1, 1), abs=1e-4)
    assert ideal.trace_violation == pytest.approx(0, abs=1e-6)
    other = quantum_geometry(chernforge.model("checkerboard"))
    assert other.curvature_integral == pytest.approx(-1, abs=1e-6)
    assert (other.trace >= np.abs(other.curvature) - 1e-6).all()


def test_all_bands_together_have_no_geometry():
    assert quantum_geometry(chernforge.model("haldane"), [0, 1], mesh=3).metric == pytest.approx(0, abs=1e-7)


def test_wus_metric_misses_the_ideal_value_and_ours_does_not():
    model = chernforge.model("qbcp")
    band = wu_band(model, "4x6")
    assert mesh_of(band).wu_metric(bare(band)) == pytest.approx(1.141, abs=1e-3)
    assert mesh_of(band).metric(bare(band)) == pytest.approx(1, abs=2e-3)
    fine = wu_band(model, "12x12", zones=1)
    assert abs(mesh_of(fine).wu_metric(bare(fine)) - 1) > 0.1
    assert mesh_of(fine).metric(bare(fine)) == pytest.approx(1, abs=2e-4)


@pytest.mark.parametrize("cluster", ["20x30", "19,7,-5,22"])
def test_mesh_geometry_converges_on_a_skew_lattice(cluster):
    document = chernforge.model("checkerboard").document() | {"lattice": [[0.9, 1.4], [1.0, 0.2]]}
    model, cluster = model_from_document(document), Cluster.of(cluster)
    near = np.array([(m, n) for m in range(-3, 4) for n in range(-3, 4)]) @ cluster.steps
    band = project(model, cluster, transfers=near)
    assert mesh_of(band).chern(bare(band)) == 1
    assert mesh_of(band).metric(bare(band)) == pytest.approx(
        quantum_geometry(model).metric_integral, rel=0.02
    )


def test_wus_layout():
    factors = form_factors(chernforge.model("qbcp"), "4x6")
    assert 2 * factors.size == 146_304
    assert factors[:, 0] == pytest.approx(1)
    assert factors[0, :24] == pytest.approx(np.abs(factors[0, :24]))
    small, large = (chernforge.model("tmote2", theta=theta).lattice for theta in (2, 4.4))
    transfers = wu_transfers(Cluster.of("4x6"), small)
    assert np.array_equal(transfers, wu_transfers(Cluster.of("4x6"), large))
    m, n = transfers[::24].T
    assert np.max(np.abs([m, n, m - n])) == 6


def test_a_lattice_models_zones_follow_from_its_orbitals():
    model = chernforge.model("haldane")
    band = wu_band(model, "3x4")
    zone = wu_transfers(band.cluster, band.lattice, 2)[12]
    expected = np.einsum("qck,c->kq", bare(band), np.exp(-2j * np.pi * model.positions @ zone))
    assert form_factors(model, "3x4", zones=2)[:, 12:] == pytest.approx(expected)


@pytest.mark.parametrize("singular", [True, False])
def test_wus_gauge_undoes_any_gauge_even_where_it_is_singular(singular):
    band = wu_band(inverted_band() if singular else chernforge.model("tmote2"), "4x4", zones=7)
    mesh, factors = mesh_of(band), bare(band)
    assert (np.abs(factors[:16, :, 0].sum(axis=1)).min() < 1e-9) == singular
    scrambled = mesh.regauged(factors, np.exp(2j * np.pi * np.random.default_rng(1).random(16)))
    assert mesh.in_wu_gauge(scrambled) == pytest.approx(factors, abs=1e-9)
    assert mesh.chern(np.array([factors, scrambled, scrambled.conj()])).tolist() == [-1, -1, 1]


def test_an_array_comes_back_as_the_same_band():
    model = chernforge.model("qbcp", alpha=0.9)
    band = with_form_factors(wu_band(model, "3x4"), form_factors(model, "3x4"))
    found, expected = (diagonalize(source, "3x4", 4, threads=1) for source in (band, model))
    assert found.sectors[0].energies == pytest.approx(expected.sectors[0].energies, abs=1e-7)
    with pytest.raises(InputError, match="shape"):
        with_form_factors(band, np.ones((12, 12)))


def test_a_missing_link_is_named():
    model = chernforge.model("haldane")
    mesh = MeshGeometry(Cluster.of("3x3"), model.lattice, np.zeros((1, 2)))
    with pytest.raises(InputError, match="lack the transfer"):
        mesh.chern(np.ones((1, 1, 9)))
