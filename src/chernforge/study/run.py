"""Running a study from its file to its report."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from chernforge.cuda import DEVICES, require_device
from chernforge.errors import InputError
from chernforge.files import Files
from chernforge.progress import Progress
from chernforge.report.words import counted
from chernforge.resources import available_cores
from chernforge.store.folder import check_folder, check_space, claim, describe_size, new_manifest
from chernforge.store.results import MANIFEST, REPORT, REPRESENTATIVE, SAMPLES, SUMMARY, Results
from chernforge.study.context import Context
from chernforge.study.definition import Study
from chernforge.study.file import read_study
from chernforge.study.filling import bytes_per_sample, fill
from chernforge.study.progress import say, shown
from chernforge.study.representative import representative
from chernforge.study.stages import stage
from chernforge.study.summary import summarize
from chernforge.study.workers import Workers, local_workers

STAGE_RESULT = "stage-result.json"


def run(
    study: Study | Path | str | Mapping[str, Any],
    out: Path | str,
    *,
    threads: int | None = None,
    device: str = "cpu",
    scheduler: Any = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """Run or resume `study` in the folder `out`, and return the content of its summary.json.

    `study` is a study file, or a mapping with the content of one, whose "model" may be a `Model`.
    `scheduler` is the address of a Dask scheduler, a Dask client or cluster, or a `study.slurm.Slurm`.
    `quiet` hides the progress.
    """
    study = study if isinstance(study, Study) else read_study(study)
    threads = available_cores() if threads is None else threads
    if threads < 1 or device not in DEVICES:
        raise InputError("threads must be 1 or more, and the device 'cpu' or 'cuda'")
    # With a scheduler the cards are the workers', and this machine may have none.
    own_device = device if scheduler is None else "cpu"
    require_device(own_device)
    folder = Path(out).expanduser()
    manifest = new_manifest(
        study.title, study.model.document(), study.tables(), study.plan.names, study.plan.count
    )
    check_folder(folder, manifest)
    needed = _bytes_to_come(study, folder)
    check_space(folder, needed)
    hired = ExitStack()
    workers = hired.enter_context(_workers(scheduler, threads))
    with hired, claim(folder, manifest) as files:
        for note in _notes(study):
            say(f"note: {note}")
        if needed and not quiet:
            say(f"{counted(study.plan.count)}; about {describe_size(max(needed, 1e5))} of disk to come")
        with shown(quiet) as progress:
            with threadpool_limits(1):
                fill(study, files, workers, threads, device, progress)
            # The stages can take hours, for which a cluster's jobs would stand idle.
            hired.close()
            return _conclude(study, files, threads, own_device, progress)


def _bytes_to_come(study: Study, folder: Path) -> int:
    resumes = (folder / MANIFEST).exists()
    count = sum(map(len, Results(folder).missing(SAMPLES))) if resumes else study.plan.count
    return count * bytes_per_sample(study)


def _workers(scheduler: Any, threads: int) -> AbstractContextManager[Workers]:
    if scheduler is None:
        return local_workers(threads)
    from chernforge.study.cluster import dask_workers

    return dask_workers(scheduler)


def _notes(study: Study) -> list[str]:
    return [
        f"{name} stays fixed at 0, since a radius is relative to the reference value; "
        f"to vary it, add absolute = {{ {name} = RADIUS }} to its [[sample]]"
        for name in study.plan.stuck
        if study.plan.reference[name] == 0
    ]


def _conclude(study: Study, files: Files, threads: int, device: str, progress: Progress) -> dict[str, Any]:
    """The summary, the stages and the report of a study whose samples are all stored."""
    from chernforge.report.page import render

    results = Results(files.directory)
    summary = summarize(results) | {"notes": _notes(study)}
    if results.count:
        if REPRESENTATIVE not in files:
            with threadpool_limits(1):
                found = representative(study, results, summary["classes"], threads, device, progress)
            files.write_json(REPRESENTATIVE, found)
        chosen = files.read_json(REPRESENTATIVE)
        summary["representative"] = {key: chosen[key] for key in ("sample", "parameters", "results")}
    for name, settings in study.stages.items():
        own = results.files(name)
        if STAGE_RESULT not in own:
            context = Context(
                study=study,
                settings=settings,
                results=results,
                files=own,
                threads=threads,
                device=device,
                progress=progress,
            )
            own.write_json(STAGE_RESULT, stage(name).run(context))
        summary |= own.read_json(STAGE_RESULT)
    # The report reads the summary from the folder, and then adds its answer to it.
    files.write_json(SUMMARY, summary)
    page = render(results)
    files.write_text(REPORT, page.html)
    files.write_json(SUMMARY, {"answer": page.answer, **summary})
    return results.summary
