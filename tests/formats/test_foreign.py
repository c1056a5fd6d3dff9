"""Stand-ins hold what each package stores; the last tests use the packages themselves, if installed."""

from types import SimpleNamespace

import numpy as np
import pytest

from chernforge.errors import InputError
from chernforge.formats.open import model

K = [0.123, 0.317]
HALDANE = model("haldane")
HOPPINGS = [(1.0, 0, 1, cell) for cell in ([0, 0], [-1, 0], [0, -1])]
HOPPINGS += [(t, i, i, cell) for i, t in enumerate((0.2j, -0.2j)) for cell in ([1, 0], [-1, 1], [0, -1])]
SPIN_HOPPING = np.array([[0.3, 0.1j], [0.2, -0.4j]])


def pythtb_1(**changes):
    stored = {"_lat": HALDANE.lattice.vectors, "_orb": HALDANE.positions, "_per": [0, 1]}
    return SimpleNamespace(
        **stored | {"_site_energies": np.array([-0.5, 0.5]), "_hoppings": HOPPINGS} | changes
    )


def pythtb_2(**changes):
    hoppings = [
        {"amplitude": t, "from_orbital": i, "to_orbital": j} | ({"lattice_vector": cell} if any(cell) else {})
        for t, i, j, cell in HOPPINGS
    ]
    stored = {"lat_vecs": HALDANE.lattice.vectors, "orb_vecs": HALDANE.positions, "periodic_dirs": [0, 1]}
    terms = {"onsite": np.array([-0.5, 0.5]), "hoppings": hoppings, "parameters": []}
    return SimpleNamespace(dim_r=2, **stored | terms | changes)


def tbmodels_1():
    cells, matrices = HALDANE.hopping_matrices
    hop = {
        tuple(R): t / (1 if R.any() else 2)
        for R, t in zip(cells, matrices, strict=True)
        if tuple(R) >= (0, 0)
    }
    return SimpleNamespace(hop=hop, uc=HALDANE.lattice.vectors, pos=HALDANE.positions, size=2, dim=2)


def pythtb_layer():
    """Periodic along the first and third of three lattice vectors."""
    lattice = [[1, 0, 0], [0, 0, 9], [0.5, np.sqrt(3) / 2, 0]]
    hoppings = [(t, i, j, [x, 0, y]) for t, i, j, (x, y) in HOPPINGS]
    return pythtb_1(_lat=lattice, _orb=[[0, 0.5, 0], [1 / 3, 0.4, 1 / 3]], _per=[0, 2], _hoppings=hoppings)


@pytest.mark.parametrize("source", [pythtb_1, pythtb_2, tbmodels_1, pythtb_layer])
def test_the_haldane_model_of_each_package(source):
    found = model(source())
    assert found.hamiltonian(K) == pytest.approx(HALDANE.hamiltonian(K))
    assert found.lattice.vectors == pytest.approx(HALDANE.lattice.vectors)
    assert found.positions == pytest.approx(HALDANE.positions)


def test_a_spinful_pythtb_model():
    onsite = np.array([[[1, 2j], [-2j, 0]], np.zeros((2, 2))])
    found = model(pythtb_1(_site_energies=onsite, _hoppings=[(SPIN_HOPPING, 0, 1, [0, 0])]))
    assert found.orbitals == ("1_up", "1_dn", "2_up", "2_dn")
    assert found.hamiltonian(K)[:2] == pytest.approx(np.hstack([onsite[0], SPIN_HOPPING]))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (3, "PythTB or TBmodels"),
        (pythtb_1(_per=[0]), "in 1 of 2"),
        (pythtb_2(parameters=[{}]), "free parameters"),
    ],
)
def test_other_objects_are_refused(source, message):
    with pytest.raises(InputError, match=message):
        model(source)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("spins", [1, 2])
def test_pythtb_itself(spins):
    source = pytest.importorskip("pythtb").tb_model(
        2, 2, HALDANE.lattice.vectors, HALDANE.positions, nspin=spins
    )
    source.set_onsite([-0.5, 0.5])
    for t, i, j, cell in HOPPINGS:
        source.set_hop(t if spins == 1 else t * SPIN_HOPPING, i, j, cell)
    solve = getattr(source, "solve_ham", source.solve_one)
    assert model(source).energies(K) == pytest.approx(np.ravel(solve(K)))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("sparse", [False, True])
def test_tbmodels_itself(sparse):
    source = pytest.importorskip("tbmodels").Model(on_site=[-0.5, 0.5], pos=HALDANE.positions, sparse=sparse)
    for hopping in HOPPINGS:
        source.add_hop(*hopping)
    assert model(source).hamiltonian(K) == pytest.approx(HALDANE.hamiltonian(K))
