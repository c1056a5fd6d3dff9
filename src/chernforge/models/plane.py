"""A plane of a three-dimensional model's Brillouin zone, as a two-dimensional model."""

import re
from dataclasses import replace

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.lattice.lattice import Lattice
from chernforge.models.links import Links
from chernforge.models.parameters import read_real
from chernforge.models.tight_binding import TightBinding

DEFAULT_PLANE = "k3=0"


def plane(model: TightBinding, where: str | None = None) -> TightBinding:
    """The model on a plane such as "k1=1/2", in reduced momenta. The default, k3=0, is all of a 2D model.

    Its lattice vectors are the other two in cyclic order, seen from the positive side of the Cartesian
    axis nearest to their normal. Bonds to other layers are left out.
    """
    axis, k = read_plane(where)
    if model.lattice.dimension == 2:
        if (axis, k) != (3, 0):
            raise InputError(f"the model is two-dimensional, so it has no plane {where}")
        return model
    across, along = axis - 1, [axis % 3, (axis + 1) % 3]
    vectors = model.lattice.vectors
    frame = _frame(vectors[along])
    lattice = Lattice(vectors[along] @ frame.T)
    positions = model.positions[:, along]
    if is_layer(model, axis):
        # The third vector only spans vacuum, and may lean.
        positions = model.positions @ vectors @ frame.T @ np.linalg.inv(lattice.vectors)
    bonds = model.bonds.take(model.bonds.cell[:, across] == 0)
    return replace(
        model,
        bravais=lattice,
        positions=positions,
        hoppings=_fold(model.hoppings, across, along, k),
        bonds=replace(bonds, cell=bonds.cell[:, along]),
    )


def read_plane(text: str | None) -> tuple[int, float]:
    """The axis (1, 2 or 3) and the reduced momentum along it."""
    if not (match := re.fullmatch(r"\s*k([123])\s*=(.+)", text or DEFAULT_PLANE, re.IGNORECASE)):
        raise InputError(f"a plane is written like k3=0 or k1=1/2, in reduced momenta; got {text!r}")
    return int(match[1]), read_real(match[2])


def is_layer(model: TightBinding, axis: int = 3) -> bool:
    """Whether nothing hops along the lattice vector number `axis`, so that all its planes are alike."""
    return not model.hoppings.cell[:, axis - 1].any()


def _frame(spanning: Array) -> Array:
    """Orthonormal rows in the plane of two vectors; x and y themselves if that is the xy plane."""
    normal = np.cross(*spanning)
    nearest = int(np.argmax(np.abs(normal) * [1, 1 + 1e-6, 1 + 2e-6]))
    normal *= np.sign(normal[nearest]) / np.linalg.norm(normal)
    first = np.eye(3)[(nearest + 1) % 3]
    first -= (first @ normal) * normal
    first /= np.linalg.norm(first)
    return np.array([first, np.cross(normal, first)])


def _fold(links: Links, across: int, along: list[int], k: float) -> Links:
    phases = np.exp(2j * np.pi * (k * links.cell[:, across] % 1))
    # Exact at k = 1/2, where time reversal holds.
    phases.imag[np.abs(phases.imag) < 1e-15] = 0
    flat = replace(links, cell=links.cell[:, along], weight=links.weight * phases)
    # A hopping to the orbital's own image in another layer joins its partner in an on-site energy.
    lands = flat.is_onsite & ~links.is_onsite
    landed = flat.take(lands)
    return flat.take(~lands).plus(
        replace(landed, weight=2 * landed.weight.real).mapped("real({})"),
        replace(landed, weight=-2 * landed.weight.imag).mapped("imag({})"),
    )
