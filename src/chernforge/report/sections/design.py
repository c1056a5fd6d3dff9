"""The designed model: whether one was found, the path to it, what changed, and how far to trust it."""

from collections.abc import Iterator
from typing import Any

from chernforge.bands.layer import Layer
from chernforge.report.design_plots import plot_entanglement_path, plot_isolation_path, plot_path
from chernforge.report.parts import Listing, Part, Rows, Section, figure
from chernforge.report.sections.bands import labelled_plane, plot_bands
from chernforge.report.words import MOST_LISTED, PHASE_NAMES, listed, point, short_value
from chernforge.store.results import Results

WANTED = PHASE_NAMES | {
    "band_gap": "a band with a large gap",
    "flatness": "a flat band",
    "trace": "a band near the trace condition",
}
MOST_LISTED_CHARACTERS = 20_000

Summary = dict[str, Any]


def section(results: Results) -> Section:
    design, unit = results.summary["design"], results.model.units.get("energy", "")
    answer = list(_answer(results, design, f" {unit}".rstrip()))
    if design["start"] is None:
        return Section("Design", [f"Nothing was tried: {design['reason']}."], answer)
    return Section("Design", list(_parts(results, design, unit)), answer)


def _answer(results: Results, design: Summary, unit: str) -> Iterator[str]:
    wanted, values, varied = WANTED[design["target"]], design["parameters"], design["varied"]
    if not design["found"]:
        yield f"The search for {wanted} found nothing: {design['reason']}."
        return
    if values is None:
        yield f"Designed {wanted}, as form factors."
    elif len(varied) <= MOST_LISTED:
        yield f"Designed {wanted}, at {point(values, varied)}."
    else:
        yield f"Designed {wanted} by varying {len(varied)} parameters."
    if design["checks"]:
        yield _gaps(design["checks"], design["start"]["checks"][0], unit)
        yield from _doubts(design, results.study["manybody"].get("flat", False))
    else:
        yield _shape(design["band"], unit)
    yield f"It is written to {design['file']}."


def _gaps(checks: list[Summary], before: Summary, unit: str) -> str:
    gaps = [
        f"{one['gap']:.3g}{unit} on {'' if one['seen'] else 'the unseen cluster '}{one['cluster']}"
        for one in checks
    ]
    was = "" if before["gap"] is None else f" and a gap of {before['gap']:.3g}{unit}"
    return f"Its gap is {listed(gaps)}. The start had the label {before['phase']}{was}."


def _shape(band: Summary, unit: str) -> str:
    sizes = {"a gap": band["direct_gap"], "a width": band["bandwidth"]}
    facts = [f"{name} of {size:.3g}{unit}" for name, size in sizes.items() if size is not None]
    trace = "" if band["trace"] is None else f"; it misses the trace condition by {band['trace']:.3g}"
    chern = f"the Chern number {band['chern']}"
    return f"The band has {listed([chern, *facts])}{trace}."


def _doubts(design: Summary, is_flattened: bool) -> Iterator[str]:
    band, scale = design["band"], design["checks"][0]["interaction_scale"]
    if all(one["seen"] for one in design["checks"]):
        yield "No second cluster has checked it, so it may hold for this size alone."
    if band and band["direct_gap"] < scale:
        yield f"The band gap is {band['direct_gap'] / scale:.2g} of the interaction, so other bands mix in."
    if band and is_flattened and (ratio := (band["bandwidth"] or 0) / scale) > 1:
        yield f"The band was flattened; the real one is {ratio:.2g} times as wide as the interaction."


def _parts(results: Results, design: Summary, unit: str) -> Iterator[Part]:
    files = results.files("design")
    climbs, name = files.read_json("climbs.json"), "result" if design["found"] else "closest attempt"
    yield _method(design)
    yield figure(plot_path, climbs, unit, caption="The path of each climb; rejected steps are left out.")
    if design["checks"]:
        caption = "The entanglement gap at the target's count. No climb may fall back under the dotted line."
        yield figure(plot_entanglement_path, climbs, caption=caption)
    if values := design["parameters"] or design.get("closest"):
        caption = "The band's isolation, and the least that is allowed."
        yield figure(plot_isolation_path, climbs, design["least_isolation"], caption=caption)
        model = Layer.of(results.model.set(**values), labelled_plane(results)).model
        yield figure(plot_bands, model, range(*design.get("bands", [0])), caption=f"The bands of the {name}.")
        yield _changes(design["start"]["parameters"], values, design["varied"], name)
        yield _ratios(design, name)
    if design["checks"]:
        yield from _labels(design, name)
    if (
        design["parameters"]
        and len(text := (results.folder / design["file"]).read_text("utf-8")) < MOST_LISTED_CHARACTERS
    ):
        yield Listing(text, f"The model file {design['file']}", folded=True)


def _method(design: Summary) -> str:
    varied = listed(design["varied"]) or "the band's form factors"
    kept = f"the Chern number {design['chern']}"
    if design["least_isolation"]:
        kept += f" and a band gap of at least {design['least_isolation']:g} of the spectral width"
    effort = f", in {design['diagonalizations']:,} diagonalizations" if design["diagonalizations"] else ""
    return f"The search varied {varied}, and kept {kept}{effort}."


def _changes(before: Summary, after: Summary, varied: list[str], name: str) -> Rows:
    rows = [
        (key, short_value(before[key]), short_value(value))
        for key, value in after.items()
        if key in varied or value != before[key]
    ]
    return Rows(("parameter", "start", name), rows, "What changed.", wide=False)


def _ratios(design: Summary, name: str) -> Rows:
    def column(one: Summary) -> Summary:
        band = one["band"] or {}
        gap, width = band.get("direct_gap"), band.get("bandwidth")
        ratios = {
            "bandwidth / band gap": _ratio(width, gap),
            "band gap / spectral width": band.get("isolation"),
            "indirect gap / spectral width": _ratio(band.get("indirect_gap"), band.get("spectral_width")),
            "integral of tr g over 2\u03c0, less |C|": band.get("trace"),
        }
        if not one["checks"]:
            return ratios
        scale = one["checks"][0]["interaction_scale"]
        return {
            "bandwidth / interaction": _ratio(width, scale),
            "interaction / band gap": _ratio(scale, gap),
        } | ratios

    before, after = column(design["start"]), column(design)
    caption = "The band's shape."
    if design["checks"]:
        caption = (
            "The projection onto one band holds where the interaction is well under the band gap, and a "
            "flattened band stands for the real one where the bandwidth is well under the interaction."
        )
    return Rows(("", "start", name), [(key, before[key], after[key]) for key in after], caption, wide=False)


def _ratio(top: float | None, bottom: float | None) -> float | None:
    return top / bottom if top is not None and bottom else None


def _labels(design: Summary, name: str) -> Iterator[Rows]:
    keys = ("particles", "phase", "gap", "splitting", "entanglement_gap", "interaction_scale")
    rows = [
        (who, one["cluster"], one["seen"], *(one[key] for key in keys))
        for who, checks in (("start", design["start"]["checks"]), (name, design["checks"]))
        for one in checks
    ]
    header = ("", "cluster", "optimised on", *(key.replace("_", " ") for key in keys))
    yield Rows(header, rows, "The labels, from a diagonalization of all sectors in double precision.")
    criteria = [
        (one["cluster"], test["name"], test["passed"], test["margin"], test["detail"])
        for one in design["checks"]
        for test in one["criteria"]
        if "cdw" in (design["target"], one["phase"]) or not test["name"].startswith("wave")
    ]
    yield Rows(("cluster", "criterion", "passed", "margin", ""), criteria, f"Each criterion, for the {name}.")
