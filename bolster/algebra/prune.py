"""Dropping the scans that can add no solution, as their terms meet none of their neighbours'."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.algebra.traverse import count_scans, inputs, map_inputs, map_patterns, walk
from bolster.model.shapes import Shape, Shapes, shape_of
from bolster.model.terms import Iri, Var

# For each variable, sets of shapes. Its term has a shape from every one of them.
Bounds = Mapping[Var, frozenset[frozenset[Shape]]]


def prune(plan: n.Plan) -> n.Plan:
    before = None
    while (count := count_scans(plan)) != before:
        before, plan = count, _restrict(plan, {})
    return plan


def _restrict(plan: n.Plan, outer: Bounds) -> n.Plan:
    """`outer` is what the plan's surroundings demand of the solutions that they keep."""
    match plan:
        case n.Match():
            return _restrict_match(plan, outer)
        case n.LeftJoin(left, right) | n.Minus(left, right):
            left = _restrict(left, outer)
            plan = replace(plan, left=left, right=_restrict(right, _bounds(left)))
        case n.Closure(edges, seeds, start):
            seeds = seeds and _restrict(seeds, _only(outer, [start]))
            plan = _reachable(replace(plan, edges=_restrict(edges, {}), seeds=seeds))
        case _:
            passed = _passed_down(plan, outer)
            plan = map_inputs(plan, lambda each: _restrict(each, passed))
    first = inputs(plan)[:1]
    return _without_empty(map_patterns(plan, lambda pattern: _restrict(pattern, _bounds(*first))))


def _passed_down(plan: n.Plan, outer: Bounds) -> Bounds:
    match plan:
        case n.Join():
            return _all_of([outer, _bounds(plan)])
        case n.Filter(condition=condition):
            return _all_of([outer, _demanded(condition)])
        case n.Extend(variable=variable, expression=Var() as source) if variable in outer:
            return _all_of([outer, {source: outer[variable]}])
        case n.Project(variables=variables) | n.Group(keys=variables):
            return _only(outer, variables)
        case n.Slice() | n.Construct():
            return {}
        case _:
            return outer


def _restrict_match(plan: n.Match, outer: Bounds) -> n.Plan:
    tests = {v: [Shapes(each) for each in outer[v]] for v in plan.variables if v in outer}
    kept = tuple(
        scan
        for scan in plan.scans
        if all(t.meet(shape_of(b.term)) for b in scan.bindings for t in tests.get(b.variable, ()))
    )
    return replace(plan, scans=kept) if kept else n.EMPTY


def _reachable(plan: n.Closure) -> n.Closure:
    """Drops the edges that no walk from the seeds can come to."""
    starts = _bounds(plan.seeds).get(plan.start) if plan.seeds else None
    # Going over nested closures again and again would double the work at each level.
    if starts is None or any(isinstance(node, n.Closure) for node in walk(plan.edges)):
        return plan
    reached = min(starts, key=len)
    while True:
        edges = _restrict(plan.edges, {plan.start: frozenset({reached})})
        ends = _bounds(edges).get(plan.end)
        if ends is None and edges != n.EMPTY:
            return plan
        further = reached.union(*(ends or ()))
        if further == reached:
            return replace(plan, edges=edges)
        reached = further


def _bounds(plan: n.Plan) -> Bounds:
    """The shapes of variables that every solution binds."""
    match plan:
        case n.Match(variables, branches):
            found: dict[Var, set[Shape]] = {variable: set() for variable in variables}
            for binding in (b for scan in branches for b in scan.bindings if b.guard is None):
                found[binding.variable].add(shape_of(binding.term))
            return {v: frozenset({frozenset(shapes)}) for v, shapes in found.items()}
        case n.Values(variables, rows):
            columns = zip(variables, zip(*rows, strict=True), strict=False)
            return {v: frozenset({frozenset(map(shape_of, c))}) for v, c in columns if all(c)}
        case n.Join(operands):
            return _all_of(map(_bounds, operands))
        case n.Union(operands):
            return _any_of([_bounds(operand) for operand in operands])
        case n.Project(inner, variables) | n.Group(inner, variables):
            return _only(_bounds(inner), variables)
        case n.Extend(inner, variable, expression):
            below = _bounds(inner)
            if isinstance(expression, Iri):
                return {**below, variable: frozenset({frozenset({expression})})}
            known = isinstance(expression, Var) and below.get(expression)
            return {**below, variable: known} if known else below
        case n.Closure():
            return _closure_bounds(plan)
        case n.Construct() | n.Materialized():
            return {}
        case _:
            return _bounds(inputs(plan)[0])


def _closure_bounds(plan: n.Closure) -> Bounds:
    ways = [] if plan.edges == n.EMPTY else [_bounds(plan.edges)]
    if plan.zero and plan.seeds:
        starts = _bounds(plan.seeds).get(plan.start)
        ways.append({plan.start: starts, plan.end: starts} if starts else {})
    return _only(_any_of(ways), [plan.start, plan.end]) if ways else {}


def _demanded(condition: n.Expression) -> Bounds:
    match condition:
        case n.Call("&&", operands):
            return _all_of(map(_demanded, operands))
        case n.Call("=" | "SAMETERM" | "IN", (Var() as variable, *others)):
            iris = [other for other in others if isinstance(other, Iri)]
            return {variable: frozenset({frozenset(iris)})} if len(iris) == len(others) else {}
        case _:
            return {}


def _only(bounds: Bounds, variables: Iterable[Var]) -> Bounds:
    return {variable: bounds[variable] for variable in variables if variable in bounds}


def _all_of(each: Iterable[Bounds]) -> Bounds:
    merged: dict[Var, frozenset[frozenset[Shape]]] = {}
    for bounds in each:
        for variable, sets in bounds.items():
            merged[variable] = merged.get(variable, frozenset()) | sets
    return merged


def _any_of(each: list[Bounds]) -> Bounds:
    shared = [variable for variable in each[0] if all(variable in bounds for bounds in each)]
    return {v: frozenset({frozenset().union(*(min(b[v], key=len) for b in each))}) for v in shared}


def _without_empty(plan: n.Plan) -> n.Plan:
    match plan:
        case n.LeftJoin(left, right) | n.Minus(left, right):
            return left if n.EMPTY in (left, right) else plan
        case n.Closure(edges, seeds, zero=zero):
            return n.EMPTY if seeds == n.EMPTY or (edges == n.EMPTY and not zero) else plan
        case n.Values(rows=()):
            return n.EMPTY
        case n.Group(keys=()) | n.Union():
            return plan
        case _:
            return n.EMPTY if n.EMPTY in inputs(plan) else plan
