from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from twins import plane_waves
from twins.real_space import two_particle_spectrum

import chernforge
from chernforge.bands.form_factors import mesh_of, wu_transfers
from chernforge.bands.projection import BandTouching, ProjectionSettings, UnconvergedBand, project
from chernforge.errors import InputError
from chernforge.formats.model_file import model_from_document
from chernforge.label.manybody import diagonalize
from chernforge.lattice.cluster import Cluster
from chernforge.models.continuum import cutoffs
from chernforge.models.interactions import Coulomb, Keldysh, Scope

TWISTED = Cluster(((3, 0), (0, 3)), twist=(0.2, -0.35))


def spectrum(band, particles=2, **keys):
    sectors = diagonalize(band, particles=particles, levels=100, threads=1, **keys).sectors
    return np.sort(np.concatenate([sector.energies for sector in sectors]))


def test_all_bands_give_the_bonds_in_real_space():
    model = chernforge.model("haldane", V=1.7)

    def potential(i, j, cell):
        cell = tuple((cell if i < j else -cell) % 3)
        return 1.7 if i != j and cell in [(0, 0), (2, 0), (0, 2)] else 0.0

    expected = two_particle_spectrum(model, (3, 3), potential)
    assert spectrum(project(model, "3x3", band=[0, 1])) == pytest.approx(expected, abs=1e-9)
    shells = {"kind": "shells", "strengths": ["V"]}
    assert spectrum(project(model, "3x3", band=[0, 1], interaction=shells)) == pytest.approx(
        expected, abs=1e-9
    )


def test_gated_coulomb_is_the_sum_over_image_charges():
    model, gate, spread = chernforge.model("haldane"), 0.7, 0.05
    periods = 3 * (np.indices((7, 7)).reshape(2, -1).T - 3)
    images = np.arange(-400, 401)
    weights = (-1.0) ** images * np.clip((400.5 - np.abs(images)) / 2, 0, 1)
    nodes, masses = np.polynomial.hermite_e.hermegauss(5)
    blur = np.sqrt(2) * spread * np.stack(np.meshgrid(nodes, nodes), axis=-1).reshape(-1, 1, 2)
    masses = np.outer(masses, masses).ravel() / (2 * np.pi)

    @cache
    def between(i, j, x, y):
        offsets = (periods + model.positions[j] - model.positions[i] + (x, y)) @ model.lattice.vectors
        squares = ((offsets + blur) ** 2).sum(axis=-1)[..., None] + (2 * gate * images) ** 2
        return masses @ (squares**-0.5 @ weights).sum(axis=1) / 2

    background = 2 * np.pi * gate / 2 / (9 * model.lattice.area)
    expected = two_particle_spectrum(model, (3, 3), lambda i, j, cell: between(i, j, *cell % 3) - background)
    interaction = {"kind": "coulomb", "epsilon": 2, "gate": gate, "spread": spread}
    found = spectrum(project(model, "3x3", band=[0, 1], interaction=interaction))
    assert found == pytest.approx(expected, abs=1e-5)


def test_potentials_and_their_units():
    q, scope = np.array([0.5]), Scope({}, {"energy": "eV", "length": "Angstrom"})
    bare = 2 * np.pi * 14.399645 / (4 * 0.5)
    assert Coulomb(kind="coulomb", epsilon=4)(q, scope) == pytest.approx(bare)
    assert Coulomb(kind="coulomb", epsilon=4, gate=3, gates=1)(q, scope) == pytest.approx(
        bare * (1 - np.exp(-3))
    )
    assert Keldysh(kind="keldysh", epsilon=4, r0=10)(q, scope) == pytest.approx(bare / 6)
    with pytest.raises(InputError, match="units of both"):
        Coulomb(kind="coulomb", epsilon=4)(q, Scope({}, {"energy": "eV"}))


