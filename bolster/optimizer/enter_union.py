"""Join each side of a UNION with only its own scans, so that they can merge into a star."""

from bolster.algebra import nodes as n
from bolster.algebra.prune import prune
from bolster.algebra.scope import certain
from bolster.algebra.traverse import count_scans


def enter_union(plan: n.Plan) -> n.Plan:
    """Always sound, as a join distributes over a union. It fires where that adds no scan."""
    if not isinstance(plan, n.Join):
        return plan
    slots = list(plan.operands)
    for i in (i for i, each in enumerate(plan.operands) if isinstance(each, n.Union)):
        for j, guest in enumerate(slots):
            if entered := _entered(slots[i], guest):
                slots[i], slots[j] = entered, n.UNIT
    return n.join(*slots)


def _entered(union: n.Plan, guest: n.Plan) -> n.Plan | None:
    if not (isinstance(union, n.Union) and isinstance(guest, n.Match)):
        return None
    if len(guest.scans) < len(union.operands) or certain(union).isdisjoint(guest.variables):
        return None
    entered = n.union(*(prune(n.join(side, guest)) for side in union.operands))
    return entered if count_scans(entered) <= count_scans(union) + count_scans(guest) else None
