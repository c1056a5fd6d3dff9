"""Labelling a candidate again, by the labeller that everything else goes through."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from chernforge.bands.geometry import quantum_geometry
from chernforge.design.family import NO_BAND, Candidate
from chernforge.design.job import Job
from chernforge.design.parameter_family import LEAST_SCALE, ModelCandidate, ParameterFamily
from chernforge.label.diagonalization import diagonalize
from chernforge.label.machine import Machine
from chernforge.label.topology import topology
from chernforge.lattice.cluster import Cluster
from chernforge.manybody.criteria import Criterion, gap_and_splitting
from chernforge.manybody.spectrum import complete_lowest
from chernforge.models.model import Model
from chernforge.models.parameters import write_values


@dataclass(frozen=True, kw_only=True)
class Check:
    """The verdict on one cluster. `gap` and `splitting` are those of as many states as the target has."""

    cluster: str
    particles: int
    seen: bool
    """Whether the optimiser used this cluster."""
    phase: str
    reason: str
    gap: float | None = None
    splitting: float | None = None
    entanglement_gap: float | None = None
    interaction_scale: float | None = None
    criteria: tuple[Criterion, ...] = ()


@dataclass(frozen=True, kw_only=True)
class BandFacts:
    """A band over the whole zone, with refined gaps. `trace` is the integral of tr g / 2 pi less |C|."""

    chern: int | None
    status: str
    direct_gap: float
    indirect_gap: float | None
    bandwidth: float | None
    spectral_width: float
    isolation: float
    trace: float | None


@dataclass(frozen=True, kw_only=True)
class Labelled:
    """A point with what the labeller says of it. `faults` is empty if it is all that was asked for."""

    candidate: Candidate = field(repr=False)
    parameters: dict[str, float | str] | None
    """As a model file holds them; None for form factors."""
    checks: list[Check]
    band: BandFacts | None
    faults: list[str]


def labelled(candidate: Candidate, checks: list[Check], target: str, chern: int) -> Labelled:
    faults = [
        f"on the {'' if check.seen else 'unseen '}cluster {check.cluster} the best attempt is labelled "
        f"{check.phase} ({check.reason})"
        for check in checks
        if check.phase != target
    ]
    parameters = facts = None
    if isinstance(candidate, ModelCandidate):
        parameters = write_values(candidate.model.parameters)
        with suppress(*NO_BAND):
            facts = _band_facts(candidate)
        faults += _band_faults(facts, candidate.family, chern)
    return Labelled(candidate=candidate, parameters=parameters, checks=checks, band=facts, faults=faults)


def check_on(
    job: Job, candidate: Candidate, chern: int, cluster: Cluster, seen: bool, machine: Machine
) -> Check:
    settings = job.on(cluster)
    known: dict[str, Any] = {"cluster": str(cluster), "particles": settings.particles, "seen": seen}
    try:
        source = candidate.source(cluster)
        usable = settings if isinstance(source, Model) else settings.for_bare_bands()
        found = diagonalize(source, **vars(machine), **usable.changed(levels=1).given)
    except NO_BAND as error:
        return Check(**known, phase="undetermined", reason=str(error))
    size = job.manifold(cluster, chern).degeneracy
    complete_lowest({found.spectrum: size + 1}, (), machine.budget(job.space(cluster), size + 1))
    gap, splitting = gap_and_splitting(found.spectrum.lowest(size + 1), size)
    return Check(
        **known,
        phase=found.phase,
        reason=found.reason,
        gap=gap,
        splitting=splitting,
        entanglement_gap=found.entanglement_gap,
        interaction_scale=found.interaction_scale,
        criteria=found.criteria,
    )


def _band_faults(facts: BandFacts | None, family: ParameterFamily, chern: int) -> Iterator[str]:
    if facts is None or facts.chern != chern:
        yield f"the band does not have the Chern number {chern}"
    elif facts.isolation < family.isolation:
        least = f"isolation = {family.isolation:g}"
        yield f"the band gap is {facts.isolation:.3g} of the spectral width, under {least}"
    elif facts.spectral_width < LEAST_SCALE * family.spectral_width:
        yield "the spectral width has shrunk, which flattens the band only by weakening H(k)"


def _band_facts(candidate: ModelCandidate) -> BandFacts:
    model, bands, plane = candidate.model, candidate.family.bands, candidate.family.projection.plane
    found, width = topology(model, band=bands[0], plane=plane), candidate.shape.sharp_spectral_width
    gap, trace = candidate.band_gap, None
    if len(bands) == 1 and found.chern is not None:
        gap = min(gap, found.direct_gap or gap)
        # Finer than the optimiser's mesh, and with other momenta.
        mesh = 4 * candidate.shape.mesh.rows[0][0] // 3 + 1
        trace = quantum_geometry(model, bands[0], mesh=mesh, plane=plane).metric_integral - abs(found.chern)
    return BandFacts(
        chern=found.chern,
        status=found.status,
        direct_gap=gap,
        indirect_gap=found.indirect_gap,
        bandwidth=found.bandwidth,
        spectral_width=width,
        isolation=gap / width,
        trace=trace,
    )
