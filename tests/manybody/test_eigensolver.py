from dataclasses import replace

import numpy as np
import pytest
from twins.many_body import random_band

import chernforge
from chernforge.files import Files
from chernforge.lattice.cluster import Cluster
from chernforge.manybody import eigensolver, lanczos, recurrence
from chernforge.manybody.eigensolver import refine, solve_sector
from chernforge.manybody.hamiltonian import Hamiltonian, band_hamiltonian
from chernforge.manybody.levels import Levels, demand_on
from chernforge.manybody.operator import Operator
from chernforge.manybody.rayleigh_ritz import dense_matrix
from chernforge.manybody.sector import Sector
from chernforge.manybody.space import Space
from chernforge.manybody.spectrum import Spectrum, complete_lowest, complete_states
from chernforge.manybody.workspace import share_out

SPACE = Space(Cluster.of("3x5"), 6)
BUDGET = share_out(SPACE, 8, 1, 1)


def random_hamiltonian(seed, space=SPACE):
    return band_hamiltonian(random_band(space.cluster, seed), space)


def exact(hamiltonian, momentum):
    return np.linalg.eigvalsh(dense_matrix(hamiltonian, Sector(hamiltonian.space, momentum)))


def solved(hamiltonian, momentum, count, budget=BUDGET):
    return solve_sector(Levels(hamiltonian, Sector(hamiltonian.space, momentum)), count, budget)


@pytest.mark.parametrize("count", [1, 4, 25])
def test_levels_and_residuals_equal_those_of_the_dense_matrix(count):
    hamiltonian = random_hamiltonian(count)
    levels, matrix = solved(hamiltonian, 2, count), dense_matrix(hamiltonian, Sector(SPACE, 2))
    assert levels.energies[:count] == pytest.approx(np.linalg.eigvalsh(matrix)[:count], abs=1e-11)
    vectors = np.transpose(levels.vectors)
    residuals = np.linalg.norm(matrix @ vectors - vectors * levels.energies, axis=0)
    assert levels.residuals == pytest.approx(residuals, abs=1e-12)


def test_exactly_degenerate_levels_come_with_their_multiplicity():
    """On 3x6 a Landau level's centre-of-mass triplets lie within one sector."""
    band = chernforge.project(chernforge.model("landau"), "3x6")
    hamiltonian = band_hamiltonian(band, Space(band.cluster, 6))
    expected = exact(hamiltonian, 3)[:7]
    assert np.ptp(expected[:3]) < 1e-12 < expected[3] - expected[2]
    assert solved(hamiltonian, 3, 7).energies[:7] == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("strength", [1e-3, 1e-5, 1e-7])
@pytest.mark.parametrize("precise", [True, False])
def test_a_tiny_splitting_is_resolved_even_by_the_single_precision_search(strength, precise):
    band = chernforge.project(chernforge.model("landau"), "3x6")
    ideal = band_hamiltonian(band, Space(band.cluster, 6))
    noise = strength * ideal.interaction_scale * random_hamiltonian(0, ideal.space).two_body
    spectrum = Spectrum(replace(ideal, two_body=ideal.two_body + noise), range(18), precise)
    complete_lowest({spectrum: 4}, (), share_out(ideal.space, 4, 1, 1))
    found = [level.energy for level in spectrum.lowest(4)]
    assert found[:3] == pytest.approx(exact(spectrum.hamiltonian, 3)[:3], abs=1e-8 * ideal.interaction_scale)


