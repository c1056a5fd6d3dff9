"""The evidence that a command or a study asks for, checked first and then gathered."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from pydantic import BeforeValidator

from chernforge.errors import InputError, NotConverged, ShortOfMemory, located
from chernforge.label.diagonalization import Diagonalization, diagonalize
from chernforge.label.evidence import (
    MEASURES,
    Source,
    check_measures,
    check_overlap,
    check_result,
    counted_state,
    overlap,
)
from chernforge.label.finite_size import finite_size, jobs_on
from chernforge.label.manybody_settings import ClusterField, ManyBodySettings, check_manybody
from chernforge.models.model import Model
from chernforge.progress import silent
from chernforge.schema import Table, listed

ALL = "all"


class EvidenceSettings(Table):
    measure: Annotated[tuple[str, ...], BeforeValidator(listed)] = (ALL,)
    """Names of MEASURES; "all" stands for those that apply to the job."""
    overlap: dict[str, float | str] | None = None
    """The parameter values of a reference, with whose ground states to take the overlap."""
    clusters: Annotated[tuple[ClusterField, ...], BeforeValidator(listed)] = ()
    """Further clusters on which to judge the same filling."""


def check_evidence(
    source: Source, settings: ManyBodySettings, wanted: EvidenceSettings, all_sectors: bool = True
) -> None:
    """Refuse, before any long work, evidence that the job cannot give."""
    check_measures(source, settings, [name for name in wanted.measure if name != ALL], all_sectors)
    if not all_sectors and (wanted.overlap is not None or wanted.clusters):
        raise InputError("an overlap and further clusters need all sectors, so choose none")
    if wanted.overlap is not None:
        with located("overlap"):
            reference = _reference(source, wanted.overlap)
            check_overlap(source, reference)
            check_manybody(reference, settings)
    if wanted.clusters:
        jobs_on(source, settings, wanted.clusters)


def gather(
    result: Diagonalization,
    wanted: EvidenceSettings,
    progress: Callable[[int, int], None] = silent,
) -> dict[str, Any]:
    """Each measure by its name, and `overlap` and `finite_size` if they are wanted.

    One that fails costs no other: `withheld` then has its reason, by its name.
    """
    tasks = {name: partial(MEASURES[name], result) for name in _names(result, wanted)}
    if wanted.overlap is not None:
        tasks["overlap"] = partial(_overlap_with, result, wanted.overlap)
    if wanted.clusters:
        tasks["finite_size"] = partial(finite_size, result, wanted.clusters)
    found: dict[str, Any] = {}
    for done, (name, task) in enumerate(tasks.items()):
        progress(done, len(tasks))
        try:
            found[name] = task()
        except ShortOfMemory:
            raise
        except (InputError, NotConverged) as error:
            found.setdefault("withheld", {})[name] = str(error)
    progress(len(tasks), len(tasks))
    return found


def _names(result: Diagonalization, wanted: EvidenceSettings) -> list[str]:
    names = set(wanted.measure)
    for name in MEASURES if ALL in names else ():
        with suppress(InputError):
            check_result(result, name)
            if name != "quasiholes" or counted_state(result):
                names.add(name)
    return [name for name in MEASURES if name in names]


def _reference(source: Source, values: dict[str, float | str]) -> Model:
    if not isinstance(source, Model):
        raise InputError("a reference is set by parameters, which only a model has")
    return source.set(**values)


def _overlap_with(result: Diagonalization, values: dict[str, float | str]) -> float:
    reference = _reference(result.source, values)
    check_overlap(result.source, reference)
    settings = result.settings.changed(levels=1, hall=False, degeneracy=len(result.ground_states))
    return overlap(result, diagonalize(reference, **vars(result.machine), **settings.given))
