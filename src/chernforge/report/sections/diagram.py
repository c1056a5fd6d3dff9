"""Where in the space of parameters each class lies."""

from typing import Any

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError, unknown_name
from chernforge.report.features import View, view
from chernforge.report.parts import Part, Section, figure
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


def section(results: Results) -> Section | None:
    parts: list[Part] = []
    blocks = results.plan.ranges
    for block, held in enumerate(blocks[:MOST_BLOCKS]):
        shown = view(results, block)
        if not shown.features:
            continue
        count = len(next(iter(shown.features.values())))
        scope = f" in block {block + 1}" * (len(blocks) > 1) + f", for {counted(count)} of them" * (
            count < len(held)
        )
        hidden = " These two axes best separate the classes; the others vary too." * (len(shown.features) > 2)
        has_gaps = np.isfinite(shown.results.get("gap", np.nan)).any()
        columns = [name for name in SUBJECTS if name in shown.results]
        if has_gaps and len(shown.features) == 1:
            columns.remove("phase")
        size = (10.6, 3.7) if len(columns) + has_gaps == len(blocks) == 1 else (5.2, 3.9)
        if len(shown.features) > 1:
            size = (5.2, 4.2)
        for column in columns:
            caption = f"{SUBJECTS[column]}{scope}.{hidden}"
            across = shown.telling(column, 2)
            parts.append(figure(_draw_classes, results, shown, column, across, caption=caption, size=size))
        if has_gaps:
            caption = (
                f"The gap above the ground states{scope}. A phase needs a gap larger than their splitting."
            )
            parts.append(figure(_draw_gaps, results, shown, None, caption=caption, size=size))
    if parts and len(blocks) > MOST_BLOCKS:
        parts.append(f"These are the first {MOST_BLOCKS} of {len(blocks)} blocks.")
    return Section("Phase diagram", parts) if parts else None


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
        solved = np.isfinite(gap)
        x = shown.features[names[0]][solved]
        labels, classes = View({}, {"phase": shown.results["phase"][solved]}, None).classes("phase")
        crosses = axis.plot(x, splitting[solved], "x", color=MUTED, markersize=4, label="splitting")
        _scatter(axis, x, gap[solved], labels, classes)
        _legend(axis, labels, "phase", crosses)
        axis.set_ylabel(title)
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
