"""The `chern` command."""

from typing import Annotated

import typer

from chernforge.cli.common import JsonOption, ModelArgument, PlaneOption, SetOption, open_model
from chernforge.cli.invariants import OccupiedOption, emit_invariant


def chern(
    model: ModelArgument,
    occupied: OccupiedOption = None,
    band: Annotated[
        int | None, typer.Option(help="One band, counted from 0. A continuum model takes its usual band.")
    ] = None,
    plane: PlaneOption = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """The Chern number of the filled bands, proved or withheld, with their gaps."""
    from chernforge.label.topology import topology

    opened = open_model(model, assignments)
    emit_invariant(topology(opened, occupied, band=band, plane=plane), opened, occupied, band, plane, as_json)
