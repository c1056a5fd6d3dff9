"""The Berry flux through the mesh whose vertices are the frames of an atlas.

Each point where patches meet gives one face of that mesh. The frames around it all lie within 45 degrees
of the true bands there, and in such a ball the flux through a triangle has a continuous branch. The fluxes
therefore add up to the exact Chern number, however coarse the patches are.
"""

import numpy as np
from numba import njit

from chernforge.arrays import Array
from chernforge.bands.invariants.harmonics import adjoint


def faces_of(children: Array, roots: Array) -> tuple[Array, Array, Array]:
    """The faces of the trees whose root nodes are `roots`, (samples, rows, columns) on a torus.

    Returns each face's sample, its frames (faces, 4) to the south-west, south-east, north-west and
    north-east (at a T-junction two are the same), and its place (faces, 2) in units of the roots.
    """
    return _faces(children, np.ascontiguousarray(roots))


@njit(cache=True, nogil=True)
def _faces(children: Array, roots: Array) -> tuple[Array, Array, Array]:
    # A block of 2 x 2 nodes stands for its centre and for its north-east node with that node's south and
    # west edges. Refining the block gives four blocks that stand for the same.
    limit = 2 * len(children)
    owner, faces, places = np.empty(limit, np.int64), np.empty((limit, 4), np.int64), np.empty((limit, 2))
    count = 0
    for sample, row, column in np.ndindex(roots.shape):
        south, north = roots[sample, row - 1], roots[sample, row]
        stack = [
            (south[column - 1], south[column], north[column - 1], north[column], column + 0.0, row + 0.0, 0.5)
        ]
        while stack:
            sw, se, nw, ne, x, y, step = stack.pop()
            if max(children[sw], children[se], children[nw], children[ne]) >= 0:
                b, c, d = _quarters(children, se), _quarters(children, nw), _quarters(children, ne)
                stack.append((_quarters(children, sw)[3], b[2], c[1], d[0], x, y, step / 2))
                stack.append((b[2], b[3], d[0], d[1], x + step, y, step / 2))
                stack.append((c[1], d[0], c[3], d[2], x, y + step, step / 2))
                stack.append((d[0], d[1], d[2], d[3], x + step, y + step, step / 2))
            elif (sw != se or nw != ne) and (sw != nw or se != ne):
                owner[count], places[count, 0], places[count, 1] = sample, x, y
                for corner, node in enumerate((sw, se, nw, ne)):
                    faces[count, corner] = -1 - children[node]
                count += 1
    return owner[:count], faces[:count], places[:count]


@njit(inline="always")
def _quarters(children: Array, node: int) -> tuple[int, int, int, int]:
    first = children[node]
    return (node, node, node, node) if first < 0 else (first, first + 1, first + 2, first + 3)


def face_flux(frames: Array, faces: Array) -> Array:
    """The sum of the phases of the links around each face, anticlockwise, on its continuous branch."""
    return triangle_flux(frames, faces[:, [0, 1, 3, 0, 3, 2]].reshape(-1, 3)).reshape(-1, 2).sum(axis=1)


def triangle_flux(frames: Array, triangles: Array) -> Array:
    """arg det(M_ab M_bc M_ca) for each triangle (a, b, c), where M_ab = <a|b>.

    The continuous branch is minus the sum of the arguments of the eigenvalues of M_ab^-1 M_ac M_bc^-1,
    which are never negative. It is the principal value for one band, or if two of the links are strong.
    """
    flux, doubtful = _principal_flux(frames, triangles)
    if frames.shape[1] > 1 and doubtful.any():
        a, b, c = frames[triangles[doubtful].T].swapaxes(-1, -2)
        ratio = np.linalg.solve(adjoint(a) @ b, adjoint(a) @ c) @ np.linalg.inv(adjoint(b) @ c)
        flux[doubtful] = -np.angle(np.linalg.eigvals(ratio)).sum(axis=1)
    return flux


@njit(cache=True, nogil=True)
def _principal_flux(frames: Array, triangles: Array) -> tuple[Array, Array]:
    flux, doubtful = np.zeros(len(triangles)), np.zeros(len(triangles), np.bool_)
    overlap = np.empty((frames.shape[1], frames.shape[1]), np.complex128)
    # Each link borders two triangles, so a frame remembers its latest links to later frames.
    partners, known = np.full((len(frames), 4), -1), np.empty((len(frames), 4), np.complex128)
    filled = np.zeros(len(frames), np.int64)
    for n in range(len(triangles)):
        a, b, c = triangles[n, 0], triangles[n, 1], triangles[n, 2]
        if (a - b) * (b - c) * (c - a) == 0:
            continue
        product, total, weakest = 1.0 + 0j, 0.0, 1.0
        for side in range(3):
            start, end = triangles[n, side], triangles[n, side - 2]
            low, high, slot = min(start, end), max(start, end), 0
            while slot < 4 and partners[low, slot] != high:
                slot += 1
            if slot == 4:
                slot = filled[low] % 4
                filled[low] += 1
                partners[low, slot], known[low, slot] = high, _link(frames, low, high, overlap)
            link = known[low, slot]
            product *= link if start == low else link.conjugate()
            strength = link.real**2 + link.imag**2
            total, weakest = total + strength, min(weakest, strength)
        flux[n], doubtful[n] = np.arctan2(product.imag, product.real), total - weakest < 1.01
    return flux, doubtful


@njit(cache=True, nogil=True, fastmath=True)
def _link(frames: Array, a: int, b: int, overlap: Array) -> complex:
    """det <a|b>, by elimination with row pivoting."""
    states, orbitals = frames.shape[1:]
    for i in range(states):
        for j in range(states):
            entry = 0j
            for orbital in range(orbitals):
                entry += frames[a, i, orbital].conjugate() * frames[b, j, orbital]
            overlap[i, j] = entry
    determinant = 1.0 + 0j
    for i in range(states):
        pivot, largest = i, 1e-300
        for row in range(i, states):
            size = overlap[row, i].real ** 2 + overlap[row, i].imag ** 2
            if size > largest:
                pivot, largest = row, size
        if pivot != i:
            determinant = -determinant
            for j in range(i, states):
                overlap[i, j], overlap[pivot, j] = overlap[pivot, j], overlap[i, j]
        determinant *= overlap[i, i]
        inverse = overlap[i, i].conjugate() * (1 / largest)
        for row in range(i + 1, states):
            factor = overlap[row, i] * inverse
            for j in range(i + 1, states):
                overlap[row, j] -= factor * overlap[i, j]
    return determinant
