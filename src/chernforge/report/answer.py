"""The answer of a study, in words."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import groupby
from typing import Any

from chernforge.lattice.cluster import Cluster
from chernforge.report.style import class_name
from chernforge.report.words import PHASE_NAMES, counted, listed, percent, point
from chernforge.sampling.blocks import Grid
from chernforge.store.columns import decoded
from chernforge.store.results import Results

LONGEST_SWEEP = 100_000


def answer(results: Results) -> list[str]:
    """Sentences on the labels, the most telling first."""
    summary = results.summary
    if not results.count:
        return []
    counts = {
        name: {entry["label"]: entry["count"] for entry in entries}
        for name, entries in summary["classes"].items()
    }
    sentences = (
        list(_phases(results, counts["phase"], summary["representative"])) if "phase" in counts else []
    )
    if "status" in counts:
        sentences += _invariants(results, "z2" if "z2" in counts else "chern", counts)
    if summary["reasons"] and any(map(_is_mostly_missing, counts.values())):
        sentences.append(f"The commonest reason for a missing label: {summary['reasons'][0]['reason']}.")
    return sentences


def _is_mostly_missing(counts: dict[Any, int]) -> bool:
    missing = counts.get(None, 0) + counts.get("undetermined", 0)
    return 2 * missing > sum(counts.values()) - counts.get("skipped", 0)


def _phases(results: Results, counts: dict[str, int], best: dict[str, Any]) -> Iterator[str]:
    settings = results.study["manybody"]
    total = results.count - counts.get("skipped", 0)
    if not total:
        yield f"No sample meets the condition {settings['where']}, so none was diagonalized."
        return
    cluster, particles = Cluster.of(settings["cluster"]), settings["particles"]
    job = f"{particles} particles on the cluster {cluster}, filling {Fraction(particles, cluster.sites)}"
    found = [phase for phase in counts if phase not in ("none", "undetermined", "skipped")]
    found.sort(key=lambda phase: phase != "fci")
    shares = [f"{PHASE_NAMES.get(phase, f'the phase {phase}')} in {counts[phase]:,}" for phase in found]
    if found:
        yield f"Found {listed(shares)} of {counted(total)} diagonalized ({job})."
    elif decided := counts.get("none"):
        which = "diagonalized" if decided == total else f"with a verdict, of {total:,} diagonalized"
        yield f"No fractional Chern insulator was found in {counted(decided)} {which} ({job})."
    else:
        yield f"No phase could be determined in {counted(total)} diagonalized ({job})."
    yield from _stretches(results, "phase", found)
    if found and best["results"]["gap"] is not None:
        unit = f" {results.model.units.get('energy', '')}".rstrip()
        gap, splitting = (f"{best['results'][name]:.3g}{unit}" for name in ("gap", "splitting"))
        place = f", at {point(best['parameters'], results.parameters)}" if results.parameters else ""
        yield f"The most robust is sample {best['sample']}{place}: gap {gap}, splitting {splitting}."
    if undetermined := counts.get("undetermined"):
        yield f"The phase of {counted(undetermined)} is undetermined."
    if total < results.count:
        yield f"The condition {settings['where']} picked them from {counted(results.count)}."


def _invariants(results: Results, column: str, counts: dict[str, dict[Any, int]]) -> Iterator[str]:
    total, classes = results.count, counts[column]
    invariant = "Chern number" if column == "chern" else "Z2 invariant"
    topological = [label for label in classes if label]
    if topological:
        shares = [
            f"{class_name(label, column)} in {percent(classes[label] / total)}" for label in topological
        ]
        yield f"Found {listed(shares)} of {counted(total)}."
    elif 0 in classes:
        yield f"No nonzero {invariant} was found in {counted(total)}."
    else:
        yield f"No {invariant} could be determined in {counted(total)}."
    if "phase" not in counts:
        yield from _stretches(results, column, topological)
    trivial = f"The {invariant} is 0 in {percent(classes[0] / total)}. " if 0 in classes else ""
    status = counts["status"]
    if column == "z2":
        # The status is the Chern number's, which can be certified where time reversal is broken.
        gapless, missing = status.get("gapless", 0), classes.get(None, 0)
        status = {"certified": total - missing, "gapless": gapless, "undetermined": missing - gapless}
        status = {name: count for name, count in status.items() if count}
    if len(status) == 1:
        yield f"{trivial}Every label is {next(iter(status))}."
    else:
        yield f"{trivial}The labels are: {listed([f'{count:,} {name}' for name, count in status.items()])}."


def _stretches(results: Results, column: str, labels: list[Any]) -> Iterator[str]:
    """Where the classes `labels` lie, if the study is a sweep of one real parameter."""
    block, *others = results.plan.blocks
    if others or not isinstance(block, Grid) or not 1 < block.count == max(block.shape) <= LONGEST_SWEEP:
        return
    name = block.names[block.shape.index(block.count)]
    chunk = results.read([column], [name])
    values = chunk.samples[name]
    if values.imag.any():
        return
    ordered = sorted(zip(values.real.tolist(), decoded(chunk.columns[column]).tolist(), strict=True))
    runs = [(label, [value for value, _ in run]) for label, run in groupby(ordered, key=lambda pair: pair[1])]
    for wanted in labels[:3]:
        spans = [
            f"from {run[0]:.3g} to {run[-1]:.3g}" if len(run) > 1 else f"at {run[0]:.3g}"
            for label, run in runs
            if label == wanted
        ]
        yield f"Along {name}, the label is {class_name(wanted, column)} {listed(spans)}."
