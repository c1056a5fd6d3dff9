"""The Chern number and the gaps of a continuum band, by adaptive refinement."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.bloch import gap_sizes
from chernforge.bands.closest_approach import closest_approach
from chernforge.bands.layer import Layer
from chernforge.bands.topology import GAP_TOLERANCE, TOUCHING, Topology
from chernforge.bands.zone_mesh import ZoneMesh
from chernforge.models.continuum import Continuum
from chernforge.models.continuum.cutoffs import Cutoffs, edge_gaps
from chernforge.models.continuum.terms import UnconvergedBand

MOST_POINTS = 4000
FIRST_SEARCH = 150
"""A mesh that grows past this many points is searched for a touching, and again each time it triples."""
SPLIT_AT_ONCE = 48
"""The triangles with the smallest gaps go first, so that a touching is reached within the budget."""
WEAKEST_LINK = 0.8
LARGEST_FLUX = 0.6
DRIFT_PER_GAP = 1e-3


def continuum_topology(
    model: Continuum, band: int | Sequence[int] | None = None, gaps: bool = True
) -> Topology:
    """The topology of a band, by default the usual one, or of a group of consecutive bands.

    The Chern number is `converged` when the states turn little across every triangle of the mesh, no gap can
    close in any at the slopes seen around it, and the cutoff moves the bands by far less than the gap. With
    `gaps` the extrema are refined to 1 %; without, they are those on the mesh.
    """
    try:
        cutoffs = model.cutoffs(Layer(model).bands(band))
        # A nearly flat band's width needs a far better cutoff than its Chern number.
        mesh, found = _converge(cutoffs, 1e-7 if gaps else DRIFT_PER_GAP / 4, TOUCHING * model.terms.scale)
        if gaps and found.status == "converged":
            _refine_extrema(mesh)
    except UnconvergedBand as error:
        return Topology(chern=None, status="undetermined", reason=str(error))
    direct, indirect, width = gap_sizes(mesh.levels)
    if found.direct_gap is not None:
        direct, indirect = found.direct_gap, min(indirect, found.direct_gap)
    return replace(found, direct_gap=direct, indirect_gap=indirect, bandwidth=width)


def _converge(cutoffs: Cutoffs, tolerance: float, touching: float) -> tuple[ZoneMesh, Topology]:
    mesh, next_search = ZoneMesh(cutoffs.within(tolerance)), FIRST_SEARCH
    while True:
        gap = float(edge_gaps(mesh.levels).min())
        if gap <= touching or len(mesh.levels) > next_search:
            next_search *= 3
            if (closest := _search_for_touching(mesh, cutoffs, touching)) <= touching:
                return mesh, Topology(
                    chern=None, status="gapless", reason="the gap closes", direct_gap=closest
                )
        if mesh.cutoff.drift > DRIFT_PER_GAP * gap:
            if mesh.cutoff.final:
                raise UnconvergedBand("no plane-wave cutoff within the cap resolves the gap")
            mesh = ZoneMesh(cutoffs.within(min(tolerance, DRIFT_PER_GAP / 30), gap))
            continue
        if not len(unsettled := _unsettled(mesh)):
            return mesh, Topology(chern=mesh.chern, status="converged")
        if len(mesh.levels) > MOST_POINTS or not mesh.splittable[unsettled].all():
            return mesh, Topology(
                chern=None, status="undetermined", reason="the refinement ran out of its budget"
            )
        mesh.split(unsettled[:SPLIT_AT_ONCE])


def _unsettled(mesh: ZoneMesh) -> Array:
    """The triangles that may hide a turn of the states, those with the smallest gaps first."""
    gaps = edge_gaps(mesh.levels)
    gaps = gaps[:, np.isfinite(gaps[0])]
    rough = np.abs(mesh.links).min(axis=1) < WEAKEST_LINK
    rough |= np.abs(np.angle(mesh.links.prod(axis=1))) > LARGEST_FLUX
    unsettled = np.flatnonzero(rough | (mesh.lower_bounds(gaps) <= 0).any(axis=1))
    return unsettled[np.argsort(gaps[mesh.points[unsettled]].min(axis=(1, 2)), kind="stable")]


def _search_for_touching(mesh: ZoneMesh, cutoffs: Cutoffs, touching: float) -> float:
    """The least gap near the mesh's smallest one, in a basis good enough to show that it is closed."""
    cutoff = cutoffs.within(touching / mesh.cutoff.gap / 10 if mesh.cutoff.gap > touching else 0.0)
    if cutoff.drift > touching:
        return np.inf
    point, side = divmod(int(edge_gaps(mesh.levels).argmin()), 2)
    lower = cutoff.bands[-1] if side else cutoff.bands[0] - 1
    return closest_approach(cutoff, lower, mesh.momenta[point], touching)


def _refine_extrema(mesh: ZoneMesh) -> None:
    """Split the triangles that may hold an extremum beyond the tolerance of a gap or of the width."""
    mesh.drop_copies()
    while len(mesh.levels) < 2 * MOST_POINTS:
        direct, indirect, width = gap_sizes(mesh.levels)
        below, bottom, top, above = mesh.levels[:, [0, 1, -2, -1]].T
        values = np.column_stack([bottom - below, above - top, -below, bottom, -top, above])
        lowest = values.min(axis=0)
        # Each of the two ends of an indirect gap or of the width gets half of its tolerance.
        sides = np.array([lowest[2] + lowest[3], lowest[4] + lowest[5]])
        lower, upper = (sides - indirect + GAP_TOLERANCE * max(abs(indirect), 1e-3 * direct)) / 2
        end = GAP_TOLERANCE * max(width, 1e-5 * direct) / 2
        slack = [*(lowest[:2] - direct * (1 - GAP_TOLERANCE)), lower, min(lower, end), min(upper, end), upper]
        finite = np.isfinite(lowest)
        floors = lowest[finite] - np.array(slack)[finite]
        unsettled = (mesh.lower_bounds(values[:, finite]) < floors).any(axis=1) & mesh.splittable
        if not unsettled.any():
            return
        mesh.split(np.flatnonzero(unsettled))
