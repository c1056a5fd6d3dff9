"""A sector of total momentum, and the tables that link it to the states with one pair fewer."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import comb
from typing import NamedTuple

import numpy as np
from numba import njit

from chernforge.arrays import Array
from chernforge.manybody.basis import (
    COUNT,
    HIGHER,
    Basis,
    basis_of,
    list_states,
    low_range,
    low_ranges,
    occupations_of,
    pair_on_high,
    pair_on_low,
)
from chernforge.manybody.space import Pairs, Space

ENTRY = np.dtype([("index", np.uint32), ("pair", np.uint16), ("amplitude", np.uint16)])
ROWS_PER_TABLE = 40_000


class Table(NamedTuple):
    """One row for each state of a piece of the (N-2)-particle space, one entry for each pair that it takes.

    Rows of one block and one length follow each other, so that the kernels' branches are predictable.
    """

    groups: Array
    """Rows (block, entries per row, rows)."""
    entries: Array
    """Of type ENTRY; `amplitude` indexes `Sector.amplitudes`."""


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
        """sign(weight) sqrt|weight| at 2 |weight| + (weight < 0)."""
        most = comb(self.space.particles, 2) + 1 if self.space.bosons else 1
        return np.outer(np.sqrt(np.arange(most + 1)), [1, -1]).ravel()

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
        edges = np.flatnonzero(np.diff(rows // ROWS_PER_TABLE)) + 2
        return list(zip([1, *edges.tolist()], [*edges.tolist(), len(rows) + 1], strict=True))

    def table(self, piece: int) -> Table:
        pairs, highs = self.space.pairs, self.pieces[piece]
        groups, entries = _build_table(self.basis, pairs, self.offset, self.totals, highs)
        return Table(groups, entries.view(ENTRY))

    def tables(self) -> Iterator[Table]:
        return map(self.table, range(len(self.pieces)))


def table_bytes(space: Space) -> float:
    """An upper estimate of the size of one sector's tables."""
    return ENTRY.itemsize * comb(space.particles, 2) * space.states() / space.cluster.sites


@njit(cache=True, nogil=True)
def _build_table(
    basis: Basis, pairs: Pairs, offset: Array, totals: tuple[int, int, int], highs: tuple[int, int]
) -> tuple[Array, Array]:
    count, up, momentum = totals
    blocks, width = pairs.first.shape
    rows = np.zeros(blocks, dtype=np.int64)
    ranges = np.empty((blocks, highs[1] - highs[0], 2), dtype=np.int64)
    for block in range(blocks):
        rest = basis.subtract[momentum, pairs.momentum[block]]
        for n in range(ranges.shape[1]):
            begin, end = low_range(basis, highs[0] + n, count - 2, up - pairs.up[block], rest)
            ranges[block, n, 0], ranges[block, n, 1] = begin, end
            rows[block] += end - begin
    entries = np.empty(rows.sum() * width + 1, dtype=np.int64)
    groups = np.zeros((blocks * (width + 1), 3), dtype=np.int64)
    unsorted = np.empty((rows.max(), width + 1), dtype=np.int64)
    place = np.empty(width + 1, dtype=np.int64)
    filled = 0
    for block in range(blocks):
        _fill_rows(basis, pairs, offset, block, highs[0], ranges[block], unsorted)
        group = groups[block * (width + 1) :]
        for row in range(rows[block]):
            group[unsorted[row, width], 2] += 1
        for length in range(width + 1):
            group[length, 0], group[length, 1], place[length] = block, length, filled
            filled += length * group[length, 2]
        for row in range(rows[block]):
            length = unsorted[row, width]
            at = place[length]
            for n in range(length):
                entries[np.uint64(at + n)] = unsorted[row, n]
            place[length] = at + length
    return groups, entries[:filled]


@njit(cache=True, nogil=True)
def _fill_rows(
    basis: Basis, pairs: Pairs, offset: Array, block: int, first_high: int, ranges: Array, rows: Array
) -> None:
    """Write each state's packed entries into its row, and their number into the row's last column."""
    row, last = 0, rows.shape[1] - 1
    for n in range(len(ranges)):
        begin, end = ranges[n, 0], ranges[n, 1]
        for state in range(end - begin):
            rows[row + state, last] = 0
        for pair in range(pairs.size[block] if end > begin else 0):
            a, b = pairs.first[block, pair], pairs.second[block, pair]
            high, high_weight = pair_on_high(basis, first_high + n, begin, a, b)
            common = offset[np.uint64(high)] + (pair << 32)
            for state in range(end - begin if high_weight else 0):
                low, weight = pair_on_low(basis, high, begin + state, a, b, high_weight)
                at = np.uint64(row + state)
                length = rows[at, last]
                # Always written and kept only if allowed, since a branch here would be unpredictable.
                code = 2 * abs(weight) + (weight < 0)
                rows[at, np.uint64(length)] = common + low + (code << 48)
                rows[at, last] = length + (weight != 0)
        row += end - begin
