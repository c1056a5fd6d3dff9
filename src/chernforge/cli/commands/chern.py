"""The `chern` command."""

from typing import Annotated

import typer

from chernforge.cli.common import JsonOption, ModelArgument, SetOption, emit, open_model

OccupiedOption = Annotated[
    int | None, typer.Option(min=1, help="How many bands are filled. Default: the lower half.")
]
PlaneOption = Annotated[
    str | None, typer.Option(metavar="k3=0", help="The plane of a 3D model's zone, in reduced momenta.")
]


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

    found = topology(open_model(model, assignments), occupied, band=band, plane=plane)
    emit(vars(found), as_json, rounded_rows(found))


def rounded_rows(found: object) -> list[tuple[str, object]]:
    """A result's fields, without the digits that refinement leaves open."""
    fields = vars(found).items()
    return [
        (name, f"{value:.4g}" if isinstance(value, float) else value) for name, value in fields if value != ""
    ]
