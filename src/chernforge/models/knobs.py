"""Parameters added to a finished model: its own strongest terms, and what a laboratory can turn."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError, unknown_name
from chernforge.models.expression import Expression
from chernforge.models.links import Links, Row
from chernforge.models.parameters import Value
from chernforge.models.plane import is_layer
from chernforge.models.spin import PAULI
from chernforge.models.spin_order import (
    TIME_REVERSAL_TOLERANCE,
    SpinOrder,
    kramers_partners,
    spin_pairs,
    time_reversal_error,
)
from chernforge.models.tight_binding import TightBinding

STRONGEST = 12

_Term = tuple[str, Value, list[tuple[Row, int]]]
"""A parameter's name and value, and the signed links that it sets."""


def add_exchange(model: TightBinding, direction: str = "z", spin: SpinOrder | None = None) -> TightBinding:
    """H + exchange_z sigma_z on every orbital, or likewise along x or y. The new parameter starts at 0."""
    if direction not in ("x", "y", "z"):
        raise unknown_name("direction", direction, "xyz")
    pairs, pauli = spin_pairs(model, spin), PAULI[f"s{direction}"]
    matrix = np.zeros((pairs.size, pairs.size), dtype=complex)
    matrix[pairs[:, :, None], pairs[:, None, :]] = pauli
    return _add_onsite(model, f"exchange_{direction}", matrix, model.units.get("energy"))


def add_electric_field(model: TightBinding) -> TightBinding:
    """H + electric (z - mean z), where z is an orbital's height above the first two lattice vectors."""
    if model.lattice.dimension != 3:
        raise InputError("an electric field needs the orbitals' heights, and so a three-dimensional cell")
    levels = model.positions[:, 2]
    if np.ptp(levels) < 1e-9:
        raise InputError(
            "an electric field does nothing to orbitals that all lie at one height; "
            "a Wannier90 model takes its heights from _centres.xyz and .win, or from _tb.dat"
        )
    wraps = _wraps_around_vacuum(levels)
    links = model.hoppings
    crosses = links.cell[:, 2] + wraps[links.j] - wraps[links.i] != 0
    strengths = np.abs(model.amplitudes(links)) * ~links.is_onsite
    if not is_layer(model) and strengths[crosses].max(initial=0) > 1e-3 * strengths.max():
        raise InputError("an electric field needs a slab, but this model hops along its third lattice vector")
    heights = (levels - wraps) * 2 * np.pi / np.linalg.norm(model.lattice.reciprocal[2])
    heights *= np.sign(model.lattice.reciprocal[2, 2]) or 1
    unit = "{energy}/{length}".format_map(model.units) if {"energy", "length"} <= model.units.keys() else None
    return _add_onsite(model, "electric", np.diag(heights - heights.mean()), unit)


def interpolate(model: TightBinding, other: TightBinding) -> TightBinding:
    """(1 - mix) H + mix H_other, at mix = 0. The cell and the positions stay those of `model`."""
    if other.positions.shape != model.positions.shape:
        raise InputError(
            f"a model of {len(model.orbitals)} orbitals in {model.lattice.dimension} dimensions cannot "
            f"turn into one of {len(other.orbitals)} in {other.lattice.dimension}"
        )
    own = model.hoppings
    if own.names:
        removed = replace(own, weight=-own.weight).mapped("mix * ({})")
    else:
        removed = Links.of_matrices(model.hopping_matrices[0], -model.hopping_matrices[1], "mix")
    return _extended(
        model, {"mix": 0.0}, removed.plus(Links.of_matrices(*other.hopping_matrices, "mix")), None
    )


