"""Answer the patterns on one node from one scan."""

from functools import partial

from bolster.algebra import nodes as n
from bolster.model.facts import Facts
from bolster.optimizer.same_row import (
    Pairing,
    Pairs,
    by_identity,
    by_unique_node,
    into_host,
    joined,
)


def merge_star(plan: n.Plan, facts: Facts) -> n.Plan:
    """Sound when the two matches of a join can only agree on a node within one row."""
    if not isinstance(plan, n.Join):
        return plan
    operands = list(plan.operands)
    # Classes and keys go first: every wrapper that mentions a node states them, and would spoil
    # the proof that the node's other features have one row.
    for pairing in (by_identity, by_unique_node):
        operands = _merge_all(operands, pairing, facts)
    return n.join(*operands)


def _merge_all(operands: list[n.Plan], pairing: Pairing, facts: Facts) -> list[n.Plan]:
    slots: list[n.Plan] = list(operands)
    for i in reversed(range(len(slots))):
        guest = slots[i]
        if not isinstance(guest, n.Match):
            continue
        # Nearest first, so that a star grows as it was written.
        for j in (*reversed(range(i)), *range(i + 1, len(slots))):
            if merged := into_host(slots[j], guest, pairing, partial(_combine, guest), facts):
                slots[j], slots[i] = merged, n.UNIT
                break
    return slots


def _combine(guest: n.Match, host: n.Match, pairs: Pairs) -> n.Plan:
    scans = []
    for scan, other in pairs:
        if other is not None:
            added, conditions = joined(scan, other)
            scans.append(n.Scan(scan.wrapper, scan.bindings + added, scan.conditions | conditions))
    return n.Match(tuple(dict.fromkeys(host.variables + guest.variables)), tuple(scans))
