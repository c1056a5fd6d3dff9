"""Where two continuum bands come closest. A mesh is slow to find a Dirac point in a narrow valley."""

from dataclasses import replace

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.bloch import PlaneWaveStates
from chernforge.models.continuum.cutoffs import Cutoff

ITERATIONS = 25
LONGEST_STEP = 0.03
STENCIL = 1e-6 * np.array([[0, 0], [1, 0], [0, 1]])


def closest_approach(cutoff: Cutoff, lower: int, k: Array, enough: float) -> float:
    """The smallest gap above the band `lower` met on the way down from the reduced momentum `k`.

    The two bands are d(k).sigma in the frame of their states at k, and Gauss-Newton steps go for d = 0.
    """
    pair, smallest = replace(cutoff, bands=range(lower, lower + 2)), np.inf
    for _ in range(ITERATIONS):
        d = _d_vectors(PlaneWaveStates.of(pair, k + STENCIL))
        smallest = min(smallest, float(np.linalg.norm(d[0])))
        step = np.linalg.lstsq((d[1:] - d[0]).T, -d[0])[0] @ STENCIL[1:]
        if smallest <= enough or not step.any():
            break
        k = k + step * min(1, LONGEST_STEP / np.linalg.norm(step))
    return smallest


def _d_vectors(states: PlaneWaveStates) -> Array:
    """d (k, 3), as long as the gap, in the frame of the first momentum's states."""
    vectors = states.sampled().periodic_parts(states.momenta)
    left, _, right = np.linalg.svd(vectors[0].conj() @ vectors.swapaxes(1, 2))
    first, second = (left @ right)[:, :, 1].T
    mixed = 2 * first * second.conj()
    return np.diff(states.energies) * np.column_stack(
        [mixed.real, mixed.imag, abs(first) ** 2 - abs(second) ** 2]
    )
