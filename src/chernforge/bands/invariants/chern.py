"""Chern numbers that are proved or withheld."""

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.invariants.atlas import batches, cover, proof_mesh, smaller_side
from chernforge.bands.invariants.flux import face_flux, faces_of
from chernforge.bands.invariants.harmonics import Family
from chernforge.bands.invariants.outcomes import Outcome
from chernforge.bands.invariants.patches import Patches
from chernforge.bands.invariants.touching import bands_touch
from chernforge.bands.invariants.two_band.degree import degrees


def chern_numbers(
    family: Family, coefficients: Array, bands: range, budget: int, device: str = "cpu"
) -> tuple[Array, Array]:
    """The Chern number of `bands` and the `Outcome` for each row of finite `coefficients`.

    A number means nothing unless its outcome is PROVED. The bands between two cuts have the difference of
    the numbers below each.
    """
    chern, outcome = np.zeros(len(coefficients), np.int64), np.zeros(len(coefficients), np.int8)
    two_bands = _two_bands if device == "cpu" else _two_bands_on_card
    for cut, sign in ((bands.start, -1), (bands.stop, 1)):
        if 0 < cut < family.orbitals:
            prove = two_bands if family.orbitals == 2 else _below_cut
            below, ending = prove(family, coefficients, cut, budget)
            chern += sign * family.orientation * below
            np.maximum(outcome, ending, out=outcome)
    return chern, outcome


def _two_bands(family: Family, coefficients: Array, cut: int, budget: int) -> tuple[Array, Array]:
    chern, proved, stuck = degrees(family, coefficients)
    outcome = np.zeros(len(coefficients), np.int8)
    if len(left := np.flatnonzero(~proved)):
        touching = bands_touch(family.harmonics(coefficients[left]), cut, stuck[left])
        outcome[left[touching]], left = Outcome.TOUCHING, left[~touching]
        chern[left], outcome[left] = _below_cut(family, coefficients[left], cut, budget)
    return chern, outcome


def _two_bands_on_card(family: Family, coefficients: Array, cut: int, budget: int) -> tuple[Array, Array]:
    from chernforge.bands.invariants.two_band.cuda_degree import degrees_on_card

    chern, proved = degrees_on_card(family, coefficients)
    outcome = np.zeros(len(coefficients), np.int8)
    chern[~proved], outcome[~proved] = _two_bands(family, coefficients[~proved], cut, budget)
    return chern, outcome


def _below_cut(family: Family, coefficients: Array, cut: int, budget: int) -> tuple[Array, Array]:
    chern, outcome = np.zeros(len(coefficients), np.int64), np.zeros(len(coefficients), np.int8)
    mesh = proof_mesh(family)
    # With A = i<u|du>, the phase of a link is minus the Berry phase.
    sign = -1 if smaller_side(cut, family.orbitals).start == 0 else 1
    for batch in batches(family, len(coefficients), budget):
        harmonics = family.harmonics(coefficients[batch])
        atlas = cover(harmonics, cut, Patches.covering(len(harmonics), mesh), budget)
        proved = atlas.outcome == Outcome.PROVED
        roots = np.arange(len(harmonics) * mesh[0] * mesh[1]).reshape(-1, mesh[1], mesh[0])
        sample, faces, _ = faces_of(atlas.children, roots[proved])
        flux = np.bincount(sample, face_flux(atlas.frames, faces))
        chern[batch][proved], outcome[batch] = np.rint(sign * flux / (2 * np.pi)), atlas.outcome
    return chern, outcome
