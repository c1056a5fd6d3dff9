"""Which orbitals of a model are the two spins of one orbital."""

from typing import Literal

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.models.spin import spin_names
from chernforge.models.tight_binding import TightBinding

SpinOrder = Literal["interleaved", "blocked"]
"""up, down, up, down, ..., or all up before all down."""

TIME_REVERSAL_TOLERANCE = 0.1


def spin_pairs(model: TightBinding, order: SpinOrder | None = None) -> Array:
    """The numbers (orbitals / 2, 2) of each orbital's up and down states.

    Without `order`, the names A_up and A_dn decide, or else the one order in which time reversal holds.
    """
    size = len(model.orbitals)
    if size % 2:
        raise InputError(f"the model has {size} orbitals, an odd number, so it has no spin")
    orders = {"interleaved": np.arange(size).reshape(-1, 2), "blocked": np.arange(size).reshape(2, -1).T}
    if order is not None:
        return orders[order]
    if model.orbitals == spin_names(name[:-3] for name in model.orbitals[::2]):
        return orders["interleaved"]
    (least, best), (other, _) = sorted(
        (time_reversal_error(model, pairs), key) for key, pairs in orders.items()
    )
    if least > TIME_REVERSAL_TOLERANCE or (size > 2 and other <= 3 * least + 1e-9):
        raise InputError(
            "time reversal does not reveal which orbitals are spin partners; if the model has spin, "
            'give their order as spin = "interleaved" or "blocked"'
        )
    return orders[best]


def kramers_partners(pairs: Array) -> tuple[Array, Array]:
    """Partners p and signs s, with which time reversal reads t[p_i, p_j] = s_i s_j conj(t[i, j])."""
    partners, signs = np.empty((2, pairs.size), dtype=np.int64)
    partners[pairs], signs[pairs] = pairs[:, ::-1], [1, -1]
    return partners, signs


def time_reversal_error(model: TightBinding, pairs: Array | None) -> float:
    """|T H T^-1 - H| over the size of the hoppings, with T = i sigma_y K, or K where `pairs` is None."""
    matrices = model.hopping_matrices[1]
    reversed_ = matrices.conj()
    if pairs is not None:
        partners, signs = kramers_partners(pairs)
        reversed_ = reversed_[:, partners[:, None], partners] * np.outer(signs, signs)
    hoppings = model.amplitudes(model.hoppings)[~model.hoppings.is_onsite]
    return float(np.linalg.norm(reversed_ - matrices) / max(np.sqrt(2) * np.linalg.norm(hoppings), 1e-300))
