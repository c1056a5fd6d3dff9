"""The Berry flux through the mesh whose vertices are the frames of an atlas.

Each point where patches meet gives one face of that mesh. The frames around it all lie within 45 degrees
of the true bands there, and in such a ball the flux through a triangle has a continuous branch. The fluxes
therefore add up to the exact Chern number, however coarse the patches are.
"""

import numpy as np
from numba import njit

from chernforge.arrays import Array
from chernforge.bands.invariants.compiled import inline, inline_fast


def faces_of(children: Array, roots: Array) -> tuple[Array, Array, Array]:
    """The faces of the trees whose root nodes are `roots`, (samples, rows, columns) on a torus.

    Returns each face's sample, its leaves (faces, 4) to the south-west, south-east, north-west and
    north-east (at a T-junction two are the same), and its place (faces, 2) in units of the roots.
    """
    return _faces(children, np.ascontiguousarray(roots))


@njit(cache=True, nogil=True)
def _faces(children: Array, roots: Array) -> tuple[Array, Array, Array]:
    # A block of 2 x 2 nodes stands for its centre and for its north-east node with that node's south and
    # west edges. Refining the block gives four blocks that stand for the same.
    limit = 2 * len(children)
    owner, faces, places = np.empty(limit, np.int64), np.empty((limit, 4), np.int64), np.empty((limit, 2))
    count, stack = 0, []
    for sample, row, column in np.ndindex(roots.shape):
        sw, se = roots[sample, row - 1, column - 1], roots[sample, row - 1, column]
        nw, ne = roots[sample, row, column - 1], roots[sample, row, column]
        stack.append((sw, se, nw, ne, column + 0.0, row + 0.0, 0.5))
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
                faces[count, 0], faces[count, 1], faces[count, 2], faces[count, 3] = sw, se, nw, ne
                count += 1
    return owner[:count], faces[:count], places[:count]


@inline
def _quarters(children: Array, node: int) -> tuple[int, int, int, int]:
    first = children[node]
    return (node, node, node, node) if first < 0 else (first, first + 1, first + 2, first + 3)


def face_flux(frames: Array, faces: Array) -> Array:
    """The sum of the phases of the links det <a|b> around each face, on its continuous branch."""
    flux, doubtful = _principal_flux(frames, np.ascontiguousarray(faces))
    doubtful = np.flatnonzero(doubtful)
    flux[doubtful] = 0
    sw, se, nw, ne = faces[doubtful].T
    for a, b, c in ((sw, se, ne), (sw, ne, nw)):
        # At a T-junction, one of the two triangles has no area.
        if (real := (a != b) & (b != c) & (c != a)).any():
            flux[doubtful[real]] += _flux_by_eigenvalues(frames[a[real]], frames[b[real]], frames[c[real]])
    return flux


def triangle_flux(frames: Array, a: Array, b: Array, c: Array) -> Array:
    """The same around the triangles of the frames numbered a, b and c."""
    return face_flux(frames, np.column_stack([a, b, a, c]))


def _flux_by_eigenvalues(a: Array, b: Array, c: Array) -> Array:
    """The continuous branch of arg det(<a|b> <b|c> <c|a>), for stacks of frames.

    It is the sum of the arguments of the eigenvalues of <b|c> <a|c>^-1 <a|b>, which are never
    negative while the three frames lie within 45 degrees of a fourth.
    """
    ratio = overlap(b, c) @ np.linalg.solve(overlap(a, c), overlap(a, b))
    return np.angle(np.linalg.eigvals(ratio)).sum(axis=1)


def overlap(a: Array, b: Array) -> Array:
    """<a|b> for frames (..., states, orbitals)."""
    return a.conj() @ b.swapaxes(-1, -2)


@njit(cache=True, nogil=True)
def _principal_flux(frames: Array, faces: Array) -> tuple[Array, Array]:
    """Each face's flux in (-pi, pi], and whether another branch is possible.

    A triangle's flux is under pi / 2 if the squared moduli of two of its links add up to more than 1.
    """
    flux, doubtful = np.empty(len(faces)), np.empty(len(faces), np.bool_)
    scratch, links = np.empty((frames.shape[1], frames.shape[1]), np.complex128), np.empty(4, np.complex128)
    # Each link borders two faces, so a frame remembers its latest link to the east and to the north.
    partners, known = np.full((len(frames), 2), -1), np.empty((len(frames), 2), np.complex128)
    for n in range(len(faces)):
        for side, (start, end) in enumerate(((0, 1), (2, 3), (0, 2), (1, 3))):
            a, b, axis = faces[n, start], faces[n, end], side // 2
            if a != b and partners[a, axis] != b:
                partners[a, axis], known[a, axis] = b, _link(frames, a, b, scratch)
            links[side] = known[a, axis] if a != b else 1.0
        south, north, west, east = links[0], links[1], links[2], links[3]
        loop = south * east * (west * north).conjugate()
        flux[n] = np.arctan2(loop.imag, loop.real)
        doubtful[n] = min(_square(south) + _square(east), _square(west) + _square(north)) < 1.01
    return flux, doubtful


@inline
def _square(number: complex) -> float:
    return number.real**2 + number.imag**2


@inline_fast
def _add_product(total: complex, bra: complex, ket: complex) -> complex:
    real = total.real + bra.real * ket.real + bra.imag * ket.imag
    return complex(real, total.imag + bra.real * ket.imag - bra.imag * ket.real)


@inline_fast
def _link(frames: Array, a: int, b: int, matrix: Array) -> complex:
    """det <a|b>, by elimination with row pivoting."""
    states, orbitals = frames.shape[1:]
    # Two bras and two kets at a time share their loads.
    for i in range(0, states, 2):
        for j in range(0, states, 2):
            i2, j2 = min(i + 1, states - 1), min(j + 1, states - 1)
            w = x = y = z = 0j
            for n in range(orbitals):
                bra, bra2, ket, ket2 = frames[a, i, n], frames[a, i2, n], frames[b, j, n], frames[b, j2, n]
                w, x = _add_product(w, bra, ket), _add_product(x, bra, ket2)
                y, z = _add_product(y, bra2, ket), _add_product(z, bra2, ket2)
            matrix[i, j], matrix[i, j2], matrix[i2, j], matrix[i2, j2] = w, x, y, z
    determinant = 1.0 + 0j
    for i in range(states):
        pivot, largest = i, _square(matrix[i, i]) + 1e-300
        # Neighbouring frames are mostly in the same order, so the diagonal usually serves.
        for row in range(i + 1, states if largest < 0.1 else 0):
            size = _square(matrix[row, i])
            if size > largest:
                pivot, largest = row, size
        if pivot != i:
            determinant = -determinant
            for j in range(i, states):
                matrix[i, j], matrix[pivot, j] = matrix[pivot, j], matrix[i, j]
        determinant *= matrix[i, i]
        inverse = matrix[i, i].conjugate() * (1 / largest)
        for row in range(i + 1, states):
            factor = matrix[row, i] * inverse
            for j in range(i + 1, states):
                matrix[row, j] -= factor * matrix[i, j]
    return determinant
