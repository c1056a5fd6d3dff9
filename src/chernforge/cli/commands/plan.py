"""The `plan` command."""

from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from chernforge.cli.common import JsonOption, PlaneOption, SetOption, ThreadsOption, emit, open_model
from chernforge.cli.job_options import (
    BandsOption,
    BosonsOption,
    CapOption,
    FlatOption,
    InteractionOption,
    MemoryOption,
    PartnerOption,
    PolarisationOption,
    given,
    inline_table,
    memory_bytes,
)
from chernforge.errors import InputError

if TYPE_CHECKING:
    from chernforge.label.plan import JobPlan


def plan(
    source: Annotated[str, Argument(metavar="MODEL|STUDY", help="A model, as for ed, or a study file.")],
    cluster: Annotated[str | None, Option(help="As for ed; a study has its own.")] = None,
    particles: Annotated[int | None, Option(help="As for ed; a study has its own.")] = None,
    levels: Annotated[int | None, Option(help="How many levels of each sector. Default: 3.")] = None,
    band: BandsOption = None,
    cap: CapOption = None,
    flat: FlatOption = False,
    bosons: BosonsOption = False,
    partner: PartnerOption = None,
    polarisation: PolarisationOption = None,
    interaction: InteractionOption = None,
    plane: PlaneOption = None,
    assignments: SetOption = None,
    threads: ThreadsOption = None,
    memory: MemoryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give a diagonalization's dimensions, memory and rough time, without running it."""
    from chernforge.label.manybody_settings import ManyBodySettings
    from chernforge.label.plan import plan as plan_job
    from chernforge.models.catalogue import NAMES
    from chernforge.study.file import read_study

    keys: dict[str, Any] = {"cluster": cluster, "particles": particles, "levels": levels, "band": band}
    keys |= {"cap": cap, "flat": flat, "bosons": bosons, "partner": partner, "polarisation": polarisation}
    keys = given(keys | {"interaction": inline_table("--interaction", interaction), "plane": plane})
    samples = None
    if cluster is not None and particles is not None:
        model, settings = open_model(source, assignments), ManyBodySettings.parse(keys)
    elif source in NAMES or keys or assignments:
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
    on_card = (found.least_card_memory if samples is None else found.label_card_memory) or 0
    yield "with --device cuda", f"{on_card / 1e9:.3g} GB free on the card at least"
    yield "one sector", _about(found.sector_seconds)
    yield "all sectors", _about(found.seconds)
    yield "a study's label", _about(found.label_seconds)
    if samples is not None:
        yield f"{samples:,} labels", f"{_about(samples * (found.label_seconds or 0))}, if no filter skips any"
    if found.dilute:
        yield (
            "caution",
            "at this low filling a flat band's levels crowd, which can take 30 times as long or more",
        )


def _about(seconds: float | None) -> str:
    rounded = float(f"{seconds or 0:.2g}")
    return f"about {rounded:g} s" if rounded < 100 else f"about {timedelta(seconds=rounded)}"
