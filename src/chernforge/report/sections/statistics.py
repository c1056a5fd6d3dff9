"""Which parameters matter for each class, how they depend on each other, and what follows from that."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import ceil
from typing import Any

import numpy as np

from chernforge.learn.statistics.accumulators import TALLY_FILE, Tally
from chernforge.learn.statistics.classes import Label
from chernforge.learn.statistics.dependence import pearson
from chernforge.learn.statistics.scores import Importance, best_parts, ranked
from chernforge.learn.statistics.space import Feature
from chernforge.report import statistics_plots as plots
from chernforge.report.parts import HALF_ROW, WHOLE_ROW, Listing, Part, Picture, Rows, Section, figure
from chernforge.report.sections._prototypes import prototype_parts, prototype_sentence
from chernforge.report.style import class_name
from chernforge.report.words import counted, listed, percent
from chernforge.store.results import Results

_HALF = (HALF_ROW, 3.0)
_PER_ROW = 3
_MOST_CLASSES = 4
_MOST_FEATURES = 6
_MOST_PAIRED = 8
_FEWEST_FOR_PAIRS = 100


def section(results: Results) -> Section:
    page = _Page(results)
    parts = [*page.importance(), *prototype_parts(results)]
    for step in (page.dependence, page.conduction, page.learned, page.reduction, page.checks):
        parts += step()
    return Section("What matters, and the simplest models", parts, list(page.answer()))


class _Page:
    def __init__(self, results: Results) -> None:
        self.results, self.found = results, results.summary["statistics"]
        self.column = self.found["label"]
        self.tally = Tally.from_arrays(results.files("statistics").read_arrays(TALLY_FILE))
        rows = (Importance(**row) for row in results.summary["importance"])
        self.rows = [row for row in rows if self.tally.space.varies(row.feature)]
        scored = dict.fromkeys(row.label for row in self.rows)
        self.labels = sorted(scored, key=lambda label: -self.tally[label].count)[:_MOST_CLASSES]

    def name(self, label: Label) -> str:
        return class_name(label, self.column)

    def answer(self) -> Iterator[str]:
        if not self.labels:
            yield (
                "No parameter can be ranked, since the samples do not fall into two classes; sample more "
                "widely."
            )
        for label in self.labels[:2]:
            clear = [row for row in self.rows if row.label == label and row.is_significant]
            names = [self.tally.space.name(feature) for feature in self._distinct(clear)[:3]]
            ranking = (
                f"what matters most is {listed(names)}" if names else "no parameter stands out from noise"
            )
            yield f"For {self.name(label)}, {ranking}. {prototype_sentence(self.results, label)}".strip()

    def importance(self) -> Iterator[Part]:
        if not self.labels:
            return
        tally, trivial = self.tally, self.tally.trivial
        rival = "all the other classes, since no sample is trivial" if trivial is None else self.name(trivial)
        yield _panels(
            [partial(plots.plot_importance, tally=tally, label=c, column=self.column) for c in self.labels],
            f"The distance from {rival} in the most telling part of each parameter, on a square-root scale. "
            "The black tick is the noise floor, which chance exceeds once in a thousand times.",
            height=1.0 + 0.2 * min(len(tally.space.parameters), 12),
            per_row=2,
        )
        labels = [label for label in tally if label == trivial or label in self.labels]
        features = self._distinct([row for row in self.rows if row.label in self.labels])[:_MOST_FEATURES]
        draw = partial(plots.plot_distribution, tally=tally, labels=labels, column=self.column)
        caption = (
            "Distributions in each class. Of parameters that were found to be alike, one stands for all."
        )
        yield _panels(
            [partial(draw, feature=feature) for feature in features], caption, height=2.3, legend=True
        )

    def dependence(self) -> Iterator[Part]:
        labels = [label for label in self.labels if self.tally[label].count >= _FEWEST_FOR_PAIRS][:2]
        space = self.tally.space
        leading = dict.fromkeys(row.feature for row in ranked(self.rows) if row.label in labels)
        chosen = [feature for feature in leading if feature in space.box]
        if len(chosen) < 2:
            return
        features = sorted(chosen[:_MOST_PAIRED], key=space.coordinates.index)
        shared: dict[str, Any] = {"tally": self.tally, "features": features, "column": self.column}
        panels = [partial(plots.plot_pearson, label=label, **shared) for label in labels]
        panels.append(partial(plots.plot_redundancy, label=labels[0], **shared))
        yield _panels(panels, "How the leading features depend on each other within a class.", height=3.1)
        strengths = np.nan_to_num(np.abs(pearson(self.tally, labels[0], features))) - 2 * np.tri(
            len(features)
        )
        pair = (features[n] for n in divmod(int(strengths.argmax()), len(features)))
        caption = f"The most correlated pair in {self.name(labels[0])}; darker is likelier."
        yield figure(plots.plot_joint, self.tally, labels[0], *pair, caption=caption, size=_HALF)

    def conduction(self) -> Iterator[Part]:
        if not (entries := self.found["insulators"]):
            return
        sizes = [(e["label"], e["insulators"], e["insulators"] + e["metals"]) for e in entries]
        rows = [(self.name(label), percent(count / total), total) for label, count, total in sizes]
        caption = "An insulator has a positive indirect gap; the others are metals with separate bands."
        yield Rows(("Class", "Insulators", "Samples examined"), rows, caption, wide=False)
        scores = {e["label"]: _paired_scores(e["importance"]) for e in entries if e["label"] in self.labels}
        if scores := {label: pairs for label, pairs in scores.items() if len(pairs)}:
            caption = (
                "Each feature that is significant in both sets; above the line, insulators show it more "
                "clearly."
            )
            yield figure(plots.plot_conduction, scores, self.column, caption=caption, size=_HALF)

    def reduction(self) -> Iterator[Part]:
        size = len(self.tally.space.coordinates)
        rows = [
            (
                self.name(entry["label"]),
                _tie_text(entry["ties"]),
                f"{size} \u2192 {entry['features']}",
                f"{percent(self.tally[entry['label']].count / self.tally.total)} \u2192 "
                f"{percent(entry['share'])}",
            )
            for entry in self.found["reduced"]
        ]
        if rows:
            caption = (
                "Reduced models: parameters with equal distributions are tied, with signs from their "
                f"correlations, and {counted(self.found['draws'])} are labelled again."
            )
            yield Rows(("Class", "Ties", "Real features", "Share of the class"), rows, caption)

    def learned(self) -> Iterator[Part]:
        if entries := self.found["learned"]:
            ways = {
                "uniform": "as sampled",
                "independent": "learned, independent",
                "correlated": "learned, correlated",
            }
            shares = {name: {entry["label"]: entry[way] for entry in entries} for way, name in ways.items()}
            kind = "members" if self.column == "phase" else "insulators"
            caption = f"The yield of {kind} of each class, when new samples are drawn like those found."
            yield figure(plots.plot_yields, shares, self.column, caption=caption, size=_HALF)

    def checks(self) -> Iterator[Part]:
        if products := self.found["products"]:
            rows = [(self.name(p["label"]), p["feature"], p["score"], p["best_factor"]) for p in products]
            caption = "Products that tell a class better than any of their factors, on held-out samples."
            yield Rows(("Class", "Product", "Score", "Best factor"), rows, caption)
        if forest := self.found["forest"]:
            caption = (
                "A random forest's ranking; its balanced accuracy on held-out samples is "
                f"{percent(forest['accuracy'])}."
            )
            yield figure(plots.plot_forest, forest["losses"], caption=caption, size=_HALF)
        if tree := self.found["tree"]:
            caption = (
                f"A decision tree that weighs all classes equally. On held-out samples its balanced "
                f"accuracy is {percent(tree['accuracy'])}; guessing gives {percent(tree['chance'])}."
            )
            yield Listing("\n".join(tree["rules"]), caption)

    def _distinct(self, rows: list[Importance]) -> list[Feature]:
        """The best feature of each parameter, with one parameter standing for those that are tied to it."""
        ties: dict[str, str] = next((entry["ties"] for entry in self.found["reduced"]), {})
        best: dict[str, Feature] = {}
        for row in best_parts(rows):
            best.setdefault(ties.get(row.parameter, row.parameter), row.feature)
        return list(best.values())


def _panels(
    panels: Sequence[Callable[[Any], None]],
    caption: str,
    height: float,
    per_row: int = _PER_ROW,
    legend: bool = False,
) -> Picture:
    """One picture of several plots, in rows that are each `height` inches high."""
    rows = ceil(len(panels) / per_row)
    columns = ceil(len(panels) / rows)

    def draw(axes: Any) -> None:
        axes = np.ravel(axes)
        for axis, panel in zip(axes, panels, strict=False):
            panel(axis)
        for axis in axes[len(panels) :]:
            axis.set_axis_off()
        if legend:
            handles, names = axes[0].get_legend_handles_labels()
            axes[0].figure.legend(handles, names, loc="outside upper center", ncols=len(names))

    return figure(
        draw,
        caption=caption,
        size=(WHOLE_ROW if columns > 1 else HALF_ROW, rows * height),
        panels=(rows, columns),
    )


def _paired_scores(kinds: dict[str, list[dict[str, Any]]]) -> Any:
    metals, insulators = (
        {
            (row["parameter"], row["part"]): row["score"]
            for row in kinds[kind]
            if row["score"] > row["noise_floor"]
        }
        for kind in ("metals", "insulators")
    )
    return np.array([(score, insulators[key]) for key, score in metals.items() if key in insulators])


def _tie_text(ties: dict[str, str]) -> str:
    groups = {value: [name for name in ties if ties[name] == value] for value in ties.values()}
    return "; ".join(" = ".join([*names, value]) for value, names in groups.items())
