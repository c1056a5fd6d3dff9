"""The options of a many-body job that `ed`, `plan` and `design` share."""

import re
import tomllib
from typing import Annotated, Any

from typer import Option

from chernforge.errors import InputError

_BYTES = {"M": 10**6, "G": 10**9, "T": 10**12}
_INTERACTION = """In place of the model's own, as in 'kind="coulomb", epsilon=10, gate=30'."""

BandsOption = Annotated[list[int] | None, Option(help="The band, from 0; repeat it for several.")]
CapOption = Annotated[int | None, Option(help="The most particles in all bands but the first.")]
FlatOption = Annotated[bool, Option("--flat", help="Drop the band's dispersion.")]
BosonsOption = Annotated[bool, Option("--bosons", help="The particles are bosons.")]
PartnerOption = Annotated[str | None, Option(metavar="spin|valley", help="Add a second kind.")]
PolarisationOption = Annotated[int | None, Option(help="Particles of the first kind less the second.")]
InteractionOption = Annotated[str | None, Option(metavar="TABLE", help=_INTERACTION)]
MemoryOption = Annotated[str | None, Option(metavar="8GB", help="Default: most of what there is.")]


def given(keys: dict[str, Any]) -> dict[str, Any]:
    """The keys whose options were used."""
    return {key: value for key, value in keys.items() if value is not False and value not in (None, [])}


def inline_table(option: str, text: str | None) -> dict[str, Any] | None:
    """The keys of a TOML inline table, with or without its braces."""
    if text is None:
        return None
    try:
        return tomllib.loads(f"table = {text if text.lstrip().startswith('{') else f'{{{text}}}'}")["table"]
    except ValueError:
        raise InputError(
            f"{option} takes KEY=VALUE pairs between commas, with words in quotes; got {text!r}. "
            """Keep the shell from removing them, as in 'kind="coulomb", epsilon=10'"""
        ) from None


def memory_bytes(text: str | None) -> int | None:
    if text is None:
        return None
    if not (size := re.fullmatch(r"\s*(\d+\.?\d*)\s*([MGT])B?\s*", text.upper())):
        raise InputError(f"--memory takes a size with its unit, as in 500MB or 8GB; got {text!r}")
    return int(float(size[1]) * _BYTES[size[2]])
