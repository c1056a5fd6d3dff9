"""Certified Chern labels of 2 to 8 orbitals, against fixed meshes that prove nothing."""

from itertools import product

import numpy as np
from harness import Peers, Row, timed

from chernforge.arrays import Array, Samples
from chernforge.formats.open import model as open_model
from chernforge.label.topology import TopologySettings, label_topology
from chernforge.models.builder import tight_binding
from chernforge.models.tight_binding import TightBinding

MESH = 24
BASELINE = "batched NumPy `eigh`, 24x24"
COUNT, PEER_COUNT = 1000, 40


def cloud(model: TightBinding, count: int) -> Samples:
    """Each parameter of H(k) moved by about its own size."""
    generator = np.random.default_rng(1)
    samples = {}
    for name in model.band_parameters:
        value, (real, imaginary) = model.parameters[name], generator.uniform(-1, 1, (2, count))
        samples[name] = value + abs(value) * (real + 1j * imaginary if isinstance(value, complex) else real)
    return samples


def all_to_all(orbitals: int) -> TightBinding:
    """A hard case: on a triangular lattice, each orbital hops at random to all within one cell."""
    generator, names = np.random.default_rng(orbitals), [f"o{n}" for n in range(orbitals)]
    links = [
        (i, j, cell)
        for i, j, cell in product(names, names, [(0, 0), (1, 0), (0, 1), (1, -1)])
        if any(cell) or i < j
    ]
    hoppings = {f"t{n}": 0.3 * complex(*generator.normal(size=2)) for n in range(len(links))}
    return tight_binding(
        lattice=[[1, 0], [0.5, 0.75**0.5]],
        orbitals=dict.fromkeys(names, (0, 0)),
        parameters=hoppings | {name: generator.normal() for name in names},
        onsite={name: name for name in names},
        hoppings=[(*link, value) for link, value in zip(links, hoppings, strict=True)],
    )


def batched_eigh(model: TightBinding, samples: Samples, occupied: int) -> Array:
    """The baseline: Fukui's formula on a fixed mesh."""
    links, size = model.hoppings, len(model.orbitals)
    amplitudes = model.coefficients(samples)[:, links.term] * links.weight * np.where(links.is_onsite, 0.5, 1)
    cells, which = np.unique(links.cell, axis=0, return_inverse=True)
    hoppings = np.zeros((len(amplitudes), len(cells), size * size), dtype=complex)
    np.add.at(hoppings, (slice(None), which.ravel(), links.i * size + links.j), amplitudes)
    waves = np.exp(2j * np.pi * np.indices((MESH, MESH)).reshape(2, -1).T @ cells.T / MESH)
    half = (waves @ hoppings).reshape(-1, MESH, MESH, size, size)
    states = np.linalg.eigh(half + half.conj().swapaxes(-1, -2))[1][..., :occupied]
    bras = states.conj().swapaxes(-1, -2)
    first, second = (np.linalg.det(bras @ np.roll(states, -1, axis)) for axis in (1, 2))
    flux = np.angle(first * np.roll(second, -1, 1) * np.conj(np.roll(first, -1, 2) * second))
    return -model.lattice.orientation * np.rint(flux.sum(axis=(1, 2)) / (2 * np.pi))


def against_eigh(name: str, model: TightBinding, occupied: int) -> Row:
    samples, settings = cloud(model, COUNT), TopologySettings(occupied=occupied)
    few = {parameter: values[:PEER_COUNT] for parameter, values in samples.items()}
    agreement = np.mean(label_topology(model, few, settings)["chern"] == batched_eigh(model, few, occupied))
    assert agreement > 0.8, "the baseline computes something else"
    ours = timed(lambda: label_topology(model, samples, settings), 2) / COUNT
    theirs = timed(lambda: batched_eigh(model, few, occupied), 2) / PEER_COUNT
    return Row(f"one certified Chern label: {name}", ours, BASELINE, theirs, 5)


def pythtb_chern(model: TightBinding) -> int:
    import pythtb

    peer, links = pythtb.tb_model(2, 2, model.lattice.vectors, model.positions), model.hoppings
    for i, j, cell, value in zip(links.i, links.j, links.cell, model.amplitudes(links), strict=True):
        if i == j and not cell.any():
            peer.set_onsite(value.real, int(i))
        else:
            peer.set_hop(value, int(i), int(j), cell)
    states = pythtb.wf_array(peer, [MESH + 1, MESH + 1])
    states.solve_on_grid([0, 0])
    return round(states.berry_flux([0]) / (2 * np.pi))


def rows(peers: Peers) -> list[Row]:
    table = [
        against_eigh("kagome, 3 orbitals", open_model("kagome"), 1),
        against_eigh("Kane-Mele, 4 orbitals", open_model("kane_mele"), 2),
        *(against_eigh(f"{size} orbitals, all coupled", all_to_all(size), size // 2) for size in (3, 6, 8)),
    ]
    if peers.has("pythtb"):
        from importlib.metadata import version

        haldane = open_model("haldane")
        samples = cloud(haldane, 10**5)
        assert pythtb_chern(haldane) == -1
        ours = timed(lambda: label_topology(haldane, samples, TopologySettings())) / 10**5
        theirs = timed(lambda: pythtb_chern(haldane))
        table.append(
            Row("one certified Chern label: Haldane", ours, f"PythTB {version('pythtb')}, 24x24", theirs, 600)
        )
    return table
