import numpy as np
import pytest

import chernforge
from chernforge.bands import continuum_topology as module
from chernforge.bands.continuum_topology import continuum_topology
from chernforge.formats.model_file import model_from_document


@pytest.mark.parametrize(
    ("name", "chern"),
    [("qbcp", -1), ("tmote2", -1), ("tmote2_wu", 1), ("tmote2_reddy", 1), ("tbg_chiral", -1)],
)
def test_chern_numbers_of_the_catalogue(name, chern):
    found = continuum_topology(chernforge.model(name), gaps=False)
    assert (found.chern, found.status) == (chern, "converged")


def test_the_central_bands_cancel():
    model = chernforge.model("qbcp", alpha=0.9)
    assert [continuum_topology(model, band, gaps=False).chern for band in (0, 1, [0, 1])] == [-1, 1, 0]


def test_gaps_are_refined_to_a_per_cent():
    model = chernforge.model("tmote2", displacement=4)
    found = continuum_topology(model)
    levels = model.cutoffs(range(1)).within(1e-6).solve(np.indices((30, 30)).reshape(2, -1).T / 30).levels
    band, above = levels[:, 1], levels[:, 2]
    expected = [(above - band).min(), above.min() - band.max(), np.ptp(band)]
    assert [found.direct_gap, found.indirect_gap, found.bandwidth] == pytest.approx(expected, rel=0.01)
    assert continuum_topology(chernforge.model("tmote2")).bandwidth == pytest.approx(8.85, abs=0.01)


def test_orientation_is_cartesian():
    document = chernforge.model("tmote2").document()
    swapped = document | {
        "lattice": document["lattice"][::-1],
        "components": {name: centre[::-1] for name, centre in document["components"].items()},
        "terms": [term | {"g": term["g"][::-1]} for term in document["terms"]],
    }
    mirrored = document | {"lattice": [row[::-1] for row in document["lattice"]]}
    found = [continuum_topology(model_from_document(each), gaps=False).chern for each in (swapped, mirrored)]
    assert found == [-1, 1]


@pytest.mark.parametrize(
    ("name", "values"),
    [("qbcp", {"mass": 0, "alpha": 0.6}), ("tbg", {"mass_bottom": 0}), ("qbcp", {"alpha": 1.43})],
    ids=["quadratic", "Dirac points on the mesh", "Dirac points off it"],
)
def test_touchings_are_gapless(name, values):
    found = continuum_topology(chernforge.model(name, **values))
    assert (found.chern, found.status) == (None, "gapless")
    assert found.direct_gap < 1e-5


@pytest.mark.parametrize("mass", [1e-4, -1e-4])
def test_a_tiny_gap_off_the_mesh_gives_the_right_integer(mass):
    document = chernforge.model("tbg_chiral", alpha=0.3, mass=mass).document()
    moved = {name: [k1 + 0.0731, k2 + 0.0417] for name, (k1, k2) in document["components"].items()}
    found = continuum_topology(model_from_document(document | {"components": moved}))
    assert found.chern == -np.sign(mass)
    assert found.direct_gap == pytest.approx(2e-4, rel=0.01)


def test_what_cannot_be_settled_is_undetermined(monkeypatch):
    for c0 in (1, 1.5):
        assert continuum_topology(chernforge.model("qbcp", c0=c0)).status == "undetermined"
    monkeypatch.setattr(module, "MOST_POINTS", 40)
    found = continuum_topology(chernforge.model("qbcp", alpha=0.5, mass=1e-4))
    assert (found.chern, found.status) == (None, "undetermined")
