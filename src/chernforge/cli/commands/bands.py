"""The `bands` command."""

from typing import Annotated

import typer

from chernforge.cli.common import JsonOption, ModelArgument, SetOption, emit, open_model
from chernforge.errors import InputError, located


def bands(
    model: ModelArgument,
    k: Annotated[
        list[str],
        typer.Option("--k", metavar="K1,K2[,K3]", help="A reduced momentum, like 1/3,2/3; repeatable."),
    ],
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """The band energies at chosen momenta."""
    opened = open_model(model, assignments)
    momenta = [_momentum(text, opened.lattice.dimension) for text in k]
    energies = opened.energies(momenta)
    unit = opened.units.get("energy")
    rows = [("k", f"energies ({unit})" if unit else "energies"), *zip(k, energies, strict=True)]
    emit({"k": momenta, "energies": energies, "unit": unit}, as_json, rows)


def _momentum(text: str, dimension: int) -> list[float]:
    """The components in `text`. Two of them name a point on the plane k3 = 0 of a 3D model."""
    from chernforge.models.parameters import read_real

    with located(f"--k={text}"):
        components = [read_real(part) for part in text.split(",")]
        if len(components) not in (2, 3):
            raise InputError("a momentum has two or three components, separated by commas")
        if any(components[dimension:]):
            raise InputError("the model is two-dimensional, so a momentum has two components")
    return [*components, 0.0][:dimension]
