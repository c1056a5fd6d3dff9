"""The one sample whose bands and spectra the report shows."""

from typing import Any

import numpy as np

from chernforge.arrays import Array
from chernforge.label.topology import SAMPLE_FAULTS
from chernforge.models.model import Model
from chernforge.models.parameters import write_values
from chernforge.progress import Progress
from chernforge.store.columns import decoded
from chernforge.store.results import Results
from chernforge.study import labelling
from chernforge.study.definition import Study

MOST_CANDIDATES = 32
SAMPLES_PER_CANDIDATE = 50


def representative(
    study: Study, results: Results, classes: Any, threads: int, device: str, progress: Progress
) -> dict[str, Any]:
    """The best sample of the most telling class, with its results and, if it has one, its whole spectrum."""
    diagonalized = results.selected()
    gaps: dict[str, Any] = {}
    if len(diagonalized):
        number = _most_robust(results, diagonalized)
    else:
        number, gaps = _widest_gap(study, results, classes)
    row = results.read(numbers=np.array([number]))
    varied = {name: values[0].item() for name, values in row.samples.items()}
    found: dict[str, Any] = {
        "sample": number,
        "parameters": write_values({**study.model.parameters, **varied}),
        "bands": _bands(study),
        "results": {name: decoded(column)[0] for name, column in row.columns.items()} | gaps,
    }
    if len(diagonalized) and np.isfinite(found["results"].get("ground_energy", np.nan)):
        progress("spectra for the report", 0, 1)
        found |= _spectra(study, study.model.set(**varied), threads, device)
        progress("spectra for the report", 1, 1)
    return found


def _bands(study: Study) -> tuple[int, int]:
    """The range of the bands that the study labels."""
    if study.manybody is None and study.topology is not None and study.topology.occupied:
        return 0, study.topology.occupied
    settings = study.manybody or study.topology
    assert settings is not None
    return int(np.min(settings.band or 0)), int(np.max(settings.band or 0)) + 1


def _most_robust(results: Results, numbers: range | Array) -> int:
    columns = results.read(["phase", "gap", "splitting"], [], numbers).columns
    phase, gap, splitting = (decoded(column) for column in columns.values())
    rank = np.select([phase == "fci", phase == "none", phase == "undetermined"], [3, 1, 0], 2)
    best = np.lexsort((np.nan_to_num(gap - splitting, nan=-np.inf), rank))[-1]
    return int(numbers[best])


def _widest_gap(study: Study, results: Results, classes: Any) -> tuple[int, dict[str, Any]]:
    """Of the first few samples in the commonest non-trivial class, that with the largest direct gap."""
    column = "z2" if "z2" in classes else "chern"
    known = [entry for entry in classes[column] if entry["label"] is not None]
    if not known:
        return 0, {}
    entry = max(known, key=lambda entry: (entry["label"] != 0, entry["count"]))
    matches = (
        chunk.numbers[chunk.columns[column] == entry["label"]] for chunk in results.chunks([column], [])
    )
    members = next(numbers for numbers in matches if len(numbers))
    # Refined gaps are dear, so their number stays small beside that of the labels.
    count = min(MOST_CANDIDATES, len(members), 1 + results.count // SAMPLES_PER_CANDIDATE)
    numbers = members[((np.arange(count) + 0.5) * len(members) / count).astype(int)]
    gaps = {
        name: decoded(values)
        for name, values in labelling.gaps(study, results.read([], None, numbers).samples).items()
    }
    best = np.nan_to_num(gaps["direct_gap"], nan=-np.inf).argmax()
    return int(numbers[best]), {name: values[best] for name, values in gaps.items()}


def _spectra(study: Study, model: Model, threads: int, device: str) -> dict[str, Any]:
    from chernforge.label.manybody import diagonalize

    assert study.manybody is not None
    try:
        result = diagonalize(model, threads=threads, device=device, **study.manybody.given)
    except SAMPLE_FAULTS:
        return {}
    return {"diagonalization": result.drawn}
