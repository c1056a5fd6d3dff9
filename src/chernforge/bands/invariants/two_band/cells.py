"""Settling and quartering the cells of the two-band proof, on the CPU and on a card alike."""

from functools import lru_cache

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.invariants.compiled import portable, portable_fused
from chernforge.bands.invariants.two_band.points import Point, Quad, cross, crossing, dot, minus, total

FINEST = 4096
"""Corners lie on a mesh of this many steps a side. Samples that need more go on to the general proof."""
DEEPEST_STACK = 3 * FINEST.bit_length()
"""Depth first, each halving leaves at most three cells waiting."""
ROUNDING = 1e-12
SPOILT = 2**40
"""Added to one count when rounding hides which ray a sliver meets, so that the two disagree."""

Tally = tuple[int, int, int]
"""The turns about the ray, those about its opposite, and the number of cells on the stack."""
Place = tuple[int, int, int]
"""A cell's south-west corner on the finest mesh, and its depth."""
Stack = tuple[Array, Array]
"""The corners' d and the place of each cell that waits to be quartered."""


@lru_cache(maxsize=1)
def unit_circle() -> Array:
    """Cosines and sines, with the two halves of the index swapped so that coarse steps share cache lines."""
    angles = 2 * np.pi * np.arange(FINEST).reshape(64, 64).T.ravel() / FINEST
    return np.column_stack([np.cos(angles), np.sin(angles)])


@portable
def quarter(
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
    s = n = w = e = c = (terms[0, 0], terms[0, 1], terms[0, 2])
    for r in range(1, len(cells)):
        wave, east, north = _wave(terms, r), cells[r, 0] * dx, cells[r, 1] * dy
        angle = cells[r, 0] * x + cells[r, 1] * y + east + north
        c = _add_wave(c, wave, circle, angle)
        s, n = _add_wave(s, wave, circle, angle - north), _add_wave(n, wave, circle, angle + north)
        w, e = _add_wave(w, wave, circle, angle - east), _add_wave(e, wave, circle, angle + east)
    tally = (tally[0], tally[1], top)
    for start, end, middle in ((sw, se, s), (se, ne, e), (ne, nw, n), (nw, sw, w)):
        tally = _sliver(start, end, middle, tally)
    for part, quad in enumerate(((sw, s, w, c), (s, se, c, e), (w, c, nw, n), (c, e, n, ne))):
        tally = settle(quad, error, (x + (part & 1) * dx, y + (part >> 1) * dy, depth), stack, tally)
    return tally


@portable
def _sliver(a: Point, b: Point, middle: Point, tally: Tally) -> Tally:
    north, south, top = tally
    turns = crossing(a, b) + crossing(b, middle) + crossing(middle, a)
    if turns == 0:
        return tally
    volume = dot(cross(a, b), middle)
    if volume**2 < ROUNDING**2 * dot(a, a) * dot(b, b) * dot(middle, middle):
        return north + SPOILT, south, top
    return (north + turns, south, top) if volume * turns > 0 else (north, south + turns, top)


@portable
def settle(quad: Quad, error: float, place: Place, stack: Stack, tally: Tally) -> Tally:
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


@portable
def _clears(quad: Quad, normal: Point, error: float) -> bool:
    a, b, c, d = quad
    least = min(min(dot(a, normal), dot(b, normal)), min(dot(c, normal), dot(d, normal)))
    return least * abs(least) > error * error * dot(normal, normal) + 1e-200


@portable
def d_at(terms: Array, cells: Array, circle: Array, x: int, y: int) -> Point:
    d = (terms[0, 0], terms[0, 1], terms[0, 2])
    for r in range(1, len(cells)):
        d = _add_wave(d, _wave(terms, r), circle, cells[r, 0] * x + cells[r, 1] * y)
    return d


@portable
def _wave(terms: Array, r: int) -> tuple[Point, Point]:
    return (terms[r, 0], terms[r, 1], terms[r, 2]), (terms[r, 3], terms[r, 4], terms[r, 5])


@portable_fused
def _add_wave(d: Point, wave: tuple[Point, Point], circle: Array, angle: int) -> Point:
    (a, b), index = wave, (angle & 63) << 6 | (angle >> 6) & 63
    c, s = circle[index, 0], circle[index, 1]
    return d[0] + c * a[0] + s * b[0], d[1] + c * a[1] + s * b[1], d[2] + c * a[2] + s * b[2]


@portable
def _corner(corners: Array, cell: int, corner: int) -> Point:
    return corners[cell, corner, 0], corners[cell, corner, 1], corners[cell, corner, 2]
