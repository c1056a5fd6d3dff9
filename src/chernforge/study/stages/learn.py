"""[learn]: Wu's study of the form factors of the diagonalized samples."""

from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from chernforge.arrays import Array
from chernforge.errors import InputError, require_extra
from chernforge.formats.form_factor_file import FormFactorFile
from chernforge.label.manybody import ManyBodySettings
from chernforge.learn.form_factors.bands import geometry, model_form_factors
from chernforge.learn.form_factors.dataset import FormFactorSet
from chernforge.learn.form_factors.experiments import run_experiments
from chernforge.learn.form_factors.settings import FEWEST_SAMPLES
from chernforge.learn.form_factors.settings import LearnSettings as Settings
from chernforge.learn.form_factors.summary import SCORES
from chernforge.learn.form_factors.vae import check_device, check_network
from chernforge.learn.form_factors.workbench import Workbench, check_anchors
from chernforge.progress import Progress, silent
from chernforge.resources import available_cores
from chernforge.store.columns import decoded
from chernforge.store.results import Results
from chernforge.study.context import Context
from chernforge.study.definition import Study

__all__ = ["Settings", "check", "open_workbench", "run"]

PART_SAMPLES = 64


class NothingToLearn(InputError):
    """Too few samples came through the labelling. The study still ends with a report, which says so."""


def check(study: Study) -> None:
    settings = study.stages["learn"]
    require_extra("ml", "torch", "sklearn", "safetensors", "plotly")
    if study.manybody is None:
        raise InputError("learning needs [manybody], which gives the cluster and the labels")
    if study.plan.count < FEWEST_SAMPLES:
        raise InputError(f"learning needs {FEWEST_SAMPLES} samples or more, got {study.plan.count}")
    if not set(study.plan.names) & set(study.model.band_parameters):
        raise InputError("no varied parameter enters H(k), so all samples have the same form factors")
    check_anchors(settings, study.plan.names)
    first, _ = model_form_factors(
        study.model, study.plan.draw(0, 2), study.manybody.cluster, study.manybody, shells=settings.shells
    )
    if first is not None:
        geometry(first.layout, first.form_factors)
        check_network(settings, first.form_factors[0].size, min(settings.samples, study.plan.count))


def run(context: Context) -> dict[str, Any]:
    assert context.study.manybody is not None
    check_device(context.device)
    import torch

    torch.set_num_threads(context.threads)
    # The products here take seconds, and threaded BLAS wastes minutes on them when the cores are busy.
    with threadpool_limits(1, user_api="blas"):
        try:
            bench = _workbench(
                context.results, context.study.manybody, context.threads, context.device, context.progress
            )
            if not bench.data.varies(~bench.held_out):
                raise NothingToLearn("the samples' form factors are all the same")
        except NothingToLearn as reason:
            return {"learn": {**dict.fromkeys(SCORES), "reason": str(reason)}}
        return {"learn": run_experiments(bench)}


def open_workbench(folder: Path | str, *, threads: int | None = None, device: str = "cpu") -> Workbench:
    """The form factors, the labels and the autoencoder of the finished study in `folder`."""
    results = Results(folder)
    if "learn" not in results.summary:
        raise InputError(f"the study in {folder} has no [learn] table")
    manybody = ManyBodySettings.parse(results.study["manybody"])
    return _workbench(results, manybody, threads or available_cores(), device, silent)


def _workbench(
    results: Results, manybody: ManyBodySettings, threads: int, device: str, progress: Progress
) -> Workbench:
    settings = Settings.parse(results.study["learn"])
    parts, numbers = _stored_form_factors(results, settings, manybody, threads, progress)
    if len(numbers) < FEWEST_SAMPLES:
        raise NothingToLearn(
            f"{len(numbers)} diagonalized samples have form factors; {FEWEST_SAMPLES} are needed"
        )
    stored = results.read(
        [name for name in ("phase", "band_chern") if name in results.columns], numbers=numbers
    )
    return Workbench(
        data=FormFactorSet(*parts, gauge=settings.gauge),
        phases=decoded(stored.columns["phase"]),
        manybody=manybody,
        folder=results.files("learn").directory,
        parameters=stored.samples,
        numbers=numbers,
        cherns=decoded(stored.columns.get("band_chern", np.full(len(numbers), np.nan))),
        settings=settings,
        threads=threads,
        device=device,
        progress=progress,
    )


def _stored_form_factors(
    results: Results, settings: Settings, manybody: ManyBodySettings, threads: int, progress: Progress
) -> tuple[list[FormFactorFile], Array]:
    """The files of form factors, made where they are missing, and the numbers of their samples."""
    selected = results.selected()
    drawn = np.random.default_rng(0).choice(
        len(selected), min(len(selected), settings.samples), replace=False
    )
    numbers = np.array([selected[place] for place in np.sort(drawn)], dtype=np.int64)
    files, folder = results.common_files("learn"), f"form_factors-{len(numbers)}x{settings.shells}"
    parts, kept = [], [numbers[:0]]
    for start in range(0, len(numbers), PART_SAMPLES):
        name, some = f"{folder}/{start:06}", numbers[start : start + PART_SAMPLES]
        if f"{name}.json" not in files:
            samples = results.read([], numbers=some).samples
            found, mask = model_form_factors(
                results.model, samples, manybody.cluster, manybody, shells=settings.shells, threads=threads
            )
            if found is not None:
                found.save(files.path(f"{name}.nc"))
            files.write_json(f"{name}.json", some[mask])
        if held := files.read_json(f"{name}.json"):
            parts.append(FormFactorFile(files.path(f"{name}.nc")))
            kept.append(np.array(held))
        progress("form factors", start + len(some), len(numbers))
    return parts, np.concatenate(kept)
