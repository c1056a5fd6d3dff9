"""Where in the space of parameters each class lies."""

from typing import Any

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError, unknown_name
from chernforge.report.features import View, view
from chernforge.report.parts import HALF_ROW, WHOLE_ROW, Part, Picture, Section, figure
from chernforge.report.style import MUTED, class_colour, class_name
from chernforge.report.words import counted, with_unit
from chernforge.store.results import Results, Source, opened

MOST_BLOCKS = 6
SUBJECTS = {"phase": "The many-body phase", "z2": "The Z2 invariant", "chern": "The Chern number"}


def plot_phase_diagram(
    axis: Any, study: Source, column: str | None = None, *, block: int = 0, across: tuple[str, ...] = ()
) -> None:
    """The classes of the result `column` in one block of the stored `study`.

    `across` names one or two axes, such as ("m", "Re t1"); by default those that best separate the classes.
    """
    results = opened(study)
    shown = view(results, block)
    column = column or next(name for name in SUBJECTS if name in shown.results)
    _draw_classes(axis, results, shown, column, _checked(shown, across or shown.telling(column, 2)))


def plot_gaps(axis: Any, study: Source, *, block: int = 0, across: str | None = None) -> None:
    """The many-body gap in one block of the stored `study`: a map on a grid, else against one parameter."""
    results = opened(study)
    _draw_gaps(axis, results, view(results, block), across)


def plot_profile(
    axis: Any, study: Source, column: str = "chern", *, block: int = 0, across: str | None = None
) -> None:
    """The share of each class of the result `column` along one axis, in one block of the stored `study`."""
    results = opened(study)
    _draw_profile(axis, results, view(results, block), column, across)


def section(results: Results) -> Section | None:
    parts: list[Part] = []
    blocks = results.plan.ranges
    for block, held in enumerate(blocks[:MOST_BLOCKS]):
        if (shown := view(results, block)).features:
            scope = f" in block {block + 1}" if len(blocks) > 1 else ""
            if (count := len(next(iter(shown.features.values())))) < len(held):
                scope += f", for {count:,} of the {counted(len(held))}"
            parts += _pictures(results, shown, scope)
    if parts and len(blocks) > MOST_BLOCKS:
        parts.append(f"These are the first {MOST_BLOCKS} of {len(blocks)} blocks.")
    return Section("Phase diagram", parts) if parts else None


def _pictures(results: Results, shown: View, scope: str) -> list[Picture]:
    is_line = len(shown.features) == 1
    has_gaps = np.isfinite(shown.results.get("gap", np.nan)).any()
    # Along a line, the colours of the gaps already show the phase.
    columns = [n for n in SUBJECTS if n in shown.results and not (n == "phase" and is_line and has_gaps)]
    hidden = " These two axes best separate the classes; others vary too." if len(shown.features) > 2 else ""
    plots: list[tuple[Any, ...]] = [
        (f"{SUBJECTS[column]}{scope}.{hidden}", _draw_classes, column, shown.telling(column, 2))
        for column in columns
    ]
    if has_gaps:
        caption = f"The gap above the ground states{scope}. A phase needs it larger than their splitting."
        plots.append((caption, _draw_gaps, None))
    if len(plots) % 2 and not is_line:
        caption = "The share of each class along the one axis that tells the most about it."
        plots.append((caption, _draw_profile, columns[-1], None))
    size = (HALF_ROW, 4.0) if len(plots) > 1 else (WHOLE_ROW, 3.7 if has_gaps else 2.4)
    return [figure(draw, results, shown, *rest, caption=caption, size=size) for caption, draw, *rest in plots]


def _checked(shown: View, across: tuple[str, ...]) -> tuple[str, ...]:
    if not shown.features:
        raise InputError("nothing varies in this block, so it has no diagram")
    for name in set(across) - shown.features.keys():
        raise unknown_name("axis", name, shown.features)
    return across


