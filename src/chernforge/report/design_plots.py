"""The plots of a design: each a function of a Matplotlib axis and the climbs of a `Design`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from chernforge.manybody.criteria import LEAST_ENTANGLEMENT_GAP
from chernforge.plain import plain
from chernforge.report.style import CYCLE, INK, MUTED


def plot_path(axis: Any, climbs: Sequence[Any], unit: str = "") -> None:
    """The objective at each accepted point of each climb. A gap is negative while another level intrudes."""
    shown = _shown(climbs)
    for climb in shown:
        if climb["clusters"]:
            climb["score"] = np.array(climb["gap"], dtype=float) - np.array(climb["splitting"], dtype=float)
    _plot_reading(axis, shown, "score")
    # A start far from the phase would squeeze the part that matters.
    bottom, top = axis.dataLim.intervaly
    if bottom < -3 * top < 0:
        axis.set_ylim(-3 * top, 1.2 * top)
    is_phase = any(climb["clusters"] for climb in shown)
    label = "gap less splitting" + (f" ({unit})" if unit else "")
    axis.set_ylabel(label if is_phase else "objective", parse_math=False)
    axis.legend(loc="lower right")


def plot_entanglement_path(axis: Any, climbs: Sequence[Any]) -> None:
    """The entanglement gap at the target's count along each climb, and the least that a label needs."""
    _plot_reading(axis, _shown(climbs), "entanglement_gap")
    axis.axhline(LEAST_ENTANGLEMENT_GAP, color=MUTED, linestyle=":")
    axis.set_ylabel("entanglement gap")
    axis.set_ylim(bottom=0)


def plot_isolation_path(axis: Any, climbs: Sequence[Any], least: float) -> None:
    """The band gap over the spectral width along each climb, and the `least` that is allowed."""
    _plot_reading(axis, _shown(climbs), "isolation")
    axis.axhline(least, color=MUTED, linestyle=":")
    axis.set_ylabel("band gap / spectral width")
    axis.set_ylim(bottom=0)


def _shown(climbs: Sequence[Any]) -> list[dict[str, Any]]:
    """The climbs of the target itself: neither single ratings nor the search for an ideal start."""
    own = [climb for climb in plain(list(climbs)) if climb["clusters"]] or plain(list(climbs))
    return [climb for climb in own if climb["evaluations"] > 1] or own


def _plot_reading(axis: Any, climbs: Sequence[Mapping[str, Any]], key: str) -> None:
    for n, climb in enumerate(climbs):
        is_scout = climb["name"].startswith("from ")
        place = f", on {' and '.join(climb['clusters'])}" if climb["clusters"] else ""
        axis.plot(
            climb["step"],
            np.array(climb[key], dtype=float),
            marker=".",
            color=CYCLE[n % len(CYCLE)] if is_scout or climb is not climbs[-1] else INK,
            linewidth=1.1 if is_scout else 2.0,
            label=climb["name"] + place if n < len(CYCLE) or not is_scout else None,
        )
    axis.set_xlabel("evaluation")
    axis.locator_params(axis="x", integer=True)
