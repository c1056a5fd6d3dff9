"""The `clusters` command."""

from typing import Annotated

import typer

from chernforge.cli.common import JsonOption, SetOption, emit, open_model

LatticeArgument = Annotated[
    str, typer.Argument(metavar="MODEL", help="A model, or a lattice's name such as square or triangular.")
]


def clusters(
    source: LatticeArgument,
    sites: Annotated[int, typer.Option(help="The number of unit cells.")],
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the inequivalent clusters of one size, the roundest first."""
    from chernforge.lattice import chooser
    from chernforge.lattice.lattice import Lattice
    from chernforge.lattice.named import NAMED_LATTICES
    from chernforge.models.plane import plane
    from chernforge.models.tight_binding import TightBinding

    if source in NAMED_LATTICES and not assignments:
        lattice = Lattice(NAMED_LATTICES[source][0])
    else:
        model = open_model(source, assignments)
        lattice = (plane(model) if isinstance(model, TightBinding) else model).lattice
    choices = chooser.clusters(lattice, sites)
    rows = [
        (
            str(choice.cluster),
            round(choice.aspect_ratio, 3),
            round(choice.shortest_period, 3),
            choice.symmetry,
            {True: "yes", False: "no", None: None}[choice.holds_k],
            choice.m_points,
        )
        for choice in choices
    ]
    header = ("cluster", "aspect ratio", "shortest period", "symmetry", "holds K", "M points")
    listed = [{**vars(choice), "cluster": str(choice.cluster)} for choice in choices]
    emit({"sites": sites, "clusters": listed}, as_json, [header, *rows])
