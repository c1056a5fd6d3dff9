"""Arguments in, tables out."""

import gc
import os
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from chernforge.cli import commands
from chernforge.cli.common import INTERRUPTED
from chernforge.errors import InputError, NotConverged


def application() -> typer.Typer:
    app = typer.Typer(
        help="Find, verify and design topological bands and fractional Chern insulators.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_before_any_command)
    for module in pkgutil.iter_modules(commands.__path__):
        app.command()(getattr(import_module(f"{commands.__name__}.{module.name}"), module.name))
    return app


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"chernforge {version('chernforge')}")
        raise typer.Exit


def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Holds the options that belong to no command."""


def main(arguments: list[str] | None = None) -> None:
    """Run one command. Bad input exits with status 2, and a failure of the system with 1."""
    if arguments is None:
        # Imports make many objects and no garbage, so frequent collections would only slow the start.
        gc.set_threshold(100_000)
    try:
        application()(arguments, prog_name="chernforge")
    except (InputError, OSError, MemoryError, NotConverged) as error:
        print(f"error: {str(error) or 'out of memory'}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except SystemExit as stop:
        if stop.code == INTERRUPTED and arguments is None:
            # Python would wait for the threads to finish their long work; whatever is stored is whole.
            sys.stderr.flush()
            os._exit(INTERRUPTED)
        raise
