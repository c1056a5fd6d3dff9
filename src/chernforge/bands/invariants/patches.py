"""Rectangular patches of the zone, and bounds on the bands that hold throughout a patch.

On a patch, with x and y in [-1, 1], H(k) lies within +-E of H0 + x G1 + y G2 + x y G12. Split the
eigenvectors of H0 at a cut into a lower and an upper set. By Cauchy's interlacing, the bands below the cut
lie under the largest eigenvalue of the lower diagonal block of H(k), and those above it over the least one
of the upper block. Both bounds are convex in H, so they are at their worst in a corner.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numba import njit

from chernforge.arrays import Array
from chernforge.bands.invariants.harmonics import Harmonics, adjoint, sum_waves
from chernforge.bands.invariants.lanes import LANES
from chernforge.bands.invariants.patch_kernels import bound_large, survey_small
from chernforge.bands.invariants.two_band.survey import survey_two_bands

MOST_SMALL = 16
"""Up to this many orbitals, Jacobi's method in SIMD lanes beats LAPACK."""


@dataclass(frozen=True, eq=False)
class Patches:
    """Patches of one size, in the order of the samples that they belong to."""

    sample: Array
    centre: Array
    half_width: Array

    @classmethod
    def covering(cls, samples: int, mesh: tuple[int, int], rows: int | None = None) -> "Patches":
        """For each sample, the first `rows` of a mesh over the zone, with the first momentum fastest."""
        y, x = np.divmod(np.arange(mesh[0] * (rows or mesh[1])), mesh[0])
        centres = (np.column_stack([x, y]) + 0.5) / mesh
        return cls(
            np.repeat(np.arange(samples), len(x)), np.tile(centres, (samples, 1)), 0.5 / np.array(mesh)
        )

    def __len__(self) -> int:
        return len(self.sample)

    def quarters(self, chosen: Array) -> "Patches":
        """The south-west, south-east, north-west and north-east quarters of the patches in a mask."""
        half_width = self.half_width / 2
        return Patches(*_quarters(self.sample, self.centre, np.flatnonzero(chosen), half_width), half_width)


@njit(cache=True, nogil=True)
def _quarters(sample: Array, centre: Array, chosen: Array, half_width: Array) -> tuple[Array, Array]:
    samples, centres = np.empty(4 * len(chosen), np.int64), np.empty((4 * len(chosen), 2))
    for n in range(len(samples)):
        parent = chosen[n >> 2]
        samples[n] = sample[parent]
        centres[n, 0] = centre[parent, 0] + (2 * (n & 1) - 1) * half_width[0]
        centres[n, 1] = centre[parent, 1] + ((n & 2) - 1) * half_width[1]
    return samples, centres


def first_mesh(reach: Array, side: int) -> tuple[int, int]:
    """An even mesh of about side x side patches, across which H varies alike in both directions."""
    stretch = np.clip(np.sqrt(reach[0] / reach[1]), 2 / side, side / 2)
    return 2 * round(side * stretch / 2), 2 * round(side / stretch / 2)


class Survey(NamedTuple):
    """What is known of each patch."""

    levels: Array
    """(patches, orbitals): the ascending eigenvalues of H0."""
    bounds: Array
    """(patches, cuts, 3): lower bounds on the direct gap, on minus the band below, and on the band above."""
    drift: Array
    """(samples,): the last two bounds may be off by this shift of all bands."""
    frames: Array
    """(patches, states, orbitals): the wanted eigenvectors of H0."""


