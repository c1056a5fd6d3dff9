"""The `models` command."""

import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

from chernforge.cli.common import JsonOption, emit

if TYPE_CHECKING:
    from chernforge.models.catalogue import Entry


def models(
    name: Annotated[str | None, typer.Argument(help="One model; by default all.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the catalogue, with parameters and units."""
    from chernforge.models.catalogue import entries, entry
    from chernforge.models.parameters import write_values

    listed = entries() if name is None else [entry(name)]
    if as_json:
        emit(
            {"models": [vars(one) | {"parameters": write_values(one.parameters)} for one in listed]}, as_json
        )
    else:
        print("\n\n".join(map(_described, listed)))


def _described(entry: "Entry") -> str:
    values = {**entry.structure, **entry.parameters}
    # Lines break only between parameters.
    parameters = [
        f"{key} = {value:.6g} {entry.units.get(key, '')}".strip().replace(" ", "\0")
        for key, value in values.items()
    ]
    energy = f" Energies are in {entry.units['energy']}." if "energy" in entry.units else ""
    lines = [entry.description + energy, ",  ".join(parameters)]
    filled = [
        textwrap.fill(line, 100, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False)
        for line in lines
    ]
    return "\n".join([entry.name, *filled]).replace("\0", " ")
