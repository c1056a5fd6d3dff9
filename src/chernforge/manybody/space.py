"""Which particles sit in which orbitals: the Hilbert space, apart from any operator on it."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from math import comb
from typing import NamedTuple

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.lattice.cluster import Cluster

MOST_BOSONS = 100


class Pairs(NamedTuple):
    """The two-particle states a < b (a <= b for bosons), in blocks that no interaction connects.

    `first` and `second` are (blocks, most pairs); a block uses its first `size` entries.
    """

    first: Array
    second: Array
    size: Array
    momentum: Array
    up: Array

    @property
    def used(self) -> Array:
        return np.arange(self.first.shape[1]) < self.size[:, None]


@dataclass(frozen=True)
class Space:
    """`particles` fermions or bosons in the orbitals (k, flavour), numbered k * flavours + flavour.

    `up` marks the flavours that together hold exactly `particles_up` particles, and `higher` those that
    together hold at most `cap`. If `holes`, the particles here are the holes of the physical state.
    """

    cluster: Cluster
    particles: int
    bosons: bool = False
    up: tuple[bool, ...] = (False,)
    particles_up: int = 0
    higher: tuple[bool, ...] = (False,)
    cap: int = 0
    holes: bool = False

    def __post_init__(self) -> None:
        if self.bosons and self.particles > MOST_BOSONS:
            raise InputError(f"{self.particles} bosons are more than the limit of {MOST_BOSONS}")
        if not self.bosons and self.particles > self.orbitals:
            raise InputError(
                f"more particles than orbitals: {self.particles} fermions do not fit in the "
                f"{self.orbitals} orbitals of the cluster {self.cluster}"
            )

    @property
    def flavours(self) -> int:
        return len(self.up)

    @property
    def orbitals(self) -> int:
        return self.cluster.sites * self.flavours

    @property
    def exchange_sign(self) -> int:
        return 1 if self.bosons else -1

    @cached_property
    def charges(self) -> Array:
        """Rows (3, orbitals): each orbital's momentum, whether it is up, and whether it is higher."""
        sites = self.cluster.sites
        momentum = np.repeat(np.arange(sites), self.flavours)
        return np.array([momentum, np.tile(self.up, sites), np.tile(self.higher, sites)])

    @property
    def pairs(self) -> Pairs:
        return _pairs(self.cluster, self.bosons, self.up, self.higher)

    def states(self, particles: int | None = None) -> int:
        """How many states all momenta hold together; of fewer particles, how many fit within the limits."""
        return self.states_within(self.cluster.sites, self.particles if particles is None else particles)

    def states_within(self, momenta: int, particles: int) -> int:
        """How many ways `particles` fit within the limits into the orbitals of that many momenta."""

        def ways(up: bool, higher: bool, count: int) -> int:
            orbitals = momenta * list(zip(self.up, self.higher, strict=True)).count((up, higher))
            return comb(orbitals + count - 1 if self.bosons and count else orbitals, count)

        return sum(
            ways(True, True, a) * ways(True, False, up - a) * ways(False, True, b) * ways(False, False, rest)
            for up in range(min(particles, self.particles_up) + 1)
            if particles - up <= self.particles - self.particles_up
            for a in range(min(up, self.cap) + 1)
            for b in range(self.cap - a + 1)
            if (rest := particles - up - b) >= 0
        )

    def smaller_picture(self) -> "Space":
        """The same states as holes if those are fewer, which is faster and what the phase rules count."""
        if self.bosons or any(self.higher) or 2 * self.particles <= self.orbitals:
            return self
        holes_up = self.cluster.sites * sum(self.up) - self.particles_up
        return replace(self, particles=self.orbitals - self.particles, particles_up=holes_up, holes=True)

    def own_momentum(self, momentum: int) -> int:
        """The total momentum of this space's particles for a physical one, and the other way round."""
        if not self.holes:
            return momentum
        filled = reduce(lambda total, k: self.cluster.add[total, k], self.charges[0], 0)
        return int(self.cluster.add[filled, self.cluster.negative[momentum]])


@lru_cache(maxsize=16)
def _pairs(cluster: Cluster, bosons: bool, up: tuple[bool, ...], higher: tuple[bool, ...]) -> Pairs:
    momentum, is_up, is_higher = Space(cluster, 0, bosons, up, 0, higher).charges
    a, b = np.triu_indices(len(momentum), 0 if bosons else 1)
    block = cluster.add[momentum[a], momentum[b]] + cluster.sites * (is_up[a] + is_up[b])
    # Pairs in the lowest band come first: under a cap, most states can take no others.
    order = np.lexsort((is_higher[a] + is_higher[b], block))
    labels, size = np.unique(block, return_counts=True)
    first, second = np.zeros((2, len(size), size.max(initial=1)), dtype=np.int64)
    pairs = Pairs(first, second, size, labels % cluster.sites, labels // cluster.sites)
    first[pairs.used], second[pairs.used] = a[order], b[order]
    return pairs
