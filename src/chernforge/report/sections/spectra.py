"""The many-body and entanglement spectra of the representative sample."""

from typing import Any

import numpy as np

from chernforge.plain import plain
from chernforge.report.parts import Part, Rows, Section, figure
from chernforge.report.style import ACCENT, INK, MUTED, WARM
from chernforge.store.results import Results

_DASHES = {"marker": "_", "linestyle": "", "markersize": 9, "markeredgewidth": 1.4}


def plot_spectrum(axis: Any, diagonalization: Any, unit: str = "") -> None:
    """The levels of each momentum sector; those below the gap are coloured."""
    found = _drawn(diagonalization)
    sectors = found["sectors"]
    where = np.concatenate([np.full(len(sector["energies"]), n) for n, sector in enumerate(sectors)])
    energies = np.concatenate([sector["energies"] for sector in sectors])
    energies -= energies.min()
    is_ground = energies <= (found["splitting"] or 0) * (1 + 1e-6) + 1e-9 * energies.max()
    axis.plot(where[~is_ground], energies[~is_ground], color=INK, **_DASHES)
    for sector, copies in zip(*np.unique(where[is_ground], return_counts=True), strict=True):
        levels = energies[is_ground & (where == sector)]
        axis.plot(np.full(copies, sector), levels, color=WARM, **_DASHES | {"markeredgewidth": 2.4})
        if copies > 1:
            place = {"xytext": (7, 0), "textcoords": "offset points", "va": "center"}
            axis.annotate(f"{copies} states", (sector, levels.max()), color=WARM, **place)
    if found["gap"] is not None:
        axis.axhspan(
            found["splitting"], found["splitting"] + found["gap"], color=WARM, alpha=0.08, linewidth=0
        )
        axis.set_title(f"gap {found['gap']:.3g}, splitting {found['splitting']:.3g}")
    axis.set_ylabel(f"energy above the ground state{f' ({unit})' if unit else ''}", parse_math=False)
    _number_sectors(axis)


def plot_entanglement(axis: Any, diagonalization: Any) -> None:
    """The particle entanglement spectrum, with the levels that the counting rule predicts coloured."""
    found = _drawn(diagonalization)["entanglement"]
    levels, momenta, count = (
        np.array(found["levels"], dtype=float),
        np.array(found["momenta"]),
        found["count"],
    )
    order = np.argsort(levels)
    where = np.unique(np.round(momenta, 6), axis=0, return_inverse=True)[1].ravel()[order]
    levels, count = levels[order], count or 0
    thin = _DASHES | {"markeredgewidth": 0.8}
    axis.plot(where[count:], levels[count:], color=MUTED, **thin)
    axis.plot(where[:count], levels[:count], color=ACCENT, **thin)
    if 0 < count < len(levels):
        axis.axhspan(levels[count - 1], levels[count], color=ACCENT, alpha=0.08, linewidth=0)
        axis.set_title(f"{count:,} levels below a gap of {levels[count] - levels[count - 1]:.3g}")
    axis.set_ylabel("entanglement energy \u03be")
    _number_sectors(axis)


def section(results: Results) -> Section | None:
    sample = results.representative
    if sample is None or "diagonalization" not in sample:
        return None
    found, labels = sample["diagonalization"], sample["results"]
    reason = f" ({labels['phase_reason']})" if labels.get("phase_reason") else ""
    caption = "The lowest levels at each total momentum. The lowest multiplet is orange."
    parts: list[Part] = [
        f"The phase of sample {sample['sample']} is {labels['phase']}{reason}.",
        figure(plot_spectrum, found, results.model.units.get("energy", ""), caption=caption),
    ]
    if found["entanglement"] is not None:
        kept = found["entanglement"]["kept"]
        caption = f"The entanglement spectrum of the ground states, with {kept} particles kept."
        parts.append(figure(plot_entanglement, found, caption=caption))
    if found["criteria"]:
        rows = [
            [criterion[key] for key in ("name", "passed", "margin", "detail")]
            for criterion in found["criteria"]
        ]
        parts.append(Rows(("Criterion", "Passed", "Margin", "Detail"), rows))
    return Section("Many-body spectra", parts)


def _drawn(diagonalization: Any) -> dict[str, Any]:
    """A `Diagonalization`, or its stored form, as plain values."""
    return diagonalization if isinstance(diagonalization, dict) else plain(diagonalization.drawn)


def _number_sectors(axis: Any) -> None:
    axis.set_xlabel("momentum sector")
    axis.xaxis.get_major_locator().set_params(integer=True)
