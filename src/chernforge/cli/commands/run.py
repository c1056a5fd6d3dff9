"""The `run` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from chernforge.cli.common import INTERRUPTED, Device, DeviceOption, JsonOption, ThreadsOption, emit
from chernforge.errors import InputError

RESUME = "what is finished is kept, and the same command resumes"


def run(
    study: Annotated[Path, typer.Argument(metavar="STUDY.toml", help="The study file.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results and the report.")],
    threads: ThreadsOption = None,
    device: DeviceOption = Device.cpu,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Label on the workers of this Dask scheduler.")
    ] = None,
    slurm: Annotated[
        Path | None,
        typer.Option(metavar="JOBS.toml", help="Label in the Slurm jobs that this file describes."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run or resume a study: sample, label and write a report."""
    from chernforge.store.results import REPORT
    from chernforge.study.run import run as run_study

    if scheduler is not None and slurm is not None:
        raise InputError("give either --scheduler or --slurm")
    workers: object = scheduler
    if slurm is not None:
        from chernforge.study.slurm import read_slurm

        workers = read_slurm(slurm)
    try:
        summary = run_study(study, out, threads=threads, device=device.value, scheduler=workers)
    except KeyboardInterrupt:
        print(f"interrupted; {RESUME}", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    except OSError as error:
        raise OSError(f"{out}: {error.strerror or error}; {RESUME}") from None
    emit(summary, as_json, [[line] for line in (*summary["answer"], f"Report: {out / REPORT}")])
