"""Data sets, gauges, principal components and physicality."""

from dataclasses import asdict, replace

import numpy as np
import pytest

import chernforge as cf
from chernforge.errors import InputError
from chernforge.formats.form_factor_file import FormFactors, Layout
from chernforge.learn.form_factors import dataset
from chernforge.learn.form_factors.bands import geometry, model_form_factors
from chernforge.learn.form_factors.dataset import FormFactorSet
from chernforge.learn.form_factors.gauge import Gauge
from chernforge.learn.form_factors.pca import principal_components
from chernforge.learn.form_factors.physical import BlochOverlaps, nearest_physical, physicality


@pytest.fixture(scope="module")
def continuum():
    return model_form_factors(cf.model("qbcp"), {"alpha": np.linspace(0.5, 1.1, 12)}, "3x4", shells=2)[0]


@pytest.fixture(scope="module")
def lattice():
    return model_form_factors(cf.model("checkerboard"), {"t2": np.linspace(0.15, 0.8, 12)}, "4x4")[0]


@pytest.fixture(params=["continuum", "lattice"])
def samples(request):
    return request.getfixturevalue(request.param)


def regauged(samples, seed=0):
    angles = np.random.default_rng(seed).uniform(0, 2 * np.pi, samples.energies.shape)
    return replace(
        samples, form_factors=Gauge(samples.layout).apply(samples.form_factors, np.exp(1j * angles))
    )


def test_a_band_that_touches_its_neighbour_is_left_out():
    found, kept = model_form_factors(cf.model("checkerboard"), {"t2": np.array([0.3, 0.0, 0.4])}, "4x4")
    assert kept.tolist() == [True, False, True]
    assert geometry(found.layout, found.form_factors)["chern"].tolist() == [-1, -1]


def test_the_geometry_of_a_cluster_whose_steps_leave_the_first_zone():
    found, _ = model_form_factors(cf.model("checkerboard"), {"t2": np.array([0.3])}, "2x6")
    assert geometry(found.layout, found.form_factors)["chern"].tolist() == [-1]


def test_files_read_in_pieces_give_what_memory_gives(samples, tmp_path, monkeypatch):
    samples[:5].save(tmp_path / "a.nc")
    samples[5:].save(tmp_path / "b.nc")
    monkeypatch.setattr(dataset, "PIECE_ENTRIES", 2 * samples.form_factors[0].size)
    data, flat = FormFactorSet.open(tmp_path), samples.form_factors.reshape(12, -1).astype(complex)
    assert np.allclose(data.gram, flat.conj() @ flat.T, atol=1e-4)
    assert np.allclose(np.concatenate(list(data.chunks())), samples.form_factors, atol=1e-6)
    assert np.allclose(data[[7, 2, 7]].form_factors, samples.form_factors[[7, 2, 7]], atol=1e-6)


def test_parts_on_different_clusters_are_refused(continuum, lattice):
    with pytest.raises(InputError, match="share their cluster"):
        FormFactorSet(continuum, lattice)


@pytest.mark.parametrize("real", [False, True])
def test_components_are_those_of_the_singular_value_decomposition(samples, real):
    members = np.arange(12) != 4
    flat = samples.form_factors[members].reshape(11, -1).astype(complex)
    centred = flat - flat.mean(axis=0)
    singular = np.linalg.svd(centred.view(float) if real else centred, compute_uv=False)
    pca = principal_components(FormFactorSet(samples), members, real=real)
    vectors = pca.components.reshape(len(pca.components), -1)
    overlaps = vectors.conj() @ vectors.T
    assert np.allclose(pca.variances[:3], singular[:3] ** 2 / 11, rtol=1e-3)
    assert np.allclose(overlaps.real if real else overlaps, np.eye(len(vectors)), atol=1e-4)
    missed = np.abs(pca.truncate(samples.form_factors[members], 2) - samples.form_factors[members]) ** 2
    assert missed.sum() / 11 == pytest.approx(pca.variances[2:].sum(), rel=1e-2)


