"""The first, uniform mesh of the two-band proof, which disposes of most cells in SIMD lanes."""

from typing import Any

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.invariants.compiled import inline
from chernforge.bands.invariants.two_band.points import dot, total
from chernforge.simd import load, maximum, minimum, splat, sqrt, store, width

LANES = 16
WIDTH = width(LANES)


def mesh_waves(cells: Array, columns: int, rows: int) -> Array:
    """Cosines and sines (cells, 2, points) on the mesh, both edges included, padded for whole vectors."""
    y, x = np.divmod(np.arange(((columns + 1) * (rows + 1) + 2 * LANES) // LANES * LANES), columns + 1)
    angles = 2 * np.pi * (cells @ np.array([x / columns, y / rows]) % 1)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)


@inline
def fill_mesh(terms: Array, waves: Array, mesh: Array) -> None:
    """Fill `mesh`, (3, points), with d in single precision."""
    points = mesh.shape[1]
    for p in range(0, points, LANES):
        x, y, z = _single(terms[0, 0]), _single(terms[0, 1]), _single(terms[0, 2])
        for r in range(1, len(terms)):
            cosine, sine = (
                load(waves, 2 * r * points + p, WIDTH),
                load(waves, (2 * r + 1) * points + p, WIDTH),
            )
            x = x + (cosine * _single(terms[r, 0]) + sine * _single(terms[r, 3]))
            y = y + (cosine * _single(terms[r, 1]) + sine * _single(terms[r, 4]))
            z = z + (cosine * _single(terms[r, 2]) + sine * _single(terms[r, 5]))
        store(mesh, p, x)
        store(mesh, points + p, y)
        store(mesh, 2 * points + p, z)


@inline
def busy_cells(mesh: Array, columns: int, rows: int, error: float, score: Array, busy: Array) -> int:
    """List in `busy`, by their south-west corners, the first cells that may be unsettled or meet the ray."""
    count = 0
    for p in range(0, (columns + 1) * rows, LANES):
        a, b = _lanes_at(mesh, p), _lanes_at(mesh, p + 1)
        c, d = _lanes_at(mesh, p + columns + 1), _lanes_at(mesh, p + columns + 2)
        normal = total((a, b, c, d))
        least = minimum(minimum(dot(a, normal), dot(b, normal)), minimum(dot(c, normal), dot(d, normal)))
        doubt = _single(error) * sqrt(dot(normal, normal)) - least + _single(1e-15)
        around = minimum(_straddle(a[0], b[0], c[0], d[0]), _straddle(a[1], b[1], c[1], d[1]))
        store(score, p, maximum(doubt, around))
    for row in range(rows):
        for p in range(row * (columns + 1), row * (columns + 1) + columns):
            busy[np.uint64(count)] = p
            count += score[np.uint64(p)] >= 0
    return count


@inline
def _straddle(a: Any, b: Any, c: Any, d: Any) -> Any:
    """Negative only where the four have one sign."""
    return minimum(
        maximum(maximum(a, b), maximum(c, d)), _single(0.0) - minimum(minimum(a, b), minimum(c, d))
    )


@inline
def _single(number: float) -> Any:
    return splat(np.float32(number), WIDTH)


@inline
def _lanes_at(mesh: Array, p: int) -> Any:
    return (
        load(mesh, p, WIDTH),
        load(mesh, mesh.shape[1] + p, WIDTH),
        load(mesh, 2 * mesh.shape[1] + p, WIDTH),
    )
