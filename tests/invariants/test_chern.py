import numpy as np
import pytest
from scipy.linalg import block_diag
from twins.berry import NEAR, OBLIQUE, fukui, hoppings_of, in_basis, model_of, random_hoppings, random_unitary

from chernforge.bands.invariants.chern import _below_cut, chern_numbers
from chernforge.bands.invariants.harmonics import family_of
from chernforge.bands.invariants.outcomes import Outcome
from chernforge.bands.invariants.two_band.degree import degrees
from chernforge.errors import InputError
from chernforge.formats.open import model
from chernforge.label.topology import TopologySettings, label_topology, topology
from chernforge.models.generate import generate

BOUNDARY = 3 * np.sqrt(3) * 0.2
SX, SY, SZ = np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])


def verdict(hamiltonian, *bands, **options):
    found = topology(hamiltonian, *bands, gaps=False, **options)
    return found.chern, found.status


def words(column):
    return [column.names[code] for code in column.codes]


def with_spectator(hoppings):
    """The same bands under a third, in a basis that mixes them, which takes the general proof."""
    padded = {cell: block_diag(t, 0 if any(cell) else 20) for cell, t in hoppings.items()}
    return in_basis(padded, random_unitary(0, len(padded[0, 0])))


def square(mass, first=1, second=1):
    """The Qi-Wu-Zhang model with hoppings that reach `first` and `second` cells."""
    return {(0, 0): mass * SZ, (first, 0): (SZ - 1j * SX) / 2, (0, second): (SZ - 1j * SY) / 2}


@pytest.mark.parametrize(
    ("mass", "chern"),
    [(0.5, -1), (1.03, -1), (1.05, 0), (BOUNDARY - 1e-7, -1), (BOUNDARY + 1e-7, 0), (-BOUNDARY + 1e-7, -1)],
)
def test_haldane_is_right_up_to_its_boundary(mass, chern):
    haldane = model("haldane", m=mass)
    assert verdict(haldane, 1) == (chern, "certified")
    assert verdict(haldane, band=1) == (-chern, "certified")
    assert verdict(model_of(with_spectator(hoppings_of(haldane))), 1) == (chern, "certified")


def test_a_fixed_mesh_is_wrong_where_the_proof_is_right():
    barely, graphene = model("haldane", m=1.03), model("haldane", m=0, t2=0)
    assert (fukui(barely, [0], 20)[0], verdict(barely)) == (0, (-1, "certified"))
    assert verdict(graphene) == (None, "gapless")


GAPLESS = {
    "graphene": lambda: hoppings_of(model("haldane", m=0, t2=0)),
    "strained graphene": lambda: {(0, 0): 1.37 * SX, (1, 0): [[0, 0], [1, 0]], (0, 1): [[0, 0], [0.8, 0]]},
    "merged cones": lambda: {(0, 0): 2 * SX, (1, 0): [[0, 0], [1, 0]], (0, 1): [[0, 0], [1, 0]]},
    "Haldane's boundary": lambda: hoppings_of(model("haldane", m=BOUNDARY)),
    "cone on a mesh point": lambda: square(2),
    "quadratic touching": lambda: hoppings_of(model("checkerboard", phi=0)),
    "nodal line": lambda: {(0, 0): 0.7 * SZ, (1, 0): SZ / 2, (0, 1): SZ / 2},
    "nodal line on mesh edges": lambda: {(0, 0): 0 * SZ, (1, 0): SZ / 2},
    "tangent bands": lambda: {(0, 0): 2 * SZ, (1, 0): SZ / 2, (0, 1): SZ / 2},
    "degenerate bands": lambda: {(0, 0): np.eye(2), (1, 0): np.eye(2)},
}


@pytest.mark.parametrize("name", GAPLESS)
def test_touching_bands_are_found(name):
    hoppings = GAPLESS[name]()
    doubled = in_basis({cell: np.kron(t, np.eye(2)) for cell, t in hoppings.items()}, random_unitary(1, 4))
    for variant, occupied in ((hoppings, 1), (with_spectator(hoppings), 1), (doubled, 2)):
        assert verdict(model_of(variant), occupied) == (None, "gapless")


@pytest.mark.parametrize("occupied", [1, 2])
def test_three_bands_that_meet_in_the_lieb_lattice(occupied):
    east, north = np.zeros((2, 3, 3))
    east[1, 0] = north[2, 0] = 1
    lieb = {(0, 0): east + east.T + north + north.T, (1, 0): east, (0, 1): north}
    assert verdict(model_of(lieb), occupied) == (None, "gapless")


@pytest.mark.parametrize(("first", "second"), [(1, 1), (3, 1), (2, 2), (1, 40), (9, 11)])
def test_long_hoppings_multiply_the_chern_number(first, second):
    unit = fukui(model_of(square(1)), [0], 24)[0]
    assert abs(unit) == 1
    assert verdict(model_of(square(1, first, second))) == (unit * first * second, "certified")


