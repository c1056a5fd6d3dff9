import numpy as np
import pytest

from chernforge.errors import InputError
from chernforge.lattice.chooser import clusters
from chernforge.lattice.cluster import Cluster
from chernforge.lattice.lattice import Lattice, point_group, points_within
from chernforge.lattice.named import SQUARE, TRIANGULAR

OBLIQUE = [[1, 0], [0.3, 1.2]]


def test_momenta_of_random_clusters_form_the_dual_group():
    random = np.random.default_rng(0)
    for rows in random.integers(-6, 7, size=(200, 2, 2)):
        if round(np.linalg.det(rows)):
            cluster = Cluster.of(rows)
            momenta = cluster.momenta
            assert len(np.unique(momenta, axis=0)) == len(momenta) == abs(round(np.linalg.det(rows)))
            assert cluster.holds(momenta).all()
            assert np.allclose(np.exp(2j * np.pi * (momenta[cluster.add] - momenta - momenta[:, None])), 1)
            assert not cluster.add[np.arange(cluster.sites), cluster.negative].any()
            assert Cluster.of(str(cluster)) == cluster


@pytest.mark.parametrize("shape", ["4x6", "4 X 6", "4\u00d76", "4,0,0,6", [4, 6], [4.0, 6], [[4, 0], [0, 6]]])
def test_spellings(shape):
    assert Cluster.of(shape).rows == ((4, 0), (0, 6))


@pytest.mark.parametrize(
    "shape",
    ["4", "4x", "0x6", "4.5x6", "1,2,2,4", "999x999", "infx2", "1,1e30,0,4", [[1], [2, 3]], None],
)
def test_bad_clusters_are_refused(shape):
    with pytest.raises(InputError, match="cluster"):
        Cluster.of(shape)


def test_the_first_zone_holds_the_shortest_images():
    lattice = Lattice([[1, 0], [3.5, 0.9]])
    k = np.random.default_rng(0).uniform(-3, 3, size=(50, 2))
    images = k[:, None] + points_within(lattice.reciprocal, 150)
    lengths = np.linalg.norm(lattice.nearest_origin(k) @ lattice.reciprocal, axis=-1)
    assert lengths == pytest.approx(np.linalg.norm(images @ lattice.reciprocal, axis=-1).min(axis=1))


@pytest.mark.parametrize(
    ("vectors", "order"),
    [(TRIANGULAR, 12), ([[1, 0], [-2.5, 0.866]], 12), (SQUARE, 8), ([[1, 0], [0, 2]], 4), (OBLIQUE, 2)],
)
def test_point_groups(vectors, order):
    assert len(point_group(Lattice(vectors))) == order


@pytest.mark.parametrize(
    ("vectors", "counts"),
    [
        (OBLIQUE, [1, 3, 4, 7, 6, 12, 8, 15, 13, 18]),
        (SQUARE, [1, 2, 2, 4, 3, 5, 3, 7, 5, 7]),
        (TRIANGULAR, [1, 1, 2, 3, 2, 3, 3, 5, 4, 4]),
    ],
)
def test_the_numbers_of_inequivalent_sublattices(vectors, counts):
    assert [len(clusters(Lattice(vectors), sites)) for sites in range(1, 11)] == counts


@pytest.mark.parametrize("vectors", [TRIANGULAR, [[1, 0], [-0.5, 0.75**0.5]]])
@pytest.mark.parametrize(
    ("sites", "expected"),
    [(27, ("C6v", True, 0)), (21, ("C6", True, 0)), (28, ("C6", False, 3)), (36, ("C6v", True, 3))],
)
def test_the_roundest_hexagonal_clusters(vectors, sites, expected):
    best = clusters(Lattice(vectors), sites)[0]
    assert (best.symmetry, best.holds_k, best.m_points) == expected
    assert (best.aspect_ratio, best.shortest_period) == pytest.approx((0.75**0.5, sites**0.5))


def test_the_command(command):
    listed = command("clusters", "haldane", "--sites", 24, "--json").json["clusters"]
    untilted = next(choice for choice in listed if choice["cluster"] == "4x6")
    assert (untilted["holds_k"], untilted["m_points"]) == (False, 3)
    assert "C4v" in command("clusters", "square", "--sites", 16).out
    assert command("clusters", "square", "--sites", 0).status == 2
