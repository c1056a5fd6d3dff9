"""One exact diagonalization: the levels of each sector, and the verdict on the phase."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from chernforge.arrays import Array
from chernforge.bands.projected import ProjectedBand
from chernforge.bands.topology import Topology
from chernforge.errors import InputError
from chernforge.label.band import labelled_band
from chernforge.label.manybody_settings import ManyBodySettings, check_manybody, space_of
from chernforge.lattice.cluster import Cluster
from chernforge.manybody.eigensolver import Levels
from chernforge.manybody.hamiltonian import band_hamiltonian
from chernforge.manybody.hypotheses import Case, examine
from chernforge.manybody.spectrum import Spectrum, complete_sectors
from chernforge.manybody.symmetry import representatives
from chernforge.manybody.verdict import Verdict, verdict_on
from chernforge.manybody.workspace import share_out
from chernforge.models.model import Model
from chernforge.resources import available_cores

Momentum = str | Sequence[float]


class NotConverged(ArithmeticError):
    """The eigensolver gave up."""


@dataclass(frozen=True)
class SectorLevels:
    """The lowest energies at one total momentum, with multiplicity, and |H v - E v| for each."""

    momentum: tuple[float, float]
    dimension: int
    energies: Array
    residuals: Array


@dataclass(frozen=True, kw_only=True)
class Diagonalization(Verdict):
    """`accuracy` is the error that cutoffs leave in an energy. `band` and `spectrum` serve further analysis."""

    cluster: Cluster
    particles: int
    sectors: list[SectorLevels] = field(repr=False)
    topology: Topology | None
    interaction_scale: float
    accuracy: float
    band: ProjectedBand = field(repr=False)
    spectrum: Spectrum = field(repr=False)


def diagonalize(
    source: Model | ProjectedBand,
    cluster: Cluster | str | Sequence[Any] | None = None,
    particles: int | None = None,
    *,
    sectors: Sequence[Momentum] = (),
    threads: int | None = None,
    memory: int | None = None,
    **keys: Any,
) -> Diagonalization:
    """Diagonalize `particles` in a model's band on `cluster`; `keys` are those of the [manybody] table.

    Given `sectors`, only those total momenta are solved, and there is no verdict. `memory` is in bytes.
    """
    if cluster is None and isinstance(source, ProjectedBand):
        cluster = source.cluster
    given = {"cluster": cluster, "particles": particles}
    settings = ManyBodySettings.parse(
        {key: value for key, value in given.items() if value is not None} | keys
    )
    check_manybody(source, settings)
    chosen = list(dict.fromkeys(sector_number(settings.cluster, momentum) for momentum in sectors))
    with threadpool_limits(1):
        band = labelled_band(source, settings) if isinstance(source, Model) else source
        spectrum, verdict = _solve(band, settings, chosen, threads or available_cores(), memory)
    return Diagonalization(
        **vars(verdict),
        cluster=band.cluster,
        particles=settings.particles,
        sectors=[
            _listed(spectrum.sectors[k], band.cluster.momenta[k], settings.levels)
            for k in chosen or range(band.cluster.sites)
        ],
        topology=band.topology,
        interaction_scale=spectrum.hamiltonian.interaction_scale,
        accuracy=band.accuracy,
        band=band,
        spectrum=spectrum,
    )


def sector_number(cluster: Cluster, momentum: Momentum) -> int:
    """The number of a total momentum, given as two reduced components or as text like "0,1/3"."""
    try:
        parts = momentum.split(",") if isinstance(momentum, str) else momentum
        first, second = (float(Fraction(part)) for part in parts)
    except (TypeError, ValueError, ArithmeticError):
        raise InputError(f"the sector {momentum!r} is not two reduced momenta, like 0,1/3") from None
    distances = np.abs((cluster.momenta - np.mod([first, second], 1) + 0.5) % 1 - 0.5).max(axis=1)
    if distances.min() > min(0.005, 0.2 / cluster.sites):
        raise InputError(f"the sector {momentum!r} is not a momentum of the cluster {cluster}")
    return int(distances.argmin())


def _solve(
    band: ProjectedBand, settings: ManyBodySettings, chosen: list[int], threads: int, memory: int | None
) -> tuple[Spectrum, Verdict]:
    hamiltonian = band_hamiltonian(band, space_of(band, settings))
    first = range(band.cluster.sites) if chosen else representatives(hamiltonian, band.lattice, band.accuracy)
    spectrum = Spectrum(hamiltonian, first)
    solved = [spectrum.sectors[k] for k in chosen] or spectrum.distinct
    complete_sectors(solved, settings.levels, threads, memory)
    if not spectrum.converged:
        raise NotConverged(f"the eigensolver did not converge {settings.levels} levels in every sector")
    if chosen:
        return spectrum, Verdict(phase="undetermined", reason="a verdict needs all sectors")
    case = Case(spectrum, band, band.topology.chern if band.topology else None)
    examine(
        [case],
        settings.kept,
        share_out(hamiltonian.space, settings.levels, 1, threads, memory),
        thorough=True,
    )
    return spectrum, verdict_on(case)


def _listed(levels: Levels, momentum: Array, count: int) -> SectorLevels:
    first, second = momentum.tolist()
    return SectorLevels(
        (first, second), levels.sector.dimension, levels.energies[:count], levels.residuals[:count]
    )
