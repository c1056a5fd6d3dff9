"""`chernforge design`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from chernforge.cli.commands.run import run
from chernforge.cli.common import (
    Device,
    DeviceOption,
    JsonOption,
    ModelArgument,
    PlaneOption,
    SetOption,
    ThreadsOption,
    open_model,
)
from chernforge.cli.job_options import (
    BosonsOption,
    FlatOption,
    InteractionOption,
    given,
    inline_table,
)
from chernforge.errors import InputError

Repeated = list[str] | None


def design(
    model: ModelArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the result and the report.")],
    cluster: Annotated[Repeated, typer.Option(help="A cluster to optimise on (4x6); repeatable.")] = None,
    particles: Annotated[int | None, typer.Option(help="How many particles the first cluster holds.")] = None,
    flat: FlatOption = False,
    band: Annotated[int | None, typer.Option(help="The band, from 0.")] = None,
    bosons: BosonsOption = False,
    interaction: InteractionOption = None,
    plane: PlaneOption = None,
    target: Annotated[
        str | None,
        typer.Option(help="fci (default), cdw, moore_read, read_rezayi, band_gap, flatness or trace."),
    ] = None,
    over: Annotated[str | None, typer.Option(help="What is varied: parameters (default) or bloch.")] = None,
    vary: Annotated[
        Repeated, typer.Option(metavar="NAME", help="Vary only this parameter; repeatable.")
    ] = None,
    verify: Annotated[
        Repeated, typer.Option(help="A cluster that only checks the result; repeatable.")
    ] = None,
    starts: Annotated[int | None, typer.Option(help="How many starts to try.")] = None,
    steps: Annotated[int | None, typer.Option(help="The most evaluations in one climb.")] = None,
    assignments: SetOption = None,
    threads: ThreadsOption = None,
    device: DeviceOption = Device.cpu,
    as_json: JsonOption = False,
) -> None:
    """Search for the model that has a phase most robustly. A study's [design] table has further keys."""
    first, further = (cluster[0], cluster[1:]) if cluster else (None, [])
    if (first is None) != (particles is None):
        raise InputError("--cluster and --particles go together: give both or neither")
    if first is None and (flat or bosons or interaction is not None):
        raise InputError("--flat, --bosons and --interaction go only with --cluster and --particles")
    keys = {"target": target, "over": over, "vary": vary, "verify": verify, "starts": starts, "steps": steps}
    study: Any = {"model": open_model(model, assignments), "design": given(keys | {"clusters": further})}
    if first is None:
        study["topology"] = given({"band": band or 0, "plane": plane})
    else:
        job: dict[str, Any] = {
            "cluster": first,
            "particles": particles,
            "flat": flat,
            "band": band,
            "plane": plane,
        }
        job |= {"bosons": bosons, "interaction": inline_table("--interaction", interaction)}
        study["manybody"] = given(job)
    run(study, out, threads=threads, device=device, as_json=as_json)
