"""The generalised Pauli principle: which patterns it admits, and in which sectors of a cluster they lie."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from chernforge.arrays import Array
from chernforge.lattice.cluster import Cluster
from chernforge.manybody.cycles import cyclic_grid


class Principle(NamedTuple):
    """No more than `most` particles in any `window` consecutive orbitals of a ring."""

    most: int
    window: int
    bosons: bool = False

    def __str__(self) -> str:
        return f"({self.most},{self.window})"


@lru_cache(maxsize=64)
def admissible(principle: Principle, particles: int, orbitals: int) -> Array:
    """The admissible patterns (count, particles), each as its ascending occupied orbitals."""
    most, window, bosons = principle
    patterns, places = np.zeros((1, 0), dtype=np.int16), np.arange(orbitals)
    for n in range(particles):
        allowed = np.ones((len(patterns), orbitals), dtype=bool)
        if n:
            allowed &= places >= patterns[:, -1:] + (not bosons)
            allowed &= places + (particles - n) // most * window <= patterns[:, :1] + orbitals
        if n >= most:
            allowed &= places >= patterns[:, n - most, None] + window
        parent, place = np.nonzero(allowed)
        patterns = np.column_stack([patterns[parent], place.astype(np.int16)])
    laps, partner = np.divmod(np.arange(particles) + most, max(particles, 1))
    return patterns[(patterns[:, partner] + laps * orbitals - patterns >= window).all(axis=1)]


def evenly_spaced(particles: int, orbitals: int) -> Array:
    """The thin-torus patterns of a Jain state: all translates of the most even one."""
    pattern = np.arange(particles) * orbitals // particles
    return np.unique(np.sort((pattern + np.arange(orbitals)[:, None]) % orbitals, axis=1), axis=0)


def sector_counts(patterns: Array, cluster: Cluster, bosons: bool) -> Array:
    """How many of the states that `patterns` stand for have each total momentum.

    Orbital X * n2 + k2 is the Wannier state at X with momentum k2 across. A translation shifts a pattern by
    n2, and an orbit of L patterns that returns with the sign s holds the momenta with exp(i k1 L) = s.
    """
    grid = cyclic_grid(cluster)
    n1, n2 = grid.shape
    particles = patterns.shape[1]
    counts = np.zeros(cluster.sites)
    # The number of states with momentum k1 is the trace of the projector onto it.
    for distance in range(n1):
        shifted = patterns + distance * n2
        fixed = (np.sort(shifted % cluster.sites, axis=1) == patterns).all(axis=1)
        wrapped = (shifted[fixed] >= cluster.sites).sum(axis=1)
        signs = 1.0 if bosons else (-1.0) ** (wrapped * (particles - wrapped))
        traces = np.bincount(patterns[fixed].sum(axis=1) % n2, signs * np.ones(len(wrapped)), n2)
        counts[grid] += np.outer(np.cos(2 * np.pi * np.arange(n1) * distance / n1), traces) / n1
    return np.rint(counts).astype(int)
