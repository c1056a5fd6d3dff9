"""How far a form factor is from belonging to Bloch states, and the nearest one that does.

Bloch states psi_k(r, s), with s an internal component such as the layer, have the form factor

    lambda_q(k) = sum_{r, s} exp(-2 pi i q . r) conj psi_k(r, s) psi_{k + q}(r, s)

where r is the position of a channel's orbital, or else runs over a grid in the unit cell.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from chernforge.arrays import Array, adjoint
from chernforge.formats.form_factor_file import FormFactors, Layout
from chernforge.learn.form_factors.bands import with_neighbour_zones

CONTINUUM_COMPONENTS = 4
GRAM_STATES = 168
SURVEY_STEPS = 25

Penalty = Callable[[Array], tuple[float, Array]]
"""A function of a form factor that returns a value and its gradient d/dRe + i d/dIm."""


@dataclass(frozen=True)
class Physicality:
    """All five vanish for Bloch states. Each of the last four, if it does not, proves that there are none."""

    distance: float
    """|lambda - lambda'| / |lambda| to a lambda' that was built from Bloch states: an upper bound."""
    normalization: float
    """The largest |lambda_0(k) - 1|."""
    hermiticity: float
    """The largest |lambda_{-q}(k + q) - conj lambda_q(k)|."""
    excess: float
    """By how much the largest |lambda| exceeds 1."""
    negativity: float
    """Minus the lowest eigenvalue of the Gram matrix <u_k|u_k'> of the momenta nearest the origin."""


def physicality(layout: Layout, form_factor: Array) -> Physicality:
    """What keeps `form_factor` (transfers, channels, sites) from belonging to Bloch states."""
    nearest = nearest_physical(layout, form_factor, steps=SURVEY_STEPS)
    distance = float(np.linalg.norm(nearest - form_factor) / np.linalg.norm(form_factor))
    layout, form_factor = with_neighbour_zones(layout, form_factor)
    total, partners = form_factor.sum(axis=1), layout.find(-layout.transfers)
    paired = partners >= 0
    mirrored = np.take_along_axis(form_factor[partners], layout.destinations[:, None], axis=2)
    return Physicality(
        distance=distance,
        normalization=float(np.abs(total[layout.find(np.zeros(2))] - 1).max()),
        hermiticity=float(np.abs(mirrored - form_factor.conj())[paired].max()),
        excess=max(0.0, float(np.abs(total).max()) - 1),
        negativity=max(0.0, -float(np.linalg.eigvalsh(_gram_matrices(layout, form_factor)).min())),
    )


def nearest_physical(
    layout: Layout,
    form_factor: Array,
    *,
    components: int | None = None,
    steps: int = 100,
    penalty: Penalty | None = None,
) -> Array:
    """The form factor of the normalized Bloch states that fit `form_factor` best, by least squares.

    The states have `components` internal components: by default one on each orbital of a lattice model,
    and four in the continuum. The result belongs to Bloch states however few `steps` the fit takes.
    A `penalty` is added to the sum of squares.
    """
    from scipy.optimize import minimize

    overlaps = BlochOverlaps(layout, form_factor.shape[1])
    components = components or (CONTINUUM_COMPONENTS if layout.positions is None else 1)
    target = form_factor.astype(np.complex64)
    start = overlaps.factorize(target, components).astype(complex)

    def misfit(packed: Array) -> tuple[float, Array]:
        value, gradient = overlaps.misfit(
            packed.view(complex).reshape(start.shape).astype(np.complex64), target, penalty
        )
        return value, gradient.astype(complex).ravel().view(float)

    options = {"maxiter": steps, "maxcor": 5, "gtol": 1e-5}
    best = minimize(misfit, start.ravel().view(float), jac=True, method="L-BFGS-B", options=options).x
    states = best.view(complex).reshape(start.shape)
    return overlaps.form_factor(states / _norms(states))


def nearest_to_sample(sample: FormFactors) -> Array:
    return nearest_physical(sample.layout, sample.form_factors[0])


