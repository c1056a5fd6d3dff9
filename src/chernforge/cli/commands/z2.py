"""The `z2` command."""

from chernforge.cli.common import JsonOption, ModelArgument, PlaneOption, SetOption, open_model
from chernforge.cli.invariants import OccupiedOption, emit_invariant


def z2(
    model: ModelArgument,
    occupied: OccupiedOption = None,
    plane: PlaneOption = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """The Z2 invariant of the filled bands, and how well time reversal holds."""
    from chernforge.label import topology

    opened = open_model(model, assignments)
    emit_invariant(topology.z2(opened, occupied, plane=plane), opened, occupied, None, plane, as_json)
