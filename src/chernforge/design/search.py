"""From a wanted phase to a model that has it: starts, climbs, and the labels that decide."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from chernforge.arrays import Array
from chernforge.bands.projection import ProjectionSettings
from chernforge.design.ascent import best_of
from chernforge.design.checks import band_facts, check_on
from chernforge.design.climbs import Climber, Progress
from chernforge.design.family import NO_BAND, Candidate, Family
from chernforge.design.form_factor_families import BlochFamily, LatentFamily
from chernforge.design.job import Job
from chernforge.design.parameter_family import LEAST_SCALE, ParameterFamily
from chernforge.design.result import Design, Labelled
from chernforge.design.settings import DesignSettings
from chernforge.design.starts import choose_starts, prototype_points
from chernforge.errors import InputError, unknown_name
from chernforge.files import Files
from chernforge.label.manybody_settings import ManyBodySettings, space_of
from chernforge.lattice.cluster import Cluster
from chernforge.manybody.hamiltonian import band_hamiltonian
from chernforge.models.model import Model
from chernforge.resources import available_cores


def design_model(
    model: Model,
    cluster: Cluster | str | Sequence[Any] | None = None,
    particles: int | None = None,
    *,
    threads: int | None = None,
    checkpoints: Path | str | None = None,
    **keys: Any,
) -> Design:
    """Search for the model with the most robust `target`; `keys` are those of [design] and [manybody].

    The same call resumes from the folder `checkpoints`.
    """
    for key in keys.keys() - {*DesignSettings.model_fields, *ManyBodySettings.model_fields}:
        raise unknown_name("key", key, [*DesignSettings.model_fields, *ManyBodySettings.model_fields])
    own = {key: keys.pop(key) for key in DesignSettings.model_fields if key in keys}
    given = {
        key: value for key, value in {"cluster": cluster, "particles": particles}.items() if value is not None
    }
    job = Job(
        model,
        DesignSettings.parse(own),
        (ManyBodySettings if given else ProjectionSettings).parse(given | keys),
    )
    files = None if checkpoints is None else Files(Path(checkpoints) / _fingerprint(job))
    return search(job, files, threads or available_cores())


def family_of(job: Job) -> Family:
    """What `job` varies. This also checks the keys that describe it."""
    if job.settings.over != "parameters":
        family = BlochFamily(job) if job.settings.over == "bloch" else LatentFamily(job)
        family.at(family.start).band(job.manybody.cluster)
        return family
    parameters = ParameterFamily(job.model, job.settings, job.projection)
    prototype_points(job, parameters)
    return parameters


def search(job: Job, files: Files | None, threads: int, progress: Progress = lambda *_: None) -> Design:
    with threadpool_limits(1):
        family = family_of(job)
        is_model = isinstance(family, ParameterFamily)
        # One start is the ideal band, which is made from the first.
        has_ideal = is_model and job.needs_chern and job.settings.starts > 1 and len(family.bands) == 1  # type: ignore[attr-defined]
        chern, starts = choose_starts(job, family, job.settings.starts - has_ideal)
        nothing = Design(
            target=job.settings.target,
            found=False,
            reason=f"no start has an isolated band with {_wanted(chern)}",
            cluster=None if job.is_shape else job.manybody.cluster,
            chern=chern,
            least_isolation=family.isolation if isinstance(family, ParameterFamily) else None,
            varied=family.variables.names if isinstance(family, ParameterFamily) else [],
            start=None,
            best=None,
            climbs=[],
        )
        if chern is None or not starts:
            return nothing
        first = next(iter(starts.values()))
        climber = Climber(job, family, chern, _scale(job, family.at(first)), files, threads, progress)
        if has_ideal:
            starts["the ideal band"] = climber.ideal_start(first)
        start = _label(climber, family.start, [] if job.is_shape else job.clusters[:1], [])
        best = (
            _label(climber, climber.best_shape(starts).x, [], [])
            if job.is_shape
            else _best_phase(climber, starts, start)
        )
    return replace(
        nothing,
        found=not best.faults,
        reason="; ".join(best.faults),
        start=start,
        best=best,
        climbs=list(climber.climbs.values()),
    )


def _best_phase(climber: Climber, starts: dict[str, Array], start: Labelled) -> Labelled:
    """Climb and label. A cluster that refutes the result joins the others once, and a new one checks it."""
    job, clusters = climber.job, climber.job.clusters
    scouts = [job.scout] if job.scout and len(starts) > 1 else []
    rated = [climber.scouted(starts)] if len(starts) > 1 else []
    top = best_of(
        [*rated, climber.on(clusters, "final", rated[0].x if rated else next(iter(starts.values())))]
    )
    unseen = _unseen(job, [*clusters, *scouts])
    best = _label(climber, top.x, clusters, unseen)
    refuting = [check for check in best.checks if check.phase != job.settings.target]
    if refuting and not any(check.seen for check in refuting) and not job.settings.verify:
        wider = [*clusters, *unseen]
        if fresh := _unseen(job, [*wider, *scouts]):
            best = _label(climber, climber.on(wider, "second try", top.x).x, wider, fresh)
            unseen = fresh
    if best.faults and not start.faults:
        return min(
            [best, _label(climber, climber.family.start, clusters, unseen)], key=lambda one: bool(one.faults)
        )
    return best


def _unseen(job: Job, seen: list[Cluster]) -> list[Cluster]:
    if job.settings.verify or job.settings.over == "latent":
        return list(job.settings.verify)
    return [cluster] if (cluster := job.unseen(seen)) else []


def _label(climber: Climber, x: Array, seen: list[Cluster], unseen: list[Cluster]) -> Labelled:
    job, family = climber.job, climber.family
    candidate, checks, facts = family.at(family.pruned(x)), [], None
    for cluster in (*seen, *unseen):
        climber.progress("design: labelling", len(checks), len(seen) + len(unseen))
        checks.append(check_on(job, candidate, cluster, cluster in seen, climber.threads))
    if checks:
        climber.progress("design: labelling", len(checks), len(checks))
    faults = [
        f"on the {'' if check.seen else 'unseen '}cluster {check.cluster} the best attempt is labelled "
        f"{check.phase} ({check.reason})"
        for check in checks
        if check.phase != job.settings.target
    ]
    with suppress(*NO_BAND):
        facts = band_facts(candidate)
    if isinstance(family, ParameterFamily):
        if facts is None or facts.chern != climber.chern:
            faults.append(f"the band does not have {_wanted(climber.chern)}")
        elif facts.isolation < family.isolation:
            faults.append(
                f"the band gap is {facts.isolation:.3g} of the spectral width, "
                f"under isolation = {family.isolation:g}"
            )
        elif facts.spectral_width < LEAST_SCALE * family.spectral_width:
            faults.append("the spectral width has shrunk, which flattens the band only by weakening H(k)")
    return Labelled(candidate=candidate, checks=checks, band=facts, faults=faults)


def _scale(job: Job, candidate: Candidate) -> float:
    if job.is_shape:
        return 1.0
    band = candidate.band(job.manybody.cluster)
    if not (scale := band_hamiltonian(band, space_of(job.model, job.manybody)).interaction_scale) > 1e-12:
        raise InputError("the interaction vanishes in this band, so there is no gap to raise")
    return scale


def _wanted(chern: int | None) -> str:
    return "a Chern number of +1 or -1" if chern is None else f"the Chern number {chern}"


def _fingerprint(job: Job) -> str:
    """A name that no other job shares, so that checkpoints are never mixed."""
    tables = [table.model_dump(mode="json") for table in (job.settings, job.projection)]
    digest = hashlib.sha256(json.dumps([job.model.document(), *tables], default=str).encode())
    for _, value in job.settings:
        if isinstance(value, Path) and value.is_file():
            digest.update(value.read_bytes())
    return digest.hexdigest()[:16]
