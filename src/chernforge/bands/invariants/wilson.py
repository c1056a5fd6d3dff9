"""Wilson loops, whose eigenphases are the centres of hybrid Wannier functions."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.invariants.flux import overlap
from chernforge.bands.invariants.selection import axis_of, chosen_bands, on_plane
from chernforge.bands.topology import TOUCHING
from chernforge.errors import InputError
from chernforge.models.model import Model
from chernforge.models.tight_binding import TightBinding

LARGEST_TURN = 0.05
"""A step along the loop is halved while the bands turn by more than this angle across it."""
MOST_HALVINGS = 25


@dataclass(frozen=True, eq=False)
class WilsonLoop:
    k: Array
    """(points,): reduced momenta across the loops, from 0 to 1."""
    centres: Array
    """(points, bands): ascending reduced positions in [0, 1); NaN where the loop meets a band touching."""


def wilson_loop(
    model: Model,
    occupied: int | None = None,
    *,
    band: int | None = None,
    points: int = 101,
    along: int = 1,
    plane: str | None = None,
) -> WilsonLoop:
    """The centres x = -arg(eigenvalues of prod <u_k|u_k+dk>) / 2 pi, for loops `along` momentum 1 or 2.

    The orbitals' positions are included, so an isolated orbital has its own position as its centre.
    """
    flat, axis = on_plane(model, plane), axis_of(along)
    bands = chosen_bands(flat, occupied, band)
    if points < 2:
        raise InputError(f"Wilson loops need at least 2 points, got {points}")
    k = np.linspace(0, 1, points)
    return WilsonLoop(k, np.array([_centres(flat, bands, axis, across) for across in k]))


def _centres(model: TightBinding, bands: range, axis: int, across: float) -> Array:
    cells, hoppings = model.hopping_matrices
    touching = TOUCHING * np.abs(hoppings).sum() / 2
    steps = 8 * max(np.abs(cells[:, axis]).max(initial=0), 4)
    new = np.linspace(0, 1, steps + 1)
    k, frames = np.empty(0), np.empty((0, len(bands), len(model.orbitals)))
    for _ in range(MOST_HALVINGS):
        levels, vectors = np.linalg.eigh(model.hamiltonian(np.insert(new[:, None], 1 - axis, across, axis=1)))
        gaps = np.diff(levels, prepend=-np.inf, append=np.inf)[:, [bands.start, bands.stop]]
        if gaps.min() <= touching:
            break
        embedded = vectors[..., bands].swapaxes(1, 2) * np.exp(
            -2j * np.pi * new[:, None, None] * model.positions[:, axis]
        )
        k, order = np.unique(np.concatenate([k, new]), return_index=True)
        frames = np.concatenate([frames, embedded])[order]
        # The loop closes on its first frame, not on one with other phases.
        frames[-1] = frames[0] * np.exp(-2j * np.pi * model.positions[:, axis])
        left, cosines, right = np.linalg.svd(overlap(frames[:-1], frames[1:]))
        if not len(new := ((k[:-1] + k[1:]) / 2)[cosines[:, -1] < np.cos(LARGEST_TURN)]):
            phases = np.angle(np.linalg.eigvals(reduce(np.matmul, left @ right)))
            return np.sort(np.round(-phases / (2 * np.pi), 12) % 1)
    return np.full(len(bands), np.nan)
