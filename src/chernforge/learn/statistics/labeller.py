"""How the statistics have their own proposals labelled."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from chernforge.arrays import Array, Coded, Columns, Samples, sample_count, take_samples
from chernforge.label.topology import (
    TopologySettings,
    check_topology,
    label_gaps,
    label_insulators,
    label_topology,
)
from chernforge.learn.statistics.classes import Label, is_class
from chernforge.models.model import Model
from chernforge.models.tight_binding import TightBinding

_CHEAP_TWO_BAND_LABELS = 2000
_METAL_WEIGHT = 0.1
"""A direct gap counts this much beside an indirect one, so that an insulator is preferred."""


class Verdict(NamedTuple):
    """For each sample: how firmly it has the label, which is NaN if it does not, and its gaps by name."""

    merits: Array
    gaps: dict[str, Array]


@dataclass(frozen=True)
class Labeller(ABC):
    model: Model

    @property
    def cheap(self) -> int:
        """How many labels cost too little to count."""
        return 0

    @abstractmethod
    def labels(self, samples: Samples) -> Array | Coded: ...

    @abstractmethod
    def judge(self, samples: Samples, label: Label) -> Verdict: ...

    def hits(self, samples: Samples, label: Label) -> Array:
        """Whether each sample is what a search for the class wants."""
        return is_class(self.labels(samples), label)


@dataclass(frozen=True)
class BandLabeller(Labeller):
    """The Chern number or, with `settings.z2`, the Z2 index. A hit is an insulator."""

    settings: TopologySettings = field(default_factory=TopologySettings)

    def __post_init__(self) -> None:
        check_topology(self.model, self.settings)

    @property
    def cheap(self) -> int:
        if not isinstance(self.model, TightBinding):
            return 0
        return int(_CHEAP_TWO_BAND_LABELS * (2 / len(self.model.orbitals)) ** 2)

    def labels(self, samples: Samples) -> Array:
        columns = label_topology(self.model, samples, self.settings.model_copy(update={"gaps": False}))
        return np.asarray(columns["z2" if self.settings.z2 else "chern"])

    def judge(self, samples: Samples, label: Label) -> Verdict:
        inside = is_class(self.labels(samples), label)
        gaps = {name: np.full(len(inside), np.nan) for name in ("direct_gap", "indirect_gap")}
        if inside.any():
            found = label_gaps(self.model, take_samples(samples, inside), self.settings, width=False)
            for name, values in gaps.items():
                values[inside] = found[name]
        direct, indirect = np.fmax(gaps["direct_gap"], 1e-300), np.nan_to_num(gaps["indirect_gap"])
        # A metal counts for less the more its bands overlap, which leads a search towards insulators.
        merits = np.maximum(indirect, 0) + _METAL_WEIGHT * direct / (1 - np.minimum(indirect, 0) / direct)
        return Verdict(np.where(inside, merits, np.nan), gaps)

    def insulating(self, samples: Samples) -> Array:
        """Whether each sample's indirect gap is positive."""
        if not sample_count(samples):
            return np.zeros(0, dtype=bool)
        return label_insulators(self.model, samples, self.settings)

    def hits(self, samples: Samples, label: Label) -> Array:
        inside = super().hits(samples, label)
        inside[inside] = self.insulating(take_samples(samples, inside))
        return inside


@dataclass(frozen=True)
class PhaseLabeller(Labeller):
    """The many-body phase; `diagonalize` gives the columns of `label_manybody` for some samples."""

    diagonalize: Callable[[Samples], Columns]

    def labels(self, samples: Samples) -> Array | Coded:
        return self.diagonalize(samples)["phase"]

    def judge(self, samples: Samples, label: Label) -> Verdict:
        columns = self.diagonalize(samples)
        gaps: dict[str, Array] = {
            name: np.asarray(columns[name])
            for name in ("gap", "splitting", "entanglement_gap")
            if name in columns
        }
        # `gap` and `splitting` describe the fractional state, and say nothing of how firm another phase is.
        margins = {"none": 0.0, "cdw": gaps.get("entanglement_gap", 0.0)}.get(
            str(label), gaps["gap"] - gaps["splitting"]
        )
        return Verdict(np.where(is_class(columns["phase"], label), np.fmax(margins, 0), np.nan), gaps)
