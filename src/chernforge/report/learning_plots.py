"""Plots of Wu's study. Each takes a Matplotlib axis and the findings of one or two experiments."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from chernforge.arrays import Array
from chernforge.report.style import ACCENT, MUTED, WARM, class_colour

Found = Mapping[str, Array]

QUANTITIES = {
    "phase": "phase",
    "wu_metric": "Σ tr g",
    "curvature_spread": "std Ω",
    "chern": "Chern number",
    "gap": "many-body gap",
    "entanglement_gap": "entanglement gap",
    "distance": "distance from\nBloch states",
}
PHASE_ORDER = ("undetermined", "none", "fci", "cdw")


def plot_network(axis: Any, network: Found) -> None:
    """The widths of the autoencoder's layers, from the form factor to the latent point and back."""
    widths = network["widths"]
    heights, places = np.log(widths + 1), np.arange(len(widths))
    colours = [MUTED, *(WARM if width == widths.min() else ACCENT for width in widths[1:-1]), MUTED]
    bars = axis.bar(places, heights, 0.6, -heights / 2, color=colours)
    axis.bar_label(bars, [f"{width:,}" for width in widths], padding=2, fontsize=8)
    axis.set_xticks([0, widths.argmin(), len(widths) - 1], ["λ", "z", "decoded λ"])
    axis.set_yticks([])
    axis.spines[:].set_visible(False)


def plot_latent(axis: Any, samples: Found, generated: Found | None = None) -> None:
    """The samples' first latent coordinates by phase, in three dimensions if the axis has them."""
    dimensions = 3 if axis.name == "3d" else 2
    for phase in np.unique(samples["phase"]):
        points = padded(samples["latent"], dimensions)[samples["phase"] == phase]
        axis.scatter(*points.T, s=9, color=class_colour(phase), linewidths=0, label=phase)
    if generated:
        axis.plot(*padded(generated["latent"], dimensions).T, ".-", color=WARM, lw=1, label="interpolated")
    for number, name in enumerate("xyz"[:dimensions], 1):
        axis.set(**{f"{name}label": f"z{number}", f"{name}lim": latent_range(samples)})
    axis.legend(markerscale=1.6)


def plot_reconstruction(
    axis: Any, samples: Found, reconstruction: Found, quantity: str = "wu_metric"
) -> None:
    """One of `QUANTITIES` for every sample, and for the reconstructions of the held-out ones."""
    numbers = samples["number"]
    _compare(
        axis, quantity, (numbers, samples), (numbers[reconstruction["row"]], reconstruction), "reconstructed"
    )
    axis.set_xlabel("sample")


def plot_interpolation(axis: Any, samples: Found, interpolation: Found, quantity: str = "wu_metric") -> None:
    """One of `QUANTITIES` between the anchors, through the model and through the latent space."""
    name, places, shown = _sweep(samples, interpolation["anchors"])
    anchors = places[interpolation["anchors"]]
    between = np.interp(
        np.linspace(0, len(anchors) - 1, len(interpolation["phase"])), range(len(anchors)), anchors
    )
    for anchor in anchors:
        axis.axvline(anchor, color=MUTED, lw=0.6, ls=":")
    model = {quantity: samples[quantity][shown]}
    _compare(axis, quantity, (places[shown], model), (between, interpolation), "latent path")
    axis.set_xlabel(name)


def plot_path(axis: Any, path: Found, quantity: str = "gap") -> None:
    """One of `QUANTITIES` along the latent line to the charge density wave, coloured by phase."""
    places = np.linspace(0, 1, len(path["phase"]))
    axis.plot(places, path[quantity], color=MUTED, lw=0.8, zorder=0)
    _scatter_phases(axis, places, path[quantity], path["phase"])
    axis.set(xlabel="share of the way to the charge density wave", ylabel=QUANTITIES[quantity])


def plot_physicality(axis: Any, generated: Found, physical: Found) -> None:
    """Generated form factors by metric and distance from Bloch states, with arrows to their projections."""
    points = [np.stack([found["wu_metric"], found["distance"]], axis=1) for found in (generated, physical)]
    for start, end in zip(points[0][physical["row"]], points[1], strict=True):
        axis.annotate("", end, start, zorder=0, arrowprops={"arrowstyle": "->", "color": MUTED, "lw": 0.6})
    metrics, distances = np.concatenate(points).T
    _scatter_phases(axis, metrics, distances, np.concatenate([generated["phase"], physical["phase"]]))
    axis.set(xlabel=QUANTITIES["wu_metric"], ylabel="distance from Bloch states")
    axis.legend()


