import pickle

import numpy as np
import pytest
from twins import wannier90 as twin

import chernforge
from chernforge.errors import InputError
from chernforge.formats.model_file import model_from_document
from chernforge.formats.open import ModelSource, model
from chernforge.models.spin_order import spin_pairs, time_reversal_error

BUCKLED = "wannier90/buckled_tb.dat"
K = [0.123, 0.317, 0.071]


def opened(folder, **keys):
    found = ModelSource.parse(keys).open(folder)
    k = K[: found.lattice.dimension]
    for copy in (model_from_document(found.document()), pickle.loads(pickle.dumps(found))):
        assert copy.parameters == found.parameters
        assert copy.energies(k) == pytest.approx(found.energies(k), abs=1e-12)
    return found


def moved(found):
    random = np.random.default_rng(0)
    steps = {float: lambda: random.normal(), complex: lambda: random.normal() + 1j * random.normal()}
    return found.set(**{name: value + steps[type(value)]() for name, value in found.parameters.items()})


def test_a_catalogue_model_takes_its_structure_and_parameters(examples):
    found = opened(examples, name="kapit_mueller", set={"q": 3, "U": 2})
    assert (len(found.orbitals), found.parameters["U"]) == (3, 2.0)


def test_a_generated_model_is_tied_and_then_set(examples):
    ties = {"t1_*": "t1", "t2_AA_*": "t2", "t2_BB_*": "conj(t2)"}
    new = {"t1": 1, "t2": "0j"}
    found = opened(examples, lattice="honeycomb", parameters=new, tie=ties, set={"t2": "0.2i"})
    assert found.energies(K[:2]) == pytest.approx(model("haldane").energies(K[:2]) + 0.5)


def test_a_wannier_model_starts_with_its_strongest_terms_free(examples):
    found = opened(examples, file=BUCKLED)
    assert found.parameters == model(examples / BUCKLED).parameters
    assert list(found.parameters)[:5] == ["e_1", "e_2", "e_3", "e_4", "t_1_3_m1_0_0"]
    change = found.set(e_2=0.5, t_1_3_m1_0_0=-1.3 + 1j).hamiltonian([0, 0, 0]) - found.hamiltonian([0, 0, 0])
    assert change == pytest.approx(np.array([[0, 0, 1j, 0], [0, 0.5, 0, 0], [-1j, 0, 0, 0], [0, 0, 0, 0]]))


def test_free_parameters_can_keep_time_reversal(examples):
    found = opened(examples, file=BUCKLED, free={"time_reversal": True, "hoppings": 100})
    assert found.energies(K) == pytest.approx(model(examples / BUCKLED).energies(K))
    assert time_reversal_error(moved(found), spin_pairs(found)) < 1e-12
    assert time_reversal_error(moved(model(examples / BUCKLED)), spin_pairs(found)) > 0.1


def test_without_spin_time_reversal_makes_hoppings_real(examples):
    found = opened(examples, lattice="kagome", symmetry="time_reversal", free={"time_reversal": True})
    assert not moved(found).hopping_matrices[1].imag.any()


def test_an_electric_field_is_a_mass_on_a_buckled_layer(examples):
    found = opened(examples, file=BUCKLED, knobs="electric", set={"electric": 2})
    assert found.band_parameters == ("electric",)
    expected = model("kane_mele", m=-0.5, t=-1.3, lambda_so=0.04, lambda_r=0.02)
    assert found.hamiltonian(K) == pytest.approx(expected.hamiltonian(K[:2]), abs=1e-7)


