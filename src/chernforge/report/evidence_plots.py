"""Plots of the evidence. Each takes an axis and a result of `label.evidence`, or its stored form."""

from typing import Any

import numpy as np

from chernforge.plain import plain
from chernforge.report.style import ACCENT, CYCLE, INK, MUTED, WARM, class_colour

_DASHES = {"marker": "_", "linestyle": "", "markersize": 9, "markeredgewidth": 1.2}


def plot_spectral_flow(axis: Any, flow: Any, unit: str = "") -> None:
    """The lowest levels against the twist. The sectors of the ground states each have a colour."""
    found = plain(flow)
    energies, momenta = np.array(found["energies"]), np.array(found["momenta"])
    energies -= energies.min()
    twists = np.broadcast_to(np.array(found["twists"])[:, None], energies.shape)
    is_ground = np.arange(energies.shape[1]) < found["degeneracy"]
    axis.plot(twists[:, ~is_ground], energies[:, ~is_ground], ".", color=MUTED, markersize=4)
    for n, momentum in enumerate(np.unique(momenta[0, is_ground], axis=0)):
        own = np.isclose(momenta, momentum).all(axis=2) & is_ground
        levels = np.sort(np.where(own, energies, np.nan), axis=1)
        axis.plot(twists, levels, ".-", color=CYCLE[n % len(CYCLE)], markersize=4, linewidth=1)
    axis.set_xlabel(f"twist around period {found['period'] + 1} (turns)")
    _label_energy(axis, "energy", unit)


def plot_occupation(axis: Any, occupation: Any) -> None:
    """n(k) in the first zone, summed over the flavours."""
    found = plain(occupation)
    values = np.sum(found["values"], axis=1)
    _dots(axis, found["points"], values, "n(k)", ("kx", "ky"), vmin=0, vmax=max(1, values.max()))


def plot_structure_factor(axis: Any, factor: Any) -> None:
    found = plain(factor)
    _dots(axis, found["points"], found["values"], "S(q)", ("qx", "qy"), vmin=0)


def plot_pair_correlation(axis: Any, correlation: Any) -> None:
    found = plain(correlation)
    _dots(axis, found["points"], found["values"], "g(r)", ("x", "y"), vmin=0)


def plot_quasiholes(axis: Any, quasiholes: Any, unit: str = "") -> None:
    """The levels of each sector, with those that the Pauli principle counts coloured."""
    found = plain(quasiholes)
    lowest = min(energy for sector in found["sectors"] for energy in sector["energies"])
    for n, (sector, count) in enumerate(zip(found["sectors"], found["counts"], strict=True)):
        parts = np.split(np.array(sector["energies"]) - lowest, [count])
        for levels, colour in zip(parts, (WARM, INK), strict=True):
            axis.plot(np.full(len(levels), n), levels, color=colour, **_DASHES)
    axis.set_title(
        f"{found['particles']} particles: {found['count']:,} states by the {found['principle']} rule"
    )
    axis.set_xlabel("momentum sector")
    axis.xaxis.get_major_locator().set_params(integer=True)
    _label_energy(axis, "energy", unit)


def plot_finite_size(axis: Any, finite_size: Any, unit: str = "") -> None:
    """The gap, coloured by the verdict, and the splitting against the inverse size."""
    rows = [row for row in plain(finite_size)["clusters"] if row["gap"] is not None]
    inverse = [1 / row["sites"] for row in rows]
    axis.plot(inverse, [row["gap"] for row in rows], color=ACCENT, linewidth=1, label="gap")
    axis.plot(inverse, [row["splitting"] for row in rows], "s--", color=MUTED, linewidth=1, label="splitting")
    for x, row in zip(inverse, rows, strict=True):
        axis.plot(x, row["gap"], "o", color=class_colour(row["phase"]), markersize=8)
        axis.annotate(row["cluster"], (x, row["gap"]), xytext=(0, 8), textcoords="offset points", ha="center")
    axis.update_datalim([(0, 0)])
    axis.margins(y=0.12)
    axis.set(xlim=(0, 1.1 * max(inverse, default=1)), xlabel="1 / sites")
    axis.legend()
    _label_energy(axis, "energy", unit)


def _dots(axis: Any, points: Any, values: Any, label: str, names: tuple[str, str], **limits: float) -> None:
    """One dot for each point, sized so that the dots nearly fill a plot of the report's size."""
    x, y = np.transpose(points)
    dots = axis.scatter(x, y, c=values, s=min(14_000 / len(x), 350), cmap="viridis", linewidths=0, **limits)
    axis.set(xlabel=names[0], ylabel=names[1])
    reach = np.hypot(x, y).max() * (1 + 1.2 / np.sqrt(len(x))) or 1.0
    axis.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    axis.figure.colorbar(dots, ax=axis, label=label)


def _label_energy(axis: Any, text: str, unit: str) -> None:
    axis.set_ylabel(f"{text} ({unit})" if unit else text, parse_math=False)
