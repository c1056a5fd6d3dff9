"""A sector of total momentum."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import comb

import numpy as np

from chernforge.arrays import Array
from chernforge.manybody.basis import COUNT, HIGHER, Basis, basis_of, list_states, low_ranges, occupations_of
from chernforge.manybody.space import Space
from chernforge.manybody.table import Table, build_table

FEWEST_ROWS, MOST_ROWS = 5_000, 80_000
"""Of one table: small ones keep their amplitudes in the cache, and large ones are quicker to build."""


@dataclass(frozen=True, eq=False)
class Sector:
    """The states of `space` whose physical total momentum is `cluster.momenta[momentum]`."""

    space: Space
    momentum: int

    @property
    def basis(self) -> Basis:
        return basis_of(self.space)

    @cached_property
    def totals(self) -> tuple[int, int, int]:
        return self.space.particles, self.space.particles_up, self.space.own_momentum(self.momentum)

    @cached_property
    def dimension(self) -> int:
        begin, end = low_ranges(self.basis, *self.totals)
        return int((end - begin).sum())

    @cached_property
    def offset(self) -> Array:
        """The state (high, low) has the index offset[high] + low."""
        begin, end = low_ranges(self.basis, *self.totals)
        return np.cumsum(end - begin) - end

    @cached_property
    def amplitudes(self) -> Array:
        """sign(weight) sqrt|weight| at [pair, weight_code(weight)], the same for every pair."""
        values = np.sqrt(np.arange(weight_codes(self.space))) if self.space.bosons else [0.0, 1.0, -1.0]
        return np.tile(values, (self.space.pairs.first.shape[1], 1))

    def occupations(self) -> Array:
        """The occupation (dimension, orbitals) of every state."""
        return occupations_of(self.basis, *list_states(self.basis, *self.totals))

    @cached_property
    def pieces(self) -> list[tuple[int, int]]:
        """Ranges of high configurations that cut the (N-2)-particle space into tables that fit a cache."""
        charges, bounds = self.basis.high_charges[1:], self.basis.low_bounds
        lows = (bounds[..., 1:] - bounds[..., :1]).sum(axis=(1, 2))
        missing = self.space.particles - 2 - charges[:, COUNT]
        rows = np.cumsum(lows[missing[missing >= 0], self.space.cap - charges[missing >= 0, HIGHER]])
        edges = np.flatnonzero(np.diff(rows // np.clip(rows[-1] // 150, FEWEST_ROWS, MOST_ROWS))) + 2
        return list(zip([1, *edges.tolist()], [*edges.tolist(), len(rows) + 1], strict=True))

    def table(self, piece: int) -> Table:
        pairs, highs = self.space.pairs, self.pieces[piece]
        return Table(
            *build_table(self.basis, pairs, self.offset, self.totals, highs, weight_codes(self.space))
        )

    def tables(self) -> Iterator[Table]:
        return map(self.table, range(len(self.pieces)))


def weight_codes(space: Space) -> int:
    return comb(space.particles, 2) + 1 if space.bosons else 3


def table_entries(space: Space) -> float:
    """An upper estimate for one sector's tables."""
    return comb(space.particles, 2) * space.states() / space.cluster.sites


def table_bytes(space: Space) -> float:
    return 8 * table_entries(space)
