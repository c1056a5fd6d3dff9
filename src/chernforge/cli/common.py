"""The arguments and the output that commands share."""

import json
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chernforge.errors import InputError
from chernforge.plain import plain

if TYPE_CHECKING:
    from chernforge.models.model import Model

INTERRUPTED = 130
"""The exit status after Ctrl-C."""


class Device(StrEnum):
    cpu = "cpu"
    cuda = "cuda"


ModelArgument = Annotated[
    str, typer.Argument(metavar="MODEL", help="A catalogue name, a model file or a Wannier90 file.")
]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Override a parameter; repeatable.")
]
PlaneOption = Annotated[
    str | None, typer.Option(metavar="k3=0", help="The plane of a 3D model's zone, in reduced momenta.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of a table.")]
ThreadsOption = Annotated[int | None, typer.Option(min=1, help="Default: the cores this process may use.")]
DeviceOption = Annotated[Device, typer.Option(help="Where the kernels run.")]


def open_model(source: str, assignments: Sequence[str] | None) -> "Model":
    from chernforge.formats.open import model

    return model(source, **assigned("--set", assignments))


def assigned(option: str, assignments: Sequence[str] | None) -> dict[str, str]:
    """The values of an `option` that takes NAME=VALUE, by name."""
    values = {}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"{option} takes NAME=VALUE, got {assignment!r}")
        values[name.strip()] = value
    return values


def emit(result: Mapping[str, Any], as_json: bool, rows: Iterable[Sequence[Any]] | None = None) -> None:
    """Print `result` as JSON, or else `rows` (by default its items) as aligned columns."""
    if as_json:
        print(json.dumps(plain(result), allow_nan=False))
    else:
        print_table([item for item in result.items() if item[1] != ""] if rows is None else rows)


def print_table(rows: Iterable[Sequence[Any]]) -> None:
    cells = [[_cell(value) for value in plain(row)] for row in rows]
    widths = [
        max(len(row[n]) for row in cells if len(row) > n) for n in range(max(map(len, cells), default=0))
    ]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=False)).rstrip())


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(_cell, value))
    return "-" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)
