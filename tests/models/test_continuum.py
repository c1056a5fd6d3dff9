import pickle

import numpy as np
import pytest
from twins import plane_waves

import chernforge
from chernforge.errors import InputError
from chernforge.formats.model_file import write_model
from chernforge.models.continuum import continuum
from chernforge.models.continuum import plane_waves as solver
from chernforge.models.continuum.banded import assemble, factorize, solve
from chernforge.models.continuum.terms import UnconvergedBand

CATALOGUE = ["qbcp", "tmote2", "tmote2_wu", "tmote2_reddy", "tbg", "tbg_chiral", "rhombohedral"]


def electrons(**changes):
    description = {
        "lattice": [[1, 0], [0.3, "height"]],
        "components": {"s": [0, 0]},
        "parameters": {"height": 1.2, "v": "4+3j", "epsilon": 2.0},
        "terms": [("s", "s", (0, 0), "(kx^2 + ky^2) / 2"), ("s", "s", (1, 0), "v"), ("s", "s", (0, 1), "v")],
        "interaction": {"kind": "coulomb", "epsilon": "epsilon"},
    }
    return continuum(**description | changes)


@pytest.mark.parametrize("size", [1, 30, 31])
def test_band_factors_solve_and_count(size):
    random = np.random.default_rng(size)
    matrix = np.triu(np.tril(random.normal(size=(size, size)) + 1j * random.normal(size=(size, size))), -5)
    matrix += matrix.conj().T
    rows, columns = (np.ascontiguousarray(part) for part in np.nonzero(np.tril(matrix)))
    band, reach = assemble(matrix[rows, columns], rows, columns, np.arange(size), size)
    factors, vector = np.empty_like(band), np.ones(len(band), dtype=complex)
    assert factorize(band, reach, 0.4, factors) == (np.linalg.eigvalsh(matrix) < 0.4).sum()
    solve(factors, reach, vector)
    assert (matrix - 0.4 * np.eye(size)) @ vector[:size] == pytest.approx(np.ones(size), abs=1e-9)