def plot_variances(axis: Any, pca: Found, everything: Found | None = None, count: int = 60) -> None:
    """The eigenvalues of the covariance matrix, beside those of all samples."""
    for found, colour in ((pca, ACCENT), (everything, MUTED)):
        if found:
            variances = found["variances"][:count]
            label = f"{len(found['members'])} samples"
            axis.plot(np.arange(len(variances)) + 1, variances, ".-", color=colour, lw=0.8, label=label)
    _decay_axes(axis, "variance")


def plot_coefficients(axis: Any, pca: Found) -> None:
    """The moduli of a few samples' coefficients."""
    for row, coefficients in zip(pca["examples"], np.abs(pca["coefficients"]), strict=True):
        axis.plot(np.arange(len(coefficients)) + 1, coefficients, ".-", lw=0.8, label=f"sample {row}")
    _decay_axes(axis, "|coefficient|")


def plot_components(axis: Any, pca: Found, quantity: str = "chern") -> None:
    """The Chern number or the metric of each principal component; the star is the mean."""
    axis.plot(np.arange(1, len(pca[quantity])), pca[quantity][1:], "o", color=ACCENT, ms=4)
    axis.plot(0, pca[quantity][0], "*", color=WARM, ms=11)
    axis.set(xlabel="principal component", ylabel=QUANTITIES[quantity])
    axis.locator_params(integer=True, axis="both" if quantity == "chern" else "x")


def padded(latent: Array, dimensions: int) -> Array:
    """The first latent coordinates, with zeros for those that a smaller latent space lacks."""
    return np.pad(latent, ((0, 0), (0, dimensions)))[:, :dimensions]


def latent_range(samples: Found) -> tuple[float, float]:
    """One range for all latent axes, so that an axis which the data do not use looks unused."""
    reach = 1.05 * float(np.abs(samples["latent"]).max())
    return -reach, reach


def _decay_axes(axis: Any, quantity: str) -> None:
    axis.set(xlabel="principal component", ylabel=quantity, yscale="log")
    axis.yaxis.set_major_formatter("{x:g}")
    axis.yaxis.set_minor_formatter("")
    axis.locator_params(integer=True, axis="x")
    axis.legend()


def _sweep(samples: Found, anchors: Array) -> tuple[str, Array, Array]:
    """The parameter that best tells the anchors apart, its values, and which samples vary it alone."""
    everything = np.ones(len(samples["phase"]), dtype=bool)
    if "parameters" not in samples:
        return "sample", samples["number"], everything
    values = samples["parameters"]
    column = int((np.ptp(values[anchors], axis=0) / np.ptp(values, axis=0).clip(min=1e-300)).argmax())
    lines, counts = np.unique(
        np.delete(values, column, axis=1), axis=0, return_inverse=True, return_counts=True
    )[1:]
    shown = lines.ravel() == counts.argmax() if 2 * counts.max() >= len(values) else everything
    return str(samples["parameter_names"][column]), values[:, column], shown


def _compare(
    axis: Any, quantity: str, model: tuple[Array, Found], generated: tuple[Array, Found], name: str
) -> None:
    heights = [found[quantity] for _, found in (model, generated)]
    if quantity == "phase":
        present = set(np.concatenate(heights).tolist())
        names = [phase for phase in PHASE_ORDER if phase in present] + sorted(present - set(PHASE_ORDER))
        heights = [np.array([names.index(phase) for phase in phases]) for phases in heights]
        axis.set_yticks(range(len(names)), names)
        axis.set_ylim(-0.5, len(names) - 0.5)
    else:
        axis.set_ylabel(QUANTITIES[quantity])
    axis.plot(model[0], heights[0], ".", color=ACCENT, ms=4, label="model")
    axis.plot(generated[0], heights[1], "o", color=WARM, mfc="none", ms=5, label=name)


def _scatter_phases(axis: Any, across: Array, up: Array, phases: Array) -> None:
    for phase in np.unique(phases):
        axis.scatter(
            across[phases == phase], up[phases == phase], s=28, color=class_colour(phase), label=phase
        )
