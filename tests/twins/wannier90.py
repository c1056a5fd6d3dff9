"""A plain writer of Wannier90's files, and the plain Fourier sum that they stand for."""

import numpy as np

CELL = np.array([[3.86, 0, 0], [1.93, 3.86 * np.sqrt(3) / 2, 0], [0, 0, 20.0]])


def random_matrices(size, seed, reach=(1, 1, 1)):
    """Hermitian hoppings {R: t(R)} with six decimals, in Wannier90's order of cells."""
    random = np.random.default_rng(seed)
    cells = [tuple(np.subtract(cell, reach).tolist()) for cell in np.ndindex(*(2 * np.array(reach) + 1))]
    raw = {cell: (random.normal(size=(size, size, 2)) @ [1, 1j]).round(6) for cell in cells}
    return {cell: raw[cell] + raw[tuple(-n for n in cell)].conj().T for cell in cells}


def energies(matrices, k):
    return np.linalg.eigvalsh(sum(np.exp(2j * np.pi * np.dot(k, R)) * t for R, t in matrices.items()))


def _header(matrices, weights):
    weights = weights or [1] * len(matrices)
    rows = ["".join(f"{w:5d}" for w in weights[n : n + 15]) for n in range(0, len(weights), 15)]
    return [f"{len(next(iter(matrices.values()))):12d}", f"{len(matrices):12d}", *rows], weights


def _integers(*numbers):
    return "".join(f"{n:5d}" for n in numbers)


def hr(matrices, weights=None):
    lines, weights = _header(matrices, weights)
    for (cell, matrix), weight in zip(matrices.items(), weights, strict=True):
        for (j, i), t in np.ndenumerate(weight * matrix.T):
            lines.append(f"{_integers(*cell, i + 1, j + 1)}{t.real:12.6f}{t.imag:12.6f}")
    return "\n".join([" written by a test", *lines, ""])


def tb(matrices, centres, weights=None, title="written by a test"):
    lines, weights = _header(matrices, weights)
    for (cell, matrix), weight in zip(matrices.items(), weights, strict=True):
        lines += ["", _integers(*cell)]
        for (j, i), t in np.ndenumerate(weight * matrix.T + 0):
            lines.append(f"{_integers(i + 1, j + 1)}{t.real:17.8E}{t.imag:17.8E}")
    for cell in matrices:
        lines += ["", _integers(*cell)]
        for j, i in np.ndindex(len(centres), len(centres)):
            position = centres[i] if i == j and not any(cell) else np.zeros(3)
            lines.append(_integers(i + 1, j + 1) + "".join(f"{x:11.6f}{0:11.6f}" for x in position))
    return "\n".join([f" {title}", *rows(CELL), *lines, ""])


def rows(vectors, prefix=""):
    return [prefix + "".join(f"{x:20.14f}" for x in vector) for vector in vectors]


def win(extra=""):
    return "\n".join(["begin unit_cell_cart", *rows(CELL), "end unit_cell_cart", extra])


def xyz(centres):
    return "\n".join([str(len(centres) + 1), "centres", *rows(centres, "X"), "Xe 0.0 0.0 0.0", ""])


def wsvec(matrices, shifts):
    """`shifts(R, i, j)` lists the shifts of one element."""
    lines = ["## written by a test with use_ws_distance=.true."]
    for cell, matrix in matrices.items():
        for i, j in np.ndindex(matrix.shape):
            own = shifts(cell, i, j)
            lines += [_integers(*cell, i + 1, j + 1), _integers(len(own)), *(_integers(*T) for T in own)]
    return "\n".join([*lines, ""])
