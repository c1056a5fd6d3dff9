import numpy as np
import pytest

from chernforge.errors import InputError
from chernforge.formats.model_file import model_from_document
from chernforge.formats.open import model
from chernforge.models.builder import tight_binding
from chernforge.models.catalogue import entries
from chernforge.models.plane import plane
from chernforge.models.spin_order import spin_pairs, time_reversal_error
from chernforge.models.ties import tie

K = np.array([0.123, 0.317])
MESH = np.indices((24, 24)).reshape(2, -1).T / 24
SPIN = {"lattice": np.eye(2), "orbitals": {"s": [0, 0]}, "spinful": True, "parameters": {"a": 0.5, "b": "2"}}


def test_the_catalogue_haldane_model_is_the_example_file(examples):
    assert model("haldane").hamiltonian(K) == pytest.approx(model(examples / "haldane.toml").hamiltonian(K))


@pytest.mark.parametrize("entry", entries(), ids=lambda entry: entry.name)
def test_catalogue_models_are_described_and_captured_by_their_documents(entry):
    found = model(entry.name)
    copy = model_from_document(found.document())
    assert entry.description
    assert copy.parameters == entry.parameters
    assert copy.document() == found.document()


def test_set_keeps_types_and_takes_wildcards():
    parameters = model("haldane").set(**{"t?": 2, "m": "1/4"}).parameters
    assert [repr(parameters[name]) for name in ("t1", "t2", "m")] == ["(2+0j)", "2.0", "0.25"]
    with pytest.raises(InputError, match="parameter m: expected a real"):
        model("haldane", m=1j)


def test_kane_mele_has_its_gap_and_its_symmetries():
    found = model("kane_mele", lambda_r=0)
    assert found.energies([1 / 3, 2 / 3])[2] == pytest.approx(3 * np.sqrt(3) * 0.06 - 0.1)
    found = model("kane_mele", lambda_r=0.3)
    assert time_reversal_error(found, spin_pairs(found)) < 1e-14
    assert found.energies(K) == pytest.approx(found.energies([K[1] - K[0], -K[0]]))


def test_kagome_reaches_the_flatness_of_tang_mei_and_wen():
    bands = model("kagome", lambda1=0.28, t2=-0.3, lambda2=0.2).energies(MESH)
    assert (bands[:, 1].min() - bands[:, 0].max()) / np.ptp(bands[:, 0]) == pytest.approx(52, abs=1)


def test_third_neighbours_flatten_the_honeycomb_band():
    bands = model("honeycomb", t1=-1, t2=-0.6 * np.exp(0.4j * np.pi), t3=0.58).energies(MESH)
    assert (bands[:, 1].min() - bands[:, 0].max()) / np.ptp(bands[:, 0]) > 45


@pytest.mark.parametrize(("p", "q"), [(1, 2), (1, 3), (1, 4), (2, 5), (1, 6), (3, 4)])
def test_kapit_mueller_has_p_exactly_flat_bands(p, q):
    bands = model("kapit_mueller", p=p, q=q).energies(MESH[::7])
    assert bands[:, :p] == pytest.approx(-1, abs=1e-12)
    assert bands[:, p].min() > -0.9


@pytest.mark.parametrize(
    "value",
    [[["a", "-1j * b"], ["1j * b", "-a"]], {"sz": "a", "sy": "b"}, np.array([[0.5, -2j], [2j, -0.5]])],
    ids=["matrix", "pauli", "array"],
)
def test_a_matrix_valued_hopping(value):
    found = tight_binding(**SPIN, onsite={"s": {"s0": 1, "sx": "a"}}, hoppings=[("s", "s", (1, 0), value)])
    expected = 2 * np.cos(2 * np.pi * K[0]) * np.array([[0.5, -2j], [2j, -0.5]]) + [[1, 0.5], [0.5, 1]]
    assert found.orbitals == ("s_up", "s_dn")
    assert found.hamiltonian(K) == pytest.approx(expected)
    assert tight_binding(**found.document()).hamiltonian(K) == pytest.approx(expected)


