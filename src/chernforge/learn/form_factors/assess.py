"""What is reported of every generated form factor: its geometry, its physicality and its phase."""

import json
from collections.abc import Callable
from dataclasses import asdict

import numpy as np
from threadpoolctl import threadpool_limits

from chernforge.arrays import Array, Coded
from chernforge.formats.form_factor_file import FormFactors
from chernforge.label.manybody import ManyBodySettings, diagonalize, label_bands
from chernforge.learn.form_factors.bands import Findings, geometry, job_band, joined
from chernforge.learn.form_factors.physical import physicality
from chernforge.plain import plain
from chernforge.progress import silent
from chernforge.resources import map_threads

BATCH_PER_THREAD = 16


def assess(
    samples: FormFactors,
    settings: ManyBodySettings,
    *,
    cherns: Array | None = None,
    threads: int = 1,
    device: str = "cpu",
    progress: Callable[[int, int], None] = silent,
) -> Findings:
    """For each sample its `geometry`, its `physicality`, and the columns of the study's own labeller.

    `cherns` are Chern numbers known from elsewhere; where they are NaN, the cluster's mesh decides.
    """
    cherns = np.full(len(samples), np.nan) if cherns is None else cherns
    batches, size = [], BATCH_PER_THREAD * threads
    for start in range(0, len(samples), size):
        progress(start, len(samples))
        rows = slice(start, start + size)
        batches.append(_assess_batch(samples[rows], cherns[rows], settings, threads, device))
    progress(len(samples), len(samples))
    return joined(batches)


def spectra(
    sample: FormFactors,
    settings: ManyBodySettings,
    *,
    chern: float = np.nan,
    threads: int = 1,
    device: str = "cpu",
) -> Findings:
    """The verdict and the spectra of one sample, as JSON text."""
    band = job_band(sample, settings, chern=chern)
    found = diagonalize(band, threads=threads, device=device, **settings.for_bare_bands().given)
    return {"json": np.array(json.dumps(plain(found.drawn)))}


def _assess_batch(
    samples: FormFactors, cherns: Array, settings: ManyBodySettings, threads: int, device: str
) -> Findings:
    found = geometry(samples.layout, samples.form_factors)
    with threadpool_limits(1):
        checks = map_threads(
            lambda each: asdict(physicality(samples.layout, each)), samples.form_factors, threads
        )
    found |= {name: np.array([check[name] for check in checks]) for name in checks[0]}
    bands = [job_band(samples, settings, index, chern) for index, chern in enumerate(cherns)]
    integers = [band.topology.chern if band.topology else None for band in bands]
    for name, column in label_bands(bands, integers, settings.for_bare_bands(), threads, device).items():
        found[name] = np.array(column.names)[column.codes] if isinstance(column, Coded) else column
    return found
