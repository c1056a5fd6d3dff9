"""[evidence]: the Hall number, correlations, excitations and further clusters, for one sample."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from chernforge.errors import InputError, ShortOfMemory
from chernforge.label.diagonalization import diagonalize
from chernforge.label.gather import EvidenceSettings, check_evidence, gather
from chernforge.label.manybody_settings import check_manybody
from chernforge.models.model import Model
from chernforge.models.parameters import write_values
from chernforge.plain import plain
from chernforge.report.sections.evidence import DETAILS
from chernforge.study.context import Context
from chernforge.study.definition import Study

_SUMMARISED = (
    "phase",
    "reason",
    "gap",
    "splitting",
    "entanglement_gap",
    "ordering_vector",
    "hall",
    "hall_reason",
)
_SUMMARISED_MEASURES = ("charge_gap", "overlap", "finite_size", "withheld")


class Settings(EvidenceSettings):
    hall: bool = True
    sample: Annotated[int, Field(ge=0)] | None = None
    """By default the most robust one, which the report shows; without samples, the model as it is set."""


def check(study: Study) -> None:
    settings = study.stages["evidence"]
    if study.manybody is None:
        raise InputError("the evidence needs [manybody], which gives the cluster and the particles")
    if settings.sample is not None and settings.sample >= study.plan.count:
        raise InputError(f"there is no sample {settings.sample}: the study has {study.plan.count}, from 0")
    check_manybody(study.model, study.manybody.changed(hall=settings.hall))
    check_evidence(study.model, study.manybody, settings)


def run(context: Context) -> dict[str, Any]:
    settings, job = context.settings, context.study.manybody
    assert job is not None
    number, model = _chosen(context)
    summary = {"sample": number, "parameters": write_values(model.parameters)}
    context.progress("evidence", 0, 1)
    try:
        result = diagonalize(
            model, threads=context.threads, device=context.device, **job.changed(hall=settings.hall).given
        )
    except ShortOfMemory:
        raise
    except (InputError, ArithmeticError) as error:
        return {"evidence": summary | {"phase": "undetermined", "reason": str(error)}}
    found = gather(result, settings, lambda done, total: context.progress("evidence", done + 1, total + 1))
    context.files.write_json(DETAILS, found | {"diagonalization": result.drawn})
    summary |= {name: getattr(result, name) for name in _SUMMARISED}
    summary |= {name: found[name] for name in _SUMMARISED_MEASURES if name in found}
    if "quasiholes" in found:
        summary["quasiholes"] = {
            name: getattr(found["quasiholes"], name) for name in ("count", "gap", "splitting")
        }
    return {"evidence": plain(summary)}


def _chosen(context: Context) -> tuple[int | None, Model]:
    shown, number = context.results.representative, context.settings.sample
    if shown is None:
        return None, context.model
    number = shown["sample"] if number is None else number
    return number, context.model.at(context.results.read([], None, np.array([number])).samples, 0)
