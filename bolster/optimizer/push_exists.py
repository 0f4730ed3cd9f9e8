"""Test EXISTS before an OPTIONAL multiplies the solutions. The engine moves only plain filters."""

from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.algebra.scope import certain, in_scope, mentioned_by
from bolster.algebra.traverse import conjuncts, is_volatile, subexpressions


def push_exists(plan: n.Plan) -> n.Plan:
    """Sound when the OPTIONAL can change none of the variables that the test mentions."""
    if not (isinstance(plan, n.Filter) and isinstance(join := plan.plan, n.LeftJoin)):
        return plan
    added = frozenset(in_scope(join.right)) - certain(join.left)
    early: list[n.Expression] = []
    late: list[n.Expression] = []
    for test in conjuncts(plan.condition):
        moves = (
            any(isinstance(each, n.Exists) for each in subexpressions(test))
            and added.isdisjoint(mentioned_by(test))
            and not is_volatile(n.Filter(n.UNIT, test))
        )
        (early if moves else late).append(test)
    if not early:
        return plan
    return _filtered(replace(join, left=push_exists(_filtered(join.left, early))), late)


def _filtered(plan: n.Plan, tests: list[n.Expression]) -> n.Plan:
    if not tests:
        return plan
    return n.Filter(plan, tests[0] if len(tests) == 1 else n.Call("&&", tuple(tests)))
