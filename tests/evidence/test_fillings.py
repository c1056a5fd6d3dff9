"""Verdicts away from 1/3, and the countings that go with them."""

from dataclasses import replace

import numpy as np
import pytest
from twins.two_layers import two_layers

import chernforge
from chernforge.label import evidence
from chernforge.label.finite_size import finite_size
from chernforge.label.manybody import ManyBodySettings, label_manybody
from chernforge.manybody.diagnostics.landau_overlap import landau_overlap
from chernforge.manybody.fractional import fractional_states
from chernforge.manybody.space import Space
from chernforge.manybody.verdict import is_thin
from chernforge.store.columns import decoded

CONTACT = {"coulomb": 0, "V0": 1}


def landau(cluster, particles, keys=None, **values):
    model = chernforge.model("landau", **values)
    return chernforge.diagonalize(model, cluster, particles, levels=1, threads=1, **keys or {})


def criterion(result, name):
    return next(test for test in result.criteria if test.name == name)


@pytest.mark.parametrize(
    ("cluster", "particles", "bosons", "values", "phase", "name", "degeneracy", "hall"),
    [
        ("4x5", 4, False, {"coulomb": 0, "V1": 1, "V3": 1}, "fci", "Laughlin", 5, -1 / 5),
        ("3x4", 6, True, CONTACT, "fci", "Laughlin", 2, -1 / 2),
        ("3x5", 6, False, {}, "fci", "Jain", 5, -2 / 5),
        ("4,1,1,4", 9, False, {}, "fci", "Jain", 5, -3 / 5),
        ("3x3", 6, True, CONTACT, "fci", "Jain", 3, -2 / 3),
        ("4x4", 8, False, {"level": 1}, "moore_read", "Moore-Read", 6, -1 / 2),
    ],
)
def test_states_of_a_landau_level(cluster, particles, bosons, values, phase, name, degeneracy, hall):
    result = landau(cluster, particles, {"bosons": bosons, "hall": True}, **values)
    assert (result.phase, result.reason) == (phase, f"all criteria of the {name} state hold")
    assert (len(result.ground_states), result.hall) == (degeneracy, pytest.approx(hall))


@pytest.mark.parametrize(
    "values",
    [
        {"V1": -0.15},
        {"level": 1},
        {"level": 2, "aspect": 1},
        {"V1": -0.094, "V3": 0.046, "V5": -0.012, "V7": 0.028, "aspect": 1},
    ],
)
def test_the_degeneracy_and_hall_number_of_any_landau_state_do_not_make_it_jains(values):
    result = landau("3x5", 6, {"hall": True}, **{"aspect": 0.6} | values)
    assert evidence.overlap(result, landau("3x5", 6, aspect=values.get("aspect", 0.6))) < 0.01
    assert (result.hall, result.phase) == (pytest.approx(-2 / 5), "undetermined")


def overlap_with_the_level(result):
    return landau_overlap(
        result.band, result.ground_states, result.machine.budget(result.spectrum.hamiltonian.space, 1)
    )


@pytest.mark.parametrize(
    ("particles", "keys"),
    [(4, {}), (8, {}), (6, {"bosons": True}), (8, {"partner": "spin", "polarisation": -8})],
)
def test_the_overlap_with_the_landau_level_needs_no_common_gauge_or_twist(particles, keys):
    values = {"angle": 70, "V0": 0.3, "V1": -0.05}
    plain = landau("3x4", particles, keys, **values)
    expected = evidence.overlap(plain, landau("3x4", particles, keys, angle=70))
    twisted = landau("3x4", particles, keys | {"twist": (0.5, 0.37)}, **values)
    assert overlap_with_the_level(twisted) == pytest.approx(expected, abs=1e-6) != 1


def test_the_overlap_with_the_landau_level_takes_either_sign_of_the_chern_number():
    lower, upper = (
        chernforge.diagonalize(chernforge.model("checkerboard"), "3x4", 4, flat=True, band=band)
        for band in (0, 1)
    )
    assert lower.topology.chern == -upper.topology.chern
    assert 0.8 < overlap_with_the_level(lower) == pytest.approx(overlap_with_the_level(upper))


def test_the_kagome_lattice_has_a_jain_state_at_two_fifths():
    result = chernforge.diagonalize(chernforge.model("kagome"), "3x5", 6, flat=True, levels=1)
    assert result.phase == "fci" and criterion(result, "Jain: overlap").passed


def test_one_period_of_a_jain_pattern_gives_no_verdict():
    result = landau("3x3", 4)
    assert result.phase == "undetermined" and "too few particles" in result.reason


def test_the_composite_fermi_liquid_is_no_moore_read_state():
    assert landau("4x4", 8).phase == "none"


def test_moore_read_energies_without_the_counting_give_no_verdict():
    result = landau("4x4", 8, {"kept": 4}, level=1, V1=0.01)
    assert criterion(result, "Moore-Read: energy gap").passed
    assert criterion(result, "Moore-Read: entanglement gap").passed is False
    assert result.phase == "undetermined" and "particle-hole" in result.reason


def test_read_rezayi_bosons_at_three_halves():
    result = landau("3,1,1,3", 12, {"bosons": True}, **CONTACT, V2=0.2, aspect=0.7)
    assert (result.phase, len(result.ground_states)) == ("read_rezayi", 4)


