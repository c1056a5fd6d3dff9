"""Factorization of indefinite Hermitian band matrices, which also counts their negative eigenvalues.

A matrix is held by columns, band[c, r - c] = H[r, c] for r >= c, and has an even size. No entry of the
columns up to c lies below the row reach[c].
"""

import numpy as np
from numba import njit

from chernforge.arrays import Array

kernel = njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "arcp"}, error_model="numpy")


@kernel
def assemble(values: Array, rows: Array, columns: Array, place: Array, size: int) -> tuple[Array, Array]:
    """The band and reach of H[place[rows], place[columns]] = values; a place of -1 drops the entry.

    An odd size is padded with one isolated level above all others.
    """
    padded = size + size % 2
    reach = np.arange(padded) | 1
    for entry in range(len(values)):
        row, column = place[rows[entry]], place[columns[entry]]
        first = min(row, column)
        if first >= 0:
            reach[first & ~1] = max(reach[first & ~1], max(row, column) | 1)
    width = 2
    for column in range(padded):
        reach[column] = max(reach[column], reach[max(column - 1, 0)])
        width = max(width, reach[column] - column + 1)
    band = np.zeros((padded, width), dtype=np.complex128)
    ceiling = 1.0
    for entry in range(len(values)):
        row, column, value = place[rows[entry]], place[columns[entry]], values[entry]
        if min(row, column) >= 0:
            band[min(row, column), abs(row - column)] += value if row >= column else value.conjugate()
            ceiling += abs(value.real) + abs(value.imag)
    if padded > size:
        band[size, 0] = ceiling
    return band, reach


@kernel
def factorize(band: Array, reach: Array, shift: float, factors: Array) -> int:
    """Write H - shift = L D L^dagger into `factors`, and return how many eigenvalues lie below the shift.

    D has 2x2 blocks, which keeps Dirac Hamiltonians stable without the pivoting that would widen the
    band. `factors` holds L, and the inverse of D in the place of each block.
    """
    size, width = band.shape
    for column in range(size):
        for offset in range(width):
            factors[column, offset] = band[column, offset]
    conjugates = np.empty((2, width), dtype=np.complex128)
    below = 0
    for pivot in range(0, size, 2):
        a, b, c = factors[pivot, 0].real - shift, factors[pivot, 1], factors[pivot + 1, 0].real - shift
        determinant = a * c - (b.real**2 + b.imag**2)
        below += 1 if determinant < 0 else 2 if a < 0 else 0
        a, b, c = c / determinant, b * (-1 / determinant), a / determinant
        factors[pivot, 0], factors[pivot, 1], factors[pivot + 1, 0] = a, b, c
        height = reach[pivot] - pivot - 1
        first, second = factors[pivot, 2:], factors[pivot + 1, 1:]
        for row in range(height):
            x, y = first[row], second[row]
            conjugates[0, row], conjugates[1, row] = x.conjugate(), y.conjugate()
            first[row], second[row] = x * a + y * b, x * b.conjugate() + y * c
        for column in range(height):
            x, y = conjugates[0, column], conjugates[1, column]
            target, start = np.uint64(pivot + 2 + column), np.uint64(column)
            for row in range(np.uint64(height - column)):
                factors[target, row] -= first[start + row] * x + second[start + row] * y
    return below


@kernel
def solve(factors: Array, reach: Array, vector: Array) -> None:
    """Replace `vector` by (H - shift)^-1 times it."""
    one, two = np.uint64(1), np.uint64(2)
    for column in range(0, len(vector), 2):
        pivot = np.uint64(column)
        x, y = vector[pivot], vector[pivot + one]
        for row in range(two, np.uint64(reach[column] - column + 1)):
            vector[pivot + row] -= factors[pivot, row] * x + factors[pivot + one, row - one] * y
        a, b, c = factors[pivot, 0].real, factors[pivot, 1], factors[pivot + one, 0].real
        vector[pivot], vector[pivot + one] = a * x + b.conjugate() * y, b * x + c * y
    for column in range(len(vector) - 2, -1, -2):
        pivot = np.uint64(column)
        x = y = 0j
        for row in range(two, np.uint64(reach[column] - column + 1)):
            x += factors[pivot, row].conjugate() * vector[pivot + row]
            y += factors[pivot + one, row - one].conjugate() * vector[pivot + row]
        vector[pivot] -= x
        vector[pivot + one] -= y


@kernel
def residual(band: Array, reach: Array, vector: Array, energy: float) -> float:
    """|H vector - energy vector|"""
    product = np.zeros(len(vector), dtype=np.complex128)
    squares = 0.0
    for column in range(len(vector)):
        total = product[column] + (band[column, 0] - energy) * vector[column]
        for offset in range(1, reach[column] - column + 1):
            product[column + offset] += band[column, offset] * vector[column]
            total += band[column, offset].conjugate() * vector[column + offset]
        squares += total.real**2 + total.imag**2
    return np.sqrt(squares)
