"""Aggregate only the groups that a subquery's neighbours can join with."""

from collections.abc import Callable
from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.algebra.scope import certain, in_scope, mentioned_by
from bolster.algebra.traverse import (
    conjuncts,
    is_volatile,
    map_inputs,
    required_leaves,
    scans,
    subexpressions,
    walk,
)
from bolster.model.facts import Facts
from bolster.model.terms import Var
from bolster.model.views import Same

_SMALLER = 8  # how many times fewer rows a neighbour must have, to be worth reading twice
Tests = tuple[n.Expression, ...]


def reduce_groups(plan: n.Plan, facts: Facts, above: Tests = ()) -> n.Plan:
    """Sound because a group whose key no solution of a neighbour has is never used, and leaving
    out one group changes no other. `above` are the tests that the plan's solutions must pass.
    """
    match plan:
        case n.Filter(inner, condition):
            return replace(plan, plan=reduce_groups(inner, facts, above + conjuncts(condition)))
        case n.Extend(inner):
            return replace(plan, plan=reduce_groups(inner, facts, above))
        case n.Join(operands):
            return n.join(
                *(_beside(reduce_groups(each, facts), plan, above, facts) for each in operands)
            )
        case n.LeftJoin(left, right) | n.Minus(left, right):
            right = _beside(reduce_groups(right, facts), left, above, facts)
            return replace(plan, left=reduce_groups(left, facts, above), right=right)
        case _:
            return map_inputs(plan, lambda each: reduce_groups(each, facts))


def _beside(plan: n.Plan, neighbours: n.Plan, above: Tests, facts: Facts) -> n.Plan:
    group, keys = _group(plan)
    # A join would lose the order that GROUP_CONCAT follows.
    if not (group and keys and facts.size) or any(isinstance(e, n.OrderBy) for e in walk(group)):
        return plan
    inner = group.plan
    for leaf, tests in required_leaves(neighbours, above):
        bound = certain(leaf)
        shared = tuple(variable for variable in in_scope(leaf) if variable in keys & bound)
        own = tuple(test for test in tests if _is_about(test, bound))
        is_selective = own or any(isinstance(c, Same) for s in scans(leaf) for c in s.conditions)
        if shared and is_selective and _is_smaller(leaf, group, facts.size):
            passed = n.Filter(leaf, n.Call("&&", own)) if own else leaf
            inner = n.join(inner, n.Distinct(n.Project(passed, shared)))
    return _with_input(plan, inner)


def _is_smaller(leaf: n.Plan, group: n.Group, size: Callable[[str], int]) -> bool:
    """What tuning kept is taken to be small."""
    own, others = ([size(scan.wrapper) for scan in scans(each)] for each in (leaf, group))
    return sum(own) * _SMALLER <= max(others, default=0)


def _is_about(test: n.Expression, variables: frozenset[Var]) -> bool:
    return (
        frozenset() < mentioned_by(test) <= variables
        and not any(isinstance(each, n.Exists) for each in subexpressions(test))
        and not is_volatile(n.Filter(n.UNIT, test))
    )


def _group(plan: n.Plan) -> tuple[n.Group | None, frozenset[Var]]:
    """The grouping that each solution comes from, and its keys that they all show."""
    match plan:
        case n.Group():
            return plan, certain(plan)
        case n.Project(inner, variables):
            group, keys = _group(inner)
            return group, keys.intersection(variables)
        case n.Filter(inner) | n.Extend(inner) | n.Distinct(inner) | n.OrderBy(inner):
            return _group(inner)
        case _:
            return None, frozenset()


def _with_input(plan: n.Plan, inner: n.Plan) -> n.Plan:
    is_group = isinstance(plan, n.Group)
    return map_inputs(plan, lambda below: inner if is_group else _with_input(below, inner))