def free_strongest(
    model: TightBinding,
    hoppings: int = STRONGEST,
    onsite: bool = True,
    time_reversal: bool = False,
    spin: SpinOrder | None = None,
) -> TightBinding:
    """`model` with its on-site energies and its `hoppings` strongest hoppings as parameters.

    They are e_1, e_2, ... and t_i_j_R1_R2, with orbitals numbered from 1 and m for a minus sign. With
    `time_reversal`, one parameter moves both Kramers partners, or is real if the model has no spin.
    """
    is_real = time_reversal and spin is None and _is_real_and_spinless(model)
    mirror = kramers_partners(spin_pairs(model, spin)) if time_reversal and not is_real else None
    present = Links.of_matrices(*model.hopping_matrices)
    terms = list(_energy_terms(present, len(model.orbitals), mirror)) if onsite else []
    terms += islice(_hopping_terms(present.take(~present.is_onsite), mirror, is_real), hoppings)
    parameters = {name: value for name, value, _ in terms}
    signed = [link for _, _, links in terms for link in links]
    varied = Links.of([row for row, _ in signed], model.lattice.dimension, [sign for _, sign in signed])
    at_reference = varied.coefficients(parameters, 1)[0, varied.term] * varied.weight
    removed = Links.sharing("1", varied.i, varied.j, varied.cell, -at_reference)
    return _extended(model, parameters, varied.plus(removed), model.units.get("energy"))


def _is_real_and_spinless(model: TightBinding) -> bool:
    try:
        spin_pairs(model)
    except InputError:
        return time_reversal_error(model, None) < TIME_REVERSAL_TOLERANCE
    return False


def _energy_terms(present: Links, size: int, mirror: tuple[Array, Array] | None) -> Iterator[_Term]:
    energies = np.bincount(present.i, present.weight.real * present.is_onsite, minlength=size)
    home = (0,) * present.cell.shape[1]
    for i in range(size):
        orbitals = [i] if mirror is None else [i, int(mirror[0][i])]
        if i == min(orbitals):
            name = f"e_{i + 1}"
            yield name, float(energies[i]), [((n, n, home, Expression.parse(name)), 1) for n in orbitals]


def _hopping_terms(links: Links, mirror: tuple[Array, Array] | None, is_real: bool) -> Iterator[_Term]:
    taken = set()
    for n in np.argsort(-np.abs(links.weight).round(9), kind="stable"):
        i, j, cell = int(links.i[n]), int(links.j[n]), tuple(links.cell[n].tolist())
        if (i, j, cell) in taken:
            continue
        name = "_".join(map(str, ("t", i + 1, j + 1, *cell))).replace("-", "m")
        signed: list[tuple[Row, int]] = [((i, j, cell, Expression.parse(name)), 1)]
        if mirror is not None:
            (p, q), sign = mirror[0][[i, j]].tolist(), int(mirror[1][i] * mirror[1][j])
            if p == j and not any(cell):
                continue  # A spin flip on one orbital is a magnetic field.
            taken |= {(p, q, cell), (q, p, tuple(-step for step in cell))}
            signed.append(((p, q, cell, Expression.parse(f"conj({name})")), sign))
        yield name, float(links.weight[n].real) if is_real else complex(links.weight[n]), signed


def _wraps_around_vacuum(levels: Array) -> Array:
    """The whole cells by which reduced heights lie off one slab, whose vacuum is their widest gap."""
    ordered = np.sort(levels % 1)
    gaps = np.diff(ordered, append=ordered[0] + 1)
    return np.floor(levels - (ordered + gaps / 2)[gaps.argmax()]).astype(np.int64)


def _add_onsite(model: TightBinding, name: str, matrix: Array, unit: str | None) -> TightBinding:
    home = np.zeros((1, model.lattice.dimension), dtype=np.int64)
    return _extended(model, {name: 0.0}, Links.of_matrices(home, matrix[None], name), unit)


def _extended(
    model: TightBinding, parameters: Mapping[str, Value], links: Links, unit: str | None
) -> TightBinding:
    for name in parameters.keys() & model.parameters.keys():
        raise InputError(f"the model has a parameter {name!r} already")
    return replace(
        model,
        parameters={**model.parameters, **parameters},
        units={**model.units, **(dict.fromkeys(parameters, unit) if unit else {})},
        hoppings=model.hoppings.plus(links),
    )
