"""From a wanted phase to a model that has it: starts, climbs, and the labels that decide."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from chernforge.arrays import Array
from chernforge.bands.projection import ProjectionSettings
from chernforge.design.bloch_family import BlochFamily
from chernforge.design.checks import Check, Labelled, check_on, labelled
from chernforge.design.climbs import Climber
from chernforge.design.family import Candidate, Family
from chernforge.design.job import Job
from chernforge.design.latent_family import LatentFamily
from chernforge.design.parameter_family import ParameterFamily
from chernforge.design.result import Design
from chernforge.design.settings import DesignSettings
from chernforge.design.starts import choose_starts, prototype_points
from chernforge.errors import InputError, unknown_name
from chernforge.files import Files
from chernforge.label.machine import Machine
from chernforge.label.manybody_settings import ManyBodySettings, space_of
from chernforge.lattice.cluster import Cluster
from chernforge.manybody.hamiltonian import band_hamiltonian
from chernforge.models.model import Model
from chernforge.progress import Progress, silent
from chernforge.resources import available_cores


def design_model(
    model: Model,
    cluster: Cluster | str | Sequence[Any] | None = None,
    particles: int | None = None,
    *,
    threads: int | None = None,
    device: str = "cpu",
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
    files = None if checkpoints is None else Files(Path(checkpoints).expanduser() / _fingerprint(job))
    return search(job, files, Machine(available_cores() if threads is None else threads, device=device))


def family_of(job: Job) -> Family:
    """What `job` varies. This also checks the keys that describe it."""
    if job.settings.over != "parameters":
        family = BlochFamily(job) if job.settings.over == "bloch" else LatentFamily(job)
        family.at(family.start).band(job.manybody.cluster)
        return family
    parameters = ParameterFamily(job.model, job.settings, job.projection)
    prototype_points(job, parameters)
    return parameters


def search(job: Job, files: Files | None, machine: Machine, progress: Progress = silent) -> Design:
    """Do `job`, and resume it from what `files` hold."""
    for cluster in job.clusters:
        machine.check(job.space(cluster), job.manybody.levels)
    with threadpool_limits(1):
        family = family_of(job)
        adds_ideal = job.needs_chern and job.settings.over == "parameters" and job.settings.starts > 1
        chern, starts = choose_starts(job, family, job.settings.starts - adds_ideal)
        if chern is None or not starts:
            return Design(job=job, family=family, chern=chern)
        first = next(iter(starts.values()))
        climber = Climber(job, family, chern, _scale(job, family.at(first)), files, machine, progress)
        start = _label(climber, family.start, job.clusters[:1])
        if adds_ideal and len(job.bands) == 1:
            starts["the ideal band"] = climber.ideal_start(first)
        if job.is_shape:
            best = _label(climber, family.tidied(climber.best_shape(starts).x), [])
        else:
            best = _best_phase(climber, starts, start)
    return Design(
        job=job, family=family, chern=chern, start=start, best=best, climbs=[*climber.climbs.values()]
    )


def _best_phase(climber: Climber, starts: dict[str, Array], start: Labelled) -> Labelled:
    """Climb and label. A cluster that refutes the result joins the others once, and a new one checks it."""
    job, family = climber.job, climber.family
    clusters, scouts, x = job.clusters, [], next(iter(starts.values()))
    if len(starts) > 1:
        scouts, x = [job.scout] if job.scout else [], climber.scouted(starts).x
    x, unseen = climber.on(clusters, "final", x).x, job.unseen([*clusters, *scouts])
    best = _label(climber, family.tidied(x), clusters, unseen)
    refuting = [check.seen for check in best.checks if check.phase != job.settings.target]
    if (
        refuting == [False]
        and not job.settings.verify
        and (fresh := job.unseen([*clusters, *scouts, *unseen]))
    ):
        clusters, unseen = [*clusters, *unseen], fresh
        best = _label(climber, family.tidied(climber.on(clusters, "second try", x).x), clusters, unseen)
    if best.faults and not start.faults:
        unchanged = _label(climber, family.start, clusters, unseen)
        return best if unchanged.faults else unchanged
    return best


def _label(climber: Climber, x: Array, seen: Sequence[Cluster], unseen: Sequence[Cluster] = ()) -> Labelled:
    candidate, checks = climber.family.at(x), list[Check]()
    for cluster in (*seen, *unseen):
        climber.progress(f"design: labelling on {cluster}", 0, 1)
        checks.append(
            check_on(climber.job, candidate, climber.chern, cluster, cluster in seen, climber.machine)
        )
        climber.progress(f"design: labelling on {cluster}", 1, 1)
    return labelled(candidate, checks, climber.job.settings.target, climber.chern)


def _scale(job: Job, candidate: Candidate) -> float:
    if job.is_shape:
        return 1.0
    band = candidate.band(job.manybody.cluster)
    if not (scale := band_hamiltonian(band, space_of(job.model, job.manybody)).interaction_scale) > 1e-12:
        raise InputError("the interaction vanishes in this band, so there is no gap to raise")
    return scale


def _fingerprint(job: Job) -> str:
    """A name that no other job shares, so that checkpoints are never mixed."""
    tables = [table.model_dump(mode="json") for table in (job.settings, job.projection)]
    digest = hashlib.sha256(json.dumps([job.model.document(), *tables], default=str).encode())
    for _, value in job.settings:
        if isinstance(value, Path) and value.is_file():
            digest.update(value.read_bytes())
    return digest.hexdigest()[:16]
