"""The Chern number of the lower band is the degree of d, a signed count of ray crossings.

A cell of the zone is settled when d at its four corners clears a plane through the origin by more than the
error of bilinear interpolation, for then d stays on that side throughout. Other cells are quartered. The
settled cells, with a sliver triangle for each bisected edge, form a closed surface of the same degree as d.
"""

from functools import lru_cache

import numpy as np
from numba import njit

from chernforge.arrays import Array
from chernforge.bands.invariants.compiled import inline, inline_fast
from chernforge.bands.invariants.harmonics import TO_PAULI, Family
from chernforge.bands.invariants.two_band.first_mesh import busy_cells, fill_mesh, mesh_waves
from chernforge.bands.invariants.two_band.points import Point, Quad, cross, crossing, dot, minus, total

FINEST = 4096
"""Corners lie on a mesh of this many steps a side. Samples that need more go on to the general proof."""
MOST_SPLITS = 3000
ROUNDING = 1e-12
SINGLE_ROUNDING = 2e-7
"""For each harmonic, a bound on the rounding of the first mesh, which is held in single precision."""
SPOILT = 2**40
"""Added to one count when rounding hides which ray a sliver meets, so that the two disagree."""
BLOCK = 2**16

Tally = tuple[int, int, int]
"""The turns about the ray, those about its opposite, and the number of cells on the stack."""
Place = tuple[int, int, int]
"""A cell's south-west corner on the finest mesh, and its depth."""
Stack = tuple[Array, Array]
"""The corners' d and the place of each cell that waits to be quartered."""


