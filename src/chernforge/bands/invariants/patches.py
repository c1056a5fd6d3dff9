"""Rectangular patches of the zone, and bounds on the bands that hold throughout a patch.

On a patch, with x and y in [-1, 1], H(k) lies within +-E of H0 + x G1 + y G2 + x y G12. Split the
eigenvectors of H0 at a cut into a lower and an upper set. By Cauchy's interlacing, the bands below the cut
lie under the largest eigenvalue of the lower diagonal block of H(k), and those above it over the least one
of the upper block. Both bounds are convex in H, so they are at their worst in a corner.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numba import njit

from chernforge.arrays import Array
from chernforge.bands.invariants.harmonics import Harmonics, adjoint
from chernforge.bands.invariants.patch_kernels import bound_large, survey_small
from chernforge.bands.invariants.two_band.survey import survey_two_bands

MOST_SMALL = 32
"""Up to this many orbitals, Jacobi's method in SIMD lanes beats LAPACK."""
LARGE_BATCH = 16
SINGLE_ROUNDING = 3e-7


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
        sample, centre = _quarters(self.sample, self.centre, np.flatnonzero(chosen), half_width)
        return Patches(sample, centre, half_width)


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

    def __call__(self, patches: Patches, frames: Array | None = None) -> Survey:
        """Survey `patches`, writing their frames into `frames` if it is given."""
        parts, size, count = self.parts, self.parts.orbitals, len(patches)
        turns = 2 * np.pi * self.harmonics.cells * patches.half_width
        factors, error, corners = _bilinear_model(turns.tobytes(), not self.states, self.has_swing)
        found = Survey(
            levels=np.empty((count, size)),
            bounds=np.empty((count, len(self.cuts), 3)),
            drift=parts.mean_amplitudes @ error,
            frames=np.empty((count, len(self.states), size), dtype=complex) if frames is None else frames,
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
            for start in range(first, first + number, LARGE_BATCH):
                part = slice(start, min(start + LARGE_BATCH, first + number))
                weights = factors[:, None] * parts.phases(patches.centre[part])
                levels, vectors, terms = self._by_lapack(sample, weights, envelope[sample])
                found.levels[part], found.frames[part] = levels, vectors[..., self.states].swapaxes(1, 2)
                bound_large(levels, terms, corners, self.cuts, found.bounds[part])
        return found

    def _by_lapack(self, sample: int, weights: Array, envelope: Array) -> tuple[Array, Array, Array]:
        """The levels and eigenvectors of H0, and in their basis the diagonal blocks of the other terms.

        Those terms are small corrections, so single precision serves, with its rounding added to E.
        """
        size, low, high, cells = len(envelope), self.cuts[0], self.cuts[-1], len(self.harmonics.cells)
        centre = _sum_waves(weights[0, :, :cells], self.parts.waves[sample, :cells])
        levels, vectors = np.linalg.eigh(centre)
        waves, norms = self._single_waves
        magnitude = np.abs(weights[1:, 0]).sum(axis=0) @ norms[sample] + np.linalg.norm(envelope)
        rounding = SINGLE_ROUNDING * (size**1.5 + len(norms[sample])) * magnitude
        kets = vectors.astype(np.complex64)
        bras, terms = adjoint(kets), np.zeros((len(weights), *kets.shape), dtype=np.complex64)
        corrections = _sum_waves(weights[1:].astype(np.complex64), waves[sample])
        widened = (envelope + rounding * np.eye(size)).astype(np.complex64)
        for term, correction in zip(terms, (*corrections, widened), strict=True):
            images = correction @ kets
            np.matmul(bras[:, :low], images[..., :high], out=term[:, :low, :high])
            np.matmul(bras[:, low:], images[..., low:], out=term[:, low:, low:])
        return levels, vectors, terms

    @cached_property
    def _single_waves(self) -> tuple[Array, Array]:
        """The waves in single precision, and a bound on the Frobenius norm of each harmonic."""
        return self.parts.waves.astype(np.complex64), 3 * np.linalg.norm(self.parts.matrices, axis=(2, 3))


def _sum_waves(factors: Array, waves: Array) -> Array:
    """`Harmonics.series` for one sample as one real product, from complex factors (..., cells)."""
    real = factors.real.dtype
    rows = np.ascontiguousarray(factors).view(real).reshape(-1, 2 * len(waves))
    sums = rows @ waves.view(real).reshape(2 * len(waves), -1)
    return sums.view(factors.dtype).reshape(*factors.shape[:-1], *waves.shape[-2:])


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