def _draw_classes(axis: Any, results: Results, shown: View, column: str, across: tuple[str, ...]) -> None:
    from matplotlib.colors import ListedColormap

    labels, classes = shown.classes(column)
    x, *others = (shown.features[name] for name in across)
    if others and shown.mesh:
        colours = ListedColormap([class_colour(label) for label in labels])
        axis.pcolormesh(*_cells(shown, across, classes), cmap=colours, vmin=-0.5, vmax=len(labels) - 0.5)
    else:
        _scatter(axis, x, others[0] if others else classes, labels, classes)
    if others:
        _legend(axis, labels, column)
    else:
        axis.set_yticks(range(len(labels)), [class_name(label, column) for label in labels])
        axis.set_ylim(-0.5, len(labels) - 0.5)
    _label_axes(axis, results, across)


def _draw_gaps(axis: Any, results: Results, shown: View, across: str | None) -> None:
    gap, splitting = shown.results["gap"], shown.results["splitting"]
    title = with_unit("many-body gap", results.model)
    if shown.mesh and across is None:
        names = tuple(shown.features)
        axis.figure.colorbar(
            axis.pcolormesh(*_cells(shown, names, gap), cmap="viridis"), ax=axis, label=title
        )
    else:
        names = _checked(shown, shown.telling("phase", 1) if across is None else (across,))
        solved = shown.results["phase"] != "skipped"
        x = shown.features[names[0]][solved]
        labels, classes = View({}, {"phase": shown.results["phase"][solved]}, None).classes("phase")
        crosses = axis.plot(x, splitting[solved], "x", color=MUTED, markersize=4, label="splitting")
        # An undetermined sample that has no gap is marked on the axis.
        _scatter(axis, x, np.nan_to_num(gap[solved]), labels, classes)
        _legend(axis, labels, "phase", crosses)
        axis.set_ylabel(title)
    _label_axes(axis, results, names)


def _draw_profile(axis: Any, results: Results, shown: View, column: str, across: str | None) -> None:
    names = _checked(shown, shown.telling(column, 1) if across is None else (across,))
    x, (labels, classes) = shown.features[names[0]], shown.classes(column)
    # Bins of equal weight are never empty, and keep the points of a grid's line together.
    bins = int(np.clip(len(x) // 200, 4, 30))
    edges = np.unique(np.quantile(x, np.linspace(0, 1, bins + 1), method="nearest"))
    counts = np.array([np.histogram(x[classes == index], edges)[0] for index in range(len(labels))])
    tops = 100 * counts.cumsum(axis=0) / counts.sum(axis=0)
    for label, top in zip(labels[::-1], tops[::-1], strict=True):
        axis.stairs(top, edges, fill=True, color=class_colour(label))
    axis.set(xlim=edges[[0, -1]], ylim=(0, 100), ylabel="share (%)")
    _legend(axis, labels, column)
    _label_axes(axis, results, names)


def _cells(shown: View, across: tuple[str, ...], values: Array) -> tuple[Array, Array, Array]:
    """The ascending axes of a grid, in whichever order they were listed, and `values` on them."""
    (x, columns), (y, rows) = (np.unique(shown.features[name], return_inverse=True) for name in across)
    cells = np.empty((len(y), len(x)))
    cells[rows, columns] = values
    return x, y, cells


def _scatter(axis: Any, x: Array, y: Array, labels: list[Any], classes: Array) -> None:
    """Rare classes go on top, and larger, so that they are not lost."""
    counts = np.bincount(classes)
    for index in np.argsort(-counts):
        size = np.clip(70 / (counts[index] * len(x)) ** 0.2, 2.4, 6.5)
        rows = classes == index
        axis.plot(
            x[rows], y[rows], "o", color=class_colour(labels[index]), markersize=size, markeredgewidth=0
        )


def _legend(axis: Any, labels: list[Any], column: str, extra: Any = ()) -> None:
    from matplotlib.lines import Line2D

    handles = [
        Line2D([], [], marker="o", linestyle="", color=class_colour(label), label=class_name(label, column))
        for label in labels
    ]
    options = {"handletextpad": 0.1, "columnspacing": 0.9, "borderaxespad": 0.2}
    axis.legend(handles=[*handles, *extra], loc="lower center", bbox_to_anchor=(0.5, 1), ncols=5, **options)


def _label_axes(axis: Any, results: Results, across: tuple[str, ...]) -> None:
    for name, set_label in zip(across, (axis.set_xlabel, axis.set_ylabel), strict=False):
        set_label(with_unit(name, results.model, name.split()[-1]), parse_math=False)
