"""A user's own two-body tensor, as a band."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chernforge.arrays import adjoint
from chernforge.bands.projected import ProjectedBand
from chernforge.bands.topology import Topology
from chernforge.errors import InputError
from chernforge.lattice.cluster import Cluster
from chernforge.lattice.lattice import Lattice
from chernforge.manybody.hamiltonian import pair_elements
from chernforge.manybody.space import Space

ROUNDING = 1e-5
"""Over the largest element: what a tensor written with few digits may lack of being Hermitian."""


class BareTensor(ProjectedBand):
    """A band with one channel for each orbital, which can hold any interaction but has no density."""

    def require_hermitian(self, space: Space) -> None:
        places, factors = pair_elements(space)
        blocks = (self.interaction.ravel()[places] * factors).sum(axis=0)
        error = np.abs(blocks - adjoint(blocks)).max()
        if error > ROUNDING * np.abs(self.interaction).max():
            raise InputError(
                f"the two-body tensor is not Hermitian: an element is off by {error:.3g}; "
                "each term needs its conjugate listed too"
            )


def tensor_band(
    cluster: Cluster | str | Sequence[Any],
    tensor: ArrayLike,
    energies: ArrayLike = 0.0,
    *,
    chern: int | None = None,
    lattice: Lattice | None = None,
) -> BareTensor:
    """H = sum energies[k] n_k + sum tensor[k1, k2, k3] c+_k1 c+_k2 c_k3 c_k4, with k4 = k1 + k2 - k3.

    Indices number `cluster.momenta`. A verdict needs the band's `chern`; the lattice is square by default.
    """
    cluster = Cluster.of(cluster)
    sites, elements, levels = cluster.sites, np.asarray(tensor, dtype=complex), np.asarray(energies)
    if elements.shape != (sites,) * 3 or levels.shape not in ((), (sites,)) or np.iscomplexobj(levels):
        raise InputError(
            f"the cluster {cluster} needs a tensor of the shape {(sites,) * 3} and {sites} real energies, "
            f"got {elements.shape} and {levels.shape}"
        )
    q, k, p = np.indices(elements.shape)
    return BareTensor(
        cluster=cluster,
        lattice=lattice or Lattice(np.eye(2)),
        energies=np.zeros((sites, 1)) + levels[..., None],
        transfers=cluster.momenta,
        form_factors=(k == p).astype(complex)[..., None, None],
        interaction=2 * elements[k, cluster.add[p, q], p],
        topology=None if chern is None else Topology(chern=chern, status="converged"),
    )
