"""The bands and the quantum geometry of the representative sample."""

from typing import Any

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.lattice.lattice import Lattice, shortest_basis
from chernforge.models.model import Model
from chernforge.models.plane import plane
from chernforge.models.tight_binding import TightBinding
from chernforge.report.parts import Part, Rows, Section, figure
from chernforge.report.style import ACCENT, MUTED
from chernforge.report.words import point, with_unit
from chernforge.store.results import Results

PATH_POINTS = 160
BANDS_BESIDE = 6
GAMMA = "\u0393"


def plot_bands(axis: Any, model: Model, bands: range = range(0)) -> None:
    """The energies along a path through the corners of the zone, with those of `bands` coloured."""
    model = plane(model) if isinstance(model, TightBinding) else model
    names, corners = _path(model.lattice)
    ticks = np.append(0, np.linalg.norm(np.diff(corners, axis=0) @ model.lattice.reciprocal, axis=1).cumsum())
    steps = np.union1d(np.linspace(0, ticks[-1], PATH_POINTS), ticks)
    energies = model.energies(np.column_stack([np.interp(steps, ticks, part) for part in corners.T]))
    for band, levels in zip(_band_numbers(model, energies.shape[1]), energies.T, strict=True):
        # Of many bands, those around the gap above the chosen ones matter.
        if not bands or abs(band - bands[-1] - 0.5) < BANDS_BESIDE:
            axis.plot(steps, levels, color=ACCENT if band in bands or not bands else MUTED)
    axis.set_xticks(ticks, names)
    axis.set_xlim(0, ticks[-1])
    axis.grid(axis="x", alpha=0.4)
    axis.set_ylabel(with_unit("energy", model), parse_math=False)


def section(results: Results) -> Section | None:
    if (sample := results.representative) is None:
        return None
    place = f", at {point(sample['parameters'], results.parameters)}" if results.parameters else ""
    kind = "the best many-body gap" if "diagonalization" in sample else "a large gap"
    parts: list[Part] = [f"Sample {sample['sample']}{place}, stands for its class, in which it has {kind}."]
    rows = [
        (name.replace("_", " "), value)
        for name, value in sample["results"].items()
        if value not in (None, "")
    ]
    table = Rows(("Result", "Value"), rows, wide=False)
    try:
        model = results.model.set(**{name: sample["parameters"][name] for name in results.parameters})
        if isinstance(model, TightBinding):
            model = plane(model, results.study.get("topology", {}).get("plane"))
        bands = range(*sample["bands"])
        parts += [
            figure(plot_bands, model, bands, caption="The bands; those that are labelled are blue."),
            table,
        ]
    except InputError as error:
        parts.append(f"Not all of it can be drawn: {error}.")
    return Section("Bands and quantum geometry", parts)


def _band_numbers(model: Model, count: int) -> range:
    """The number of each band that `model.energies` lists; those of holes fall as the energy rises."""
    listed = getattr(model, "listed_bands", range(count))
    return listed[::-1] if getattr(model, "carriers", "") == "holes" else listed


def _path(lattice: Lattice) -> tuple[list[str], Array]:
    """Names and reduced momenta of a closed path along the edge of the first Brillouin zone."""
    first, second = shortest_basis(lattice.reciprocal) @ lattice.reciprocal
    overlap = first @ second / (first @ first)
    if abs(overlap) < 1e-6:
        names, points = ["X", "M", "Y"], [first / 2, (first + second) / 2, second / 2]
    else:
        second = second * np.sign(overlap)
        edges = np.array([[first, second], [first, first - second]])
        corners = np.linalg.solve(edges, (edges**2).sum(axis=2, keepdims=True) / 2)[..., 0]
        points = [corners[0], first / 2, corners[1]]
        is_hexagonal = np.allclose([abs(overlap), second @ second / (first @ first)], [0.5, 1], atol=1e-3)
        names = ["K", "M", "K\u2032"] if is_hexagonal else []
    reduced = np.array([[0, 0], *points, [0, 0]]) @ np.linalg.inv(lattice.reciprocal)
    return [GAMMA, *(names or [f"({x:.2f}, {y:.2f})" for x, y in reduced[1:-1] + 0.0]), GAMMA], reduced
