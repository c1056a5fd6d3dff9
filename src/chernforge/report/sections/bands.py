"""The bands and the quantum geometry of the representative sample."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.geometry import QuantumGeometry, quantum_geometry
from chernforge.errors import InputError
from chernforge.lattice.lattice import Lattice, shortest_basis
from chernforge.models.continuum import Continuum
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
    model = _flattened(model)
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


def plot_curvature(axis: Any, geometry: QuantumGeometry) -> None:
    """The Berry curvature over the first zone, from `quantum_geometry` on a mesh."""
    values = geometry.curvature * 2 * np.pi / geometry.lattice.area
    # The floor keeps rounding errors from looking like structure.
    limit = max(np.abs(values).max(), 1e-3)
    _map(axis, geometry.lattice, values, "Berry curvature", cmap="RdBu_r", vmin=-limit, vmax=limit)


def plot_metric(axis: Any, geometry: QuantumGeometry) -> None:
    """The trace of the quantum metric over the first zone, from `quantum_geometry` on a mesh."""
    values = geometry.trace * 2 * np.pi / geometry.lattice.area
    _map(axis, geometry.lattice, values, "trace of the metric", cmap="viridis", vmin=0)


def section(results: Results) -> Section | None:
    if (sample := results.representative) is None:
        return None
    place = f", at {point(sample['parameters'], results.parameters)}" if results.parameters else ""
    parts: list[Part] = [f"These belong to sample {sample['sample']}{place}."]
    if results.study.get("manybody", {}).get("hartree_fock") is not None:
        parts.append("They are the bare bands, before Hartree-Fock.")
    try:
        for part in _parts(results, sample):
            parts.append(part)
    except InputError as error:
        parts.append(f"The rest cannot be drawn: {error}.")
    return Section("Bands and quantum geometry", parts)


def labelled_plane(results: Results) -> str | None:
    """The plane of the zone that the study labels, where it is not the default one."""
    return {**results.study.get("topology", {}), **results.study.get("manybody", {})}.get("plane")


def _parts(results: Results, sample: dict[str, Any]) -> Iterator[Part]:
    model = results.model.set(**{name: sample["parameters"][name] for name in results.parameters})
    model, bands = _flattened(model, labelled_plane(results)), range(*sample["bands"])
    yield figure(plot_bands, model, bands, caption="The bands; those that the study labels are blue.")
    rows = [(name.replace("_", " "), x) for name, x in sample["results"].items() if x not in (None, "")]
    yield Rows(("Result", "Value"), rows, wide=False)
    if isinstance(model, TightBinding | Continuum):
        is_cheap = isinstance(model, TightBinding) and len(model.orbitals) <= 12
        geometry = quantum_geometry(model, bands, mesh=48 if is_cheap else 18)
        caption = "The Berry curvature, in units of the uniform one of C = 1, so that its mean is C."
        yield figure(plot_curvature, geometry, caption=caption)
        caption = (
            f"The trace of the quantum metric, in the same units. Its mean on this mesh is "
            f"{geometry.metric_integral:.3g}; that of an ideal band is |C|."
        )
        yield figure(plot_metric, geometry, caption=caption)


def _flattened(model: Model, where: str | None = None) -> Model:
    return plane(model, where) if isinstance(model, TightBinding) else model


def _map(axis: Any, lattice: Lattice, values: Array, label: str, **colours: Any) -> None:
    from matplotlib.patches import Polygon

    mesh, corners = len(values), _zone(lattice)
    reach = 2 * mesh // 3 + 1
    steps = np.moveaxis(np.mgrid[-reach : reach + 1, -reach : reach + 1], 0, -1) @ shortest_basis(
        lattice.reciprocal
    )
    kx, ky = np.moveaxis(steps @ lattice.reciprocal / mesh, -1, 0)
    image = axis.pcolormesh(kx, ky, values[*np.moveaxis(steps % mesh, -1, 0)], shading="gouraud", **colours)
    image.set_clip_path(axis.add_patch(Polygon(corners, fill=False, edgecolor=MUTED, linewidth=0.8)))
    width, height = 1.02 * corners.max(axis=0)
    axis.set(xlim=(-width, width), ylim=(-height, height), aspect="equal", xlabel="kx", ylabel="ky")
    axis.figure.colorbar(image, ax=axis, label=label)


def _band_numbers(model: Model, count: int) -> range:
    """The number of each band that `model.energies` lists; those of holes fall as the energy rises."""
    if not isinstance(model, Continuum):
        return range(count)
    return model.listed_bands[::-1] if model.carriers == "holes" else model.listed_bands


def _zone(lattice: Lattice) -> Array:
    """The six Cartesian corners of the first Brillouin zone in order; a rectangle has two of them twice."""
    first, second = shortest_basis(lattice.reciprocal) @ lattice.reciprocal
    second = second if first @ second >= 0 else -second
    normals = np.array([first - second, first, second, second - first, -first, -second])
    edges = np.stack([normals, np.roll(normals, -1, axis=0)], axis=1)
    return np.linalg.solve(edges, (edges**2).sum(axis=2, keepdims=True) / 2)[..., 0]


def _path(lattice: Lattice) -> tuple[list[str], Array]:
    """Names and reduced momenta of a closed path along the edge of the first Brillouin zone."""
    corners = _zone(lattice)
    sides = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1)
    middles = (corners + np.roll(corners, 1, axis=0)) / 2
    if sides.min() < 1e-3 * sides.max():
        names, points = ["X", "M", "Y"], [middles[1], corners[1], middles[2]]
    else:
        names = ["K", "M", "K\u2032"] if np.ptp(sides) < 1e-3 * sides.max() else []
        points = [corners[0], middles[1], corners[1]]
    reduced = np.array([[0, 0], *points, [0, 0]]) @ np.linalg.inv(lattice.reciprocal)
    return [GAMMA, *(names or [f"({x:z.2f}, {y:z.2f})" for x, y in reduced[1:-1]]), GAMMA], reduced
