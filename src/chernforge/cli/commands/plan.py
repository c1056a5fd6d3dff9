"""The `plan` command."""

from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from chernforge.cli.common import JsonOption, SetOption, ThreadsOption, emit, open_model
from chernforge.cli.ed_input import memory_bytes
from chernforge.errors import InputError

if TYPE_CHECKING:
    from chernforge.label.plan import JobPlan


def plan(
    source: Annotated[str, Argument(metavar="MODEL|STUDY", help="A model, as for ed, or a study file.")],
    cluster: Annotated[str | None, Option(help="As for ed; a study has its own.")] = None,
    particles: Annotated[int | None, Option(help="As for ed; a study has its own.")] = None,
    levels: Annotated[int | None, Option(help="How many levels of each sector. Default: 3.")] = None,
    band: Annotated[list[int] | None, Option(help="The band, from 0; repeat it for several.")] = None,
    cap: Annotated[int | None, Option(help="The most particles in all bands but the first.")] = None,
    flat: Annotated[bool, Option("--flat", help="Drop the band's dispersion.")] = False,
    bosons: Annotated[bool, Option("--bosons", help="The particles are bosons.")] = False,
    assignments: SetOption = None,
    threads: ThreadsOption = None,
    memory: Annotated[str | None, Option(metavar="8GB", help="Default: most of what there is.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Give a diagonalization's dimensions, memory and rough time, without running it."""
    from chernforge.label.manybody_settings import ManyBodySettings
    from chernforge.label.plan import plan as plan_job
    from chernforge.models.catalogue import NAMES
    from chernforge.study.file import read_study

    samples = None
    if cluster is not None and particles is not None:
        model = open_model(source, assignments)
        keys: dict[str, Any] = {"cluster": cluster, "particles": particles, "band": band}
        keys |= {} if levels is None else {"levels": levels}
        settings = ManyBodySettings.parse(keys | {"cap": cap, "flat": flat, "bosons": bosons})
    elif source in NAMES or any(
        [cluster, particles, levels, band, cap is not None, flat, bosons, assignments]
    ):
        raise InputError(
            "a model needs --cluster and --particles; a study file holds all its settings itself"
        )
    else:
        study = read_study(source)
        if study.manybody is None:
            raise InputError(f"{source} has no [manybody] table, so there is no diagonalization to plan")
        model, settings, samples = study.model, study.manybody, study.plan.count
    found = plan_job(model, settings, threads, memory_bytes(memory))
    emit(vars(found) | {"samples": samples}, as_json, _rows(found, samples))


def _rows(found: "JobPlan", samples: int | None) -> Iterator[tuple[str, str]]:
    yield "states", f"{found.states:,} in {found.sectors} sectors of about {found.dimension:,}"
    if found.refusal:
        yield "refused", found.refusal
        return
    yield "sectors to solve", f"{found.solved_sectors}; symmetry gives any others"
    yield "tables", "kept" if found.tables else "built again for each product, to save memory"
    yield (
        "memory",
        f"{(found.memory or 0) / 1e9:.2g} GB; a sector needs {found.least_memory / 1e9:.2g} GB at least",
    )
    yield "one sector", _about(found.sector_seconds)
    yield "all sectors", _about(found.seconds)
    yield "a study's label", _about(found.label_seconds)
    if samples is not None:
        yield f"{samples:,} labels", f"{_about(samples * (found.label_seconds or 0))}, if no filter skips any"


def _about(seconds: float | None) -> str:
    rounded = float(f"{seconds or 0:.2g}")
    return f"about {rounded:g} s" if rounded < 100 else f"about {timedelta(seconds=rounded)}"
