"""The many-body Chern number of a ground manifold over the torus of twists (Niu, Thouless and Wu).

With A = i <psi|grad psi>, it is the Berry flux over 2 pi, oriented as a band's Chern number is. The overlaps
between twists hold those of the Bloch states, so a filled band gives its own Chern number.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise, product
from typing import NamedTuple

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.mesh_geometry import shortest_steps
from chernforge.bands.projected import ProjectedBand
from chernforge.errors import InputError
from chernforge.manybody.diagnostics.pictures import physical
from chernforge.manybody.diagnostics.transport import Transport
from chernforge.manybody.diagnostics.twists import Projector, after_a_turn, moved
from chernforge.manybody.eigensolver import meet, refine
from chernforge.manybody.hamiltonian import Hamiltonian, band_hamiltonian
from chernforge.manybody.levels import Demand, Levels
from chernforge.manybody.sizes import vector_bytes
from chernforge.manybody.space import Space
from chernforge.manybody.spectrum import Spectrum, State, sectors_of
from chernforge.manybody.workspace import Budget
from chernforge.resources import map_threads, require_memory

MESHES = (3, 6)
WEAKEST_LINK = 0.5
"""The metric bounds the curvature, so links above this leave no room for an unseen flux of 2 pi."""
RESIDUAL = 1e-4
_NEARLY_WHOLE = 0.02

Point = tuple[int, ...]


class Hall(NamedTuple):
    number: float | None
    """Per ground state; None where it is withheld."""
    reason: str


class Withheld(Exception):
    """No mesh would give a number."""


@dataclass(frozen=True, eq=False)
class Twisted:
    """The band at one twist, and the manifold's levels there by sector."""

    band: ProjectedBand
    manifold: dict[int, Levels]

    @property
    def energies(self) -> Array:
        return np.sort(np.concatenate([levels.energies for levels in self.manifold.values()]))


def hall_number(
    spectrum: Spectrum, states: Sequence[State], band: ProjectedBand, project: Projector, budget: Budget
) -> Hall:
    """The Hall number of the lowest `states` of `spectrum`, if they stay the lowest under every twist."""
    space, count = spectrum.hamiltonian.space, len(states)
    steps = shortest_steps(band.cluster, band.lattice)
    momenta = [state.sector.momentum for state in states]
    if any(Counter(after_a_turn(space, step)[momenta].tolist()) != Counter(momenta) for step in steps):
        return Hall(None, f"a whole turn of the twist carries the lowest {count} state(s) into higher ones")
    for size in MESHES:
        try:
            check_hall_size(space, count, size)
            mesh = _Mesh(spectrum, states, band, project, steps, size, budget)
            mesh.require_gap()
        except (Withheld, InputError) as error:
            return Hall(None, f"under a twist, {error}")
        if (total := mesh.chern()) is not None:
            total *= int(np.sign(np.linalg.det(steps @ band.lattice.reciprocal)))
            return Hall(
                total / count, f"{count} state(s) carry the Chern number {total}, on {size}x{size} twists"
            )
    return Hall(None, f"{size}x{size} twists do not resolve the lowest {count} state(s) or their band")


def mesh_bytes(space: Space, states: int, size: int = MESHES[0]) -> int:
    return (size + 1) ** 2 * states * vector_bytes(space)


def check_hall_size(space: Space, states: int, size: int = MESHES[0]) -> None:
    require_memory(mesh_bytes(space, states, size), f"the Hall number on {size}x{size} twists")


