"""The inequivalent clusters of a given size, and what sets them apart."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.lattice.cluster import MOST_SITES, Cluster
from chernforge.lattice.lattice import Lattice, point_group, shortest_basis, shortest_length


@dataclass(frozen=True)
class ClusterChoice:
    cluster: Cluster
    aspect_ratio: float
    """The torus's height over its shortest period: 1 for a square, and 0.866 for a hexagonal one."""
    shortest_period: float
    """In units of the shortest lattice vector."""
    symmetry: str
    """The largest point group of the lattice that the torus keeps, such as C6v."""
    holds_k: bool | None
    """Whether the zone's corners K are momenta; None unless the lattice is hexagonal."""
    m_points: int
    """How many of the three momenta k = -k != 0 it holds: the M points, or X, Y and M."""


def clusters(lattice: Lattice, sites: int) -> list[ClusterChoice]:
    """One cluster of `sites` cells from each class that the lattice's symmetries relate, roundest first."""
    if lattice.dimension != 2:
        raise InputError("clusters are two-dimensional; take a plane of this model first")
    if not 1 <= sites <= MOST_SITES:
        raise InputError(f"a cluster has from 1 to {MOST_SITES} sites, got {sites}")
    group = point_group(lattice)
    found: list[ClusterChoice] = []
    seen: set[bytes] = set()
    for cluster in _all_clusters(lattice, sites):
        if cluster.momenta.tobytes() not in seen:
            images = [Cluster.of(np.array(cluster.rows) @ turn).momenta.tobytes() for turn in group]
            seen.update(images)
            kept = group[[image == cluster.momenta.tobytes() for image in images]]
            found.append(_describe(cluster, lattice, kept, is_hexagonal=len(group) == 12))
    return sorted(found, key=lambda choice: -round(choice.shortest_period, 9))


def _all_clusters(lattice: Lattice, sites: int) -> Iterator[Cluster]:
    """Every sublattice of index `sites` once, the untilted ones first."""
    shapes = [(width, sites // width) for width in range(1, sites + 1) if sites % width == 0]
    for shape in shapes:
        yield Cluster.of(shape)
    for width, height in shapes:
        for tilt in range(1, width):
            rows = np.array([[width, 0], [tilt, height]])
            rows = shortest_basis(rows @ lattice.vectors) @ rows
            # A first number that is not negative cannot be mistaken for an option.
            rows[0] *= -1 if tuple(rows[0]) < (0, 0) else 1
            rows[1] *= -1 if np.linalg.det(rows) < 0 else 1
            yield Cluster.of(rows)


def _describe(cluster: Cluster, lattice: Lattice, kept: Array, is_hexagonal: bool) -> ClusterChoice:
    period = cluster.shortest_period(lattice)
    first, second = shortest_basis(lattice.reciprocal)
    shortest = shortest_length(lattice.vectors)
    is_acute = (first @ lattice.reciprocal) @ (second @ lattice.reciprocal) > 0
    corner = (first + second if is_acute else first - second) / 3
    rotations = int((np.linalg.det(kept) > 0).sum())
    return ClusterChoice(
        cluster=cluster,
        aspect_ratio=float(cluster.sites * lattice.area / (period * shortest) ** 2),
        shortest_period=period,
        symmetry=f"C{rotations}{'v' if rotations < len(kept) else ''}",
        holds_k=bool(cluster.holds(corner)) if is_hexagonal else None,
        m_points=int(cluster.holds([[0.5, 0], [0, 0.5], [0.5, 0.5]]).sum()),
    )
