"""The cell and the orbitals' places, from seedname.win and seedname_centres.xyz. Lengths are in Angstrom."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.formats.wannier90.text import Lines, is_number

BOHR = 0.529177210903
_BLOCK_EDGE = re.compile(r"(begin|end)(?:[\s:=]*([a-z_]+))?\b")
_ORBITAL_COUNTS = {"s": 1, "p": 3, "d": 5, "f": 7, "sp": 2, "sp2": 3, "sp3": 4, "sp3d": 5, "sp3d2": 6}


@dataclass(frozen=True)
class Win:
    """The input file of a Wannier90 run, in lower case."""

    lines: Lines

    @classmethod
    def of(cls, text: str) -> "Win":
        return cls(Lines.of(text.lower()))

    def keyword(self, name: str) -> str | None:
        found = re.search(rf"^{name}[\s:=]+(\S+)", "\n".join(self.lines.texts), re.MULTILINE)
        return found[1] if found else None

    @property
    def has_spinors(self) -> bool:
        return (self.keyword("spinors") or "").lstrip(".").startswith("t")

    @cached_property
    def vectors(self) -> Array:
        block, unit = self._block("unit_cell_cart")
        if not block:
            raise InputError("there is no block unit_cell_cart with the lattice vectors; add it")
        rows = Lines([text.replace(",", " ") for text in block.texts[:3]], block.numbers[:3])
        vectors = rows.table(3, "a lattice vector")
        if len(vectors) < 3 or (len(block) > 3 and is_number(block.texts[3].split()[0])):
            raise block.fault(0, "the block unit_cell_cart must hold three lattice vectors")
        return unit * vectors

    def projection_sites(self) -> Array | None:
        """Where the trial orbitals sit, in Wannier90's order and without spin; None if that is not plain."""
        block, unit = self._block("projections")
        sites: list[Array] = []
        for text in block.texts:
            site, _, rest = re.sub(r"\s", "", text).partition(":")
            count = _orbital_count(re.split(r"[:\[]", rest)[0])
            words = site[2:].split(",")
            if site[:2] in ("c=", "f=") and len(words) == 3 and all(map(is_number, words)):
                place = np.array([float(word.replace("d", "e")) for word in words])
                places = [unit * place if site[0] == "c" else place @ self.vectors]
            else:
                places = [place for species, place in self._atoms if species == site]
            if not (count and places):
                return None
            sites += [place for place in places for _ in range(count)]
        return np.array(sites) if sites else None

    @cached_property
    def _atoms(self) -> list[tuple[str, Array]]:
        block, unit = self._block("atoms_cart")
        frame = unit * np.eye(3)
        if not block:
            block, frame = self._block("atoms_frac")[0], self.vectors
        rows = [text.split() for text in block.texts]
        return [
            (species, np.array([float(word.replace("d", "e")) for word in words]) @ frame)
            for species, *words in rows
            if len(words) == 3 and all(map(is_number, words))
        ]

    def _block(self, name: str) -> tuple[Lines, float]:
        """The lines of a block, which the next `begin` closes too, and the unit of its lengths."""
        edges = [(n, edge) for n, text in enumerate(self.lines.texts) if (edge := _BLOCK_EDGE.match(text))]
        starts = [n for n, edge in edges if edge.groups() == ("begin", name)]
        if len(starts) > 1:
            raise self.lines.fault(starts[1], f"this is a second block {name}")
        if not starts:
            return self.lines[:0], 1.0
        block = self.lines[starts[0] + 1 : next((n for n, _ in edges if n > starts[0]), None)]
        if block and (unit := re.fullmatch(r"(bohr|ang)\w*", block.texts[0])):
            return block[1:], BOHR if unit[1] == "bohr" else 1.0
        return block, 1.0


def _orbital_count(states: str) -> int:
    """How many orbitals a list such as "s;dxy,dz2" or "l=2,mr=1,4" names; 0 if it is not understood."""
    total = 0
    for state in states.split(";"):
        if numbered := re.fullmatch(r"l=(-[1-5]|[0-3])(?:,mr=(\d(?:,\d)*))?", state):
            momentum = int(numbered[1])
            whole = 2 * momentum + 1 if momentum >= 0 else 1 - momentum
            total += len(numbered[2].split(",")) if numbered[2] else whole
        elif re.fullmatch(r"[spdf][\w,-]*", state):
            total += sum(_ORBITAL_COUNTS.get(name, 1) for name in state.split(","))
        else:
            return 0
    return total


def read_centres(text: str, size: int) -> Array:
    """The Wannier centres (size, 3), which are the atoms named X in an xyz file."""
    lines = Lines.of(text)
    rows = lines[np.flatnonzero([line[:2].lower() in ("x ", "x\t") for line in lines.texts])]
    if len(rows) != size:
        raise InputError(f"it lists {len(rows)} Wannier centres (X), but the Hamiltonian has {size} orbitals")
    return Lines([line[1:] for line in rows.texts], rows.numbers).table(3, "the 3 coordinates of a centre")
