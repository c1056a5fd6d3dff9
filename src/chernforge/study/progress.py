"""Progress on standard error: bars on a terminal, and a line now and then in a log."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from chernforge.progress import Progress, silent

FIRST_PAUSE, LONGEST_PAUSE = 10.0, 3600.0
"""In a log, the seconds between lines start at the first and double up to the second."""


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
    due, pause = -math.inf, FIRST_PAUSE

    def progress(what: str, done: float, total: float) -> None:
        nonlocal due, pause
        if (now := time.monotonic()) >= due:
            due, pause = now + pause, min(2 * pause, LONGEST_PAUSE)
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
