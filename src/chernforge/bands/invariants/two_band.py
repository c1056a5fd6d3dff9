"""The fast proof for two bands, H = d0 + d.sigma: the degree of d is a signed count of ray crossings.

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

Point = tuple[float, float, float]
Quad = tuple[Point, Point, Point, Point]
"""d at the south-west, south-east, north-west and north-east corners of a cell."""

FINEST = 4096
"""Corners lie on a mesh of this many steps a side. Samples that need more go on to the general proof."""
MOST_SPLITS = 3000
ROUNDING = 1e-12
BLOCK = 2048


def degrees(family: Family, coefficients: Array) -> tuple[Array, Array, Array]:
    """The degree of d for each sample, whether it is proved, and if not where the proof got stuck."""
    to_series, waves, shape = _tables(family)
    count = len(coefficients)
    degree, proved, stuck = np.empty(count, np.int64), np.empty(count, np.bool_), np.zeros((count, 2))
    for start in range(0, count, BLOCK):
        part = slice(start, start + BLOCK)
        series = np.ascontiguousarray(coefficients[part]).view(float) @ to_series
        _prove(series, family.cells, waves, shape, _circle(), degree[part], proved[part], stuck[part])
    return degree, proved, stuck / FINEST


@lru_cache(maxsize=8)
def _tables(family: Family) -> tuple[Array, Array, tuple[int, int]]:
    """The map from coefficients to the cosine and sine terms of d, and those waves on the first mesh."""
    terms = np.eye(family.terms)
    t = family.matrices(np.stack([terms, 1j * terms], axis=1).reshape(2 * family.terms, family.terms))
    d = (t.view(float).reshape(-1, 8) @ TO_PAULI).reshape(len(t), len(family.cells), 2, 4)[..., 1:]
    # Seen along a generic ray, the symmetry of a model puts no crossing on an edge.
    rotation = np.linalg.qr(np.sin(np.arange(1, 10) ** 2).reshape(3, 3)).Q
    d = d @ (rotation * np.linalg.det(rotation))
    columns, rows = (2 ** round(np.log2(np.clip(13 * reach, 4, 64))) for reach in family.reach)
    # Both edges of the zone are included, and the count is padded for vector instructions.
    y, x = np.divmod(np.arange(((columns + 1) * (rows + 1) + 16) // 16 * 16), columns + 1)
    angles = 2 * np.pi * (family.cells @ np.array([x / columns, y / rows]) % 1)
    to_series = d.reshape(len(d), 6 * len(family.cells))
    return to_series, np.stack([np.cos(angles), np.sin(angles)], axis=1), (columns, rows)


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
    terms, mesh, busy = np.empty((len(cells), 6)), np.empty((3, points)), np.empty(points)
    corners, places = np.empty((points + 64, 4, 3)), np.empty((points + 64, 3), np.int64)
    width, height = FINEST // columns, FINEST // rows
    for sample in range(len(series)):
        error = _normalise(series, sample, cells, width, height, terms)
        _first_mesh(terms, waves, shape, error + ROUNDING, mesh, busy)
        north = south = top = splits = 0
        for row in range(rows):
            for column in range(columns):
                p = row * (columns + 1) + column
                if busy[p]:
                    q = p + columns + 1
                    quad = (_at(mesh, p), _at(mesh, p + 1), _at(mesh, q), _at(mesh, q + 1))
                    up, down, pushed = _settle(
                        quad, error, (column * width, row * height, 0), corners, places, top
                    )
                    north, south, top = north + up, south + down, top + pushed
        while top > 0 and splits < MOST_SPLITS:
            top, splits = top - 1, splits + 1
            x, y, depth = places[top, 0], places[top, 1], places[top, 2] + 1
            dx, dy, finer = width >> depth, height >> depth, error / (1 << 2 * depth)
            stuck[sample, 0], stuck[sample, 1] = x + dx, y + dy
            if dx == 0 or dy == 0:
                splits = MOST_SPLITS
                break
            sw, se = _corner(corners, top, 0), _corner(corners, top, 1)
            nw, ne = _corner(corners, top, 2), _corner(corners, top, 3)
            s, n = _d(terms, cells, circle, x + dx, y), _d(terms, cells, circle, x + dx, y + 2 * dy)
            w, e = _d(terms, cells, circle, x, y + dy), _d(terms, cells, circle, x + 2 * dx, y + dy)
            c = _d(terms, cells, circle, x + dx, y + dy)
            for a, b, middle in ((sw, se, s), (se, ne, e), (ne, nw, n), (nw, sw, w)):
                turns = _crossing(a, b) + _crossing(b, middle) + _crossing(middle, a)
                if turns:
                    volume = _dot(_cross(a, b), middle)
                    if volume**2 < ROUNDING**2 * _dot(a, a) * _dot(b, b) * _dot(middle, middle):
                        splits = MOST_SPLITS
                    north, south = (north + turns, south) if volume * turns > 0 else (north, south + turns)
            for quarter, quad in enumerate(((sw, s, w, c), (s, se, c, e), (w, c, nw, n), (c, e, n, ne))):
                place = (x + (quarter & 1) * dx, y + (quarter >> 1) * dy, depth)
                up, down, pushed = _settle(quad, finer, place, corners, places, top)
                north, south, top = north + up, south + down, top + pushed
        # The opposite ray must give the same degree, which it would not after a tie in rounding.
        degree[sample], proved[sample] = north, splits < MOST_SPLITS and north == -south


@inline_fast
def _normalise(series: Array, sample: int, cells: Array, width: int, height: int, terms: Array) -> float:
    """Fill `terms` at unit scale; return a first cell's interpolation error, sum_i h_i^2 max|d_ii| / 8."""
    total = 1e-300
    for n in range(series.shape[1]):
        total += abs(series[sample, n])
    scale, error = 1 / total, 0.0
    for r in range(len(cells)):
        for n in range(6):
            terms[r, n] = series[sample, 6 * r + n] * scale
        a, b = (terms[r, 0], terms[r, 1], terms[r, 2]), (terms[r, 3], terms[r, 4], terms[r, 5])
        mean, half = (_dot(a, a) + _dot(b, b)) / 2, (_dot(a, a) - _dot(b, b)) / 2
        amplitude = np.sqrt(mean + np.sqrt(half**2 + _dot(a, b) ** 2))
        error += amplitude * ((cells[r, 0] * width) ** 2 + (cells[r, 1] * height) ** 2)
    return error * (2 * np.pi / FINEST) ** 2 / 8


