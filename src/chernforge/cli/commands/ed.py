"""chernforge ed"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chernforge.cli.common import JsonOption, ModelArgument, SetOption, ThreadsOption, emit, open_model

if TYPE_CHECKING:
    from chernforge.label.diagonalization import Diagonalization


def ed(
    model: ModelArgument,
    cluster: Annotated[str, typer.Option(help="Two sizes (4x6), or two rows of a supercell (4,1,-1,5).")],
    particles: Annotated[int, typer.Option(help="How many particles the band holds.")],
    levels: Annotated[int, typer.Option(help="How many levels to list in each sector.")] = 3,
    flat: Annotated[bool, typer.Option("--flat", help="Drop the band's dispersion.")] = False,
    band: Annotated[list[int] | None, typer.Option(help="The band, from 0; repeat it for several.")] = None,
    sector: Annotated[
        list[str] | None,
        typer.Option(help="Only this total momentum (0,1/3), without a verdict; repeatable."),
    ] = None,
    kept: Annotated[int | None, typer.Option(help="Particles kept in the entanglement spectrum.")] = None,
    assignments: SetOption = None,
    threads: ThreadsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Diagonalize particles in a band, and judge their phase."""
    from chernforge.label.diagonalization import diagonalize

    result = diagonalize(
        open_model(model, assignments),
        cluster,
        particles,
        sectors=sector or (),
        threads=threads,
        levels=levels,
        flat=flat,
        band=band[0] if band and len(band) == 1 else band,
        kept=kept,
    )
    judged = not sector
    emit(_summary(result, judged), as_json, _rows(result, judged))


def _summary(result: "Diagonalization", judged: bool) -> dict[str, Any]:
    names = ["particles", "topology", "interaction_scale", "accuracy", "sectors"]
    if judged:
        names += ["phase", "reason", "gap", "splitting", "entanglement_gap", "ordering_vector", "criteria"]
        names += ["entanglement"]
    return {"cluster": str(result.cluster)} | {name: getattr(result, name) for name in names}


def _rows(result: "Diagonalization", judged: bool) -> Iterator[tuple[Any, ...]]:
    from chernforge.manybody.criteria import momentum_text

    yield "momentum", "dimension  energies"
    for sector in result.sectors:
        energies = "  ".join(f"{energy:.10g}" for energy in sector.energies)
        yield momentum_text(sector.momentum), f"{sector.dimension:<9}  {energies}"
    yield ()
    yield "largest residual", f"{max(sector.residuals.max(initial=0) for sector in result.sectors):.1e}"
    if result.topology:
        yield "band's Chern number", result.topology.chern
        if result.topology.direct_gap and result.interaction_scale:
            yield "band gap / interaction", f"{result.topology.direct_gap / result.interaction_scale:.3g}"
    if judged:
        yield from ((name, getattr(result, name)) for name in ("gap", "splitting", "entanglement_gap"))
        for test in result.criteria:
            outcome = {True: "passes", False: "fails", None: "is open"}[test.passed]
            margin = "" if test.margin is None else f" by {abs(test.margin):.3g}"
            yield test.name, f"{outcome}{margin}: {test.detail}"
        yield "phase", f"{result.phase}: {result.reason}"
