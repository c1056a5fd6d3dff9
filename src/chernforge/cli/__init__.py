"""Arguments in, tables out."""

import os
import pkgutil
import sys
from importlib import import_module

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
    app.callback()(lambda: None)
    for module in pkgutil.iter_modules(commands.__path__):
        app.command()(getattr(import_module(f"{commands.__name__}.{module.name}"), module.name))
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run one command. Bad input exits with status 2, and a failure of the system with 1."""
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