def slab(height, **changes):
    """Haldane's model in a three-dimensional cell, with B at a reduced `height` above A."""
    document = chernforge.model("haldane").document()
    raised = {
        key: [row | {"cell": [*row["cell"], 0]} for row in document[key]] for key in ("hoppings", "bonds")
    }
    lattice = [[*row, 0] for row in document["lattice"]] + [[0, 0, 10]]
    orbitals = {"A": [0, 0, 0], "B": [1 / 3, 1 / 3, height]}
    return model_from_document(document | raised | {"lattice": lattice, "orbitals": orbitals} | changes)


def test_a_vacuum_axis_is_dropped_and_heights_weaken_the_coulomb_force():
    coulomb = {"interaction": {"kind": "coulomb", "epsilon": 1, "gate": 5}}
    flat, buckled, wrapped = (project(slab(height), "3x3", **coulomb) for height in (0, 0.05, 0.95))
    assert spectrum(flat) == pytest.approx(spectrum(project(chernforge.model("haldane"), "3x3", **coulomb)))
    assert buckled.interaction == pytest.approx(wrapped.interaction)
    assert buckled.interaction[:, 0, 0] == pytest.approx(flat.interaction[:, 0, 0])
    assert abs(buckled.interaction[1, 0, 1]) < 0.8 * abs(flat.interaction[1, 0, 1])


def test_a_bulk_model_needs_a_plane():
    hoppings = [*slab(0).document()["hoppings"], {"i": "A", "j": "A", "cell": [0, 0, 1], "value": 0.1}]
    with pytest.raises(InputError, match="choose a plane"):
        project(slab(0, hoppings=hoppings), "3x3")
    expected = slab(0, hoppings=hoppings).energies([0, 0, 0.5])[0]
    assert project(slab(0, hoppings=hoppings), "3x3", plane="k3=1/2").energies[0, 0] == pytest.approx(
        expected
    )


def test_continuum_form_factors_are_overlaps_of_dense_eigenvectors():
    model = chernforge.model("tmote2", displacement=3)
    band = project(model, TWISTED)
    momenta = TWISTED.momenta + TWISTED.shift

    def state(k):
        return np.linalg.eigh(plane_waves.hamiltonian(model, k, 6))[1][:, -1]

    steps = np.array([[1 / 3, 0], [1, 2 / 3], [-4 / 3, -2 / 3]])
    corners = momenta[1] + np.cumsum(steps, axis=0) - steps
    states = [state(k) for k in corners]
    expected = np.prod([np.vdot(states[n], states[(n + 1) % 3]) for n in range(3)])
    rows = [np.abs(band.transfers - q).sum(axis=1).argmin() for q in steps]
    found = band.form_factors[rows, 0, TWISTED.index(corners - TWISTED.shift), 0, 0].prod()
    assert found == pytest.approx(expected, abs=1e-7)


def test_accuracy_bounds_the_error_of_the_cutoffs(monkeypatch):
    band = project(chernforge.model("qbcp", alpha=1.1), "3x4")
    monkeypatch.setattr(cutoffs, "FIRST_RADIUS", 8.87)
    wider = wu_transfers(band.cluster, band.lattice, 600)
    exact = project(chernforge.model("qbcp", alpha=1.1), "3x4", transfers=wider)
    assert np.abs(spectrum(band, 3) - spectrum(exact, 3)).max() < band.accuracy + 1e-11 < 1e-6


def test_a_cutoff_at_its_cap_is_refused(monkeypatch):
    monkeypatch.setattr(cutoffs, "MOST_STATES", 150)
    with pytest.raises(UnconvergedBand, match="largest plane-wave cutoff"):
        project(chernforge.model("qbcp", alpha=3.5), "3x3")


@pytest.mark.parametrize("name", ["haldane", "tmote2"])
def test_overlaps_between_twists_are_form_factors(name):
    model = chernforge.model(name)
    band, moved = (project(model, replace(TWISTED, twist=(twist, -0.35))) for twist in (0.2, 1.2))
    assert band.overlaps(band)[:, 0, 0] == pytest.approx(1)
    step = np.abs(band.transfers - TWISTED.steps[0]).sum(axis=1).argmin()
    expected = band.form_factors[step].sum(axis=0)
    assert np.abs(band.overlaps(moved)) == pytest.approx(np.abs(expected), abs=1e-8)


