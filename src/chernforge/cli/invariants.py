"""The options and the output that `chern` and `z2` share."""

from typing import TYPE_CHECKING, Annotated

import typer

from chernforge.cli.common import emit

if TYPE_CHECKING:
    from chernforge.models.model import Model

OccupiedOption = Annotated[
    int | None, typer.Option(min=1, help="How many bands are filled. Default: the lower half.")
]


def emit_invariant(
    found: object, model: "Model", occupied: int | None, band: int | None, plane: str | None, as_json: bool
) -> None:
    """Print a result with the bands and the plane that it is for, since both have defaults."""
    from chernforge.bands.invariants.selection import chosen_bands
    from chernforge.models.plane import DEFAULT_PLANE
    from chernforge.models.tight_binding import TightBinding

    result = dict(vars(found))
    if band is not None:
        result["band"] = band
    elif isinstance(model, TightBinding):
        result["occupied"] = len(chosen_bands(model, occupied, None))
    if model.lattice.dimension == 3:
        result["plane"] = plane or DEFAULT_PLANE
    # Refinement leaves the later digits open.
    rounded = {name: f"{value:.4g}" if isinstance(value, float) else value for name, value in result.items()}
    emit(result if as_json else rounded, as_json)
