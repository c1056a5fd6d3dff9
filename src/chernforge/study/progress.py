"""Progress on standard error: bars on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from chernforge.progress import Progress, silent

SECONDS_BETWEEN_LINES = 10.0


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


@contextmanager
def shown(quiet: bool) -> Iterator[Progress]:
    if quiet:
        yield silent
    elif sys.stderr.isatty():
        with _bars() as progress:
            yield progress
    else:
        yield _lines()


def _lines() -> Progress:
    last: dict[str, float] = {}

    def progress(what: str, done: float, total: float) -> None:
        now = time.monotonic()
        if done >= total or what not in last or now - last[what] >= SECONDS_BETWEEN_LINES:
            last[what] = now
            say(f"{what}: {done:,.0f} of {total:,.0f}")

    return progress


@contextmanager
def _bars() -> Iterator[Progress]:
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TextColumn("{task.completed:,.0f} of {task.total:,.0f}"),
        rich.TimeRemainingColumn(elapsed_when_finished=True),
    )
    tasks: dict[str, Any] = {}
    with rich.Progress(*columns, console=Console(stderr=True), speed_estimate_period=600) as bars:

        def progress(what: str, done: float, total: float) -> None:
            if what not in tasks:
                tasks[what] = bars.add_task(what, total=total, completed=int(done))
            bars.update(tasks[what], completed=done, total=total)

        yield progress
