"""A square lattice in a magnetic field whose lowest bands are exactly the lowest Landau level."""

from math import gcd, isqrt

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.lattice.lattice import Lattice
from chernforge.models.links import Links
from chernforge.models.tight_binding import TightBinding

LARGEST_CELL = 64
SMALLEST_HOPPING = 1e-16


def kapit_mueller(p: int = 1, q: int = 4) -> TightBinding:
    """Kapit and Mueller's square lattice with flux p/q, whose lowest p bands are exactly flat.

    A hopping over (x, y) is t (-1)^(x + y + x y) exp(-pi (1 - p/q) (x^2 + y^2) / 2) times its Peierls phase.
    The magnetic cell is as square as q allows. U is the contact energy of two bosons, and V joins neighbours.
    """
    if not 0 < p < q <= LARGEST_CELL or gcd(p, q) > 1:
        raise InputError(
            f"the flux p/q must be in lowest terms, with 0 < p < q <= {LARGEST_CELL}; got {p}/{q}"
        )
    height = max(n for n in range(1, isqrt(q) + 1) if q % n == 0)
    shape = np.array([q // height, height])
    sites = np.indices(shape.tolist()).reshape(2, -1).T
    contact = _links("U / 2", sites, shape, np.array([[0, 0]]))
    return TightBinding(
        name="kapit_mueller",
        parameters={"t": 1.0, "U": 1.0, "V": 0.0},
        bravais=Lattice(np.diag(shape)),
        orbitals=tuple(f"x{x}y{y}" for x, y in sites),
        positions=sites / shape,
        hoppings=_hoppings(sites, shape, p / q),
        bonds=contact.plus(_links("V", sites, shape, np.eye(2, dtype=int))),
    )


def _hoppings(sites: Array, shape: Array, flux: float) -> Links:
    decay = np.pi * (1 - flux) / 2
    reach = np.sqrt(-np.log(SMALLEST_HOPPING) / decay)
    span = range(-int(reach), int(reach) + 1)
    steps = np.array([(x, y) for x in span for y in span if (x, y) > (0, 0) and np.hypot(x, y) <= reach])
    links = _links("t", sites, shape, steps)
    (x0, y0), (x, y) = sites[links.i].T, np.tile(steps, (len(sites), 1)).T
    # The Landau gauge, and the gauge change that makes it periodic in the magnetic cell.
    area = (x0 + x / 2) * y - shape[0] * links.cell[:, 0] * (y0 + y)
    sizes = (1 - 2 * ((x + y + x * y) % 2)) * np.exp(-decay * (x**2 + y**2))
    return Links.sharing("t", links.i, links.j, links.cell, sizes * np.exp(2j * np.pi * (flux * area % 1)))


def _links(value: str, sites: Array, shape: Array, steps: Array) -> Links:
    """A link over each of `steps` from each of `sites`."""
    cell, end = np.divmod((sites[:, None] + steps).reshape(-1, 2), shape)
    i = np.arange(len(sites)).repeat(len(steps))
    return Links.sharing(value, i, end[:, 0] * shape[1] + end[:, 1], cell, np.ones(len(i)))
