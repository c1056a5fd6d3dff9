"""Figures 1 to 4 of Wu et al., drawn from the findings of [learn]."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from chernforge.report import learning_plots as plots
from chernforge.report.learning_plots import Found
from chernforge.report.parts import Part, Picture, Rows, Section, Widget, figure
from chernforge.report.sections.spectra import plot_entanglement, plot_spectrum
from chernforge.report.style import class_colour, class_name
from chernforge.report.words import counted, listed, percent
from chernforge.store.results import Results

TITLE = "Learning the form factors"
COMPARED = ("wu_metric", "curvature_spread", "phase")
EXPERIMENTS = {
    "reconstruction": "held-out samples, encoded and decoded",
    "interpolation": "latent path between the anchors",
    "extrapolation": "far draws with a high metric",
    "physical": "far draws projected onto Bloch states",
    "waves": "best of a search for charge density waves",
    "projected_waves": "the waves, projected onto Bloch states",
    "twins": "Bloch states with the waves' Hamiltonians",
    "path": "latent path to the charge density wave",
    "truncation": "samples of the PCA, truncated",
    "projection": "other samples in that truncated basis",
    "mixture": "Gaussian mixture of the coefficients",
}


def section(results: Results) -> Section:
    summary = results.summary["learn"]
    if "reason" in summary:
        sentence = f"Nothing was learned from the form factors: {summary['reason']}."
        return Section(TITLE, [sentence], [sentence])
    files = results.files("learn")
    found = {path.stem: files.read_arrays(path.name) for path in files.directory.glob("[!.]*.npz")}
    parts = [
        *_spectra(found["anchor_spectra"], "Figure 1", "the middle anchor"),
        *_classification(summary),
        *_autoencoder(summary, found),
        *_generation(summary, found),
        *_components(summary, found),
    ]
    return Section(TITLE, parts, _answer(summary))


def rotatable_latent(samples: Found) -> str:
    """The latent space as HTML that can be turned with the mouse, and holds its own script."""
    import plotly.graph_objects as go

    points, canvas = plots.padded(samples["latent"], 3).round(3), go.Figure()
    for phase in np.unique(samples["phase"]).tolist():
        rows = samples["phase"] == phase
        canvas.add_scatter3d(
            **dict(zip("xyz", points[rows].T, strict=True)),
            name=phase,
            mode="markers",
            marker={"size": 3, "color": class_colour(phase)},
            hovertext=[f"sample {number}" for number in samples["number"][rows]],
        )
    extent = plots.latent_range(samples)
    axes = {f"{axis}axis": {"title": f"z{number}", "range": extent} for number, axis in enumerate("xyz", 1)}
    canvas.update_layout(
        template="none",
        margin=dict.fromkeys("lrtb", 0),
        legend={"itemsizing": "constant", "y": 0.9},
        scene={**axes, "aspectmode": "cube", "camera": {"eye": {"x": 1.5, "y": 1.5, "z": 0.9}}},
    )
    return canvas.to_html(
        full_html=False, div_id="latent", default_height="520px", config={"displaylogo": False}
    )


def _answer(summary: Mapping[str, Any]) -> list[str]:
    if len(summary["classes"]) == 1:
        (phase,) = summary["classes"]
        sentences = [f"Every labelled sample is {phase}, so a classifier has nothing to tell apart."]
    else:
        svm, majority = (summary["baselines"][name] for name in ("svm", "majority"))
        sentences = [
            f"From the form factors alone, a linear SVM finds the phase of {percent(svm['random'])} of unseen"
            f" samples ({percent(svm['stretches'])} in unseen stretches; the commonest phase is"
            f" {percent(majority['random'])}), and the latent space that of"
            f" {percent(summary['latent_accuracy'])}."
        ]
    if wave := summary.get("wave"):
        sentences.append(
            f"Beyond the data, the autoencoder generates a charge density wave ({_described(wave)})."
        )
        physical = summary["physical_wave"]
        sentences.append(
            f"Bloch states on this cluster can have one too ({_described(physical)})."
            if physical
            else "No Bloch states were found that have one."
        )
    return sentences


def _described(wave: Mapping[str, Any]) -> str:
    chern = f"C = {wave['chern']}" if wave["resolved"] else "C unknown"
    return f"{chern}, Σ tr g = {wave['wu_metric']:.3g}, entanglement gap {wave['entanglement_gap']:.2g}"


def _spectra(found: Found, number: str, subject: str) -> list[Part]:
    if not found:
        return []
    spectra = json.loads(found["json"].item())
    caption = f"{number}. The many-body spectrum of {subject}, whose phase is {spectra['phase']}."
    parts: list[Part] = [figure(plot_spectrum, spectra, caption=caption)]
    if spectra["entanglement"] is not None:
        parts.append(
            figure(plot_entanglement, spectra, caption=f"{number}, inset. Its entanglement spectrum.")
        )
    return parts


def _classification(summary: Mapping[str, Any]) -> list[Part]:
    rows = [
        [name, percent(score["random"]), percent(score["stretches"])]
        for name, score in summary["baselines"].items()
    ]
    classes = summary["classes"]
    caption = (
        f"Ten-fold accuracy on {counted(sum(classes.values()))} ({_tally(classes)}). Neighbours"
        " along a sweep are near copies, so stretches are the harder test."
    )
    return [Rows(("Classifier", "Random split", "Held-out stretches"), rows, caption)]


def _autoencoder(summary: Mapping[str, Any], found: Mapping[str, Found]) -> list[Part]:
    samples, loss = found["samples"], summary["loss"]["held_out"]
    errors = [[name, *error.values()] for name, error in summary["regression"].items()]
    return [
        f"The autoencoder saw no label, and none of {counted(summary['held_out'], 'held-out sample')}. On"
        f" those its loss is {loss['total']:.3g} (reconstruction {loss['reconstruction']:.3g}, KL"
        f" {loss['kl']:.3g} with weight {summary['kl_weight']:.2g}), and"
        f" {percent(summary['reconstruction_agreement'])} of the {len(found['reconstruction']['row'])} that"
        " were encoded, decoded and diagonalized keep their phase.",
        figure(
            plots.plot_network,
            found["network"],
            size=(10.6, 2.2),
            caption="Figure 2a. The autoencoder's layers, by width.",
        ),
        Widget(
            rotatable_latent(samples),
            "Figure 2b. The latent space; drag to turn it.",
        ),
        _stack(
            plots.plot_reconstruction,
            COMPARED,
            samples,
            found["reconstruction"],
            caption=(
                "Figure 2c. The samples, and the reconstructions of the held-out ones. Σ tr g is Wu's"
                " estimator, and Ω is in units of the uniform curvature of C = 1."
            ),
        ),
        Rows(
            ("Parameter", "Median error", "RMS error", "Spread of the samples"),
            errors,
            "The parameters of held-out samples, regressed from their latent points.",
        ),
    ]


def _generation(summary: Mapping[str, Any], found: Mapping[str, Found]) -> list[Part]:
    samples, drawn = found["samples"], summary["drawn_cherns"]
    shares = [
        f"{class_name(int(chern))}: {percent(count / sum(drawn.values()))}" for chern, count in drawn.items()
    ]
    caption = "Figure 3a. Between the anchors (dotted), through the model and through the latent space."
    parts: list[Part] = [
        _stack(plots.plot_interpolation, COMPARED, samples, found["interpolation"], caption=caption),
        f"Of {counted(sum(drawn.values()), 'far draw')}, the cluster's mesh gives {listed(shares)}.",
        figure(
            plots.plot_latent,
            samples,
            found["interpolation"],
            projection="3d",
            caption="The path between the anchors.",
        ),
    ]
    if found["extrapolation"]:
        caption = (
            "Far draws by phase. Arrows lead to their projections onto Bloch states, which are labelled anew."
        )
        parts.append(
            figure(plots.plot_physicality, found["extrapolation"], found["physical"], caption=caption)
        )
    if found["path"]:
        caption = "Figure 3c. From the middle anchor to the generated charge density wave."
        parts += _spectra(found["cdw_spectra"], "Figure 3b", "a generated form factor")
        parts.append(
            _stack(
                plots.plot_path, ("wu_metric", "entanglement_gap", "distance"), found["path"], caption=caption
            )
        )
    else:
        parts.append("The search found no charge density wave, so there are no Figures 3b and 3c.")
    rows = [
        [
            description,
            each["count"],
            _tally(each["phases"]),
            each["median_distance"],
            each["largest_distance"],
        ]
        for name, description in EXPERIMENTS.items()
        if (each := summary["generated"].get(name))
    ]
    caption = "All that was generated. The distance from Bloch states is relative, and an upper bound."
    return [*parts, Rows(("Form factors", "Count", "Phases", "Median distance", "Largest"), rows, caption)]


def _components(summary: Mapping[str, Any], found: Mapping[str, Found]) -> list[Part]:
    pca, favoured = found["pca"], summary["pca"]["favoured"]
    is_all = favoured["samples"] == summary["samples"]
    whose = "all samples" if is_all else f"the {favoured['samples']} FCI samples"
    needed = favoured["components_for"]["0.9999"]
    caption = f"Figure 4a. Of the variance of {whose}, {needed} components keep 99.99 %."
    return [
        figure(plots.plot_variances, pca, None if is_all else found["pca_all"], caption=caption),
        figure(plots.plot_coefficients, pca, caption="Figure 4a. The coefficients of a few of them."),
        figure(
            plots.plot_components,
            pca,
            "chern",
            caption="Figure 4b. The components' Chern numbers; the star is the mean.",
        ),
        figure(
            plots.plot_components,
            pca,
            "wu_metric",
            caption="Figure 4b. Their metric, which is large because a unit vector has small entries.",
        ),
    ]


def _stack(plot: Callable[..., None], quantities: Sequence[str], *findings: Found, caption: str) -> Picture:
    """One wide panel for each of `quantities`, on a common axis."""

    def draw(axes: Any) -> None:
        for axis, quantity in zip(axes, quantities, strict=True):
            plot(axis, *findings, quantity)
            axis.label_outer()
        axes[0].legend(ncols=4)

    return figure(draw, panels=(len(quantities), 1), size=(10.6, 5.2), caption=caption)


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())
