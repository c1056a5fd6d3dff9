"""The `z2` command."""

from chernforge.cli.commands.chern import OccupiedOption, PlaneOption, rounded_rows
from chernforge.cli.common import JsonOption, ModelArgument, SetOption, emit, open_model


def z2(
    model: ModelArgument,
    occupied: OccupiedOption = None,
    plane: PlaneOption = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """The Z2 invariant of the filled bands, and how well time reversal holds."""
    from chernforge.label import topology

    found = topology.z2(open_model(model, assignments), occupied, plane=plane)
    emit(vars(found), as_json, rounded_rows(found))
