"""One job on several clusters: how the gap scales, and whether the verdict holds on all."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import Any

import numpy as np

from chernforge.errors import InputError, located
from chernforge.label.diagonalization import Diagonalization
from chernforge.label.manybody import label_rows
from chernforge.label.manybody_settings import ManyBodySettings, check_manybody
from chernforge.lattice.cluster import Cluster
from chernforge.lattice.lattice import Lattice, point_group
from chernforge.models.model import Model


@dataclass(frozen=True)
class ClusterVerdict:
    cluster: str
    sites: int
    particles: int
    phase: str
    reason: str
    unconfirmed: str | None = None
    gap: float | None = None
    splitting: float | None = None
    entanglement_gap: float | None = None
    hall: float | None = None


@dataclass(frozen=True)
class FiniteSize:
    """`phase` is the one on which all clusters with a verdict agree, and `holds` says that each has one."""

    phase: str
    holds: bool
    reason: str
    clusters: list[ClusterVerdict]


def finite_size(result: Diagonalization, clusters: Sequence[Any]) -> FiniteSize:
    """Label the job of `result` at the same filling on further `clusters`."""
    jobs = jobs_on(result.source, result.settings, clusters)
    assert isinstance(result.source, Model)
    threads, device = result.machine.threads, result.machine.device
    rows = [vars(result), *(label_rows(result.source, {}, job, threads, device)[0] for job in jobs)]
    verdicts = [_verdict(job, row) for job, row in zip([result.settings, *jobs], rows, strict=True)]
    verdicts.sort(key=lambda verdict: verdict.sites)
    phase, reason = _agreement(verdicts, result.band.lattice)
    holds = all(phase == (verdict.unconfirmed or verdict.phase) != "undetermined" for verdict in verdicts)
    return FiniteSize(phase, holds, reason, verdicts)


def jobs_on(source: object, settings: ManyBodySettings, clusters: Sequence[Any]) -> list[ManyBodySettings]:
    """The checked job on each of `clusters` that differs from its own, with the same filling."""
    if not isinstance(source, Model):
        raise InputError("further clusters need a model, since a bare band belongs to one cluster")
    jobs = {settings.cluster.momenta.tobytes(): settings}
    for cluster in map(Cluster.of, clusters):
        with located(f"cluster {cluster}"):
            job = settings.changed(cluster=cluster, **_scaled_counts(settings, cluster.sites))
            check_manybody(source, job)
        jobs.setdefault(cluster.momenta.tobytes(), job)
    if len(jobs) == 1:
        raise InputError(f"further clusters must differ from {settings.cluster}, however it is written")
    return list(jobs.values())[1:]


def _scaled_counts(settings: ManyBodySettings, sites: int) -> dict[str, int]:
    counts = {}
    for key in ("particles", "polarisation"):
        if (count := getattr(settings, key)) is not None:
            share = Fraction(count, settings.cluster.sites)
            if sites % share.denominator:
                raise InputError(f"{key} of {share} per cell is no whole number on {sites} sites")
            counts[key] = int(share * sites)
    return counts


def _verdict(job: ManyBodySettings, row: dict[str, Any]) -> ClusterVerdict:
    found = {field.name: row.get(field.name) for field in fields(ClusterVerdict)[3:]}
    return ClusterVerdict(str(job.cluster), job.cluster.sites, job.particles, **found)  # type: ignore[arg-type]


def _agreement(verdicts: Sequence[ClusterVerdict], lattice: Lattice) -> tuple[str, str]:
    by_phase: dict[str, list[str]] = {}
    for verdict in verdicts:
        by_phase.setdefault(verdict.unconfirmed or verdict.phase, []).append(verdict.cluster)
    found = "; ".join(f"{phase} on {' and '.join(names)}" for phase, names in by_phase.items())
    by_phase.pop("undetermined", None)
    if len(by_phase) != 1:
        return "undetermined", f"the criteria give {found}"
    ((phase, names),) = by_phase.items()
    if any(verdict.phase == phase for verdict in verdicts):
        return phase, f"the criteria give {found}"
    doubt = f"the band's Chern number is 0 or unknown, and the criteria give {found}"
    if len({_special_momenta(Cluster.of(name), lattice) for name in names}) > 1:
        return phase, f"{doubt}, which differ in their high-symmetry momenta"
    return "undetermined", f"{doubt}; a cluster with other high-symmetry momenta must confirm it"


def _special_momenta(cluster: Cluster, lattice: Lattice) -> tuple[int, ...]:
    """For each rotation of the lattice, how many of the cluster's momenta it leaves in place."""
    turns = [turn for turn in point_group(lattice) if np.linalg.det(turn) > 0 and turn.trace() < 2]
    moves = cluster.momenta @ np.transpose(turns, (0, 2, 1)) - cluster.momenta
    return tuple(np.isclose(moves, np.rint(moves)).all(axis=2).sum(axis=1).tolist())
