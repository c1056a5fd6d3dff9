"""The `init` command."""

from pathlib import Path
from typing import Annotated

import typer

from chernforge.cli.common import print_table


def init(
    example: Annotated[str | None, typer.Argument(help="Which example; leave it out to list them.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write it.")] = Path(),
) -> None:
    """Write an example study, with the files it needs, for editing."""
    from chernforge.study.examples import examples, write_example

    if example is None:
        print_table(examples().items())
        print("\nWrite one with: chernforge init NAME")
        return
    study, *others = write_example(example, out)
    print(f"Wrote {', '.join(map(str, [study, *others]))}")
    print(f"Run it with: chernforge run {study} --out {out / 'results' / study.stem}")
