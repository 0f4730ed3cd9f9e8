"""Search text only in the scans that can give text, as for `?s ?p ?o FILTER REGEX(?o, ...)`."""

from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.algebra.traverse import conjuncts, map_inputs
from bolster.model.facts import Facts
from bolster.model.kinds import Native
from bolster.model.terms import Iri, Var
from bolster.model.views import Attribute, KeyedNode, RowNode

_ON_TEXT = frozenset({"REGEX", "CONTAINS", "STRSTARTS", "STRENDS"})


def drop_mistyped(plan: n.Plan, facts: Facts) -> n.Plan:
    """Sound because these tests are an error for a node, a number or a date, and a filter drops
    a solution for which one of its conjuncts is an error.
    """
    if not isinstance(plan, n.Filter):
        return plan
    tests = (each for each in conjuncts(plan.condition) if isinstance(each, n.Call))
    texts = {t.args[0] for t in tests if t.name in _ON_TEXT and isinstance(t.args[0], Var)}

    def visit(node: n.Plan) -> n.Plan:
        match node:
            case n.Match(variables, scans):
                tested = texts.intersection(variables)
                kept = tuple(s for s in scans if all(_may_be_text(s, v, facts) for v in tested))
                return replace(node, scans=kept) if kept else n.EMPTY
            case n.Join() | n.Union() | n.Filter() | n.Extend():
                return map_inputs(node, visit)
            case n.LeftJoin(left) | n.Minus(left):
                return replace(node, left=visit(left))
            case _:
                return node

    return visit(plan) if texts else plan


def _may_be_text(scan: n.Scan, variable: Var, facts: Facts) -> bool:
    term = scan.term(variable)
    if isinstance(term, Attribute) and (column := facts.tables[scan.wrapper].columns.get(term)):
        return not isinstance(column.kind, Native)
    return not isinstance(term, Iri | KeyedNode | RowNode)
