"""A Landau level in its magnetic Bloch basis.

The guiding centre R gives T(q) = exp(i q.R), with T(q) T(p) = exp(i pi q^p) T(q + p) in reduced momenta
(q^p = q1 p2 - q2 p1). The basis is |k> = T(k)|0>, where T(G)|0> = (-1)^(G1 + G2 + G1 G2) |0>.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Laguerre

from chernforge.arrays import Array
from chernforge.bands.coupling import momenta_within
from chernforge.bands.projected import ProjectedBand
from chernforge.bands.topology import Topology
from chernforge.lattice.cluster import Cluster
from chernforge.models.landau import PSEUDOPOTENTIALS, LandauLevel
from chernforge.resources import require_memory

NEGLIGIBLE = 1e-16


@dataclass(frozen=True, eq=False)
class LandauStates:
    model: LandauLevel
    momenta: Array

    def overlaps(self, other: "LandauStates") -> Array:
        """<u_k|u_{k + q}> = F(q) exp(-i pi q^k), from each of `momenta` to that of `other`."""
        q = other.momenta - self.momenta
        sizes = self.model.form_factor(np.linalg.norm(q @ self.model.lattice.reciprocal, axis=1))
        return (sizes * np.exp(-1j * np.pi * _wedge(q, self.momenta)))[:, None, None]


def project_landau(model: LandauLevel, cluster: Cluster) -> ProjectedBand:
    """The level on `cluster`, whose sites are flux quanta."""
    transfers = momenta_within(cluster.steps, model.lattice, _reach(model))
    require_memory(100 * len(transfers) * cluster.sites, f"a Landau level on {cluster.sites} sites")
    lengths = np.linalg.norm(transfers @ model.lattice.reciprocal, axis=1)
    # Pseudopotentials act even at a node of the form factor, which is divided out of V and put back in rho.
    sizes = model.form_factor(lengths)
    sizes[sizes == 0] = NEGLIGIBLE
    interaction = model.projected_interaction(lengths) / sizes**2 / (cluster.sites * model.lattice.area)
    return ProjectedBand(
        cluster=cluster,
        lattice=model.lattice,
        energies=np.zeros((cluster.sites, 1)),
        transfers=transfers,
        form_factors=(sizes[:, None] * _phases(cluster, transfers))[:, None, :, None, None],
        interaction=interaction[:, None, None].astype(complex),
        states=(LandauStates(model, cluster.momenta + cluster.shift),),
        topology=landau_topology(model),
    )


def landau_topology(model: LandauLevel) -> Topology:
    """The curvature is the constant -2 pi for each zone, exactly. Other levels are taken to be far away."""
    return Topology(chern=-model.lattice.orientation, status="certified", bandwidth=0.0)


def _phases(cluster: Cluster, transfers: Array) -> Array:
    """<k|T(-q)|k'> (transfers, sites), where k' = k + q - G is one of the cluster's orbitals."""
    k, q = cluster.momenta + cluster.shift, transfers[:, None]
    ends = k[cluster.index(cluster.momenta + q)]
    folds = np.rint(k + q - ends)
    signs = folds.sum(axis=-1) + folds.prod(axis=-1)
    return np.exp(1j * np.pi * ((signs + _wedge(ends, folds) - _wedge(q, k)) % 2))


def _wedge(first: Array, second: Array) -> Array:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def _reach(model: LandauLevel) -> float:
    """The momentum past which neither the Coulomb force nor any pseudopotential matters."""
    q = np.arange(0, 40, 0.25)
    widest = Laguerre.basis(len(PSEUDOPOTENTIALS) - 1)(q**2) * np.exp(-(q**2) / 2)
    # The odd offset keeps the rim off the shells of a symmetric cluster.
    return float(q[model.form_factor(q) ** 2 + np.abs(widest) > NEGLIGIBLE].max()) + 0.2371
