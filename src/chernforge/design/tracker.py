"""The low levels of one cluster along a climb, each found from its vector at the last point.

That takes a fraction of the steps of a cold start, and proves nothing: results are labelled again.
"""

from collections import Counter
from contextlib import suppress

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.projected import ProjectedBand
from chernforge.design.family import NO_BAND, Candidate
from chernforge.design.gap import Gap, excited_line, gap_of, ground_counts
from chernforge.design.job import Job
from chernforge.label.machine import Machine
from chernforge.label.manybody_settings import space_of
from chernforge.lattice.cluster import Cluster
from chernforge.manybody.diagnostics.transport import Transport
from chernforge.manybody.eigensolver import refine
from chernforge.manybody.hamiltonian import Hamiltonian, band_hamiltonian
from chernforge.manybody.levels import Levels
from chernforge.manybody.spectrum import sectors_of
from chernforge.manybody.symmetry import representatives
from chernforge.resources import map_threads

TIGHT, LOOSE = 5e-4, 1e-2
"""Over the spread of the spectrum: the residuals of levels that enter the objective, and of the others."""
MOST_LEVELS = 8
"""Above the ground states of one sector."""
STIR = 0.01
"""The share of a random vector in each start, which lets in a level that has come down from above."""


class Tracker:
    """It uses the symmetries of a `generic` point. The whole family has those, so gradients share them."""

    def __init__(
        self, job: Job, cluster: Cluster, chern: int, generic: Candidate | None, machine: Machine
    ) -> None:
        self.cluster, self.threads = cluster, machine.threads
        self.space, self.manifold = space_of(job.model, job.on(cluster)), job.manifold(cluster, chern)
        self.budget = machine.budget(job.space(cluster), 3, cluster.sites)
        self._sectors = sectors_of(job.space(cluster))
        self._first = first = own = np.arange(cluster.sites)
        if generic and (momenta := self.manifold.momenta):
            with suppress(*NO_BAND):
                band = generic.band(cluster)
                first = representatives(band_hamiltonian(band, self.space), band.lattice, band.accuracy)
                # The entanglement spectrum needs each ground state's own vector.
                self._first = np.where(np.isin(first, first[list(momenta)]), own, first)
        # A sector that a symmetry maps to itself holds levels that its old vectors have no overlap with.
        orbits = np.bincount(first)[first]
        self._cold_starts = (orbits < orbits.max()).astype(int).tolist()
        self._random = {k: np.random.default_rng(k) for k in self._first.tolist()}
        self._band: ProjectedBand | None = None
        self._vectors: dict[int, list[Array]] = {k: [] for k in self._random}
        self._active = set(self._random)

    def gap(self, band: ProjectedBand, width: float) -> Gap:
        hamiltonian, self._vectors = band_hamiltonian(band, self.space), self._carried(band)
        self._band = band
        found: dict[int, Levels] = {}
        counts, tight = Counter(self.manifold.momenta or ()), set(self._active)
        wanted = {
            k: max(counts[k] + 1, len(vectors) + self._cold_starts[k]) for k, vectors in self._vectors.items()
        }

        def solve(k: int) -> None:
            starts = found[k].vectors if k in found else self._vectors[k]
            found[k] = self._refine(hamiltonian, k, starts, wanted[k], TIGHT if k in tight else LOOSE)

        while wanted:
            map_threads(solve, list(wanted), self.budget.jobs)
            sectors = [found[k] for k in self._first.tolist()]
            counts = ground_counts(sectors, self.manifold)
            line = excited_line(sectors, counts, width)
            wanted = {k: count for k in found if (count := _wanted(found[k], counts[k], line, k in tight))}
            tight |= wanted.keys()
        needed = {k: max(counts[k], int((levels.energies <= line).sum())) for k, levels in found.items()}
        self._vectors = {k: found[k].vectors[: max(count, counts[k] + 1)] for k, count in needed.items()}
        self._active = {k for k, count in needed.items() if count}
        return gap_of(sectors, self.manifold, width)

    def _refine(
        self, hamiltonian: Hamiltonian, k: int, known: list[Array], count: int, tolerance: float
    ) -> Levels:
        sector = self._sectors[k]
        noise = (
            self._random[k]
            .standard_normal((min(count, sector.dimension), 2 * sector.dimension))
            .view(complex)
        )
        starts = STIR / np.sqrt(2 * sector.dimension) * noise
        for start, vector in zip(starts, known, strict=False):
            start += vector
        starts /= np.linalg.norm(starts, axis=1, keepdims=True)
        return refine(hamiltonian, sector, list(starts), self.budget, tolerance)

    def _carried(self, band: ProjectedBand) -> dict[int, list[Array]]:
        """The last vectors, after each Bloch state has turned by a phase that is up to its eigensolver."""
        if self._band is None or not band.states:
            return self._vectors
        angles = np.angle(np.einsum("kff->kf", band.overlaps(self._band)))
        turned = Transport.turning(self._sectors[0].space, angles)
        return {
            k: list(turned(self._sectors[k], vectors)) if vectors else []
            for k, vectors in self._vectors.items()
        }


def _wanted(levels: Levels, ground: int, line: float, is_tight: bool) -> int:
    """How many levels a sector must be solved for again; 0 if it holds all that lie below the `line`."""
    known = len(levels.energies)
    if not is_tight:
        return known if levels.energies[0] - 2 * levels.residuals[0] <= line else 0
    hides_more = known <= ground or levels.estimates.min(initial=np.inf) <= line
    return known + 1 if hides_more and known < min(ground + MOST_LEVELS, levels.sector.dimension) else 0
