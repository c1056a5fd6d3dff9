import numpy as np
import pytest

import chernforge
from chernforge.label import evidence
from chernforge.manybody.diagnostics.transport import Transport
from chernforge.manybody.sector import Sector
from chernforge.manybody.space import Space

CHECKERBOARD = chernforge.model("checkerboard")


def solved(model, cluster, particles, **keys):
    model = chernforge.model(model) if isinstance(model, str) else model
    return chernforge.diagonalize(model, cluster, particles, hall=True, levels=1, threads=1, **keys)


@pytest.mark.parametrize(
    ("model", "cluster", "particles", "keys", "expected"),
    [
        ("qbcp", "3x5", 5, {"flat": True}, -1 / 3),
        ("tmote2", "3x4", 8, {}, -2 / 3),
        ("tmote2", "3x4", 8, {"partner": "valley", "polarisation": -8}, 2 / 3),
        ("checkerboard", "0,4,3,0", 4, {"flat": True}, -1 / 3),
        ("checkerboard", "4,1,9,6", 5, {"flat": True, "twist": (0.3, 0.1)}, -1 / 3),
        ("checkerboard", "3x3", 3, {"flat": True}, -1 / 3),
        ("checkerboard", "3x4", 4, {"flat": True, "band": 1}, 1 / 3),
        ("checkerboard", "3x4", 4, {"flat": True, "band": [0, 1], "cap": 1}, -1 / 3),
        ("kapit_mueller", "2x4", 4, {"bosons": True}, 1 / 2),
    ],
    ids=[
        "qbcp",
        "holes",
        "other valley",
        "left-handed",
        "tilted",
        "one sector",
        "upper band",
        "cap",
        "bosons",
    ],
)
def test_the_hall_number_is_the_filling_times_the_chern_number(model, cluster, particles, keys, expected):
    result = solved(model, cluster, particles, **keys)
    assert result.hall == pytest.approx(expected), result.hall_reason


@pytest.mark.parametrize("keys", [{}, {"band": [0, 1]}])
@pytest.mark.parametrize("mass", [0.0, 3.0])
def test_a_band_insulator_has_the_chern_number_of_its_band(mass, keys):
    model = CHECKERBOARD.set(m=mass, V=0.1)
    assert solved(model, "2x3", 6, **keys).hall == chernforge.topology(model, 1).chern == (0 if mass else -1)


def test_a_left_handed_lattice_flips_nothing_but_a_mirror_does():
    assert solved(CHECKERBOARD.set(phi=-np.pi / 4), "3x4", 4, flat=True).hall == pytest.approx(1 / 3)
    cells = {(0, 0): -1, (-1, -1): -1, (0, -1): 1, (-1, 0): 1}
    swapped = chernforge.tight_binding(
        lattice=[[0, 1], [1, 0]],
        orbitals={"A": [0, 0], "B": [0.5, 0.5]},
        hoppings=[("A", "B", cell, f"exp({sign}j * pi / 4)") for cell, sign in cells.items()]
        + [
            ("A", "A", (0, 1), 0.3),
            ("A", "A", (1, 0), -0.3),
            ("B", "B", (0, 1), -0.3),
            ("B", "B", (1, 0), 0.3),
        ],
        bonds=[("A", "B", cell, 1) for cell in cells],
    )
    result = solved(swapped, "4x3", 4, flat=True)
    assert (result.topology.chern, result.hall) == (-1, pytest.approx(-1 / 3))


@pytest.mark.parametrize(
    ("model", "keys", "cause"),
    [
        (CHECKERBOARD.set(V=0.05), {"degeneracy": 3, "twist": (0.1, 0.23)}, "twist"),
        (CHECKERBOARD, {"flat": True, "degeneracy": 2}, "carries"),
        (CHECKERBOARD, {"flat": True, "degeneracy": 1}, "no gap"),
    ],
)
def test_a_manifold_that_is_not_isolated_has_no_number(model, keys, cause):
    result = solved(model, "3x4", 4, **keys)
    assert result.hall is None and cause in result.hall_reason


def test_a_gap_that_closes_only_under_the_twist_withholds_the_number():
    result = solved(CHECKERBOARD.set(V=6), "3x4", 4)
    twisted = [
        chernforge.diagonalize(result.source, "3x4", 4, twist=twist)
        for twist in [(1 / 3, 0), (0, 1 / 3), (1 / 3, 1 / 3)]
    ]
    assert result.criteria[0].passed and not all(one.criteria[0].passed for one in twisted)
    assert result.hall is None and "closes" in result.hall_reason


def test_a_band_that_nearly_touches_is_not_resolved():
    model = chernforge.model("haldane", m=1.035, V=0.01)
    result = solved(model, "2x4", 8, twist=(0.05, 0.02))
    assert result.hall is None and "do not resolve" in result.hall_reason


def test_a_long_cluster_takes_a_finer_mesh():
    result = solved("checkerboard", "2x12", 24)
    assert result.hall == -1 and "6x6" in result.hall_reason


def test_the_flow_is_the_spectrum_at_each_twist():
    flow = evidence.spectral_flow(solved("checkerboard", "3x4", 4, flat=True))
    assert (flow.period, flow.twists[-1]) == (0, 3)
    for row in (3, 13):
        direct = chernforge.diagonalize(CHECKERBOARD, "3x4", 4, flat=True, twist=(flow.twists[row], 0))
        levels = direct.spectrum.lowest(flow.energies.shape[1])
        assert flow.energies[row] == pytest.approx([level.energy for level in levels], abs=1e-6)
        assert flow.momenta[row, 0] == pytest.approx(direct.cluster.momenta[levels[0].momentum])


@pytest.mark.parametrize("keys", [{}, {"bosons": True}, {"holes": True}])
def test_transport_without_mixing_is_the_limit_of_that_with_it(keys):
    space = Space(chernforge.Cluster.of("1x3"), 3, up=(False,) * 2, higher=(False,) * 2, **keys)
    sector, rng = Sector(space, 1), np.random.default_rng(0)
    overlaps, states = (rng.normal(size=(3, 2, 1, 2)) @ [1, 1j]) * np.eye(2), np.eye(sector.dimension)
    expected = Transport(space, overlaps + 1e-12)(sector, states)
    assert Transport(space, overlaps)(sector, states) == pytest.approx(expected, abs=1e-9)


def test_transport_under_a_cap_is_the_determinant_of_the_overlaps():
    space = Space(chernforge.Cluster.of("2x2"), 3, up=(False,) * 3, higher=(False, True, True), cap=1)
    sector, rng = Sector(space, 1), np.random.default_rng(0)
    overlaps = rng.normal(size=(4, 3, 3, 2)) @ [1, 1j]
    whole = np.einsum("kp,kfg->kfpg", np.eye(4), overlaps).reshape(12, 12)
    held = [np.flatnonzero(state) for state in sector.occupations()]
    expected = [[np.linalg.det(whole[np.ix_(bra, ket)]) for bra in held] for ket in held]
    assert Transport(space, overlaps)(sector, np.eye(len(held))) == pytest.approx(np.array(expected))
