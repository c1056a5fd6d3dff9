"""What `ed` prints."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from chernforge.label.diagonalization import Diagonalization

Rows = Iterator[tuple[Any, ...]]
_OUTCOMES = {True: "passes", False: "fails", None: "is open"}


def summary(result: "Diagonalization", judged: bool) -> dict[str, Any]:
    names = ["particles", "topology", "interaction_scale", "accuracy", "sectors"]
    if judged:
        names += ["phase", "reason", "gap", "splitting", "entanglement_gap", "ordering_vector", "criteria"]
        names += ["entanglement"]
    if result.settings.hall:
        names += ["hall", "hall_reason"]
    return {"cluster": str(result.cluster)} | {name: getattr(result, name) for name in names}


def rows(result: "Diagonalization", judged: bool, evidence: dict[str, Any]) -> Rows:
    yield "momentum", "dimension  energies"
    for sector in result.sectors:
        energies = "  ".join(f"{energy:.10g}" for energy in sector.energies)
        yield _momentum(sector.momentum), f"{sector.dimension:<9}  {energies}"
    yield ()
    yield "largest residual", f"{max(sector.residuals.max(initial=0) for sector in result.sectors):.1e}"
    if result.topology:
        yield "band's Chern number", result.topology.chern
        if result.topology.direct_gap and result.interaction_scale:
            yield "band gap / interaction", f"{result.topology.direct_gap / result.interaction_scale:.3g}"
    if judged:
        yield from _verdict(result)
    for name, found in evidence.items():
        yield from _EVIDENCE[name](found) if name in _EVIDENCE else [(name, found)]


def _verdict(result: "Diagonalization") -> Rows:
    yield from ((name, getattr(result, name)) for name in ("gap", "splitting", "entanglement_gap"))
    for test in result.criteria:
        margin = "" if test.margin is None else f" by {abs(test.margin):.3g}"
        yield test.name, f"{_OUTCOMES[test.passed]}{margin}: {test.detail}"
    if result.settings.hall:
        yield "hall", f"{'withheld' if result.hall is None else f'{result.hall:.6g}'}: {result.hall_reason}"
    yield "phase", f"{result.phase}: {result.reason}"


def _flow(flow: Any) -> Rows:
    text = f"the lowest {flow.energies.shape[1]} levels over {flow.twists[-1]:g} turn(s)"
    if flow.energies.shape[1] > flow.degeneracy:
        least = (flow.energies[:, flow.degeneracy] - flow.energies[:, flow.degeneracy - 1]).min()
        text += f"; the least gap above {flow.degeneracy} state(s) is {least:.4g}"
    yield "spectral_flow", text


def _occupation(field: Any) -> Rows:
    for flavour, values in enumerate(field.values.T):
        name = f"occupation of flavour {flavour}" if field.values.shape[1] > 1 else "occupation"
        yield name, f"from {values.min():.4g} to {values.max():.4g}, {values.sum():.6g} in all"


def _structure_factor(field: Any) -> Rows:
    peak = field.values.argmax()
    yield "structure_factor", f"highest at {_momentum(field.reduced[peak])}, with {field.values[peak]:.4g}"


def _pair_correlation(field: Any) -> Rows:
    yield "pair_correlation", f"from {field.values.min():z.4f} to {field.values.max():.4f}"


def _quasiholes(found: Any) -> Rows:
    states = f"the {found.principle} rule gives {found.count} states of {found.particles} particles"
    yield (
        "quasiholes",
        f"{states}; the gap above them is {found.gap:.4g} and their spread {found.splitting:.4g}",
    )


def _finite_size(sizes: Any) -> Rows:
    for row in sizes.clusters:
        numbers = ((name, getattr(row, name)) for name in ("gap", "splitting", "hall"))
        parts = [f"{name} {value:.4g}" for name, value in numbers if value is not None]
        yield f"on {row.cluster}", ", ".join([row.phase, *parts])
    yield "over the clusters", f"{sizes.phase}: {sizes.reason}"


def _withheld(reasons: dict[str, str]) -> Rows:
    yield from ((name, f"withheld: {reason}") for name, reason in reasons.items())


def _momentum(momentum: Any) -> str:
    from chernforge.manybody.criteria import momentum_text

    return momentum_text(momentum)


_EVIDENCE = {
    "spectral_flow": _flow,
    "occupation": _occupation,
    "structure_factor": _structure_factor,
    "pair_correlation": _pair_correlation,
    "quasiholes": _quasiholes,
    "finite_size": _finite_size,
    "withheld": _withheld,
}
