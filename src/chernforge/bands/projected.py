"""The one type that the many-body layer takes."""

from dataclasses import dataclass

from chernforge.arrays import Array
from chernforge.lattice.cluster import Cluster
from chernforge.lattice.lattice import Lattice


@dataclass(frozen=True, eq=False, kw_only=True)
class ProjectedBand:
    """One or several bands on a cluster, with the interaction projected onto them.

        H = sum_{k, f} energies[k, f] n_{k f}
            + 1/2 sum_{q, c, d} interaction[q, c, d] :rho_{q c} rho_{q d}^dagger:

        rho_{q c} = sum_{k, f, g} form_factors[q, c, k, f, g] a^dagger_{k f} a_{k + q, g}

    k numbers `cluster.momenta`, f and g are flavours (bands, spins or valleys), and c and d are channels:
    the orbitals of a lattice model with bonds, or the single total density. Summed over the channels, the
    form factor is <u_{k f}|u_{k + q, g}>, in a gauge where the Bloch states are periodic in k.
    """

    cluster: Cluster
    lattice: Lattice
    energies: Array
    """(sites, flavours)"""
    transfers: Array
    """(transfers, 2): the reduced momenta q, in any zone."""
    form_factors: Array
    """(transfers, channels, sites, flavours, flavours)"""
    interaction: Array
    """(transfers, channels, channels), Hermitian in the channels: V(q) over the cluster's area."""
    accuracy: float = 0.0
    """The error that cutoffs are estimated to leave in a many-body energy."""

    @property
    def flavours(self) -> int:
        return self.energies.shape[1]