@pytest.mark.parametrize("kind", ["whole numbers", "nearly planar", "tiny"])
def test_the_two_band_proof_agrees_with_the_general_one(kind):
    """Whole numbers put ties on the mesh, and a nearly planar d is stretched the most."""
    family, generator = family_of(generate("honeycomb", 4)), np.random.default_rng(1)
    parts = generator.normal(size=(203, family.terms, 2))
    parts = {"whole numbers": parts.round(), "nearly planar": parts * [1, 0.01], "tiny": parts * 1e-200}[kind]
    degree, proved, _ = degrees(family, parts @ [1, 1j])
    expected, outcome = _below_cut(family, parts @ [1, 1j], 1, 20_000)
    known = outcome == Outcome.PROVED
    assert known.mean() > 0.9 and expected[known].any()
    assert proved[known].all() and not proved[outcome == Outcome.TOUCHING].any()
    assert np.array_equal(degree[known], expected[known])


def test_two_haldane_copies_split_by_little():
    copies = {cell: np.kron(np.eye(2), t) for cell, t in hoppings_of(model("haldane")).items()}
    copies[0, 0] = copies[0, 0] + 1e-4 * np.diag([0, 0, 1, 1])
    assert verdict(model_of(copies), 2) == (-2, "certified")


def test_a_sample_stops_at_its_budget():
    copies = {cell: np.kron(np.eye(2), t) for cell, t in hoppings_of(model("haldane")).items()}
    copies[0, 0] = copies[0, 0] + 1e-6 * np.diag([0, 0, 1, 1])
    columns = label_topology(model_of(copies), {}, TopologySettings(occupied=1))
    assert np.isnan(columns["chern"][0])
    assert words(columns["status"]) == ["undetermined"]
    assert "too small" in words(columns["reason"])[0]


@pytest.mark.parametrize(
    ("size", "bands", "cells"),
    [
        (2, range(1), NEAR),
        (2, range(1), [*NEAR, (1, 1), (2, -1)]),
        (3, range(1, 2), NEAR),
        (4, range(2), NEAR),
        (5, range(3), NEAR[:2]),
    ],
)
def test_random_models_agree_with_a_fine_mesh(size, bands, cells):
    compared = set()
    for seed in range(12):
        random = model_of(random_hoppings(seed, size, cells))
        found = verdict(random, band=bands.start) if bands.start else verdict(random, len(bands))
        chern, largest_flux = fukui(random, bands, 60)
        assert found[1] == "certified"
        if largest_flux < 1:
            assert found[0] == chern
            compared.add(chern)
    assert compared - {0}


@pytest.mark.parametrize("layers", [10, 18])
def test_many_orbitals(layers):
    haldanes = [hoppings_of(model("haldane", m=mass)) for mass in np.linspace(0, 2, layers)]
    stacked = {cell: block_diag(*(layer[cell] for layer in haldanes)) for cell in haldanes[0]}
    assert verdict(model_of(in_basis(stacked, random_unitary(0, 2 * layers))), layers) == (
        -layers // 2,
        "certified",
    )


@pytest.mark.parametrize(("size", "seed"), [(2, 5), (2, 8), (3, 1), (4, 0), (6, 2)])
def test_chern_number_belongs_to_the_bands_and_not_to_their_description(size, seed):
    hoppings = next(
        h for h in (random_hoppings(100 * seed + n, size) for n in range(50)) if verdict(model_of(h))[0]
    )
    chern, status = verdict(model_of(hoppings))
    shear = np.array([[2, 7], [1, 4]])
    same = {
        "gauge": model_of(in_basis(hoppings, random_unitary(seed, size))),
        "swapped vectors": model_of({cell[::-1]: t for cell, t in hoppings.items()}, OBLIQUE[::-1]),
        "skewed cell": model_of(
            {tuple(cell @ shear): t for cell, t in hoppings.items()}, np.linalg.solve(shear, OBLIQUE)
        ),
        "positions": model_of(hoppings, positions=np.random.default_rng(seed).normal(size=(size, 2))),
        "cell scale": model_of(hoppings, 1e-10 * np.array(OBLIQUE)),
        "tiny energies": model_of({cell: 1e-22 * t for cell, t in hoppings.items()}),
        "huge energies": model_of({cell: 1e160 * t for cell, t in hoppings.items()}),
        "common dispersion": model_of({cell: t + 1e3 * np.eye(size) for cell, t in hoppings.items()}),
    }
    assert {name: verdict(variant) for name, variant in same.items()} == dict.fromkeys(same, (chern, status))
    assert verdict(model_of(hoppings, np.array(OBLIQUE) * [-1, 1])) == (-chern, status)
    assert verdict(model_of({cell: t.conj() for cell, t in hoppings.items()})) == (-chern, status)
    assert sum(verdict(model_of(hoppings), band=band)[0] for band in range(size)) == 0


