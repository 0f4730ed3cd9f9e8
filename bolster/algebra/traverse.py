"""Walking and rebuilding plans."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from bolster.algebra import nodes as n


def inputs(plan: n.Plan) -> tuple[n.Plan, ...]:
    match plan:
        case n.Bgp() | n.Match() | n.Materialized() | n.Values():
            return ()
        case n.Join(operands) | n.Union(operands):
            return operands
        case n.LeftJoin(left, right) | n.Minus(left, right):
            return (left, right)
        case n.Closure(edges, seeds):
            return (edges,) if seeds is None else (edges, seeds)
        case _:
            return (plan.plan,)


def expressions(plan: n.Plan) -> tuple[n.Expression, ...]:
    """The expressions of this node alone."""
    match plan:
        case n.Filter(condition=one) | n.LeftJoin(condition=one) | n.Extend(expression=one):
            return () if one is None else (one,)
        case n.OrderBy(keys=keys):
            return tuple(key.expression for key in keys)
        case n.Group(aggregates=aggregates):
            return tuple(a.argument for a in aggregates if a.argument is not None)
        case _:
            return ()


def subexpressions(expression: n.Expression) -> Iterator[n.Expression]:
    pending = [expression]
    while pending:
        yield (current := pending.pop())
        if isinstance(current, n.Call):
            pending.extend(current.args)


def walk(plan: n.Plan) -> Iterator[n.Plan]:
    """Every node of the plan, and of the patterns of its EXISTS."""
    pending = [plan]
    while pending:
        yield (current := pending.pop())
        for expression in expressions(current):
            pending.extend(e.pattern for e in subexpressions(expression) if isinstance(e, n.Exists))
        pending.extend(reversed(inputs(current)))


def map_inputs(plan: n.Plan, change: Callable[[n.Plan], n.Plan]) -> n.Plan:
    match plan:
        case n.Bgp() | n.Match() | n.Materialized() | n.Values():
            return plan
        case n.Join(operands):
            return n.join(*[change(operand) for operand in operands])
        case n.Union(operands):
            return n.union(*[change(operand) for operand in operands])
        case n.LeftJoin(left, right) | n.Minus(left, right):
            return replace(plan, left=change(left), right=change(right))
        case n.Closure(edges, seeds):
            return replace(plan, edges=change(edges), seeds=seeds and change(seeds))
        case _:
            return replace(plan, plan=change(plan.plan))


def map_patterns(plan: n.Plan, change: Callable[[n.Plan], n.Plan]) -> n.Plan:
    """The node with `change` applied to the pattern of each EXISTS in its own expressions."""
    return map_leaves(plan, lambda e: n.Exists(change(e.pattern)) if isinstance(e, n.Exists) else e)


def map_leaves(plan: n.Plan, change: Callable[[n.Expression], n.Expression]) -> n.Plan:
    """The node with `change` applied to each variable, constant and EXISTS in its expressions."""

    def visit(expression: n.Expression) -> n.Expression:
        if isinstance(expression, n.Call):
            return n.Call(expression.name, tuple([visit(arg) for arg in expression.args]))
        return change(expression)

    match plan:
        case n.Filter(condition=condition) | n.LeftJoin(condition=condition) if condition:
            return replace(plan, condition=visit(condition))
        case n.Extend(expression=expression):
            return replace(plan, expression=visit(expression))
        case n.OrderBy(inner, keys):
            return n.OrderBy(inner, tuple(replace(k, expression=visit(k.expression)) for k in keys))
        case n.Group(aggregates=aggregates):
            visited = (replace(a, argument=a.argument and visit(a.argument)) for a in aggregates)
            return replace(plan, aggregates=tuple(visited))
        case _:
            return plan


def map_children(plan: n.Plan, change: Callable[[n.Plan], n.Plan]) -> n.Plan:
    return map_patterns(map_inputs(plan, change), change)


def bottom_up(plan: n.Plan, change: Callable[[n.Plan], n.Plan]) -> n.Plan:
    return change(map_children(plan, lambda child: bottom_up(child, change)))


def scans(plan: n.Plan) -> Iterator[n.Scan]:
    for node in walk(plan):
        if isinstance(node, n.Match):
            yield from node.scans


def conjuncts(condition: n.Expression) -> tuple[n.Expression, ...]:
    if isinstance(condition, n.Call) and condition.name == "&&":
        return tuple(each for operand in condition.args for each in conjuncts(operand))
    return (condition,)


def is_volatile(plan: n.Plan) -> bool:
    """Whether it calls a function that gives a new value each time."""
    parts = (p for node in walk(plan) for each in expressions(node) for p in subexpressions(each))
    return any(isinstance(part, n.Call) and part.name in n.VOLATILE for part in parts)


def required_leaves(
    plan: n.Plan, tests: tuple[n.Expression, ...] = ()
) -> Iterator[tuple[n.Match | n.Materialized, tuple[n.Expression, ...]]]:
    """The leaves that every solution extends a solution of, with the tests above each."""
    match plan:
        case n.Match() | n.Materialized():
            yield plan, tests
        case n.Join(operands):
            for operand in operands:
                yield from required_leaves(operand, tests)
        case n.Filter(inner, condition):
            yield from required_leaves(inner, tests + conjuncts(condition))
        case n.Extend(inner) | n.LeftJoin(inner) | n.Minus(inner):
            yield from required_leaves(inner, tests)


def count_scans(plan: n.Plan) -> int:
    return sum(1 for _ in scans(plan))
