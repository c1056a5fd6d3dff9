"""[design]: search for the model that has a wanted phase, and label it again."""

from typing import Any

from chernforge.bands.projection import ProjectionSettings
from chernforge.design.job import Job
from chernforge.design.search import family_of, search
from chernforge.design.settings import DesignSettings as Settings
from chernforge.label.machine import Machine
from chernforge.study.context import Context
from chernforge.study.definition import Study

__all__ = ["Settings", "check", "run"]


def check(study: Study) -> None:
    family_of(_job(study))


def run(context: Context) -> dict[str, Any]:
    files, name = context.files, None
    design = search(
        _job(context.study), files, Machine(context.threads, device=context.device), context.progress
    )
    files.write_json("climbs.json", design.climbs)
    if design.found:
        path = files.path(f"designed{design.suffix}")
        design.save(path)
        name = path.relative_to(context.results.folder).as_posix()
    return {"design": design.summary() | {"file": name}}


def _job(study: Study) -> Job:
    """Without [manybody], the band is the one that [topology] names, or the highest that it fills."""
    projection: ProjectionSettings | None = study.manybody
    if projection is None:
        assert study.topology is not None
        band, occupied = study.topology.band, study.topology.occupied
        band = occupied - 1 if band is None and occupied else band
        projection = ProjectionSettings(band=band, plane=study.topology.plane)
    return Job(study.model, study.stages["design"], projection)
