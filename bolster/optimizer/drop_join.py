"""Leave out the test that a link's target has a class, where every target has it."""

from bolster.algebra import nodes as n
from bolster.algebra.scope import in_scope
from bolster.algebra.traverse import required_leaves
from bolster.model.facts import Contained, Facts
from bolster.model.views import KeyedNode, implies, presence
from bolster.optimizer.same_row import producer


def drop_join(plan: n.Plan, facts: Facts) -> n.Plan:
    """Sound when a match binds only a node, and a proven foreign key shows that it has each node
    that another operand can give. Each solution of that then joins with exactly one.
    """
    if not isinstance(plan, n.Join):
        return plan
    operands = list(plan.operands)
    for i, operand in enumerate(operands):
        others = n.Join((*operands[:i], *operands[i + 1 :]))
        if isinstance(operand, n.Match) and _adds_nothing(operand, others, facts):
            operands[i] = n.UNIT
    return n.join(*operands)


def _adds_nothing(test: n.Match, others: n.Plan, facts: Facts) -> bool:
    if len(variables := in_scope(test)) != 1 or variables != test.variables:
        return False
    (node,) = variables
    whole = frozenset(
        producer(scan, node)
        for scan in test.scans
        if isinstance(term := scan.term(node), KeyedNode)
        and implies(presence(term), scan.conditions)
    )
    return bool(whole) and any(
        all(
            isinstance(each[1], KeyedNode)
            and (each in whole or facts.holds(Contained(each, whole)))
            for each in dict.fromkeys(producer(scan, node) for scan in giver.scans)
        )
        for giver, _ in required_leaves(others)
        if isinstance(giver, n.Match) and node in giver.variables
    )
