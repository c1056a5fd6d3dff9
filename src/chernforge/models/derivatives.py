"""Derivatives by a model's parameters, pulled back through its expressions.

The gradient of a real f by a complex z is df/dRe z + i df/dIm z, so that df = Re(conj(gradient) dz).
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from chernforge.arrays import Array, adjoint
from chernforge.models.continuum import Continuum
from chernforge.models.expression import CONSTANTS, FUNCTIONS, OPERATORS, Expression
from chernforge.models.links import unique_rows
from chernforge.models.model import Model
from chernforge.models.parameters import Value
from chernforge.models.tight_binding import TightBinding

Gradient = defaultdict[str, Any]
"""Gradients by name, to which the pull-backs add."""

# The slopes of y = f(x), and of y = f(a, b) by a and by b.
_SLOPES: dict[Any, Callable[..., Any]] = {
    "sqrt": lambda y, x: [0.5 / y],
    "log": lambda y, x: [1 / x],
    "exp": lambda y, x: [y],
    "sin": lambda y, x: [np.cos(x)],
    "cos": lambda y, x: [-np.sin(x)],
    "tan": lambda y, x: [1 + y**2],
    "sinh": lambda y, x: [np.cosh(x)],
    "cosh": lambda y, x: [np.sinh(x)],
    "tanh": lambda y, x: [1 - y**2],
    "arctan": lambda y, x: [1 / (1 + x**2)],
    ast.UAdd: lambda y, x: [1],
    ast.USub: lambda y, x: [-1],
    ast.Add: lambda y, a, b: [1, 1],
    ast.Sub: lambda y, a, b: [1, -1],
    ast.Mult: lambda y, a, b: [b, a],
    ast.Div: lambda y, a, b: [1 / b, -y / b],
    ast.Pow: lambda y, a, b: [b * np.emath.power(a, b - (b != 0)), y * np.emath.log(a + (a == 0))],
}
# The gradient by x from the gradient g by f(x), where f is not analytic. At a cusp it is 0.
_NOT_ANALYTIC: dict[Any, Callable[[Any, Any], Any]] = {
    "conj": lambda g, x: np.conj(g),
    "real": lambda g, x: np.real(g),
    "imag": lambda g, x: 1j * np.real(g),
    "abs": lambda g, x: np.real(g) * np.sign(x),
    "arg": lambda g, x: np.real(g) * 1j * x / (np.abs(x) ** 2 + (x == 0)),
}


def no_gradient() -> Gradient:
    return defaultdict(complex)


def pull_back(expression: Expression, values: Mapping[str, Any], gradient: Any, total: Gradient) -> None:
    """Add to `total` the gradient by each name of `expression`, from the `gradient` by its value.

    For a name that holds one number, an array of gradients is summed.
    """
    if expression.names:
        with np.errstate(all="ignore"):
            _trace(expression.tree, values, total)[1](gradient)


def by_parameters(model: Model, gradient: Gradient) -> dict[str, Value]:
    """`gradient` for every parameter of `model`, real for a real one."""
    return {
        name: complex(gradient[name]) if isinstance(value, complex) else float(np.real(gradient[name]))
        for name, value in model.parameters.items()
    }


def hopping_gradient(model: TightBinding, k: Array, matrices: Array) -> Gradient:
    """The gradient by the parameters, from those (k, orbitals, orbitals) by `model.hamiltonian(k)`."""
    links, total = model.hoppings, no_gradient()
    cells, where = unique_rows(links.cell)
    hermitian = matrices + adjoint(matrices)
    by_cell = np.tensordot(np.exp(-2j * np.pi * cells @ k.T), hermitian, axes=1)
    by_link = by_cell[where, links.i, links.j] * links.weight.conj() * np.where(links.is_onsite, 0.5, 1.0)
    by_term = np.zeros(len(links.values), dtype=complex)
    np.add.at(by_term, links.term, by_link)
    for value, gradient in zip(links.values, by_term, strict=True):
        pull_back(value, model.parameters, gradient, total)
    return total


def continuum_gradient(model: Continuum, momenta: Iterable[Array], amplitudes: Iterable[Array]) -> Gradient:
    """The gradient by the parameters, from those by `terms.amplitude(link, momenta[link])` for each link.

    If the lattice moves, the momenta move with it.
    """
    terms, total, strain = model.terms, no_gradient(), np.zeros((2, 2))
    for link, (points, gradient) in enumerate(zip(momenta, amplitudes, strict=True)):
        means = points + terms.kicks[link] / 2
        values = {**terms.values, "kx": means[:, 0], "ky": means[:, 1]}
        expression = terms.links.values[terms.links.term[link]]
        pull_back(
            expression, values, terms.sign * (gradient if terms.varies[link] else gradient.sum()), total
        )
        for axis, name in enumerate(("kx", "ky")):
            strain[axis] += np.broadcast_to(np.real(total.pop(name, 0.0)), len(means)) @ means
    by_vectors = -terms.lattice.reciprocal @ strain / (2 * np.pi)
    for row, gradients in zip(model.vectors, by_vectors, strict=True):
        for entry, gradient in zip(row, gradients, strict=True):
            pull_back(entry, terms.values, gradient, total)
    for name, definition in reversed(list(model.definitions.items())):
        pull_back(definition, terms.values, total.pop(name, 0.0), total)
    return total


def parameters_behind(model: Model, expressions: Iterable[Expression]) -> set[str]:
    """The parameters on which any of `expressions` depends, directly or through a definition."""
    names = {name for expression in expressions for name in expression.names}
    for name, definition in reversed(list(model.definitions.items()) if isinstance(model, Continuum) else []):
        if name in names:
            names |= definition.names
    return names & model.parameters.keys()


def _trace(node: ast.expr, values: Mapping[str, Any], total: Gradient) -> tuple[Any, Callable[[Any], None]]:
    """The value of `node`, and the function that hands a gradient by it down to the names."""
    operation: Any
    match node:
        case ast.Name(id=name) if name not in CONSTANTS:
            value = np.asarray(values[name])

            def collect(gradient: Any) -> None:
                total[name] = total[name] + (gradient if value.ndim else np.sum(gradient))

            return value, collect
        case ast.Name(id=name):
            return CONSTANTS[name], lambda gradient: None
        case ast.Constant(value=number):
            return np.asarray(number), lambda gradient: None
        case ast.UnaryOp(op=op, operand=operand):
            operation, operands = type(op), [operand]
        case ast.BinOp(left=left, op=op, right=right):
            operation, operands = type(op), [left, right]
        case ast.Call(func=ast.Name(id=name), args=operands):
            operation = name
    arguments, receivers = zip(*(_trace(operand, values, total) for operand in operands), strict=True)
    result = (FUNCTIONS.get(operation) or OPERATORS[operation])(*arguments)

    def hand_down(gradient: Any) -> None:
        if operation in _NOT_ANALYTIC:
            receivers[0](_NOT_ANALYTIC[operation](gradient, *arguments))
        else:
            for receiver, slope in zip(receivers, _SLOPES[operation](result, *arguments), strict=True):
                receiver(gradient * np.conj(slope))

    return result, hand_down
