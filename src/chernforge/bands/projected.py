"""The one type that the many-body layer takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.topology import Topology
from chernforge.errors import InputError
from chernforge.lattice.cluster import Cluster
from chernforge.lattice.lattice import Lattice


class States(Protocol):
    def overlaps(self, other: Any, /) -> Array:
        """<u_{k f}|u'_{k g}> (sites, bands, bands) with the states of the same bands at another twist."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ProjectedBand:
    """One or several bands on a cluster, with the interaction projected onto them.

        H = sum_{k, f, g} one_body[k, f, g] a^dagger_{k f} a_{k g}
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
    hybridisation: Array | None = None
    """(sites, flavours, flavours): one-body terms between different flavours, as among Hartree-Fock bands."""
    accuracy: float = 0.0
    """The error that cutoffs are estimated to leave in a many-body energy."""
    species: int = 1
    """2 for two spins or valleys, each conserved: the first half of the flavours, and the rest."""
    states: tuple[States, ...] = ()
    """The Bloch states of each species, where they are known."""
    topology: Topology | None = None
    """Given where the band is not one of the model's own, as after Hartree-Fock."""

    @property
    def flavours(self) -> int:
        return self.energies.shape[1]

    @property
    def one_body(self) -> Array:
        """(sites, flavours, flavours): the energies on the diagonal, and the hybridisation off it."""
        diagonal = self.energies[:, :, None] * np.eye(self.flavours, dtype=complex)
        return diagonal if self.hybridisation is None else diagonal + self.hybridisation

    def with_one_body(self, one_body: Array) -> "ProjectedBand":
        energies = np.einsum("kff->kf", one_body).real
        return replace(self, energies=energies, hybridisation=one_body * (1 - np.eye(energies.shape[1])))

    def overlaps(self, other: "ProjectedBand") -> Array:
        """<u_{k f}|u'_{k g}> (sites, flavours, flavours) with the same bands at another twist."""
        if not (self.states and other.states):
            raise InputError("twisted boundaries need a model: bare form factors hold no Bloch states")
        return block_diagonal([own.overlaps(its) for own, its in zip(self.states, other.states, strict=True)])


def block_diagonal(blocks: Sequence[Array]) -> Array:
    """Equally shaped stacks of matrices, set along the diagonal of the last two axes."""
    size = blocks[0].shape[-1]
    joined = np.zeros((*blocks[0].shape[:-2], size * len(blocks), size * len(blocks)), dtype=complex)
    for start, block in zip(range(0, joined.shape[-1], size), blocks, strict=True):
        joined[..., start : start + size, start : start + size] = block
    return joined
