import pytest

from chernforge.errors import InputError
from chernforge.formats.open import model

K = [0.123, 0.317]
TEXT = """\
lattice = [[1.0, 0.0], [0.0, 1.0]]
orbitals = { A = [0.0, 0.0], B = [0.5, 0.5] }
parameters = { m = 1.0, t = "0.001+0.2j", lambda = 2.0 }
onsite = { A = "-m", B = "m" }
hoppings = [
  { i = "A", j = "B", cell = [0, 0], value = "t" },
  { i = "A", j = "B", cell = [-1, 0], value = "lambda" },
]
"""


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, encoding="utf-8"):
        path = tmp_path / "mod\u00e8le 1.toml"
        path.write_bytes(text.encode(encoding))
        return model(str(path))

    return write_and_read


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("lattice", "\ufefflattice"),
        ("\n", "\r\n"),
        ("\n", "\n\n"),
        (" ", "\t"),
        (".0,", ","),
        ("0.001+0.2j", "1.0D-03 + 0.2i"),
        ("[0.5, 0.5]", '["1/2", "1/2"]'),
        ("[-1, 0]", "[-1.0, 0.0]"),
        ('"-m"', '"\u2212m"'),
    ],
)
def test_files_as_people_save_them(read, old, new):
    assert old in TEXT
    assert read(TEXT.replace(old, new)).document() | {"onsite": 0} == read(TEXT).document() | {"onsite": 0}
    assert read(TEXT.replace(old, new)).hamiltonian(K) == pytest.approx(read(TEXT).hamiltonian(K))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("hoppings", "hopings", "unknown key 'hopings' .did you mean 'hoppings'"),
        ("cell = [-1", "cel = [-1", r"hoppings\[2\]: unknown key 'cel'"),
        ('j = "B", cell = [0', 'j = "b", cell = [0', r"hoppings\[1\]: unknown orbital 'b'"),
        (
            '"A", j = "B", cell = [-1',
            '"B", j = "A", cell = [0',
            r"hoppings\[2\]: .* partner of hoppings\[1\]",
        ),
        ("[-1, 0]", "[0, 0]", r"repeats hoppings\[1\]"),
        ("[-1, 0]", "[-1, 0, 0]", "a cell has 2 integers"),
        ("[-1, 0]", "[-1.5, 0]", r"hoppings\[2\].cell\[1\]"),
        ('j = "B", cell = [0', 'j = "A", cell = [0', "under onsite"),
        ("m = 1.0", "m = nan", "parameters.m: nan is not a finite"),
        ("m = 1.0", "m = " + "9" * 400, "not a finite"),
        ("m = 1.0", "m = " + "9" * 5000, "not valid TOML"),
        ("m = 1.0", "m = true", "parameters.m: expected a number"),
        ("[0.0, 1.0]", "[2.0, 0.0]", "lattice: .* parallel"),
        ('"lambda"', '"lamda"', "did you mean 'lambda'"),
        ('"lambda"', '"9**9**9"', "not finite"),
        ('"lambda"', "[1, 2]", "0.1.0.2j"),
        ('"-m"', '"t"', "must be real"),
        ("m = 1.0", "m = 1.0D-03", "line 3.* exponent with e"),
        ("m = 1.0", "m = .5", "digit on each side"),
        ('"0.001+0.2j"', "0.2i", "goes in quotes"),
        ('"-m"', "-m", "goes in quotes"),
        ('"-m"', "\u201c-m\u201d", "straight quotes"),
        ('onsite = { A = "-m", B = "m" }', '[onsite]\nA = "-m"', r"'hoppings' slipped under the \[onsite\]"),
        ("[-1, 0]", "[" * 5000 + "]" * 5000, "nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_faults_name_the_file_the_place_and_the_cause(read, old, new, message):
    assert old in TEXT
    with pytest.raises(InputError, match=f"1.toml: .*{message}"):
        read(TEXT.replace(old, new))


def test_a_scalar_key_that_slipped_under_a_header(read):
    with pytest.raises(InputError, match=r"'spinful' slipped under the \[units\]"):
        read(TEXT + "[units]\nspinful = true")


def test_another_encoding_is_named(read):
    with pytest.raises(InputError, match="save it as UTF-8"):
        read(TEXT, "utf-16")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [1e-320, 1e30, 1e308])
def test_absurd_lengths_are_refused(read, size):
    with pytest.raises(InputError, match="lattice: the lattice vectors' lengths"):
        read(f"lattice = [[1, 0], [0, {size}]]\norbitals = {{ A = [0, 0] }}")
    with pytest.raises(InputError, match=r"orbitals\.A: a position is reduced"):
        read(f"lattice = [[1, 0], [0, 1]]\norbitals = {{ A = [0, {max(size, 1e4)}] }}")