@pytest.mark.parametrize("k", [(0, 0), (0.21, -0.37)])
def test_energies_match_a_dense_matrix(k):
    dense = np.linalg.eigvalsh(plane_waves.hamiltonian(model := chernforge.model("tmote2"), k, 6))
    assert model.energies(k) == pytest.approx(dense[-8:], abs=1e-6)
    dense = np.linalg.eigvalsh(plane_waves.hamiltonian(model := electrons(), k, 6))
    assert model.energies(k) == pytest.approx(dense[:8], abs=1e-6)
    model = chernforge.model("qbcp", alpha=0.9, c0=0.3)
    dense = np.linalg.eigvalsh(plane_waves.hamiltonian(model, k, 6))
    assert model.energies(k) == pytest.approx(dense[len(dense) // 2 - 4 :][:8], abs=1e-7)


def test_degenerate_levels_keep_their_multiplicity():
    free = electrons(lattice=[[1, 0], [0, 1]]).set(v=0)
    assert free.energies([0, 0]) == pytest.approx(2 * np.pi**2 * np.array([0, 1, 1, 1, 1, 2, 2, 2]), abs=1e-9)


@pytest.mark.parametrize(("name", "miss"), [("qbcp", 0), ("qbcp", -100), ("tmote2", 50), ("tbg", 0)])
def test_lanczos_needs_no_dense_help(name, miss, monkeypatch):
    cutoff = chernforge.model(name).cutoffs(range(1)).within(1e-8)
    k = np.random.default_rng(0).uniform(-2, 2, size=(4, 2))
    dense = cutoff.basis.solve(k, range(1), None)
    monkeypatch.delattr(solver, "_solve_densely")
    fast = cutoff.basis.solve(k, range(1), cutoff.shift + miss * cutoff.gap)
    assert fast.levels[:, 1] == pytest.approx(dense.levels[:, 1], abs=1e-10)
    assert fast.levels == pytest.approx(dense.levels, rel=1e-4)
    overlaps = (fast.coefficients.conj() * dense.coefficients).sum(axis=(1, 2, 3))
    assert np.abs(overlaps) == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize(
    ("name", "alpha"),
    [("qbcp", alpha) for alpha in (0.78943, 2.13249, 3.51755)]
    + [("tbg_chiral", alpha) for alpha in (0.585664, 2.221182, 3.751406)],
)
def test_magic_values_are_flat(name, alpha):
    def width(value):
        cutoff = chernforge.model(name, alpha=value).cutoffs(range(1)).within(1e-6)
        return np.ptp(cutoff.solve(np.array([[0, 0], [0.5, 0], [1 / 3, 1 / 3]])).levels[:, 1])

    assert width(alpha) < 1e-8
    assert width(alpha) < width(alpha + 2e-3) / 100


def test_the_chiral_limit_of_tbg_is_magic():
    model = chernforge.model("tbg", w0=0, mass_bottom=0)
    unit = 581.6 * 8 * np.pi / (3 * 0.246) * np.sin(np.radians(1.15) / 2)
    assert model.set(w1=0.585664 * unit).energies([0.1, 0.3])[3:5] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("name", CATALOGUE)
def test_threefold_symmetry_and_round_trips(name, tmp_path):
    model = chernforge.model(name)
    energies = model.energies([0.13, 0.21])
    write_model(model, tmp_path / "model.toml")
    saved = chernforge.model(tmp_path / "model.toml")
    assert saved.document() == model.document() == pickle.loads(pickle.dumps(model)).document()
    assert saved.energies([-0.21, 0.13 - 0.21]) == pytest.approx(energies, abs=1e-6)


def test_displacement_is_the_difference_between_the_layers():
    apart = chernforge.model("tmote2", w=0, v=0, displacement=8.8).energies([[2 / 3, 1 / 3], [1 / 3, 2 / 3]])
    assert apart[:, -1] == pytest.approx([4.4, -4.4])


def test_rhombohedral_conduction_electrons_keep_away_from_the_substrate():
    model = chernforge.model("rhombohedral", layers=4)
    weights = np.abs(model.cutoffs(range(1)).within(1e-4).solve(np.array([[0.05, 0.02]])).coefficients) ** 2
    assert weights.sum(axis=(0, 1, 2))[model.components.index("B4")] > 0.9


def test_band_parameters_leave_out_the_interaction():
    names = chernforge.model("tmote2").band_parameters
    assert set(names) == {"theta", "v", "psi", "w", "mass", "a", "displacement"}


@pytest.mark.parametrize("c0", [1, -1])
def test_a_band_that_stays_flat_is_not_converged(c0):
    with pytest.raises(UnconvergedBand, match="stays flat"):
        chernforge.model("qbcp", c0=c0).energies([0, 0])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"terms": [("s", "p", (0, 0), "kx")]}, r"terms\[1\]: unknown component 'p'"),
        ({"terms": [("s", "s", (0, 0), "kz")]}, "unknown parameter 'kz'"),
        ({"terms": [("s", "s", (0, 0), "v * kx")]}, "must be real"),
        ({"terms": [("s", "s", (1, 0), "v")]}, "no kinetic energy"),
        ({"terms": [("s", "s", (1, 0), "v"), ("s", "s", (-1, 0), "v")]}, "Hermitian partner"),
        ({"terms": [("s", "s", (1, 0), "v"), ("s", "s", (1, 0), "v")]}, r"repeats terms\[1\]"),
        ({"definitions": {"x": "y", "y": "x"}}, "defined by itself"),
        ({"definitions": {"q": 1}}, "name of a momentum"),
        ({"definitions": {"x": "1 / (height - 1.2)"}}, "not finite"),
        ({"lattice": [[1, 0], [2, 0]]}, "parallel"),
        ({"interaction": {"kind": "coulomb", "epsilon": -1}}, "epsilon must be positive"),
        ({"interaction": {"kind": "coulomb", "epsilom": 1}}, "did you mean 'epsilon'"),
        ({"interaction": {"kind": "yukawa"}}, "keldysh"),
    ],
)
def test_bad_descriptions_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        electrons(**changes)
