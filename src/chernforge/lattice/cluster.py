"""Finite periodic clusters and their momenta."""

import re
from dataclasses import dataclass
from functools import cached_property
from math import gcd

import numpy as np
from numpy.typing import ArrayLike

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.lattice.lattice import Lattice, shortest_length

MOST_SITES = 1024


@dataclass(frozen=True)
class Cluster:
    """A torus whose periods are `rows`, in units of the lattice vectors.

    Its momenta form a group under addition and are numbered in lexicographic order, 0 first.
    `twist` is the boundary phase along each period in turns: orbital k sits at `momenta[k] + shift`.
    """

    rows: tuple[tuple[int, int], tuple[int, int]]
    twist: tuple[float, float] = (0.0, 0.0)

    def __post_init__(self) -> None:
        if self.sites == 0:
            raise InputError(f"the cluster {self} has parallel or zero periods, so it holds no site")
        if self.sites > MOST_SITES:
            raise InputError(f"the cluster {self} has {self.sites} sites; the limit is {MOST_SITES}")
        if max(abs(entry) for row in self.rows for entry in row) > MOST_SITES:
            raise InputError(f"write the cluster {self} with shorter periods, of at most {MOST_SITES} cells")

    @classmethod
    def of(cls, shape: "Cluster | ArrayLike") -> "Cluster":
        """The cluster written as "4x6", "4,1,-1,5", [4, 6] or [[4, 1], [-1, 5]]."""
        if isinstance(shape, Cluster):
            return shape
        try:
            words = re.split("[xX\u00d7,]", shape) if isinstance(shape, str) else np.ravel(shape).tolist()
            numbers = [float(word) for word in words]
        except (TypeError, ValueError):
            numbers = []
        if len(numbers) == 2 and min(numbers) > 0:
            numbers = [numbers[0], 0.0, 0.0, numbers[1]]
        if len(numbers) != 4 or not all(number.is_integer() for number in numbers):
            raise InputError(
                f"{shape!r} is no cluster: give two positive sizes (4x6) or two rows of integers (4,1,-1,5)"
            )
        a, b, c, d = (int(number) for number in numbers)
        return cls(((a, b), (c, d)))

    def __str__(self) -> str:
        (a, b), (c, d) = self.rows
        return f"{a}x{d}" if b == c == 0 and min(a, d) > 0 else f"{a},{b},{c},{d}"

    @property
    def sites(self) -> int:
        (a, b), (c, d) = self.rows
        return abs(a * d - b * c)

    @cached_property
    def steps(self) -> Array:
        """The reduced momenta dual to the periods; every momentum is an integer combination of them."""
        return np.linalg.inv(np.array(self.rows, dtype=float)).T

    @property
    def shift(self) -> Array:
        """The reduced momentum that the twist adds to every orbital."""
        return np.array(self.twist) @ self.steps

    @cached_property
    def momenta(self) -> Array:
        """Reduced momenta (sites, 2) in [0, 1), without the twist."""
        return np.stack(np.divmod(self._keys, self.sites), axis=1) / self.sites

    @cached_property
    def add(self) -> Array:
        """add[k, p] numbers the momentum k + p."""
        return self.index(self.momenta[:, None] + self.momenta)

    @cached_property
    def negative(self) -> Array:
        """negative[k] numbers the momentum -k."""
        return self.index(-self.momenta)

    def holds(self, k: ArrayLike, tolerance: float = 1e-6) -> Array:
        """Whether each reduced momentum (..., 2) is one of the cluster's."""
        windings = np.asarray(k, dtype=float) @ np.transpose(self.rows)
        return np.abs(windings - np.rint(windings)).max(axis=-1) <= tolerance

    def index(self, k: ArrayLike) -> Array:
        """The numbers of reduced momenta (..., 2), which may lie in any zone."""
        return np.searchsorted(self._keys, self._key(np.asarray(k, dtype=float)))

    def shortest_period(self, lattice: Lattice) -> float:
        """The length of the shortest way round the torus, in units of the shortest lattice vector."""
        return shortest_length(np.array(self.rows) @ lattice.vectors) / shortest_length(lattice.vectors)

    @cached_property
    def _keys(self) -> Array:
        across = gcd(self.rows[0][0], self.rows[0][1])
        windings = np.indices((across, self.sites // across)).reshape(2, -1).T
        return np.sort(self._key(windings @ self.steps))

    def _key(self, k: Array) -> Array:
        numerators = np.rint(k * self.sites).astype(np.int64) % self.sites
        return numerators[..., 0] * self.sites + numerators[..., 1]