@pytest.mark.parametrize("precise", [True, False])
@pytest.mark.parametrize(
    "energies", [np.zeros(15), np.arange(15.0) // 9], ids=["zero", "two bands of levels"]
)
def test_free_particles_with_huge_degeneracies(energies, precise):
    hamiltonian = Hamiltonian(SPACE, np.diag(energies + 0j), 0 * random_hamiltonian(0).two_body)
    spectrum = Spectrum(hamiltonian, range(15), precise)
    complete_lowest({spectrum: 4}, (), BUDGET)
    assert spectrum.converged
    assert [level.energy for level in spectrum.lowest(4)] == pytest.approx([0] * 4, abs=1e-9)


def test_many_hamiltonians_at_once_find_the_lowest_levels_of_all_sectors():
    space = Space(Cluster.of("3x5"), 5)
    spectra = [Spectrum(random_hamiltonian(seed, space), range(15), precise=False) for seed in range(9)]
    complete_lowest(dict.fromkeys(spectra, 5), (0, 5, 10), share_out(space, 5, 1, 1))
    for spectrum in spectra:
        expected = np.sort(np.concatenate([exact(spectrum.hamiltonian, k)[:5] for k in range(15)]))[:5]
        tolerance = 1e-7 * spectrum.hamiltonian.interaction_scale
        assert [level.energy for level in spectrum.lowest(5)] == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("stored", [0, 7])
def test_little_memory_means_no_tables_and_a_second_pass_but_the_same_levels(stored):
    hamiltonian = random_hamiltonian(3)
    budget = replace(BUDGET, keeps_tables=False, lanczos=stored * 16 * 340, threads=2)
    levels = solved(hamiltonian, 1, 3, budget)
    assert levels.energies[:3] == pytest.approx(exact(hamiltonian, 1)[:3], abs=1e-11)
    assert levels.residuals.max() < 1e-6


def test_little_memory_means_no_more_vectors_than_were_asked_for():
    """These free particles have so few levels that all converge at once."""
    free = Hamiltonian(SPACE, np.diag(np.arange(15) // 9 + 0j), 0 * random_hamiltonian(0).two_body)
    roomy, tight = solved(free, 3, 1), solved(free, 3, 1, replace(BUDGET, lanczos=0))
    assert len(roomy.vectors) > len(tight.vectors) == 1
    assert tight.energies[0] == pytest.approx(exact(free, 3)[0], abs=1e-11)


def test_the_only_level_of_a_large_sector_needs_no_vector(monkeypatch):
    monkeypatch.setattr(eigensolver, "LARGE_DIMENSION", 100)
    hamiltonian = random_hamiltonian(4)
    levels = solved(hamiltonian, 0, 1)
    assert (levels.energies[0], levels.vectors) == (pytest.approx(exact(hamiltonian, 0)[0], abs=1e-11), [])


def test_a_rough_search_of_a_large_sector_goes_on_with_vectors(monkeypatch):
    monkeypatch.setattr(eigensolver, "LARGE_DIMENSION", 100)
    hamiltonian = random_hamiltonian(4)
    levels = solve_sector(Levels(hamiltonian, Sector(SPACE, 0), precise=False), 1, BUDGET)
    assert levels.energies[0] == pytest.approx(exact(hamiltonian, 0)[0], abs=1e-6)


def test_with_a_checkpoint_a_large_sectors_vector_takes_one_further_pass(monkeypatch, tmp_path):
    products, apply = [], Operator.apply
    monkeypatch.setattr(eigensolver, "LARGE_DIMENSION", 100)
    monkeypatch.setattr(Operator, "apply", lambda *arguments: products.append(apply(*arguments)))
    spectrum = Spectrum(random_hamiltonian(4), range(15))
    budget = replace(BUDGET, lanczos=0, checkpoint=Files(tmp_path))
    levels, first_pass = solve_sector(spectrum.sectors[0], 1, budget), len(products)
    complete_states({spectrum: spectrum.lowest(1)}, budget)
    assert len(products) <= 2 * first_pass + 1
    matrix, (vector,) = dense_matrix(spectrum.hamiltonian, levels.sector), levels.vectors
    assert matrix @ vector == pytest.approx(exact(spectrum.hamiltonian, 0)[0] * vector, abs=1e-6)


def test_an_interrupted_solve_resumes_where_it_stopped(monkeypatch, tmp_path):
    hamiltonian, products, apply = random_hamiltonian(5), [], Operator.apply

    def failing_apply(*arguments):
        products.append(None)
        if len(products) % 37 == 0:
            raise KeyboardInterrupt
        apply(*arguments)

    monkeypatch.setattr(recurrence, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(Operator, "apply", failing_apply)
    budget, levels = replace(BUDGET, lanczos=0, checkpoint=Files(tmp_path)), None
    while levels is None and len(products) < 1000:
        try:
            levels = solved(hamiltonian, 0, 2, budget)
        except KeyboardInterrupt:
            continue
    monkeypatch.undo()
    assert 2 * 37 < len(products) < 400
    assert levels.energies[:2] == pytest.approx(exact(hamiltonian, 0)[:2], abs=1e-11)
    other = random_hamiltonian(6)
    assert solved(other, 0, 2, budget).energies[:2] == pytest.approx(exact(other, 0)[:2], abs=1e-11)


def test_nearby_vectors_are_refined():
    hamiltonian = random_hamiltonian(7)
    nearby = replace(hamiltonian, two_body=hamiltonian.two_body + 0.02 * random_hamiltonian(8).two_body)
    levels = refine(nearby, Sector(SPACE, 0), solved(hamiltonian, 0, 2).vectors[:2], BUDGET, 1e-8)
    assert levels.energies == pytest.approx(exact(nearby, 0)[:2], abs=1e-11)


def test_refinement_projects_out_only_orthonormal_vectors(monkeypatch):
    def inexact(operator, tasks, memory, run=lanczos.run):
        excluded = np.reshape(tasks[0].start.excluded, (-1, operator.dimension))
        assert excluded.conj() @ excluded.T == pytest.approx(np.eye(len(excluded)), abs=1e-12)
        (outcome,) = run(operator, tasks, memory)
        return [replace(outcome, vectors=[1.24 * vector for vector in outcome.vectors])]

    hamiltonian = random_hamiltonian(7)
    starts = solved(hamiltonian, 0, 3).vectors[:3]
    monkeypatch.setattr(lanczos, "run", inexact)
    levels = refine(hamiltonian, Sector(SPACE, 0), starts, BUDGET, 5e-4)
    assert levels.energies == pytest.approx(exact(hamiltonian, 0)[:3], rel=1e-5)


def test_levels_that_defeat_lanczos_come_from_the_dense_matrix_if_that_fits(monkeypatch):
    hamiltonian = random_hamiltonian(9)
    monkeypatch.setattr(lanczos, "MOST_STEPS", 12)
    assert solved(hamiltonian, 0, 3).energies[:3] == pytest.approx(exact(hamiltonian, 0)[:3], abs=1e-11)
    monkeypatch.setattr(eigensolver, "_LARGEST_DENSE", 100)
    assert solved(hamiltonian, 0, 3).failed


def test_only_an_allowed_error_spares_a_doubtful_level_its_run_in_double_precision():
    hamiltonian = random_hamiltonian(1)
    coarse = replace(hamiltonian, accuracy=hamiltonian.interaction_scale)
    found = {"energies": np.zeros(1), "residuals": np.full(1, 1e-2 * coarse.accuracy), "floor": np.inf}
    label, flow = (
        Levels(coarse, Sector(SPACE, 0), False, allowed, estimates=np.full(1, coarse.accuracy), **found)
        for allowed in (0.0, coarse.accuracy)
    )
    assert demand_on(flow, 0.0, 1) is None
    assert demand_on(label, 0.0, 1) is not None and label.precise
