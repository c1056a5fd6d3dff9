"""The exceptions that end a command with a message."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec


class InputError(ValueError):
    """Bad input. The command line prints the message alone and exits with status 2."""


class ShortOfMemory(InputError):
    """A job is too large for this machine, which says nothing about the model."""


class NotConverged(ArithmeticError):
    """The eigensolver gave up."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Prefix any `InputError` raised inside with a file name or a place in one."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the likeliest intended one."""
    names = list(known)
    by_lower_case = {known_name.lower(): known_name for known_name in names}
    if close := get_close_matches(name.lower(), by_lower_case, n=1):
        hint = f"did you mean {by_lower_case[close[0]]!r}?"
    else:
        hint = f"known: {', '.join(names[:20]) or 'none'}{', ...' if len(names) > 20 else ''}"
    return InputError(f"unknown {kind} {name!r} ({hint})")


def require_extra(extra: str, *modules: str) -> None:
    """Refuse to go on if any of `modules`, which the optional `extra` installs, is missing."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise InputError(f"this needs {', '.join(missing)}: install chernforge[{extra}]")
