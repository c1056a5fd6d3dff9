"""A few eigenpairs, chosen by their index, from the middle of a band matrix's spectrum.

Shift-invert Lanczos finds them and Sylvester's law of inertia proves their index, so that a degenerate level
cannot be missed. What is not proved is handed back to be solved densely.
"""

import numpy as np

from chernforge.arrays import Array
from chernforge.models.continuum.banded import assemble, factorize, kernel, residual, solve

MOST_STEPS = 160
STEPS_BETWEEN_CHECKS = 4
LEVELS_BETWEEN = 3
MOST_BISECTIONS = 60
TOLERANCE = 1e-12
NEIGHBOUR_TOLERANCE = 3e-3
"""Of the neighbours only the energies are wanted, whose error is the square of this."""


@kernel
def eigenpairs(
    values: Array,
    rows: Array,
    columns: Array,
    places: Array,
    sizes: Array,
    firsts: Array,
    shift: float,
    slack: float,
    levels: Array,
    vectors: Array,
    solved: Array,
) -> None:
    """For each matrix m, the vectors[m] from index firsts[m] on, and their levels[m] between those of the
    two neighbours. solved[m] says that they are proved, with residuals under `slack`."""
    for m in range(len(values)):
        band, reach = assemble(values[m], rows, columns, places[m], sizes[m])
        solved[m] = _iterate(band, reach, firsts[m], shift, levels[m], vectors[m])
        for wanted in range(vectors.shape[1]):
            error = residual(band, reach, vectors[m, wanted, : len(band)], levels[m, wanted + 1])
            solved[m] &= error <= slack


@kernel
def _iterate(band: Array, reach: Array, first: int, shift: float, levels: Array, vectors: Array) -> bool:
    size, count = len(band), len(vectors)
    factors = np.empty(band.shape, dtype=np.complex128)
    shift, below = _factorize_near(band, reach, first, first + count, shift, factors)
    steps = min(size - 1, MOST_STEPS)
    basis = np.empty((steps + 1, size), dtype=np.complex128)
    diagonal, couplings = np.empty(steps), np.empty(steps)
    for row in range(size):
        # A chirp overlaps with states of every symmetry.
        basis[0, row] = complex(np.cos(0.7 * row * row), np.sin(0.7 * row * row)) * (1 / np.sqrt(size))
    for step in range(1, steps + 1):
        diagonal[step - 1], couplings[step - 1] = _extend(factors, reach, basis, step)
        if not 0 < couplings[step - 1] < np.inf:
            return False
        if step < 12 + 2 * count or step % STEPS_BETWEEN_CHECKS:
            continue
        weights = np.zeros((count, step))
        if _converged(diagonal[:step], couplings[:step], first, below, shift, levels, weights) and _proved(
            band, reach, first, below, levels
        ):
            for wanted in range(count):
                for earlier in range(step):
                    for row in range(size):
                        vectors[wanted, row] += weights[wanted, earlier] * basis[earlier, row]
            return True
    return False


@kernel
def _factorize_near(
    band: Array, reach: Array, first: int, end: int, shift: float, factors: Array
) -> tuple[float, int]:
    """Bisect from `shift` until it is near the wanted levels, and count the levels below it."""
    low, high, stride = -np.inf, np.inf, 1e-3 * (abs(band[0, 0]) + abs(band[0, 1]))
    below = factorize(band, reach, shift, factors)
    for _ in range(MOST_BISECTIONS):
        if below < first - LEVELS_BETWEEN:
            low, stride = shift, 2 * stride
        elif below > end + LEVELS_BETWEEN:
            high, stride = shift, 2 * stride
        else:
            break
        shift = low + stride if high == np.inf else high - stride if low == -np.inf else (low + high) / 2
        below = factorize(band, reach, shift, factors)
    return shift, below


@kernel
def _extend(factors: Array, reach: Array, basis: Array, step: int) -> tuple[float, float]:
    """Append basis[step], and return the new diagonal and off-diagonal entry of the Lanczos matrix."""
    vector = basis[step]
    for row in range(len(vector)):
        vector[row] = basis[step - 1, row]
    solve(factors, reach, vector)
    diagonal = _remove(basis[step - 1], vector)
    _remove(basis[max(step - 2, 0)], vector)
    for earlier in range(step):
        _remove(basis[earlier], vector)
    squares = 0.0
    for row in range(len(vector)):
        squares += vector[row].real ** 2 + vector[row].imag ** 2
    for row in range(len(vector)):
        vector[row] *= 1 / np.sqrt(squares)
    return diagonal, np.sqrt(squares)


@kernel
def _remove(direction: Array, vector: Array) -> float:
    """Project `direction` out of `vector`; the result is the real part of their overlap."""
    overlap = 0j
    for row in range(len(vector)):
        overlap += direction[row].conjugate() * vector[row]
    for row in range(len(vector)):
        vector[row] -= overlap * direction[row]
    return overlap.real


@kernel
def _converged(
    diagonal: Array, couplings: Array, first: int, below: int, shift: float, levels: Array, weights: Array
) -> bool:
    """Fill in the Ritz values and the weights of the Ritz vectors, and say whether all are accurate."""
    steps = len(diagonal)
    lanczos = np.zeros((steps, steps))
    for step in range(steps):
        lanczos[step, step] = diagonal[step]
        if step:
            lanczos[step, step - 1] = lanczos[step - 1, step] = couplings[step - 1]
    inverses, ritz = np.linalg.eigh(lanczos)
    for level in range(len(levels)):
        index = first - 1 + level
        if index < 0:
            levels[level] = -np.inf
            continue
        # The levels nearest the shift have the extreme inverses: negative below it, positive above.
        place = below - 1 - index + (steps if index >= below else 0)
        if not 0 <= place < steps or (inverses[place] > 0) != (index >= below):
            return False
        wanted = 0 < level <= len(weights)
        tolerance = TOLERANCE if wanted else NEIGHBOUR_TOLERANCE
        if abs(couplings[-1] * ritz[-1, place]) > tolerance * abs(inverses[place]):
            return False
        levels[level] = shift + 1 / inverses[place]
        for step in range(steps if wanted else 0):
            weights[level - 1, step] = ritz[step, place]
    return True


@kernel
def _proved(band: Array, reach: Array, first: int, below: int, levels: Array) -> bool:
    """Whether the right number of eigenvalues lies under each gap; the shift may have shown one already."""
    factors = np.empty(band.shape, dtype=np.complex128)
    end = first + len(levels) - 2
    if first > 0 and first != below and factorize(band, reach, (levels[0] + levels[1]) / 2, factors) != first:
        return False
    return end == below or factorize(band, reach, (levels[-2] + levels[-1]) / 2, factors) == end
