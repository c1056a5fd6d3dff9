"""A CUDA card against all of this machine's cores. Without a card there are no rows."""

from collections.abc import Callable
from functools import partial

import numpy as np
from harness import Peers, Row, timed

import chernforge
from chernforge.arrays import Array
from chernforge.cuda import require_device
from chernforge.errors import InputError
from chernforge.label.manybody import ManyBodySettings, label_manybody
from chernforge.label.topology import TopologySettings, label_topology
from chernforge.resources import available_cores, map_threads

CORES = available_cores()
CHECKERBOARD = chernforge.model("checkerboard")


def levels(cluster: str, particles: int, device: str, **options: object) -> Array:
    result = chernforge.diagonalize(CHECKERBOARD, cluster, particles, flat=True, device=device, **options)
    return np.concatenate([sector.energies for sector in result.sectors])


def phases(cluster: str, particles: int, count: int, device: str) -> Array:
    settings = ManyBodySettings.parse({"cluster": cluster, "particles": particles, "flat": True})
    samples = {"t2": np.linspace(0.15, 0.45, count)}
    return label_manybody(CHECKERBOARD, samples, settings, CORES, device)["phase"].codes


def cherns(count: int, device: str) -> Array:
    def label(masses: Array) -> Array:
        return label_topology(haldane, {"m": masses}, TopologySettings(), device)["chern"]

    haldane = chernforge.model("haldane")
    return np.concatenate(map_threads(label, np.array_split(np.linspace(-2, 2, count), CORES), CORES))


JOBS = {
    "all sectors of 4x6 with the Hall number": partial(levels, "4x6", 8, hall=True),
    "one 5x6 sector, 1 level": partial(levels, "5x6", 10, levels=1, sectors=["0,0"]),
    "256 phase labels on 4x6": partial(phases, "4x6", 8, 256),
    "a million two-band Chern numbers": partial(cherns, 10**6),
}


def compared(name: str, job: Callable[..., Array]) -> Row:
    np.testing.assert_allclose(job(device="cuda"), job(device="cpu"), rtol=0, atol=1e-9)
    card, cpu = (timed(partial(job, device=device), 1, warm_up=False) for device in ("cuda", "cpu"))
    return Row(f"{name}, on the card", card, f"chernforge on {CORES} cores", cpu)


def rows(peers: Peers) -> list[Row]:
    try:
        require_device("cuda")
    except InputError:
        return []
    return [compared(name, job) for name, job in JOBS.items()]
