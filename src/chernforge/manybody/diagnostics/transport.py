"""Many-body states written in other Bloch states, such as those of a nearby twist."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import sparse

from chernforge.arrays import Array
from chernforge.manybody.basis import COUNT, basis_of, half_occupations, list_states
from chernforge.manybody.sector import Sector
from chernforge.manybody.space import Space


class Transport:
    """The map a'^dagger_{k g} -> sum_f overlaps[k, f, g] a^dagger_{k f}, with overlaps = <u_{k f}|u'_{k g}>.

    It takes a state of the primed orbitals to its projection onto the others, so that
    <psi|psi'> = vdot(psi, transport(psi')). It acts on the two halves of the basis separately.
    """

    def __init__(self, space: Space, overlaps: Array) -> None:
        basis, self._filled = basis_of(space), 1.0
        if space.holes:
            self._filled, overlaps = np.linalg.det(overlaps).prod(), np.linalg.inv(overlaps).swapaxes(1, 2)
        middle = basis.low_steps.shape[1] // space.flavours
        self._mixes = bool((overlaps * (1 - np.eye(space.flavours))).any())
        if self._mixes:
            self._low = _on_half(basis.low_steps, basis.low_charges, overlaps[:middle])
            self._high = _on_half(basis.high_steps, basis.high_charges, overlaps[middle:])
        else:
            self._low, self._high = map(_factors_on_half, _occupations(space), np.split(overlaps, [middle]))

    @classmethod
    def turning(cls, space: Space, angles: Array) -> "Transport":
        """The map that multiplies each physical creator by exp(i angles[k, flavour])."""
        return cls(space, np.exp(1j * angles)[..., None] * np.eye(space.flavours))

    def __call__(self, sector: Sector, vectors: Sequence[Array]) -> Array:
        """The images (vectors, dimension) in any sector of the same space."""
        places = list_states(sector.basis, *sector.totals)
        if not self._mixes:
            return self._filled * self._high[places[0]] * self._low[places[1]] * np.array(vectors)
        images = []
        for vector in vectors:
            state = sparse.csr_array((vector, places), shape=(self._high.shape[0], self._low.shape[0]))
            image = self._high @ state @ self._low.T
            image.sort_indices()
            images.append(self._filled * image[places])
        return np.array(images)


@lru_cache(maxsize=2)
def _occupations(space: Space) -> tuple[Array, Array]:
    basis = basis_of(space)
    low = half_occupations(basis.low_steps, basis.low_charges)
    return low, half_occupations(basis.high_steps, basis.high_charges)


def _factors_on_half(occupations: Array, overlaps: Array) -> Array:
    """Where no flavours mix, the map only multiplies each configuration."""
    return np.prod(np.einsum("kff->kf", overlaps).ravel() ** occupations, axis=1)


def _on_half(steps: Array, charges: Array, overlaps: Array) -> sparse.csr_array:
    """The map on one half's configurations: each one's image is its parent's, with one more particle."""
    size, flavours, counts = len(charges), overlaps.shape[1], charges[:, COUNT]
    images, first = [sparse.csr_array(([1 + 0j], ([0], [1])), shape=(1, size))], 1
    for count in range(counts[-1]):
        stop = int(np.searchsorted(counts, count, "right"))
        parent, orbital = np.nonzero(steps[first:stop])
        one = np.unique(steps[first + parent, orbital] >> 8, return_index=True)[1]
        parent, orbital = parent[one], orbital[one]
        inherited = images[-1][parent].tocoo()
        k, flavour = np.divmod(orbital[inherited.row], flavours)
        reached = steps[inherited.col[:, None], k[:, None] * flavours + np.arange(flavours)]
        weights = inherited.data / _amplitude(steps[first + parent, orbital])[inherited.row]
        values = weights[:, None] * overlaps[k, :, flavour] * _amplitude(reached)
        term, added = np.nonzero(values)
        entries = values[term, added], (inherited.row[term], reached[term, added] >> 8)
        images.append(sparse.csr_array(entries, shape=(len(parent), size)))
        first = stop
    return sparse.vstack([sparse.csr_array((1, size)), *images]).T.tocsr()


def _amplitude(steps: Array) -> Array:
    weights = steps.astype(np.int8).astype(float)
    return np.sign(weights) * np.sqrt(np.abs(weights))
