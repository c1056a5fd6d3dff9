"""An interaction in momentum space, and its projection onto Bloch states."""

from dataclasses import dataclass

import numpy as np

from chernforge.arrays import Array, adjoint
from chernforge.bands.bloch import BlochStates, OrbitalStates, PlaneWaveStates
from chernforge.bands.layer import Layer
from chernforge.bands.projected import ProjectedBand
from chernforge.errors import InputError, located
from chernforge.lattice.cluster import Cluster
from chernforge.lattice.lattice import Lattice, points_within, shortest_length
from chernforge.lattice.shells import neighbour_shells
from chernforge.models.continuum import Continuum
from chernforge.models.interactions import Potential, Scope, Shells, check_interaction
from chernforge.models.tight_binding import TightBinding
from chernforge.resources import require_memory

NEGLIGIBLE = 1e-13
"""Over the largest V(q): a V(q) |lambda_q|^2 for which the transfer q is dropped."""
SPREAD = 0.2
"""The default spread of an orbital, over the shortest lattice vector."""
LEAST_SPREAD = 0.01


@dataclass(frozen=True, eq=False)
class Coupling:
    """A layer with its interaction; None stands for the bonds of a tight-binding model."""

    layer: Layer
    interaction: Potential | Shells | None

    @classmethod
    def of(cls, layer: Layer, interaction: Potential | Shells | None) -> "Coupling":
        """`interaction`, or else the model's own. One that the model cannot carry is refused."""
        model = layer.model
        if interaction is None and isinstance(model, Continuum):
            interaction = model.interaction
        coupling = cls(layer, interaction)
        if interaction is not None:
            check_interaction(interaction, coupling._scope)
        elif isinstance(model, Continuum) or not len(model.bonds.term):
            raise InputError(
                f"the model {model.name!r} has no interaction of its own: give it one, or choose an "
                '`interaction` such as {kind = "shells", strengths = [1]}'
            )
        if isinstance(interaction, Potential) and interaction.spread is not None:
            with located("interaction"):
                coupling._spread(interaction)
        return coupling

    def project(self, states: BlochStates, cluster: Cluster, transfers: Array | None = None) -> ProjectedBand:
        """The interaction between `states`, over all transfers that matter unless `transfers` are given."""
        lattice = self.layer.model.lattice
        if isinstance(states, OrbitalStates):
            transfers = lattice.nearest_origin(cluster.momenta) if transfers is None else transfers
            factors = states.orbital_form_factors(cluster, transfers)
            interaction = self.strengths(cluster, transfers)
        else:
            assert isinstance(states, PlaneWaveStates)
            transfers, factors, interaction = self._in_continuum(states, cluster, transfers)
        exchange = float(np.abs(interaction[:, 0, 0]) @ _squared_norms(factors))
        return ProjectedBand(
            cluster=cluster,
            lattice=lattice,
            energies=states.energies,
            transfers=transfers,
            form_factors=factors,
            interaction=interaction,
            accuracy=states.drift * (states.energies.size + exchange / states.gap),
            states=(states,),
        )

    def strengths(self, cluster: Cluster, transfers: Array) -> Array:
        """`ProjectedBand.interaction` (transfers, channels, channels), which no Bloch state enters."""
        model = self.layer.model
        if isinstance(model, TightBinding):
            return self._between_orbitals(transfers) / cluster.sites
        if isinstance(self.interaction, Potential):
            return self._potential(self.interaction, transfers)[:, None, None] / (
                model.lattice.area * cluster.sites
            )
        return self._bond_sum(transfers, np.zeros((1, 2))).real / cluster.sites

    @property
    def _scope(self) -> Scope:
        model = self.layer.model
        return model.scope if isinstance(model, Continuum) else Scope(model.parameters, model.units)

    def _in_continuum(
        self, states: PlaneWaveStates, cluster: Cluster, given: Array | None
    ) -> tuple[Array, Array, Array]:
        lattice = self.layer.model.lattice
        transfers = momenta_within(cluster.steps, lattice, states.reach) if given is None else given
        size = len(transfers) * cluster.sites * states.energies.shape[1] ** 2
        require_memory(48 * size, f"the form factors on the cluster {cluster}")
        potential = self.strengths(cluster, transfers)
        factors = states.form_factors(cluster, transfers)
        if given is None:
            # The mean keeps the transfers at which V happens to vanish, q = 0 among them.
            strengths = np.maximum(np.abs(potential), np.abs(potential).mean()).ravel()
            kept = strengths * _squared_norms(factors) >= NEGLIGIBLE * strengths.max() * states.energies.size
            transfers, factors, potential = transfers[kept], factors[kept], potential[kept]
        return transfers, factors[:, None], potential

    def _between_orbitals(self, transfers: Array) -> Array:
        """sum_R V(r) exp(i q.r) (transfers, orbitals, orbitals), with r from orbital d in cell R to c."""
        model, interaction = self.layer.model, self.interaction
        assert isinstance(model, TightBinding)
        if not isinstance(interaction, Potential):
            return self._bond_sum(transfers, model.positions)
        lattice, spread = model.lattice, self._spread(interaction)
        radius = np.sqrt(-np.log(NEGLIGIBLE)) / spread
        corner = np.linalg.norm(transfers @ lattice.reciprocal, axis=1).max()
        zones = momenta_within(np.eye(2), lattice, radius + corner)
        # Going to another zone turns each orbital's form factor by exp(-i G.r).
        turns = np.exp(-2j * np.pi * (zones @ model.positions.T))
        separations = np.atleast_2d(self.layer.separations)
        sums = []
        for q in transfers:
            lengths = np.linalg.norm((q + zones) @ lattice.reciprocal, axis=1)
            potential = self._potential(interaction, q + zones) * np.exp(-((lengths * spread) ** 2))
            across = potential[:, None, None] * np.exp(-lengths[:, None, None] * separations)
            sums.append(np.einsum("gcd,gc,gd->cd", across, turns, turns.conj()))
        return np.array(sums) / lattice.area

    def _potential(self, interaction: Potential, transfers: Array) -> Array:
        lengths = np.linalg.norm(transfers @ self.layer.model.lattice.reciprocal, axis=1)
        moving = np.abs(transfers).max(axis=1) > 1e-9
        potential = np.zeros(len(transfers))
        with located("interaction"):
            potential[moving] = interaction(lengths[moving], self._scope)
        return potential

    def _spread(self, interaction: Potential) -> float:
        model = self.layer.model
        if isinstance(model, Continuum):
            raise InputError("spread is the size of an orbital, which a continuum model does not have")
        cell = shortest_length(model.lattice.vectors)
        spread = (
            SPREAD * cell if interaction.spread is None else self._scope.real("spread", interaction.spread)
        )
        if spread < LEAST_SPREAD * cell:
            raise InputError(f"spread must be at least {LEAST_SPREAD * cell:.3g}, a hundredth of the cell")
        return spread

    def _bond_sum(self, transfers: Array, positions: Array) -> Array:
        i, j, cells, strengths = self._bonds(positions)
        phases = np.exp(2j * np.pi * (transfers @ (positions[i] - positions[j] - cells).T))
        sums = np.zeros((len(transfers), len(positions), len(positions)), dtype=complex)
        np.add.at(sums.transpose(1, 2, 0), (i, j), (strengths * phases).T)
        return sums + adjoint(sums)

    def _bonds(self, positions: Array) -> tuple[Array, Array, Array, Array]:
        """(i, j, cell, value) of each term value * n(i, 0) n(j, cell)."""
        model = self.layer.model
        if not isinstance(self.interaction, Shells):
            assert isinstance(model, TightBinding)
            return model.bonds.i, model.bonds.j, model.bonds.cell, model.amplitudes(model.bonds).real
        energies = self.interaction.energies(self._scope)
        shells = neighbour_shells(model.lattice, positions, len(energies) - 1)
        rows: list[tuple] = [(site, site, (0, 0), energies[0] / 2) for site in range(len(positions))]
        rows += [
            (*pair, energy) for shell, energy in zip(shells, energies, strict=True) for pair in shell.pairs
        ]
        i, j, cells, strengths = (np.array(column) for column in zip(*rows, strict=True))
        return i, j, cells, strengths


def momenta_within(steps: Array, lattice: Lattice, radius: float) -> Array:
    """The integer combinations of two reduced `steps` whose Cartesian length is at most `radius`."""
    return points_within(steps @ lattice.reciprocal, radius) @ steps


def _squared_norms(factors: Array) -> Array:
    parts = np.ascontiguousarray(factors).reshape(len(factors), -1).view(float)
    return np.einsum("qn,qn->q", parts, parts)
