import numpy as np
import pytest

import chernforge
from chernforge.bands import hartree_fock
from chernforge.bands.hartree_fock import MeanField
from chernforge.bands.projection import UnconvergedBand, project
from chernforge.label.manybody import diagonalize


def lowest(band, particles, **keys):
    sectors = diagonalize(band, particles=particles, levels=2, threads=1, **keys).sectors
    return np.sort(np.concatenate([sector.energies for sector in sectors]))


def test_the_mean_field_gives_the_energy_of_a_filled_band():
    model = chernforge.model("tmote2")
    band = project(model, "2x3", band=[0, 1])
    density = np.tile(np.diag([1.0 + 0j, 0]), (6, 1, 1))
    energy = np.vdot(density, band.one_body + MeanField(band)(density) / 2).real
    assert lowest(project(model, "2x3"), 6) == pytest.approx([energy])


@pytest.mark.parametrize("name", ["tmote2", "checkerboard"])
def test_the_filled_band_lies_between_the_bare_one_and_the_exact_state(name):
    model = chernforge.model(name, **({"m": 0.3} if name == "checkerboard" else {}))
    band = project(model, "2x3", hartree_fock={"above": 1, "subtraction": "none"})
    exact, bare = lowest(project(model, "2x3", band=[0, 1]), 6)[0], lowest(project(model, "2x3"), 6)[0]
    assert exact < lowest(band, 6)[0] < bare - 1e-4


def test_all_bands_of_the_window_are_only_a_change_of_basis():
    model = chernforge.model("tmote2")
    turned = project(model, "2x2", band=[0, 1], hartree_fock={"above": 0})
    assert lowest(turned, 3) == pytest.approx(lowest(project(model, "2x2", band=[0, 1]), 3), abs=1e-7)
    alone = project(model, "2x2", hartree_fock={"above": 1})
    assert lowest(turned, 3, cap=0) == pytest.approx(lowest(alone, 3), abs=1e-6)


def test_the_solution_is_self_consistent():
    band = project(chernforge.model("tmote2"), "3x3", band=[0, 1, 2], hartree_fock={"above": 0})
    density = np.tile(np.diag([1.0 + 0j, 0, 0]), (9, 1, 1))
    assert (band.one_body + MeanField(band)(density))[:, 0, 1:] == pytest.approx(0, abs=1e-6)


def test_the_neutral_sea_is_not_counted_twice():
    weak = chernforge.model("tbg", epsilon=1e4)
    band = project(weak, "3x3", hartree_fock={"below": 1, "above": 0, "subtraction": "neutrality"})
    unsubtracted = project(weak, "3x3", hartree_fock={"below": 1, "above": 0, "subtraction": "none"})
    bare = project(weak, "3x3").energies
    assert np.abs(band.energies - bare).max() < 0.01 * np.abs(unsubtracted.energies - bare).max()


def test_the_average_scheme_makes_particles_and_holes_alike():
    settings = {"below": 0, "above": 0, "subtraction": "average"}
    band = project(chernforge.model("tbg_chiral"), "3x3", hartree_fock=settings)
    particles, holes = lowest(band, 3), lowest(band, 6)
    assert particles - particles[0] == pytest.approx(holes - holes[0], abs=1e-7)


def test_spectators_add_their_hartree_potential():
    model, settings = chernforge.model("tbg"), {"above": 0, "subtraction": "average"}
    alone, joined = (project(model, "3x3", hartree_fock=settings | {"spectators": n}) for n in (0, 3))
    hartree = MeanField(alone).hartree(np.ones((9, 1, 1)))[:, :, 0].real
    assert joined.energies - alone.energies == pytest.approx(-1.5 * hartree)


def test_interactions_make_a_chern_band_in_pentalayer_graphene():
    found = project(chernforge.model("rhombohedral"), "4x6", hartree_fock={}).topology
    assert (found.chern, found.status) == (1, "converged")
    assert found.direct_gap > 5


def test_an_unfinished_iteration_is_refused(monkeypatch):
    monkeypatch.setattr(hartree_fock, "MOST_ITERATIONS", 2)
    with pytest.raises(UnconvergedBand, match="Hartree-Fock"):
        project(chernforge.model("tmote2"), "2x2", hartree_fock={})
