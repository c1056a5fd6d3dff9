"""The experiments on a generated charge density wave. Without one, all but the search have no findings."""

from collections.abc import Callable
from functools import partial

import numpy as np

from chernforge.arrays import Array
from chernforge.formats.form_factor_file import FormFactorFile, FormFactors
from chernforge.learn.form_factors.bands import Findings
from chernforge.learn.form_factors.latent import interpolate
from chernforge.learn.form_factors.physical import nearest_to_sample
from chernforge.learn.form_factors.summary import wave_rows
from chernforge.learn.form_factors.twin import physical_twin
from chernforge.learn.form_factors.waves import search_waves
from chernforge.learn.form_factors.workbench import Workbench


def candidates(bench: Workbench, far: Findings) -> Findings:
    """The most promising points of one decoder after another, until the labeller confirms a wave."""
    found: Findings = {}
    for number in range(bench.settings.decoders):
        known = far["latent"][wave_rows(far)] if far and not number else np.zeros(0)
        if len(points := np.array([*known, *search(bench, number)])):
            samples = bench.decoder(number).generate(points)
            samples.save(bench.files.path("waves.nc"))
            found = {"decoder": np.array(number), "latent": points, **bench.label("candidate waves", samples)}
        if len(wave_rows(found)):
            break
    return found


def projections(bench: Workbench, waves: Findings) -> Findings:
    return _as_bloch_states(bench, waves, "projected_waves.nc", nearest_to_sample)


def twins(bench: Workbench, waves: Findings) -> Findings:
    return _as_bloch_states(bench, waves, "twins.nc", partial(physical_twin, settings=bench.manybody))


def path(bench: Workbench, waves: Findings) -> Findings:
    """The latent line from the middle anchor to the best wave."""
    if not len(rows := wave_rows(waves)):
        return {}
    space = bench.decoder(int(waves["decoder"]))
    points = interpolate(np.stack([space.points[bench.middle_anchor], waves["latent"][rows[0]]]), bench.count)
    return {"latent": points, **bench.label("the path", space.generate(points))}


def spectra(bench: Workbench, waves: Findings) -> Findings:
    return bench.spectra(_stored(bench, rows[:1])) if len(rows := wave_rows(waves)) else {}


def search(bench: Workbench, decoder: int) -> Array:
    """The latent points to be labelled. Their metric is no lower than that of the most ideal sample."""
    if bench.manybody.bosons or not 1 < bench.manybody.particles < bench.manybody.cluster.sites - 1:
        return np.zeros(0)
    return search_waves(
        bench.decoder(decoder),
        bench.manybody,
        chern=bench.favoured_chern,
        least_metric=float(bench.geometry["wu_metric"][bench.favoured].min()),
        count=bench.count // 2,
        width=bench.settings.width,
        seed=bench.settings.seed,
        threads=bench.threads,
        progress=partial(bench.progress, "searching for a charge density wave"),
    )["latent"]


def _stored(bench: Workbench, rows: Array) -> FormFactors:
    return FormFactorFile(bench.files.path("waves.nc"))[:][rows]


def _as_bloch_states(
    bench: Workbench, waves: Findings, file: str, fit: Callable[[FormFactors], Array]
) -> Findings:
    if not len(rows := wave_rows(waves)[: bench.count // 2]):
        return {}
    return {"row": rows, **bench.label_fits(file, _stored(bench, rows), fit)}
