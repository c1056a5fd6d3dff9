"""H x on a CUDA card: one thread to an (N-2)-particle state and a lane.

No result depends on the order in which threads run, since a Lanczos recurrence that is run again must round
the same way. Atomic sums are therefore integers in fixed point, whose addition is associative.
The inner loops use `while`, since Numba's `range` costs a card more than their arithmetic does.
"""

from typing import NamedTuple

import numpy as np
from numba import cuda

from chernforge.arrays import Array
from chernforge.manybody.basis import Basis, add_pair, basis_of, low_range, low_ranges
from chernforge.manybody.sector import weight_codes
from chernforge.manybody.space import Pairs, Space
from chernforge.manybody.table import entry_for, index_of, pair_of, term_of, weight_code

GATHERED = 12
"""The most amplitudes that a thread holds, which fit its registers. Further ones follow in turns."""


class Rows(NamedTuple):
    """The (N-2)-particle states of a space, numbered by (up, momentum, high, low) for all of its sectors.

    Here `up` counts the missing pair's particles that are up, and `momentum` is that of the rest.
    """

    basis: Basis
    pairs: Pairs
    ends: Array
    """[up, momentum, high], flattened: the number after the last of those states."""
    blocks: Array
    """[up, the pair's momentum]: its block of `pairs`, or -1."""
    particles: int
    up: int
    codes: int


class Product(NamedTuple):
    """What H x needs in one sector. A block of vectors is a flat complex array (states, lanes)."""

    rows: Rows
    momentum: int
    lanes: int
    offset: Array
    table: Array
    """A column (block, length, entries as in `Table`) for each row if `is_listed`, or for each thread."""
    is_listed: bool
    amplitudes: Array
    matrices: Array
    """V as (blocks, pairs, pairs, lanes), flattened."""
    sums: Array
    """(states, re | im, lanes), flattened, and zero between products."""


def rows_of(space: Space) -> Rows:
    basis, pairs, particles, up = basis_of(space), space.pairs, space.particles - 2, space.particles_up
    blocks = np.full((pairs.up.max() + 1, space.cluster.sites), -1)
    blocks[pairs.up, pairs.momentum] = np.arange(len(pairs.size))
    ranges = (low_ranges(basis, particles, up - missing, k) for missing, k in np.ndindex(blocks.shape))
    ends = np.cumsum([end - begin for begin, end in ranges])
    return Rows(basis, pairs, ends, blocks, particles, up, weight_codes(space))


@cuda.jit
def list_rows(rows: Rows, momentum: int, offset: Array, table: Array) -> None:
    """Fill a table that has a column for each row."""
    for row in range(cuda.grid(1), table.shape[1], cuda.gridsize(1)):
        _list_row(rows, momentum, offset, row, table[:, row])


@cuda.jit(device=True)
def scatter_product(product: Product, x: Array, scale: float) -> None:
    """sums += scale * A^dagger V A x. The size of a block of threads must be a multiple of the lanes."""
    width, lanes = product.rows.pairs.first.shape[1], product.lanes
    row, lane = divmod(cuda.grid(1), lanes)
    values, places = cuda.local.array(GATHERED, x.dtype), cuda.local.array(GATHERED, np.uint32)
    while row < product.rows.ends[-1]:
        column = product.table[:, row if product.is_listed else cuda.grid(1)]
        if not product.is_listed:
            _list_row(product.rows, product.momentum, product.offset, row, column)
        block, end, first = np.int64(column[0]), 2 + np.int64(column[1]), 2
        while first < end:
            held = 0
            while held < GATHERED and first + held < end:
                entry = column[np.uint64(first + held)]
                factor = scale * product.amplitudes[term_of(entry)]
                value = x[np.uint64(np.int64(index_of(entry)) * lanes + lane)]
                values[np.uint64(held)] = complex(factor * value.real, factor * value.imag)
                places[np.uint64(held)] = np.int64(pair_of(entry)) * lanes
                held += 1
            n = 2
            while n < end:
                entry = column[np.uint64(n)]
                start = (block * width + np.int64(pair_of(entry))) * width * lanes + lane
                total = _row_times(product.matrices, start, places, values, held)
                at, factor = 2 * np.int64(index_of(entry)) * lanes + lane, product.amplitudes[term_of(entry)]
                cuda.atomic.add(product.sums, at, np.int64(factor * total.real))
                cuda.atomic.add(product.sums, at + lanes, np.int64(factor * total.imag))
                n += 1
            first += held
        row += cuda.gridsize(1) // lanes


@cuda.jit(device=True)
def take_sum(sums: Array, n: int, lane: int, lanes: int) -> complex:
    """Entry `n` of the scaled product, which is cleared for the next one."""
    at = 2 * n - lane
    total = complex(sums[at], sums[at + lanes])
    sums[at] = sums[at + lanes] = 0
    return total


@cuda.jit(device=True)
def _row_times(matrices: Array, start: int, places: Array, values: Array, held: int) -> complex:
    total, n = matrices[np.uint64(start + places[0])] * values[0], 1
    while n < held:
        total += matrices[np.uint64(start + places[np.uint64(n)])] * values[np.uint64(n)]
        n += 1
    return total


@cuda.jit(device=True)
def _list_row(rows: Rows, momentum: int, offset: Array, row: int, column: Array) -> None:
    block, high, low = _state_of(rows, row, momentum)
    pairs, pair, length = rows.pairs, 0, 0
    while block >= 0 and pair < pairs.size[np.uint64(block)]:
        place = np.uint64(block), np.uint64(pair)
        index, weight = add_pair(rows.basis, offset, high, low, pairs.first[place], pairs.second[place])
        if weight != 0:
            column[np.uint64(2 + length)] = entry_for(index, pair, pair * rows.codes + weight_code(weight))
            length += 1
        pair += 1
    column[0], column[1] = max(block, 0), length


@cuda.jit(device=True)
def _state_of(rows: Rows, row: int, momentum: int) -> tuple[int, int, int]:
    """The block of pairs that complete state number `row` to `momentum`, and the state's two halves."""
    span, last = 0, len(rows.ends) - 1
    while span < last:
        middle = (span + last) >> 1
        span, last = (span, middle) if rows.ends[np.uint64(middle)] > row else (middle + 1, last)
    charges, high = divmod(span, len(rows.basis.high_charges))
    up, rest = divmod(charges, rows.blocks.shape[1])
    _, end = low_range(rows.basis, high, rows.particles, rows.up - up, rest)
    return rows.blocks[up, rows.basis.subtract[momentum, rest]], high, end - (rows.ends[span] - row)
