"""Where a repeated path need start: from the terms that its neighbours give one of its ends."""

from dataclasses import dataclass, replace

from bolster.algebra import nodes as n
from bolster.algebra.scope import certain, in_scope, mentioned_by
from bolster.algebra.traverse import map_inputs, subexpressions, walk
from bolster.model.terms import Iri, Var
from bolster.rewriting.paths import may_be_empty


@dataclass(frozen=True)
class Neighbour:
    """A pattern that the path's solutions will be joined with."""

    written: n.Plan
    rewritten: n.Plan


def seeds_for(variable: Var, neighbours: tuple[Neighbour, ...]) -> tuple[n.Plan, bool] | None:
    """A plan with every useful value of the variable, and whether those are nodes of the graph."""
    parts = [part for each in neighbours for part in _parts(_relaxed(each.rewritten))]
    givers = [part for part in parts if variable in certain(part)]
    if not givers:
        return None
    # Joining in other closures would copy their seeds too, and double the plan at each step.
    plain = [part for part in parts if not _has_closure(part)]
    chosen = _connected(variable, plain) if any(g in plain for g in givers) else givers[:1]
    return n.join(*chosen), any(variable in _nodes(each.written) for each in neighbours)


def _relaxed(plan: n.Plan) -> n.Plan:
    """A plan with at least the same values, whenever it runs and whatever EXISTS binds outside."""
    match plan:
        case n.LeftJoin(inner) | n.Minus(inner) | n.Slice(inner) | n.OrderBy(inner):
            return _relaxed(inner)
        case n.Group(inner, keys):
            return n.Project(_relaxed(inner), keys) if keys else n.UNIT
        case n.Filter(inner, expression) | n.Extend(inner, _, expression):
            inner = _relaxed(inner)
            settled = mentioned_by(expression) <= certain(inner) and all(
                not isinstance(e, n.Exists) and not (isinstance(e, n.Call) and e.name in n.VOLATILE)
                for e in subexpressions(expression)
            )
            return replace(plan, plan=inner) if settled else inner
        case n.Closure():
            return plan
        case _:
            return map_inputs(plan, _relaxed)


def _parts(plan: n.Plan) -> list[n.Plan]:
    """Plans whose join has at least the same values, with closures apart from the rest."""
    if isinstance(plan, n.Join):
        return [part for operand in plan.operands for part in _parts(operand)]
    if isinstance(plan, n.Filter | n.Extend) and _has_closure(plan):
        below = _parts(plan.plan)
        return below if len(below) > 1 else [plan]
    return [plan]


def _has_closure(plan: n.Plan) -> bool:
    return any(isinstance(node, n.Closure) for node in walk(plan))


def _connected(variable: Var, plans: list[n.Plan]) -> list[n.Plan]:
    reached, found = {variable}, []
    rest = [(each, set(in_scope(each))) for each in plans]
    while near := [(each, scope) for each, scope in rest if scope & reached]:
        rest = [(each, scope) for each, scope in rest if not scope & reached]
        found += [each for each, _ in near]
        reached = reached.union(*(scope for _, scope in near))
    return found


def _nodes(plan: n.Plan) -> set[n.PatternTerm]:
    """Terms that every solution takes from a subject or object in the active graph."""
    match plan:
        case n.Bgp((n.Triple(subject, predicate, target),)):
            ends = {subject, target}
            if isinstance(predicate, Var | Iri) or not may_be_empty(predicate):
                return ends
            return {end for end in ends if isinstance(end, Var) and end.hidden}
        case n.Join(operands):
            return set().union(*map(_nodes, operands))
        case n.Union(operands):
            return set.intersection(*map(_nodes, operands))
        case n.Filter(inner) | n.Extend(inner) | n.LeftJoin(inner) | n.Minus(inner):
            return _nodes(inner)
        case _:
            return set()
