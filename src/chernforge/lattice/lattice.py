"""Bravais lattices."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from chernforge.arrays import Array
from chernforge.errors import InputError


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
        if abs(np.linalg.det(rows)) <= 1e-9 * np.linalg.norm(rows, axis=1).prod():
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
