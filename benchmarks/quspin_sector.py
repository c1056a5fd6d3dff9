"""One momentum sector of spinless fermions in QuSpin, whose `user_basis` can select by total momentum."""

from math import comb

import numpy as np
from numba import carray, cfunc
from quspin.basis.user import next_state_sig_32, op_sig_32, pre_check_state_sig_32, user_basis
from scipy.sparse import csr_matrix
from scipy.sparse.linalg import eigsh

from chernforge.manybody.hamiltonian import Hamiltonian


@cfunc(op_sig_32)
def _act(pointer, operator, site, sites, _):
    result, bit = carray(pointer, 1)[0], sites - site - 1
    if ((result.state >> bit) & 1) == (operator == ord("+")):
        result.matrix_ele = 0
    passed = result.state >> (bit + 1)
    for shift in (16, 8, 4, 2, 1):
        passed ^= passed >> shift
    if passed & 1:
        result.matrix_ele *= -1
    result.state ^= 1 << bit
    return 0


@cfunc(next_state_sig_32)
def _next_with_as_many_particles(state, _counter, _sites, _):
    lowest = np.int64(state) & -np.int64(state)
    carried = np.int64(state) + lowest
    return carried | (((carried ^ np.int64(state)) >> 2) // lowest)


@cfunc(pre_check_state_sig_32)
def _has_no_momentum(state, sites, table):
    add, total = carray(table, (np.int64(sites), np.int64(sites))), 0
    for site in range(np.int64(sites)):
        if (state >> (sites - site - 1)) & 1:
            total = np.int64(add[total, site])
    return total == 0


def quspin_levels(hamiltonian: Hamiltonian, levels: int) -> np.ndarray:
    """The lowest `levels` energies at total momentum 0, to a tolerance of 1e-10."""
    space, (centre, unit, blocks) = hamiltonian.space, hamiltonian.reduced
    none, (first, second) = np.array([], dtype=np.uint32), space.pairs[:2]
    basis = user_basis(
        np.uint32,
        space.orbitals,
        {"op": _act, "op_args": none},
        allowed_ops=set("+-"),
        sps=2,
        pcon_dict={
            "Np": space.particles,
            "next_state": _next_with_as_many_particles,
            "next_state_args": none,
            "get_Ns_pcon": comb,
            "get_s0_pcon": lambda _, particles: 2**particles - 1,
        },
        pre_check_state=(_has_no_momentum, space.cluster.add.astype(np.uint32).ravel()),
    )
    # Collecting the terms' elements is several times faster than QuSpin's `hamiltonian`, which adds matrices.
    elements = []
    for q, p, r in np.argwhere(blocks):
        sites = [first[q, p], second[q, p], second[q, r], first[q, r]]
        values, rows, columns = basis.Op("++--", sites, blocks[q, p, r], np.complex128)
        elements.append((values[values != 0], rows[values != 0], columns[values != 0]))
    values, rows, columns = map(np.concatenate, zip(*elements, strict=True))
    matrix = csr_matrix((values, (rows, columns)), shape=(basis.Ns, basis.Ns))
    return centre + unit * np.sort(eigsh(matrix, levels, which="SA", tol=1e-10, return_eigenvectors=False))
