"""A study's labels for some samples, wherever they are computed."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from chernforge.arrays import Coded, Columns, Samples, sample_count, take_samples
from chernforge.bands.invariants.gaps import GAP_NAMES
from chernforge.errors import ShortOfMemory
from chernforge.label import topology
from chernforge.models.model import Model
from chernforge.store.columns import assemble
from chernforge.store.results import PARAMETER, SELECTED
from chernforge.study.condition import OPEN, TRUE
from chernforge.study.definition import Study


def label(study: Study, samples: Samples, threads: int = 1, device: str = "cpu") -> Columns:
    """Every result that `study` would store for `samples`."""
    count = sample_count(samples)
    columns = single_particle(study, samples, device)
    rows = np.flatnonzero(np.asarray(columns.pop(SELECTED, np.ones(count))))
    if study.manybody is None:
        return columns
    found = many_body(study, take_samples(samples, rows), threads, device) if len(rows) else {}
    return columns | assemble([(rows, found), ([], _failed_many_body(""))], count)


def single_particle(study: Study, samples: Samples, device: str = "cpu") -> Columns:
    """The results of [topology] and, under a condition, which samples it selects."""
    settings = study.topology
    if settings is None:
        return {}

    numbers = ["chern", *(["z2"] if settings.z2 else [])]
    columns = _isolating_failures(
        lambda some: topology.label_topology(study.model, some, settings, device),
        samples,
        lambda reason: {
            **{name: np.full(1, np.nan, np.float32) for name in numbers},
            **(_no_gaps() if settings.gaps else {}),
            "status": _one("undetermined"),
            "reason": _one(reason),
        },
        device,
    )
    return columns if study.where is None else _with_selection(study, samples, columns)


def many_body(study: Study, samples: Samples, threads: int, device: str = "cpu") -> Columns:
    from chernforge.label.manybody import label_manybody

    settings = study.manybody
    assert settings is not None
    return _isolating_failures(
        lambda some: label_manybody(study.model, some, settings, threads, device),
        samples,
        _failed_many_body,
        device,
    )


def gaps(study: Study, samples: Samples) -> Columns:
    """The refined gaps of the bands that [topology] names."""

    assert study.topology is not None
    settings = study.topology
    return _isolating_failures(
        lambda some: topology.label_gaps(study.model, some, settings), samples, lambda _: _no_gaps()
    )


def condition_values(model: Model, samples: Samples, results: Mapping[str, Any]) -> dict[str, Any]:
    """What a condition may name: the results, and each parameter, as `param_NAME` too."""
    parameters = {**model.parameters, **samples}
    return {**{PARAMETER + name: value for name, value in parameters.items()}, **parameters, **results}


def _with_selection(study: Study, samples: Samples, columns: Columns) -> Columns:
    """Gaps cost far more than Chern numbers, so they are refined only where the condition hangs on them."""
    assert study.where is not None
    where, count = study.where, sample_count(samples)

    def verdicts(results: Mapping[str, Any]) -> Any:
        return np.broadcast_to(where(condition_values(study.model, samples, results)), count)

    if where.names & set(GAP_NAMES) - columns.keys():
        rows = np.flatnonzero(verdicts(columns | dict.fromkeys(GAP_NAMES, np.nan)) == OPEN)
        found = gaps(study, take_samples(samples, rows)) if len(rows) else {}
        columns = columns | assemble([([], _no_gaps()), (rows, found)], count)
    return columns | {SELECTED: verdicts(columns) == TRUE}


def _isolating_failures(
    labeller: Callable[[Samples], Columns],
    samples: Samples,
    failed: Callable[[str], Columns],
    device: str = "cpu",
) -> Columns:
    """`labeller(samples)`; a sample that makes it raise is found by halving, and gets `failed(reason)`."""
    count = sample_count(samples)
    try:
        return labeller(samples)
    except topology.SAMPLE_FAULTS as error:
        # A missing card and a lack of memory belong to the machine, and must not become a sample's label.
        if device != "cpu" or isinstance(error, ShortOfMemory):
            raise
        if count == 1:
            return failed(f"{type(error).__name__}: {error}"[:300])
    halves = (slice(count // 2), slice(count // 2, count))
    pieces = [(rows, _isolating_failures(labeller, take_samples(samples, rows), failed)) for rows in halves]
    return assemble(pieces, count)


def _one(text: str) -> Coded:
    return Coded(np.zeros(1, np.int8), (text,))


def _no_gaps() -> Columns:
    return {name: np.full(1, np.nan) for name in GAP_NAMES}


def _failed_many_body(reason: str) -> Columns:
    numbers: Columns = {name: np.full(1, np.nan) for name in ("gap", "splitting")}
    return {"phase": _one("undetermined"), "phase_reason": _one(reason), **numbers}
