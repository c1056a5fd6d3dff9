"""The mean-field screen for charge density waves, and Bloch states with a given Hamiltonian."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import expm

import chernforge as cf
from chernforge.label.manybody_settings import ManyBodySettings, space_of
from chernforge.learn.form_factors.assess import spectra
from chernforge.learn.form_factors.bands import job_band, model_form_factors
from chernforge.learn.form_factors.mean_field import MeanField, wave_promise
from chernforge.learn.form_factors.physical import nearest_to_sample, physicality
from chernforge.learn.form_factors.twin import hamiltonian_misfit, physical_twin
from chernforge.learn.form_factors.waves import search_waves
from chernforge.manybody.hamiltonian import band_hamiltonian

JOB = ManyBodySettings(cluster="4x4", particles=8, flat=True)
SMALL = ManyBodySettings(cluster="3x4", particles=4)


def sample_of(model, job, **keys):
    name, value = next(iter(model.parameters.items()))
    return model_form_factors(model, {name: np.array([value])}, job.cluster, job, **keys)[0]


def hamiltonian_of(sample, job):
    band = job_band(sample, job)
    return band_hamiltonian(band, space_of(band, job))


def energy_of(hamiltonian, occupied):
    """Wick's theorem on the pair blocks."""
    density, (a, b) = occupied.conj() @ occupied.T, hamiltonian.space.pairs[:2]
    a, b, c, d = a[:, :, None], b[:, :, None], a[:, None], b[:, None]
    return (
        (hamiltonian.reduced[2] * (density[a, c] * density[b, d] - density[a, d] * density[b, c])).sum().real
    )


def test_the_energy_and_the_curvature_are_those_of_wicks_theorem():
    hamiltonian = hamiltonian_of(sample_of(cf.model("checkerboard"), SMALL), SMALL)
    field = MeanField(hamiltonian)
    (energy,), (orbitals,) = field.minima(np.ones((1, 12), dtype=bool))
    assert energy == pytest.approx(energy_of(hamiltonian, orbitals[:, :4]), abs=1e-5)

    def turned(x):
        generator = np.zeros((12, 12), dtype=complex)
        generator[4:, :4] = x.view(complex).reshape(8, 4)
        return energy_of(hamiltonian, orbitals @ expm(generator - generator.conj().T)[:, :4])

    steps, hessian = 1e-3 * np.eye(64), np.zeros((64, 64))
    for i, j in zip(*np.tril_indices(64), strict=True):
        both, apart = steps[i] + steps[j], steps[i] - steps[j]
        hessian[i, j] = (turned(both) + turned(-both) - turned(apart) - turned(-apart)) / 4e-6
    assert field.least_curvature(orbitals) == pytest.approx(np.linalg.eigvalsh(hessian)[0] / 2, abs=1e-3)


class Mixtures:
    """Stands in for a latent space: from a Chern band, with more and more repulsion between cells."""

    def __init__(self):
        self.sample = sample_of(cf.model("checkerboard"), JOB)
        bonds = np.cos(2 * np.pi * self.sample.layout.transfers).sum(axis=1) / 16
        phases = np.exp(2j * np.pi * self.sample.layout.transfers @ self.sample.layout.positions.T)
        self.bonds = bonds[:, None, None] * phases[:, :, None] * phases[:, None].conj()

    def extrapolate(self, count, width, seed):
        return np.random.default_rng(seed).uniform(-1, 0, (count, 1)) * width

    def generate(self, points):
        strength = 1 / (1 + np.exp(-points[0, 0]))
        interaction = (1 - strength) * self.sample.interaction + strength * self.bonds
        return replace(self.sample, interaction=interaction)


def test_the_search_climbs_from_draws_without_a_wave_to_one_that_the_labeller_confirms():
    space = Mixtures()
    start = space.generate(np.array([[-6.0]]))
    found = search_waves(space, JOB, chern=-1, count=1)
    wave = space.generate(found["latent"])
    assert found["promise"][0] > max(0, wave_promise(hamiltonian_of(start, JOB)))
    assert cf.diagonalize(job_band(start, JOB), particles=8).phase != "cdw"
    assert cf.diagonalize(job_band(wave, JOB), particles=8).ordering_vector == (0.5, 0.5)
    drawn = json.loads(spectra(wave, JOB)["json"].item())
    levels = np.sort(np.concatenate([sector["energies"] for sector in drawn["sectors"]]))
    assert [drawn["splitting"], drawn["gap"]] == pytest.approx(np.diff(levels[:3]))
    assert not len(search_waves(space, JOB, chern=2, count=1)["latent"])


def test_the_gradient_of_the_hamiltonians_misfit():
    band = job_band(sample_of(cf.model("checkerboard"), SMALL), SMALL)
    misfit, random = hamiltonian_misfit(band, SMALL, 2.0), np.random.default_rng(0)
    shape = (2, *band.form_factors.shape[:3])
    point, direction = random.standard_normal(shape) + 1j * random.standard_normal(shape)
    above, below = (misfit(point + step * direction)[0] for step in (1e-5, -1e-5))
    assert (above - below) / 2e-5 == pytest.approx(np.vdot(misfit(point)[1], direction).real, rel=1e-5)


def test_a_twin_is_physical_and_has_the_hamiltonian_that_the_projection_misses():
    job = SMALL.changed(flat=True)
    sample = sample_of(cf.model("qbcp", alpha=0.79), job, shells=2)
    layout = sample.layout
    lengths = np.linalg.norm(layout.transfers @ layout.lattice.reciprocal, axis=1)
    swelling = 1 + 0.6 * np.sin(3 * lengths / np.linalg.norm(layout.lattice.reciprocal[0])) ** 2
    sample = replace(sample, form_factors=sample.form_factors * swelling[:, None, None])
    assert physicality(layout, sample.form_factors[0]).negativity > 0.1
    twin, misfit = physical_twin(sample, job), hamiltonian_misfit(job_band(sample, job), job, 1.0)
    assert physicality(layout, twin).negativity < 1e-5
    assert misfit(twin)[0] < 0.1 * misfit(nearest_to_sample(sample))[0]
