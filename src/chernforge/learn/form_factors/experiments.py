"""Wu's study of a labelled data set, as a series of experiments whose findings are kept.

An experiment that the data give no occasion for, such as the path to a charge density wave that was never
generated, has no findings.
"""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from chernforge.arrays import Array, Samples
from chernforge.errors import unknown_name
from chernforge.formats.form_factor_file import FormFactors
from chernforge.learn.form_factors import wave_experiments
from chernforge.learn.form_factors.bands import Findings, geometry
from chernforge.learn.form_factors.dataset import evenly
from chernforge.learn.form_factors.latent import interpolate
from chernforge.learn.form_factors.pca import PrincipalComponents, principal_components, sample_mixture
from chernforge.learn.form_factors.physical import nearest_to_sample
from chernforge.learn.form_factors.summary import summarize
from chernforge.learn.form_factors.supervised import regress_parameters, supervised_baselines
from chernforge.learn.form_factors.workbench import SHOWN_COMPONENTS, Workbench

MOST_RECONSTRUCTIONS = 100


def run_experiments(bench: Workbench) -> dict[str, Any]:
    """Run every experiment that has not been run, and sum the findings up."""
    return summarize({name: findings(bench, name) for name in EXPERIMENTS})


def findings(bench: Workbench, name: str) -> Findings:
    """Run one of `EXPERIMENTS`, or read it from the folder if it has been run."""
    if name not in EXPERIMENTS:
        raise unknown_name("experiment", name, EXPERIMENTS)
    if f"{name}.npz" not in bench.files:
        bench.files.write_arrays(f"{name}.npz", EXPERIMENTS[name](bench))
    return bench.files.read_arrays(f"{name}.npz")


def _samples(bench: Workbench) -> Findings:
    points, held_out = bench.space.points, bench.held_out
    found = {
        **bench.geometry,
        "phase": bench.phases,
        "held_out": held_out,
        "scored": bench.scored,
        "latent": points,
    }
    found["number"] = np.arange(len(points)) if bench.numbers is None else bench.numbers
    if bench.parameters:
        names, values = _real_columns(bench.parameters)
        regressed = regress_parameters(points[~held_out], values[~held_out], points[held_out])
        found |= {"parameter_names": np.array(names), "parameters": values, "regressed": regressed}
    return found


def _baselines(bench: Workbench) -> Findings:
    # A rotation changes none of the classifiers, so the coefficients stand for all entries.
    features = principal_components(bench.data, real=True).coordinates(bench.data, bench.scored)
    return _table(
        "classifier", supervised_baselines(features, bench.phases[bench.scored], bench.settings.seed)
    )


def _network(bench: Workbench) -> Findings:
    return {"widths": np.array(bench.space.vae.widths)}


def _loss(bench: Workbench) -> Findings:
    vae, splits = bench.space.vae, {"training": ~bench.held_out, "held_out": bench.held_out}
    losses = {split: asdict(vae.loss(bench.data, members)) for split, members in splits.items()}
    return {**_table("split", losses), "kl_weight": np.array(vae.recipe.kl_weight)}


def _pca(bench: Workbench) -> Findings:
    return _described(bench, bench.basis, bench.favoured)


def _pca_all(bench: Workbench) -> Findings:
    pca = principal_components(bench.data, count=SHOWN_COMPONENTS)
    return _described(bench, pca, np.arange(len(bench.data)))


def _reconstruction(bench: Workbench) -> Findings:
    rows = evenly(np.flatnonzero(bench.held_out & bench.scored), MOST_RECONSTRUCTIONS)
    return {"row": rows, **bench.label("reconstructions", bench.space.reconstruct(rows), rows)}


def _truncation(bench: Workbench) -> Findings:
    rows = evenly(bench.favoured, bench.count)
    return {"row": rows, **bench.label("truncations", _truncated(bench, rows), rows)}


def _projection(bench: Workbench) -> Findings:
    """The other samples, in the truncated basis of the favoured ones."""
    rows = evenly(np.setdiff1d(np.arange(len(bench.data)), bench.favoured), bench.count)
    return {"row": rows, **bench.label("projections", _truncated(bench, rows))} if len(rows) else {}


def _mixture(bench: Workbench) -> Findings:
    known = bench.basis.coordinates(bench.data, bench.favoured)[:, : bench.settings.components]
    drawn = sample_mixture(known, bench.count, seed=bench.settings.seed)
    nearest = bench.favoured[[np.linalg.norm(known - each, axis=1).argmin() for each in drawn]]
    return bench.label("the mixture", bench.data.like(nearest, bench.basis.expand(drawn)))


