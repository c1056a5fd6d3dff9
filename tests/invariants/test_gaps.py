import numpy as np
import pytest
from twins.berry import NEAR, gaps, mesh, model_of, random_hoppings

from chernforge.bands.invariants.harmonics import family_of
from chernforge.bands.invariants.patches import Patches, Surveyor
from chernforge.formats.open import model
from chernforge.label.topology import TopologySettings, label_gaps, label_insulators, topology


@pytest.mark.parametrize(
    ("size", "bands"), [(2, range(1)), (2, range(1, 2)), (3, range(1, 2)), (5, range(2)), (33, range(1))]
)
def test_gaps_are_right_to_one_percent(size, bands):
    settings = TopologySettings(band=bands.start) if bands.start else TopologySettings(occupied=len(bands))
    for seed in range(4 if size < 10 else 1):
        random = model_of(random_hoppings(seed, size))
        expected = gaps(random, bands, 60 if size < 10 else 36)
        assert np.concatenate(list(label_gaps(random, {}, settings).values())) == pytest.approx(
            expected, rel=0.01
        )
        without_width = label_gaps(random, {}, settings, width=False)
        assert np.concatenate(list(without_width.values())) == pytest.approx(expected[:2], rel=0.01)
        assert label_insulators(random, {}, settings)[0] == (expected[1] > 0)


@pytest.mark.parametrize("size", [2, 3, 6, 17, 33])
@pytest.mark.parametrize("proving", [False, True])
def test_bounds_hold_throughout_each_patch(size, proving):
    random = model_of(random_hoppings(size, size, [(1, 0), (0, 1), (1, 1), (2, -1), (3, 3)]))
    harmonics, cut = family_of(random).harmonics(random.coefficients({})), size // 2
    survey = Surveyor(harmonics, (cut,), range(cut)) if proving else Surveyor(harmonics, (cut, size))
    for half_width in (0.2, 0.03, 0.004):
        centres = np.random.default_rng(0).random((11, 2))
        found = survey(Patches(np.zeros(11, dtype=np.int64), centres, np.full(2, half_width)))
        k = centres[:, None] + (mesh(5).reshape(-1, 2) * 2.5 - 1) * half_width
        levels = np.linalg.eigvalsh(harmonics.series(harmonics.phases(k.reshape(1, -1, 2)))).reshape(
            11, 25, size
        )
        below, above = levels[..., cut - 1], levels[..., cut]
        true = np.stack([above - below, found.drift - below, found.drift + above], axis=-1).min(axis=1)
        assert (found.bounds[:, 0] <= true).all()
    assert np.median(true - found.bounds[:, 0]) < 0.1


def test_a_narrow_gap_that_a_mesh_overstates():
    haldane = model("haldane", m=1.03)
    exact = 2 * (3 * np.sqrt(3) * 0.2 - 1.03)
    assert np.diff(haldane.energies(mesh(16))).min() > 2 * exact
    assert topology(haldane).direct_gap == pytest.approx(exact, rel=1e-4)


def test_a_metal_with_a_direct_gap_has_a_chern_number():
    found = topology(model("haldane", m=0, t2=0.6, phi=0.3))
    assert (found.chern, found.status) == (-1, "certified")
    assert found.indirect_gap < 0 < found.direct_gap


def test_insulators_are_those_with_an_indirect_gap():
    samples = dict(zip(("m", "t2", "phi"), np.random.default_rng(0).uniform(-1, 1, (3, 3000)), strict=True))
    insulating = label_insulators(model("haldane"), samples, TopologySettings())
    assert (
        insulating == (label_gaps(model("haldane"), samples, TopologySettings())["indirect_gap"] > 0)
    ).all()
    assert 0.1 < insulating.mean() < 0.9


@pytest.mark.parametrize("size", [2, 3])
def test_sparse_models_with_exact_ties(size):
    """Uncoupled blocks cross, and band edges meet exactly."""
    generator = np.random.default_rng(size)
    for _ in range(60):
        sparse = model_of({cell: generator.choice([0, 0, 0, 0, 1, -1, 1j], (size, size)) for cell in NEAR})
        found, levels = topology(sparse), sparse.energies(mesh(24))
        assert 0 <= found.direct_gap <= 1.01 * (levels[..., 1] - levels[..., 0]).min() + 1e-12
        assert (found.status == "gapless") == (found.direct_gap == 0)
        assert label_insulators(sparse, {}, TopologySettings())[0] == (found.indirect_gap > 0)


def test_a_small_indirect_gap_between_distant_edges():
    offsets = np.linspace(-1e-3, 1e-3, 20)
    for offset in offsets:
        # Two uncoupled bands with their edges at incommensurate momenta: the gap is the offset.
        apart = model_of(
            {
                (0, 0): np.diag([0, 6 + offset]),
                (1, 0): np.diag([np.exp(0.3j), 0.5j]),
                (0, 1): np.diag([1, np.exp(1j) / 2]),
            }
        )
        assert label_gaps(apart, {}, TopologySettings())["indirect_gap"][0] == pytest.approx(offset, rel=0.01)
        assert label_insulators(apart, {}, TopologySettings())[0] == (offset > 0)


def test_flat_and_nearly_flat_bands():
    dimers = model_of({(1, 0): [[0, 1], [0, 0]]})
    found = topology(dimers)
    assert (found.direct_gap, found.indirect_gap, found.bandwidth) == pytest.approx((2, 2, 0), abs=1e-9)
    ripple = model_of({(1, 0): [[0, 1], [0, 0]], (1, 1): 1e-5 * np.eye(2), (0, 1): 1e-5 * np.eye(2)})
    assert label_gaps(ripple, {}, TopologySettings())["bandwidth"][0] == pytest.approx(8e-5, rel=0.01)
