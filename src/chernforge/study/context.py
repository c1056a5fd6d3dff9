"""What a stage is given."""

from dataclasses import dataclass
from typing import Any

from chernforge.arrays import Columns, Samples
from chernforge.files import Files
from chernforge.models.model import Model
from chernforge.progress import Progress
from chernforge.store.results import Results
from chernforge.study.definition import Study
from chernforge.study.labelling import label


@dataclass(frozen=True, kw_only=True)
class Context:
    study: Study
    settings: Any
    """The stage's own `Settings`."""
    results: Results
    """The stored samples and labels: `results.chunks(columns)` streams them, `results.read` picks some."""
    files: Files
    """The stage's own directory for these settings. What it holds is whole, and outlives an interruption."""
    threads: int
    device: str
    """"cpu" or "cuda"."""
    progress: Progress

    @property
    def model(self) -> Model:
        return self.study.model

    def label(self, samples: Samples) -> Columns:
        """Label further samples of the study's model exactly as the stored ones were."""
        return label(self.study, samples, self.threads, self.device)
