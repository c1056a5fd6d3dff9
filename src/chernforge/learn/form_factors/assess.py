"""What is reported of every generated form factor: its geometry, its physicality and its phase."""

import json
from collections.abc import Callable
from dataclasses import asdict

import numpy as np
from threadpoolctl import threadpool_limits

from chernforge.arrays import Array, Coded
from chernforge.formats.form_factor_file import FormFactors
from chernforge.label.manybody import ManyBodySettings, diagonalize, label_bands
from chernforge.learn.form_factors.bands import Findings, geometry, joined, projected_band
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
        batches.append(_assess_batch(samples[rows], cherns[rows], settings, threads))
    progress(len(samples), len(samples))
    return joined(batches)


def spectra(
    sample: FormFactors, settings: ManyBodySettings, *, chern: float = np.nan, threads: int = 1
) -> Findings:
    """The verdict and the spectra of one sample, as JSON text."""
    found = diagonalize(
        projected_band(sample, chern=chern), threads=threads, **_without_twists(settings).given
    )
    parts = {
        name: getattr(found, name)
        for name in ("phase", "sectors", "gap", "splitting", "entanglement", "criteria")
    }
    return {"json": np.array(json.dumps(plain(parts)))}


def _without_twists(settings: ManyBodySettings) -> ManyBodySettings:
    """A Hall number needs the band at other boundary phases, which one form factor does not give."""
    return settings.changed(hall=False)


def _assess_batch(samples: FormFactors, cherns: Array, settings: ManyBodySettings, threads: int) -> Findings:
    found = geometry(samples.layout, samples.form_factors)
    with threadpool_limits(1):
        checks = map_threads(
            lambda each: asdict(physicality(samples.layout, each)), samples.form_factors, threads
        )
    found |= {name: np.array([check[name] for check in checks]) for name in checks[0]}
    bands = [projected_band(samples, index, chern) for index, chern in enumerate(cherns)]
    integers = [band.topology.chern if band.topology else None for band in bands]
    for name, column in label_bands(bands, integers, _without_twists(settings), threads).items():
        found[name] = np.array(column.names)[column.codes] if isinstance(column, Coded) else column
    return found
