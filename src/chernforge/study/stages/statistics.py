"""[statistics]: which parameters matter for each class, and the simplest model that is in it."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, StrictBool
from threadpoolctl import threadpool_limits

from chernforge.arrays import Array, Columns
from chernforge.errors import InputError, require_extra
from chernforge.formats.model_file import write_model
from chernforge.learn.statistics import (
    Space,
    decision_tree,
    forest_importance,
    importance,
    learned_yields,
    product_features,
    prototype,
    reduction,
)
from chernforge.learn.statistics.accumulators import KEPT, TALLY_FILE, Tally
from chernforge.learn.statistics.classes import TRIVIAL, Label
from chernforge.learn.statistics.insulators import Conduction, conduction
from chernforge.learn.statistics.labeller import BandLabeller, Labeller, PhaseLabeller
from chernforge.models.model import Model
from chernforge.models.parameters import write_values
from chernforge.models.ties import tie
from chernforge.models.tight_binding import TightBinding
from chernforge.plain import plain
from chernforge.report.style import class_name
from chernforge.resources import map_threads
from chernforge.schema import Table
from chernforge.study.context import Context
from chernforge.study.definition import Study

FEWEST_DRAWS = 50
FEWEST_EXAMPLES = 20
LEADING_CLASSES = 4
"""The largest nontrivial classes, for which further samples are drawn."""
_NUMBERS_PER_CHUNK = 1 << 22


class Settings(Table):
    label: Literal["chern", "z2", "phase"] | None = None
    draws: Annotated[int, Field(ge=0, le=KEPT, strict=True)] | None = None
    depth: Annotated[int, Field(ge=1, le=6, strict=True)] = 3
    degree: Annotated[int, Field(ge=1, le=6, strict=True)] = 3
    forest: StrictBool = False


def check(study: Study) -> None:
    settings = study.stages["statistics"]
    if not study.plan.names:
        raise InputError("statistics need samples: add a [[sample]] block that varies a parameter")
    if settings.label is not None and settings.label not in _labels(study):
        needs = {"chern": "[topology]", "z2": "z2 = true under [topology]", "phase": "[manybody]"}
        raise InputError(f"label = {settings.label!r} needs {needs[settings.label]}")
    if settings.forest:
        require_extra("ml", "sklearn")


def run(context: Context) -> dict[str, Any]:
    # The matrices here are small, and threads work on one class each.
    with threadpool_limits(1):
        return _Analysis(context).summary()


def _labels(study: Study) -> list[str]:
    """The labels that a study has, of which the last is the default."""
    topology = [] if study.topology is None else ["chern", "z2"][: 1 + study.topology.z2]
    return topology + ([] if study.manybody is None else ["phase"])


class _Analysis:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.column = context.settings.label or _labels(context.study)[-1]
        self.labeller = self._labeller()
        self.tally, self.stored_conduction = self._stream()
        cheap = min(self.labeller.cheap, self.tally.total)
        draws = min(max(self.tally.total // 200, cheap), KEPT)
        default = draws if draws >= FEWEST_DRAWS else 0
        self.draws = default if context.settings.draws is None else context.settings.draws
        counts = {c: n for c, n in self.tally.counts.items() if c not in TRIVIAL and n >= FEWEST_EXAMPLES}
        self.leading = [c for c in counts if c in sorted(counts, key=lambda c: -counts[c])[:LEADING_CLASSES]]

    def summary(self) -> dict[str, Any]:
        context, tally = self.context, self.tally
        context.files.write_arrays(TALLY_FILE, tally.arrays())
        sorted_out = self._conduction()
        drawn_for = self.leading if self.draws else []
        details = {
            "label": self.column,
            "draws": self.draws,
            "insulators": self._insulators(sorted_out) if sorted_out else [],
            "reduced": self._each("reduced models", self._reduced, drawn_for),
            "learned": self._each("learned distributions", lambda c: self._learned(c, sorted_out), drawn_for),
            "tree": self._tree(),
            "products": [
                row
                for c in self.leading
                for row in product_features(tally, c, degree=context.settings.degree)
            ],
            "forest": forest_importance(tally, context.threads) if context.settings.forest else None,
        }
        prototypes = self._each("prototypes", self._prototype, list(tally))
        return plain({"importance": importance(tally), "prototypes": prototypes, "statistics": details})

    def _labeller(self) -> Labeller:
        study = self.context.study
        if self.column == "phase" or study.topology is None:
            return PhaseLabeller(study.model, self.context.label)
        return BandLabeller(study.model, study.topology.model_copy(update={"z2": self.column == "z2"}))

    def _stream(self) -> tuple[Tally, Conduction | None]:
        """One pass over the store."""
        results, topology = self.context.results, self.context.study.topology
        size = max(_NUMBERS_PER_CHUNK // len(results.parameters), 1000)
        space = Space.spanning([self.context.study.plan.corners()])
        has_band_gaps = self.column != "phase" and topology is not None and topology.gaps
        names = ["gap", "splitting"] if self.column == "phase" else ["indirect_gap"] * has_band_gaps
        tally, sorted_out = Tally(space), Conduction(space) if has_band_gaps else None
        for _, samples, columns in results.chunks([self.column, *names], size=size):
            gaps = _protecting_gaps(columns)
            tally.add(samples, columns[self.column], gaps=gaps)
            if sorted_out and gaps is not None:
                sorted_out.add(samples, np.asarray(columns[self.column]), gaps > 0)
            self.context.progress("statistics", tally.total, results.count)
        return tally, sorted_out

    def _each(self, what: str, job: Callable[[Label], Any], labels: list[Label]) -> list[Any]:
        """The results of `job` for the classes that have one."""
        done = []

        def counted(label: Label) -> Any:
            result = job(label)
            done.append(label)
            self.context.progress(what, len(done), len(labels))
            return result

        # Diagonalization uses every thread by itself.
        threads = 1 if self.column == "phase" else self.context.threads
        return [result for result in map_threads(counted, labels, threads) if result is not None]

    def _conduction(self) -> Conduction | None:
        if self.stored_conduction or not self.draws or not isinstance(self.labeller, BandLabeller):
            return self.stored_conduction
        return conduction(self.tally, self.labeller, self.draws)

    def _insulators(self, sorted_out: Conduction) -> list[dict[str, Any]]:
        kinds = {"insulators": sorted_out.insulators, "metals": sorted_out.metals}
        scores = {kind: importance(tally) for kind, tally in kinds.items()}
        return [
            {
                "label": label,
                **{kind: tally.counts.get(label, 0) for kind, tally in kinds.items()},
                "importance": {
                    kind: [row for row in rows if row.label == label] for kind, rows in scores.items()
                },
            }
            for label in self.tally
        ]

    def _reduced(self, label: Label) -> dict[str, Any] | None:
        if (found := reduction(self.tally, label, self.labeller, self.draws)) is None:
            return None
        ties, model = {one.parameter: one.expression for one in found.ties}, self.context.model
        return {
            "label": label,
            "ties": ties,
            "features": len(found.tally.space.coordinates),
            "share": found.share,
            "classes": [{"label": c, "share": n / found.tally.total} for c, n in found.tally.counts.items()],
            "importance": importance(found.tally, [label]),
            "file": self._save(tie(model, ties), "reduced", label)
            if isinstance(model, TightBinding)
            else None,
        }

    def _learned(self, label: Label, sorted_out: Conduction | None) -> dict[str, Any] | None:
        good, uniform = self.tally, self.tally.counts[label] / self.tally.total
        if sorted_out:
            good = sorted_out.insulators
            count = good.counts.get(label, 0)
            uniform *= count / (count + sorted_out.metals.counts.get(label, 0))
        if good.counts.get(label, 0) < FEWEST_EXAMPLES:
            return None
        return plain(learned_yields(good.kept(label), label, self.labeller, self.draws)) | {
            "uniform": uniform
        }

    def _tree(self) -> dict[str, Any] | None:
        if (tree := decision_tree(self.tally, self.context.settings.depth)) is None:
            return None
        rules = tree.text(lambda label: class_name(label, self.column)).splitlines()
        return {"rules": rules, "accuracy": tree.accuracy, "chance": tree.chance}

    def _prototype(self, label: Label) -> dict[str, Any] | None:
        if (found := prototype(self.tally, label, self.labeller)) is None:
            return None
        return {
            "label": label,
            "parameters": write_values(found.model.parameters),
            "file": self._save(found.model, "prototype", label),
            **found.gaps,
            "noise": found.noise,
            "trials": found.trials,
            "free_numbers": found.free_numbers,
            "mean_is_in_class": found.mean_is_in_class,
        }

    def _save(self, model: Model, kind: str, label: Label) -> str:
        """Write a model file, and give its path from the study's folder."""
        name, files = f"{kind}_{self.column}_{label}.toml", self.context.files
        with files.writing(name) as path:
            write_model(model, path)
        return f"{files.directory.name}/{name}"


def _protecting_gaps(columns: Columns) -> Array | None:
    if "gap" in columns:
        return np.asarray(columns["gap"]) - np.asarray(columns["splitting"])
    return np.asarray(columns["indirect_gap"]) if "indirect_gap" in columns else None
