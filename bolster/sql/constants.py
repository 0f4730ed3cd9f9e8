"""Mapped data has values, and no spellings of its own: `VALUES ?price { 1.50 }` must find 1.5."""

from collections.abc import Mapping
from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.algebra.traverse import bottom_up, scans
from bolster.model.facts import Table
from bolster.model.kinds import Native
from bolster.model.shapes import as_mapped
from bolster.model.terms import Constant, Literal, Var
from bolster.model.views import Attribute, Stored


def respell_constants(plan: n.Plan, tables: Mapping[str, Table]) -> n.Plan:
    """Gives the constants of VALUES and BIND the spelling of the mapped values that they may join.

    Where an RDF file may give the variable such a literal too, they stay as they were written.
    """
    mapped: set[tuple[Var, str]] = set()
    written: set[tuple[Var, str]] = set()
    for scan in (each for each in scans(plan) if each.wrapper in tables):
        table = tables[scan.wrapper]
        for binding in scan.bindings:
            term = binding.term
            if isinstance(term, Attribute) and isinstance(kind := table.columns[term].kind, Native):
                mapped.add((binding.variable, kind.datatype))
            elif isinstance(term, Literal):
                mapped.add((binding.variable, term.tag))
            elif isinstance(term, Stored):
                tags = term.tags or frozenset().union(*table.predicates.values())
                written.update((binding.variable, tag) for tag in tags)
    mapped -= written

    def spelled(variable: Var, value: Constant | None) -> Constant | None:
        joins = isinstance(value, Literal) and (variable, value.tag) in mapped
        return as_mapped(value) if isinstance(value, Literal) and joins else value

    def one(node: n.Plan) -> n.Plan:
        match node:
            case n.Values(variables, rows):
                return replace(node, rows=tuple(tuple(map(spelled, variables, r)) for r in rows))
            case n.Extend(_, variable, Literal() as value):
                return replace(node, expression=spelled(variable, value) or value)
            case _:
                return node

    return bottom_up(plan, one) if mapped else plan