@pytest.mark.parametrize(
    ("particles", "expected"),
    [
        (10, [("Moore-Read", 6), ("conjugate Moore-Read", 6)]),
        (12, [("Jain", 5), ("Read-Rezayi", 10)]),
        (7, []),
    ],
)
def test_the_states_that_a_filling_can_host(particles, expected):
    space = Space(chernforge.Cluster.of("4x5"), particles).smaller_picture()
    assert [(state.name, state.degeneracy) for state in fractional_states(space, 1)] == expected


def test_a_droplet_is_no_density_wave():
    result = chernforge.diagonalize(chernforge.model("checkerboard", V=-1), "3x4", 4, flat=True)
    assert result.phase == "undetermined" and "phase separation" in result.reason


@pytest.mark.parametrize("flat", [False, True])
def test_a_count_that_is_the_whole_first_band_gives_no_verdict(flat):
    result = chernforge.diagonalize(chernforge.model("kagome"), "3x3", 3, band=[0, 1], cap=1, flat=flat)
    assert result.phase == "undetermined" and "whole band" in result.reason


def test_a_cluster_is_thin_in_the_models_own_steps_too():
    assert is_thin(chernforge.Cluster.of("2x6"), chernforge.Lattice([[1, 0], [0.9, 0.2]]))


def test_a_filling_without_a_rule_has_diagnostics_and_no_verdict():
    result = landau("3x4", 5)
    assert (result.phase, result.gap) == ("undetermined", None)
    assert evidence.occupation(result).values.ravel() == pytest.approx(np.full(12, 5 / 12))


def test_bosons_at_one_third_of_a_band_with_chern_number_two():
    model = two_layers()
    contact = {"kind": "shells", "onsite": 1}
    result = chernforge.diagonalize(model, "3x5", 5, bosons=True, flat=True, interaction=contact, hall=True)
    assert (result.phase, abs(result.topology.chern)) == ("fci", 2)
    assert result.hall == pytest.approx(result.topology.chern / 3)


def test_a_study_judges_jain_states_and_a_bare_band_cannot():
    model = chernforge.model("landau")
    settings = ManyBodySettings.parse({"cluster": "3x5", "particles": 6, "hall": True})
    columns = label_manybody(model, {"V1": np.array([0.0, -0.4])}, settings)
    assert decoded(columns["phase"])[0] == "fci" != decoded(columns["phase"])[1]
    assert columns["hall"][0] == pytest.approx(-2 / 5)
    bare = chernforge.diagonalize(replace(chernforge.project(model, "3x5"), states=()), particles=6)
    assert bare.phase == "undetermined" and "needs a model" in bare.reason


def test_band_mixing_at_two_thirds_counts_the_holes_of_the_lowest_band():
    def entanglement(**keys):
        result = chernforge.diagonalize(chernforge.model("tmote2"), "3x4", 8, levels=1, **keys)
        assert (result.phase, result.entanglement.count) == ("fci", 42)
        return result.entanglement.levels

    one_band = entanglement()
    assert entanglement(band=[0, 1], cap=0)[:42] == pytest.approx(one_band[:42], abs=1e-5)
    assert np.abs(entanglement(band=[0, 1], cap=1) - one_band)[:42].max() > 1e-2


@pytest.mark.parametrize("particles", [5, 10])
def test_the_hard_core_has_as_many_quasihole_zero_modes_as_the_principle_says(particles):
    found = evidence.quasiholes(landau("3x5", particles, coulomb=0, V1=1))
    assert (found.particles, found.count) == (4 if particles == 5 else 11, 75)
    assert found.splitting < 1e-6 and found.gap > 0.1


def test_the_pair_correlation_of_a_filled_landau_level():
    field = evidence.pair_correlation(landau("5x6", 30, aspect=5 / 6))
    assert field.values == pytest.approx(1 - np.exp(-(field.points**2).sum(axis=1) / 2), abs=1e-6)


def test_the_coulomb_state_is_close_to_laughlins():
    coulomb, laughlin = landau("3x4", 4), landau("3x4", 4, coulomb=0, V1=1)
    assert 0.9 < evidence.overlap(coulomb, laughlin) < 1 == pytest.approx(evidence.overlap(coulomb, coulomb))


def test_a_trivial_band_is_confirmed_only_by_other_high_symmetry_momenta():
    trivial = chernforge.model("checkerboard", t2=0.5, m=2.1)
    result = chernforge.diagonalize(trivial, "3x5", 5, flat=True, levels=1)
    alike, other = finite_size(result, ["4,1,-1,5"]), finite_size(result, ["3x6"])
    assert (alike.phase, alike.holds) == (other.phase, other.holds) == ("undetermined", False)
    assert "must confirm" in alike.reason and "none on 3x6" in other.reason


def test_a_second_cluster_confirms_a_band_whose_chern_number_is_unknown(monkeypatch):
    unknown = replace(
        chernforge.topology(chernforge.model("checkerboard"), 1), chern=None, status="undetermined"
    )
    monkeypatch.setattr("chernforge.label.band.topology", lambda *_, **__: unknown)
    result = chernforge.diagonalize(chernforge.model("checkerboard"), "3x5", 5, flat=True, levels=1)
    confirmed = finite_size(result, ["3x4", "5,0,0,3"])
    assert (result.phase, confirmed.phase, confirmed.holds) == ("undetermined", "fci", True)