def _interpolation(bench: Workbench) -> Findings:
    points = interpolate(bench.space.points[bench.anchors], bench.count)
    return {"anchors": bench.anchors, **_generated(bench, "interpolations", points)}


def _draws(bench: Workbench) -> Findings:
    points = bench.space.extrapolate(bench.settings.draws, bench.settings.width, bench.settings.seed)
    return {"latent": points, **bench.space.survey(points)}


def _extrapolation(bench: Workbench) -> Findings:
    """Draws with the favoured samples' Chern number, spread over the metrics above those of most of them."""
    draws, count = findings(bench, "draws"), 2 * bench.count
    rows = np.flatnonzero(draws["chern"] == bench.favoured_chern)
    if not len(rows):
        return {}
    rows = rows[np.argsort(draws["wu_metric"][rows])]
    beyond = (draws["wu_metric"][rows] > np.quantile(bench.geometry["wu_metric"][bench.favoured], 0.9)).sum()
    points = draws["latent"][evenly(rows[-max(beyond, count) :], count)]
    bench.space.generate(points).save(bench.files.path("extrapolation.nc"))
    return _generated(bench, "extrapolations", points)


def _physical(bench: Workbench) -> Findings:
    """Some extrapolations, projected onto Bloch states."""
    if not (found := findings(bench, "extrapolation")):
        return {}
    rows = evenly(np.arange(len(found["phase"])), bench.count // 2)
    samples = bench.space.generate(found["latent"][rows])
    return {"row": rows, **bench.label_fits("physical.nc", samples, nearest_to_sample)}


def _anchor_spectra(bench: Workbench) -> Findings:
    row = np.array([bench.middle_anchor])
    chern = np.nan if bench.cherns is None else bench.cherns[row[0]]
    return {"row": row, **bench.spectra(bench.data[row], chern)}


def _after(
    name: str, experiment: Callable[[Workbench, Findings], Findings]
) -> Callable[[Workbench], Findings]:
    """An experiment that builds on the findings of `name`."""
    return lambda bench: experiment(bench, findings(bench, name))


EXPERIMENTS: dict[str, Callable[[Workbench], Findings]] = {
    "samples": _samples,
    "baselines": _baselines,
    "network": _network,
    "loss": _loss,
    "pca": _pca,
    "pca_all": _pca_all,
    "reconstruction": _reconstruction,
    "truncation": _truncation,
    "projection": _projection,
    "mixture": _mixture,
    "interpolation": _interpolation,
    "draws": _draws,
    "extrapolation": _extrapolation,
    "physical": _physical,
    "waves": _after("extrapolation", wave_experiments.candidates),
    "projected_waves": _after("waves", wave_experiments.projections),
    "twins": _after("waves", wave_experiments.twins),
    "path": _after("waves", wave_experiments.path),
    "anchor_spectra": _anchor_spectra,
    "cdw_spectra": _after("waves", wave_experiments.spectra),
}


def _described(bench: Workbench, pca: PrincipalComponents, members: Array) -> Findings:
    """The spectrum, some coefficients, and the geometry of the mean (first) and of each component."""
    examples = evenly(members, 4)
    return {
        "members": members,
        "variances": pca.variances,
        "examples": findings(bench, "samples")["number"][examples],
        "coefficients": pca.coefficients(bench.data[examples].form_factors),
        **geometry(bench.data.layout, np.concatenate([pca.mean[None], pca.components[:SHOWN_COMPONENTS]])),
    }


def _truncated(bench: Workbench, rows: Array) -> FormFactors:
    samples = bench.data[rows]
    return replace(
        samples, form_factors=bench.basis.truncate(samples.form_factors, bench.settings.components)
    )


def _generated(bench: Workbench, task: str, points: Array) -> Findings:
    return {"latent": points, **bench.label(task, bench.space.generate(points))}


def _table(key: str, rows: dict[str, dict[str, float]]) -> Findings:
    columns = next(iter(rows.values()))
    return {
        key: np.array(list(rows)),
        **{name: np.array([row[name] for row in rows.values()]) for name in columns},
    }


def _real_columns(parameters: Samples) -> tuple[list[str], Array]:
    """The names and the values (samples, columns) of parameters, with a complex one as two columns."""
    columns: dict[str, Array] = {}
    for name, values in parameters.items():
        is_complex = np.iscomplexobj(values)
        columns |= {f"Re {name}": values.real, f"Im {name}": values.imag} if is_complex else {name: values}
    return list(columns), np.stack(list(columns.values()), axis=1)
