"""From many-body states to the gradient of their energy by the band (Hellmann-Feynman)."""

import numpy as np

from chernforge.arrays import adjoint
from chernforge.bands.adjoint import BandGradient
from chernforge.bands.projected import ProjectedBand
from chernforge.manybody.density import Density


def band_gradient(band: ProjectedBand, density: Density) -> BandGradient:
    """The gradient of the energy that `density` has in `band_hamiltonian(band)`.

    With C the correlations, the interaction energy is 1/2 sum_{q, c, d} V_qcd lambda_qc C_q lambda_qd^dagger.
    """
    sites, flavours = band.cluster.sites, band.flavours
    size = sites * flavours**2
    correlations = density.correlations().reshape(sites, size, size)
    correlations = (correlations + adjoint(correlations)) / 2
    factors = band.form_factors.reshape(len(band.transfers), -1, size)
    classes, contracted = band.cluster.index(band.transfers), np.empty(factors.shape, dtype=complex)
    for q in range(sites):
        contracted[classes == q] = np.tensordot(factors[classes == q], correlations[q], axes=1)
    occupations = density.one_body.reshape(sites, flavours, sites, flavours)
    return BandGradient(
        one_body=np.einsum("kfkg->kfg", occupations).conj(),
        form_factors=np.einsum("qdc,qdn->qcn", band.interaction, contracted).reshape(band.form_factors.shape),
        interaction=np.einsum("qcn,qdn->qcd", contracted.conj(), factors) / 2,
    )