class _Mesh:
    """The manifold on size x size plaquettes, each twist started from its neighbour towards the centre."""

    def __init__(
        self,
        spectrum: Spectrum,
        states: Sequence[State],
        band: ProjectedBand,
        project: Projector,
        steps: Array,
        size: int,
        budget: Budget,
    ) -> None:
        self.spectrum, self.budget = spectrum, budget
        self.span = range(-(size // 2), size - size // 2 + 1)
        self.points: dict[Point, Twisted] = {(0, 0): Twisted(band, _by_sector(spectrum, states))}
        self._links: dict[tuple[Point, Point], dict[int, Array]] = {}
        for _, ring in groupby(sorted(product(self.span, repeat=2), key=_distance)[1:], key=_distance):
            self._grow(list(ring), lambda point: project(moved(band.cluster, np.array(point) @ steps / size)))

    def require_gap(self) -> None:
        """No other level of any sector may reach the manifold.

        The far edges only relabel the near ones, and symmetry maps the centred mesh onto itself.
        """
        space = self.spectrum.hamiltonian.space
        inner = [self.points[point] for point in product(self.span[:-1], repeat=2) if point != (0, 0)]
        own = list(self.points[0, 0].manifold)

        def exclude(momentum: int) -> None:
            demands = []
            for twisted in inner:
                hamiltonian = twisted.manifold[own[0]].hamiltonian
                levels = Levels(hamiltonian, sectors_of(space)[momentum], precise=False)
                if found := twisted.manifold.get(momentum):
                    levels.energies, levels.vectors = found.energies, list(found.vectors)
                top = twisted.energies[-1]
                demands.append(Demand(levels, 0, top + 10 * levels.tie + 4 * hamiltonian.accuracy))
            meet(demands, self.budget)
            taken = len(self.points[0, 0].manifold[momentum].vectors) if momentum in own else 0
            for levels, ceiling in ((demand.levels, demand.ceiling) for demand in demands):
                if levels.energies[taken:].min(initial=levels.floor) < ceiling - 2 * levels.tie:
                    raise Withheld("the gap above the ground states closes")

        distinct = [levels.sector.momentum for levels in self.spectrum.distinct]
        map_threads(exclude, dict.fromkeys([*own, *distinct]), self.budget.jobs)

    def chern(self) -> int | None:
        """The flux over 2 pi along the steps, or None unless the mesh resolves it."""
        loops = [_edges(*corner) for corner in product(self.span[:-1], repeat=2)]
        for loop in loops:
            if _flux([self.points[a].band.overlaps(self.points[b].band) for a, b in loop]) is None:
                return None
        edges = {(min(edge), max(edge)) for loop in loops for edge in loop}
        map_threads(lambda edge: self._link(*edge), edges, self.budget.jobs)
        total = 0.0
        for loop in loops:
            links = [self._link(*edge) for edge in loop]
            for momentum in links[0]:
                if (flux := _flux([link[momentum] for link in links])) is None:
                    return None
                total += flux / (2 * np.pi)
        return round(total) if abs(total - round(total)) < _NEARLY_WHOLE and self._closes() else None

    def _closes(self) -> bool:
        """Whether opposite edges hold the same levels, which a warm start could have missed."""
        first, last = self.span[0], self.span[-1]
        opposite = [pair for n in self.span for pair in (((first, n), (last, n)), ((n, first), (n, last)))]
        levels = [levels for twisted in self.points.values() for levels in twisted.manifold.values()]
        allowed = max(4 * one.residuals.max() + one.tie + one.hamiltonian.accuracy for one in levels)
        allowed += 1e-9 * np.abs(self.points[0, 0].energies).max()
        return all(
            np.abs(self.points[near].energies - self.points[far].energies).max() <= allowed
            for near, far in opposite
        )

    def _grow(self, ring: Sequence[Point], project: Callable[[Point], ProjectedBand]) -> None:
        """Add twists that are equally far from the centre, and so can be solved side by side."""

        def prepare(point: Point) -> tuple[ProjectedBand, Hamiltonian, Transport]:
            band = project(point)
            hamiltonian = band_hamiltonian(band, physical(self.spectrum.hamiltonian.space))
            return band, hamiltonian, self._transport(band, _parent(point))

        def solve(task: tuple[Point, int]) -> tuple[Levels, Array]:
            point, momentum = task
            _, hamiltonian, transport = prepared[point]
            origin = self.points[_parent(point)].manifold[momentum]
            starts = transport(origin.sector, origin.vectors)
            normalised = starts / np.linalg.norm(starts, axis=1, keepdims=True)
            sector = sectors_of(hamiltonian.space)[momentum]
            levels = refine(hamiltonian, sector, list(normalised), self.budget, tolerance=RESIDUAL)
            if len(levels.vectors) < len(normalised):
                raise Withheld("the eigensolver does not converge")
            return levels, _overlaps(levels, starts)

        prepared = dict(zip(ring, map_threads(prepare, ring, self.budget.jobs), strict=True))
        momenta = list(self.points[0, 0].manifold)
        tasks = list(product(ring, momenta))
        solved = dict(zip(tasks, map_threads(solve, tasks, self.budget.jobs), strict=True))
        for point in ring:
            self.points[point] = Twisted(prepared[point][0], {k: solved[point, k][0] for k in momenta})
            self._links[point, _parent(point)] = {k: solved[point, k][1] for k in momenta}

    def _link(self, bra: Point, ket: Point) -> dict[int, Array]:
        """<psi_a|psi'_b> in each sector."""
        if (ket, bra) in self._links:
            return {momentum: link.conj().T for momentum, link in self._links[ket, bra].items()}
        if (bra, ket) not in self._links:
            transport = self._transport(self.points[bra].band, ket)
            self._links[bra, ket] = {
                k: _overlaps(self.points[bra].manifold[k], transport(levels.sector, levels.vectors))
                for k, levels in self.points[ket].manifold.items()
            }
        return self._links[bra, ket]

    def _transport(self, band: ProjectedBand, origin: Point) -> Transport:
        overlaps = band.overlaps(self.points[origin].band)
        if not np.abs(np.linalg.det(overlaps)).min() > 1e-9:
            raise Withheld("the band's states jump")
        return Transport(self.spectrum.hamiltonian.space, overlaps)


def _distance(point: Point) -> int:
    return sum(map(abs, point))


def _parent(point: Point) -> Point:
    m, n = point
    return (m, n - int(np.sign(n))) if n else (m - int(np.sign(m)), 0)


def _edges(m: int, n: int) -> list[tuple[Point, Point]]:
    """Those of the plaquette with the lower left corner (m, n), anticlockwise."""
    return list(pairwise([(m, n), (m + 1, n), (m + 1, n + 1), (m, n + 1), (m, n)]))


def _by_sector(spectrum: Spectrum, states: Sequence[State]) -> dict[int, Levels]:
    manifold: dict[int, Levels] = {}
    for state in states:
        levels = manifold.setdefault(state.sector.momentum, Levels(spectrum.hamiltonian, state.sector))
        levels.energies = np.append(levels.energies, state.energy)
        levels.residuals = np.zeros(len(levels.energies))
        levels.vectors.append(state.vector)
    return manifold


def _overlaps(levels: Levels, images: Array) -> Array:
    return np.conj(levels.vectors) @ images.T


def _flux(links: Sequence[Array]) -> float | None:
    """The Berry flux through a plaquette with these four link matrices, or None if it is not smooth."""
    left, strengths, right = np.linalg.svd(links)
    first, second, third, fourth = left @ right
    phases = np.angle(np.linalg.eigvals(first @ second @ third @ fourth))
    return (
        -float(phases.sum()) if strengths.min() > WEAKEST_LINK and np.abs(phases).max() < np.pi / 2 else None
    )