@pytest.mark.parametrize("name", ["checkerboard", "tmote2"])
def test_the_other_valley_is_the_time_reverse(name):
    model, cluster = chernforge.model(name), Cluster(((4, 0), (0, 4)), twist=(0.2, 0.1))
    both = project(model, cluster, partner="valley")
    assert [mesh_of(both).chern(both.form_factors[..., f, f]) for f in (0, 1)] == [-1, 1]
    reverse = project(model, replace(cluster, twist=(-0.2, -0.1)))
    assert spectrum(both, polarisation=-2) == pytest.approx(spectrum(reverse), abs=1e-7)
    assert both.overlaps(both) == pytest.approx(np.tile(np.eye(2), (16, 1, 1)))


def test_an_onsite_energy_acts_on_singlets_only():
    hubbard = {"kind": "shells", "onsite": 3.0}
    band = project(chernforge.model("haldane"), "2x2", band=[0, 1], partner="spin", interaction=hubbard)
    band = replace(band, energies=0 * band.energies)
    found = spectrum(band, polarisation=0)
    assert found == pytest.approx([0] * 56 + [3] * 8, abs=1e-9)


def test_without_normal_order_the_interaction_is_a_square():
    model = chernforge.model("qbcp", alpha=0.9)
    band = project(model, "3x3", flat=True, normal_order=False)
    exchange = np.einsum("q,qk->k", band.interaction[:, 0, 0], np.abs(band.form_factors[:, 0, :, 0, 0]) ** 2)
    assert band.energies[:, 0] == pytest.approx(exchange / 2)
    assert spectrum(band, 3)[0] > 0 > spectrum(project(model, "3x3", flat=True), 3)[0]


def test_flat_bands_keep_their_distance():
    model = chernforge.model("haldane")
    means = project(model, "3x3", band=[0, 1]).energies.mean(axis=0)
    assert project(model, "3x3", band=[0, 1], flat=True).energies == pytest.approx(
        np.tile(means - means[0], (9, 1))
    )


def test_settings_survive_json():
    keys = {
        "band": [0, 1],
        "interaction": {"kind": "keldysh", "epsilon": "2 * x", "r0": 3},
        "hartree_fock": {},
    }
    settings = ProjectionSettings.parse(keys)
    assert ProjectionSettings.parse(settings.model_dump(mode="json")) == settings


@pytest.mark.parametrize(
    ("name", "values"), [("haldane", {"m": 0, "t2": 0}), ("qbcp", {"mass": 0, "alpha": 0.6})]
)
def test_a_touching_band_is_refused(name, values):
    with pytest.raises(BandTouching, match="band 0 touches"):
        project(chernforge.model(name, **values), "3x3")


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("haldane", {"band": 2}, "no band 2"),
        ("haldane", {"band": [1, 0]}, "consecutive"),
        ("tmote2", {"band": -1}, "start at 0"),
        ("tmote2", {"plane": "k1=0"}, "two-dimensional"),
        ("tmote2", {"interaction": {"kind": "coulomb", "epsilon": 1, "spread": 1}}, "size of an orbital"),
        ("haldane", {"interaction": {"kind": "coulomb", "epsilon": "eps"}}, "unknown parameter 'eps'"),
        ("haldane", {"interaction": {"kind": "formula", "value": "sqrt(-q)"}}, "not real"),
        ("haldane", {"hartree_fock": {"above": 2}}, "no band 2"),
        ("tmote2", {"hartree_fock": {}, "normal_order": False}, "needs the normal order"),
        ("landau", {"band": 1}, "does not apply"),
    ],
)
def test_bad_settings_are_refused(name, keys, message):
    with pytest.raises(InputError, match=message):
        project(chernforge.model(name), "3x3", **keys)
