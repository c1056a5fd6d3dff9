"""Gradients pulled back from form factors to Bloch states, and from those to a model's parameters.

The gradient of a real f by a complex z is df/dRe z + i df/dIm z.
"""

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.bloch import BlochStates, OrbitalStates, PlaneWaveStates
from chernforge.bands.layer import Layer
from chernforge.bands.topology import TOUCHING
from chernforge.lattice.cluster import Cluster
from chernforge.models.continuum import Continuum
from chernforge.models.continuum.cutoffs import edge_gaps
from chernforge.models.derivatives import Gradient, continuum_gradient, hopping_gradient
from chernforge.models.tight_binding import TightBinding

DETUNING = 1e-3
"""Over the gap: how far off a level the resolvent is taken. Each pass gains this factor in accuracy."""
PASSES = 3


def vector_gradient(states: BlochStates, cluster: Cluster, transfers: Array, factors: Array) -> Array:
    """The gradient by `states.vectors`, from that by the form factors (transfers, channels, k, bands, bands).

    One channel is the total density; a lattice model may have one for each orbital instead.
    """
    if isinstance(states, PlaneWaveStates):
        return _by_plane_waves(states, cluster, transfers, factors[:, 0])
    assert isinstance(states, OrbitalStates)
    phases = np.exp(2j * np.pi * (transfers @ states.positions.T))[..., None, None, None]
    classes, which = np.unique(cluster.index(transfers), return_inverse=True)
    summed = np.zeros((len(classes), len(states.positions), *factors.shape[2:]), dtype=complex)
    np.add.at(summed, which, factors * phases)
    vectors, ends = states.vectors[..., 0], cluster.add[classes]
    gradient = np.einsum("qckfg,qkgc->kfc", summed.conj(), vectors[ends])
    np.add.at(gradient, ends, np.einsum("qckfg,kfc->qkgc", summed, vectors))
    return gradient[..., None]


def state_gradient(
    layer: Layer, states: BlochStates, bands: range, vectors: Array | None, one_body: Array
) -> Gradient:
    """The gradient by the parameters, from those by the eigenvectors and by <u_f|H|u_g> (k, bands, bands).

    First-order perturbation theory gives df = Re sum_f <w_f|dH|u_f>, with the response
    w_f = sum_{m != f} u_m <u_m|vectors_f> / (e_f - e_m). Degenerate bands are left unmixed, and pass the
    change of H between them to `one_body`.
    """
    model, own = layer.model, states.vectors.reshape(*states.vectors.shape[:2], -1)
    distances = states.energies[:, None, :] - states.energies[:, :, None]
    degenerate = np.abs(distances) <= TOUCHING * states.scale
    mixing, outside = one_body * degenerate, np.zeros_like(own)
    if vectors is not None:
        sources = vectors.reshape(own.shape)
        overlaps = own.conj() @ sources.swapaxes(1, 2)
        mixing = mixing + overlaps / np.where(degenerate, np.inf, distances)
        if isinstance(model, TightBinding):
            outside = _lattice_response(model, states, bands, sources)
        else:
            assert isinstance(states, PlaneWaveStates)
            outside = _plane_wave_response(states, sources)
    response = outside + mixing.swapaxes(1, 2) @ own
    if isinstance(model, TightBinding):
        return hopping_gradient(model, states.momenta, response.swapaxes(1, 2) @ own.conj())
    assert isinstance(states, PlaneWaveStates)
    return _through_plane_waves(model, states, response)


def _by_plane_waves(states: PlaneWaveStates, cluster: Cluster, transfers: Array, factors: Array) -> Array:
    """lambda_q(k) = sum_G conj u_k(G) u_{k + q}(G + shift) is a correlation, so its adjoint is one too."""
    from scipy.fft import fft2, ifft2, next_fast_len

    within = np.linalg.norm(transfers @ states.basis.terms.lattice.reciprocal, axis=1) <= states.reach
    transfers, factors = transfers[within], factors[within]
    size = next_fast_len(int(np.ptp(states.waves, axis=0).max() + np.abs(transfers).max()) + 3)
    box = np.zeros((*states.vectors.shape[:2], states.vectors.shape[3], size, size), dtype=complex)
    places = (..., *(states.waves % size).T)
    box[places] = states.vectors.swapaxes(2, 3)
    waves, total = fft2(box), np.zeros_like(box)
    classes, starts = cluster.index(transfers), np.arange(cluster.sites)
    for q in np.unique(classes):
        chosen, ends = classes == q, cluster.add[q]
        shifts = (
            np.rint(transfers[chosen, None] + states.images - states.images[ends]).astype(np.int64) % size
        )
        kernel = np.zeros((*factors.shape[1:], size, size), dtype=complex)
        kernel[starts, :, :, shifts[..., 0], shifts[..., 1]] = factors[chosen]
        kernel = fft2(kernel, overwrite_x=True)[:, :, :, None]
        total += (kernel.conj() * waves[ends, None]).sum(axis=2)
        total[ends] += (kernel * waves[:, :, None]).sum(axis=1)
    return ifft2(total)[places].swapaxes(2, 3)


def _lattice_response(model: TightBinding, states: BlochStates, bands: range, sources: Array) -> Array:
    energies, vectors = np.linalg.eigh(model.hamiltonian(states.momenta))
    energies, vectors = np.delete(energies, bands, axis=1), np.delete(vectors, bands, axis=2)
    weights = sources @ vectors.conj() / (states.energies[:, :, None] - energies[:, None])
    return weights @ vectors.swapaxes(1, 2)


def _plane_wave_response(states: PlaneWaveStates, sources: Array) -> Array:
    """Solve (e_f - H) w_f = sources_f outside the bands, with the band matrix of the forward solver."""
    from chernforge.models.continuum.banded import assemble, factorize, solve

    values, rows, columns, places, sizes, _ = states.basis.elements(states.images)
    own, response = states.vectors.reshape(sources.shape), np.zeros_like(sources)
    detunings = DETUNING * edge_gaps(states.levels).min(axis=1)
    for k, (place, size, detuning) in enumerate(zip(places, sizes, detunings, strict=True)):
        band, reach = assemble(values[k], rows, columns, place, size)
        kept, factors = place[:-1] >= 0, np.empty_like(band)
        inside, work = own[k][:, kept], np.zeros(len(band), dtype=complex)
        for f, energy in enumerate(states.energies[k]):
            factorize(band, reach, energy + detuning, factors)
            source, solution = sources[k, f, kept], np.zeros(size, dtype=complex)
            source = source - (inside.conj() @ source) @ inside
            for _ in range(PASSES):
                work[:size] = -source - detuning * solution
                solve(factors, reach, work)
                solution = work[:size] - (inside.conj() @ work[:size]) @ inside
            response[k, f, kept] = solution
    return response


def _through_plane_waves(model: Continuum, states: PlaneWaveStates, response: Array) -> Gradient:
    _, rows, columns, places, _, momenta = states.basis.elements(states.images)
    own, links = states.vectors.reshape(response.shape), model.links
    by_entry = (response[..., rows] * own[..., columns].conj()).sum(axis=1)
    by_entry += (response[..., columns].conj() * own[..., rows]).sum(axis=1)
    by_link = np.where(rows == columns, by_entry / 2, by_entry).reshape(len(own), len(links.j), -1)
    kept = ((places[:, rows] >= 0) & (places[:, columns] >= 0)).reshape(by_link.shape)
    return continuum_gradient(
        model,
        (momenta[:, :, component][kept[:, link]] for link, component in enumerate(links.j)),
        (by_link[:, link][kept[:, link]] for link in range(len(links.j))),
    )