def test_a_cloud_agrees_with_haldanes_closed_form():
    generator = np.random.default_rng(1)
    m, t2, phi = generator.uniform(-3, 3, (3, 100_000)) * [[1], [0.3], [1]]
    t1 = generator.normal(size=len(m)) + 1j * generator.normal(size=len(m))
    columns = label_topology(model("haldane"), {"m": m, "t1": t1, "t2": t2, "phi": phi}, TopologySettings())
    mass = 3 * np.sqrt(3) * t2 * np.sin(phi)
    proved = np.isfinite(columns["chern"])
    assert (columns["chern"] == -np.sign(mass) * (abs(m) < abs(mass)))[proved].all()
    assert proved.mean() > 0.9999


def test_ties_on_a_symmetric_grid_give_no_wrong_integer():
    m, t2, phi = (
        axis.ravel()
        for axis in np.meshgrid(np.arange(-4, 5) * BOUNDARY / 2, [0, 0.2, 0.4], np.arange(12) * np.pi / 6)
    )
    columns = label_topology(model("haldane"), {"m": m, "t2": t2, "phi": phi}, TopologySettings())
    mass = 3 * np.sqrt(3) * t2 * np.sin(phi)
    touching = abs(abs(m) - abs(mass)) < 1e-12
    np.testing.assert_equal(
        columns["chern"], np.where(touching, np.nan, -np.sign(mass) * (abs(m) < abs(mass))) + 0.0
    )
    assert words(columns["status"]) == np.where(touching, "gapless", "certified").tolist()


def test_a_label_does_not_depend_on_its_batch():
    kagome = model("kagome")
    coefficients = kagome.coefficients({}) * np.exp(1j * np.linspace(0.01, 3, 40))[:, None]
    together = chern_numbers(family_of(kagome), coefficients, range(1), 20_000)
    alone = [chern_numbers(family_of(kagome), row[None], range(1), 20_000) for row in coefficients]
    assert (together[1] == Outcome.PROVED).all()
    assert together[0].tolist() == [chern[0] for chern, _ in alone]


@pytest.mark.parametrize("name", ["haldane", "kane_mele"])
def test_a_sample_that_is_not_finite_is_undetermined(name):
    columns = label_topology(model(name), {"m": np.array([np.nan, 3, np.inf])}, TopologySettings(gaps=True))
    np.testing.assert_equal(columns["chern"], [np.nan, 0, np.nan])
    assert words(columns["status"]) == ["undetermined", "certified", "undetermined"]
    assert np.isnan(columns["direct_gap"]).tolist() == [True, False, True]


def test_planes_of_a_weyl_semimetal():
    stack = {(*cell, 0): t for cell, t in square(2).items()} | {(0, 0, 1): SZ / 2}
    weyl = model_of(stack, np.eye(3))
    inverted = verdict(model_of(square(1)))
    found = [verdict(weyl, plane=plane) for plane in (None, "k3=1/4", "k3=1/2")]
    assert found == [(0, "certified"), (None, "gapless"), inverted]


@pytest.mark.parametrize("size", [2, 3, 4, 5, 12, 33])
@pytest.mark.parametrize(("energy", "hopping"), [(0, 0), (0.1, 0), (0.3, 0.7 + 0.1j)])
def test_a_multiple_of_the_identity_is_gapless(size, energy, hopping):
    scalar = model_of({(0, 0): energy * np.eye(size)} | dict.fromkeys(NEAR, hopping * np.eye(size)))
    found = topology(scalar, 1)
    assert (found.chern, found.status, found.direct_gap) == (None, "gapless", 0)


@pytest.mark.parametrize("phi", [0, np.pi])
def test_terms_that_cancel_leave_no_gap_of_rounding(phi):
    columns = label_topology(
        model("haldane", m=0, t1=0, phi=phi), {"t2": np.linspace(0, 1, 50)}, TopologySettings()
    )
    assert set(words(columns["status"])) == {"gapless"}


def test_models_with_nothing_to_prove():
    assert verdict(model("haldane"), 2) == (0, "certified")
    assert verdict(model_of({(0, 0): SZ})) == (0, "certified")
    assert verdict(model_of({(0, 0): 0 * SZ})) == (None, "gapless")
    assert topology(model_of({(1, 0): [[1]], (0, 1): [[1]]})).bandwidth == pytest.approx(8, rel=1e-4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"occupied": 3}, "from 1 to 2"),
        ({"occupied": 0}, "occupied"),
        ({"band": 2}, "no band 2"),
        ({"band": -1}, "no band -1"),
        ({"band": 0, "occupied": 1}, "not both"),
        ({"plane": "k1=0"}, "two-dimensional"),
    ],
)
def test_bad_choices_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        topology(model("haldane"), **options)
