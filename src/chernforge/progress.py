"""How long work says how far it is."""

from collections.abc import Callable

Progress = Callable[[str, float, float], None]
"""Called as progress(what is being done, how much is done, how much there is)."""


def silent(*_: object) -> None:
    """Progress that nobody watches."""
