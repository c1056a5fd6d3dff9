"""The figures that sum Wu's study up."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from chernforge.arrays import Array
from chernforge.learn.form_factors.supervised import latent_accuracy

LABELLED = (
    "reconstruction",
    "truncation",
    "projection",
    "mixture",
    "interpolation",
    "extrapolation",
    "physical",
    "waves",
    "projected_waves",
    "twins",
    "path",
)
SCORES = ("svm_accuracy", "latent_accuracy", "reconstruction_agreement")


def summarize(found: Mapping[str, Mapping[str, Array]]) -> dict[str, Any]:
    """Plain values from the findings of every experiment. The `SCORES` are on held-out samples."""
    samples, baselines, loss, rebuilt = (
        found[name] for name in ("samples", "baselines", "loss", "reconstruction")
    )
    phases, scored = samples["phase"], samples["scored"]
    accuracies = {
        str(name): {split: float(baselines[split][row]) for split in ("random", "stretches")}
        for row, name in enumerate(baselines["classifier"])
    }
    return {
        "svm_accuracy": accuracies["svm"]["random"],
        "latent_accuracy": latent_accuracy(
            samples["latent"][scored], phases[scored], samples["held_out"][scored]
        ),
        "reconstruction_agreement": float((rebuilt["phase"] == phases[rebuilt["row"]]).mean()),
        "samples": len(phases),
        "held_out": int(samples["held_out"].sum()),
        "classes": _tally(phases[scored]),
        "baselines": accuracies,
        "kl_weight": float(loss["kl_weight"]),
        "loss": {
            str(split): {term: float(loss[term][row]) for term in ("reconstruction", "kl", "total")}
            for row, split in enumerate(loss["split"])
        },
        "regression": _regression(samples),
        "pca": {name: _pca(found[key]) for name, key in (("favoured", "pca"), ("all", "pca_all"))},
        "drawn_cherns": _tally(_integers(found["draws"]["chern"])),
        "generated": {name: _generated(found[name]) for name in LABELLED if found[name]},
        "wave": _wave(found["waves"]),
        "physical_wave": _wave(found["projected_waves"]) or _wave(found["twins"]),
    }


def wave_rows(found: Mapping[str, Array]) -> Array:
    """The charge density waves among labelled form factors: resolved bands first, by entanglement gap."""
    if not found:
        return np.zeros(0, dtype=int)
    rows = np.flatnonzero(found["phase"] == "cdw")
    return rows[np.lexsort((-found["entanglement_gap"][rows], ~found["resolved"][rows]))]


def _wave(found: Mapping[str, Array]) -> dict[str, Any] | None:
    """The best charge density wave; `sample` is its number in the file of its experiment."""
    if not len(rows := wave_rows(found)):
        return None
    names = ("phase_reason", "entanglement_gap", "chern", "resolved", "wu_metric", "excess", "distance")
    return {"sample": int(rows[0]), **{name: found[name][rows[0]].item() for name in names}}


def _tally(values: Array) -> dict[str, int]:
    return {str(value): count for value, count in Counter(values.tolist()).most_common()}


def _integers(cherns: Array) -> Array:
    return cherns[np.isfinite(cherns)].astype(int)


def _regression(samples: Mapping[str, Array]) -> dict[str, dict[str, float]]:
    """The held-out errors of each parameter, beside its standard deviation."""
    if "parameters" not in samples:
        return {}
    errors = np.abs(samples["regressed"] - samples["parameters"][samples["held_out"]])
    columns = zip(samples["parameter_names"], errors.T, samples["parameters"].T, strict=True)
    return {
        str(name): {
            "median_error": float(np.median(error)),
            "rms_error": float(np.sqrt((error**2).mean())),
            "spread": float(values.std()),
        }
        for name, error, values in columns
    }


def _pca(found: Mapping[str, Array]) -> dict[str, Any]:
    shares = np.cumsum(found["variances"]) / found["variances"].sum()
    return {
        "samples": len(found["members"]),
        "variance": float(found["variances"].sum()),
        "components_for": {str(share): int((shares < share).sum()) + 1 for share in (0.99, 0.9999)},
        "component_cherns": sorted(set(_integers(found["chern"][1:]).tolist())),
    }


def _generated(found: Mapping[str, Array]) -> dict[str, Any]:
    return {
        "count": len(found["phase"]),
        "phases": _tally(found["phase"]),
        "median_distance": float(np.median(found["distance"])),
        "largest_distance": float(found["distance"].max()),
    }