@inline_fast
def _first_mesh(
    terms: Array, waves: Array, shape: tuple[int, int], error: float, mesh: Array, busy: Array
) -> None:
    """Fill `mesh` with d, and mark as `busy` the cells that may be unsettled or meet the ray."""
    for axis in range(3):
        for p in range(len(busy)):
            mesh[axis, p] = terms[0, axis]
        for r in range(1, len(terms)):
            cosine, sine = terms[r, axis], terms[r, 3 + axis]
            for p in range(len(busy)):
                mesh[axis, p] += cosine * waves[r, 0, p] + sine * waves[r, 1, p]
    one, above = np.uint64(1), np.uint64(shape[0] + 1)
    for cell in range((shape[0] + 1) * shape[1]):
        p = np.uint64(cell)
        a, b, c, d = _at(mesh, p), _at(mesh, p + one), _at(mesh, p + above), _at(mesh, p + above + one)
        around_x = min(min(a[0], b[0]), min(c[0], d[0])) * max(max(a[0], b[0]), max(c[0], d[0])) <= 0
        around_y = min(min(a[1], b[1]), min(c[1], d[1])) * max(max(a[1], b[1]), max(c[1], d[1])) <= 0
        clear = _clears((a, b, c, d), _sum((a, b, c, d)), error)
        busy[p] = 1.0 if (around_x & around_y) | (not clear) else 0.0


@inline
def _settle(
    quad: Quad, error: float, place: tuple[int, int, int], corners: Array, places: Array, top: int
) -> tuple[int, int, int]:
    """A settled cell's turns about the ray and about its opposite; or else 1, having pushed the cell."""
    sw, se, nw, ne = quad
    normal = _sum(quad)
    if not _clears(quad, normal, error + ROUNDING):
        # Near a Dirac point, the plane of the cell itself does better.
        normal = _cross(_minus(ne, sw), _minus(nw, se))
        if _dot(normal, sw) < 0:
            normal = _minus((0.0, 0.0, 0.0), normal)
        if not _clears(quad, normal, error + ROUNDING):
            for n in range(3):
                corners[top, 0, n], corners[top, 1, n] = sw[n], se[n]
                corners[top, 2, n], corners[top, 3, n] = nw[n], ne[n]
                places[top, n] = place[n]
            return 0, 0, 1
    turns = _crossing(sw, se) + _crossing(se, ne) + _crossing(ne, nw) + _crossing(nw, sw)
    return (turns, 0, 0) if normal[2] > 0 else (0, turns, 0)


@inline
def _clears(quad: Quad, normal: Point, error: float) -> bool:
    a, b, c, d = quad
    least = min(min(_dot(a, normal), _dot(b, normal)), min(_dot(c, normal), _dot(d, normal)))
    return least * abs(least) > error * error * _dot(normal, normal) + 1e-200


@inline
def _crossing(a: Point, b: Point) -> int:
    """+1 if the segment, seen from above, crosses the positive x axis anticlockwise, and -1 if clockwise."""
    rise, turn = int(b[1] > 0) - int(a[1] > 0), a[0] * b[1] - a[1] * b[0]
    return rise * (rise * turn > 0)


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
    return mesh[0, point], mesh[1, point], mesh[2, point]


@inline
def _corner(corners: Array, cell: int, corner: int) -> Point:
    return corners[cell, corner, 0], corners[cell, corner, 1], corners[cell, corner, 2]


@inline
def _sum(quad: Quad) -> Point:
    a, b, c, d = quad
    return a[0] + b[0] + c[0] + d[0], a[1] + b[1] + c[1] + d[1], a[2] + b[2] + c[2] + d[2]


@inline
def _minus(a: Point, b: Point) -> Point:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def _dot(a: Point, b: Point) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def _cross(a: Point, b: Point) -> Point:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
