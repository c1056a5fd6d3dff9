import gzip
import json
import re
import shutil

import numpy as np
import pytest
from twins import wannier90 as twin

from chernforge.errors import InputError
from chernforge.formats.model_file import model_from_document
from chernforge.formats.open import model
from chernforge.formats.wannier90.geometry import BOHR
from chernforge.formats.wannier90.read import read_wannier90

K = [0.123, 0.317, 0.071]
MATRICES = twin.random_matrices(3, seed=1)
WEIGHTS = [1 + sum(map(abs, cell)) for cell in MATRICES]
CENTRES = np.array([[0.5, 0.25, 9.0], [1.0, 2.0, 10.0], [-0.5, 0.0, 11.0]])
HR = twin.hr(MATRICES, WEIGHTS)
TB = twin.tb(MATRICES, CENTRES, WEIGHTS)


def shifts(cell, i, j):
    return [(0, 0, 0), (-3 * cell[0], 0, 0)] if cell[0] and i != j else [(0, 0, 0)]


WSVEC = twin.wsvec(MATRICES, shifts)


@pytest.fixture
def read(tmp_path):
    """Write files named by what follows their seed, and read the first."""

    def write_and_read(files):
        folder = tmp_path / "r\u00e9sultats finaux"
        folder.mkdir(exist_ok=True)
        for ending, content in files.items():
            (folder / f"a b{ending}").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_wannier90(folder / f"a b{next(iter(files))}")

    return write_and_read


def fortran_exponents(text):
    return re.sub(r"-?\d+\.\d+(E...)?", lambda number: f"{float(number[0]):.9E}".replace("E", "D"), text)


