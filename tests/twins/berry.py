"""Slow, plain versions of the invariants and gaps, on fine uniform meshes, and models to try them on."""

import numpy as np
from scipy.optimize import minimize

from chernforge.models.builder import tight_binding

NEAR = [(1, 0), (0, 1), (1, -1)]
OBLIQUE = [[1.0, 0.0], [0.3, 0.9]]


def model_of(hoppings, lattice=OBLIQUE, positions=None):
    """The model with t(R) = hoppings[R] for half of the cells; t(0, 0) must be Hermitian."""
    size = len(next(iter(hoppings.values())))
    names = [f"o{n}" for n in range(size)]
    positions = np.zeros((size, len(lattice))) if positions is None else positions
    rows, onsite = [], {}
    for cell, matrix in hoppings.items():
        for (i, j), value in np.ndenumerate(np.asarray(matrix, dtype=complex)):
            if not any(cell) and i == j:
                onsite[names[i]] = float(value.real)
            elif value and (any(cell) or i < j):
                rows.append((names[i], names[j], [int(step) for step in cell], complex(value)))
    orbitals = dict(zip(names, np.asarray(positions).tolist(), strict=True))
    return tight_binding(
        lattice=np.asarray(lattice).tolist(), orbitals=orbitals, onsite=onsite, hoppings=rows
    )


def hoppings_of(model):
    cells, matrices = model.hopping_matrices
    return {tuple(cell): t for cell, t in zip(cells.tolist(), matrices, strict=True) if tuple(cell) >= (0, 0)}


def random_hoppings(seed, size, cells=NEAR):
    real, imaginary = np.random.default_rng(seed).normal(size=(2, len(cells) + 1, size, size))
    first, *others = real + 1j * imaginary
    return {(0, 0): (first + first.conj().T) / 2} | dict(zip(cells, np.array(others) / 2, strict=True))


def random_unitary(seed, size):
    return np.linalg.qr(random_hoppings(seed, size)[1, 0]).Q


def in_basis(hoppings, unitary):
    return {cell: unitary @ t @ unitary.conj().T for cell, t in hoppings.items()}


def mesh(side):
    return np.stack(np.meshgrid(*[np.arange(side) / side] * 2, indexing="ij"), axis=-1)


def _links(start, end):
    return start.conj().swapaxes(-1, -2) @ end


def fukui(model, bands, side):
    """The Chern number on a fixed mesh, and the largest flux through a plaquette."""
    states = np.linalg.eigh(model.hamiltonian(mesh(side)))[1][..., bands]
    first, second = (np.linalg.det(_links(states, np.roll(states, -1, axis))) for axis in (0, 1))
    flux = -np.angle(first * np.roll(second, -1, 0) * np.conj(np.roll(first, -1, 1) * second))
    return model.lattice.orientation * round(flux.sum() / (2 * np.pi)), np.abs(flux).max()


def wannier_z2(model, occupied, side):
    """Z2 from the flux through half the zone and the Kramers pairs of the Wilson loops on its edges.

    It never sees the operator of time reversal. Also returns the largest flux through a plaquette.
    """
    states = np.linalg.eigh(model.hamiltonian(mesh(side)[:, : side // 2 + 1]))[1][..., :occupied]
    along = _links(states, np.roll(states, -1, 0))
    first, second = np.linalg.det(along), np.linalg.det(_links(states[:, :-1], states[:, 1:]))
    flux = np.angle(first[:, :-1] * np.roll(second, -1, 0) * np.conj(first[:, 1:] * second))
    edges = []
    for links in (along[:, 0], along[:, -1]):
        left, _, right = np.linalg.svd(links)
        # The offset keeps a pair that symmetry pins to -1 off the branch cut.
        edges.append(np.angle(np.linalg.eigvals(np.linalg.multi_dot(left @ right)) * np.exp(0.1j)).sum())
    return round((flux.sum() - edges[0] + edges[1]) / (2 * np.pi)) % 2, np.abs(flux).max()


def gaps(model, bands, side=60):
    """The direct gap, indirect gap and width of `bands`, polished from the best minima of a mesh."""
    k = mesh(side)
    on_mesh = model.energies(k)

    def least(function):
        values = function(on_mesh)
        lowest = np.all(
            [values <= np.roll(values, step, axis) for step in (-1, 1) for axis in (0, 1)], axis=0
        )
        starts = k[lowest][np.argsort(values[lowest])[:4]]
        simplices = [start + np.array([(0, 0), (1, 0), (0, 1)]) / side for start in starts]
        return min(
            minimize(
                lambda q: function(model.energies(q)),
                s[0],
                method="Nelder-Mead",
                options={"initial_simplex": s},
            ).fun
            for s in simplices
        )

    cuts = [cut for cut in (bands.start, bands.stop) if 0 < cut < len(model.orbitals)]
    tops = {n: -least(lambda e, n=n: -e[..., n - 1]) for n in {*cuts, bands.stop}}
    bottoms = {n: least(lambda e, n=n: e[..., n]) for n in {*cuts, bands.start}}
    direct = min(least(lambda e, n=n: e[..., n] - e[..., n - 1]) for n in cuts)
    return direct, min(bottoms[n] - tops[n] for n in cuts), tops[bands.stop] - bottoms[bands.start]
