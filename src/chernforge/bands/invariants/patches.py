"""Rectangular patches of the zone, and bounds on the bands that hold throughout a patch.

On a patch, with x and y in [-1, 1], H(k) lies within +-E of a linear model H0 + x G1 + y G2. Split the
eigenvectors of H0 at a cut into a lower and an upper set. By Cauchy's interlacing, the bands below the cut
lie under the largest eigenvalue of the lower diagonal block of H(k), and those above it over the least one
of the upper block. Both bounds are convex in H, so they are at their worst in a corner.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.invariants.harmonics import Harmonics, adjoint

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
    """What is known of each patch. The bounds hold up to a shift of all bands by at most `drift`."""

    levels: Array
    """(patches, orbitals): the ascending eigenvalues of H0."""
    ceiling: Array
    """(patches, cuts): the bands below the cut lie under this."""
    floor: Array
    """(patches, cuts): the bands above the cut lie over this."""
    gap: Array
    """(patches, cuts): the direct gap at the cut is at least this."""
    frames: Array
    """(patches, states, orbitals): the wanted eigenvectors of H0."""
    drift: Array


def linear_model(cells: Array, half_width: Array, exact_centre: bool) -> tuple[Array, Array]:
    """The factors (3, cells) of each harmonic in H0, G1 and G2, and its error (cells,).

    exp(i theta) is replaced by a + i b theta for |theta| <= reach. Lowering a from 1 halves the error, but
    then H0 is not H at the centre. A harmonic that turns too far across the patch gets no slope.
    """
    turns = 2 * np.pi * cells * half_width
    reach = np.abs(turns).sum(axis=1)
    if exact_centre:
        value, slope, error = np.ones(len(cells)), reach < 2, np.minimum(reach**2 / 2, 2)
    else:
        sag = np.sin(reach / 2) ** 2
        error = np.minimum(np.hypot(sag, reach**3 / (9 * np.sqrt(3))), 1)
        value, slope = (1 - sag) * (error < 1), np.sinc(reach / np.pi) * (error < 1)
    return np.vstack([value, 1j * slope * turns.T]), error


def survey(
    harmonics: Harmonics,
    patches: Patches,
    cuts: tuple[int, ...],
    states: range | None = None,
    swing: Harmonics | None = None,
) -> Survey:
    """Bound the bands at `cuts`. With `states`, return their frames; without, the centres' exact energies."""
    factors, error = linear_model(harmonics.cells, patches.half_width, exact_centre=states is None)
    states = states or range(0)
    size, count = harmonics.orbitals, len(patches)
    found = Survey(
        np.empty((count, size)),
        *np.empty((3, count, len(cuts))),
        frames=np.empty((count, len(states), size), dtype=complex),
        drift=(2 * np.abs(harmonics.mean_hoppings) @ error)[patches.sample],
    )
    _survey_with_lapack(harmonics, patches, factors, error, cuts, states, found)
    return found


def _survey_with_lapack(
    harmonics: Harmonics,
    patches: Patches,
    factors: Array,
    error: Array,
    cuts: tuple[int, ...],
    states: range,
    found: Survey,
) -> None:
    step = max(1, 2**16 // harmonics.orbitals**2)
    for sample, first, count in zip(*np.unique(patches.sample, True, return_counts=True), strict=True):
        one, envelope = harmonics[sample : sample + 1], np.tensordot(error, harmonics.envelopes[sample], 1)
        for start in range(first, first + count, step):
            part = slice(start, min(start + step, first + count))
            centre, *slopes = one.series(factors[:, None] * one.phases(patches.centre[part]))
            levels, vectors = np.linalg.eigh(centre)
            found.levels[part], found.frames[part] = levels, vectors[..., states].swapaxes(1, 2)
            terms = [adjoint(vectors) @ term @ vectors for term in (*slopes, envelope)]
            for column, cut in enumerate(cuts):
                top = _corner_tops(levels[:, :cut], *(term[:, :cut, :cut] for term in terms), sign=1)
                bottom = -_corner_tops(levels[:, cut:], *(term[:, cut:, cut:] for term in terms), sign=-1)
                found.ceiling[part, column], found.floor[part, column] = top.max(axis=0), bottom.min(axis=0)
                found.gap[part, column] = (bottom - top).min(axis=0)


def _corner_tops(levels: Array, first: Array, second: Array, envelope: Array, sign: int) -> Array:
    """The largest eigenvalue of sign * (H0 + x G1 + y G2) + E in each corner, (4, patches)."""
    base = envelope + sign * levels[:, None] * np.eye(levels.shape[1])
    blocks = [base + sign * x * first + sign * y * second for x, y in CORNERS]
    return np.linalg.eigvalsh(blocks).max(axis=-1, initial=-np.inf)