def test_identical_samples_have_no_components(lattice):
    with pytest.raises(InputError, match="all the same"):
        principal_components(FormFactorSet(lattice[np.zeros(5, dtype=int)]))


@pytest.mark.parametrize("gauge", ["wu", "independent"])
def test_a_regauged_data_set_reads_the_same(samples, gauge):
    plain, turned = (
        FormFactorSet(each, gauge=gauge)[:].form_factors for each in (samples, regauged(samples))
    )
    assert np.allclose(plain, turned, atol=1e-5)


def qi_wu_zhang(masses):
    """A user's own arrays, of a Chern band whose states at (0, 0) and (1/2, 1/2) are orthogonal."""
    cluster = cf.Cluster.of("4x4")
    layout = Layout(cluster, cf.Lattice(np.eye(2)), cf.Lattice(np.eye(2)).nearest_origin(cluster.momenta))
    x, y = 2 * np.pi * cluster.momenta.T
    matrices = np.zeros((len(masses), 16, 2, 2), dtype=complex)
    matrices[..., 1, 0] = np.sin(x) + 1j * np.sin(y)
    matrices[..., 0, 0] = masses[:, None] + np.cos(x) + np.cos(y)
    matrices[..., 1, 1] = -matrices[..., 0, 0]
    states = np.linalg.eigh(matrices)[1][..., 0]
    return FormFactors.of(
        layout, np.einsum("nks,nqks->nqk", states.conj(), states[:, layout.destinations]), 1.0
    )


def test_the_independent_gauge_is_smooth_where_wus_is_singular():
    found = qi_wu_zhang(np.linspace(0.8, 1.2, 16))
    scrambled = regauged(found).form_factors + 1e-5 * np.random.default_rng(0).standard_normal(
        found.form_factors.shape
    )
    steps = {}
    for gauge in ("wu", "independent"):
        fixed = FormFactorSet(replace(found, form_factors=scrambled), gauge=gauge)[:].form_factors
        steps[gauge] = np.abs(np.diff(fixed, axis=0)).max()
    assert steps["independent"] < 0.1 < 0.5 < steps["wu"]


def test_a_models_form_factor_is_physical(samples):
    found = asdict(physicality(samples.layout, samples.form_factors[3]))
    assert found.pop("distance") < 2e-3
    assert max(found.values()) < 1e-5


@pytest.mark.parametrize("fault", ["normalization", "hermiticity", "excess", "negativity"])
def test_each_way_of_being_unphysical_is_found_and_projected_away(samples, fault):
    layout, good = samples.layout, samples.form_factors[3]
    bad, step = good.copy(), layout.find(layout.cluster.steps[1])
    back = layout.find(-layout.cluster.steps[1])
    if fault == "normalization":
        bad[layout.find(np.zeros(2))] *= 0.8
    elif fault == "hermiticity":
        bad[step] *= np.exp(0.5j)
    else:
        # A changed sign leaves lambda_0, Hermiticity and every modulus alone: only positivity notices.
        bad[[step, back]] *= 1.5 if fault == "excess" else -1
    before = physicality(layout, bad)
    assert getattr(before, fault) > 0.05
    assert before.distance > 0.01
    mended = nearest_physical(layout, bad, steps=30)
    after = physicality(layout, mended)
    assert max(after.normalization, after.hermiticity, after.excess, after.negativity) < 1e-5
    assert np.linalg.norm(mended - bad) < 1.01 * np.linalg.norm(good - bad)  # The two can tie.


def test_the_gradient_of_the_misfit(samples):
    random, target = np.random.default_rng(0), samples.form_factors[0].astype(complex)
    overlaps = BlochOverlaps(samples.layout, target.shape[1])
    shape = overlaps.factorize(target, 2).shape
    states, direction = random.standard_normal((2, *shape)) + 1j * random.standard_normal((2, *shape))
    above, below = (overlaps.misfit(states + step * direction, target)[0] for step in (1e-5, -1e-5))
    slope = np.vdot(overlaps.misfit(states, target)[1], direction).real
    assert (above - below) / 2e-5 == pytest.approx(slope, rel=1e-5)
