from dataclasses import replace

import numpy as np
import pytest
from twins.many_body import random_band

import chernforge
from chernforge.lattice.cluster import Cluster
from chernforge.manybody.hamiltonian import band_hamiltonian
from chernforge.manybody.rayleigh_ritz import dense_matrix
from chernforge.manybody.sector import Sector
from chernforge.manybody.space import Space
from chernforge.manybody.symmetry import representatives


def regauged(band, seed):
    phases = np.exp(2j * np.pi * np.random.default_rng(seed).random(band.energies.shape))
    shifted = phases[band.cluster.add[band.cluster.index(band.transfers)]]
    factors = np.einsum("kf,qckfg,qkg->qckfg", phases.conj(), band.form_factors, shifted)
    return replace(band, form_factors=factors)


def spectra_and_representatives(band, particles):
    flags = (False,) * band.flavours
    hamiltonian = band_hamiltonian(band, Space(Cluster(band.cluster.rows), particles, up=flags, higher=flags))
    sectors = [Sector(hamiltonian.space, k) for k in range(band.cluster.sites)]
    spectra = [np.linalg.eigvalsh(dense_matrix(hamiltonian, sector)) for sector in sectors]
    return spectra, representatives(hamiltonian, band.lattice)


@pytest.mark.parametrize(
    ("name", "cluster", "particles", "keys"),
    [
        ("checkerboard", "3x4", 4, {}),
        ("checkerboard", "4x4", 3, {}),
        ("checkerboard", "3x4", 8, {}),
        ("checkerboard", "3x3", 3, {"band": (0, 1)}),
        ("haldane", "3,1,-1,4", 4, {}),
        ("landau", "3x4", 4, {}),
    ],
)
def test_symmetry_is_found_in_any_gauge_and_holds(name, cluster, particles, keys):
    band = chernforge.project(chernforge.model(name), cluster, **keys)
    spectra, first = spectra_and_representatives(regauged(band, 1), particles)
    for spectrum, representative in zip(spectra, first, strict=True):
        assert spectrum == pytest.approx(spectra[representative], abs=1e-10)
    assert len(set(first)) == len({tuple(spectrum.round(7)) for spectrum in spectra}) < len(spectra)


def test_a_symmetry_that_is_broken_is_not_used():
    """By a flux, by a slight change of one energy, or in a generic band."""
    model, cluster = chernforge.model("checkerboard"), Cluster.of("3x4")
    band = chernforge.project(model, cluster)
    nudged = replace(band, energies=band.energies + 1e-7 * (np.arange(12) == 5)[:, None])
    for broken in (
        chernforge.project(model, replace(cluster, twist=(0.1, 0.2))),
        nudged,
        random_band(cluster, 0),
    ):
        spectra, first = spectra_and_representatives(broken, 4)
        for spectrum, representative in zip(spectra, first, strict=True):
            assert spectrum == pytest.approx(spectra[representative], abs=1e-11)


@pytest.mark.parametrize("seed", range(3))
def test_spectra_do_not_depend_on_the_gauge(seed):
    band = random_band(Cluster.of("3,1,-1,3"), seed)
    before, after = (spectra_and_representatives(one, 4)[0] for one in (band, regauged(band, seed)))
    assert np.concatenate(after) == pytest.approx(np.concatenate(before), abs=1e-11)