class Surveyor:
    """Bounds the bands at `cuts`. With `states` it returns their frames, and without, exact levels.

    With a `swing`, the bounds hold for all Hamiltonians between H - swing and H + swing.
    """

    def __init__(
        self,
        harmonics: Harmonics,
        cuts: tuple[int, ...],
        states: range = range(0),
        swing: Harmonics | None = None,
    ) -> None:
        self.harmonics, self.cuts, self.states = harmonics, np.array(cuts), states
        self.has_swing = swing is not None
        self.parts = harmonics if swing is None else harmonics.joined(swing)

    def __call__(self, patches: Patches) -> Survey:
        parts, size, count = self.parts, self.parts.orbitals, len(patches)
        turns = 2 * np.pi * self.harmonics.cells * patches.half_width
        factors, error, corners = _bilinear_model(turns.tobytes(), not self.states, self.has_swing)
        found = Survey(
            levels=np.empty((count, size)),
            bounds=np.empty((count, len(self.cuts), 3)),
            drift=parts.mean_amplitudes @ error,
            frames=np.empty((count, len(self.states), size), dtype=complex),
        )
        series = (patches.sample, patches.centre, parts.cells, factors)
        if size == 2 and not self.states:
            survey_two_bands(*series, parts.pauli_waves, parts.amplitudes @ error, self.cuts, *found[:2])
            return found
        envelope = (error @ parts.envelopes.reshape(len(parts), len(error), -1)).reshape(-1, size, size)
        if size <= MOST_SMALL:
            wanted = (corners, self.cuts, self.states.start)
            survey_small(*series, parts.waves, envelope, *wanted, *found[:2], found.frames)
            return found
        for sample, first, number in zip(*np.unique(patches.sample, True, return_counts=True), strict=True):
            for start in range(first, first + number, LANES):
                part = np.arange(start, min(start + LANES, first + number))
                weights = factors[:, None] * parts.phases(patches.centre[part])
                matrices = self._diagonalized(sample, weights, envelope[sample], found, part)
                bound_large(matrices, corners, self.cuts, found.bounds, part)
        return found

    def _diagonalized(
        self, sample: int, weights: Array, envelope: Array, found: Survey, part: Array
    ) -> Array:
        """The terms of some patches in the basis of H0, by LAPACK. Fills in their levels and frames."""
        size, waves = self.parts.orbitals, self.parts.waves[sample : sample + 1]
        terms = sum_waves(weights.reshape(1, -1, weights.shape[-1]), waves).reshape(
            len(weights), -1, size, size
        )
        levels, vectors = np.linalg.eigh(terms[0])
        found.levels[part], found.frames[part] = levels, vectors[..., self.states].swapaxes(1, 2)
        matrices = np.zeros((len(terms) + 1, *terms.shape[1:]), dtype=complex)
        matrices[0, :, range(size), range(size)] = levels.T
        bras, low, high = adjoint(vectors), self.cuts[0], self.cuts[-1]
        for matrix, term in zip(matrices[1:], (*terms[1:], envelope), strict=True):
            kets = term @ vectors
            np.matmul(bras[:, :low], kets[..., :high], out=matrix[:, :low, :high])
            np.matmul(bras[:, low:], kets[..., low:], out=matrix[:, low:, low:])
        return matrices


@lru_cache(maxsize=256)
def _bilinear_model(turns: bytes, exact_centre: bool, swing: bool) -> tuple[Array, Array, Array]:
    """Each harmonic's factors (terms, cells) and error (cells,), and the terms' weights in each corner.

    `turns` are the angles (cells, 2) through which the harmonics turn from the centre to the edges. Along
    each axis, exp(i theta) is replaced by a + i b theta, where lowering a from 1 halves the error. A
    harmonic that turns too far is left to E. The terms are H0, G1, G2, G12, at most one more, and E.
    """
    angles = np.frombuffer(turns).reshape(-1, 2).T
    sag = np.sin(np.minimum(np.abs(angles), np.pi) / 2) ** 2
    errors = np.hypot(sag, np.abs(angles) ** 3 / (9 * np.sqrt(3)))
    error = np.minimum(errors[0] + errors[1] + errors[0] * errors[1], 1)
    (a1, a2), (b1, b2) = 1 - sag, 1j * np.sin(angles)
    factors = np.array([a1 * a2, b1 * a2, a1 * b2, b1 * b2]) * (error < 1)
    corners = np.array([(1, x, y, x * y) for x, y in product((-1.0, 1.0), repeat=2)])
    if exact_centre:
        # H0 is H at the centre, and a term of its own lowers a.
        factors = np.vstack([np.ones(len(error)), factors[1:], factors[0] - 1])
        corners = np.insert(corners, 4, 1, axis=1)
    elif swing:
        # The swing is small, so a constant stands for it.
        arc = np.minimum(np.abs(angles).sum(axis=0), np.pi / 2)
        factors = np.block([[factors, 0 * factors], [0 * arc, np.cos(arc)]])
        error = np.concatenate([error, np.sin(arc)])
        corners = np.vstack([np.insert(corners, 4, sign, axis=1) for sign in (-1, 1)])
    return np.ascontiguousarray(factors), error, np.column_stack([corners, np.ones(len(corners))])
