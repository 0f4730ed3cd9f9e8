"""Which variables may hold doubles or floats, whose sums depend on the order of adding."""

from collections.abc import Iterator, Mapping

from bolster.algebra import nodes as n
from bolster.algebra.traverse import scans, walk
from bolster.model.facts import Table
from bolster.model.kinds import tag_of
from bolster.model.terms import Literal, Var
from bolster.model.views import Attribute, Stored, Tagged, TermMap
from bolster.vocabulary import DOUBLE, FLOAT

_FLOATING = frozenset({DOUBLE, FLOAT})
_MAKING = _FLOATING | {"STRDT", "RAND"}
_PASSING = frozenset({"+", "-", "*", "/", "ABS", "CEIL", "FLOOR", "ROUND", "COALESCE", "IF"})


def floating_variables(plan: n.Plan, tables: Mapping[str, Table]) -> frozenset[Var]:
    """`plan` is over the wrappers. Variables go by their names, whichever subquery they are in."""
    found = {
        binding.variable
        for scan in scans(plan)
        for binding in scan.bindings
        if scan.wrapper in tables and _may_give(binding.term, tables[scan.wrapper])
    }
    assigned = [pair for node in walk(plan) for pair in _assignments(node)]
    while new := {v for v, value in assigned if v not in found and _may_be(value, found)}:
        found |= new
    return frozenset(found)


def _may_give(term: TermMap, table: Table) -> bool:
    match term:
        case Attribute():
            return tag_of(table.columns[term].kind) in (*_FLOATING, None)
        case Stored("o", tags):
            return not _FLOATING.isdisjoint(tags or frozenset().union(*table.predicates.values()))
        case _:
            return isinstance(term, Tagged) or (isinstance(term, Literal) and term.tag in _FLOATING)


def _assignments(plan: n.Plan) -> Iterator[tuple[Var, n.Expression | None]]:
    match plan:
        case n.Extend(_, variable, expression):
            yield variable, expression
        case n.Group(aggregates=aggregates):
            yield from ((a.variable, a.argument) for a in aggregates if a.name != "COUNT")
        case n.Values(variables, rows):
            yield from (pair for row in rows for pair in zip(variables, row, strict=True))
        case n.Closure(start=start, end=end):
            yield end, start


def _may_be(expression: n.Expression | None, floating: set[Var]) -> bool:
    match expression:
        case Var():
            return expression in floating
        case Literal():
            return expression.tag in _FLOATING
        case n.Call(name, arguments) if name in _PASSING:
            return any(_may_be(each, floating) for each in arguments[name == "IF" :])
        case _:
            return isinstance(expression, n.Call) and expression.name in _MAKING
