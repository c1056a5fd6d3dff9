"""Bloch states that have the many-body Hamiltonian of a generated form factor, though not its entries."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.projected import ProjectedBand
from chernforge.formats.form_factor_file import FormFactors
from chernforge.label.manybody_settings import ManyBodySettings, space_of
from chernforge.learn.form_factors.bands import job_band
from chernforge.learn.form_factors.physical import nearest_physical
from chernforge.manybody.adjoint import band_gradient
from chernforge.manybody.density import Density
from chernforge.manybody.hamiltonian import Hamiltonian, pair_blocks, scattering
from chernforge.manybody.space import Space

HAMILTONIAN_WEIGHT = 3.0
STEPS = 150


def physical_twin(sample: FormFactors, settings: ManyBodySettings) -> Array:
    """The form factor of Bloch states whose Hamiltonian is that of one `sample`, up to a scale and a shift.

    Those two change no eigenstate, so the twin keeps a phase that the nearest physical form factor loses.
    It minimizes |lambda' - lambda|^2 / |lambda|^2 + HAMILTONIAN_WEIGHT |h' - h|^2, with h the traceless
    Hamiltonian of a pair at unit norm. The first term holds on to the Chern number and the decay with q.
    """
    form_factor = sample.form_factors[0]
    weight = HAMILTONIAN_WEIGHT * float(np.linalg.norm(form_factor)) ** 2
    penalty = hamiltonian_misfit(job_band(sample, settings), settings, weight)
    return nearest_physical(sample.layout, form_factor, steps=STEPS, penalty=penalty)


def hamiltonian_misfit(
    band: ProjectedBand, settings: ManyBodySettings, weight: float
) -> Callable[[Array], tuple[float, Array]]:
    """weight |h' - h|^2 and its gradient d/dRe + i d/dIm, as a function of the form factor that h' has."""
    space = space_of(band, settings)
    goal, _ = _direction(band, space)

    def misfit(form_factor: Array) -> tuple[float, Array]:
        changed = replace(band, form_factors=form_factor[..., None, None])
        direction, norm = _direction(changed, space)
        cosine = np.vdot(direction, goal).real
        slopes = 2 * weight * (cosine * direction - goal) / norm
        # Any linear function of the pairs' Hamiltonian is the energy of some density.
        density = Density(space, np.zeros((space.orbitals, space.orbitals)), slopes.conj())
        return float(2 * weight * (1 - cosine)), band_gradient(changed, density).form_factors[..., 0, 0]

    return misfit


def _direction(band: ProjectedBand, space: Space) -> tuple[Array, float]:
    """h, and the norm that it had."""
    two_body = pair_blocks(space, scattering(band))
    _, unit, blocks = Hamiltonian(space, np.diag(band.energies[:, 0]), two_body).reduced
    norm = float(np.linalg.norm(blocks))
    return blocks / norm, unit * norm
