"""out += H x, with H = sum_Q A_Q^dagger V_Q A_Q, and the vector algebra of the eigensolver.

Vectors are flat real arrays (states, re | im, lanes). Each row of a table gathers its few amplitudes,
multiplies them by the small matrix V_Q and scatters the result to the same places.
"""

from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

from chernforge.arrays import Array
from chernforge.simd import following, load, prefetch, splat, store, weave, width

LANES = 8
STRIDE = 2 * LANES
_CACHED_BYTES = 2**21
_COMPLEX, _REALS, _ROW = width(2), width(LANES), width(STRIDE)
# Unsigned indices spare Numba its check for negative ones.
_ZERO, _ONE, _TWO, _AHEAD = np.array([0, 1, 2, 16], dtype=np.uint64)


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
    """One Hamiltonian, with SIMD across pairs. columns is (blocks, tiles, pairs, re | im, len(tile))."""
    size, is_far = len(tile), x.nbytes > _CACHED_BYTES
    products = _aligned(2 * columns.shape[1] * size, x)
    first = _ZERO
    for group in range(len(groups)):
        matrix, length = columns[groups[group, 0]], np.uint64(groups[group, 1])
        for _ in range(groups[group, 2] if length else 0):
            stop = first + length
            if is_far:
                _fetch_ahead(entries, first, stop, x, out)
            store(products, 0, _tile_product(entries, first, stop, amplitudes, matrix[0], x, tile))
            if len(matrix) > 1:
                for part in range(1, entries[stop - _ONE].pair // size + 1):
                    product = _tile_product(entries, first, stop, amplitudes, matrix[part], x, tile)
                    store(products, 2 * part * size, product)
            while True:
                entry = entries[first]
                term = load(products, 2 * entry.pair, _COMPLEX) * splat(amplitudes[entry.amplitude], _COMPLEX)
                store(out, 2 * entry.index, load(out, 2 * entry.index, _COMPLEX) + term)
                first = following(first)
                if first == stop:
                    break


@register_jitable(forceinline=True)
def _tile_product(
    entries: Array, n: int, stop: int, amplitudes: Array, columns: Array, x: Array, tile: Any
) -> Any:
    real = imaginary = splat(amplitudes[0], tile)
    while True:  # No row is empty.
        entry = entries[n]
        at, amplitude, column = _TWO * entry.index, amplitudes[entry.amplitude], 2 * len(tile) * entry.pair
        x_re, x_im = splat(amplitude * x[at], tile), splat(amplitude * x[at + _ONE], tile)
        v_re, v_im = load(columns, column, tile), load(columns, column + len(tile), tile)
        real, imaginary = real + v_re * x_re - v_im * x_im, imaginary + v_re * x_im + v_im * x_re
        n = following(n)
        if n == stop:
            break
    return weave(real, imaginary)


@register_jitable(forceinline=True)
def _fetch_ahead(entries: Array, n: int, stop: int, x: Array, out: Array) -> None:
    while n < stop:
        at = 2 * entries[min(n + _AHEAD, np.uint64(len(entries) - 1))].index
        prefetch(x, at)
        prefetch(out, at)
        n = following(n)


@njit(cache=True, nogil=True)
def apply_lanes(
    groups: Array, entries: Array, amplitudes: Array, matrices: Array, x: Array, out: Array
) -> None:
    """LANES Hamiltonians, with SIMD across them. matrices is (blocks, pairs, pairs, re | im, LANES)."""
    pairs = matrices.shape[1]
    gathered = _aligned(pairs * STRIDE, x)
    zero = splat(amplitudes[0], _REALS)
    first, last = _ZERO, np.uint64(len(entries) - 1)
    for group in range(len(groups)):
        block, length = groups[group, 0], np.uint64(groups[group, 1])
        for _ in range(groups[group, 2] if length else 0):
            stop = first + length
            n = first
            while n < stop:
                entry = entries[n]
                prefetch(out, STRIDE * entry.index)
                prefetch(x, STRIDE * entries[min(n + _AHEAD, last)].index)
                scaled = load(x, STRIDE * entry.index, _ROW) * splat(amplitudes[entry.amplitude], _ROW)
                store(gathered, STRIDE * entry.pair, scaled)
                n = following(n)
            # Two rows of V at a time share the loads of x.
            n = first
            while n < stop:
                upper, lower = entries[n], entries[min(n + _ONE, stop - _ONE)]
                upper_row, lower_row = matrices[block, upper.pair], matrices[block, lower.pair]
                upper_sums = lower_sums = (zero, zero, zero, zero)
                m = first
                while m < stop:
                    at = STRIDE * entries[m].pair
                    value = _complex_at(gathered, at)
                    upper_sums = _add_product(upper_sums, _complex_at(upper_row, at), value)
                    lower_sums = _add_product(lower_sums, _complex_at(lower_row, at), value)
                    m = following(m)
                _scatter(out, STRIDE * upper.index, upper_sums, amplitudes[upper.amplitude])
                if n + _ONE < stop:
                    _scatter(out, STRIDE * lower.index, lower_sums, amplitudes[lower.amplitude])
                n += _TWO
            first = stop


@register_jitable
def _complex_at(array: Array, at: int) -> Any:
    return load(array, at, _REALS), load(array, at + LANES, _REALS)


@register_jitable
def _add_product(sums: Any, v: Any, x: Any) -> Any:
    """The four real products of two complex numbers are summed apart, so that none waits for another."""
    return sums[0] + v[0] * x[0], sums[1] + v[0] * x[1], sums[2] + v[1] * x[0], sums[3] + v[1] * x[1]


@register_jitable
def _scatter(out: Array, at: int, sums: Any, amplitude: float) -> None:
    (real, imaginary), factor = _complex_at(out, at), splat(amplitude, _REALS)
    store(out, at, real + (sums[0] - sums[3]) * factor)
    store(out, at + LANES, imaginary + (sums[1] + sums[2]) * factor)


@register_jitable
def _aligned(size: int, like: Array) -> Array:
    spare = np.empty(size + STRIDE, dtype=like.dtype)
    return spare[-spare.ctypes.data % 64 // spare.itemsize :]


@njit(cache=True, nogil=True)
def combine(out: Array, a: Array, x: Array, b: Array, y: Array) -> None:
    """out = a x + b y, with real a and b for each lane."""
    factors = np.empty(2 * STRIDE, dtype=x.dtype)
    for n in range(STRIDE):
        factors[n], factors[STRIDE + n] = a[n % len(a)], b[n % len(b)]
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
            totals[n % lanes] += partial[n]
    return totals
