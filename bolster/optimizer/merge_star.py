"""Answer the patterns on one node from one scan."""

from dataclasses import replace
from functools import partial
from itertools import islice

from bolster.algebra import nodes as n
from bolster.algebra.traverse import scans
from bolster.model.facts import Facts
from bolster.optimizer.same_row import (
    PAIRINGS,
    Pairing,
    Pairs,
    into_host,
    joined,
)

_MOST_HOSTS = 12  # that are tried for one match, so that a wide star is not compared pair by pair


def merge_star(plan: n.Plan, facts: Facts) -> n.Plan:
    """Sound when the two matches of a join can only agree on a node within one row."""
    if not isinstance(plan, n.Join):
        return plan
    operands = list(plan.operands)
    # Classes and keys go first: every wrapper that mentions a node states them, and would spoil
    # the proof that the node's other features have one row.
    for pairing in PAIRINGS:
        operands = _merge_all(operands, pairing, facts)
    return n.join(*operands)


def _merge_all(operands: list[n.Plan], pairing: Pairing, facts: Facts) -> list[n.Plan]:
    slots = list(operands)
    reads = [{(s.wrapper, b.variable) for s in scans(slot) for b in s.bindings} for slot in slots]
    for i in reversed(range(len(slots))):
        guest = slots[i]
        if not isinstance(guest, n.Match):
            continue
        # Nearest first, so that a star grows as it was written.
        others = (*reversed(range(i)), *range(i + 1, len(slots)))
        for j in islice((j for j in others if not reads[i].isdisjoint(reads[j])), _MOST_HOSTS):
            if merged := into_host(slots[j], guest, pairing, partial(_combine, guest), facts):
                slots[j], slots[i] = merged, n.UNIT
                reads[j], reads[i] = reads[j] | reads[i], set()
                break
    return slots


def _combine(guest: n.Match, host: n.Match, pairs: Pairs) -> n.Plan:
    merged = []
    for scan, other in pairs:
        if other is not None:
            added, conditions = joined(scan, other)
            bindings, conditions = scan.bindings + added, scan.conditions | conditions
            merged.append(replace(scan, bindings=bindings, conditions=conditions))
    return n.Match(tuple(dict.fromkeys(host.variables + guest.variables)), tuple(merged))
