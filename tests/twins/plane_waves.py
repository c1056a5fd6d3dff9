"""A continuum model as one dense matrix on a square of plane waves, straight from its document."""

from itertools import product

import numpy as np

from chernforge.models.expression import Expression


def basis(model, reach):
    span = range(-reach, reach + 1)
    return {state: n for n, state in enumerate(product(model.components, span, span))}


def hamiltonian(model, k, reach):
    document, numbers = model.document(), basis(model, reach)
    matrix = np.zeros((len(numbers),) * 2, dtype=complex)
    for term in document["terms"]:
        value, (g1, g2) = Expression.parse(term["value"]), term["g"]
        centre = np.add(document["components"][term["i"]], document["components"][term["j"]]) / 2
        for (component, m, n), column in numbers.items():
            row = numbers.get((term["i"], m + g1, n + g2))
            if component == term["j"] and row is not None:
                kx, ky = (np.add(k, [m + g1 / 2, n + g2 / 2]) - centre) @ model.lattice.reciprocal
                matrix[row, column] += value({**model.scope.values, "kx": kx, "ky": ky})
    return matrix + np.conj(matrix - np.diag(np.diag(matrix))).T
