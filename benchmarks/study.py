"""Certified two-band labels through `run`, sampling and storing included."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from harness import Peers, Row, timed

from chernforge.arrays import Array, Samples
from chernforge.models.tight_binding import TightBinding
from chernforge.resources import available_cores
from chernforge.study.file import read_study
from chernforge.study.run import run

COUNT, SMALL = 10**6, 10**4
MESH, BATCH = 24, 200
BASELINE = "closed-form NumPy, 24x24"
MODELS = {
    "Haldane": {"name": "haldane", "set": {"m": 1.05}},
    "honeycomb, 19 features": {"lattice": "honeycomb", "shells": 2},
    "honeycomb, four shells": {"lattice": "honeycomb", "shells": 4},
    "checkerboard": {"name": "checkerboard", "set": {"m": 1.0}},
}


def closed_form(model: TightBinding, samples: Samples) -> Array:
    """The baseline: Fukui's formula on a fixed mesh, from the closed form of the lower eigenvector."""
    links = model.hoppings
    # The closed form vanishes at some high-symmetry momenta, so the mesh steps aside from them.
    k = (np.indices((MESH, MESH)).reshape(2, -1) + 0.01) / MESH
    waves = np.exp(2j * np.pi * links.cell @ k) * np.where(links.is_onsite, 0.5, 1.0)[:, None]
    across = links.i != links.j
    backward = links.i > links.j
    amplitudes = model.coefficients(samples)[:, links.term] * links.weight
    amplitudes[:, backward], waves[backward] = amplitudes[:, backward].conj(), waves[backward].conj()
    mass_waves, mixing_waves = (waves * (1 - 2 * links.i)[:, None])[~across], waves[across]
    found = []
    for batch in np.split(amplitudes, range(BATCH, len(amplitudes), BATCH)):
        mass = (batch[:, ~across] @ mass_waves).real.reshape(-1, MESH, MESH)
        mixing = (batch[:, across] @ mixing_waves).reshape(-1, MESH, MESH)
        upper, lower = mixing, -mass - np.sqrt(mass**2 + mixing.real**2 + mixing.imag**2)
        x, y = (upper.conj() * np.roll(upper, -1, axis) + lower * np.roll(lower, -1, axis) for axis in (1, 2))
        flux = np.angle(x * np.roll(y, -1, 1) * (np.roll(x, -1, 2) * y).conj())
        found.append(-model.lattice.orientation * np.rint(flux.sum(axis=(1, 2)) / (2 * np.pi)))
    return np.concatenate(found)


def cloud(model: dict, count: int) -> dict:
    return {"model": model, "sample": {"method": "disc", "radius": 2, "count": count}, "topology": {}}


@contextmanager
def pinned(cores: int) -> Iterator[None]:
    """Keep the thread that writes the files off any further core."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def seconds(model: dict, count: int, threads: int) -> float:
    with tempfile.TemporaryDirectory() as folder, pinned(threads):
        return timed(
            lambda: run(cloud(model, count), tempfile.mkdtemp(dir=folder), threads=threads, quiet=True), 4
        )


def per_sample(model: dict, threads: int) -> tuple[float, float]:
    """Without and with what any study costs once, which is mostly the drawing of its report."""
    small, large = (seconds(model, count, threads) for count in (SMALL, COUNT))
    return (large - small) / (COUNT - SMALL), large / COUNT


def baseline(model: dict) -> float:
    study = read_study(cloud(model, SMALL))
    samples = study.plan.draw()
    return timed(lambda: closed_form(study.model, samples)) / SMALL


def rows(peers: Peers) -> list[Row]:
    table = []
    for name, model in MODELS.items():
        (ours, with_report), theirs = per_sample(model, 1), baseline(model)
        table.append(Row(f"one of 10^6 two-band labels through `run`: {name}", ours, BASELINE, theirs, 12))
        if "features" in name:
            table.append(Row("the same, with its report", with_report, BASELINE, theirs, 5))
            if available_cores() > 1:
                table.append(Row("the same, on two cores", per_sample(model, 2)[0], "one core", ours, 1.7))
    return table
