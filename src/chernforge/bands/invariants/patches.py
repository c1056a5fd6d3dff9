"""Rectangular patches of the zone, and bounds on the bands that hold throughout a patch.

On a patch, with x and y in [-1, 1], H(k) lies within +-E of a linear model H0 + x G1 + y G2. Split the
eigenvectors of H0 at a cut into a lower and an upper set. By Cauchy's interlacing, the bands below the cut
lie under the largest eigenvalue of the lower diagonal block of H(k), and those above it over the least one
of the upper block. Both bounds are convex in H, so they are at their worst in a corner.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.invariants.harmonics import Harmonics, adjoint, sum_waves
from chernforge.bands.invariants.patch_kernels import bound_large, survey_small

MOST_SMALL = 16
"""Up to this many orbitals, Jacobi's method in SIMD lanes beats LAPACK."""
LARGE_BATCH = 8
CORNERS = np.array([(-1.0, -1.0), (1.0, -1.0), (-1.0, 1.0), (1.0, 1.0)])
"""South-west, south-east, north-west, north-east: also the order of a patch's quarters."""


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
        half_width = self.half_width / 2
        centres = self.centre[chosen, None] + CORNERS * half_width
        return Patches(np.repeat(self.sample[chosen], 4), centres.reshape(-1, 2), half_width)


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
        # The weights of H0, G1, G2, the swing if there is one, and E.
        self.corners = np.array(list(product((1.0,), *[(-1.0, 1.0)] * (2 + self.has_swing), (1.0,))))

    def __call__(self, patches: Patches) -> Survey:
        parts, size, count = self.parts, self.parts.orbitals, len(patches)
        factors, error = self._linear_model(patches.half_width)
        envelope = np.einsum("srij,r->sij", parts.envelopes, error)
        found = Survey(
            levels=np.empty((count, size)),
            bounds=np.empty((count, len(self.cuts), 3)),
            drift=2 * np.abs(parts.mean_hoppings) @ error,
            frames=np.empty((count, len(self.states), size), dtype=complex),
        )
        if size <= MOST_SMALL:
            series = (parts.cells, factors, parts.waves, envelope)
            results = (found.levels, found.bounds, found.frames)
            survey_small(
                patches.sample, patches.centre, *series, self.corners, self.cuts, self.states.start, *results
            )
        else:
            for sample, first, number in zip(
                *np.unique(patches.sample, True, return_counts=True), strict=True
            ):
                for start in range(first, first + number, LARGE_BATCH):
                    part = slice(start, min(start + LARGE_BATCH, first + number))
                    weights = factors[:, None] * parts.phases(patches.centre[part])
                    self._survey_large(sample, weights, envelope[sample], found, part)
        return found

    def _survey_large(self, sample: int, weights: Array, envelope: Array, found: Survey, part: slice) -> None:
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
        bound_large(matrices, self.corners, self.cuts, found.bounds[part])

    def _linear_model(self, half_width: Array) -> tuple[Array, Array]:
        """The factors (terms, cells) of each harmonic in H0, G1, G2 and the swing, and its error (cells,).

        exp(i theta) is replaced by a + i b theta for |theta| <= reach. Lowering a from 1 halves the error,
        but then H0 is not H at the centre. A harmonic that turns too far across the patch gets no slope.
        """
        turns = 2 * np.pi * self.harmonics.cells * half_width
        reach = np.abs(turns).sum(axis=1)
        if self.states:
            sag = np.sin(reach / 2) ** 2
            error = np.minimum(np.hypot(sag, reach**3 / (9 * np.sqrt(3))), 1)
            value, slope = (1 - sag) * (error < 1), np.sinc(reach / np.pi) * (error < 1)
        else:
            value, slope, error = np.ones(len(reach)), reach < 2, np.minimum(reach**2 / 2, 2)
        factors = np.vstack([value, 1j * slope * turns.T])
        if self.has_swing:
            # The swing is small, so a constant stands for it.
            arc = np.minimum(reach, np.pi / 2)
            factors = np.block([[factors, 0 * factors], [0 * arc, np.cos(arc)]])
            error = np.concatenate([error, np.sin(arc)])
        return np.ascontiguousarray(factors), error
