"""out += H x, with H = sum_Q A_Q^dagger V_Q A_Q, and the vector algebra of the eigensolver.

Vectors arrive as flat real views. Each row of a table gathers its few amplitudes, multiplies them by the
small matrix V_Q and scatters the result to the same places.
"""

import numpy as np
from numba import njit

from chernforge.arrays import Array
from chernforge.manybody.simd import load, splat, store, times_i, unweave, weave, width

LANES = 8
STRIDE = 2 * LANES
_COMPLEX, _REALS, _ROW = width(2), width(LANES), width(STRIDE)


@njit(cache=True, nogil=True)
def apply_one(
    groups: Array,
    entries: Array,
    amplitudes: Array,
    columns: Array,
    x: Array,
    out: Array,
    tile: tuple[int, ...],
) -> None:
    """One Hamiltonian, with SIMD across pairs. columns[block, pair] is a column of V, in whole tiles."""
    pairs, height = columns.shape[1:]
    products = np.empty(height, dtype=x.dtype)
    zero = splat(amplitudes[0], tile)
    first = np.uint64(0)
    for group in range(len(groups)):
        block, length = groups[group, 0], np.uint64(groups[group, 1])
        for _ in range(groups[group, 2] if length else 0):
            stop = first + length
            top, reach = 0, 2 * np.int64(entries[stop - np.uint64(1)].pair)
            while top <= reach:
                by_real = by_imaginary = zero
                for n in range(first, stop):
                    entry = entries[n]
                    at, amplitude = np.uint64(2 * np.int64(entry.index)), amplitudes[entry.amplitude]
                    column = load(columns, (block * pairs + entry.pair) * height + top, tile)
                    by_real = by_real + column * splat(amplitude * x[at], tile)
                    by_imaginary = by_imaginary + column * splat(amplitude * x[at + np.uint64(1)], tile)
                store(products, top, by_real + times_i(by_imaginary))
                top += len(tile)
            for n in range(first, stop):
                entry = entries[n]
                at = 2 * np.int64(entry.index)
                term = load(products, 2 * entry.pair, _COMPLEX) * splat(amplitudes[entry.amplitude], _COMPLEX)
                store(out, at, load(out, at, _COMPLEX) + term)
            first = stop


@njit(cache=True, nogil=True)
def apply_lanes(
    groups: Array, entries: Array, amplitudes: Array, matrices: Array, x: Array, out: Array
) -> None:
    """LANES Hamiltonians, with SIMD across them. matrices is (blocks, pairs, pairs, re | im, LANES)."""
    pairs = matrices.shape[1]
    spare = np.empty((pairs + 1) * STRIDE, dtype=x.dtype)
    gathered = spare[-spare.ctypes.data % 64 // spare.itemsize :]
    zero = splat(amplitudes[0], _REALS)
    first = np.uint64(0)
    for group in range(len(groups)):
        block, length = groups[group, 0], np.uint64(groups[group, 1])
        for _ in range(groups[group, 2] if length else 0):
            stop = first + length
            for n in range(first, stop):
                entry = entries[n]
                value = load(x, STRIDE * entry.index, _ROW) * splat(amplitudes[entry.amplitude], _ROW)
                store(gathered, STRIDE * entry.pair, unweave(value))
            for n in range(first, stop):
                entry = entries[n]
                row = (block * pairs + entry.pair) * pairs * STRIDE
                re_re = re_im = im_re = im_im = zero
                for m in range(first, stop):
                    at = STRIDE * entries[m].pair
                    v_re, v_im = load(matrices, row + at, _REALS), load(matrices, row + at + LANES, _REALS)
                    x_re, x_im = load(gathered, at, _REALS), load(gathered, at + LANES, _REALS)
                    re_re, re_im = re_re + v_re * x_re, re_im + v_re * x_im
                    im_re, im_im = im_re + v_im * x_re, im_im + v_im * x_im
                term = weave(re_re - im_im, re_im + im_re) * splat(amplitudes[entry.amplitude], _ROW)
                store(out, STRIDE * entry.index, load(out, STRIDE * entry.index, _ROW) + term)
            first = stop


@njit(cache=True, nogil=True)
def combine(out: Array, a: Array, x: Array, b: Array, y: Array) -> None:
    """out = a x + b y, with real a and b for each lane."""
    factors = np.empty(2 * STRIDE, dtype=x.dtype)
    for n in range(STRIDE):
        factors[n], factors[STRIDE + n] = a[n // 2 % len(a)], b[n // 2 % len(b)]
    first, second = load(factors, 0, _ROW), load(factors, STRIDE, _ROW)
    for at in range(0, len(x), STRIDE):
        store(out, at, first * load(x, at, _ROW) + second * load(y, at, _ROW))


@njit(cache=True, nogil=True)
def dot(x: Array, y: Array, lanes: int) -> Array:
    """Re <x|y> for each lane. Short partial sums keep single precision from drifting."""
    totals, partial = np.zeros(lanes), np.zeros(2 * STRIDE, dtype=x.dtype)
    for start in range(0, len(x), 256 * STRIDE):
        sums = load(partial, STRIDE, _ROW)
        for at in range(start, min(start + 256 * STRIDE, len(x)), STRIDE):
            sums = sums + load(x, at, _ROW) * load(y, at, _ROW)
        store(partial, 0, sums)
        for n in range(STRIDE):
            totals[n // 2 % lanes] += partial[n]
    return totals
