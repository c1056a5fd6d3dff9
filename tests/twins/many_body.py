"""A slow, readable many-body Hamiltonian: every operator is applied to tuples of occupations."""

from collections import defaultdict
from itertools import combinations, combinations_with_replacement, product

import numpy as np


def states(space, momentum):
    choose = combinations_with_replacement if space.bosons else combinations
    k, up, higher = space.charges
    chosen = []
    for orbitals in map(list, choose(range(space.orbitals), space.particles)):
        total = space.cluster.index(space.cluster.momenta[k[orbitals]].sum(axis=0))
        if (
            total == momentum
            and up[orbitals].sum() == space.particles_up
            and higher[orbitals].sum() <= space.cap
        ):
            chosen.append(tuple(np.bincount(orbitals, minlength=space.orbitals).tolist()))
    return chosen


def act(operators, state, bosons):
    """Apply (orbital, +1 to create | -1 to destroy), the last first. Returns the state and the amplitude."""
    state, amplitude = list(state), 1.0
    for orbital, change in reversed(operators):
        larger = max(state[orbital], state[orbital] + change)
        if state[orbital] + change < 0 or (larger > 1 and not bosons):
            return None, 0.0
        amplitude *= larger**0.5 if bosons else (-1) ** sum(state[:orbital])
        state[orbital] += change
    return tuple(state), amplitude


def terms(band):
    """The coefficient of each a+ a+ a a, straight from the definition of a projected band."""
    cluster, flavours = band.cluster, band.flavours
    coefficients = defaultdict(complex)
    for q, factors, interaction in zip(
        cluster.index(band.transfers), band.form_factors, band.interaction, strict=True
    ):
        tensor = np.einsum("cd,ckfg,dpab->kfgpab", interaction, factors, factors.conj()) / 2
        for k, f, g, p, a, b in product(*map(range, tensor.shape)):
            orbitals = np.array([k, cluster.add[p, q], p, cluster.add[k, q]]) * flavours + [f, b, a, g]
            coefficients[tuple(orbitals.tolist())] += tensor[k, f, g, p, a, b]
    return coefficients


def dense_hamiltonian(band, space, momentum):
    basis = states(space, momentum)
    index = {state: n for n, state in enumerate(basis)}
    matrix = np.diag(np.reshape(basis, (-1, space.orbitals)) @ band.energies.ravel()).astype(complex)
    for (first, second, third, fourth), value in terms(band).items():
        for column, state in enumerate(basis):
            if state[third] and state[fourth]:
                reached, amplitude = act(
                    [(first, 1), (second, 1), (third, -1), (fourth, -1)], state, space.bosons
                )
                if reached in index:
                    matrix[index[reached], column] += amplitude * value
    return matrix


def random_band(cluster, seed, flavours=1, orbitals=3, up=None):
    """Random Bloch vectors, energies and interaction; flavours of different `up` do not overlap."""
    from chernforge.bands.projected import ProjectedBand
    from chernforge.lattice.lattice import Lattice

    rng = np.random.default_rng(seed)
    sites, orbitals = cluster.sites, max(orbitals, flavours)
    vectors = np.linalg.qr(rng.normal(size=(sites, orbitals, flavours, 2)) @ [1, 1j])[0]
    factors = np.einsum("kcf,qkcg->qckfg", vectors.conj(), vectors[cluster.add])
    if up is not None:
        factors = factors * np.equal.outer(up, up)
    interaction = rng.normal(size=(sites, orbitals, orbitals, 2)) @ [1, 1j] / sites
    return ProjectedBand(
        cluster=cluster,
        lattice=Lattice(np.eye(2)),
        energies=0.3 * rng.normal(size=(sites, flavours)),
        transfers=cluster.momenta,
        form_factors=factors,
        interaction=interaction + interaction.conj().swapaxes(1, 2),
    )
