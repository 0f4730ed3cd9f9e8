"""Leave duplicates in a match where nothing counts them."""

from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.algebra.traverse import is_volatile, map_inputs, map_patterns


def ignore_duplicates(plan: n.Plan) -> n.Plan:
    """Sound below EXISTS, MINUS and DISTINCT, through operators that treat each solution alone.

    It stops at a join, where duplicates would multiply.
    """
    plan = map_patterns(plan, _as_bag)
    match plan:
        case n.Minus(right=right):
            return replace(plan, right=_as_bag(right))
        case n.Distinct(inner):
            return n.Distinct(_as_bag(inner))
        case _:
            return plan


def _as_bag(plan: n.Plan) -> n.Plan:
    match plan:
        case n.Match():
            return replace(plan, unique=True)
        case n.Filter() | n.Extend() | n.Project() | n.Union() | n.OrderBy() if not is_volatile(
            plan
        ):
            return map_inputs(plan, _as_bag)
        case _:
            return plan
