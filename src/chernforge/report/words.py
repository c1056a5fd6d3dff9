"""Numbers and names as a reader wants them."""

from collections.abc import Mapping, Sequence
from typing import Any

from chernforge.models.model import Model

MOST_LISTED = 6
PHASE_NAMES = {
    "fci": "a fractional Chern insulator",
    "cdw": "a charge density wave",
    "moore_read": "a Moore-Read state",
    "read_rezayi": "a Read-Rezayi state",
}


def percent(share: float) -> str:
    """Never 0 % for a class that occurs, nor 100 % for one that is not all."""
    if 0.9995 <= share < 1:
        return "over 99.9 %"
    return f"{100 * share:.1f} %" if 0.001 <= share < 1 else f"{100 * share:.{3 if share == 1 else 2}g} %"


def counted(count: int, noun: str = "sample") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str]) -> str:
    """ "a, b and c", cut short if there are many."""
    if len(items) > MOST_LISTED:
        items = [*items[: MOST_LISTED - 1], f"{len(items) - MOST_LISTED + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def short_value(value: float | str) -> str:
    """A parameter's value, as a model file holds it, to four digits."""
    return f"{complex(value) if isinstance(value, str) else value:.4g}"


def point(parameters: Mapping[str, Any], names: Sequence[str]) -> str:
    return listed([f"{name} = {short_value(parameters[name])}" for name in names])


def with_unit(text: str, model: Model, key: str = "energy") -> str:
    """An axis label for the parameter `key`, or for an energy."""
    return f"{text} ({model.units[key]})" if model.units.get(key) else text
