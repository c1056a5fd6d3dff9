"""Models built with PythTB (versions 1 and 2) or TBmodels. Neither package is imported."""

from dataclasses import replace
from typing import Any

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.lattice.lattice import Lattice
from chernforge.models.numeric import numeric_model
from chernforge.models.plane import plane
from chernforge.models.spin import spin_names
from chernforge.models.tight_binding import TightBinding

_Block = tuple[Any, int, int, Any]
"""A matrix whose first element joins orbital i to orbital j in a cell: (matrix, i, j, cell)."""


def foreign_model(source: Any) -> TightBinding:
    """The model, without parameters, of a PythTB or TBmodels object."""
    if hasattr(source, "hop") and hasattr(source, "uc"):
        return _from_tbmodels(source)
    if hasattr(source, "lat_vecs") and hasattr(source, "hoppings"):
        if source.parameters:
            raise InputError("this PythTB model has free parameters; fix them first with with_parameters()")
        hoppings = [
            (
                hop["amplitude"],
                hop["from_orbital"],
                hop["to_orbital"],
                hop.get("lattice_vector", [0] * source.dim_r),
            )
            for hop in source.hoppings
        ]
        return _from_pythtb(source.lat_vecs, source.orb_vecs, source.periodic_dirs, source.onsite, hoppings)
    if hasattr(source, "_hoppings") and hasattr(source, "_per"):
        return _from_pythtb(source._lat, source._orb, source._per, source._site_energies, source._hoppings)
    raise InputError(f"expected a model's name, a path, or a PythTB or TBmodels model; got {source!r:.80}")


def _from_tbmodels(source: Any) -> TightBinding:
    _require_dimension(source.dim, source.dim)
    # TBmodels keeps one of each pair of Hermitian partners, and half of the home cell.
    blocks = [
        (part.toarray() if hasattr(part, "toarray") else part, 0, 0, cell)
        for cell, part in source.hop.items()
    ]
    lattice = Lattice(np.eye(source.dim) if source.uc is None else source.uc)
    model = _from_blocks("tbmodels", source.size, blocks, source.dim)
    return replace(model, bravais=lattice, positions=np.array(source.pos, dtype=float))


def _from_pythtb(
    vectors: Array, positions: Array, periodic: Any, onsite: Array, hoppings: list[Any]
) -> TightBinding:
    _require_dimension(len(periodic), len(vectors))
    axes = [*periodic, *(axis for axis in range(len(vectors)) if axis not in periodic)]
    is_periodic = np.arange(len(axes)) < len(periodic)
    spins = 2 if np.ndim(onsite) == 3 else 1
    blocks = [(energy / 2, spins * n, spins * n, [0] * len(axes)) for n, energy in enumerate(onsite)]
    blocks += [
        (value, spins * i, spins * j, np.array(cell)[axes] * is_periodic) for value, i, j, cell in hoppings
    ]
    names = [str(n + 1) for n in range(len(onsite))]
    model = replace(
        _from_blocks("pythtb", spins * len(names), blocks, len(axes)),
        bravais=Lattice(np.array(vectors)[axes]),
        orbitals=spin_names(names) if spins == 2 else tuple(names),
        positions=np.array(positions, dtype=float)[:, axes].repeat(spins, axis=0),
    )
    return model if is_periodic.all() else plane(model)


def _from_blocks(name: str, size: int, blocks: list[_Block], dimension: int) -> TightBinding:
    """The sum of `blocks` and their Hermitian conjugates."""
    indices, values = [np.empty((0, dimension + 2), dtype=np.int64)], [np.empty(0)]
    for given, i, j, cell in blocks:
        matrix = np.atleast_2d(given)
        rows, columns = np.nonzero(matrix)
        cells = np.broadcast_to(np.array(cell, dtype=np.int64), (len(rows), dimension))
        indices += [
            np.column_stack([cells, i + rows, j + columns]),
            np.column_stack([-cells, j + columns, i + rows]),
        ]
        values += [matrix[rows, columns], matrix[rows, columns].conj()]
    return numeric_model(name, size, np.concatenate(indices), np.concatenate(values))


def _require_dimension(periodic: int, space: int) -> None:
    if not 2 <= periodic <= space <= 3:
        raise InputError(
            f"a model is periodic in two or three directions; this one is in {periodic} of {space}"
        )
