"""Labelling a candidate again, by the labeller that everything else goes through."""

from dataclasses import dataclass

from chernforge.bands.geometry import quantum_geometry
from chernforge.design.family import NO_BAND, Candidate
from chernforge.design.job import Job
from chernforge.design.parameter_family import ModelCandidate
from chernforge.label.diagonalization import diagonalize
from chernforge.label.topology import topology
from chernforge.lattice.cluster import Cluster
from chernforge.manybody.criteria import Criterion, gap_and_splitting
from chernforge.manybody.spectrum import complete_lowest
from chernforge.manybody.workspace import share_out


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


def check_on(job: Job, candidate: Candidate, cluster: Cluster, seen: bool, threads: int) -> Check:
    settings = job.on(cluster)
    known = {"cluster": str(cluster), "particles": settings.particles, "seen": seen}
    try:
        found = diagonalize(candidate.source(cluster), threads=threads, **settings.given | {"levels": 1})
    except NO_BAND as error:
        return Check(**known, phase="undetermined", reason=str(error))  # type: ignore[arg-type]
    size = job.manifold(cluster, candidate.chern).degeneracy
    complete_lowest({found.spectrum: size + 1}, (), share_out(job.space(cluster), size + 1, 1, threads))
    gap, splitting = gap_and_splitting(found.spectrum.lowest(size + 1), size)
    return Check(
        **known,  # type: ignore[arg-type]
        phase=found.phase,
        reason=found.reason,
        gap=gap,
        splitting=splitting,
        entanglement_gap=found.entanglement_gap,
        interaction_scale=found.interaction_scale,
        criteria=found.criteria,
    )


def band_facts(candidate: Candidate) -> BandFacts | None:
    """None for form factors, which come without the other bands."""
    if not isinstance(candidate, ModelCandidate):
        return None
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
