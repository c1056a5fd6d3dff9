"""A CUDA card against all of this machine's cores. Without a card there are no rows."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product, starmap

import numpy as np
from harness import Peers, Row, timed

import chernforge
from chernforge.arrays import Array
from chernforge.cuda import require_device
from chernforge.errors import InputError
from chernforge.label.manybody import ManyBodySettings, label_manybody
from chernforge.label.topology import TopologySettings, label_topology
from chernforge.resources import available_cores, map_threads

CORES, DEVICES = available_cores(), ("cuda", "cpu")
QBCP = chernforge.model("qbcp")


def levels(cluster: str, particles: int, device: str, **options: object) -> Array:
    result = chernforge.diagonalize(QBCP, cluster, particles, flat=True, device=device, **options)
    return np.concatenate([sector.energies for sector in result.sectors])


def phases(count: int, device: str) -> Array:
    settings = ManyBodySettings.parse({"cluster": "4x6", "particles": 8, "flat": True})
    return label_manybody(QBCP, {"alpha": np.linspace(0.35, 3.55, count)}, settings, CORES, device)[
        "phase"
    ].codes


def cherns(count: int, device: str) -> Array:
    def label(masses: Array) -> Array:
        return label_topology(haldane, {"m": masses}, TopologySettings(), device)["chern"]

    haldane = chernforge.model("haldane")
    return np.concatenate(map_threads(label, np.array_split(np.linspace(-2, 2, count), CORES), CORES))


JOBS = {
    "all sectors of 4x6 with the Hall number": partial(levels, "4x6", 8, hall=True),
    "all sectors of 5x6 with the Hall number": partial(levels, "5x6", 10, levels=1, hall=True),
    "one 6x6 sector, 1 level": partial(levels, "6x6", 12, levels=1, sectors=["0,0"]),
    "1000 phase labels on 4x6": partial(phases, 1000),
    "a million two-band Chern numbers": partial(cherns, 10**6),
}
WARM_UPS = partial(levels, "4x6", 8, sectors=["0,0"]), partial(phases, 8), partial(cherns, 10**3)


def compared(name: str, job: Callable[..., Array]) -> Row:
    found: list[Array] = []

    def run(device: str) -> None:
        found.append(job(device=device))

    card, cpu = (timed(partial(run, device), 1, warm_up=False) for device in DEVICES)
    np.testing.assert_allclose(*found, rtol=0, atol=1e-9)
    return Row(f"{name}, on the card", card, f"chernforge on {CORES} cores", cpu)


def rows(peers: Peers) -> Iterator[Row]:
    try:
        require_device("cuda")
    except InputError:
        return
    for job, device in product(WARM_UPS, DEVICES):
        job(device=device)
    yield from starmap(compared, JOBS.items())
