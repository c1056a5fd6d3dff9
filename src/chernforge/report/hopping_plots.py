"""A tight-binding model drawn on its lattice."""

from itertools import product
from typing import Any

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.invariants.ribbon import ribbon_spectrum
from chernforge.lattice.lattice import shortest_basis
from chernforge.models.links import Links
from chernforge.models.tight_binding import TightBinding
from chernforge.report.style import ACCENT, INK, MUTED, WARM
from chernforge.report.words import with_unit

_RIBBON_POINTS = 81
_ON_EDGE = 0.6
_STRONGEST = 48
_WEAKEST = 0.02
_REACH = 1.45
"""The radius of the drawing, in lattice constants."""


def plot_hoppings(axis: Any, model: TightBinding) -> None:
    """The strongest hoppings, as lines as wide as their size, seen from above the first two lattice vectors.

    Real ones are dark if positive and blue if negative. A complex one has an arrow from j to i, where the
    phase of <i|H|j> is positive. Sites are shaded by their on-site energy.
    """
    from matplotlib.collections import LineCollection

    # The first two lattice vectors, in their own plane.
    vectors = (
        model.lattice.vectors
        if model.lattice.dimension == 2
        else np.linalg.qr(model.lattice.vectors[:2].T)[1].T
    )
    sites = model.positions[:, :2] @ vectors
    basis = shortest_basis(vectors) @ vectors
    origins = np.array(list(product(range(-4, 5), repeat=2))) @ basis
    centre, reach = _widest_hole(sites, origins, basis), _REACH * np.linalg.norm(basis, axis=1).max()

    def is_shown(points: Array) -> Array:
        return np.linalg.norm(points - centre, axis=-1) <= reach

    links = Links.of_matrices(*model.hopping_matrices)
    energies = np.bincount(links.i, links.weight.real * links.is_onsite, minlength=len(sites))
    ends, values = _strongest(links, sites, vectors)
    copies = origins[:, None, None] + ends
    inside = is_shown(copies).all(axis=-1)
    ends, values = copies[inside], np.broadcast_to(values, inside.shape)[inside]
    is_complex = np.abs(values.imag) > 1e-3 * np.abs(values)
    colours = np.where(is_complex, WARM, np.where(values.real > 0, INK, ACCENT))
    axis.add_collection(
        LineCollection(ends, colors=colours, linewidths=0.4 + 2.8 * np.abs(values), alpha=0.8)
    )
    _arrows(axis, np.where((values.imag > 0)[:, None, None], ends[:, ::-1], ends)[is_complex], reach)
    points = origins[:, None] + sites
    shades = np.broadcast_to(energies, points.shape[:2])[is_shown(points)]
    axis.scatter(*points[is_shown(points)].T, 70, shades, cmap="Greys", edgecolors=MUTED, zorder=3)
    axis.set_aspect("equal")
    axis.set_axis_off()


def _widest_hole(sites: Array, origins: Array, basis: Array) -> Array:
    """The point of a cell that is farthest from any site, around which a lattice looks most like itself."""
    trials = sites[0] + np.array(list(product(np.arange(6) / 6, repeat=2))) @ basis
    distances = np.linalg.norm(trials[:, None, None] - origins[:, None] - sites, axis=-1)
    return trials[distances.min(axis=(1, 2)).argmax()]


def _strongest(links: Links, sites: Array, vectors: Array) -> tuple[Array, Array]:
    """Both ends (links, 2, 2) of the strongest hoppings between sites, and their values over the largest."""
    ends = np.stack([sites[links.i], sites[links.j] + links.cell[:, :2] @ vectors], axis=1)
    sizes = np.abs(links.weight) * (np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1) > 1e-6)
    largest = sizes.max(initial=0) or 1.0
    order = np.argsort(sizes, kind="stable")[-_STRONGEST:]
    order = order[sizes[order] > _WEAKEST * largest]
    return ends[order], links.weight[order] / largest


def _arrows(axis: Any, ends: Array, reach: float) -> None:
    steps = ends[:, 1] - ends[:, 0]
    heads = 0.075 * reach * steps / np.linalg.norm(steps, axis=1, keepdims=True)
    if len(ends):
        shape = {"width": 0.012, "headwidth": 2.6, "headlength": 3.4, "headaxislength": 3.0}
        place = {"angles": "xy", "scale_units": "xy", "scale": 1, "pivot": "middle"}
        # Off the middle, so that the opposite arrows of two spins both show.
        axis.quiver(*(ends[:, 0] + 0.6 * steps).T, *heads.T, color=WARM, zorder=2, **shape, **place)


def plot_ribbon(axis: Any, model: TightBinding, width: int = 24) -> None:
    """The spectrum of a ribbon `width` cells wide, with the states of its two edges in two colours."""
    from matplotlib.collections import LineCollection

    ribbon = ribbon_spectrum(model, width=width, points=_RIBBON_POINTS)
    momenta = np.broadcast_to(ribbon.k[:, None], ribbon.energies.shape)
    bands = np.stack([momenta.T, ribbon.energies.T], axis=-1)
    axis.add_collection(LineCollection(list(bands), colors=MUTED, linewidths=0.5, alpha=0.6))
    axis.autoscale_view()
    axis.locator_params(nbins=5)
    # Both edges have a state at the same place in a spin Hall insulator, so their dots differ in size.
    for side, colour, size in ((-1, ACCENT, 4.0), (1, WARM, 2.2)):
        on_edge = side * ribbon.edge > _ON_EDGE
        axis.plot(
            momenta[on_edge], ribbon.energies[on_edge], "o", color=colour, markersize=size, markeredgewidth=0
        )
    axis.set(xlabel="reduced momentum along the ribbon", xlim=ribbon.k[[0, -1]])
    axis.set_ylabel(with_unit("energy", model), parse_math=False)
