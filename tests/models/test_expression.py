from contextlib import suppress

import numpy as np
import pytest

from chernforge.errors import InputError
from chernforge.models.expression import Expression
from chernforge.models.parameters import read_number, read_real, read_value, write_value

VALUES = {"t": 2.0, "lambda": 0.5, "e1": 3.0, "\u03b1": 4.0, "exp": 5.0}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-t**2", -4),
        ("2^3^2", 512),
        ("1/2", 0.5),
        ("010", 10),
        ("1.0D-03", 1e-3),
        (".5i + 1.J", 1.5j),
        ("1e1 * e1", 30),
        ("lambda * \u03b1", 2),
        ("\u2212t\u00a0\u00d7\n3", -6),
        ("t * exp(1j * \u03c0 / 2)", 2j),
        ("exp * exp(0)", 5),
        ("sqrt(-4) * conj(1j)", 2),
        ("(-8)**(1/3)", 1 + 1j * np.sqrt(3)),
    ],
)
def test_values(text, expected):
    assert Expression.parse(text)(VALUES) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os').getcwd()", "may hold only"),
        ("t.real", "may hold only"),
        ("open(t)", "unknown function 'open'"),
        ("[1][0]", "may hold only"),
        ("1 # note", "not an arithmetic"),
        ("2 pi", r"is a \* or a bracket missing"),
        ("", "not an arithmetic"),
        ("0,5", "decimals with a point"),
        ("2*i", "imaginary unit"),
        ("9**9**9", "not a finite"),
        ("1/0", "not a finite"),
        ("nan", "not a finite"),
        ("1+" * 1500 + "1", "past the limit of 2000"),
        ("-" * 500 + "1", "nested past"),
        ("(" * 500 + "1" + ")" * 500, "nested past"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        read_number(text)


def test_substitution_keeps_precedence_and_functions():
    replaced = Expression.parse("exp * exp(t)**2").substitute({"exp": Expression.parse("t - 1")})
    assert replaced({"t": 3.0}) == pytest.approx(2 * np.exp(6))


def test_the_form_of_a_value_fixes_its_type_and_survives_writing():
    for given, kind in [(1, float), (0.1 + 0.2, float), ("1", complex), (1e-20 - 1j / 3, complex)]:
        value = read_value(given)
        assert type(value) is kind
        assert read_value(write_value(value)) == value
    with pytest.raises(InputError, match="expected a real number"):
        read_real("1+1j")


def random_expression(random, depth):
    if depth == 0:
        return random.choice(["t", "e1", "1.5", "2.0", "0.5j", "pi"])
    first, second = (random_expression(random, random.integers(depth)) for _ in range(2))
    return random.choice(["{} + {}", "{}-{}", "{}*{}", "-({}) / {}", "cos({}) * ({})"]).format(first, second)


def test_random_expressions_agree_with_python():
    random = np.random.default_rng(0)
    for _ in range(300):
        text = random_expression(random, 4)
        expected = eval(text, {"cos": np.cos, "pi": np.pi, "t": 2.0, "e1": 3.0})
        assert Expression.parse(text)(VALUES) == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
def test_random_text_is_a_number_or_is_refused():
    words = [
        *"0123456789.+-*/^()[]{},:;'\"\\#_=<>!@%~ \t\0ijeEdD\u0663\u00b2\u00b7\ud800",
        "**",
        "pi",
        "sqrt(",
        "if",
        "1e308",
    ]
    random = np.random.default_rng(0)
    numbers = []
    for _ in range(6000):
        text = "".join(words[n] for n in random.integers(len(words), size=random.integers(1, 7)))
        with suppress(InputError):
            numbers.append(read_number(text))
    assert len(numbers) > 100
    assert np.isfinite(numbers).all()
