"""How the samples divide into classes."""

from typing import Any

from chernforge.report.parts import HALF_ROW, WHOLE_ROW, Part, Rows, Section, figure
from chernforge.report.style import class_colour, class_name
from chernforge.report.words import percent
from chernforge.store.results import Results, Source, opened

CAPTIONS = {
    "phase": "Many-body phases of the diagonalized samples.",
    "z2": "Z2 invariants.",
    "chern": "Chern numbers. A sample that is gapless or undetermined has no integer.",
}


def plot_shares(axis: Any, study: Source, column: str = "chern") -> None:
    """A bar for each class of the result `column`, in the stored `study`."""
    entries = [entry for entry in opened(study).summary["classes"][column] if entry["label"] != "skipped"]
    total = sum(entry["count"] for entry in entries)
    bars = axis.barh(
        [class_name(entry["label"], column) for entry in entries],
        [entry["count"] for entry in entries],
        color=[class_colour(entry["label"]) for entry in entries],
        height=0.66,
    )
    labels = [f"{percent(entry['count'] / total)}  ({entry['count']:,})" for entry in entries]
    axis.bar_label(bars, labels, padding=5)
    axis.set(xticks=[], ylim=(len(entries) - 0.5, -0.5))
    axis.margins(x=2.4 / axis.figure.get_figwidth())
    axis.tick_params(length=0)
    axis.spines["bottom"].set_visible(False)


def section(results: Results) -> Section | None:
    summary = results.summary
    bars = {
        column: sum(entry["label"] != "skipped" for entry in summary["classes"].get(column, ()))
        for column in CAPTIONS
    }
    height = 0.25 + 0.36 * max(bars.values())
    width = WHOLE_ROW if sum(map(bool, [*bars.values(), summary["reasons"]])) == 1 else HALF_ROW
    parts: list[Part] = [
        figure(plot_shares, results, column, caption=CAPTIONS[column], size=(width, height))
        for column, count in bars.items()
        if count
    ]
    if summary["reasons"]:
        rows = [(entry["count"], entry["reason"]) for entry in summary["reasons"]]
        parts.append(
            Rows(("Samples", "Reason"), rows, "The commonest reasons for a missing label.", wide=False)
        )
    return Section("Classes", parts) if parts else None
