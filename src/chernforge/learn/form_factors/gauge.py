"""The rule that fixes the phases of the Bloch states, so that form factors can be compared."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.mesh_geometry import MeshGeometry
from chernforge.errors import unknown_name
from chernforge.formats.form_factor_file import Layout

ALIGNMENT_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Gauge:
    """Wu's gauge or, given a `reference` form factor, the phases that bring each sample closest to that.

    Wu's gauge rests on the one overlap <u_0|u_k>, so it jumps wherever that passes zero. The phases p_k
    that maximize Re sum conj(reference) conj(p_k) p_{k + q} lambda_q(k) rest on all overlaps. They are taken
    from the leading eigenvector of that quadratic form, which turns with the gauge of the sample.
    """

    layout: Layout
    reference: Array | None = None

    def fix(self, form_factors: Array) -> Array:
        """Form factors (samples, transfers, channels, sites), given in any gauge, in this one."""
        return self.apply(form_factors, self.phases(form_factors))

    def phases(self, form_factors: Array) -> Array:
        """The phases (samples, sites) that take each sample's Bloch states into this gauge."""
        if self.reference is None:
            mesh = self._mesh(slice(None))
            return np.array([mesh.wu_phases(sample) for sample in form_factors])
        return np.array([self._aligning_phases(sample) for sample in form_factors])

    def apply(self, form_factors: Array, phases: Array, transfers: slice = slice(None)) -> Array:
        """The form factors, at `transfers`, of the states phases[n, k] |u_k>."""
        mesh, turns = self._mesh(transfers), phases.astype(np.result_type(form_factors, np.complex64))
        return np.stack([mesh.regauged(*pair) for pair in zip(form_factors, turns, strict=True)])

    def _mesh(self, transfers: slice) -> MeshGeometry:
        return MeshGeometry(self.layout.cluster, self.layout.lattice, self.layout.transfers[transfers])

    @cached_property
    def _weights(self) -> Array:
        # Uneven weights keep a symmetry from cancelling all of one state's terms, and its phase with them.
        assert self.reference is not None
        golden_turns = np.arange(self.reference.size).reshape(self.reference.shape) ** 2 * (5**0.5 - 1) / 2
        return self.reference.conj().astype(complex) * (0.75 + golden_turns % 1 / 2)

    def _aligning_phases(self, form_factor: Array) -> Array:
        sites = self.layout.cluster.sites
        form = np.zeros(sites * sites, dtype=complex)
        pairs = np.arange(sites) * sites + self.layout.destinations
        np.add.at(form, pairs.ravel(), (self._weights * form_factor).sum(axis=1).ravel())
        matrix = form.reshape(sites, sites)
        return np.exp(1j * np.angle(np.linalg.eigh(matrix + matrix.conj().T)[1][:, -1]))


def choose_gauge(name: str, layout: Layout, read_examples: Callable[[], Array]) -> Gauge:
    """The gauge "wu", or "independent", whose reference is the mean of some examples aligned to it."""
    if name not in ("wu", "independent"):
        raise unknown_name("gauge", name, ("wu", "independent"))
    gauge = Gauge(layout)
    if name == "independent":
        examples = read_examples()
        gauge = Gauge(layout, gauge.fix(examples[len(examples) // 2][None])[0])
        for _ in range(ALIGNMENT_ROUNDS):
            gauge = Gauge(layout, gauge.fix(examples).mean(axis=0))
    return gauge
