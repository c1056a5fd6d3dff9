"""report.html: one file, made from the store alone, that loads nothing."""

import math
import re
from importlib import import_module
from numbers import Integral, Real
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader

from chernforge.report import sections
from chernforge.report.answer import answer
from chernforge.report.parts import Section
from chernforge.store.results import Results

LABELS = ("shares", "diagram", "bands", "spectra")
STAGES = ("evidence", "statistics", "learn", "design")


class Page(NamedTuple):
    html: str
    answer: list[str]
    """The sentences that it leads with."""


def render(results: Results) -> Page:
    shown: list[Section] = [
        section
        for name in _section_names(results)
        if (section := import_module(f"{sections.__name__}.{name}").section(results)) is not None
    ]
    sentences = [*answer(results), *(sentence for section in shown for sentence in section.answer)]
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    environment.filters |= {"cell": _cell, "kind": lambda part: type(part).__name__, "unbroken": _unbroken}
    html = environment.get_template("page.html").render(
        manifest=results.manifest, answer=sentences, notes=results.summary["notes"], sections=shown
    )
    return Page(html, sentences)


def _section_names(results: Results) -> list[str]:
    return [*LABELS, *(name for name in STAGES if name in results.study), "setup"]


def _unbroken(sentence: str) -> list[tuple[str, bool]]:
    """The pieces of `sentence`, and whether each is one like "C = +1" that should stay on a line."""
    return [(piece, bool(n % 2)) for n, piece in enumerate(re.split(r"(\w+ = \S+|[\d.]+ %)", sentence))]


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real) and not math.isnan(value):
        return f"{float(value):.4g}"
    return "\u2013" if value is None or isinstance(value, Real) else str(value)