class BlochOverlaps:
    """The map from Bloch states (points, channels, components, sites) to their form factor.

    With q = p + G and p a momentum of the cluster, the sum over the grid is an FFT for each p. That is
    bound by memory traffic, so it is done in the single precision in which form factors are stored.
    """

    def __init__(self, layout: Layout, channels: int) -> None:
        from scipy.sparse import csr_array

        cluster, transfers = layout.cluster, layout.transfers
        grid = np.maximum(8, 2 * np.ceil(np.abs(transfers).max(axis=0)).astype(int) + 2)
        origins = np.zeros((channels, 2))
        if layout.positions is not None:
            grid, origins = np.ones(2, dtype=int), layout.positions
        points, p = np.indices(grid).reshape(2, -1).T / grid, cluster.index(transfers)
        zones = np.rint(transfers - cluster.momenta[p]).astype(int) % grid
        slots = np.ravel_multi_index((*zones.T, p), (*grid, cluster.sites))
        shape = (len(transfers), len(points) * cluster.sites)
        self._select = csr_array((np.ones(len(slots), np.float32), (np.arange(len(slots)), slots)), shape)
        self._grid_phases = _turns(points @ cluster.momenta.T).reshape(*grid, -1, 1, 1)
        self._origin_phases = _turns(transfers @ origins.T)[:, :, None]
        # pairs[p, c, k] is the place of (c, k, k + p) in the pair densities at one point.
        starts = np.arange(channels * cluster.sites).reshape(channels, -1) * cluster.sites
        self._pairs = starts + cluster.add[:, None]
        self._terms = max(len(points), np.bincount(p).max())

    def form_factor(self, states: Array) -> Array:
        from scipy.fft import fft2

        densities = (adjoint(states) @ states).reshape(*self._grid_phases.shape[:2], -1)
        spectrum = fft2(
            densities.take(self._pairs, axis=2) * self._grid_phases, axes=(0, 1), overwrite_x=True
        )
        chosen = self._select @ spectrum.reshape(self._select.shape[1], -1)
        return chosen.reshape(-1, *self._pairs.shape[1:]) * self._origin_phases

    def misfit(self, states: Array, target: Array, penalty: Penalty | None = None) -> tuple[float, Array]:
        """|lambda - target|^2 + penalty(lambda) of the normalized `states`, and its gradient by them."""
        norms = _norms(states)
        unit = states / norms
        form_factor = self.form_factor(unit)
        residual = form_factor - target
        value, slopes = float(np.vdot(residual, residual).real), 2 * residual
        if penalty:
            extra, extra_slopes = penalty(form_factor)
            value, slopes = value + extra, slopes + extra_slopes.astype(slopes.dtype)
        gradient = unit @ self._hermitian_adjoint(slopes)
        radial = (unit.conj() * gradient).real.sum(axis=(0, 1, 2))
        return value, (gradient - radial * unit) / norms

    def factorize(self, form_factor: Array, components: int) -> Array:
        """A first guess: the leading eigenvectors of the pair density at each point."""
        weights, vectors = np.linalg.eigh(self._hermitian_adjoint(form_factor) / (2 * self._terms))
        # A component that starts at zero has no gradient, and would stay there.
        weights = weights[..., None, -components:].clip(min=1e-12 + 1e-3 * abs(weights.min()))
        return np.ascontiguousarray((np.sqrt(weights) * vectors[..., -components:].conj()).swapaxes(2, 3))

    def _hermitian_adjoint(self, form_factor: Array) -> Array:
        from scipy.fft import ifft2

        sites, channels, _ = self._pairs.shape
        spectrum = self._select.T @ (form_factor * self._origin_phases.conj()).reshape(len(form_factor), -1)
        spectrum = spectrum.reshape(*self._grid_phases.shape[:2], *self._pairs.shape)
        on_grid = ifft2(spectrum, axes=(0, 1), norm="forward", overwrite_x=True) * self._grid_phases.conj()
        densities = on_grid.reshape(-1, self._pairs.size).take(self._pairs.argsort(axis=None), axis=1)
        densities = densities.reshape(-1, channels, sites, sites)
        return densities + adjoint(densities)


def _turns(fractions: Array) -> Array:
    return np.exp(-2j * np.pi * fractions).astype(np.complex64)


def _norms(states: Array) -> Array:
    return np.linalg.norm(states.reshape(-1, states.shape[-1]), axis=0)


def _gram_matrices(layout: Layout, form_factor: Array) -> Array:
    """For each channel, the overlaps of as many momenta around the origin as the transfers connect."""
    lengths = np.linalg.norm(layout.transfers @ layout.lattice.reciprocal, axis=1)
    momenta = layout.transfers[np.argsort(lengths, kind="stable")[:GRAM_STATES]]
    rows = layout.find(momenta - momenta[:, None])
    missing = np.tril((rows < 0) | (rows.T < 0)).any(axis=1)
    size = int(missing.argmax()) if missing.any() else len(momenta)
    overlaps = form_factor[rows[:size, :size], :, layout.cluster.index(momenta[:size])[:, None]]
    return np.moveaxis(overlaps + overlaps.conj().swapaxes(0, 1), 2, 0) / 2
