"""Plots of class statistics. Each draws on the Matplotlib axis that it is given."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from chernforge.arrays import Array
from chernforge.learn.statistics.accumulators import Tally
from chernforge.learn.statistics.classes import Label
from chernforge.learn.statistics.dependence import joint_distribution, pearson, redundancy
from chernforge.learn.statistics.scores import best_parts, distribution, importance
from chernforge.learn.statistics.space import Feature
from chernforge.report.style import INK, MUTED, class_colour, class_name

_DISTANCE = "Bhattacharyya distance"


def plot_importance(axis: Any, tally: Tally, label: Label, column: str = "chern", most: int = 12) -> None:
    """The best part of each of the `most` important parameters of a class, with its noise floor."""
    rows = best_parts(row for row in importance(tally, [label]) if tally.space.varies(row.feature))[:most]
    places, floors = np.arange(len(rows)), [row.noise_floor for row in rows]
    colours = [(class_colour(label), 1 if row.is_significant else 0.35) for row in rows]
    axis.barh(places, [row.score for row in rows], 0.7, color=colours)
    axis.plot(floors, places, "|", color=INK, markersize=9)
    for place, row in enumerate(rows):
        axis.text(max(row.score, row.noise_floor), place, f"  {row.score:.2g}", va="center", fontsize=8)
    axis.set_yticks(places, [tally.space.name(row.feature) for row in rows])
    top = 1.35 * max([1e-12, *floors, *(row.score for row in rows)])
    _square_root_scale(axis, "x", top)
    axis.set(ylim=(len(rows) - 0.4, -0.6), xlabel=_DISTANCE, title=class_name(label, column))


def plot_distribution(
    axis: Any, tally: Tally, feature: Feature, labels: Sequence[Label] | None = None, column: str = "chern"
) -> None:
    """The probability density of a feature in each class."""
    for label in labels or tally:
        edges, shares = distribution(tally, label, feature)
        style = {"color": class_colour(label), "label": class_name(label, column), "linewidth": 1.5}
        axis.stairs(shares / (edges[1] - edges[0] or 1), edges, fill=label == tally.trivial, **style)
    axis.set(xlabel=tally.space.name(feature), ylabel="density", yticks=[])
    axis.locator_params("x", nbins=5)


def plot_pearson(
    axis: Any, tally: Tally, label: Label, features: Sequence[Feature] | None = None, column: str = "chern"
) -> None:
    """Pearson's coefficient between features in a class."""
    _plot_pairs(axis, tally, features, pearson(tally, label, features), signed=True)
    axis.set_title(f"Pearson correlation, {class_name(label, column)}")


def plot_redundancy(
    axis: Any, tally: Tally, label: Label, features: Sequence[Feature] | None = None, column: str = "chern"
) -> None:
    """I(X;Y) / H(X,Y) between features in a class."""
    _plot_pairs(axis, tally, features, redundancy(tally, label, features), signed=False)
    axis.set_title(f"Redundancy, {class_name(label, column)}")


def plot_joint(axis: Any, tally: Tally, label: Label, first: Feature, second: Feature) -> None:
    """The joint distribution of two features in a class; darker is likelier."""
    space, shares = tally.space, joint_distribution(tally, label, first, second)
    extent = (*space.limits(first), *space.limits(second))
    axis.imshow(shares.T, origin="lower", extent=extent, aspect="auto", cmap="magma_r", vmin=0)
    axis.locator_params(nbins=5)
    axis.set(xlabel=space.name(first), ylabel=space.name(second))


def plot_conduction(axis: Any, scores: Mapping[Label, Array], column: str = "chern") -> None:
    """For each class, (features, 2) scores: among metals and among insulators."""
    for label, pairs in scores.items():
        axis.plot(
            *pairs.T,
            "o",
            markersize=4,
            alpha=0.75,
            color=class_colour(label),
            label=class_name(label, column),
        )
    top = 1.2 * max(pairs.max() for pairs in scores.values())
    axis.plot([0, top], [0, top], color=MUTED, linewidth=0.8)
    for name in "xy":
        _square_root_scale(axis, name, top)
    axis.set(xlabel="score among metals", ylabel="score among insulators")
    axis.legend()


def plot_yields(axis: Any, shares: Mapping[str, Mapping[Label, float]], column: str = "chern") -> None:
    """One group of bars for each class, with one bar for each way of drawing samples."""
    labels = list(dict.fromkeys(label for way in shares.values() for label in way))
    width = 0.8 / len(shares)
    for number, (way, values) in enumerate(shares.items()):
        places = np.arange(len(labels)) + (number + 0.5) * width - 0.4
        heights = [100 * values.get(label, np.nan) for label in labels]
        bars = axis.bar(places, heights, 0.92 * width, label=way, color=f"C{number - 1}" if number else MUTED)
        axis.bar_label(
            bars,
            fmt=lambda height: f"{height:.0f}" if height >= 10 else f"{height:.{1 + (height >= 1)}g}",
            fontsize=7,
        )
    axis.set_xticks(range(len(labels)), [class_name(label, column) for label in labels])
    axis.set(ylabel="% of the samples", yticks=[])
    axis.margins(y=0.1)
    axis.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(shares))


def plot_forest(axis: Any, losses: Mapping[str, float], most: int = 12) -> None:
    """A random forest's permutation importance of the `most` important parameters."""
    names = list(losses)[:most]
    axis.barh(range(len(names)), [losses[name] for name in names], 0.7, tick_label=names)
    axis.invert_yaxis()
    axis.set_xlabel("balanced accuracy lost by shuffling")


def _square_root_scale(axis: Any, name: str, top: float) -> None:
    """Scores span decades, but a score may be 0."""
    getattr(axis, f"set_{name}scale")("function", functions=(lambda x: np.sqrt(np.abs(x)), np.square))
    ticks = [0, *(float(f"{top * share:.1g}") for share in (0.05, 0.25, 0.66))]
    getattr(axis, f"set_{name}ticks")(ticks, [f"{tick:g}" for tick in ticks])
    axis.set(**{f"{name}lim": (0, top)})


def _plot_pairs(
    axis: Any, tally: Tally, features: Sequence[Feature] | None, matrix: Array, signed: bool
) -> None:
    names = [tally.space.name(feature) for feature in features or tally.space.coordinates]
    # The diagonal is 1 by definition, and would drown the rest.
    shown = np.where(np.eye(len(matrix)), np.nan, matrix)
    limit = np.nanmax(np.abs(shown), initial=1e-3)
    image = axis.imshow(shown, cmap="RdBu_r" if signed else "Purples", vmin=-limit * signed, vmax=limit)
    ticks = [-limit, 0, limit] if signed else [0, limit]
    axis.figure.colorbar(image, ax=axis, shrink=0.8, ticks=ticks, format="%.2g")
    axis.set_xticks(range(len(names)), names, rotation=90, fontsize=8)
    axis.set_yticks(range(len(names)), names, fontsize=8)
