"""Find the scans of which a LIMIT may need only some rows.

Sound only if the sliced result comes out full, which whoever reads the rows must check.
"""

from collections.abc import Iterator
from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.algebra.traverse import expressions, inputs, map_inputs, subexpressions, walk
from bolster.model.terms import Literal, Var
from bolster.model.views import Attribute
from bolster.optimizer.restrict_scans import CHANGING

_ROW_BY_ROW = n.Filter | n.Extend | n.LeftJoin | n.Minus


def is_repeatable(plan: n.Plan) -> bool:
    """Whether it surely has as many solutions when it runs again."""
    nodes = list(walk(plan))
    parts = (part for node in nodes for each in expressions(node) for part in subexpressions(each))
    picks = (a.name for node in nodes if isinstance(node, n.Group) for a in node.aggregates)
    return not (
        any(isinstance(node, n.Slice) for node in nodes)
        or any(isinstance(part, n.Call) and part.name in CHANGING for part in parts)
        or any(name in ("SAMPLE", "GROUP_CONCAT") for name in picks)
    )


def monotone_scans(plan: n.Plan) -> Iterator[n.Scan]:
    """Those with fewer rows of which the plan gives some of its solutions, and no others."""
    if isinstance(plan, n.Match):
        yield from plan.scans
    elif isinstance(plan, n.Join | n.Union | n.Project | n.Distinct):
        for each in inputs(plan):
            yield from monotone_scans(each)
    elif isinstance(plan, _ROW_BY_ROW):
        yield from monotone_scans(inputs(plan)[0])


def first_order(plan: n.Plan) -> tuple[n.Scan, Attribute, bool] | None:
    """The one scan and attribute by which the solutions are first sorted, and if they descend."""
    if isinstance(plan, n.Project | n.Distinct):
        return first_order(plan.plan)
    if isinstance(plan, n.OrderBy) and isinstance(variable := plan.keys[0].expression, Var):
        for scan in _sole_scans(plan.plan, variable):
            if isinstance(term := scan.term(variable), Attribute):
                return scan, term, plan.keys[0].descending
    return None


def _sole_scans(plan: n.Plan, variable: Var) -> Iterator[n.Scan]:
    if isinstance(plan, n.Match) and variable in plan.variables and len(plan.scans) == 1:
        yield plan.scans[0]
    elif isinstance(plan, n.Join | _ROW_BY_ROW):
        for each in inputs(plan) if isinstance(plan, n.Join) else inputs(plan)[:1]:
            yield from _sole_scans(each, variable)


def up_to(plan: n.Plan, last: Literal) -> n.Plan:
    """The plan without the solutions that its first key sorts after `last`. NaN is greatest."""
    if not isinstance(plan, n.OrderBy):
        return map_inputs(plan, lambda each: up_to(each, last))
    pair = (plan.keys[0].expression, last)
    test = n.Call("!", (n.Call("<", pair),)) if plan.keys[0].descending else n.Call("<=", pair)
    return replace(plan, plan=n.Filter(plan.plan, test))
