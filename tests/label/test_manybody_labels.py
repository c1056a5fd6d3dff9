from dataclasses import replace

import numpy as np
import pytest

import chernforge
from chernforge.label.manybody import ManyBodySettings, diagonalize, label_manybody
from chernforge.manybody.pauli import Principle, admissible

CHECKERBOARD = chernforge.model("checkerboard")


def checkerboard_with_mass(mass, t2):
    document = CHECKERBOARD.set(t2=t2).document()
    keys = ("lattice", "orbitals", "parameters", "hoppings", "bonds")
    return chernforge.tight_binding(**{key: document[key] for key in keys}, onsite={"A": -mass, "B": mass})


def phases(columns):
    return [columns["phase"].names[code] for code in columns["phase"].codes]


@pytest.mark.parametrize(
    ("principle", "orbitals", "kept", "count"),
    [
        ((1, 3), 15, 2, 75),
        ((1, 3), 18, 3, 330),
        ((1, 3), 21, 3, 637),
        ((1, 3), 24, 3, 1088),
        ((1, 3), 30, 3, 2530),
        ((2, 4), 24, 3, 1952),
        ((2, 4), 24, 4, 9282),
    ],
)
def test_pauli_countings(principle, orbitals, kept, count):
    assert len(admissible(Principle(*principle), kept, orbitals)) == count


@pytest.mark.parametrize(("cluster", "particles"), [("2x6", 4), ("2x9", 6)])
def test_a_thin_cluster_gives_no_verdict(cluster, particles):
    result = diagonalize(CHECKERBOARD, cluster, particles, flat=True)
    assert (result.phase, "cells wide" in result.reason) == ("undetermined", True)


def test_a_count_that_is_the_whole_space_gives_no_verdict():
    result = diagonalize(CHECKERBOARD, "3x3", 3, flat=True)
    assert (result.phase, "whole space" in result.reason) == ("undetermined", True)


def test_a_degenerate_multiplet_gives_no_verdict():
    result = diagonalize(CHECKERBOARD.set(V=0), "3x4", 4, flat=True)
    assert (result.phase, "degenerate multiplet" in result.reason) == ("undetermined", True)


@pytest.mark.parametrize(
    ("cluster", "particles", "phase"),
    [("3x5", 5, "undetermined"), ("4,1,-1,5", 7, "undetermined"), ("3x6", 6, "none")],
)
def test_a_trivial_band_that_passes_the_criteria_is_no_fci(cluster, particles, phase):
    result = diagonalize(checkerboard_with_mass(2.1, 0.5), cluster, particles, flat=True, levels=1)
    assert (result.topology.chern, result.phase) == (0, phase)
    assert phase == "none" or "Chern number is 0" in result.reason


def test_a_crystal_is_named_by_its_ordering_vector():
    """Nearest-neighbour repulsion at a third of a triangular lattice orders at K."""
    cells = [[1, 0], [0, 1], [-1, 1]]
    model = chernforge.tight_binding(
        lattice=[[1, 0], [0.5, 3**0.5 / 2]],
        orbitals={"A": [0, 0]},
        hoppings=[{"i": "A", "j": "A", "cell": cell, "value": -0.05} for cell in cells],
        bonds=[{"i": "A", "j": "A", "cell": cell, "value": 1} for cell in cells],
    )
    result = diagonalize(model, "3x6", 6)
    assert (result.phase, result.entanglement.count) == ("cdw", 3 * 20)
    assert sorted(result.ordering_vector) == pytest.approx([1 / 3, 2 / 3])


def test_a_wave_is_drawn_with_the_gap_above_its_own_states():
    links = [{"i": "A", "j": "A", "cell": cell} for cell in ([1, 0], [0, 1])]
    model = chernforge.tight_binding(
        lattice=[[1, 0], [0, 1]],
        orbitals={"A": [0, 0]},
        hoppings=[link | {"value": -0.05} for link in links],
        bonds=[link | {"value": 1} for link in links],
    )
    result = diagonalize(model, "4x4", 8)
    energies = np.sort(np.concatenate([sector.energies for sector in result.sectors]))
    assert result.phase == "cdw" and result.drawn["gap"] == pytest.approx(energies[2] - energies[1])
    assert result.gap < 0.1 * result.drawn["gap"]


