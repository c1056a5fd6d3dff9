"""Bravais lattices."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from chernforge.arrays import Array
from chernforge.errors import InputError

LONGEST = 1e30
MOST_UNEQUAL = 1e6


@dataclass(frozen=True, eq=False, init=False)
class Lattice:
    """A Bravais lattice in two or three dimensions, whose vectors are the rows of `vectors`."""

    vectors: Array

    def __init__(self, vectors: ArrayLike) -> None:
        try:
            rows = np.array(vectors, dtype=float)
        except ValueError:
            rows = np.empty(0)
        if rows.shape not in ((2, 2), (3, 3)) or not np.isfinite(rows).all():
            raise InputError("a lattice is two vectors of two finite numbers each, or three of three")
        sizes = np.abs(rows).max(axis=1)
        if sizes.all() and not 1 / LONGEST < sizes.max() < min(LONGEST, MOST_UNEQUAL * float(sizes.min())):
            raise InputError(
                f"the lattice vectors' lengths must lie between {1 / LONGEST:.0e} and {LONGEST:.0e}, "
                f"and within a factor of {MOST_UNEQUAL:.0e} of each other"
            )
        if not sizes.all() or abs(np.linalg.det(rows)) <= 1e-9 * np.linalg.norm(rows, axis=1).prod():
            raise InputError("the lattice vectors are parallel or zero, so they span no cell")
        object.__setattr__(self, "vectors", rows)

    @property
    def dimension(self) -> int:
        return len(self.vectors)

    @cached_property
    def reciprocal(self) -> Array:
        """Rows b_j with a_i . b_j = 2 pi delta_ij."""
        return 2 * np.pi * np.linalg.inv(self.vectors).T

    @property
    def area(self) -> float:
        return abs(float(np.linalg.det(self.vectors)))

    @property
    def orientation(self) -> int:
        """+1 if the vectors are right-handed: the sign between reduced and Cartesian Berry curvature."""
        return 1 if np.linalg.det(self.vectors) > 0 else -1

    def nearest_origin(self, k: ArrayLike) -> Array:
        """The images of reduced momenta (..., 2) in the first Brillouin zone.

        A tie on the zone's edge goes to the larger first reduced component, then the larger second.
        """
        basis = shortest_basis(self.reciprocal)
        around = np.array([(m, n) for m in (-1, 0, 1) for n in (-1, 0, 1)]) @ basis
        k = np.asarray(k, dtype=float)
        images = (k - np.rint(k @ np.linalg.inv(basis)) @ basis)[..., None, :] + around
        lengths = ((images @ self.reciprocal) ** 2).sum(axis=-1) * self.area
        tied = lengths <= lengths.min(axis=-1, keepdims=True) + 1e-7
        choice = np.where(tied, images @ [1e3, 1.0], -np.inf).argmax(axis=-1)
        return np.take_along_axis(images, choice[..., None, None], axis=-2)[..., 0, :]


def shortest_basis(vectors: Array) -> Array:
    """The integer matrix whose product with two Cartesian rows is their lattice's shortest basis."""
    change = np.eye(2, dtype=np.int64)
    while True:
        first, second = change @ vectors
        if first @ first > second @ second * (1 + 1e-9):
            change = change[::-1].copy()
        elif abs(overlap := first @ second / (first @ first)) > 0.5 + 1e-9:
            change[1] -= round(overlap) * change[0]
        else:
            return change


def shortest_length(vectors: Array) -> float:
    """The length of the shortest vector in the lattice of two Cartesian rows."""
    return float(np.linalg.norm(shortest_basis(vectors)[0] @ vectors))


def points_within(vectors: Array, radius: float) -> Array:
    """The integer combinations (points, 2) of two Cartesian rows that are no longer than `radius`.

    The shortest come first.
    """
    basis = shortest_basis(vectors)
    spans = (radius * np.linalg.norm(np.linalg.inv(basis @ vectors), axis=0)).astype(np.int64) + 1
    points = (np.indices(2 * spans + 1).reshape(2, -1).T - spans) @ basis
    lengths = np.linalg.norm(points @ vectors, axis=1)
    return points[np.argsort(lengths, kind="stable")[: np.count_nonzero(lengths <= radius)]]


def point_group(lattice: Lattice) -> Array:
    """The integer matrices (operations, 2, 2) that turn or mirror the cells R into R @ matrix."""
    basis = shortest_basis(lattice.vectors)
    metric = basis @ lattice.vectors @ (basis @ lattice.vectors).T
    # On a shortest basis, a symmetry has no entries but -1, 0 and 1.
    candidates = np.indices((3,) * 4).reshape(4, -1).T.reshape(-1, 2, 2) - 1
    scale = np.sqrt(np.outer(metric.diagonal(), metric.diagonal()))
    errors = np.abs(candidates @ metric @ candidates.swapaxes(1, 2) - metric) / scale
    return np.rint(np.linalg.inv(basis) @ candidates[errors.max(axis=(1, 2)) < 2e-3] @ basis).astype(np.int64)
