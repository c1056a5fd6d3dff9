"""The Chern number of the lower band is the degree of d, a signed count of ray crossings.

A cell of the zone is settled when d at its four corners clears a plane through the origin by more than the
error of bilinear interpolation, for then d stays on that side throughout. Other cells are quartered. The
settled cells, with a sliver triangle for each bisected edge, form a closed surface of the same degree as d.
"""

from functools import lru_cache

import numpy as np
from numba import njit

from chernforge.arrays import Array
from chernforge.bands.invariants.compiled import inline
from chernforge.bands.invariants.harmonics import TO_PAULI, Family
from chernforge.bands.invariants.two_band.cells import (
    FINEST,
    ROUNDING,
    normalise,
    quarter,
    settle,
    unit_circle,
)
from chernforge.bands.invariants.two_band.first_mesh import busy_cells, fill_mesh, mesh_waves
from chernforge.bands.invariants.two_band.points import Point

MOST_SPLITS = 3000
SINGLE_ROUNDING = 2e-7
"""For each harmonic, a bound on the rounding of the first mesh, which is held in single precision."""
CANCELLED = 1e-6
BLOCK = 2**16


def degrees(family: Family, coefficients: Array) -> tuple[Array, Array, Array]:
    """The degree of d for each sample, whether it is proved, and if not where the proof got stuck."""
    waves, shape = _tables(family)[1], first_shape(family)
    count, step = len(coefficients), max(1, BLOCK // (family.entries + family.terms))
    degree, proved, stuck = np.empty(count, np.int64), np.empty(count, np.bool_), np.zeros((count, 2))
    for start in range(0, count, step):
        part = slice(start, start + step)
        series = series_of(family, coefficients[part])
        _prove(series, family.cells, waves, shape, unit_circle(), degree[part], proved[part], stuck[part])
    return degree, proved, stuck / FINEST


def series_of(family: Family, coefficients: Array) -> Array:
    """The cosine and sine terms of d, (samples, 6 cells).

    Where they are what is left of a cancellation they are zero, which leaves the sample to the general proof.
    """
    to_series, block = _tables(family)[0], np.ascontiguousarray(coefficients)
    series = _series(family, block) if to_series is None else block.view(float) @ to_series
    weights = np.bincount(family.term, np.abs(family.weight), family.terms).repeat(2)
    series[np.abs(series) @ np.ones(series.shape[1]) < CANCELLED * (np.abs(block.view(float)) @ weights)] = 0
    return series


def first_shape(family: Family) -> tuple[int, int]:
    """The columns and rows of the first mesh."""
    columns, rows = (2 ** round(np.log2(np.clip(14 * reach, 4, 64))) for reach in family.reach)
    return columns, rows


def _series(family: Family, coefficients: Array) -> Array:
    pauli = (family.matrices(coefficients).view(float).reshape(-1, 8) @ TO_PAULI).reshape(-1, 4)
    # Seen along a generic ray, the symmetry of a model puts no crossing on an edge.
    rotation = np.linalg.qr(np.sin(np.arange(1, 10) ** 2).reshape(3, 3)).Q
    d = pauli[:, 1:] @ rotation * np.linalg.det(rotation)
    return d.reshape(len(coefficients), 6 * len(family.cells))


@lru_cache(maxsize=8)
def _tables(family: Family) -> tuple[Array | None, Array]:
    """`_series` as a real matrix, if that is small, and the waves of the first mesh."""
    is_small = family.terms * (family.entries + family.terms) <= BLOCK
    to_series = _series(family, np.eye(2 * family.terms).view(complex)) if is_small else None
    return to_series, mesh_waves(family.cells, *first_shape(family))


@njit(cache=True, nogil=True)
def _prove(
    series: Array,
    cells: Array,
    waves: Array,
    shape: tuple[int, int],
    circle: Array,
    degree: Array,
    proved: Array,
    stuck: Array,
) -> None:
    (columns, rows), points = shape, waves.shape[2]
    width, height = FINEST // columns, FINEST // rows
    terms, rounded = np.empty((len(cells), 6)), np.empty((len(cells), 6), np.float32)
    mesh, score = np.empty((3, points), np.float32), np.empty(points, np.float32)
    busy, coarse = np.empty(points, np.int64), SINGLE_ROUNDING * (len(cells) + 8)
    stack = np.empty((points + 64, 4, 3)), np.empty((points + 64, 3), np.int64)
    for sample in range(len(series)):
        error = normalise(series, sample, cells, width, height, terms)
        for r, n in np.ndindex(terms.shape):
            rounded[r, n] = terms[r, n]
        fill_mesh(rounded, waves, mesh)
        tally = (0, 0, 0)
        for cell in range(busy_cells(mesh, columns, rows, error + 2 * coarse, score, busy)):
            p, q = busy[cell], busy[cell] + columns + 1
            row, column = divmod(p, columns + 1)
            quad = (_at(mesh, p), _at(mesh, p + 1), _at(mesh, q), _at(mesh, q + 1))
            tally = settle(quad, error + coarse, (column * width, row * height, 0), stack, tally)
        for _ in range(MOST_SPLITS):
            if tally[2] == 0:
                break
            x, y, depth = stack[1][tally[2] - 1, 0], stack[1][tally[2] - 1, 1], stack[1][tally[2] - 1, 2] + 1
            dx, dy = width >> depth, height >> depth
            stuck[sample, 0], stuck[sample, 1] = x + dx, y + dy
            if dx == 0 or dy == 0:
                break
            touches_mesh = (x + 2 * dx) & (width - 1) <= 2 * dx and (y + 2 * dy) & (height - 1) <= 2 * dy
            finer = error / (1 << 2 * depth) + (coarse if touches_mesh else ROUNDING)
            tally = quarter(terms, cells, circle, (x, y, depth), dx, dy, finer, stack, tally)
        # The opposite ray must give the same degree, which it would not after a tie in rounding.
        degree[sample], proved[sample] = tally[0], tally[2] == 0 and tally[0] == -tally[1]


@inline
def _at(mesh: Array, point: int) -> Point:
    return np.float64(mesh[0, point]), np.float64(mesh[1, point]), np.float64(mesh[2, point])
