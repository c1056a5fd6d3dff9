"""The part of the statistics section that shows the prototypes."""

from collections import defaultdict
from pathlib import PurePosixPath
from typing import Any

from chernforge.learn.statistics.classes import TRIVIAL
from chernforge.models.plane import plane
from chernforge.models.tight_binding import TightBinding
from chernforge.report.hopping_plots import plot_hoppings, plot_ribbon
from chernforge.report.parts import HALF_ROW, Part, Rows, figure
from chernforge.report.sections.bands import labelled_plane
from chernforge.report.style import class_name
from chernforge.report.words import counted, listed, short_value
from chernforge.store.results import Results

_GAPS = ("direct_gap", "indirect_gap", "gap", "splitting")
_MOST_DRAWN = 4
_RIBBON_ORBITALS = 200
_NARROWEST, _WIDEST = 8, 24


def prototype_parts(results: Results) -> list[Part]:
    summary = results.summary
    prototypes, column = summary["prototypes"], summary["statistics"]["label"]
    if not prototypes:
        return []
    gaps = [name for name in _GAPS if name in prototypes[0]]
    rows = [
        (
            class_name(found["label"], column),
            _values(found, results.parameters),
            *(found[name] for name in gaps),
            f"{100 * found['noise']:g} %",
        )
        for found in prototypes
    ]
    caption = (
        "The simplest model found for each class, labelled again. Varied parameters that are not listed "
        f"are 0. All of {prototypes[0]['trials']} copies kept the label under the noise shown, which moves "
        "every varied parameter at once by up to that share of half its sampled range. The model files "
        f"are in {PurePosixPath(prototypes[0]['file']).parent}."
    )
    header = ("Class", "Prototype", *(name.replace("_", " ").capitalize() for name in gaps), "Noise")
    parts: list[Part] = [Rows(header, rows, caption)]
    if astray := [
        class_name(found["label"], column) for found in prototypes if not found["mean_is_in_class"]
    ]:
        parts.append(
            f"The plain mean of the samples would be a wrong prototype for {listed(astray)}: it has "
            "another label."
        )
    nontrivial = [found for found in prototypes if found["label"] not in TRIVIAL]
    return parts + [part for found in nontrivial[:_MOST_DRAWN] for part in _pictures(results, found, column)]


def prototype_sentence(results: Results, label: Any) -> str:
    """A sentence on the prototype of a class, or nothing if it has none."""
    found = next((found for found in results.summary["prototypes"] if found["label"] == label), None)
    if found is None:
        return ""
    is_metal = (found.get("indirect_gap") or 0) < 0
    kind = (
        "a metal" if is_metal else "an insulator" if found.get("indirect_gap") else "confirmed by its label"
    )
    return f"Its prototype, {kind}, has {counted(found['free_numbers'], 'free number')} ({found['file']})."


def _values(found: dict[str, Any], varied: tuple[str, ...]) -> str:
    """The parameters that are not 0, with equal ones together."""
    names: dict[str, list[str]] = defaultdict(list)
    for name in varied:
        if number := complex(found["parameters"][name]):
            is_mixed = number.real and number.imag
            text = f"{number.real:.4g}" if number.real else f"{number.imag:.4g}j"
            names[short_value(found["parameters"][name]) if is_mixed else text].append(name)
    return "; ".join(" = ".join([*equal, text]) for text, equal in names.items()) or "all 0"


def _pictures(results: Results, found: dict[str, Any], column: str) -> list[Part]:
    model = results.model.set(**found["parameters"])
    if not isinstance(model, TightBinding):
        return []
    model, name = plane(model, labelled_plane(results)), class_name(found["label"], column)
    caption = (
        f"The prototype of {name}. Dark hoppings are positive, blue ones negative, and orange ones gain a "
        "positive phase along their arrow. Darker sites lie higher in energy."
    )
    pictures: list[Part] = [figure(plot_hoppings, model, caption=caption, size=(HALF_ROW, 3.4))]
    if (width := min(_RIBBON_ORBITALS // len(model.orbitals), _WIDEST)) >= _NARROWEST:
        caption = (
            f"Its single-particle spectrum on a ribbon {width} cells wide; each edge's states have one "
            "colour."
        )
        pictures.append(figure(plot_ribbon, model, width, caption=caption, size=(HALF_ROW, 3.4)))
    return pictures
