"""H x without tables, and the vector algebra of the eigensolver, as CUDA kernels.

A block of vectors is a flat complex array (states, lanes). No result depends on the order in which threads
run, since a Lanczos recurrence that is run again must round the same way. Atomic sums are therefore
integers in fixed point, whose addition is associative.
"""

import numpy as np
from numba import cuda

from chernforge.arrays import Array
from chernforge.manybody.basis import Basis, add_pair, low_range
from chernforge.manybody.space import Pairs
from chernforge.manybody.table import weight_code

GATHERED = 32
"""The most amplitudes that a thread holds. A state that takes more pairs goes through them in turns."""


@cuda.jit(cache=True)
def scatter_products(
    basis: Basis,
    pairs: Pairs,
    offset: Array,
    totals: tuple[int, int, int],
    amplitudes: Array,
    matrices: Array,
    x: Array,
    scales: Array,
    sums: Array,
) -> None:
    """sums (re | im, states * lanes) += scales[lane] * A^dagger V A x.

    V is `matrices`, (blocks, pairs, pairs, lanes). A block of threads takes the (N-2)-particle states of one
    block of pairs and one high configuration, and each of its threads one state in one lane.
    """
    count, up, momentum = totals
    highs, lanes = len(offset), len(scales)
    values, columns = cuda.local.array(GATHERED, x.dtype), cuda.local.array(GATHERED, np.int32)
    for task in range(cuda.blockIdx.x, len(pairs.size) * highs, cuda.gridDim.x):
        high, block = divmod(task, len(pairs.size))
        rest, size = basis.subtract[momentum, pairs.momentum[block]], pairs.size[block]
        begin, end = low_range(basis, high, count - 2, up - pairs.up[block], rest)
        for item in range(begin * lanes + cuda.threadIdx.x, end * lanes, cuda.blockDim.x):
            low, lane = divmod(item, lanes)
            state, held = (basis, pairs, offset, block, high, low), 0
            for pair in range(size):
                index, amplitude = _with_pair(state, pair, amplitudes)
                if amplitude != 0:
                    values[held], columns[held] = amplitude * x[index * lanes + lane], pair
                    held += 1
                if held == GATHERED or (held > 0 and pair == size - 1):
                    _scatter(state, amplitudes, matrices, values, columns, held, scales, lane, sums)
                    held = 0


@cuda.jit(device=True)
def _with_pair(state: tuple, pair: int, amplitudes: Array) -> tuple[int, float]:
    """The index and the amplitude of an (N-2)-particle state with one pair added."""
    basis, pairs, offset, block, high, low = state
    index, weight = add_pair(basis, offset, high, low, pairs.first[block, pair], pairs.second[block, pair])
    return index, amplitudes[weight_code(weight)]


@cuda.jit(device=True)
def _scatter(
    state: tuple,
    amplitudes: Array,
    matrices: Array,
    values: Array,
    columns: Array,
    held: int,
    scales: Array,
    lane: int,
    sums: Array,
) -> None:
    pairs, block = state[1], state[3]
    for pair in range(pairs.size[block]):
        index, amplitude = _with_pair(state, pair, amplitudes)
        if amplitude != 0:
            total = matrices[block, pair, columns[0], lane] * values[0]
            for n in range(1, held):
                total += matrices[block, pair, columns[n], lane] * values[n]
            at, factor = index * len(scales) + lane, amplitude * scales[lane]
            cuda.atomic.add(sums, (0, at), np.int64(factor * total.real))
            cuda.atomic.add(sums, (1, at), np.int64(factor * total.imag))


@cuda.jit(cache=True)
def collect_products(sums: Array, scales: Array, out: Array) -> None:
    """Add the sums of `scatter_products` to `out`, and clear them."""
    for n in range(cuda.grid(1), len(out), cuda.gridsize(1)):
        scale = scales[n % len(scales)]
        out[n] += complex(sums[0, n] / scale, sums[1, n] / scale)
        sums[0, n] = sums[1, n] = 0


@cuda.jit(cache=True)
def combine(factors: Array, x: Array, y: Array, out: Array) -> None:
    """out = a x + b y, with real factors (a | b, lanes).

    `out` may be x or y. It comes last because the simulator copies the arguments back in order.
    """
    for n in range(cuda.grid(1), len(out), cuda.gridsize(1)):
        lane = n % factors.shape[1]
        out[n] = factors[0, lane] * x[n] + factors[1, lane] * y[n]


@cuda.jit(cache=True)
def partial_dots(x: Array, y: Array, shares: Array) -> None:
    """Re <x|y> in double precision, as `shares` whose number is a multiple of the lanes."""
    for share in range(cuda.grid(1), len(shares), cuda.gridsize(1)):
        total = 0.0
        for n in range(share, len(x), len(shares)):
            total += np.float64(x[n].real) * y[n].real + np.float64(x[n].imag) * y[n].imag
        shares[share] = total
