from dataclasses import replace

import numpy as np
import pytest
from twins.many_body import terms

from chernforge.bands.landau import landau_topology, project_landau
from chernforge.errors import InputError
from chernforge.formats.open import model
from chernforge.label.manybody import diagonalize
from chernforge.lattice.cluster import Cluster


def pair_energies(band, sign):
    """The spectrum of two fermions (-1) or bosons (+1), with zeros for the states of the other kind."""
    sites = band.cluster.sites
    tensor = np.zeros((sites,) * 4, dtype=complex)
    for (first, second, third, fourth), value in terms(band).items():
        tensor[first, second, fourth, third] = value
    matrix = (tensor + sign * tensor.swapaxes(2, 3)).reshape(sites**2, -1)
    assert matrix == pytest.approx(matrix.conj().T, abs=1e-13)
    return np.linalg.eigvalsh(matrix)


@pytest.mark.parametrize(("name", "sign", "level"), [("V1", -1, 0), ("V1", -1, 2), ("V0", 1, 0)])
def test_a_pair_has_the_energy_of_its_pseudopotential(name, sign, level):
    band = project_landau(model("landau", level=level, coulomb=0, angle=60, **{name: 0.7}), Cluster.of("4x4"))
    energies = pair_energies(band, sign)
    # On a torus, each relative angular momentum has two states for each flux quantum.
    assert energies[-32:] == pytest.approx(0.7, abs=1e-3)
    assert energies[:-32] == pytest.approx(0, abs=1e-13)


def test_only_the_shape_of_the_torus_matters():
    shapes = {"2x4": 0.5, "1x8": 0.125, "2,2,-2,2": 1}
    bands = [
        project_landau(model("landau", level=1, aspect=a), Cluster.of(shape)) for shape, a in shapes.items()
    ]
    bands.append(project_landau(model("landau", level=1), replace(bands[-1].cluster, twist=(0.3, -0.8))))
    for band in bands[1:]:
        assert pair_energies(band, -1) == pytest.approx(pair_energies(bands[0], -1), abs=1e-12)


@pytest.mark.parametrize("twist", [(0, 0), (0.3, 0.6)])
def test_the_form_factors_have_the_stated_chern_number(twist):
    level = model("landau", aspect=1.3, angle=70)
    band = project_landau(level, Cluster(((4, 1), (-1, 5)), twist))
    cluster = band.cluster
    first, second = (
        band.form_factors[np.abs(band.transfers - q).sum(axis=1).argmin()].ravel() for q in cluster.steps
    )
    across, up = cluster.add[cluster.index(cluster.steps)]
    fluxes = -np.angle(first * second[across] / (first[up] * second))
    assert fluxes == pytest.approx(2 * np.pi * landau_topology(level).chern / cluster.sites)


def test_a_twist_by_one_step_overlaps_as_the_form_factor_says():
    level, rows = model("landau", level=1), ((3, 0), (0, 4))
    band = project_landau(level, Cluster(rows, (0.2, 0.1)))
    overlaps = band.overlaps(project_landau(level, Cluster(rows, (1.2, 0.1))))
    step = np.abs(band.transfers - [1 / 3, 0]).sum(axis=1).argmin()
    assert overlaps[:8] == pytest.approx(band.form_factors[step, 0, :8])


@pytest.mark.parametrize("values", [{"level": -1}, {"level": 0.5}, {"aspect": 0}, {"angle": 1.05}])
def test_bad_levels_and_cells_are_refused(values):
    with pytest.raises(InputError, match=next(iter(values))):
        model("landau", **values)


def test_the_hard_core_has_three_zero_modes_at_one_third():
    found = diagonalize(model("landau", coulomb=0, V1=1, angle=60), "3x4", 4, threads=1)
    energies = np.sort(np.concatenate([sector.energies for sector in found.sectors]))
    assert energies[:3] == pytest.approx(0, abs=1e-12)
    assert energies[3] > 0.3


def test_contact_bosons_at_one_half_have_two_zero_modes_in_kapit_mueller():
    found = diagonalize(model("kapit_mueller", q=3), "2x4", 4, threads=1, bosons=True, flat=True)
    energies = np.sort(np.concatenate([sector.energies for sector in found.sectors]))
    assert energies[:2] == pytest.approx(0, abs=1e-12)
    assert energies[2] > 0.05
