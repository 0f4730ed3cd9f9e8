"""Read a class or a key from the wrappers that have all of its nodes, not from each that links."""

from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.algebra.scope import in_scope
from bolster.model.facts import Contained, Facts, NearlyUnique, Producer
from bolster.model.terms import Var
from bolster.model.views import KeyedNode, implies, presence
from bolster.optimizer.same_row import about_row, one_row_each, producer, said_by_identity

_MOST_COMPARED = 4  # producers, each of which is tried against all others


def drop_contained(plan: n.Plan, facts: Facts) -> n.Plan:
    """Sound when every scan says the same of a node, whatever its row, and a proven foreign key
    shows that the scans which stay give each node of those that go.
    """
    if not isinstance(plan, n.Match) or len(plan.scans) < 2:
        return plan
    node = next((each for each in plan.variables if _settles(plan, each)), None)
    if node is None:
        return plan
    producers = list(dict.fromkeys(producer(scan, node) for scan in plan.scans))
    whole = _complete(plan, node)
    # A node's own table has about one row for it, and one that links to it has many.
    owners = frozenset(each for each in whole if facts.holds(NearlyUnique(frozenset({each}))))
    kept = [
        p for p in producers if p in owners or not (owners and facts.holds(Contained(p, owners)))
    ]
    may_overlap = 1 < len(kept) <= _MOST_COMPARED and not one_row_each(kept, facts)
    for each in kept[::-1] if may_overlap else ():
        others = whole.intersection(kept) - {each}
        if others and facts.holds(Contained(each, others)):
            kept.remove(each)
    return replace(plan, scans=tuple(s for s in plan.scans if producer(s, node) in kept))


def _settles(plan: n.Match, node: Var) -> bool:
    """Whether the match's solutions are one function of the node."""
    if not all(isinstance(scan.term(node), KeyedNode) for scan in plan.scans):
        return False
    said = {said_by_identity(scan, node) for scan in plan.scans}
    return len(said) == 1 and None not in said and len(in_scope(plan)) == len(plan.variables)


def _complete(plan: n.Match, node: Var) -> frozenset[Producer]:
    """Those of which the match reads every row that gives a node."""
    return frozenset(
        producer(scan, node)
        for scan in plan.scans
        if implies(presence(scan.term(node)), about_row(scan, node))
    )
