"""A model from an hr or tb file and the files of the same run that lie beside it."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError, located
from chernforge.files import as_text
from chernforge.formats.wannier90.geometry import Win, read_centres
from chernforge.formats.wannier90.hamiltonian import Elements, read_elements
from chernforge.formats.wannier90.text import read_text
from chernforge.formats.wannier90.wsvec import spread_over_images
from chernforge.lattice.lattice import Lattice
from chernforge.models.numeric import numeric_model, require_partners
from chernforge.models.spin_order import spin_pairs
from chernforge.models.tight_binding import TightBinding

_NAME = re.compile(r"(?P<seed>.*?)(?:_hr|_tb)?\.dat(?:\.gz)?", re.IGNORECASE | re.DOTALL)


def is_wannier90(path: Path) -> bool:
    is_renamed = path.suffix.lower() != ".toml" and re.search("_(hr|tb)", path.name.lower())
    return bool(_NAME.fullmatch(path.name) or is_renamed)


def read_wannier90(path: Path | str) -> TightBinding:
    """The three-dimensional model, without parameters, in seedname_hr.dat or seedname_tb.dat.

    The cell comes from the tb file or seedname.win, and is otherwise a unit cube. The orbitals sit at the
    centres of the tb file or seedname_centres.xyz, else at the .win file's projections, else at the origin.
    """
    path = Path(path)
    seed = match["seed"] if (match := _NAME.fullmatch(path.name)) else path.stem
    with located(path):
        elements = read_elements(read_text(path))
        require_partners(elements.size, elements.indices, elements.values)
    if wsvec := _beside(path, f"{seed}_wsvec.dat"):
        with located(wsvec):
            elements = spread_over_images(elements, read_text(wsvec))
    model = numeric_model(as_text(seed), elements.size, elements.indices, elements.values)
    return _placed(replace(model, units={"energy": "eV"}), elements, path, seed)


def _placed(model: TightBinding, elements: Elements, path: Path, seed: str) -> TightBinding:
    centres = elements.centres
    if elements.vectors is not None:
        with located(path):
            lattice = Lattice(elements.vectors)
    elif win_path := _beside(path, f"{seed}.win"):
        with located(win_path):
            win = Win.of(read_text(win_path))
            lattice = Lattice(win.vectors)
        if xyz := _beside(path, f"{seed}_centres.xyz"):
            with located(xyz):
                centres = read_centres(read_text(xyz), elements.size)
        else:
            centres = _projection_centres(win, model)
    else:
        return model
    positions = model.positions if centres is None else centres @ np.linalg.inv(lattice.vectors)
    return replace(model, bravais=lattice, positions=positions, units={**model.units, "length": "Angstrom"})


def _projection_centres(win: Win, model: TightBinding) -> Array | None:
    sites, size = win.projection_sites(), len(model.orbitals)
    if sites is None or len(sites) * (1 + win.has_spinors) != size:
        return None
    if not win.has_spinors:
        return sites
    try:
        pairs = spin_pairs(model)
    except InputError:
        return None
    centres = np.empty((size, 3))
    centres[pairs] = sites[:, None]
    return centres


def _beside(path: Path, name: str) -> Path | None:
    return next(
        (file for file in (path.with_name(name), path.with_name(f"{name}.gz")) if file.is_file()), None
    )
