import numpy as np
import pytest

import chernforge as cf
from chernforge.design.gradients import energy_gradient, gap_gradient
from chernforge.design.smooth import smooth_max, smooth_min
from chernforge.models.derivatives import no_gradient, pull_back
from chernforge.models.expression import FUNCTIONS, Expression


def difference(function, value, step):
    """d/dRe + i d/dIm by central differences."""
    turns = (1, 1j) if isinstance(value, complex) else (1,)
    return sum(t * (function(value + t * step) - function(value - t * step)) / (2 * step) for t in turns)


def assert_matches_differences(function, model, names=None, step=1e-5):
    gradient = function(model).gradient
    assert gradient.keys() == model.parameters.keys()
    sizes = {name: max(abs(value), 1) for name, value in model.parameters.items()}
    largest = max(abs(gradient[name]) * sizes[name] for name in gradient)
    assert largest > 1e-4
    for name in names or model.parameters:
        expected = difference(
            lambda value, name=name: function(model.set(**{name: value})).value,
            model.parameters[name],
            step * sizes[name],
        )
        assert abs(gradient[name] - expected) * sizes[name] < 1e-6 * largest, name


@pytest.mark.parametrize(
    "text",
    [*(f"{name}(x * z - 0.1)" for name in FUNCTIONS), "-x / z + (+z) ^ x", "sqrt(-x) - pi * (x - 2) ^ 2"],
)
def test_expressions_are_pulled_back_exactly(text):
    expression, values, weight = Expression.parse(text), {"x": 0.7, "z": 0.4 - 0.3j}, 0.6 + 1.1j
    total = no_gradient()
    pull_back(expression, values, weight, total)
    for name, value in values.items():
        expected = difference(
            lambda v, n=name: (np.conj(weight) * expression(values | {n: v})).real, value, 1e-6
        )
        assert (total[name] if name == "z" else total[name].real) == pytest.approx(expected, abs=1e-8)


def test_smooth_extremes_are_sharp_apart_and_differentiable_together():
    assert smooth_min([2.0, 1.0, np.inf], 0.5).value == 1.0
    assert smooth_max([2.0, 1.0], 0.5).value == 2.0
    entries = np.array([1.0, 1.0, 1.1, 3.0])
    value, weights = smooth_min(entries, 0.5)
    assert 0.75 <= value < 1 and weights[0] == weights[1] and weights[3] == 0
    slopes = [(smooth_min(entries + 1e-7 * row, 0.5).value - value) / 1e-7 for row in np.eye(4)]
    assert slopes == pytest.approx(weights, abs=1e-6)


GENERIC = {"m": 0.1, "t1": 1 + 0.1j, "t2": 0.05 + 0.2j, "t3": -0.2 + 0.03j}


@pytest.mark.parametrize(
    ("cluster", "particles", "keys"),
    [
        ("3x4", 4, {"flat": True}),
        ("3x4", 8, {}),
        ("3x3", 3, {"normal_order": False, "flat": True}),
        ("2x3", 3, {"bosons": True, "interaction": {"kind": "shells", "onsite": "V", "strengths": ["m"]}}),
        ("2x3", 3, {"interaction": {"kind": "coulomb", "epsilon": "2 * V", "gate": 3}, "band": 1}),
        ("2x3", 3, {"partner": "valley", "polarisation": 1}),
        ("2x3", 3, {"partner": "spin", "polarisation": 1, "normal_order": False}),
        ("2x2", 3, {"band": [0, 1], "cap": 1}),
        ("2x2", 3, {"band": [0, 1], "flat": True}),
    ],
)
def test_lattice_energies(cluster, particles, keys):
    model = cf.model("honeycomb", **GENERIC)
    assert_matches_differences(lambda m: energy_gradient(m, cluster, particles, threads=1, **keys), model)


def test_degenerate_bands_among_the_flavours():
    model = cf.model("kane_mele", m=0, lambda_r=0, lambda_so=0.2)
    assert_matches_differences(lambda m: energy_gradient(m, "2x2", 8, band=[0, 1], threads=1), model)


@pytest.mark.parametrize(
    ("name", "values", "keys"),
    [
        ("qbcp", {"alpha": 0.9, "c0": 0.2}, {"flat": True}),
        ("tmote2", {"displacement": 3.0}, {}),
        ("tmote2", {}, {"partner": "valley", "polarisation": 1}),
    ],
)
def test_continuum_energies(name, values, keys):
    model = cf.model(name, **values)
    assert_matches_differences(lambda m: energy_gradient(m, "2x3", 3, threads=1, **keys), model)


def test_the_gap_at_a_symmetric_point_whose_levels_are_degenerate():
    """At m = 0 inversion pairs the sectors K and -K, and m splits them in first order."""
    model = cf.model("honeycomb", t2="0.2j", t3=-0.1)

    def gap(model):
        return gap_gradient(model, "2,2,-2,4", 4, flat=True, width=0.02, threads=1)

    assert_matches_differences(gap, model, step=1e-6)


def test_a_sharp_gap_is_that_of_the_diagonalization():
    model = cf.model("checkerboard")
    found = cf.diagonalize(model, "3x5", 5, flat=True, threads=1)
    smooth = gap_gradient(model, "3x5", 5, flat=True, width=1e-7, threads=1)
    assert smooth.value == pytest.approx(found.gap - found.splitting, abs=2e-7)
    assert smooth.gradient["V"] == pytest.approx(smooth.value, abs=1e-6)


def test_hartree_fock_bands_are_refused():
    with pytest.raises(cf.InputError, match="hartree_fock"):
        energy_gradient(cf.model("tmote2"), "2x3", 2, hartree_fock={})
