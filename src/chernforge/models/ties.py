"""Parameters that follow others."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from chernforge.errors import InputError, located
from chernforge.models.expression import Expression
from chernforge.models.links import Links
from chernforge.models.parameters import matching, read_name, read_value
from chernforge.models.tight_binding import TightBinding, require_tight_binding


def tie(
    model: TightBinding, ties: Mapping[str, object], parameters: Mapping[str, object] | None = None
) -> TightBinding:
    """`model` with each parameter of `ties` replaced by a number or an expression of the others.

    {"t2": "-conj(t1)"} leaves t1 free and removes t2. A name may hold wildcards, as in {"t1_*": "t1"},
    which skip the parameters of its own expression; a later entry overrides an earlier one.
    `parameters` declares new ones for the expressions to use.
    """
    known = dict(require_tight_binding(model).parameters)
    for name, value in (parameters or {}).items():
        with located(f"parameters.{name}"):
            if name in known:
                raise InputError("the model has this parameter already; change its value with `set`")
            known[read_name(name)] = read_value(value)
    resolved = resolve_ties(ties, model.parameters, known)
    return replace(
        model,
        parameters={name: value for name, value in known.items() if name not in resolved},
        units={name: unit for name, unit in model.units.items() if name not in resolved},
        hoppings=_substituted(model.hoppings, resolved),
        bonds=_substituted(model.bonds, resolved),
    )


def resolve_ties(
    ties: Mapping[str, object], own: Collection[str], known: Mapping[str, object]
) -> dict[str, Expression]:
    """For each of the `own` parameters that is tied, its expression in the `known` ones that stay free."""
    replacements: dict[str, Expression] = {}
    for pattern, given in ties.items():
        with located(f"tie.{pattern}"):
            expression = Expression.parse(given)
            expression.require_names(known)
            matches = matching(pattern, own)
        replacements |= {
            name: expression for name in matches if name == pattern or name not in expression.names
        }
    return _without_chains(replacements)


def _without_chains(replacements: Mapping[str, Expression]) -> dict[str, Expression]:
    order = TopologicalSorter({name: expression.names for name, expression in replacements.items()})
    resolved: dict[str, Expression] = {}
    try:
        for name in filter(replacements.__contains__, order.static_order()):
            resolved[name] = replacements[name].substitute(resolved)
    except CycleError as error:
        raise InputError(f"tie: these parameters follow each other in a circle: {error.args[1]}") from None
    return resolved


def _substituted(links: Links, replacements: Mapping[str, Expression]) -> Links:
    return replace(links, values=tuple(value.substitute(replacements) for value in links.values)).plus()