SAVED = {
    "clean": lambda text: text,
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: re.sub(" +", "\t", text),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "comments": lambda text: text.replace("\n", " ! note\n") + "# end\n",
    "Latin-1 title": lambda text: b"\xe9t\xe9" + text.encode(),
    "no last newline": str.rstrip,
    "D exponents": fortran_exponents,
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(("ending", "text"), [("_hr.dat", HR), ("_tb.dat", TB)], ids=["hr", "tb"])
def test_files_as_people_save_them_give_the_fourier_sum(read, ending, text, saved):
    found = read({ending: SAVED[saved](text)})
    assert found.energies(K) == pytest.approx(twin.energies(MATRICES, K), abs=1e-6)


def test_the_first_index_is_the_row(read):
    cells, matrices = read({"_hr.dat": HR}).hopping_matrices
    assert matrices == pytest.approx(np.array([MATRICES[tuple(cell)] for cell in cells]))


def test_gzip(read):
    found = read({"_hr.dat.gz": gzip.compress(HR.encode()), ".win": twin.win()})
    assert found.energies(K) == pytest.approx(twin.energies(MATRICES, K))
    assert found.lattice.vectors == pytest.approx(twin.CELL)


@pytest.mark.parametrize("name", ["x_hr.dat.up", "X_HR.DAT", "x_hr.txt", "hamiltonian.dat"])
def test_renamed_files_are_recognised(tmp_path, name):
    (tmp_path / name).write_text(HR)
    assert model(tmp_path / name).energies(K) == pytest.approx(twin.energies(MATRICES, K))


def test_a_script_may_swap_the_index_order_and_write_spare_ones(read):
    matrices = twin.random_matrices(2, seed=2, reach=(1, 0, 0))
    title, size, count, _, *rows = twin.hr(matrices).splitlines()
    rows = [rows[block + n] for block in (0, 4, 8) for n in (0, 2, 1, 3)]
    text = "\n".join([title, f"{size} !num_wann", f"{count} ! nrpts", "1 1 1 1 1 1 1", *rows, ""])
    assert read({"_hr.dat": text}).energies(K) == pytest.approx(twin.energies(matrices, K))


@pytest.mark.parametrize(("ending", "text"), [("_hr.dat", HR), ("_tb.dat", TB)], ids=["hr", "tb"])
def test_wsvec_spreads_each_element_over_its_images(read, ending, text):
    expected = np.zeros((3, 3), dtype=complex)
    for cell, matrix in MATRICES.items():
        for (i, j), value in np.ndenumerate(matrix):
            expected[i, j] += value * np.exp(2j * np.pi * np.add(cell, shifts(cell, i, j)) @ K).mean()
    assert read({ending: text, "_wsvec.dat": WSVEC}).hamiltonian(K) == pytest.approx(expected, abs=1e-6)


def test_wsvec_is_not_applied_twice(read):
    applied = WSVEC.replace("\n", " write_ndegen_applied=.true.\n", 1)
    assert read({"_hr.dat": HR, "_wsvec.dat": applied}).energies(K) == pytest.approx(
        twin.energies(MATRICES, K)
    )


@pytest.mark.parametrize(
    "files", [{"_tb.dat": TB}, {"_hr.dat": HR, ".win": twin.win(), "_centres.xyz": twin.xyz(CENTRES)}]
)
def test_centres_become_positions(read, files):
    assert read(files).positions @ twin.CELL == pytest.approx(CENTRES)


VECTORS = "\n".join(twin.rows(twin.CELL))
IN_BOHR = "\n".join(twin.rows(twin.CELL / BOHR))
WINS = {
    "Bohr and tabs": re.sub(" +", "\t", f"begin unit_cell_cart\n Bohr\n{IN_BOHR}\nend unit_cell_cart"),
    "letter case": f"Begin Unit_Cell_Cart\nANG\n{VECTORS}\nEND UNIT_CELL_CART\n",
    "comments": f"! begin unit_cell_cart\nbegin unit_cell_cart # cell\n!bohr\n{VECTORS} ! c\nend",
    "indented end": f"  begin unit_cell_cart\n{VECTORS}\n   end unit_cell_cart\n1 2 3",
    "no end": f"begin unit_cell_cart\n{VECTORS}",
    "no end before a keyword": f"begin unit_cell_cart\n{VECTORS}\nmp_grid = 4 4 1\n",
    "no end before a block": f"begin unit_cell_cart\n{VECTORS}\nbegin kpoints\n0 0 0\nend kpoints\n",
    "odd begin": f"begin : kpoint_path L 0.5 0.5 0.5\nend kpoint_path\nBegin:Unit_Cell_Cart\n{VECTORS}\nend",
    "Windows": "\ufeff" + fortran_exponents(twin.win()).replace("\n", "\r\n"),
}


@pytest.mark.parametrize("form", WINS)
def test_win_forms(read, form):
    found = read({"_hr.dat": HR, ".win": WINS[form]})
    assert found.lattice.vectors == pytest.approx(twin.CELL, abs=1e-8)
    assert found.units == {"energy": "eV", "length": "Angstrom"}


@pytest.mark.parametrize(
    ("projections", "expected"),
    [
        ("Mo : dxy, dz2\nS: s", [[0, 0, 0.5], [0, 0, 0.5], [0.5, 0, 0.6]]),
        ("f=0.1,0.2,0.3: l=1,mr=1,2\nS:pz:z=1,0,0", [[0.1, 0.2, 0.3], [0.1, 0.2, 0.3], [0.5, 0, 0.6]]),
        ("Mo: d", np.zeros((3, 3))),
        ("random", np.zeros((3, 3))),
    ],
)
def test_projections_stand_in_for_centres(read, projections, expected):
    blocks = (
        f"begin atoms_frac\nS 0.5 0 0.6\nMo 0 0 0.5\nend atoms_frac\nbegin projections\n{projections}\nend"
    )
    assert read({"_hr.dat": HR, ".win": twin.win(blocks)}).positions == pytest.approx(np.array(expected))


def edited(text, number, line):
    lines = text.split("\n")
    lines[number - 1] = line
    return "\n".join(lines)


def head(text, count):
    return "".join(text.splitlines(keepends=True)[:count])


REFUSED = {
    r"hr.dat: line 100: the file is truncated": {"_hr.dat": head(HR, 100)},
    r"line 4: the file is truncated": {"_hr.dat": head(HR, 4)},
    r"line 248: the file is truncated inside": {"_hr.dat": HR[:-3]},
    r"line 248: expected 7 numbers": {"_hr.dat": HR[:-14]},
    r"tb.dat: line 500: the file is truncated": {"_tb.dat": head(TB, 500)},
    r"wsvec.dat: line 300: the file is truncated": {"_hr.dat": HR, "_wsvec.dat": head(WSVEC, 300)},
    r"another run": {"_hr.dat": HR, "_wsvec.dat": twin.wsvec(twin.random_matrices(4, 1), shifts)},
    r"packed file is cut short": {"_hr.dat.gz": gzip.compress(HR.encode())[:500]},
    r"Not a gzipped file": {"_hr.dat.gz": HR},
    r"not a UTF-8 text": {"_hr.dat": HR.encode("utf-16")},
    r"ends before": {"_hr.dat": ""},
    r"line 2: the header claims 1000000000 orbitals": {"_hr.dat": edited(HR, 2, "1000000000")},
    r"line 249: the file goes on": {"_hr.dat": HR + HR},
    r"line 9: a number is not finite": {"_hr.dat": edited(HR, 9, "-1 -1 -1 1 2 NaN 0.0")},
    r"line 9: expected 7 numbers": {"_hr.dat": edited(HR, 9, "-1 -1 -1 1 2 ********* 0.0")},
    r"line 9: orbitals run from 1 to 3": {"_hr.dat": edited(HR, 9, "-1 -1 -1 0 2 1.0 0.0")},
    r"line 9: this matrix element is given twice": {"_hr.dat": edited(HR, 9, "-1 -1 -1 1 1 1.0 0.0")},
    r"not Hermitian": {"_hr.dat": edited(HR, 9, "-1 -1 -1 1 2 9.0 0.0")},
    r"win: there is no block unit_cell_cart": {"_hr.dat": HR, ".win": "num_wann = 3"},
    r"win: line 2: .* three lattice vectors": {"_hr.dat": HR, ".win": head(twin.win(), 3)},
    r"xyz: it lists 2": {"_hr.dat": HR, ".win": twin.win(), "_centres.xyz": twin.xyz(CENTRES[:2])},
}


@pytest.mark.parametrize("message", REFUSED)
def test_faults_are_refused_with_their_place(read, message):
    with pytest.raises(InputError, match=message):
        read(REFUSED[message])


def test_no_truncation_goes_unnoticed(read):
    text = twin.hr(twin.random_matrices(1, seed=3, reach=(1, 1, 0)))
    for length in range(len(text) - 1):
        with pytest.raises(InputError):
            read({"_hr.dat": text[:length]})


def test_damaged_files_are_read_or_refused(read):
    small = twin.random_matrices(2, seed=4, reach=(1, 0, 0))
    blocks = "spinors=T\nbegin atoms_cart\nC 0 0 1\nend\nbegin projections\nc=0,0,1:l=0\nend"
    hr = {"_hr.dat": twin.hr(small), ".win": twin.win(blocks), "_wsvec.dat": twin.wsvec(small, shifts)}
    sets = [hr, hr | {"_centres.xyz": twin.xyz(CENTRES[:2])}, {"_tb.dat": twin.tb(small, CENTRES[:2])}]
    words = [
        "",
        "\n",
        "0",
        "-1",
        "3",
        "1e400",
        "1e300",
        "9" * 30,
        "nan",
        "1.5",
        "x",
        "!",
        "\u0663",
        "\u00b2",
        "1 1",
    ]
    random = np.random.default_rng(0)
    refused = 0
    for trial in range(600):
        files = dict(sets[trial // 200])
        ending = random.choice(list(files))
        pieces = re.split(r"([\s,=]+)", files[ending])
        for place in random.integers(len(pieces), size=random.integers(1, 3)):
            pieces[place] = random.choice(words)
        try:
            assert np.isfinite(read(files | {ending: "".join(pieces)}).energies(K)).all()
        except InputError:
            refused += 1
    assert 300 < refused < 600


def test_a_large_model_has_a_compact_document_that_keeps_its_parameters(tmp_path):
    (tmp_path / "x_hr.dat").write_text(twin.hr(twin.random_matrices(8, seed=5)))
    found = model(tmp_path / "x_hr.dat")
    document = json.loads(json.dumps(found.document()))
    copy = model_from_document(document)
    assert document["blocks"]
    assert copy.document() == document
    assert np.array_equal(copy.set(e_2=3).hamiltonian(K), found.set(e_2=3).hamiltonian(K))


@pytest.mark.parametrize("name", ["bhz", "bismuth", "haldane", "mos2_1Tp", "si2_valence", "silicon"])
def test_published_sets_give_their_eigenvalues(shared, name):
    folder = shared / "wannier90" / name
    expected = json.loads((folder / "expected.json").read_text())
    found = model(next(folder.glob("*_hr.dat*"))).energies(expected["k_reduced"])
    assert found == pytest.approx(np.array(expected["eigenvalues_eV"]), abs=1e-9)


def test_a_tb_file_gives_the_bands_that_wannier90_plotted(shared):
    folder = shared / "wannier90" / "si2_valence"
    k = np.loadtxt(folder / "Si2_valence_band.kpt", skiprows=1)[:, :3]
    plotted = np.loadtxt(folder / "Si2_valence_band.dat")[:, 1].reshape(4, -1).T
    # The path's momenta are printed with six decimals.
    assert model(folder / "Si2_valence_tb.dat").energies(k) == pytest.approx(plotted, abs=3e-5)


def test_without_wsvec_the_bands_of_silicon_move(shared, tmp_path):
    source = shared / "wannier90" / "silicon" / "silicon_hr.dat"
    k = json.loads(source.with_name("expected.json").read_text())["k_reduced"]
    alone = model(shutil.copy(source, tmp_path))
    assert np.abs(alone.energies(k) - model(source).energies(k)).max() > 0.1