def test_two_thirds_mirrors_one_third_in_a_landau_level():
    third, two_thirds = (diagonalize(chernforge.model("landau"), "3x5", particles) for particles in (5, 10))
    assert (two_thirds.phase, third.phase) == ("fci", "fci")
    assert (two_thirds.gap, two_thirds.entanglement_gap) == pytest.approx(
        (third.gap, third.entanglement_gap), rel=1e-5
    )


def test_swapped_lattice_vectors_swap_the_momenta():
    model = chernforge.model("haldane")
    swapped = replace(
        model,
        bravais=chernforge.Lattice(model.lattice.vectors[::-1]),
        positions=model.positions[:, ::-1],
        hoppings=replace(model.hoppings, cell=model.hoppings.cell[:, ::-1]),
        bonds=replace(model.bonds, cell=model.bonds.cell[:, ::-1]),
    )
    before, after = diagonalize(model, "3x5", 5, flat=True), diagonalize(swapped, "5x3", 5, flat=True)
    energies = {sector.momentum: sector.energies for sector in before.sectors}
    for sector in after.sectors:
        assert sector.energies == pytest.approx(energies[sector.momentum[::-1]], abs=1e-10)
    assert (after.phase, after.topology.chern) == (before.phase, before.topology.chern)


def test_labels_equal_single_diagonalizations_for_any_batching():
    values = np.array([0.0, *np.linspace(0.1, 0.6, 10)])
    settings = ManyBodySettings.parse({"cluster": "3x6", "particles": 6, "flat": True})
    together = label_manybody(CHECKERBOARD, {"t2": values}, settings, threads=2)
    assert {"fci", "none"} < set(phases(together))
    assert (phases(together)[0], np.isnan(together["gap"][0])) == ("undetermined", True)
    for index in range(1, len(values), 3):
        alone = label_manybody(CHECKERBOARD, {"t2": values[index : index + 1]}, settings)
        single = diagonalize(CHECKERBOARD.set(t2=values[index]), "3x6", 6, flat=True, levels=1)
        assert phases(together)[index] == phases(alone)[0] == single.phase
        for name in ("gap", "splitting"):
            expected = pytest.approx(getattr(single, name), abs=1e-7 * single.interaction_scale)
            assert (together[name][index], alone[name][0]) == (expected, expected)


def test_ed_lists_every_sector_and_a_gap_that_does_not_depend_on_levels(command):
    job = ("ed", "checkerboard", "--cluster", "3x6", "--particles", 6, "--flat", "--json")
    full, one = command(*job, "--levels", 1).json, command(*job, "--sector", "0,1/2").json
    assert (len(full["sectors"]), full["phase"]) == (18, "fci")
    assert (full["gap"], full["splitting"]) == pytest.approx((0.070552844, 0.016889868), abs=1e-8)
    assert sum(sector["dimension"] for sector in full["sectors"]) == 18564
    assert one["sectors"][0]["energies"] == pytest.approx([0.174667635, 0.177213802, 0.191557502], abs=1e-8)


def test_a_filling_without_a_fractional_state_has_no_gap(command):
    answer = command("ed", "checkerboard", "--cluster", "3x4", "--particles", 5, "--flat", "--json").json
    assert (answer["gap"], answer["splitting"], answer["phase"]) == (None, None, "undetermined")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("checkerboard --cluster 3x3 --particles 10", "more particles than orbitals"),
        ("checkerboard --cluster 9x9 --particles 27", "GB of memory"),
        ("checkerboard --cluster 3x4 --particles 4 --sector 0,1/3", "not a momentum"),
        ("checkerboard --cluster 2,1,4,2 --particles 2", "parallel"),
        ("checkerboard --cluster 3x4 --particles 0", "particles"),
        ("haldane --set t2=0 --set m=0 --cluster 4x4 --particles 4", "touches"),
    ],
)
def test_bad_jobs_are_refused_with_the_cause(command, arguments, cause):
    result = command("ed", *arguments.split())
    assert (result.status, cause in result.err) == (2, True)