def degrees(family: Family, coefficients: Array) -> tuple[Array, Array, Array]:
    """The degree of d for each sample, whether it is proved, and if not where the proof got stuck."""
    to_series, waves, shape = _tables(family)
    count, step = len(coefficients), max(1, BLOCK // (family.entries + family.terms))
    degree, proved, stuck = np.empty(count, np.int64), np.empty(count, np.bool_), np.zeros((count, 2))
    for start in range(0, count, step):
        part = slice(start, start + step)
        block = np.ascontiguousarray(coefficients[part])
        series = _series(family, block) if to_series is None else block.view(float) @ to_series
        _prove(series, family.cells, waves, shape, _circle(), degree[part], proved[part], stuck[part])
    return degree, proved, stuck / FINEST


def _series(family: Family, coefficients: Array) -> Array:
    """The cosine and sine terms of d, (samples, 6 cells)."""
    pauli = (family.matrices(coefficients).view(float).reshape(-1, 8) @ TO_PAULI).reshape(-1, 4)
    # Seen along a generic ray, the symmetry of a model puts no crossing on an edge.
    rotation = np.linalg.qr(np.sin(np.arange(1, 10) ** 2).reshape(3, 3)).Q
    d = pauli[:, 1:] @ rotation * np.linalg.det(rotation)
    return d.reshape(len(coefficients), 6 * len(family.cells))


@lru_cache(maxsize=8)
def _tables(family: Family) -> tuple[Array | None, Array, tuple[int, int]]:
    """`_series` as a real matrix, if that is small, and the waves and the shape of the first mesh."""
    columns, rows = (2 ** round(np.log2(np.clip(14 * reach, 4, 64))) for reach in family.reach)
    is_small = family.terms * (family.entries + family.terms) <= BLOCK
    to_series = _series(family, np.eye(2 * family.terms).view(complex)) if is_small else None
    return to_series, mesh_waves(family.cells, columns, rows), (columns, rows)


@lru_cache(maxsize=1)
def _circle() -> Array:
    """Cosines and sines, with the two halves of the index swapped so that coarse steps share cache lines."""
    angles = 2 * np.pi * np.arange(FINEST).reshape(64, 64).T.ravel() / FINEST
    return np.column_stack([np.cos(angles), np.sin(angles)])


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
        error = _normalise(series, sample, cells, width, height, terms)
        for r, n in np.ndindex(terms.shape):
            rounded[r, n] = terms[r, n]
        fill_mesh(rounded, waves, mesh)
        tally = (0, 0, 0)
        for cell in range(busy_cells(mesh, columns, rows, error + 2 * coarse, score, busy)):
            p, q = busy[cell], busy[cell] + columns + 1
            row, column = divmod(p, columns + 1)
            quad = (_at(mesh, p), _at(mesh, p + 1), _at(mesh, q), _at(mesh, q + 1))
            tally = _settle(quad, error + coarse, (column * width, row * height, 0), stack, tally)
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
            tally = _quarter(terms, cells, circle, (x, y, depth), dx, dy, finer, stack, tally)
        # The opposite ray must give the same degree, which it would not after a tie in rounding.
        degree[sample], proved[sample] = tally[0], tally[2] == 0 and tally[0] == -tally[1]


@inline
def _quarter(
    terms: Array,
    cells: Array,
    circle: Array,
    place: Place,
    dx: int,
    dy: int,
    error: float,
    stack: Stack,
    tally: Tally,
) -> Tally:
    """Replace the cell on top of the stack by its slivers and its quarters, which are dx by dy."""
    (x, y, depth), top = place, tally[2] - 1
    sw, se = _corner(stack[0], top, 0), _corner(stack[0], top, 1)
    nw, ne = _corner(stack[0], top, 2), _corner(stack[0], top, 3)
    s, n = _d(terms, cells, circle, x + dx, y), _d(terms, cells, circle, x + dx, y + 2 * dy)
    w, e = _d(terms, cells, circle, x, y + dy), _d(terms, cells, circle, x + 2 * dx, y + dy)
    c = _d(terms, cells, circle, x + dx, y + dy)
    tally = (tally[0], tally[1], top)
    for start, end, middle in ((sw, se, s), (se, ne, e), (ne, nw, n), (nw, sw, w)):
        tally = _sliver(start, end, middle, tally)
    for quarter, quad in enumerate(((sw, s, w, c), (s, se, c, e), (w, c, nw, n), (c, e, n, ne))):
        tally = _settle(quad, error, (x + (quarter & 1) * dx, y + (quarter >> 1) * dy, depth), stack, tally)
    return tally


@inline
def _sliver(a: Point, b: Point, middle: Point, tally: Tally) -> Tally:
    north, south, top = tally
    turns = crossing(a, b) + crossing(b, middle) + crossing(middle, a)
    if turns == 0:
        return tally
    volume = dot(cross(a, b), middle)
    if volume**2 < ROUNDING**2 * dot(a, a) * dot(b, b) * dot(middle, middle):
        return north + SPOILT, south, top
    return (north + turns, south, top) if volume * turns > 0 else (north, south + turns, top)


@inline_fast
def _normalise(series: Array, sample: int, cells: Array, width: int, height: int, terms: Array) -> float:
    """Fill `terms` at unit scale; return a first cell's interpolation error, sum_i h_i^2 max|d_ii| / 8."""
    norm = 1e-300
    for n in range(series.shape[1]):
        norm += abs(series[sample, n])
    scale, error = 1 / norm, 0.0
    for r in range(len(cells)):
        for n in range(6):
            terms[r, n] = series[sample, 6 * r + n] * scale
        a, b = (terms[r, 0], terms[r, 1], terms[r, 2]), (terms[r, 3], terms[r, 4], terms[r, 5])
        mean, half = (dot(a, a) + dot(b, b)) / 2, (dot(a, a) - dot(b, b)) / 2
        amplitude = np.sqrt(mean + np.sqrt(half**2 + dot(a, b) ** 2))
        error += amplitude * ((cells[r, 0] * width) ** 2 + (cells[r, 1] * height) ** 2)
    return error * (2 * np.pi / FINEST) ** 2 / 8


@inline
def _settle(quad: Quad, error: float, place: Place, stack: Stack, tally: Tally) -> Tally:
    """Count the turns of a cell if it is settled, or else push it."""
    (north, south, top), (corners, places) = tally, stack
    sw, se, nw, ne = quad
    normal = total(quad)
    if not _clears(quad, normal, error):
        # Near a Dirac point, the plane of the cell itself does better.
        normal = cross(minus(ne, sw), minus(nw, se))
        if dot(normal, sw) < 0:
            normal = minus((0.0, 0.0, 0.0), normal)
        if not _clears(quad, normal, error):
            for n in range(3):
                corners[top, 0, n], corners[top, 1, n] = sw[n], se[n]
                corners[top, 2, n], corners[top, 3, n] = nw[n], ne[n]
                places[top, n] = place[n]
            return north, south, top + 1
    turns = crossing(sw, se) + crossing(se, ne) + crossing(ne, nw) + crossing(nw, sw)
    return (north + turns, south, top) if normal[2] > 0 else (north, south + turns, top)


@inline
def _clears(quad: Quad, normal: Point, error: float) -> bool:
    a, b, c, d = quad
    least = min(min(dot(a, normal), dot(b, normal)), min(dot(c, normal), dot(d, normal)))
    return least * abs(least) > error * error * dot(normal, normal) + 1e-200


@inline_fast
def _d(terms: Array, cells: Array, circle: Array, x: int, y: int) -> Point:
    dx, dy, dz = terms[0, 0], terms[0, 1], terms[0, 2]
    for r in range(1, len(cells)):
        angle = cells[r, 0] * x + cells[r, 1] * y
        index = (angle & 63) << 6 | (angle >> 6) & 63
        cosine, sine = circle[index, 0], circle[index, 1]
        dx += cosine * terms[r, 0] + sine * terms[r, 3]
        dy += cosine * terms[r, 1] + sine * terms[r, 4]
        dz += cosine * terms[r, 2] + sine * terms[r, 5]
    return dx, dy, dz


@inline
def _at(mesh: Array, point: int) -> Point:
    return np.float64(mesh[0, point]), np.float64(mesh[1, point]), np.float64(mesh[2, point])


@inline
def _corner(corners: Array, cell: int, corner: int) -> Point:
    return corners[cell, corner, 0], corners[cell, corner, 1], corners[cell, corner, 2]
