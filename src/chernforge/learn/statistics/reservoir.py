"""A uniform random subset of a stream of samples, which does not depend on how the stream is cut."""

from typing import NamedTuple

import numpy as np

from chernforge.arrays import Array


class Kept(NamedTuple):
    """Samples with their tickets. The last axis of each array is the sample."""

    tickets: Array
    coordinates: Array
    gaps: Array

    def select(self, which: Array) -> "Kept":
        return Kept(*(column[..., which] for column in self))


def tickets(indices: Array) -> Array:
    """A random-looking number for each sample's place in the stream (SplitMix64, which is one to one)."""
    mixed = (indices.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


class Reservoir:
    """The `size` samples with the lowest tickets."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._parts: list[Kept] = []
        self._highest = np.iinfo(np.uint64).max
        self._is_sorted = False

    def add(self, offered: Kept) -> None:
        self._parts.append(offered.select(np.flatnonzero(offered.tickets <= self._highest)))
        self._is_sorted = False
        if sum(len(part.tickets) for part in self._parts) > 2 * self.size:
            self.contents()

    def contents(self) -> Kept:
        """In the order of the tickets, so that any leading part is a uniform subset too."""
        if not self._is_sorted:
            joined = Kept(*(np.concatenate(columns, axis=-1) for columns in zip(*self._parts, strict=True)))
            kept = joined.select(np.argsort(joined.tickets)[: self.size])
            self._parts, self._is_sorted = [kept], True
            if len(kept.tickets) == self.size:
                self._highest = kept.tickets[-1]
        return self._parts[0]
