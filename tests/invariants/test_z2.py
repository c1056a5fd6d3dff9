import json

import numpy as np
import pytest
from twins.berry import NEAR, hoppings_of, in_basis, model_of, random_hoppings, random_unitary, wannier_z2

from chernforge.errors import InputError
from chernforge.formats.open import model
from chernforge.label.topology import TopologySettings, check_topology, label_topology, topology, z2
from chernforge.study.file import read_study

BOUNDARY = 3 * np.sqrt(3) * 0.06
NEEL = (1, -1, -1, 1)


def verdict(hamiltonian, *bands, **options):
    found = z2(hamiltonian, *bands, **options)
    return found.z2, found.status


def symmetric_hoppings(seed, size):
    spin = np.kron(np.eye(size // 2), [[0, 1], [-1, 0]])
    return {cell: t + spin @ t.conj() @ spin.T for cell, t in random_hoppings(seed, size, NEAR[:2]).items()}


def in_field(field, pattern=(1, -1, 1, -1), **values):
    hoppings = hoppings_of(model("kane_mele", lambda_r=0, **values))
    return model_of(hoppings | {(0, 0): hoppings[0, 0] + field * np.diag(pattern)})


@pytest.mark.parametrize(
    ("mass", "expected"),
    [
        (0, (1, "certified")),
        (BOUNDARY - 1e-6, (1, "certified")),
        (BOUNDARY, (None, "gapless")),
        (BOUNDARY + 1e-6, (0, "certified")),
    ],
)
def test_kane_mele_up_to_its_boundary(mass, expected):
    assert verdict(model("kane_mele", m=mass, lambda_r=0)) == expected


@pytest.mark.parametrize(("size", "occupied"), [(4, 2), (6, 2), (6, 4), (8, 4)])
def test_random_models_agree_with_wilson_loops_in_any_basis(size, occupied):
    compared = set()
    for seed in range(12):
        hoppings = symmetric_hoppings(seed, size)
        index, status = verdict(model_of(hoppings), occupied)
        assert status == "certified"
        rotated = z2(model_of(in_basis(hoppings, random_unitary(seed, size))), occupied)
        assert (rotated.z2, rotated.time_reversal_error) == (index, pytest.approx(0, abs=1e-9))
        expected, largest_flux = wannier_z2(model_of(hoppings), occupied, 60)
        if largest_flux < 1:
            assert index == expected
            compared.add(index)
    assert compared == {0, 1}


@pytest.mark.parametrize("copies", [1, 2, 3, 5])
def test_copies_add_modulo_two_in_any_order_of_spins(copies):
    hoppings = {cell: np.kron(np.eye(copies), t) for cell, t in hoppings_of(model("kane_mele")).items()}
    size = 4 * copies
    blocked = np.eye(size)[np.r_[0:size:2, 1:size:2]]
    for basis in (np.eye(size), blocked, random_unitary(0, size)):
        assert verdict(model_of(in_basis(hoppings, basis))) == (copies % 2, "certified")


def test_a_generic_cloud_leaves_no_sample_open(examples):
    study = read_study(examples / "wannier90_statistics.toml")
    samples = {name: values[:1000] for name, values in study.plan.draw().items()}
    assert np.isfinite(label_topology(study.model, samples, study.topology)["z2"]).all()


def test_a_model_that_vanishes_is_gapless():
    assert verdict(model("kane_mele", m=0, t=0, lambda_so=0, lambda_r=0)) == (None, "gapless")


def test_approximate_time_reversal_is_measured():
    found = z2(in_field(0.01))
    assert (found.z2, found.status) == (1, "certified")
    assert 0.005 < found.time_reversal_error < 0.02
    assert found.kramers_splitting == pytest.approx(0.02)


@pytest.mark.parametrize("mass", [BOUNDARY - 0.005, BOUNDARY, BOUNDARY + 0.005])
def test_a_weak_field_that_beats_the_gap_gives_no_invariant(mass):
    with pytest.raises(InputError, match="magnet, with Chern number"):
        z2(in_field(0.01, NEEL, m=mass))
    antiferromagnet = z2(in_field(0.01, NEEL, m=0, lambda_so=(mass - BOUNDARY) / 5))
    assert (antiferromagnet.z2, antiferromagnet.status) == (None, "undetermined")
    assert "time reversal" in antiferromagnet.reason


def test_magnets_and_odd_fillings_are_refused():
    two_haldanes = model_of(
        {cell: np.kron(t, np.eye(2)) for cell, t in hoppings_of(model("haldane")).items()}
    )
    for magnet in (in_field(0.5, m=3), in_field(1, NEEL, m=0), two_haldanes):
        with pytest.raises(InputError, match="magnet"):
            z2(magnet)
        with pytest.raises(InputError, match="magnet"):
            check_topology(magnet, TopologySettings(z2=True))
    for spinless, occupied in ((model("kane_mele"), 1), (model("haldane"), 1), (model("kagome"), 2)):
        with pytest.raises(InputError, match="odd"):
            z2(spinless, occupied)


def test_planes_of_a_strong_topological_insulator():
    x, y, z = np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])
    mass = np.kron(z, np.eye(2))
    hoppings = {
        tuple(cell): (mass + 1j * np.kron(x, s)) / 2
        for cell, s in zip(np.eye(3, dtype=int), (x, y, z), strict=True)
    }
    insulator = model_of(hoppings | {(0, 0, 0): -2 * mass}, np.eye(3))
    assert [z2(insulator, plane=f"k{axis}={k}").z2 for axis in (1, 2, 3) for k in ("0", "1/2")] == [1, 0] * 3
    with pytest.raises(InputError, match="only the planes"):
        z2(insulator, plane="k3=0.2")


def test_z2_labels_a_cloud():
    mass = np.append(np.linspace(-0.6, 0.6, 200), [BOUNDARY, np.nan])
    columns = label_topology(model("kane_mele", lambda_r=0), {"m": mass}, TopologySettings(z2=True))
    np.testing.assert_equal(columns["z2"], np.append(abs(mass[:-2]) < BOUNDARY, [np.nan] * 2))
    np.testing.assert_equal(columns["chern"], [0] * 200 + [np.nan] * 2)
    assert [columns["status"].names[code] for code in columns["status"].codes[-3:]] == [
        "certified",
        "gapless",
        "undetermined",
    ]


@pytest.mark.parametrize("file", ["haldane/Haldane_hr.dat", "bhz/BHZ_hr.dat", "mos2_1Tp/wannier90_hr.dat.gz"])
def test_published_wannier90_models(shared, file):
    path = shared / "wannier90" / file
    expected = json.loads(path.with_name("expected.json").read_text())["invariant"]
    if "chern" in expected:
        assert topology(model(path), expected["occupied"]).chern == expected["chern"]
        return
    found = z2(model(path), expected["occupied"])
    assert (found.z2, found.status) == (expected["z2"], "certified")
    assert found.kramers_splitting == pytest.approx(0.057 if "mos2" in file else 0, abs=1e-3)
