"""The Lanczos recurrence as CUDA kernels. One launch makes several steps, as a launch costs more than one.

A block of threads holds a power of two of them for each lane, and a thread always takes the same entries of
a vector. So only products and inner products make the threads wait for each other.
"""

import math

import numpy as np
from numba import cuda

from chernforge.arrays import Array
from chernforge.cuda_runtime import MOST_THREADS
from chernforge.manybody.cuda_product import Product, scatter_product, take_sum
from chernforge.manybody.operator import LEAST_NORM


@cuda.jit
def recur(
    product: Product,
    scales: Array,
    shares: Array,
    first: int,
    previous: Array,
    current: Array,
    page: Array,
    excluded: Array,
    coefficients: Array,
) -> None:
    """`Operator.recur`, with `coefficients` as (alpha | norm, 2 + len(page), lanes) from step `first` - 2 on.

    `scales` are the fixed-point factors for vectors of norm 1, and `shares` is room for the inner products.
    """
    lanes = len(scales)
    lane, start, stride = cuda.threadIdx.x % lanes, cuda.grid(1), cuda.gridsize(1)
    earlier, norm = coefficients[1, 0, lane], coefficients[1, 1, lane]
    # In Numba's simulator, the first use of shared memory can give each thread an array of its own.
    _total(0.0, shares[0])
    for row in range(len(page)):
        following, alpha = page[row], 0.0
        if first + row > 0:
            scale = product.amplitudes.dtype.type(scales[lane] / norm)
            scatter_product(product, current, scale)
            cuda.cg.this_grid().sync()
            coupling, share = -(norm**2) / earlier if first + row > 1 else 0.0, 0.0
            for n in range(start, len(following), stride):
                following[n] = coupling * previous[n] + take_sum(product.sums, n, lane, lanes) * (1.0 / scale)
                share += _real_product(current[n], following[n])
            alpha = _total(share, shares[0]) / norm**2
            for n in range(start, len(following), stride):
                following[n] = (following[n] - alpha * current[n]) * (1 / norm)
        # Two sets of shares take turns, as a fast thread writes one while a slow one still reads the other.
        for other in range(len(excluded)):
            overlap = _total(_share(excluded[other], following), shares[1 - other % 2])
            for n in range(start, len(following), stride):
                following[n] -= overlap * excluded[other, n]
        earlier, norm = norm, max(math.sqrt(_total(_share(following, following), shares[1])), LEAST_NORM)
        if start < lanes:
            coefficients[0, row + 2, lane], coefficients[1, row + 2, lane] = alpha, norm
        previous, current = current, following


@cuda.jit
def add_up(weights: Array, page: Array, totals: Array) -> None:
    """`Operator.add_up`."""
    for n in range(cuda.grid(1), totals.shape[1], cuda.gridsize(1)):
        lane = n % weights.shape[2]
        for level in range(len(totals)):
            total = 0j
            for row in range(len(weights)):
                total += weights[row, level, lane] * page[row, n]
            totals[level, n] += total


@cuda.jit(device=True)
def _real_product(x: complex, y: complex) -> float:
    return np.float64(x.real) * y.real + np.float64(x.imag) * y.imag


@cuda.jit(device=True)
def _share(x: Array, y: Array) -> float:
    """This thread's part of Re <x|y>."""
    share = 0.0
    for n in range(cuda.grid(1), len(x), cuda.gridsize(1)):
        share += _real_product(x[n], y[n])
    return share


@cuda.jit(device=True)
def _total(share: float, shares: Array) -> float:
    """The sum of `share` over all threads of this lane, in a fixed order. `shares` is (blocks, lanes)."""
    lanes = shares.shape[1]
    place, lane = divmod(cuda.threadIdx.x, lanes)
    share = _total_in_block(share, lanes)
    if place == 0:
        shares[cuda.blockIdx.x, lane] = share
    cuda.cg.this_grid().sync()
    share = 0.0
    for block in range(place, cuda.gridDim.x, cuda.blockDim.x // lanes):
        share += shares[block, lane]
    return _total_in_block(share, lanes)


@cuda.jit(device=True)
def _total_in_block(share: float, lanes: int) -> float:
    """Only `_total` may call this, since Numba would define the shared array again for a second caller."""
    shared, thread, half = cuda.shared.array(MOST_THREADS, np.float64), cuda.threadIdx.x, cuda.blockDim.x // 2
    cuda.syncthreads()
    shared[thread] = share
    cuda.syncthreads()
    while half >= lanes:
        if thread < half:
            shared[thread] += shared[thread + half]
        cuda.syncthreads()
        half //= 2
    return shared[thread % lanes]