def test_single_spins_can_be_named_and_bonds_join_densities():
    found = tight_binding(**SPIN, hoppings=[("s_up", "s_dn", (0, 0), "1j")], bonds=[("s", "s", (1, 0), 1)])
    assert found.hamiltonian(K) == pytest.approx(np.array([[0, 1j], [-1j, 0]]))
    assert sorted(zip(found.bonds.i, found.bonds.j, strict=True)) == [(0, 0), (0, 1), (1, 0), (1, 1)]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"onsite": {"s": [[0, "b"], ["b", 0]]}}, "must be Hermitian"),
        ({"onsite": {"s": {"z": 1}}}, "did you mean 'sz'"),
        ({"onsite": {"s": {"sz": 1}}, "spinful": False}, "needs spinful = true"),
        ({"hoppings": [("s", "s_up", (1, 0), 1)]}, "spin of both"),
        ({"hoppings": [("s", "s", (1, 0), 1), ("s_dn", "s_dn", (-1, 0), 1)]}, "Hermitian partner"),
        ({"blocks": [{"value": 1, "elements": "1 3 0 0 1.0 0.0"}]}, "orbitals run from 1 to 2"),
        ({"blocks": [{"value": 1, "elements": "1 2 0 1.0 0.0"}]}, "holds 6 numbers"),
    ],
)
def test_bad_descriptions_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        tight_binding(**SPIN | keys)


def test_ties_follow_chains_with_signs_and_conjugation():
    tied = tie(model("honeycomb"), {"t3": "-conj(t2)", "t2": "t1 / 4", "m": 0.1}).set(t1=1 + 2j)
    expected = model("honeycomb", t1=1 + 2j, t2=0.25 + 0.5j, t3=-0.25 + 0.5j, m=0.1)
    assert list(tied.parameters) == ["t1", "V"]
    assert tied.hamiltonian(K) == pytest.approx(expected.hamiltonian(K))


@pytest.mark.parametrize(
    ("ties", "message"),
    [
        ({"t1": "t2", "t2": "t1"}, "in a circle"),
        ({"t1": "-t1"}, "in a circle"),
        ({"t4": "t1"}, "tie.t4: unknown parameter 't4'"),
        ({"t1": "u"}, "tie.t1: unknown parameter 'u'"),
        ({"m": "t2"}, "must be real"),
    ],
)
def test_bad_ties_are_refused(ties, message):
    with pytest.raises(InputError, match=message):
        tie(model("honeycomb"), ties)


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("height", [0, 0.5, 0.21])
def test_a_plane_has_the_hamiltonian_of_its_momenta_for_all_parameters(axis, height):
    cells = [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, -1, 2)]
    bulk = tight_binding(
        lattice=[[0, 1, 1], [1, 0, 1], [1, 1, 0.2]],
        orbitals={"A": [0, 0, 0], "B": [0.1, 0.2, 0.3]},
        parameters={"t": "1"},
        hoppings=[(i, "A", cell, f"t + {n}j") for n, cell in enumerate(cells) for i in "AB"],
    )
    flat = plane(bulk, f"k{axis + 1}={height}")
    expected = bulk.set(t=0.3 + 2j).hamiltonian(np.roll([height, *K], axis))
    assert tight_binding(**flat.document()).set(t=0.3 + 2j).hamiltonian(K) == pytest.approx(expected)
    lengths = np.roll(np.linalg.norm(bulk.lattice.vectors, axis=1), -axis)[1:]
    assert np.linalg.norm(flat.lattice.vectors, axis=1) == pytest.approx(lengths)


def test_a_layer_keeps_its_cartesian_axes_even_if_its_cell_is_left_handed_or_leans():
    layer = tight_binding(lattice=[[0, 2, 0], [1, 0, 0], [1, 0, -9]], orbitals={"A": [0.1, 0.2, 0.5]})
    assert plane(layer).lattice.vectors == pytest.approx(np.array([[0, 2], [1, 0]]))
    assert plane(layer).positions == pytest.approx(np.array([[0.1, 0.7]]))


@pytest.mark.parametrize("unit", [1e-21, 1.0, 1e9])
def test_an_on_site_energy_must_be_real_in_any_unit(unit):
    chain = tight_binding(
        lattice="square",
        parameters={"e": "0j"},
        onsite={"A": f"{unit} * (e + exp(1j * pi) + 1)"},
        hoppings=[("A", "A", (1, 0), unit)],
    )
    assert np.isnan(chain.coefficients({"e": np.array([1, 1j, 0])})).any(axis=1).tolist() == [
        False,
        True,
        False,
    ]
    with pytest.raises(InputError, match="must be real"):
        chain.set(e=1j)


@pytest.mark.filterwarnings("error")
def test_an_infinite_term_is_refused_without_a_warning():
    with pytest.raises(InputError, match="not finite"):
        tight_binding(lattice="square", parameters={"m": 1}, onsite={"A": "1/m"}).set(m=0)


def test_a_value_may_be_an_element_of_a_loaded_study():
    import xarray

    data = xarray.Dataset({"m": ("sample", [0.25]), "t1": ("sample", [2j])})
    found = model("haldane", m=data.m[0], t1=data.t1[0]).parameters
    assert (found["m"], found["t1"]) == (0.25, 2j)
    assert tight_binding(lattice="square", parameters={"t": data.t1[0]}).parameters == {"t": 2j}
