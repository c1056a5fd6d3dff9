import numpy as np
import pytest

from chernforge.errors import InputError
from chernforge.formats.open import model
from chernforge.models.builder import tight_binding
from chernforge.models.generate import generate
from chernforge.models.spin_order import spin_pairs, time_reversal_error

K = np.array([0.123, 0.317])


def real_features(found):
    return sum(1 + isinstance(found.parameters[name], complex) for name in found.band_parameters)


def at_random(found):
    random = np.random.default_rng(0)
    draws = {name: complex(*random.normal(size=2)) for name in found.parameters}
    return found.set(
        **{name: z if isinstance(found.parameters[name], complex) else z.real for name, z in draws.items()}
    )


@pytest.mark.parametrize(
    ("lattice", "shells", "count"),
    [
        ("honeycomb", 2, 19),
        ("honeycomb", 4, 37),
        ("square", 3, 12),
        ("triangular", 2, 12),
        ("kagome", 3, 44),
        ("Lieb", 2, 18),
    ],
)
def test_counts_of_real_features(lattice, shells, count):
    assert real_features(generate(lattice, shells)) == count


def test_references_are_inverse_distances():
    parameters = generate("honeycomb", 4).parameters
    found = [parameters[name] for name in ("e_B", "t1_AB_3", "t2_BB_1", "t3_AB_2", "t4_AB_6")]
    assert found == pytest.approx([1, 1, 3**-0.5, 1 / 2, 7**-0.5])


def test_the_haldane_model_is_a_point_of_the_honeycomb():
    found = generate("honeycomb").set(**{"t2_AA_*": 0.2j, "t2_BB_*": -0.2j})
    assert found.hamiltonian(K) == pytest.approx(model("haldane").hamiltonian(K) + 0.5 * np.eye(2))


def test_shells_do_not_depend_on_the_choice_of_cell_or_on_rounding():
    skewed = [[2.46, 0], [1.23 + 5 * 2.46, 2.1304]]
    found = generate(skewed, 4, orbitals={"A": [7, 0], "B": [-4 / 3, 1 / 3]}, symmetry="C3")
    assert real_features(found) == real_features(generate("honeycomb", 4, symmetry="C3")) == 13


@pytest.mark.parametrize("spinful", [False, True])
@pytest.mark.parametrize(
    ("lattice", "symmetry", "turn"),
    [
        ("honeycomb", "C3", [[-0.5, 0.75**0.5], [-(0.75**0.5), -0.5]]),
        ("kagome", "C6", [[0.5, 0.75**0.5], [-(0.75**0.5), 0.5]]),
        ("lieb", "C4", [[0, 1], [-1, 0]]),
        ("square", "C4v", [[0, 1], [1, 0]]),
        ("honeycomb", "inversion", [[-1, 0], [0, -1]]),
        ("honeycomb", "time_reversal", [[-1, 0], [0, -1]]),
        ("kagome", "mirror_x", [[-1, 0], [0, 1]]),
        ("honeycomb", "mirror_x * time_reversal", [[1, 0], [0, -1]]),
    ],
)
def test_an_imposed_symmetry_holds_at_any_parameters(lattice, symmetry, turn, spinful):
    found = at_random(generate(lattice, 3, symmetry=symmetry, spinful=spinful))
    image = K @ found.lattice.reciprocal @ turn @ np.linalg.inv(found.lattice.reciprocal)
    assert found.energies(image) == pytest.approx(found.energies(K))
    assert tight_binding(**found.document()).hamiltonian(K) == pytest.approx(found.hamiltonian(K))
    free = at_random(generate(lattice, 3, spinful=spinful))
    assert free.energies(image) != pytest.approx(free.energies(K))


def test_time_reversal_leaves_four_real_numbers_on_a_spinful_bond():
    found = at_random(generate("honeycomb", 2, spinful=True, symmetry="time_reversal"))
    assert real_features(found) == 9 * 4 + 1
    assert time_reversal_error(found, spin_pairs(found)) < 1e-14


def test_the_symmetries_of_graphene_leave_the_kane_mele_model():
    found = generate("honeycomb", 2, spinful=True, symmetry=["C6v", "time_reversal"])
    assert found.band_parameters == ("t1_AB_1_uu", "t1_AB_1_ud", "t2_AA_1_uu", "t2_AA_1_ud")
    found = found.set(t1_AB_1_ud=0.3 * 0.75**0.5, t2_AA_1_uu=0.06j, t2_AA_1_ud=0)
    assert found.energies(K) == pytest.approx(model("kane_mele", m=0, lambda_r=0.3).energies(K))


def test_orbitals_at_one_place_are_joined_by_shell_zero():
    found = generate("square", 1, orbitals={"s": [0, 0], "p": [0, 0]}, symmetry="C4")
    assert found.band_parameters == ("e_p", "t0_sp_1", "t1_ss_1", "t1_sp_1", "t1_pp_1")


@pytest.mark.parametrize(
    ("lattice", "keys", "message"),
    [
        ("honeycom", {}, "did you mean 'honeycomb'"),
        ("honeycomb", {"symmetry": "C4"}, "does not have the symmetry 'C4'"),
        ("honeycomb", {"symmetry": "time reversal"}, "did you mean 'time_reversal'"),
        ("square", {"shells": 10**9}, "shells"),
        ("square", {"orbitals": {"a b": [0, 0]}}, "letters, digits"),
        ("square", {"orbitals": {"A": [0]}}, "orbitals.A"),
        (np.eye(3), {"orbitals": {"A": [0, 0, 0]}}, "two-dimensional"),
    ],
)
def test_refusals(lattice, keys, message):
    with pytest.raises(InputError, match=message):
        generate(lattice, **keys)
