import numpy as np
import pytest

from chernforge.errors import InputError
from chernforge.study.condition import FALSE, OPEN, TRUE, Condition

VALUES = {"chern": np.array([1, 0, np.nan, -1]), "lambda": np.array([0.1, 0.5, 0.9, np.nan]), "order": 1j}


@pytest.mark.parametrize(
    ("text", "verdicts"),
    [
        ("chern != 0", [TRUE, FALSE, OPEN, TRUE]),
        ("not(chern == 0)", [TRUE, FALSE, OPEN, TRUE]),
        ("abs(chern) >= 1 and lambda < 0.6", [TRUE, FALSE, FALSE, OPEN]),
        ("chern < 0 or lambda > 0.6 and chern > 5", [FALSE, FALSE, OPEN, TRUE]),
        ("((chern < 0 or lambda > 0.6)) and (abs(order) == 1)", [FALSE, FALSE, TRUE, TRUE]),
        ("0.2 < (lambda + 0) * 1 <= 1/2", [FALSE, TRUE, FALSE, OPEN]),
        ("sqrt(chern) >= 0", [TRUE, TRUE, OPEN, OPEN]),
    ],
)
def test_a_comparison_with_a_missing_number_stays_open(text, verdicts):
    condition = Condition.parse(text)
    condition.check(VALUES)
    assert condition(VALUES).tolist() == verdicts


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("chern = 1", "=="),
        ("chern > 0 && lambda > 0", "and, or"),
        ("chern", "not a comparison"),
        ("", "not a comparison"),
        ("chern > 0 and", "not a comparison"),
        ("(chern > 0", "bracket"),
        ("chren > 0", "did you mean 'chern'"),
        ("order > 0", "complex"),
        ("open('x').read() > 0", "only numbers|not an arithmetic"),
        ("(" * 99 + "chern > 0" + ")" * 99, "levels"),
    ],
)
def test_anything_else_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        Condition.parse(text).check(VALUES)
