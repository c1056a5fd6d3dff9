"""The Fourier series of d, in the basis in which its interpolation error is the same in all directions.

A linear map of positive determinant keeps the degree of d. Along a direction n, the harmonic a cos + b sin
strays from its bilinear interpolation by at most w |(n.a, n.b)|, where w = sum_i (2 pi R_i h_i)^2 / 8. With
s = |(a, b)|, Cauchy and Schwarz bound the sum over harmonics by sqrt(n.Q n), where

    Q = (sum w s) sum w (a a^T + b b^T) / s.

The map is the inverse of Q's Cholesky factor. Samples go `LANES` at a time, one in each SIMD lane.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numba import njit

from chernforge.arrays import Array, aligned_zeros
from chernforge.bands.invariants.compiled import inline
from chernforge.bands.invariants.harmonics import TO_PAULI, Family
from chernforge.bands.invariants.lanes import LANES, WIDTH, Real, constant
from chernforge.bands.invariants.two_band.first_mesh import first_shape
from chernforge.bands.invariants.two_band.points import dot
from chernforge.simd import copysign, load, sqrt, store

FLATTEST = 1e-4
"""This share of its trace is added to Q, so that no direction is stretched over a hundredfold."""
LEAST_ERROR = 1e-6
"""The error is at least this share of the summed |hoppings|. Even in the finest cell, a part in a thousand
of it then exceeds the rounding of the series."""
INFLATION = 1.002

# Seen along a generic ray, the symmetry of a model puts no crossing on an edge.
_TURN = np.linalg.qr(np.sin(np.arange(1, 10) ** 2).reshape(3, 3)).Q
_ROTATION = _TURN * np.linalg.det(_TURN)


def series_of(family: Family, columns: Array, samples: range) -> tuple[Array, Array]:
    """For some `samples` of the coefficients `columns`, (terms, samples): the series and its error.

    The series is (groups, cells, 6, LANES), the cosine and then the sine term of each cell, and its moduli
    sum to 1. The error, (groups, LANES), is that of a cell of the first mesh.
    """
    groups = -(-len(samples) // LANES)
    series, error = aligned_zeros((groups, len(family.cells), 6, LANES), float), np.empty((groups, LANES))
    _fill(columns, samples.start, *_tables(family), series, error)
    return series, error


@lru_cache(maxsize=8)
def _tables(family: Family) -> tuple[Array, Array, Array, Array, Array]:
    """The sparse map from the coefficients' parts to the series, each part's weight, and each cell's w."""
    values = family.weight[:, None] * np.array([1, 1j])
    values = np.where(family.conjugated[:, None], values.conj(), values)
    to_d = TO_PAULI.reshape(4, 2, 2, 4)[..., 1:].reshape(4, 2, 6)
    factors = values.view(float).reshape(-1, 2, 2) @ to_d[family.slot % 4]
    factors[family.slot < 4, :, 3:] = 0
    link, part, component = np.nonzero(factors)
    sources, targets = 2 * family.term[link] + part, 6 * (family.slot[link] // 4) + component
    weights = np.bincount(family.term, np.abs(family.weight), family.terms).astype(float)
    bends = ((2 * np.pi * family.cells / first_shape(family)) ** 2).sum(axis=1) / 8
    return sources, targets, factors[link, part, component], weights, bends


@njit(cache=True, nogil=True, error_model="numpy")
def _fill(
    columns: Array,
    start: int,
    sources: Array,
    targets: Array,
    factors: Array,
    weights: Array,
    bends: Array,
    series: Array,
    error: Array,
) -> None:
    parts = np.empty((len(columns), 2, LANES))
    for group in range(len(series)):
        own, mass = series[group], constant(1e-300)
        for term in range(len(columns)):
            for lane in range(LANES):
                value = columns[term, min(start + group * LANES + lane, columns.shape[1] - 1)]
                parts[term, 0, lane], parts[term, 1, lane] = value.real, value.imag
        for n in range(2 * len(columns)):
            mass = mass + _modulus(_get(parts, n)) * constant(weights[n >> 1])
        scale = constant(1.0) / mass
        for n in range(len(factors)):
            addend = _get(parts, sources[n]) * scale * constant(factors[n])
            store(own, targets[n] * LANES, _get(own, targets[n]) + addend)
        scale = constant(1.0) / (_map(own, _error_form(own, bends)) + constant(1.0))
        for n in range(6 * len(bends)):
            store(own, n * LANES, _get(own, n) * scale)
        store(error, group * LANES, scale * constant(INFLATION))


@inline
def _error_form(series: Array, bends: Array) -> Any:
    """Q, as its entries xx, yy, zz, xy, xz and yz."""
    total = xx = yy = zz = xy = xz = yz = constant(0.0)
    for r in range(1, len(bends)):
        a, b = _vector(series, 2 * r), _vector(series, 2 * r + 1)
        size = sqrt(dot(a, a) + dot(b, b) + constant(1e-200))
        total, weight = total + constant(bends[r]) * size, constant(bends[r]) / size
        xx, xy = xx + weight * (a[0] * a[0] + b[0] * b[0]), xy + weight * (a[0] * a[1] + b[0] * b[1])
        yy, xz = yy + weight * (a[1] * a[1] + b[1] * b[1]), xz + weight * (a[0] * a[2] + b[0] * b[2])
        zz, yz = zz + weight * (a[2] * a[2] + b[2] * b[2]), yz + weight * (a[1] * a[2] + b[1] * b[2])
    floor = constant(FLATTEST) * total * total + constant(LEAST_ERROR**2)
    return total * xx + floor, total * yy + floor, total * zz + floor, total * xy, total * xz, total * yz


@inline
def _map(series: Array, form: Any) -> Real:
    """Apply the inverse Cholesky factor of `form`, and then the rotation; return the summed moduli."""
    (xx, yy, zz, xy, xz, yz), one = form, constant(1.0)
    first = one / sqrt(xx)
    yx, zx = xy * first, xz * first
    second = one / sqrt(yy - yx * yx)
    zy = (yz - zx * yx) * second
    third, norm = one / sqrt(zz - zx * zx - zy * zy), constant(0.0)
    for n in range(2 * len(series)):
        x, y, z = _vector(series, n)
        x = x * first
        y = (y - yx * x) * second
        z = (z - zx * x - zy * y) * third
        for i in range(3):
            turned = (
                x * constant(_ROTATION[i, 0]) + y * constant(_ROTATION[i, 1]) + z * constant(_ROTATION[i, 2])
            )
            store(series, (3 * n + i) * LANES, turned)
            norm = norm + _modulus(turned)
    return norm


@inline
def _get(array: Array, n: int) -> Real:
    return load(array, n * LANES, WIDTH)


@inline
def _vector(series: Array, n: int) -> Any:
    return _get(series, 3 * n), _get(series, 3 * n + 1), _get(series, 3 * n + 2)


@inline
def _modulus(number: Real) -> Real:
    return copysign(number, constant(1.0))
