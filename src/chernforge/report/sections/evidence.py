"""The evidence that the [evidence] stage gathered for one sample."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from chernforge.report import evidence_plots as plots
from chernforge.report.parts import Part, Rows, Section, figure
from chernforge.report.sections.spectra import plot_entanglement, plot_spectrum
from chernforge.report.words import point
from chernforge.store.results import Results

DETAILS = "evidence.json"
_MAPS = {
    "occupation": (plots.plot_occupation, "The occupation of each momentum. A liquid's is smooth."),
    "structure_factor": (plots.plot_structure_factor, "The structure factor. A crystal's has sharp peaks."),
    "pair_correlation": (plots.plot_pair_correlation, "The pair correlation. A liquid's levels off at 1."),
}
_COLUMNS = (
    "cluster",
    "sites",
    "particles",
    "phase",
    "gap",
    "splitting",
    "entanglement_gap",
    "hall",
    "reason",
)


def section(results: Results) -> Section | None:
    if "evidence" not in results.study:
        return None
    found, files = results.summary["evidence"], results.files("evidence")
    unit = results.model.units.get("energy", "")
    subject = "the model" if found["sample"] is None else f"sample {found['sample']}"
    place = f", at {point(found['parameters'], results.parameters)}," if results.parameters else ""
    verdict = f"The phase of {subject}{place} is {found['phase']}: {found['reason']}."
    answer = list(_answer(found, subject))
    parts: list[Part] = [verdict, " ".join([*answer, *_numbers(found, f" {unit}".rstrip())])]
    if DETAILS in files:
        shown = results.representative
        parts += _pictures(
            files.read_json(DETAILS), unit, spectra=not shown or shown["sample"] != found["sample"]
        )
    return Section("Evidence", parts, answer if results.count and DETAILS in files else [verdict, *answer])


def _answer(found: dict[str, Any], subject: str) -> Iterator[str]:
    if found.get("hall") is not None:
        number = Fraction(found["hall"]).limit_denominator(1000)
        yield f"The many-body Chern number of {subject} is {number} for each ground state."
    elif found.get("hall_reason"):
        yield f"The many-body Chern number of {subject} is withheld: {found['hall_reason']}."
    if sizes := found.get("finite_size"):
        holds = f"The verdict {sizes['phase']} holds" if sizes["holds"] else "No verdict holds"
        yield f"{holds} on all {len(sizes['clusters'])} clusters: {sizes['reason']}."


def _numbers(found: dict[str, Any], unit: str) -> Iterator[str]:
    if "charge_gap" in found:
        yield f"The charge gap E(N+1) + E(N-1) - 2 E(N) is {found['charge_gap']:.4g}{unit}."
    if counted := found.get("quasiholes"):
        states = f"The {counted['count']:,} predicted quasihole states"
        if counted["gap"] is None:
            yield f"{states} are all that there are, so their count tests nothing."
        elif counted["gap"] > 0:
            yield f"{states} are the lowest, below a gap of {counted['gap']:.3g}{unit}."
        else:
            yield f"{states} have no gap above them."
    if "overlap" in found:
        yield f"The ground states have the weight {found['overlap']:.4f} in those of the reference."
    for name, reason in found.get("withheld", {}).items():
        yield f"The result for {name.replace('_', ' ')} is withheld: {reason}."


def _pictures(details: dict[str, Any], unit: str, spectra: bool) -> Iterator[Part]:
    if spectra:
        found = details["diagonalization"]
        yield figure(plot_spectrum, found, unit, caption="The lowest levels at each total momentum.")
        if found["entanglement"]:
            yield figure(plot_entanglement, found, caption="The entanglement spectrum of the ground states.")
    if "spectral_flow" in details:
        caption = "The levels under a twist. Fractional ground states flow into each other, below the gap."
        yield figure(plots.plot_spectral_flow, details["spectral_flow"], unit, caption=caption)
    for name, (plot, caption) in _MAPS.items():
        if name in details:
            yield figure(plot, details[name], caption=caption)
    if "quasiholes" in details:
        caption = "The quasihole spectrum. The states that the Pauli principle predicts are orange."
        yield figure(plots.plot_quasiholes, details["quasiholes"], unit, caption=caption)
    if sizes := details.get("finite_size"):
        if any(row["gap"] is not None for row in sizes["clusters"]):
            caption = "The gap against the cluster's size. A dot has the colour of that cluster's verdict."
            yield figure(plots.plot_finite_size, sizes, unit, caption=caption)
        header = [name.replace("_", " ").capitalize() for name in _COLUMNS]
        yield Rows(header, [[row[name] for name in _COLUMNS] for row in sizes["clusters"]])