def test_a_slab_across_the_edge_of_its_cell_keeps_its_heights(tmp_path):
    centres = np.array([[0, 0, 0.5], [0, 0, 19.5]])
    (tmp_path / "x_tb.dat").write_text(twin.tb(twin.random_matrices(2, 0, (1, 1, 0)), centres))
    found = opened(tmp_path, file="x_tb.dat", knobs=["electric"])
    assert found.set(electric=1).hamiltonian(K) - found.hamiltonian(K) == pytest.approx(np.diag([0.5, -0.5]))


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [0, 2, 1, 3]], ids=["interleaved", "blocked"])
def test_the_exchange_field_finds_the_order_of_the_spins(tmp_path, order):
    reference = model("kane_mele")
    cells, matrices = reference.hopping_matrices
    permuted = {(*cell, 0): matrix[order][:, order] for cell, matrix in zip(cells, matrices, strict=True)}
    (tmp_path / "x_hr.dat").write_text(twin.hr(permuted))
    values = {"exchange_y": 0.2, "exchange_z": 0.3}
    found = opened(tmp_path, file="x_hr.dat", knobs=list(values), set=values)
    expected = reference.hamiltonian(K[:2]) + np.kron(np.eye(2), [[0.3, -0.2j], [0.2j, -0.3]])
    assert found.hamiltonian(K) == pytest.approx(expected[order][:, order], abs=1e-5)


def test_interpolation_between_two_files(tmp_path):
    ends = [twin.random_matrices(2, 0, (1, 1, 0)), twin.random_matrices(2, 1, (2, 1, 0))]
    for name, matrices in zip("ab", ends, strict=True):
        (tmp_path / f"{name}_hr.dat").write_text(twin.hr(matrices))
    found = opened(tmp_path, file="a_hr.dat", towards="b_hr.dat", plane="k3=0", set={"mix": 0.25})
    mixed = {cell: 0.75 * ends[0].get(cell, 0) + 0.25 * matrix for cell, matrix in ends[1].items()}
    assert found.energies(K[:2]) == pytest.approx(twin.energies(mixed, K))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "give one of"),
        ({"name": "haldane", "file": "haldane.toml"}, "give one of"),
        ({"name": "haldan"}, "did you mean 'haldane'"),
        ({"name": "haldane", "shells": 2}, "`shells` belongs to a generated model"),
        ({"name": "haldane", "parameters": {"m": 1}}, "with `set`"),
        ({"name": "haldane", "set": {"mm": 1}}, "set: unknown parameter 'mm'"),
        ({"name": "haldane", "plane": "k1=0"}, "two-dimensional"),
        ({"name": "haldane", "knobs": ["exchange_z"]}, "spin partners"),
        ({"name": "landau", "tie": {"V1": 0}}, "need a tight-binding model"),
        ({"file": "missing_hr.dat"}, "missing_hr.dat: cannot be read"),
        ({"file": "x.win"}, "give the _hr.dat or _tb.dat"),
        ({"file": BUCKLED, "towards": "haldane.toml"}, "towards: a model of 4 orbitals"),
        ({"lattice": "square", "shells": True}, "shells is not a switch"),
    ],
)
def test_bad_tables_are_refused(examples, keys, message):
    with pytest.raises(InputError, match=message):
        ModelSource.parse(keys).open(examples)


def test_an_electric_field_needs_heights_and_a_slab(tmp_path):
    bulk = twin.random_matrices(2, 0)
    (tmp_path / "x_hr.dat").write_text(twin.hr(bulk))
    (tmp_path / "y_tb.dat").write_text(twin.tb(bulk, np.eye(3)[1:]))
    for file, message in {"x_hr.dat": "one height", "y_tb.dat": "needs a slab"}.items():
        with pytest.raises(InputError, match=message):
            opened(tmp_path, file=file, knobs=["electric"])


def test_functions_of_a_model_name_a_wrong_argument(tmp_path):
    with pytest.raises(InputError, match="needs a tight-binding model, and qbcp"):
        chernforge.tie(chernforge.model("qbcp"), {"c0": 0})
    with pytest.raises(InputError, match=r"open it with chernforge\.model"):
        chernforge.write_model("haldane", tmp_path / "haldane.toml")
